// Holds generated kernels to the CPU's interpreter, on samples of their own work. No fixed answer
// can vouch for code that the driver compiles for one workunit alone.
#pragma once
#include "engine/mirror.h"

// Verifies the kernel of each operation that has a plan, unless the device has passed with it
// before. It writes over the buffers. A wrong answer gives CAUSE_DEVICE_FAULT.
bool verify_kernels(Mirror *mirror, const Plan *plans, Error *error);
