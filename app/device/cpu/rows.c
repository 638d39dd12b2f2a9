// How the CPU cuts work along long rows into steps and units.
#include "base/numbers.h"
#include "device/cpu/chores.h"

// A worker sorts so many items in its workspace. A longer row is sorted in pieces of that length.
enum { SORTED_PIECE = 4 * ROW_TILE, WIDEST_ITEM = 12 };
_Static_assert(2 * SORTED_PIECE * WIDEST_ITEM <= SMALLEST_WORKSPACE, "two pieces fit a workspace");

static const double INSTRUCTION_SECONDS = 0.05e-9;

// Some neighbours in a row.
typedef struct Piece {
    int64_t row, number, col, count;
    int64_t first; // in the whole matrix
} Piece;

static Piece piece_of(const Chore *chore, int64_t unit, int64_t length) {
    const int64_t cols = chore->rows.batch.work.cols;
    const int64_t across = divide_up(cols, length);
    const int64_t col = unit % across * length;
    return (Piece){unit / across, unit % across, col, smaller(length, cols - col),
                   unit / across * cols + col};
}

static void *input_at(const Chore *chore, Memory *const *buffers, int input, int64_t element) {
    const RowWork *work = &chore->rows.batch.work;
    return (char *)buffers[work->inputs[input]] + element * type_size(work->type);
}

static void *result_at(const Chore *chore, Memory *const *buffers, int64_t element) {
    const RowWork *work = &chore->rows.batch.work;
    return (char *)buffers[work->out] + element * type_size(row_result_type(work));
}

static void *scratch_at(const Chore *chore, Memory *const *buffers, int64_t offset) {
    return (char *)buffers[chore->rows.batch.work.scratch.buffer] + offset;
}

// Sorting

static bool gives_places(const Chore *chore) {
    return chore->rows.batch.work.task == ROWS_ARGSORT;
}

// Turns the counts of some pieces into the place of each piece's first item of each digit. False if
// all have one digit.
static bool place_digits(uint32_t *counts, int64_t pieces) {
    uint32_t place = 0;
    int digits_met = 0;
    for (int digit = 0; digit < SORT_DIGITS; digit++) {
        const uint32_t start = place;
        for (int64_t piece = 0; piece < pieces; piece++) {
            const uint32_t count = counts[piece * SORT_DIGITS + digit];
            counts[piece * SORT_DIGITS + digit] = place;
            place += count;
        }
        digits_met += place > start;
    }
    return digits_met > 1;
}

// Gives the array in which the items end.
static void *radix_sort(const Chore *chore, void *items, void *spare, int64_t count) {
    const SortRoutines *sort = &chore->routines->sort;
    void *arrays[] = {items, spare};
    int side = 0;
    for (int byte = 0; byte < type_size(chore->rows.batch.work.type); byte++) {
        uint32_t places[SORT_DIGITS];
        sort->count(places, arrays[side], count, byte);
        if (place_digits(places, 1)) {
            sort->move(arrays[!side], places, arrays[side], count, byte);
            side = !side;
        }
    }
    return arrays[side];
}

static void sort_whole_row(const Chore *chore, Memory *const *buffers, int64_t unit,
                           void *workspace) {
    const int64_t longest_merged = type_size(chore->rows.batch.work.type) == 4 ? 256 : 2048;
    const SortRoutines *sort = &chore->routines->sort;
    const Piece row = piece_of(chore, unit, SORTED_PIECE);
    void *spare = (char *)workspace + row.count * WIDEST_ITEM;
    sort->load(workspace, input_at(chore, buffers, 0, row.first), 0, row.count);
    const void *sorted = row.count <= longest_merged
                             ? sort->merge_sort(workspace, spare, row.count)
                             : radix_sort(chore, workspace, spare, row.count);
    sort->store(result_at(chore, buffers, row.first), sorted, row.count, gives_places(chore));
}

// Of the array that is sorted by so many bytes.
static void *items_at(const Chore *chore, Memory *const *buffers, int bytes, int64_t element) {
    const RowBatch *batch = &chore->rows.batch;
    const int64_t item_bytes = type_size(batch->work.type) + (int64_t)sizeof(uint32_t);
    return scratch_at(chore, buffers, sort_scratch(batch).items[bytes % 2] + element * item_bytes);
}

static uint32_t *counts_at(const Chore *chore, Memory *const *buffers, int64_t piece) {
    uint32_t *counts = scratch_at(chore, buffers, sort_scratch(&chore->rows.batch).tile_counts);
    return counts + piece * SORT_DIGITS;
}

static void count_piece(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace) {
    (void)workspace;
    const SortRoutines *sort = &chore->routines->sort;
    const Piece piece = piece_of(chore, unit, SORTED_PIECE);
    void *items = items_at(chore, buffers, chore->rows.byte, piece.first);
    if (chore->rows.byte == 0) {
        sort->load(items, input_at(chore, buffers, 0, piece.first), piece.col, piece.count);
    }
    sort->count(counts_at(chore, buffers, unit), items, piece.count, chore->rows.byte);
}

