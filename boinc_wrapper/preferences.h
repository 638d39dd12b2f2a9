// Settings from the app version's files and the volunteer's project preferences. The command line
// overrides both.
#pragma once
#include "boinc_wrapper/task.h"

// A client does not tell a task its plan class, so an app version names its back end in a file.
bool apply_backend_file(Task *task, Error *error);

// A preference that makes no sense is logged and passed over: it would fail every task of a host.
void apply_project_preferences(Task *task);
