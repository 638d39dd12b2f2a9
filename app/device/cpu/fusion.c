// Fusion: turns neighbouring sweeps into threaded code for a machine with one accumulator. A value
// goes to memory only if something other than the next step needs it.
#include "device/cpu/translator.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

enum {
    MOST_STEPS = 3 * MOST_FUSED + 1, // a sweep may need a load and a store
    SPILL_BYTES = STRIP_VECTORS * WIDEST_VECTOR,
};

// Operations are numbered as in the stage.
typedef struct Fuser {
    const Translator *translator;
    const BlockOp *ops;
    int32_t first, end;
    int inner;
    int32_t accumulator; // the operation whose value it holds, or NO_OPERAND

    StripStep steps[MOST_STEPS];
    StripPlace places[MOST_PLACES];
    int32_t step_count, place_count;
    int32_t spilled[MOST_FUSED]; // the latest value in each strip of the scratch
    int32_t spill_count;
} Fuser;

static const StripRoutines *strips_for(const Fuser *fuser, int32_t index) {
    return &fuser->translator->code->routines[fuser->ops[index].type]->strips;
}

static int32_t last_use(const Fuser *fuser, int32_t index) {
    return fuser->translator->notes[index].last_use;
}

static int uses_of(const BlockOp *op, int32_t value) {
    return (op->operands[0] == value) + (op->operands[1] == value) + (op->operands[2] == value);
}

static bool is_splat(const Fuser *fuser, int32_t value) {
    return (fuser->ops[value].varies & fuser->inner) == 0;
}

// Places

static uint8_t add_place(Fuser *fuser, StripPlace place) {
    assert(fuser->place_count < MOST_PLACES);
    fuser->places[fuser->place_count] = place;
    return (uint8_t)fuser->place_count++;
}

static uint8_t place_of(Fuser *fuser, int32_t value) {
    for (int32_t i = 0; i < fuser->place_count; i++) {
        if (fuser->places[i].op == value) {
            return (uint8_t)i;
        }
    }
    assert(value < fuser->first);
    return add_place(fuser, (StripPlace){.kind = PLACE_OPERAND, .op = value});
}

static uint8_t add_spill(Fuser *fuser, int32_t value) {
    int32_t strip = 0;
    while (strip < fuser->spill_count && last_use(fuser, fuser->spilled[strip]) > value) {
        strip++;
    }
    fuser->spilled[strip] = value;
    fuser->spill_count = (int32_t)larger(fuser->spill_count, strip + 1);
    return add_place(fuser, (StripPlace){PLACE_SPILL, value, strip * SPILL_BYTES});
}

// Steps

static StripStep *add_step(Fuser *fuser, StripFunction *function) {
    assert(fuser->step_count < MOST_STEPS);
    fuser->steps[fuser->step_count] = (StripStep){.function = function};
    return &fuser->steps[fuser->step_count++];
}

static StepSource read_operand(Fuser *fuser, StripStep *step, int position, int32_t value) {
    step->places[position] = place_of(fuser, value);
    step->masks[position] = fuser->places[step->places[position]].kind == PLACE_SPILL ? 0 : -1;
    return is_splat(fuser, value) ? SOURCE_SPLAT : SOURCE_MEMORY;
}

static void load(Fuser *fuser, int32_t value) {
    read_operand(fuser, add_step(fuser, strips_for(fuser, value)->load), 0, value);
    fuser->accumulator = value;
}

// A selection takes only one operand from the accumulator.
static bool is_taken_from_accumulator(const BlockOp *user, int32_t value) {
    return user->operands[2] == NO_OPERAND || uses_of(user, value) == 1;
}

static void compute(Fuser *fuser, int32_t index) {
    const BlockOp *op = &fuser->ops[index];
    for (int k = 0; fuser->accumulator == NO_OPERAND || !uses_of(op, fuser->accumulator); k++) {
        if (!is_splat(fuser, op->operands[k])) {
            load(fuser, op->operands[k]);
        }
    }
    StripStep *step = add_step(fuser, NULL);
    StepSource sources[] = {SOURCE_ACCUMULATOR, SOURCE_ACCUMULATOR, SOURCE_ACCUMULATOR};
    bool takes_accumulator = true;
    for (int k = 0; k < 3 && op->operands[k] != NO_OPERAND; k++) {
        if (op->operands[k] == fuser->accumulator && takes_accumulator) {
            takes_accumulator = is_taken_from_accumulator(op, fuser->accumulator);
        } else {
            sources[k] = read_operand(fuser, step, k, op->operands[k]);
        }
    }
    step->function = op->sweep.steps[STEP_FORM(sources[0], sources[1], sources[2])];
    assert(step->function);
}

