// `--device all`: a process for each card, as one card's hung driver must not stop the others.
#pragma once
#include "cli/options.h"
#include "job/job.h"

// What each process does, with options that name its card. `ask` gives the orders that the first
// process passes on. Gives how much it did, or -1 with the error set.
typedef int64_t CardWork(const void *context, const Options *options, Order (*ask)(void),
                         Error *error);

typedef struct Crew {
    const Options *options;
    CardWork *work;
    const void *context;
} Crew;

// Comes before all else that the command does. It returns only in the first process.
void crew_resume(const Crew *crew);

// The process must have no other thread and no driver yet. It watches the stop signals from here
// on. Gives the sum of what the cards did, and fails if all of them failed.
bool crew_run(const Crew *crew, int64_t *done, Error *error);
