// Runs a workunit file to a result file, with checkpoints, under a supervisor: the terminal or a
// BOINC client. Killing the process at any moment loses only the work since the last checkpoint.
#pragma once
#include "engine/execution.h"
#include "engine/select_device.h"
#include "job/checkpoint_store.h"
#include "job/run_options.h"

typedef enum Order {
    ORDER_CONTINUE,
    ORDER_SAVE,  // checkpoint as soon as may be, and go on
    ORDER_PAUSE, // let the device run dry, and keep asking until the answer changes
    ORDER_STOP,  // checkpoint, release the device and return
    ORDER_ABORT, // the same without the checkpoint
} Order;

// Reading the inputs and creating the context overlap, as do computing and writing checkpoints.
typedef struct Phases {
    double read, context, build, self_test, allocate, upload, compute, download, write;
    double checkpoint; // that checkpoints kept the device from working, their self-tests included
    double total;
} Phases;

// Filled as the job goes, and valid also after a failure.
typedef struct Report {
    DeviceInfo device; // its `backend` is NULL until a device has been accepted
    double flops;      // of the whole workunit
    bool resumed, finished;
    double resumed_fraction; // where this run began
    double reached_fraction; // how far it got
    double saved_fraction;   // where the next would begin
    int checkpoints;         // made durable by this run
    Statistics statistics;
    Phases seconds;
    double cpu_seconds; // of the whole process
} Report;

// All calls come from the thread that called job_run. Only `ask` is required.
typedef struct Supervisor {
    // First asked once the inputs and any checkpoint are read, with the restored fraction, before
    // the device is ready. Then between slices, so it must be cheap.
    Order (*ask)(void *context, double fraction_done);

    // Once, when the device has passed its self-test and holds the job.
    void (*started)(void *context, const Report *report);

    // Asked between slices while no checkpoint is under way. True begins one, at a boundary that is
    // near. Every checkpoint, also one that a stop begins, ends in one call of
    // checkpoint_ended, before job_run returns; `saved` is false if it failed or was no longer
    // needed.
    bool (*checkpoint_due)(void *context);
    void (*checkpoint_ended)(void *context, bool saved);

    void *context;

    // A stop normally returns within 2 s, and so gives up a checkpoint too large for that time. A
    // patient supervisor waits for it, if it saves much more time than it takes.
    bool patient;

    // After a large checkpoint, checkpoint_due is not asked until checkpoint_pause has passed.
    bool spares_disk;
} Supervisor;

typedef struct Job {
    const char *workunit_path, *result_path;
    const char *checkpoint_path; // the generation before it is this with ".prev" added
    Resuming resuming;
    Overwrite overwrite;
    bool keep_result; // a whole result of this very job, if it is there, finishes the job at once
    RunOptions options;
    Supervisor supervisor;

    // Optional: sees the result, once it is durable. The archive is gone when this returns.
    void (*inspect)(void *context, const Archive *result);
    void *inspect_context;
} Job;

// True if the job finished or was stopped, which report->finished tells apart. A finished job has a
// durable result and no checkpoints. Either way, and after a failure, the device is released.
//
//   CAUSE_INPUT         a bad workunit or input, a file in the way, another job's checkpoint
//   CAUSE_NO_DEVICE     none there, none that suits, or none that passes the first self-test
//   CAUSE_NO_MEMORY     on the device or the host
//   CAUSE_DEVICE_FAULT  a failed driver call, a hung launch, or a later self-test that failed
//   CAUSE_SYSTEM        a failed write, or another process at work on the same result
bool job_run(const Job *job, Report *report, Error *error);
