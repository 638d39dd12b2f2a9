# The GPU back ends, and the kernels embedded in them. `make NVCC=` leaves out CUDA's kernels.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
KERNELS ?= $(BUILD)/kernels
EMBEDDED = $(BUILD)/kernels/embedded
KERNEL_HEADERS = $(wildcard $(addprefix kernels/,common/*.h gpu/*.h cuda/*.h opencl/*.h))

OPENCL_SOURCES = $(patsubst %,$(KERNELS)/%.cl,gemv repack split_k tiled)

ifeq ($(NVCC),)
CUDA_VERSION = 0
else
CUDA_VERSION := $(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\)\..*/\1000/p')
CUDA_IMAGES = $(patsubst %,$(KERNELS)/%.fatbin,$(TYPES:%=portable-%) staged tensor limbs turing)
endif

LIBRARY_OBJECTS += $(call objects,$(wildcard $(addprefix app/device/,gpu/*.c cuda/*.c opencl/*.c))) \
                   $(EMBEDDED).o

# Code for sm_80 also runs on sm_86 and sm_89. Later cards compile the PTX when they first start.
FROM_TURING = -gencode 'arch=compute_75,code=[sm_75,sm_80,sm_90,compute_75]'
FROM_AMPERE = -gencode 'arch=compute_80,code=[sm_80,compute_80]' -gencode arch=compute_90,code=sm_90
TURING_ONLY = -gencode 'arch=compute_75,code=[sm_75,compute_75]'

define compile_image
@mkdir -p $(@D)
@echo "  NVCC  $(@F)"
@$(NVCC) -fatbin -std=c++17 --fmad=false -Ikernels $(if $(WERROR),-Werror all-warnings) $(1) $< -o $@
endef

$(KERNELS)/portable-%.fatbin: kernels/cuda/portable.cu $(KERNEL_HEADERS) | $(AFTER_SETUP)
	$(call compile_image,-DELEMENT_$* $(FROM_TURING))

$(KERNELS)/turing.fatbin: kernels/cuda/limbs.cu $(KERNEL_HEADERS) | $(AFTER_SETUP)
	$(call compile_image,-DTURING $(TURING_ONLY))

$(KERNELS)/%.fatbin: kernels/cuda/%.cu $(KERNEL_HEADERS) | $(AFTER_SETUP)
	$(call compile_image,$(FROM_AMPERE))

$(KERNELS)/%.cl: make/flatten.awk $(KERNEL_HEADERS)
	@mkdir -p $(@D)
	@awk -f $< kernels/opencl/dialect.h $(wildcard kernels/gpu/$*.h kernels/opencl/$*.h) > $@

# Rewritten only when the list changes, as when nvcc comes or goes.
$(EMBEDDED).c: FORCE
	@mkdir -p $(@D)
	@make/embed $(CUDA_VERSION) $(OPENCL_SOURCES) $(CUDA_IMAGES) > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(EMBEDDED).o: $(EMBEDDED).c $(OPENCL_SOURCES) $(CUDA_IMAGES) | $(AFTER_SETUP)
	@$(if $(NVCC),,echo "  No nvcc: this build leaves CUDA out. NVIDIA cards can still run OpenCL.")
	@$(COMPILE) -c $< -o $@

.PHONY: FORCE
FORCE:
