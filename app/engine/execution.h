// A program loaded on a device, and run in stretches from one statement boundary to another.
#pragma once
#include "device/device.h"
#include "engine/settings.h"

typedef struct Execution Execution;

// Before a statement, or at the end if `statement` is the program's statement count.
typedef struct Position {
    int32_t statement;
    int64_t rounds[MAX_LOOP_DEPTH]; // 0-based, of the open loops; 0 for the deeper ones
} Position;

typedef enum Request {
    REQUEST_CONTINUE,
    REQUEST_FINISH_STATEMENT, // return at the next boundary, losing no work
    REQUEST_PAUSE,            // let the device run dry, and keep asking until the answer changes
    REQUEST_STOP,             // return at once, at the start of the statement under way
} Request;

// Asked between slices, and at least ten times a second while they are short.
typedef struct Watcher {
    Request (*ask)(void *context, double fraction_done);
    void *context;
} Watcher;

typedef struct Statistics {
    int64_t launches, slices;
    double busy_seconds;   // that slices held the device, by its own clock
    double longest_launch; // of those timed alone, which with queue_seconds 0 is all
    double allocate_seconds, upload_seconds, compute_seconds, compute_cpu_seconds;
} Statistics;

// Builds the kernels, allocates the buffers and uploads the presets. Starts at the first statement.
Execution *execution_open(const Program *program, Device *device, const Settings *settings,
                          Error *error);
void execution_close(Execution *execution);

// Runs to the end, or until the watcher, which may be NULL, asks to return. The device is then
// idle, and the variables live at the position are whole. After a failure only close is allowed.
bool execution_advance(Execution *execution, const Watcher *watcher, Error *error);

bool execution_finished(const Execution *execution);
Position execution_position(const Execution *execution);
double execution_fraction_done(const Execution *execution);
const Statistics *execution_statistics(const Execution *execution);

// Moves to a position, whose variables and outputs the caller then writes. CAUSE_INPUT if the
// program has no such position.
bool execution_seek(Execution *execution, const Position *position, Error *error);

// Once finished: goes back to the start of `trials`, to run them from another first trial.
void execution_repeat_trials(Execution *execution, int64_t first_trial);

// Changes the sync mode, queue or kernel length for later stretches, keeping what was measured.
void execution_configure(Execution *execution, const Settings *settings);

// The first bytes of a buffer. NaNs come as the device made them.
bool execution_read(Execution *execution, int32_t buffer, void *to, int64_t bytes, Error *error);
bool execution_write(Execution *execution, int32_t buffer, const void *from, int64_t bytes,
                     Error *error);

// The buffer itself if it lies in host memory, to use while the device is idle; else NULL.
void *execution_host_address(Execution *execution, int32_t buffer);

// An affine's value in these rounds.
int64_t affine_value(const Affine *affine, const int64_t *rounds, int64_t first_trial);
