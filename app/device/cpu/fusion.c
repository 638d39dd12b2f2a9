// Fusion: turns neighbouring sweeps into threaded code for a machine with one accumulator. A value
// goes to memory only if something other than the next step needs it.
#include "device/cpu/translator.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

enum { STRIP_BYTES = STRIP_VECTORS * WIDEST_VECTOR };

// Operations are numbered as in the stage.
typedef struct Fuser {
    const Translator *translator;
    const BlockOp *ops;
    int32_t first, end;
    int inner;

    StripStep steps[MOST_FUSED + 1];
    StripPlace places[MOST_PLACES];
    int32_t step_count, place_count;
    int32_t holders[MOST_FUSED]; // the latest value in each strip of the scratch
    int32_t strip_count;
} Fuser;

static const StripRoutines *strips_for(const Fuser *fuser, int32_t index) {
    return &fuser->translator->code->routines[fuser->ops[index].type]->strips;
}

static int32_t last_use(const Fuser *fuser, int32_t index) {
    return fuser->translator->notes[index].last_use;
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

static uint8_t place_for_result(Fuser *fuser, int32_t value) {
    int32_t strip = 0;
    while (strip < fuser->strip_count && last_use(fuser, fuser->holders[strip]) > value) {
        strip++;
    }
    fuser->holders[strip] = value;
    fuser->strip_count = (int32_t)larger(fuser->strip_count, strip + 1);
    const PlaceKind kind = last_use(fuser, value) < fuser->end ? PLACE_SPILL : PLACE_RESULT;
    return add_place(fuser, (StripPlace){kind, value, strip * STRIP_BYTES});
}

static void set_place(const Fuser *fuser, StripStep *step, int which, uint8_t place) {
    step->places[which] = place;
    step->masks[which] = fuser->places[place].kind == PLACE_SPILL ? 0 : -1;
}

// Steps

// What one step does: one sweep, or a product and the sweep after it.
typedef struct Formula {
    StepForms steps;
    int32_t operands[3];
    int32_t first, last;
} Formula;

// The accumulator holds the value of the sweep before.
static StepSource source_of(const Fuser *fuser, const Formula *formula, int32_t value) {
    if (value == NO_OPERAND || (value == formula->first - 1 && value >= fuser->first)) {
        return SOURCE_ACCUMULATOR;
    }
    return fuser->ops[value].varies & fuser->inner ? SOURCE_MEMORY : SOURCE_SPLAT;
}

// NULL unless the sweep is a product that only the next needs, to add or subtract it.
static StepForms steps_with_product(const Fuser *fuser, int32_t index) {
    const StripRoutines *strips = strips_for(fuser, index);
    const BlockOp *sum = &fuser->ops[index + 1];
    if (fuser->ops[index].sweep.steps != strips->arithmetic[OPCODE_MULTIPLY] ||
        index + 1 == fuser->end || last_use(fuser, index) != index + 1 ||
        sum->operands[0] == sum->operands[1]) {
        return NULL;
    }
    if (sum->sweep.steps == strips->arithmetic[OPCODE_SUBTRACT]) {
        return sum->operands[1] == index ? strips->subtract_product : strips->from_product;
    }
    return sum->sweep.steps == strips->arithmetic[OPCODE_ADD] ? strips->add_product : NULL;
}

static Formula formula_at(const Fuser *fuser, int32_t index) {
    const int32_t *own = fuser->ops[index].operands;
    const Formula alone = {fuser->ops[index].sweep.steps, {own[0], own[1], own[2]}, index, index};
    const StepForms steps = steps_with_product(fuser, index);
    if (!steps) {
        return alone;
    }
    const int32_t *terms = fuser->ops[index + 1].operands;
    const bool turned = source_of(fuser, &alone, own[1]) > source_of(fuser, &alone, own[0]);
    return (Formula){
        steps, {terms[terms[0] == index], own[turned], own[!turned]}, index, index + 1};
}

// The result needs no place if the next step is the last to use it.
static void add_step(Fuser *fuser, const Formula *formula) {
    StripStep *step = &fuser->steps[fuser->step_count++];
    StepSource sources[3];
    for (int k = 0; k < 3; k++) {
        sources[k] = source_of(fuser, formula, formula->operands[k]);
        if (sources[k] != SOURCE_ACCUMULATOR) {
            set_place(fuser, step, k, place_of(fuser, formula->operands[k]));
        }
    }
    step->function = formula->steps[STEP_FORM(sources[0], sources[1], sources[2])];
    assert(step->function);
    const int32_t value = formula->last;
    step->places[STEP_RESULT] = NO_PLACE;
    if (value + 1 == fuser->end || last_use(fuser, value) > formula_at(fuser, value + 1).last) {
        set_place(fuser, step, STEP_RESULT, place_for_result(fuser, value));
    }
}

static void write_steps(Fuser *fuser) {
    for (int32_t i = fuser->first; i < fuser->end;) {
        const Formula formula = formula_at(fuser, i);
        add_step(fuser, &formula);
        i = formula.last + 1;
    }
    fuser->steps[fuser->step_count++].function = strips_for(fuser, fuser->first)->last;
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
    translator->scratch_bytes = larger(translator->scratch_bytes, fuser->strip_count * STRIP_BYTES);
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
        Fuser fuser = {translator, stage->ops, .first = first};
        find_end(&fuser, (int32_t)smaller(stage->ends[cadence], first + MOST_FUSED));
        if (fuser.end > first + 1 && !fuse_run(translator, &fuser, error)) {
            return false;
        }
        first = fuser.end - 1;
    }
    return true;
}
