# make setup test TARGET=windows   the tests that apply to a target: under Wine, on glibc 2.17 for
#                                  `linux`, and under qemu for `arm64`
# make setup test-ports            builds all three, and moves one job through them

# LOCKSTEP_BUILD names this folder. Its `lockstep` is a script that starts the target's program.
EMULATED = $(BUILD)/emulated
TARGETS = linux windows arm64
MINGW = --target=x86_64-w64-mingw32 -isystem /usr/share/mingw-w64/include

EMULATOR_linux = $(SYSROOT)/lib64/ld-2.17.so --inhibit-cache --library-path $(SYSROOT)/lib64
EMULATOR_arm64 = qemu-aarch64 -cpu cortex-a53 -L $(SYSROOT)
EMULATOR_windows = /usr/lib/wine/wine64
EMULATED_windows = $(addprefix $(EMULATED)/,stand_in.exe stand_in nvcuda.dll)

$(EMULATED)/lockstep: $(BUILD)/dist/lockstep$(EXE)
$(EMULATED)/stand_in: $(EMULATED)/stand_in.exe
$(EMULATED)/lockstep $(EMULATED)/stand_in: make/ports.mk
	@mkdir -p $(@D) && ln -sfn ../dist $(@D)/dist
	@printf '#!/bin/sh\nexec %s %s "$$@"\n' '$(EMULATOR_$(TARGET))' \
	    '$(abspath $(filter-out %.mk,$^))' >$@
	@chmod +x $@

$(BUILD)/dist/lockstep$(EXE): $(BUILD)/dist/manifest.json ;

$(EMULATED)/stand_in.exe: tests/ports/stand_in_windows.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@$(COMPILE) -static $< -o $@

$(EMULATED)/nvcuda.dll: tests/mocks/cuda.c tests/mocks/mock.c app/device/cuda/driver.h | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@$(COMPILE) -Wno-unused-parameter -shared -static $(filter %.c,$^) -o $@

.PHONY: emulated test-ports
emulated: $(EMULATED)/lockstep $(EMULATED_$(TARGET))

test-ports: $(BUILD)/lockstep
	@for target in $(TARGETS); do $(MAKE) TARGET=$$target $(AFTER_SETUP) emulated || exit; done
	LOCKSTEP_BUILD=$(abspath $(BUILD)) tests/ports/with-wine \
	    $(PYTHON) -m pytest tests/ports/test_across.py $(PYTEST_FLAGS)

tidy/%_windows.c: TIDY_FLAGS = $(MINGW)
