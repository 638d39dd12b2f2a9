// Work along the long rows of a large matrix, which runs on a device's tuned kernels: spelt out in
// generated ones, it would take a pass over memory for each doubling of the length.
#pragma once
#include "program/product.h"

typedef enum RowTask {
    ROWS_SORT,
    ROWS_ARGSORT, // gives i64
    ROWS_CUMSUM,  // of rows longer than ROW_TILE, the second input has the sum of each tile
    ROWS_FOURIER, // of a real and an imaginary input; each row of the result has both parts in turn
} RowTask;

enum {
    SHORTEST_TUNED_ROW = 32,
    SHORTEST_FOURIER_ROW = 128, // and the longest is ROW_TILE
};

// All its matrices are dense, and lie at the starts of their buffers. No input shares the result's.
typedef struct RowWork {
    RowTask task;
    Type type;          // of the inputs
    int64_t rows, cols; // of the first input
    int32_t inputs[2];  // the first again, where there is no second
    bool shared[2];     // by all lanes; only in a transform can the two differ
    int32_t out;
    Scratch scratch;
} RowWork;

// The work for so many lanes, whose rows follow each other. Row r reads row r % periods[i] of
// input i.
typedef struct RowBatch {
    RowWork work;
    int64_t rows, periods[2];
    int64_t tiles; // in a row
} RowBatch;

RowBatch row_batch(const RowWork *work, int64_t lanes);

// A sort of rows longer than ROW_TILE moves its items, a key and a 32-bit place, back and forth
// between two arrays, by one digit at a time. These are offsets in its scratch, in bytes. Each
// table has SORT_DIGITS 32-bit counts for each tile, segment or row.
typedef struct SortScratch {
    int64_t items[2];
    int64_t tile_counts, tile_starts, segment_counts, row_starts;
    int64_t end;
} SortScratch;

SortScratch sort_scratch(const RowBatch *batch);

// What the work is promised, for any number of lanes up to this.
int64_t row_scratch_bytes(const RowWork *work, int64_t lanes);

// Roughly the machine instructions for one element of the first input.
int64_t row_task_cost(RowTask task, Type type, int64_t cols);

static inline Type row_result_type(const RowWork *work) {
    return work->task == ROWS_ARGSORT ? TYPE_I64 : work->type;
}

static inline int64_t row_result_cols(const RowWork *work) {
    return work->task == ROWS_FOURIER ? 2 * work->cols : work->cols;
}
