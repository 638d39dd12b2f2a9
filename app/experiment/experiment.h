// The experiment behind `lockstep sync-bench`: what to measure, and the rows that come of it.
#pragma once
#include "experiment/findings.h"
#include "language/workunit.h"

// The values of one factor. The experiment crosses all factors.
typedef struct Choices {
    double values[MAX_CHOICES];
    int count;
} Choices;

typedef struct Experiment {
    const Workunit *workunit; // NULL for the built-in workload
    DeviceRequest devices[BACKEND_COUNT];
    int device_count;
    Settings settings; // all but the mode and the queue
    Choices tasks, busy_threads, pins, lengths, modes, queues;
    double seconds; // of one measurement
    int repeats;
} Experiment;

// The caller frees the rows. Tasks are processes, so the caller must have no thread and no driver
// loaded.
bool experiment_run(const Experiment *experiment, Findings *findings, Error *error);

// Where a task's process starts the command anew, it does its work here and ends. Others return.
void experiment_serve_if_child(const Experiment *experiment);
