// Reduces an output's trials, on the host and in their order, to one result for each block.
#pragma once
#include "program/program.h"

typedef struct Contender Contender;

// Starts as {0}.
typedef struct Summarizer {
    const Output *output;
    int64_t block;
    int64_t done; // trials so far, of all blocks
    char *result;

    // The present block so far, as a checkpoint holds it. For `top`, summary_pause fills both with
    // the best, from the first down. Else there is a total for each one bit of the number of its
    // trials, from the highest.
    char *partials, *scores;

    char *scratch;      // for `top`, the values of the contenders
    Contender *heap;    // with the worst first
    int64_t contenders; // in it
    int64_t arrivals;   // so far
} Summarizer;

// `result` has room for the output.
bool summary_open(Summarizer *summarizer, const Output *output, int64_t block, void *result,
                  Error *error);
void summary_close(Summarizer *summarizer);

// The next trials, as they wrote their values.
void summary_add(Summarizer *summarizer, const char *values, const char *scores, int64_t count);

// The same, given their total or their best. They are a power of two that divides the number before
// them in the block, or are the rest of the block and fewer than such a power.
void summary_add_leaf(Summarizer *summarizer, const char *values, const char *scores,
                      int64_t count);

void summary_pause(Summarizer *summarizer);

// Goes on after so many trials, with the result, `partials` and `scores` as a checkpoint had them.
void summary_resume(Summarizer *summarizer, int64_t done);

// The entries in `partials` after so many trials of a block.
int64_t summary_partials(const Output *output, int64_t trials);
