# Stand-ins for hardware, which tests link or load in place of the real thing.

$(BUILD)/tests/unit/test_engine_waiting $(BUILD)/tests/unit/test_engine_slicing: \
    $(BUILD)/obj/tests/unit/fake_device.o

# Each driver has a folder to itself, so that LD_LIBRARY_PATH can choose among them.
MOCKS = $(BUILD)/tests/mocks
MOCK_CUDA = $(MOCKS)/cuda/libcuda.so.1
MOCK_OPENCL = $(MOCKS)/opencl/libOpenCL.so.1
TEST_PROGRAMS += $(MOCK_CUDA) $(MOCK_OPENCL)
SYSTEM_LOADER = -DSYSTEM_LOADER='"$(shell $(CC) -print-file-name=libOpenCL.so.1)"'

$(MOCK_CUDA): $(BUILD)/obj/tests/mocks/cuda.o
$(MOCK_OPENCL): $(BUILD)/obj/tests/mocks/opencl.o
$(MOCK_CUDA) $(MOCK_OPENCL): $(BUILD)/obj/tests/mocks/mock.o
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) $^ -ldl -o $@

$(BUILD)/obj/tests/mocks/%.o: WARNINGS += -Wno-unused-parameter
$(BUILD)/obj/tests/mocks/%.o: LANGUAGE_FLAGS += -fPIC $(SYSTEM_LOADER)
tidy/tests/mocks/opencl.c: TIDY_FLAGS = $(SYSTEM_LOADER)

# A driver that is linked in is the one that the back end then finds by name. An old-style run path
# wins over LD_LIBRARY_PATH, where a real driver may be.
$(BUILD)/tests/unit/test_cuda_host: $(MOCK_CUDA)
$(BUILD)/tests/unit/test_opencl_host: $(MOCK_OPENCL)
$(BUILD)/tests/unit/test_%_host: private LIBRARIES += $(filter $(MOCKS)/%,$^) \
    -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../mocks/cuda:$$ORIGIN/../mocks/opencl'
