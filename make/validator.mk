# lockstep-validator

PROGRAMS += $(if $(TARGET),,$(BUILD)/lockstep-validator)

$(BUILD)/lockstep-validator: $(call objects,$(wildcard validator/*.c)) $(LIBRARY)
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/tests/unit/test_audit: $(call objects,validator/audit.c validator/detection.c)
