# Stand-ins for hardware, which tests link or load in place of the real thing.

$(BUILD)/tests/unit/test_engine_waiting $(BUILD)/tests/unit/test_engine_slicing: \
    $(BUILD)/obj/tests/unit/fake_device.o
