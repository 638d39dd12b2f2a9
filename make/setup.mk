# `make setup` installs what is missing, and says which. With `run` as the only other goal it
# installs just what the build needs.

BUILD_PACKAGES = gcc g++ libc6-dev zlib1g-dev libjansson-dev nettle-dev \
                 libdeflate-dev opencl-c-headers libboinc-app-dev python3
TEST_PACKAGES = libcmocka-dev libmpfr-dev python3-numpy python3-scipy python3-mpmath \
                python3-pytest python3-pytest-xdist \
                ocl-icd-libopencl1 pocl-opencl-icd oclgrind boinc-client iproute2
LINT_PACKAGES = clang-format clang-tidy flake8 mypy mingw-w64-x86-64-dev python3-hatchling
# The preloader keeps Windows' fixed addresses free. Without it Linux now and then puts the heap on
# one, and Wine exits with 1 before the program starts.
EMULATORS_windows = wine wine64 wine64-preloader
EMULATORS_arm64 = qemu-user
FUZZ_PACKAGES = clang libclang-rt-14-dev
BENCH_PACKAGES = python3-scipy libopenblas-dev libclblast-dev ocl-icd-opencl-dev

goal = $(filter $(1),$(MAKECMDGOALS))
PACKAGES = $(BUILD_PACKAGES) $(TARGET_PACKAGES) \
           $(if $(filter-out setup,$(MAKECMDGOALS)),$(if $(call goal,test% lint),$(TEST_PACKAGES)),$(TEST_PACKAGES)) \
           $(if $(call goal,test emulated),$(EMULATORS_$(TARGET))) \
           $(if $(call goal,test-vendors),python3-pip) \
           $(if $(call goal,wheel),python3-hatchling) $(if $(call goal,test-python),python3-venv git) \
           $(if $(call goal,test-manual),python3-ipython python3-matplotlib) \
           $(if $(call goal,lint),$(LINT_PACKAGES) $(BENCH_PACKAGES)) \
           $(if $(call goal,fuzz),$(FUZZ_PACKAGES)) $(if $(call goal,bench bench-%),$(BENCH_PACKAGES))

.PHONY: setup
setup:
	@make/install-packages $(PACKAGES)
	@$(if $(TARGET_SETUP),$(MAKE) -s $(TARGET_SETUP))
