// Plans work along long rows, for the kernels of gpu/sort.h, gpu/cumsum.h and gpu/fourier.h.
#include "base/numbers.h"
#include "device/gpu/gpu.h"

typedef struct Planner {
    Gpu *gpu;
    RowBatch batch;
    const char *source;
    Plan *plan;
    Error *error;
} Planner;

static const GpuKernel *load(const Planner *planner, const char *name) {
    return gpu_load_plain(planner->gpu, planner->source, name, planner->batch.work.type,
                          planner->error);
}

// Work that has no scratch passes its result in that place.
static int32_t scratch_buffer(const RowWork *work) {
    return work->scratch.bytes > 0 ? work->scratch.buffer : work->out;
}

// `share` is the part of a whole tile's work that one group does.
static bool add_call(const Planner *planner, Call call, int64_t groups, double share) {
    const RowWork *work = &planner->batch.work;
    const double cost = ROW_TILE * (double)row_task_cost(work->task, work->type, work->cols);
    const Step step =
        gpu_plain_step(planner->gpu, groups, 2 * share * cost / SLOW_OPERATIONS_PER_SECOND);
    return call.kernel && gpu_add_step(planner->plan, step, &call, planner->error);
}

// Sorting

static bool add_sort_call(const Planner *planner, const char *name, SortArguments arguments,
                          int64_t groups, double share) {
    const RowWork *work = &planner->batch.work;
    const Call call = {.kind = CALL_SORT,
                       .kernel = load(planner, name),
                       .buffer_count = TUNED_BUFFERS,
                       .buffers = {work->out, work->inputs[0], scratch_buffer(work)},
                       .argument_bytes = sizeof arguments,
                       .arguments.sort = arguments};
    return add_call(planner, call, groups, share);
}

static bool add_sort_pass(const Planner *planner, SortArguments arguments, int byte) {
    const RowBatch *batch = &planner->batch;
    const SortScratch scratch = sort_scratch(batch);
    const double share = 1.0 / (double)type_size(batch->work.type);
    const int64_t tiles = batch->rows * batch->tiles;
    arguments.from = scratch.items[byte % 2];
    arguments.to = scratch.items[(byte + 1) % 2];
    arguments.tile_counts = scratch.tile_counts;
    arguments.tile_starts = scratch.tile_starts;
    arguments.segment_counts = scratch.segment_counts;
    arguments.row_starts = scratch.row_starts;
    arguments.shift = 8 * (u32)byte;
    return add_sort_call(planner, "sort_count", arguments, tiles, share / 4) &&
           add_sort_call(planner, "sort_place_tiles", arguments, batch->rows * arguments.segments,
                         share / 4) &&
           add_sort_call(planner, "sort_place_segments", arguments, batch->rows, share / 4) &&
           add_sort_call(planner, "sort_move", arguments, tiles, share);
}

static bool plan_sort(Planner *planner) {
    const RowBatch *batch = &planner->batch;
    const SortArguments arguments = {.rows = (u32)batch->rows,
                                     .cols = (u32)batch->work.cols,
                                     .tiles = (u32)batch->tiles,
                                     .segments = (u32)divide_up(batch->tiles, SORT_SEGMENT),
                                     .gives_places = batch->work.task == ROWS_ARGSORT};
    planner->source = "sort";
    if (batch->tiles == 1) {
        const int64_t groups = divide_up(batch->rows, ROW_TILE / batch->work.cols);
        return add_sort_call(planner, "sort_tiles", arguments, groups, 1);
    }
    bool planned = true;
    for (int byte = 0; planned && byte < type_size(batch->work.type); byte++) {
        planned = add_sort_pass(planner, arguments, byte);
    }
    return planned;
}

// Running sums and Fourier transforms

static Call row_call(const Planner *planner, const char *name) {
    const RowBatch *batch = &planner->batch;
    const RowWork *work = &batch->work;
    const uint64_t in_tile = (uint64_t)smaller(work->cols, ROW_TILE);
    return (Call){.kind = CALL_ROWS,
                  .kernel = load(planner, name),
                  .buffer_count = TUNED_BUFFERS + 1,
                  .buffers = {work->out, work->inputs[0], work->inputs[1], scratch_buffer(work)},
                  .argument_bytes = sizeof(RowArguments),
                  .arguments.rows = {.rows = (u32)batch->rows,
                                     .cols = (u32)work->cols,
                                     .periods = {(u32)batch->periods[0], (u32)batch->periods[1]},
                                     .tiles = (u32)batch->tiles,
                                     .length_bits = (u32)(64 - __builtin_clzll(in_tile - 1))}};
}

static bool add_row_tiles(const Planner *planner, const char *name) {
    const Call call = row_call(planner, name);
    const int64_t rows_in_tile = ROW_TILE >> call.arguments.rows.length_bits;
    return add_call(planner, call,
                    divide_up(planner->batch.rows, rows_in_tile) * planner->batch.tiles, 1);
}

static bool plan_running_sums(Planner *planner) {
    const RowBatch *batch = &planner->batch;
    planner->source = "cumsum";
    for (int64_t stride = 1; 2 * stride <= batch->tiles;) {
        Call call = row_call(planner, "cumsum_tree");
        call.arguments.rows.stride = (u32)stride;
        if (!call.kernel ||
            !add_call(planner, call,
                      batch->rows * divide_up(batch->tiles / stride, call.kernel->threads), 0.1)) {
            return false;
        }
        stride *= call.kernel->threads;
    }
    return add_row_tiles(planner, "cumsum_tiles");
}

static bool plan_transforms(Planner *planner) {
    planner->source = "fourier";
    const Call turns = row_call(planner, "fourier_turns");
    return turns.kernel &&
           add_call(planner, turns, divide_up(2 * planner->batch.work.cols, turns.kernel->threads),
                    0.1) &&
           add_row_tiles(planner, "fourier_rows");
}

bool gpu_plan_rows(Gpu *gpu, const PlanRequest *request, Plan *plan, Error *error) {
    Planner planner = {gpu, row_batch(&request->op->rows, request->lanes), NULL, plan, error};
    switch (planner.batch.work.task) {
    case ROWS_SORT:
    case ROWS_ARGSORT: return plan_sort(&planner);
    case ROWS_CUMSUM: return plan_running_sums(&planner);
    case ROWS_FOURIER: break;
    }
    return plan_transforms(&planner);
}
