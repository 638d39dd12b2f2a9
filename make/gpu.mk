# The GPU back ends, and the kernels embedded in them. `make NVCC=` leaves out CUDA's kernels.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
KERNELS ?= $(BUILD)/kernels
EMBEDDED = $(BUILD)/kernels/embedded
KERNEL_HEADERS = $(wildcard $(addprefix kernels/,common/*.h gpu/*.h cuda/*.h opencl/*.h))

OPENCL_SOURCES = $(patsubst %,$(KERNELS)/%.cl,cumsum fixed fourier gemv repack scales sort split_k tiled)

# The generations of card that get machine code, as far as the toolkit knows them: CUDA 13 has
# dropped 61 and 70, and 120 came with 12.8. Code for sm_80 also runs on sm_86 and sm_89.
CUDA_GENERATIONS = 61 70 75 80 90 120

ifeq ($(NVCC),)
CUDA_RELEASE = 0.0
else
CUDA_RELEASE := $(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\.[0-9]*\).*/\1/p')
CUDA_TARGETS := $(filter $(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)),$(CUDA_GENERATIONS))
CUDA_IMAGES = $(patsubst %,$(KERNELS)/%.fatbin,$(TYPES:%=portable-%) staged tensor limbs turing \
                  planes planes-turing hopper)
endif

# Machine code loads on any driver of its toolkit's major version.
CUDA_REACH = has machine code for $(CUDA_TARGETS:%=sm_%), and needs a driver with CUDA \
             $(basename $(CUDA_RELEASE)).0 or later. Later cards need CUDA $(CUDA_RELEASE) or later.

LIBRARY_OBJECTS += $(call objects,$(wildcard $(addprefix app/device/,gpu/*.c cuda/*.c opencl/*.c))) \
                   $(EMBEDDED).o

# machine_code,N,GENERATIONS: for those of them that are targets, from the PTX of generation N.
machine_code = $(foreach target,$(filter $(2),$(CUDA_TARGETS)), \
                   -gencode arch=compute_$(1),code=sm_$(target))
# Other cards compile the PTX when they first start, if their driver is as new as the toolkit.
ptx = -gencode arch=compute_$(1),code=compute_$(1)
EVERY_CARD = -Wno-deprecated-gpu-targets $(call ptx,$(firstword $(CUDA_TARGETS))) \
             $(call machine_code,61,61 70) $(call machine_code,75,75 80 90 120)
FROM_AMPERE = $(call ptx,80) $(call machine_code,80,80 120) $(call machine_code,90,90)
TURING_ONLY = $(call ptx,75) $(call machine_code,75,75)
HOPPER_ONLY = -gencode 'arch=compute_90a,code=[sm_90a,compute_90a]'
IMAGE_INPUTS = $(KERNEL_HEADERS) $(KERNELS)/toolkit

define compile_image
@mkdir -p $(@D)
@echo "  NVCC  $(@F)"
@$(NVCC) -fatbin -std=c++17 --fmad=false -Ikernels $(if $(WERROR),-Werror all-warnings) $(1) $< -o $@
endef

$(KERNELS)/portable-%.fatbin: kernels/cuda/portable.cu $(IMAGE_INPUTS) | $(AFTER_SETUP)
	$(call compile_image,-DELEMENT_$* $(EVERY_CARD))

$(KERNELS)/turing.fatbin: kernels/cuda/limbs.cu $(IMAGE_INPUTS) | $(AFTER_SETUP)
	$(call compile_image,-DTURING $(TURING_ONLY))

$(KERNELS)/planes-turing.fatbin: kernels/cuda/planes.cu $(IMAGE_INPUTS) | $(AFTER_SETUP)
	$(call compile_image,-DTURING $(TURING_ONLY))

$(KERNELS)/hopper.fatbin: kernels/cuda/hopper.cu $(IMAGE_INPUTS) | $(AFTER_SETUP)
	$(call compile_image,$(HOPPER_ONLY))

$(KERNELS)/%.fatbin: kernels/cuda/%.cu $(IMAGE_INPUTS) | $(AFTER_SETUP)
	$(call compile_image,$(FROM_AMPERE))

$(KERNELS)/%.cl: make/flatten.awk $(KERNEL_HEADERS)
	@mkdir -p $(@D)
	@awk -f $< kernels/opencl/dialect.h $(wildcard kernels/gpu/$*.h kernels/opencl/$*.h) > $@

# Changes only when the toolkit does, so that no build mixes the images of two.
$(KERNELS)/toolkit: FORCE
	@mkdir -p $(@D)
	@echo $(CUDA_RELEASE) $(CUDA_TARGETS) | cmp -s - $@ || echo $(CUDA_RELEASE) $(CUDA_TARGETS) >$@

# Rewritten only when the list changes, as when nvcc comes or goes.
$(EMBEDDED).c: FORCE
	@mkdir -p $(@D)
	@make/embed $(CUDA_RELEASE) '$(CUDA_TARGETS)' $(OPENCL_SOURCES) $(CUDA_IMAGES) > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(EMBEDDED).o: $(EMBEDDED).c $(OPENCL_SOURCES) $(CUDA_IMAGES) | $(AFTER_SETUP)
	@$(if $(NVCC),,echo "  No nvcc: this build leaves CUDA out. NVIDIA cards can still run OpenCL.")
	@$(COMPILE) -c $< -o $@

.PHONY: FORCE
FORCE:
