#include "device/cpu/groups.h"

#include "base/numbers.h"

enum {
    LARGEST_GROUP = 512,
    GROUP_ARRAY_BYTES = 192 << 10,   // the most for a group's arrays
    SPILLED_ARRAY_BYTES = 768 << 10, // or if its gathers repay the slower cache, as an FFT's do
    LONGEST_COPIED = 1024,           // elements of a lane's array that a group interleaves
};

// Rough costs on a fast core, in cycles.
static const double CYCLE_SECONDS = 0.3e-9;
static const double DISPATCH_CYCLES = 25; // of an operation, apart from its elements
static const double VECTOR_INSTRUCTION_CYCLES = 1.0 / 8;

// The times that each stage runs in one round of the launch's loop, found while walking them.
typedef struct Repeats {
    double times[MAX_LOOP_DEPTH + 1];
    int open;
} Repeats;

static double times_of(Repeats *repeats, const Stage *stage) {
    switch (stage->kind) {
    case STAGE_LOOP:
        repeats->times[repeats->open + 1] =
            repeats->times[repeats->open] * (double)larger(1, stage->rounds);
        repeats->open++;
        return 0;
    case STAGE_END: repeats->open--; return 0;
    case STAGE_CODE: break;
    }
    return repeats->times[repeats->open];
}

bool is_copied_for_groups(const KernelArray *array) {
    return !array->local && array->per_lane && !array->written && array_length(array) > 1 &&
           array_length(array) <= LONGEST_COPIED;
}

// Cycles that a lane saves on an instruction by running in a group; negative if it loses.
static double gain_of_group(const Kernel *kernel, const Stage *stage,
                            const Instruction *instruction) {
    const double elements = (double)(stage->rows * stage->cols);
    const double words = elements * (double)type_size(instruction->type) / 4;
    const double plain = DISPATCH_CYCLES - words / 16; // a group's values spill from level 1
    switch ((Action)instruction->action) {
    case ACTION_CONSTANT:
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_LANE:
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL: return 0;
    case ACTION_ARITHMETIC:
    case ACTION_CAST:
    case ACTION_SELECT: return plain;
    case ACTION_DRAW:
    case ACTION_REDUCE: return plain + 4 * DISPATCH_CYCLES;
    case ACTION_GATHER: return plain + DISPATCH_CYCLES * (double)stage->rows / 2;
    case ACTION_MERGE: return DISPATCH_CYCLES + (stage->rows < SMALLEST_GROUP ? 8 * elements : 0);
    case ACTION_SCATTER: return DISPATCH_CYCLES; // it takes one lane at a time either way
    case ACTION_SPARSE:
        return stage->cols == 1 ? elements * (double)instruction->sparse.shape.mean_length : 0;
    case ACTION_LOAD:
    case ACTION_STORE: {
        const KernelArray *array = &kernel->arrays[instruction->view.array];
        const bool transposes = array->per_lane && !array->local && !is_copied_for_groups(array);
        return transposes ? DISPATCH_CYCLES - words / 2 : DISPATCH_CYCLES / 2;
    }
    case ACTION_PRODUCT: {
        // A narrow result fills no vectors. A wide one is as fast alone, on less memory.
        const double terms = words * (double)instruction->product.depth;
        return 4 * DISPATCH_CYCLES + (stage->cols < SMALLEST_GROUP ? terms / 4 : -terms / 32);
    }
    }
    return 0;
}

// Cycles that a lane saves on gathers whose places no lane changes, as a group copies vectors
// there.
static double gain_of_shared_places(const Kernel *kernel, const Stage *stage) {
    const Instruction *code = &kernel->instructions[stage->first];
    bool by_lane[INT16_MAX];
    int gathers = 0;
    for (int32_t i = 0; i < stage->count; i++) {
        const Action action = code[i].action;
        by_lane[i] = false;
        for (int k = 0; k < 3 && code[i].operands[k] != NO_OPERAND; k++) {
            by_lane[i] |= by_lane[code[i].operands[k]];
        }
        gathers += action == ACTION_GATHER && !by_lane[i];
        by_lane[i] |= action == ACTION_LANE || action >= ACTION_LOAD;
    }
    return (double)(gathers * stage->rows * stage->cols) * (stage->cols > 1);
}

static int64_t best_group(const Kernel *kernel) {
    enum { LIVE_VALUES = 4 }; // a guess, beside the arrays
    if (kernel->tiling.kind != TILES_NONE) {
        return 1;
    }
    Repeats repeats = {{1}, 0};
    double gain = 0;
    double shared = 0;
    int64_t value_bytes = 0;
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        const double times = times_of(&repeats, stage);
        shared += times > 0 ? times * gain_of_shared_places(kernel, stage) : 0;
        for (int32_t i = stage->first; times > 0 && i < stage->first + stage->count; i++) {
            const Instruction *instruction = &kernel->instructions[i];
            gain += times * gain_of_group(kernel, stage, instruction);
            value_bytes =
                larger(value_bytes, stage->rows * stage->cols * type_size(instruction->type));
        }
    }
    int64_t array_bytes = 0;
    for (const KernelArray *array = kernel->arrays; array < kernel->arrays + kernel->array_count;
         array++) {
        if (array->local || is_copied_for_groups(array)) {
            array_bytes += array_length(array) * type_size(array->type);
        }
    }
    if (gain <= 0 || array_bytes * SMALLEST_GROUP > SPILLED_ARRAY_BYTES) {
        return 1;
    }
    if (array_bytes * SMALLEST_GROUP > GROUP_ARRAY_BYTES) {
        return shared > (double)array_bytes / 2 ? SMALLEST_GROUP : 1;
    }
    // The interpreter costs a small group more than the level 2 cache costs a large one.
    int64_t group = LARGEST_GROUP;
    while (group > SMALLEST_GROUP &&
           group * (array_bytes + LIVE_VALUES * value_bytes) >
               (group > 4 * SMALLEST_GROUP ? GROUP_ARRAY_BYTES / 2 : GROUP_ARRAY_BYTES)) {
        group /= 2;
    }
    return group;
}

KernelCost kernel_cost(const Kernel *kernel) {
    KernelCost cost = {.best_group = best_group(kernel),
                       .is_tiny = true,
                       .work_seconds = CYCLE_SECONDS * VECTOR_INSTRUCTION_CYCLES * kernel->work /
                                       (double)kernel_tiles(kernel)};
    Repeats repeats = {{1}, 0};
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        const double times = times_of(&repeats, stage);
        cost.dispatch_seconds += CYCLE_SECONDS * DISPATCH_CYCLES * times * stage->count;
        cost.is_tiny &= times == 0 || stage->rows * stage->cols < SMALLEST_GROUP;
    }
    return cost;
}

// Lanes that fill no vector are worth a group only if their elements fill none either.
int64_t group_for(const KernelCost *cost, int64_t lanes) {
    if (lanes < (cost->is_tiny ? 2 : SMALLEST_GROUP)) {
        return 1;
    }
    int64_t group = cost->best_group;
    while (group > SMALLEST_GROUP && group / 2 >= lanes) {
        group /= 2;
    }
    return group;
}
