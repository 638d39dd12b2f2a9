// Passes the client's wishes to a running job, and the job's progress to the client.
#pragma once
#include "boinc_wrapper/task.h"

Supervisor client_supervisor(Task *task);

// Why the task must stop, in words, or NULL.
const char *reason_to_stop(void);

// For the API's timer. Ends the process if it must stop and does not: at once while it starts up,
// which can take long and has nothing to save, and otherwise only if a driver hangs.
void enforce_stop(void);

// The process is on its way out, where a hung driver's exit handler could hold it for ever.
void expect_exit(void);
