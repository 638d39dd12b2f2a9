// The product variants that `lockstep tune` found best, kept per device and driver.
#pragma once
#include "device/device.h"

// Sets `device->tuned`, to ANY_VARIANT where nothing is remembered.
void tuning_recall(Device *device);
bool tuning_remember(const Device *device, Type type, Error *error);
