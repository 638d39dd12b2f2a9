// Passes the client's wishes to a running job, and the job's progress to the client.
#pragma once
#include "boinc_wrapper/task.h"

Supervisor client_supervisor(Task *task);

// Why the task must stop, in words, or NULL.
const char *reason_to_stop(void);
