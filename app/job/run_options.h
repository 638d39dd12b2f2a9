// How a workunit is read, lowered and run. The command line fills this in, and each layer hands it
// down whole, so that a new option touches only the place that uses it.
#pragma once
#include "engine/select_device.h"
#include "lower/lower.h"

enum { NOT_PINNED = -1 };

typedef struct RunOptions {
    WorkunitOptions workunit;
    LowerOptions lowering;
    DeviceRequest device;
    Settings settings;
    int pin; // the CPU for the waiting thread, or NOT_PINNED
} RunOptions;
