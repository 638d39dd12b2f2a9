// A few speeds of one device, for `lockstep devices --report`. They take some seconds.
#pragma once
#include "engine/execution.h"

// Of the built-in workload of `sync-bench`, at one size.
typedef struct ModeSpeed {
    double elements_per_second;
    double cores; // CPU time per second
} ModeSpeed;

typedef struct Survey {
    double product_flops_per_second[TYPE_COUNT]; // 0 where the device lacks the type
    ModeSpeed modes[SYNC_COUNT];
} Survey;

bool survey_device(Device *device, Survey *survey, Error *error);
