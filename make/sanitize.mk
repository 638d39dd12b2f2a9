# make test-asan   the tests, built with AddressSanitizer and UndefinedBehaviorSanitizer
# make test-tsan   the tests of threaded code, built with ThreadSanitizer
# Tests see LOCKSTEP_SANITIZER, and skip what a sanitizer rules out, such as a cap on memory.

ASAN_CFLAGS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TSAN_CFLAGS = -O1 -g -fsanitize=thread
# PoCL is not built with ThreadSanitizer, so its tests are left out.
THREADED_TESTS = test_cpu_ or test_job or test_setbacks or test_experiment or test_audit or \
                 test_checkpoints or test_sync_modes or test_boinc_task

# These are slow, and their time goes into other programs, which have no sanitizer.
FOREIGN_TESTS = test_boinc_client or test_oclgrind or test_server_ or \
                ((test_examples or test_sparse or test_kernel_sequences or test_kernel_fixed) and \
                 opencl)

# No Lockstep program exits with 99, so a finding cannot pass for an expected failure.
# PoCL's LLVM installs a signal stack of its own, which ASan would try to unmap.
SANITIZER_OPTIONS = exitcode=99:allocator_may_return_null=1:use_sigaltstack=0

# GCC 12's ASan sometimes misreads the thread-local storage of a library that was loaded late, such
# as PoCL, and then crashes as it looks for leaks. So it is kept from tracking that.
.PHONY: test-asan test-tsan
test-asan: | $(AFTER_SETUP)
	@LOCKSTEP_SANITIZER=address ASAN_OPTIONS=$(SANITIZER_OPTIONS):intercept_tls_get_addr=0 \
	    UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
	    LSAN_OPTIONS=suppressions=$(abspath tests/leaks.supp):print_suppressions=0 \
	    $(MAKE) BUILD=$(BUILD)/asan NVCC= CFLAGS='$(ASAN_CFLAGS)' \
	    PYTEST_FLAGS='-k "not ($(FOREIGN_TESTS))" $(PYTEST_FLAGS)' test

test-tsan: | $(AFTER_SETUP)
	@LOCKSTEP_SANITIZER=thread \
	    TSAN_OPTIONS=$(SANITIZER_OPTIONS):halt_on_error=1:suppressions=$(abspath tests/races.supp) \
	    $(MAKE) BUILD=$(BUILD)/tsan NVCC= CFLAGS='$(TSAN_CFLAGS)' \
	    PYTEST_FLAGS='-k "($(THREADED_TESTS)) and not opencl" $(PYTEST_FLAGS)' test
