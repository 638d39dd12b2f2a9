// Times a device's product kernels against each other, for `lockstep tune`.
#pragma once
#include "engine/execution.h"

typedef struct VariantSpeed {
    double flops_per_second; // 0 if the variant failed
    Error failure;
} VariantSpeed;

typedef struct Autotuning {
    int64_t size; // of the square product; 0 if the device lacks the type
    VariantSpeed speeds[MAX_VARIANTS];
    int best; // or ANY_VARIANT
} Autotuning;

// The rate of a square product that fills the device, with the kernel that `run` would take.
bool time_large_product(Device *device, Type type, const Settings *settings,
                        double *flops_per_second, Error *error);

// A variant must pass the self-test, and give the bits of the untuned choice in every entry.
bool autotune(Device *device, Type type, const Settings *settings, Autotuning *tuning,
              Error *error);
