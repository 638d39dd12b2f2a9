// The experiment behind `lockstep sync-bench`: what to measure, and the rows that come of it.
#pragma once
#include "engine/select_device.h"
#include "experiment/words.h"
#include "language/workunit.h"

enum { MAX_CHOICES = 8, MAX_TASKS = 8, MAX_BUSY_THREADS = 1024, MAX_REPEATS = 99, UNPINNED = -1 };
enum { MAX_PANEL = SYNC_COUNT * MAX_CHOICES, MAX_ROWS = 1024 };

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

// What shares the computer while a row is measured.
typedef struct Setup {
    int device; // among the experiment's
    int tasks, busy_threads, pin;
} Setup;

// Each figure covers all tasks together. Throughputs are medians of the repeats. CPU use and
// switches are means, so that a rare cost counts, and a coarse CPU clock evens out.
typedef struct Row {
    Setup setup;
    double length; // asked of a kernel, in seconds; 0 for a user's workunit
    SyncMode sync;
    double queue_seconds;

    double kernel_seconds;    // the mean length of a launch, queued and with the computer to itself
    double throughput;        // in the unit of the findings
    double spread;            // of the throughput: (most - least) / median
    double device_busy;       // share of the time
    double cores;             // CPU time per second
    double switches;          // context switches per second
    double busy_thread_speed; // as a share of their speed with no task running
} Row;

typedef struct DeviceLabel {
    const char *backend;
    Words name;
    Vendor vendor;
    bool is_gpu;
} DeviceLabel;

// Starts as {0}. Rows of one setup and length stand together, and are called a panel.
typedef struct Findings {
    Words workunit; // its name, or empty for the built-in workload
    DeviceLabel devices[BACKEND_COUNT];
    int device_count;
    Row *rows;
    size_t count;
} Findings;

// The caller frees the rows. Tasks are processes, so the caller must have no thread and no driver
// loaded.
bool experiment_run(const Experiment *experiment, Findings *findings, Error *error);
