// What this processor is, and which kernels it can run.
#pragma once
#include "cpu/kernels.h"
#include "device/device.h"

typedef struct Variant {
    const char *name;
    const KernelSet *sets[TYPE_COUNT];
    double slowness; // how many times a layout's guess it may take on a very slow processor
} Variant;

// The variants that can run here, the fastest first. There is always one.
const Variant *processor_variants(int *count);

// Sets the name and the vendor.
void processor_describe(DeviceInfo *info);
