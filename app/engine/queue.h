// The slices in flight on a device: enough to keep it busy while the host sleeps, and no more.
#pragma once
#include "engine/execution.h"
#include "engine/slicer.h"

typedef struct Flight {
    Slice slice;
    Forecast forecast;
    double submitted; // clock time
    Cursor end;
} Flight;

typedef struct Timing {
    uint64_t signature;
    int repeats;
    double seconds;
} Timing;

typedef struct Queue {
    Device *device;
    Memory *const *buffers;
    const Settings *settings;
    Pace *pace;
    Statistics *statistics;

    uint64_t seed;    // of the signatures
    Launch *launches; // device->slice_launches for each fence
    Flight flights[MAX_FENCES];
    int oldest, count;
    double device_free; // about when the device finished the last slice that was retired
    Cursor done;        // the end of that slice
    Timing last_timed;
} Queue;

// The first five fields are the caller's to set.
bool queue_create(Queue *queue, Error *error);

// Waits, without judging, for whatever is still in flight.
void queue_free(Queue *queue);

bool queue_wants_more(const Queue *queue);

// The time that the slices in flight are expected to take, from the start of the oldest.
double queue_backlog(const Queue *queue);

// Cuts a slice at the cursor and submits it.
bool queue_submit(Queue *queue, Cursor *cursor, int64_t first_trial, Until until, Error *error);

// Waits for the oldest slice, or for all.
bool queue_retire(Queue *queue, Error *error);
bool queue_drain(Queue *queue, Error *error);

// A seed for signatures that no earlier slice has had. Plans that are made again need one.
uint64_t new_signature_seed(void);

// Runs a short slice, which needs no signature, on an idle device and waits for it.
bool run_slice_alone(Device *device, Slice slice, const Settings *settings, Error *error);
