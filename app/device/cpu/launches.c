// The workers share a long launch unit by unit, and all wait for its end. A stretch of short ones
// is shared by lanes instead: each worker takes its own lanes through all of them with no barrier.
#include "device/cpu/launches.h"

#include "base/numbers.h"
#include "device/cpu/interpreter.h"

#include <string.h>

enum {
    MOST_STRETCH_BUFFERS = 2 * MAX_KERNEL_BUFFERS,
    EVEN_SHARE = 8, // so many lanes for each worker need not divide evenly
};

// For one worker on a fast core. A longer launch repays its barrier, and balances the load.
static const double LONGEST_IN_A_STRETCH = 500e-6;

static const CpuCall *call_of(const Launch *launch) {
    return launch->plan->steps[launch->step].call;
}

// One launch at a time

typedef struct KernelWork {
    const Launch *launch;
    int64_t first_trial;
    char *addresses[MAX_KERNEL_BUFFERS];
} KernelWork;

static void interpret_units(const void *context, Workspace *workspace, int64_t first,
                            int64_t count) {
    const KernelWork *work = context;
    interpret(call_of(work->launch)->code, work->addresses, work->first_trial, work->launch, first,
              count, workspace->memory);
}

// Where there are too few lanes to give each worker a whole group, groups shrink to whole vectors.
static void share_kernel(Workers *workers, const Slice *slice, const Launch *launch) {
    const CpuCall *call = call_of(launch);
    const int64_t share = round_up(divide_up(launch->count, workers->count), WIDEST_VECTOR / 4);
    KernelWork work;
    work.launch = launch;
    work.first_trial = slice->first_trial;
    for (int32_t i = 0; i < launch->op->kernel->buffer_count; i++) {
        work.addresses[i] = (char *)slice->buffers[launch->op->buffers[i]];
    }
    workers_run(workers,
                &(SharedWork){.function = interpret_units,
                              .context = &work,
                              .first = launch->first,
                              .count = launch->count,
                              .unit_seconds = call->unit_seconds * (double)launch->round_count,
                              .grain = smaller(call->code->group, share),
                              .tasks_per_worker = TASKS_PER_WORKER});
}

typedef struct ChoreWork {
    const Chore *chore;
    Memory *const *buffers;
} ChoreWork;

static void do_chore(const void *context, Workspace *workspace, int64_t first, int64_t count) {
    const ChoreWork *work = context;
    for (int64_t unit = first; unit < first + count; unit++) {
        work->chore->run(work->chore, work->buffers, unit, workspace->memory);
    }
}

static void share_chore(Workers *workers, const Slice *slice, const Launch *launch) {
    const Chore *chore = call_of(launch)->chore;
    workers_run(workers, &(SharedWork){.function = do_chore,
                                       .context = &(ChoreWork){chore, slice->buffers},
                                       .first = launch->first,
                                       .count = launch->count,
                                       .unit_seconds = chore->seconds / (double)chore->units,
                                       .grain = 1,
                                       .tasks_per_worker = TASKS_PER_WORKER});
}

static void share_launch(Workers *workers, const Slice *slice, const Launch *launch) {
    if (call_of(launch)->code) {
        share_kernel(workers, slice, launch);
    } else if (call_of(launch)->chore) {
        share_chore(workers, slice, launch);
    } else {
        product_run(workers, call_of(launch)->cut, slice->buffers, launch->first, launch->count);
    }
}

// Finding stretches

// An array of an operation. `stride` is the bytes from one lane's to the next, or 0 if it is
// shared.
typedef struct Access {
    int32_t buffer;
    int64_t stride;
} Access;

// A buffer may hold arrays of several sizes in turn, and a worker that is ahead must not write over
// another's lanes. So during a stretch each worker's lanes start where they would in the widest.
typedef struct BufferUse {
    int32_t buffer;
    int64_t first_stride, last_stride, widest_stride;
} BufferUse;

typedef struct Stretch {
    const Slice *slice;
    const Workers *workers;
    const Launch *first, *end;
    int64_t lanes;
    double seconds; // for all lanes
    BufferUse uses[MOST_STRETCH_BUFFERS];
    int use_count;
} Stretch;

enum { PRODUCT_LEFT, PRODUCT_RIGHT, PRODUCT_OUT, PRODUCT_ARRAYS };