// The steps that add a product to the value before it, or subtract one from the other, in place of
// the sweeps at `index` and after it. NULL if those do anything else.
static StepForms steps_with_product(const Fuser *fuser, int32_t index) {
    const BlockOp *product = &fuser->ops[index];
    const BlockOp *sum = product + 1;
    if (index <= fuser->first || index + 1 >= fuser->end) {
        return NULL;
    }
    const StripRoutines *strips = strips_for(fuser, index);
    if (product->sweep.steps != strips->arithmetic[OPCODE_MULTIPLY] ||
        last_use(fuser, index) != index + 1 || uses_of(product, index - 1) ||
        !uses_of(sum, index - 1)) {
        return NULL;
    }
    if (sum->sweep.steps == strips->arithmetic[OPCODE_SUBTRACT]) {
        return sum->operands[1] == index ? strips->subtract_product : strips->from_product;
    }
    return sum->sweep.steps == strips->arithmetic[OPCODE_ADD] ? strips->add_product : NULL;
}

static void compute_with_product(Fuser *fuser, const BlockOp *product, StepForms steps) {
    const bool turned = is_splat(fuser, product->operands[1]);
    StripStep *step = add_step(fuser, NULL);
    const StepSource source = read_operand(fuser, step, 1, product->operands[turned]);
    read_operand(fuser, step, 2, product->operands[!turned]);
    step->function = steps[STEP_FORM(SOURCE_ACCUMULATOR, source, SOURCE_MEMORY)];
}

// Saves the accumulator, unless the next step is the last to need it.
static void save(Fuser *fuser, int32_t value) {
    const StripRoutines *strips = strips_for(fuser, value);
    const int32_t next = steps_with_product(fuser, value + 1) ? value + 2 : value + 1;
    if (last_use(fuser, value) >= fuser->end) {
        add_step(fuser, strips->store)->places[0] =
            add_place(fuser, (StripPlace){.kind = PLACE_RESULT, .op = value});
    } else if (last_use(fuser, value) > next ||
               !is_taken_from_accumulator(&fuser->ops[next], value)) {
        add_step(fuser, strips->spill)->places[0] = add_spill(fuser, value);
    }
}

static void write_steps(Fuser *fuser) {
    for (int32_t i = fuser->first; i < fuser->end; i++) {
        const StepForms steps = steps_with_product(fuser, i);
        if (steps) {
            compute_with_product(fuser, &fuser->ops[i++], steps);
        } else {
            compute(fuser, i);
        }
        fuser->accumulator = i;
        save(fuser, i);
    }
    add_step(fuser, strips_for(fuser, fuser->first)->end);
}

// Runs of sweeps

// A sweep whose block is all one row suits shorter rows too.
static void find_end(Fuser *fuser, int32_t limit) {
    const BlockOp *first = &fuser->ops[fuser->first];
    fuser->inner = first->varies;
    fuser->end = fuser->first;
    for (; fuser->end < limit && are_fusible(first, &fuser->ops[fuser->end]); fuser->end++) {
        const int inner = fuser->ops[fuser->end].sweep.inner;
        if (inner != first->varies) {
            if (fuser->inner != first->varies && fuser->inner != inner) {
                return;
            }
            fuser->inner = inner;
        }
    }
}

// The places follow the steps in one allocation.
static FusedSweeps *copy_code(const Fuser *fuser, Error *error) {
    const size_t step_bytes = (size_t)fuser->step_count * sizeof(StripStep);
    const size_t place_bytes = (size_t)fuser->place_count * sizeof(StripPlace);
    FusedSweeps *fused = allocate(1, sizeof *fused + step_bytes + place_bytes, error);
    if (!fused) {
        return NULL;
    }
    const Routines *routines = fuser->translator->code->routines[fuser->ops[fuser->first].type];
    *fused = (FusedSweeps){.op_count = fuser->end - fuser->first,
                           .place_count = fuser->place_count,
                           .inner = fuser->inner,
                           .strip_length = STRIP_VECTORS * routines->vector_length,
                           .places = (StripPlace *)(fused->steps + fuser->step_count)};
    memcpy(fused->steps, fuser->steps, step_bytes);
    memcpy(fused->places, fuser->places, place_bytes);
    return fused;
}

static bool fuse_run(Translator *translator, Fuser *fuser, Error *error) {
    write_steps(fuser);
    for (int32_t i = fuser->first; i < fuser->end; i++) {
        translator->notes[i].is_internal = last_use(fuser, i) < fuser->end;
    }
    translator->scratch_bytes = larger(translator->scratch_bytes, fuser->spill_count * SPILL_BYTES);
    translator->stage->ops[fuser->first].sweep.fused = copy_code(fuser, error);
    return translator->stage->ops[fuser->first].sweep.fused != NULL;
}

bool fuse_sweeps(Translator *translator, Error *error) {
    const BlockStage *stage = translator->stage;
    Cadence cadence = BEFORE_BLOCKS;
    for (int32_t first = 0; first < translator->count; first++) {
        if (!are_fusible(&stage->ops[first], &stage->ops[first])) {
            continue;
        }
        while (stage->ends[cadence] <= first) {
            cadence++;
        }
        Fuser fuser = {translator, stage->ops, first, .accumulator = NO_OPERAND};
        find_end(&fuser, (int32_t)smaller(stage->ends[cadence], first + MOST_FUSED));
        if (fuser.end > first + 1 && !fuse_run(translator, &fuser, error)) {
            return false;
        }
        first = fuser.end - 1;
    }
    return true;
}
