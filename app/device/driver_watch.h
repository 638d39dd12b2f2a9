// A deadline for calls into a GPU's driver that wait for the device. Such a call cannot be
// cancelled, and may write to the caller's memory whenever it wakes, so a hang ends the process.
#pragma once
#include "device/device.h"

// Called on the watching thread. It must end the process.
typedef void HangHandler(void *context, const Error *hang);

// Until this is called nothing is watched. Call it before any device is opened.
void driver_watch_enable(double deadline_seconds, HangHandler *handler, void *context);

// These go round one call at a time, and do nothing for a CPU. `what` is a constant such as
// "a read", and `expected` the seconds that the call may take before the deadline starts to run.
void driver_call_begin(const DeviceInfo *info, const char *what, double expected);
void driver_call_end(const DeviceInfo *info);