static void place_pieces(const Chore *chore, Memory *const *buffers, int64_t row, void *workspace) {
    (void)workspace;
    const int64_t pieces = divide_up(chore->rows.batch.work.cols, SORTED_PIECE);
    place_digits(counts_at(chore, buffers, row * pieces), pieces);
}

static void move_piece(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace) {
    (void)workspace;
    const Piece piece = piece_of(chore, unit, SORTED_PIECE);
    const int byte = chore->rows.byte;
    chore->routines->sort.move(items_at(chore, buffers, byte + 1, piece.first - piece.col),
                               counts_at(chore, buffers, unit),
                               items_at(chore, buffers, byte, piece.first), piece.count, byte);
}

static void store_piece(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace) {
    (void)workspace;
    const Piece piece = piece_of(chore, unit, SORTED_PIECE);
    chore->routines->sort.store(result_at(chore, buffers, piece.first),
                                items_at(chore, buffers, chore->rows.byte, piece.first),
                                piece.count, gives_places(chore));
}

// A long row takes three steps for each byte of its keys, and one to store the result.
static bool choose_sort_step(const RowBatch *batch, int step, Chore *chore) {
    const int64_t pieces = divide_up(batch->work.cols, SORTED_PIECE);
    if (pieces == 1) {
        chore->run = sort_whole_row;
        return step == 0;
    }
    const int last = 3 * (int)type_size(batch->work.type);
    chore->rows.byte = step / 3;
    chore->run = step == last    ? store_piece
                 : step % 3 == 0 ? count_piece
                 : step % 3 == 1 ? place_pieces
                                 : move_piece;
    chore->units *= chore->run == place_pieces ? 1 : pieces;
    chore->seconds /= chore->run == place_pieces ? last * (double)SORTED_PIECE / SORT_DIGITS : last;
    return step <= last;
}

// Running sums

static void *tree_of_row(const Chore *chore, Memory *const *buffers, int64_t row) {
    const RowBatch *batch = &chore->rows.batch;
    return batch->tiles == 1
               ? NULL
               : scratch_at(chore, buffers, row * batch->tiles * type_size(batch->work.type));
}

static void grow_tree(const Chore *chore, Memory *const *buffers, int64_t row, void *workspace) {
    (void)workspace;
    const RowBatch *batch = &chore->rows.batch;
    chore->routines->grow_tree(tree_of_row(chore, buffers, row),
                               input_at(chore, buffers, 1, row * batch->tiles), batch->tiles);
}

static void sum_tile(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace) {
    (void)workspace;
    const Piece tile = piece_of(chore, unit, ROW_TILE);
    chore->routines->sum_tile(result_at(chore, buffers, tile.first),
                              input_at(chore, buffers, 0, tile.first), tile.count,
                              tree_of_row(chore, buffers, tile.row), tile.number);
}

static bool choose_sum_step(const RowBatch *batch, int step, Chore *chore) {
    const int last = batch->tiles > 1;
    chore->run = step < last ? grow_tree : sum_tile;
    chore->units *= step < last ? 1 : batch->tiles;
    chore->seconds /= step < last ? ROW_TILE : 1;
    return step <= last;
}

// Fourier transforms

static void fill_turns(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace) {
    (void)unit, (void)workspace;
    chore->routines->fill_turns(scratch_at(chore, buffers, 0), chore->rows.batch.work.cols);
}

static void transform_row(const Chore *chore, Memory *const *buffers, int64_t row,
                          void *workspace) {
    const RowBatch *batch = &chore->rows.batch;
    const int64_t cols = batch->work.cols;
    chore->routines->transform_row(
        &(Fourier){.to = result_at(chore, buffers, 2 * row * cols),
                   .real = input_at(chore, buffers, 0, row % batch->periods[0] * cols),
                   .imaginary = input_at(chore, buffers, 1, row % batch->periods[1] * cols),
                   .turns = scratch_at(chore, buffers, 0),
                   .scratch = workspace,
                   .length = cols});
}

static bool choose_fourier_step(const RowBatch *batch, int step, Chore *chore) {
    chore->run = step == 0 ? fill_turns : transform_row;
    chore->units = step == 0 ? 1 : batch->rows;
    chore->seconds *= (double)chore->units / (double)batch->rows;
    return step <= 1;
}

double row_seconds(const RowBatch *batch) {
    const RowWork *work = &batch->work;
    return (double)(batch->rows * work->cols) * INSTRUCTION_SECONDS *
           (double)row_task_cost(work->task, work->type, work->cols);
}

bool row_chore(const RowBatch *batch, int step, Chore *chore) {
    chore->rows.batch = *batch;
    chore->units = batch->rows;
    chore->seconds = row_seconds(batch);
    switch (batch->work.task) {
    case ROWS_SORT:
    case ROWS_ARGSORT: return choose_sort_step(batch, step, chore);
    case ROWS_CUMSUM: return choose_sum_step(batch, step, chore);
    case ROWS_FOURIER: break;
    }
    return choose_fourier_step(batch, step, chore);
}
