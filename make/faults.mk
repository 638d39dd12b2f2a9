# The library that the fault tests preload. It takes no CFLAGS, as a sanitizer has its own malloc.

TEST_PROGRAMS += $(BUILD)/tests/inject.so

$(BUILD)/tests/inject.so: tests/faults/inject.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE_FLAGS) $(WARNINGS) -O2 -shared -fPIC $< -ldl -o $@
