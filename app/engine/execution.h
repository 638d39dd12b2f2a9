// A program loaded on a device, and run in stretches from one boundary to another.
#pragma once
#include "device/device.h"
#include "engine/cursor.h"
#include "engine/settings.h"
#include "engine/windows.h"

typedef struct Execution Execution;

typedef enum Request {
    REQUEST_CONTINUE,
    REQUEST_END_OF_BATCH, // return at the next boundary with no trial in flight
    REQUEST_BOUNDARY,     // return at the next boundary, losing no work
    REQUEST_PAUSE,        // let the device run dry, and keep asking until the answer changes

    // These two stand for good, and go back to the last boundary. Where its variables have been
    // overwritten, STOP goes on to the next one if that is near and `will_save` agrees.
    REQUEST_STOP,
    REQUEST_ABANDON,
} Request;

typedef struct Watcher {
    // Asked between slices, and at least ten times a second while they are short.
    Request (*ask)(void *context, double fraction_done);
    void *context;

    // Optional: whether a checkpoint would be saved, were the stop put off by so many seconds.
    bool (*will_save)(void *context, const Position *next, double seconds);
} Watcher;

typedef struct Statistics {
    int64_t launches, slices;
    double busy_seconds;   // that slices held the device, by its own clock
    double longest_launch; // of those timed alone, which with queue_seconds 0 is all
    double allocate_seconds, upload_seconds, compute_seconds, compute_cpu_seconds;
} Statistics;

// The lanes of a full batch.
int64_t batch_lanes(const Device *device, const Program *program, const Settings *settings);

// Builds the kernels, allocates the buffers, holds each generated kernel to the CPU's interpreter
// and uploads the presets. Starts at the first statement.
Execution *execution_open(const Program *program, Device *device, const Settings *settings,
                          Error *error);

// The same, where each buffer that `lent` has stays the caller's. Placeholders are left as they
// are.
Execution *execution_open_on(const Program *program, Device *device, const Settings *settings,
                             Memory *const *lent, Error *error);
void execution_close(Execution *execution);

// Runs to the end, or until the watcher, which may be NULL, asks to return. The device is then
// idle. After a failure only close is allowed.
bool execution_advance(Execution *execution, const Watcher *watcher, Error *error);

bool execution_finished(const Execution *execution);

// False only after a stop that left variables half overwritten. It then has no position.
bool execution_is_whole(const Execution *execution);

// Of a whole execution that has not finished.
Position execution_position(const Execution *execution);

// Whether the work up to the next boundary destroys a variable of this one.
bool execution_overwrites_next(const Execution *execution);

double execution_fraction_done(const Execution *execution);

// What that will be once the trials in flight are done.
double execution_fraction_after_batch(const Execution *execution);

const Statistics *execution_statistics(const Execution *execution);

// Moves to a position for which the program has a boundary, and leaves the buffers as they are.
void execution_seek(Execution *execution, const Position *position);

// The same in a newly opened execution, which also recomputes what was hoisted out of the open
// loops. That may destroy variables, so `restore`, which writes them, is called more than once.
typedef bool (*Restore)(void *context, Error *error);
bool execution_resume(Execution *execution, const Position *position, Restore restore,
                      void *context, Error *error);

// For a caller that walks through an unfused program itself: runs one operation, with the open
// loops in these rounds, and waits for it.
bool execution_run_op(Execution *execution, int32_t op, const int64_t *rounds, Error *error);

// Once finished: goes back to the start of `trials`, to run them from another first trial.
void execution_repeat_trials(Execution *execution, int64_t first_trial);

// Changes the sync mode, queue or kernel length for later stretches, keeping what was measured.
void execution_configure(Execution *execution, const Settings *settings);

// Bytes of a buffer from `offset` on. NaNs come as the device made them.
bool execution_read(Execution *execution, int32_t buffer, int64_t offset, void *to, int64_t bytes,
                    Error *error);
bool execution_write(Execution *execution, int32_t buffer, int64_t offset, const void *from,
                     int64_t bytes, Error *error);

// The buffer itself if it lies in host memory, to use while the device is idle; else NULL.
void *execution_host_address(Execution *execution, int32_t buffer);

// The host's side of a program with a window, or NULL.
Windows *execution_windows(Execution *execution);

// At a position: has the windows take in all finished trials. Gives the place, in the buffers of
// the outputs, of the first trial that is not finished.
bool execution_collect(Execution *execution, int64_t *slot, Error *error);

// Once finished: the whole of an output, and where that lies if it is in host memory.
bool execution_read_output(Execution *execution, int32_t output, void *to, Error *error);
void *execution_output_address(Execution *execution, int32_t output);
