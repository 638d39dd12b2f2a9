// Known answers, to catch a driver that computes wrongly before its work is trusted.
#pragma once
#include "device/device.h"
#include "engine/settings.h"

// Tests the kernels that `program` uses or, if it is NULL, every kernel that the device is able to
// run. A wrong answer gives CAUSE_DEVICE_FAULT. An idle execution may be open on the device.
bool self_test(Device *device, const Program *program, const Settings *settings, Error *error);
