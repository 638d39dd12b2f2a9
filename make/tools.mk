# Programs through which tests reach what no command shows.

TOOLS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
TEST_PROGRAMS += $(TOOLS)

$(TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@
