// Writes checkpoints on a thread of its own, one at a time, while the device works on.
#pragma once
#include "engine/generations.h"

typedef struct Saver Saver;

typedef enum Saving {
    SAVING_IDLE,
    SAVING_BORROWS, // it reads the device's buffers, which the execution must leave unchanged
    SAVING_BUSY,

    // How the last one ended. saver_poll gives each of these once, and is then idle.
    SAVING_DONE,
    SAVING_GIVEN_UP,
    SAVING_FAILED, // with the error
} Saving;

Saver *saver_start(const Generations *generations, Error *error);

// Gives up a large write that is under way.
void saver_stop(Saver *saver);

// Takes the archive over, leaving {0}. The saver must be idle.
void saver_begin(Saver *saver, Archive *checkpoint);

// Large writes, the present one and those to come, are given up after this clock time.
void saver_set_deadline(Saver *saver, double deadline);

// Waits at most `seconds` for news.
Saving saver_poll(Saver *saver, double seconds, Error *error);
