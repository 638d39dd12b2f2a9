// Known answers, to catch a driver that computes wrongly before its work is trusted.
#pragma once
#include "engine/execution.h"

// Tests the kernels that `program` uses or, if it is NULL, every kernel that the device is able to
// run. A wrong answer gives CAUSE_DEVICE_FAULT. An idle execution may be open on the device.
bool self_test(Device *device, const Program *program, const Settings *settings, Error *error);

// The CRC-32 of all outputs of a finished execution.
bool checksum_outputs(Execution *execution, const Program *program, uint32_t *crc, Error *error);
