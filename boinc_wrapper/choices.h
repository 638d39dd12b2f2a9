// What the project and the volunteer have chosen outside the command line, and below it.
#pragma once
#include "boinc_wrapper/task.h"

// A client does not tell a task its plan class, so an app version names its back end in a file.
bool choose_backend(DeviceRequest *request, Error *error);

// A preference that makes no sense is logged and passed over: it would fail every task of a host.
void choose_from_preferences(Task *task);
