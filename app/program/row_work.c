#include "program/row_work.h"

#include "base/numbers.h"

_Static_assert((int)ROW_TILE == (int)TILE_ELEMENTS,
               "a running sum starts from a reduction's tiles");

RowBatch row_batch(const RowWork *work, int64_t lanes) {
    RowBatch batch = {*work, work->rows * lanes, .tiles = divide_up(work->cols, ROW_TILE)};
    for (int i = 0; i < 2; i++) {
        batch.periods[i] = work->shared[i] ? work->rows : batch.rows;
    }
    return batch;
}

SortScratch sort_scratch(const RowBatch *batch) {
    const int64_t item_bytes = type_size(batch->work.type) + (int64_t)sizeof(uint32_t);
    const int64_t items = round_up(batch->rows * batch->work.cols * item_bytes, 16);
    const int64_t table = batch->rows * SORT_DIGITS * (int64_t)sizeof(uint32_t);
    SortScratch at = {.items = {0, items}, .tile_counts = 2 * items};
    at.tile_starts = at.tile_counts + table * batch->tiles;
    at.segment_counts = at.tile_starts + table * batch->tiles;
    at.row_starts = at.segment_counts + table * divide_up(batch->tiles, SORT_SEGMENT);
    at.end = at.row_starts + table;
    return at;
}

int64_t row_scratch_bytes(const RowWork *work, int64_t lanes) {
    const RowBatch batch = row_batch(work, lanes);
    switch (work->task) {
    case ROWS_SORT:
    case ROWS_ARGSORT: return batch.tiles > 1 ? sort_scratch(&batch).end : 0;
    case ROWS_CUMSUM: return batch.tiles > 1 ? batch.rows * batch.tiles * type_size(work->type) : 0;
    case ROWS_FOURIER: break;
    }
    return 4 * work->cols * type_size(work->type); // the cosines and sines of all stages
}

int64_t row_task_cost(RowTask task, Type type, int64_t cols) {
    enum { DIGIT_COST = 80, SUM_COST = 24, STAGE_COST = 12 };
    const int64_t words = type_size(type) / 4;
    switch (task) {
    case ROWS_SORT:
    case ROWS_ARGSORT: return DIGIT_COST * type_size(type);
    case ROWS_CUMSUM: return SUM_COST * words;
    case ROWS_FOURIER: break;
    }
    return STAGE_COST * words * __builtin_ctzll((uint64_t)cols);
}
