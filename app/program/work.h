// `work`: an estimate of a program's time, the same for every device. Its unit is the time of one
// operation in a large f32 product.
#pragma once
#include "program/program.h"

typedef struct Work {
    double setup, per_trial; // without `trials`, all is set-up
} Work;

Work program_work(const Program *program);

static inline double work_of_trials(Work work, int64_t trials) {
    return work.setup + work.per_trial * (double)trials;
}
