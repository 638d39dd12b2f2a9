// A job as a BOINC task: the client names its files and device, and supervises it.
#pragma once
#include "job/job.h"

#define TASK_WORKUNIT "workunit"
#define TASK_RESULT "result"

enum { TASK_PATH_BYTES = 1024 };

typedef struct Task {
    // The caller gives what the command line says, with logical file names. task_run completes it.
    Job job;
    const char *sync_source;        // NULL if neither an option nor the environment chose the mode
    bool kernel_given, queue_given; // by an option, which beats the project's preferences

    Report report;
    char workunit_path[TASK_PATH_BYTES], result_path[TASK_PATH_BYTES];
} Task;

// Starts the BOINC API and runs the job, until it is finished, fails or must stop.
bool task_run(Task *task, Error *error);

// Tells the client how the task ended; `failure` is NULL if task_run succeeded. The API itself ends
// the process of a task that is finished, failed or postponed. Otherwise gives the exit code.
int task_end(const Task *task, const Error *failure);
