// A job as a BOINC task: the client names its files and device, and supervises it.
#pragma once
#include "boinc_wrapper/api.h"
#include "job/job.h"
#include "job/notices.h"

#define TASK_WORKUNIT "workunit"
#define TASK_RESULT "result"

typedef struct Task {
    // The caller gives what the command line says, with logical file names. task_run completes it.
    Job job;
    const char *sync_source;        // NULL if neither an option nor the environment chose the mode
    bool kernel_given, queue_given; // by an option, which beats the project's preferences
    const Notices *notices;         // about the command line, to log once stderr.txt is open

    InitData init;
    Report report;
    char *workunit_path, *result_path; // freed by task_end
} Task;

// Starts the BOINC API and runs the job, until it is finished, fails or must stop.
bool task_run(Task *task, Error *error);

// Tells the client how the task ended; `failure` is NULL if task_run succeeded. The API itself ends
// the process of a task that is finished, failed or postponed. Otherwise gives the exit code.
int task_end(Task *task, const Error *failure);
