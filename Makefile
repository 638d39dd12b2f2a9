# make setup   install the missing Debian packages      make run    run an example
# make         build into build/                        make test   run every test
# The files in make/ add the other targets.

# In `make setup test`, nothing is built before the packages are there.
AFTER_SETUP = $(filter setup,$(MAKECMDGOALS))

LIBRARIES = -Wl,-Bstatic -ljansson -lnettle -ldeflate -lz -Wl,-Bdynamic -lm -ldl -pthread
include make/target.mk

BUILD ?= build
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
EXAMPLE ?= examples/wigner.wu

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# Contraction would change result bits, so it is not left to CFLAGS.
LANGUAGE_FLAGS = -std=c11 -D_GNU_SOURCE -ffp-contract=off -pthread -I. -Iapp -Ikernels
# An undeclared function is taken to return int, which would cut a pointer short.
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
           -Wno-format-truncation -Werror=implicit-function-declaration $(WERROR)
COMPILE = $(CC) $(LANGUAGE_FLAGS) $(TARGET_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
TYPES = F32 F64 I32 I64

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))
COMMAND_SOURCES = app/cli/main.c $(wildcard app/cli/command_*.c)
LIBRARY_SOURCES = $(filter-out $(COMMAND_SOURCES) app/base/system_%, \
                      $(wildcard app/*/*.c app/device/cpu/*.c)) app/base/system_$(SYSTEM).c
LIBRARY_OBJECTS = $(call objects,$(LIBRARY_SOURCES))
LOCKSTEP_OBJECTS = $(call objects,$(COMMAND_SOURCES)) $(TARGET_OBJECTS)
LIBRARY = $(BUILD)/liblockstep.a
PROGRAMS = $(BUILD)/lockstep$(EXE)
UNIT_TESTS = $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
TEST_PROGRAMS = $(UNIT_TESTS)

# These add to the lists above, so no rule of theirs may expand a list.
include $(filter-out make/target.mk,$(sort $(wildcard make/*.mk)))

.PHONY: all run test test-programs clean
all: $(PROGRAMS)

run: $(BUILD)/lockstep
	$(BUILD)/lockstep run $(EXAMPLE) -o $(BUILD)/$(notdir $(EXAMPLE:.wu=.npz))

test-programs: all $(TEST_PROGRAMS)

# Most tests keep one core busy, so two files run at once where pytest-xdist is installed. More
# would compete for a GPU's memory. PYTEST_FLAGS='-n 0' runs them one by one.
SIDE_BY_SIDE = $$($(PYTHON) -c 'import xdist' 2>/dev/null && echo --dist loadfile -n 2)

ifeq ($(TARGET),)
test: test-programs
	LOCKSTEP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests $(SIDE_BY_SIDE) $(PYTEST_FLAGS)
else
test: emulated
	tests/ports/check $(TARGET) $(abspath $(BUILD)) $(PYTHON) -m pytest $(PYTEST_FLAGS)
endif

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(COMPILE) -c $< -o $@

$(BUILD)/obj/app/language/library.o: app/language/library.wu

$(LIBRARY): $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/lockstep$(EXE): $(LOCKSTEP_OBJECTS) $(LIBRARY)
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) $(TARGET_LINK_FLAGS) $(LDFLAGS) $^ $(LOCKSTEP_LIBRARIES) $(LIBRARIES) -o $@

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(LIBRARY) -lcmocka -lmpfr $(LIBRARIES) -o $@

-include $(shell find $(BUILD)/obj $(BUILD)/kernels -name '*.d' 2>/dev/null)
