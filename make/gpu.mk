LIBRARY_OBJECTS += $(call objects,app/device/cuda/absent.c app/device/opencl/absent.c)
