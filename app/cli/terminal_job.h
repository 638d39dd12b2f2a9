// One job with the terminal as its supervisor: signals, a progress bar and timed checkpoints.
#pragma once
#include "cli/options.h"
#include "job/job.h"

// What `run` was asked for, beyond the shared options.
typedef struct RunRequest {
    const Options *options;
    double period; // of checkpoints
    bool period_given, restart;
} RunRequest;

typedef struct TerminalJob {
    const char *workunit, *result;
    const char *checkpoint; // NULL for the result's name with ".ckpt" added
    bool keep_result;       // as in Job
    bool prints_outputs;
    LowerOptions lowering;

    // Optional: a further source of orders, asked like a supervisor.
    Order (*ask)(void);
} TerminalJob;

// As job_run. The caller has called stop_signals_watch.
bool run_in_terminal(const RunRequest *request, const TerminalJob *job, Report *report,
                     Error *error);

// Prints what became of a job, and gives the exit code.
int conclude_run(const RunRequest *request, const char *result, const Report *report, Error *error);

// extend.c and workers.c. Each gives the exit code.
int extend_result(const RunRequest *request, const char *result, Error *error);
int work_through(const RunRequest *request, const char *folder, Error *error);
int run_on_all_cards(const RunRequest *request, const char *result, Error *error);