static int list_accesses(const Op *op, Access *accesses) {
    if (op->kind == OP_PRODUCT) {
        const Product *product = &op->product;
        const int64_t size = type_size(product->type);
        accesses[PRODUCT_LEFT] =
            (Access){(int32_t)product->left.array, product->left_stride * size};
        accesses[PRODUCT_RIGHT] =
            (Access){(int32_t)product->right.array, product->right_stride * size};
        accesses[PRODUCT_OUT] = (Access){product->out, product->rows * product->cols * size};
        return PRODUCT_ARRAYS;
    }
    for (int32_t i = 0; i < op->kernel->buffer_count; i++) {
        const KernelArray *array = &op->kernel->arrays[i];
        accesses[i] = (Access){op->buffers[i],
                               array->per_lane ? array_length(array) * type_size(array->type) : 0};
    }
    return op->kernel->buffer_count;
}

// `use_count` if the stretch has not met the buffer.
static int use_of(const Stretch *stretch, int32_t buffer) {
    int index = 0;
    while (index < stretch->use_count && stretch->uses[index].buffer != buffer) {
        index++;
    }
    return index;
}

static double launch_seconds(const Launch *launch) {
    const CpuCall *call = call_of(launch);
    return call->code ? call->unit_seconds * (double)(launch->count * launch->round_count)
                      : call->cut->seconds;
}

// A longer product needs scratch. Each worker reads all of a shared factor, which must cost little.
static bool product_splits_by_lanes(const Launch *launch, int workers) {
    static const double TOLERATED = 1.5;
    const Product *product = &launch->op->product;
    const Product share = product_for_lanes(product, divide_up(launch->plan->lanes, workers));
    return product->depth <= PRODUCT_RUN && (product->left_stride || product->right_stride) &&
           product_seconds(&share) * workers <= TOLERATED * launch_seconds(launch) + SHORTEST_TASK;
}

static bool writes_only_lanes(const Kernel *kernel) {
    for (int32_t i = 0; i < kernel->buffer_count; i++) {
        if (kernel->arrays[i].written && !kernel->arrays[i].per_lane) {
            return false;
        }
    }
    return true;
}

static bool suits_stretch(const Stretch *stretch, const Launch *launch) {
    const int workers = stretch->workers->count;
    return !call_of(launch)->chore && launch->op->per_lane &&
           launch->plan->lanes == stretch->lanes &&
           launch->count == launch->plan->steps[launch->step].units &&
           launch_seconds(launch) <= LONGEST_IN_A_STRETCH * workers &&
           (call_of(launch)->code ? writes_only_lanes(launch->op->kernel)
                                  : product_splits_by_lanes(launch, workers));
}

// Refuses a launch that would give a buffer both a shared array and one for each lane.
static bool add_uses(Stretch *stretch, const Launch *launch) {
    Access accesses[MAX_KERNEL_BUFFERS];
    const int count = list_accesses(launch->op, accesses);
    if (stretch->use_count + count > MOST_STRETCH_BUFFERS) {
        return false;
    }
    for (const Access *access = accesses; access < accesses + count; access++) {
        const int index = use_of(stretch, access->buffer);
        if (index < stretch->use_count &&
            (stretch->uses[index].widest_stride == 0) != (access->stride == 0)) {
            return false;
        }
    }
    for (const Access *access = accesses; access < accesses + count; access++) {
        BufferUse *use = &stretch->uses[use_of(stretch, access->buffer)];
        if (use == stretch->uses + stretch->use_count) {
            *use = (BufferUse){.buffer = access->buffer, .first_stride = access->stride};
            stretch->use_count++;
        }
        use->last_stride = access->stride;
        use->widest_stride = larger(use->widest_stride, access->stride);
    }
    return true;
}

// The stretch may be empty.
static void find_stretch(Stretch *stretch, const Launch *first) {
    const Launch *end = stretch->slice->launches + stretch->slice->count;
    const int workers = stretch->workers->count;
    stretch->first = stretch->end = first;
    stretch->lanes = first->plan->lanes;
    stretch->seconds = 0;
    stretch->use_count = 0;
    if (workers == 1 || (stretch->lanes % workers != 0 && stretch->lanes < EVEN_SHARE * workers)) {
        return;
    }
    while (stretch->end < end && suits_stretch(stretch, stretch->end) &&
           add_uses(stretch, stretch->end)) {
        stretch->seconds += launch_seconds(stretch->end++);
    }
}

