// Turns what the client reserved for a task into a request for a device.
#pragma once
#include "boinc_wrapper/api.h"
#include "engine/select_device.h"

bool assignment_has_gpu(const InitData *init);

// `request` comes with what the command line and the app version ask for, and the init data have
// the last word. Fails with CAUSE_NO_DEVICE if the back end needs a GPU and none was reserved.
bool assignment_apply(const InitData *init, DeviceRequest *request, Error *error);
