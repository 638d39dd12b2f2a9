// `lockstep` with no command: a BOINC task.
#pragma once
#include "cli/options.h"

// The command, if the current folder holds a task's workunit; else NULL.
const Command *boinc_task_here(void);