// Running stretches

static int64_t first_lane(const Stretch *stretch, int64_t share) {
    return stretch->lanes * share / stretch->workers->count;
}

// The product of these lanes alone, on this worker alone.
static void multiply_lanes(const Stretch *stretch, const Launch *launch, char *const *addresses,
                           int64_t lanes, Workspace *workspace) {
    Workers alone = *stretch->workers;
    alone.count = 1;
    alone.workspaces = workspace;
    Product product = launch->op->product;
    product.left.array = PRODUCT_LEFT;
    product.right.array = PRODUCT_RIGHT;
    product.out = PRODUCT_OUT;
    product = product_for_lanes(&product, lanes);
    const ProductCut cut = product_cut(&product, 0, call_of(launch)->cut->routines, &alone);
    Memory *const buffers[] = {(Memory *)addresses[PRODUCT_LEFT],
                               (Memory *)addresses[PRODUCT_RIGHT],
                               (Memory *)addresses[PRODUCT_OUT]};
    product_run(&alone, &cut, buffers, 0, cut.units);
}

// A kernel counts lanes from the batch's first, and a product from the share's.
static void run_share(const Stretch *stretch, const Launch *launch, int64_t share,
                      Workspace *workspace) {
    const Bytecode *code = call_of(launch)->code;
    const int64_t first = first_lane(stretch, share);
    const int64_t lanes = first_lane(stretch, share + 1) - first;
    Access accesses[MAX_KERNEL_BUFFERS];
    char *addresses[MAX_KERNEL_BUFFERS];
    const int count = list_accesses(launch->op, accesses);
    for (int i = 0; i < count; i++) {
        const int64_t widest = stretch->uses[use_of(stretch, accesses[i].buffer)].widest_stride;
        addresses[i] = (char *)stretch->slice->buffers[accesses[i].buffer] +
                       first * (widest - (code ? accesses[i].stride : 0));
    }
    if (code) {
        const int64_t tiles = kernel_tiles(launch->op->kernel);
        interpret(code, addresses, stretch->slice->first_trial, launch, first * tiles,
                  lanes * tiles, workspace->memory);
    } else {
        multiply_lanes(stretch, launch, addresses, lanes, workspace);
    }
}

static void run_shares(const void *context, Workspace *workspace, int64_t first, int64_t count) {
    const Stretch *stretch = context;
    for (int64_t share = first; share < first + count; share++) {
        for (const Launch *launch = stretch->first; launch < stretch->end; launch++) {
            run_share(stretch, launch, share, workspace);
        }
    }
}

// Moves the shares of each buffer's first array apart, or those of its last array back together.
static void move_shares(const Stretch *stretch, bool apart) {
    const int shares = stretch->workers->count;
    for (const BufferUse *use = stretch->uses; use < stretch->uses + stretch->use_count; use++) {
        char *buffer = (char *)stretch->slice->buffers[use->buffer];
        const int64_t stride = apart ? use->first_stride : use->last_stride;
        for (int i = 1; i < shares && stride != use->widest_stride; i++) {
            const int share = apart ? shares - i : i;
            const int64_t first = first_lane(stretch, share);
            char *close = buffer + first * stride;
            char *far = buffer + first * use->widest_stride;
            memmove(apart ? far : close, apart ? close : far,
                    (size_t)((first_lane(stretch, share + 1) - first) * stride));
        }
    }
}

static void run_stretch(Workers *workers, const Stretch *stretch) {
    move_shares(stretch, true);
    workers_run(workers, &(SharedWork){.function = run_shares,
                                       .context = stretch,
                                       .count = workers->count,
                                       .unit_seconds = stretch->seconds / workers->count,
                                       .grain = 1,
                                       .tasks_per_worker = 1});
    move_shares(stretch, false);
}

void run_launches(Workers *workers, const Slice *slice) {
    Stretch stretch = {.slice = slice, .workers = workers};
    for (const Launch *launch = slice->launches; launch < slice->launches + slice->count;) {
        find_stretch(&stretch, launch);
        if (stretch.end - launch > 1) {
            run_stretch(workers, &stretch);
            launch = stretch.end;
        } else {
            share_launch(workers, slice, launch++);
        }
    }
}
