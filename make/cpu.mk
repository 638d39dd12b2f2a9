# The CPU's routines: one source, compiled for each instruction set and type.

CPU_SETS_x86_64 = portable avx2 avx512
CPU_SETS_aarch64 = neon
CPU_SETS = $(or $(CPU_SETS_$(PROCESSOR)),portable)
CPU_FLAGS_avx2 = -mavx2 -mfma
CPU_FLAGS_avx512 = $(CPU_FLAGS_avx2) -mavx512f -mavx512dq -mavx512vl -mavx512bw \
                   -mprefer-vector-width=512

# Loops with sqrt or a comparison vectorise only if errno and the exception flags may be ignored.
# Neither changes a value.
CPU_MATH_FLAGS = -fno-math-errno -fno-trapping-math

# Full debugging information on the unrolled loops would slow the build, and a sanitizer's check of
# scopes would keep their sums out of registers.
CPU_KERNEL_FLAGS ?= -O3 -g1 $(if $(findstring address,$(CFLAGS)),-fno-sanitize-address-use-after-scope)

CPU_KERNEL_OBJECTS = $(foreach set,$(CPU_SETS),$(TYPES:%=$(BUILD)/obj/kernels/cpu/$(set)_%.o))
CPU_APPLY_OBJECTS = $(TYPES:%=$(BUILD)/obj/kernels/cpu/apply_%.o)
LIBRARY_OBJECTS += $(CPU_KERNEL_OBJECTS) $(CPU_APPLY_OBJECTS)

$(CPU_KERNEL_OBJECTS): $(BUILD)/obj/kernels/cpu/%.o: kernels/cpu/routines.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CC    $< ($*)"
	@$(COMPILE) $(CPU_KERNEL_FLAGS) $(CPU_MATH_FLAGS) $(CPU_FLAGS_$(firstword $(subst _, ,$*))) \
	    -DELEMENT_$(lastword $(subst _, ,$*)) -DROUTINES=cpu_routines_$* -c $< -o $@

$(CPU_APPLY_OBJECTS): $(BUILD)/obj/kernels/cpu/apply_%.o: kernels/cpu/apply.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CC    $< ($*)"
	@$(COMPILE) -DELEMENT_$* -DAPPLY=opcode_apply_$* -c $< -o $@
