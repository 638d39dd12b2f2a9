// Times a device's product kernels against each other, for `lockstep tune`.
#pragma once
#include "engine/execution.h"

typedef struct Score {
    double flops_per_second; // 0 if the variant failed
    Error failure;
} Score;

typedef struct Contest {
    int64_t size; // of the square product; 0 if the device lacks the type
    Score scores[MAX_VARIANTS];
    int winner; // or ANY_VARIANT
} Contest;

// A variant must pass the self-test, and give the bits of the untuned choice in every entry.
bool contest_run(Device *device, Type type, const Settings *settings, Contest *contest,
                 Error *error);
