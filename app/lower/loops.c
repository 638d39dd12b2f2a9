// Chooses which loops move into kernels, and so which cuts remain as boundaries.
//
// A loop moves if all that it computes is small, so that a few threads can hold a trial; or if it
// works on large matrices element by element, so that each tile can go round on its own. The choice
// is hopeful: operations.c finds out whether the kernel really fits, and else asks for a new
// attempt. So does this pass, to have a short loop over large matrices written out.
#include "base/numbers.h"
#include "lower/graph.h"

#include <stdlib.h>

// What one round of a loop holds.
typedef struct Body {
    double thread_work; // if all is small
    double work;
    int64_t value_count, most_elements;
    bool has_large_value;
    bool crosses_elements; // by a reduction, a product, or a shift of something large
    bool has_loop, has_engine_loop;
    bool must_stop_within, must_stop_at_start; // to resume a checkpoint
} Body;

static bool moves_elements(const Compiler *compiler, const Value *value) {
    const ValueKind kind = value->is.kind;
    if (kind != VALUE_VIEW && kind != VALUE_RESHAPE && kind != VALUE_GATHER) {
        return false;
    }
    const Value *source = value_at(compiler, value->is.operands[0]);
    return source->level == value->level && value_elements(source) > TILE_ELEMENTS;
}

static void add_value_to(Body *body, const Compiler *compiler, const Value *value) {
    const int64_t elements = value_elements(value_domain(compiler, value));
    const double cost = (double)value_cost(compiler, value);
    const bool reduces = value->is.kind == VALUE_REDUCE;
    const bool scatters = value->is.kind == VALUE_SCATTER;
    body->work += cost * (double)elements;
    body->thread_work += cost * (double)smaller(elements, ELEMENTS_PER_THREAD);
    body->crosses_elements |=
        reduces || scatters || reads_whole_lines(value) || moves_elements(compiler, value);
    body->value_count++;
    body->most_elements = larger(body->most_elements, elements);
    body->has_large_value |= scatters || elements > TILE_ELEMENTS || is_tuned(compiler, value) ||
                             (reduces && value->is.reduce.tiled);
}

static bool starts_body(const Compiler *compiler, const Cut *cut) {
    const Loop *loop = &compiler->loops.at[cut->loop];
    return cut->boundary.statement == loop->statement + 1 &&
           cut->boundary.round_offsets[loop->depth] == 0;
}

static void survey_bodies(const Compiler *compiler, Body *bodies) {
    for (int32_t i = 0; i < compiler->values.count; i++) {
        const Value *value = value_at(compiler, i);
        int32_t loop = value->is.block == NONE ? NONE : compiler->blocks.at[value->is.block].loop;
        if (loop != NONE) {
            add_value_to(&bodies[loop], compiler, value);
        }
    }
    for (const Cut *cut = compiler->cuts.at; cut < compiler->cuts.at + compiler->cuts.count;
         cut++) {
        if (cut->loop != NONE && cut->boundary.statement == compiler->options->boundary_statement) {
            Body *body = &bodies[cut->loop];
            *(starts_body(compiler, cut) ? &body->must_stop_at_start : &body->must_stop_within) =
                true;
        }
    }
}

static LoopMode choose_mode(const Compiler *compiler, const Loop *loop, const Body *body) {
    const Advice advice = compiler->advice[loop->statement];
    if (compiler->options->unfused || loop->is_trials || advice.doubled || body->has_engine_loop ||
        body->must_stop_within) {
        return MODE_OPERATIONS;
    }
    if (!body->has_large_value && !advice.not_whole && !body->must_stop_at_start &&
        (body->thread_work + 1) * (double)loop->count <= MOST_THREAD_WORK) {
        return MODE_WHOLE;
    }
    bool fits_a_launch = body->has_large_value ? !body->crosses_elements && !body->has_loop &&
                                                     body->work <= MOST_UNSTOPPABLE_WORK
                                               : body->thread_work <= MOST_THREAD_WORK;
    return fits_a_launch && !advice.not_launched ? MODE_LAUNCHED : MODE_OPERATIONS;
}

// Written out, its rounds fuse with what comes before and after, and a loop round it may then move.
static bool wants_unrolling(const Compiler *compiler, const Loop *loop, const Body *body) {
    enum { MOST_ROUNDS = 16, MOST_WEIGHT = 300, MOST_VALUES = 256 };
    return loop->mode == MODE_LAUNCHED && body->has_large_value && loop->count <= MOST_ROUNDS &&
           loop->count * body->value_count <= MOST_VALUES &&
           body->thread_work * (double)loop->count <= MOST_WEIGHT * ELEMENTS_PER_THREAD &&
           deserves_retry(compiler, loop, body->most_elements);
}

static void add_loop_to(Body *outer, const Loop *loop, const Body *body) {
    outer->has_loop = true;
    outer->has_engine_loop |= loop->mode != MODE_WHOLE;
    outer->thread_work += (body->thread_work + 1) * (double)loop->count;
}

// The cut after a loop is needed only if the loop has boundaries, but a long row of short loops
// keeps one now and then.
static void keep_cuts(Compiler *compiler) {
    enum { MOST_LOOPS_WITHOUT_A_CUT = 16 };
    const Item *outline = compiler->outline.at;
    int32_t number = 0;
    int dropped = 0;
    for (int32_t i = 0; i < compiler->outline.count; i++) {
        if (outline[i].kind != ITEM_CUT) {
            continue;
        }
        Cut *cut = &compiler->cuts.at[outline[i].index];
        const LoopMode mode =
            cut->loop == NONE ? MODE_OPERATIONS : compiler->loops.at[cut->loop].mode;
        const bool is_idle = i >= 2 && outline[i - 2].kind == ITEM_END &&
                             compiler->loops.at[outline[i - 2].index].mode == MODE_WHOLE &&
                             cut->boundary.statement != compiler->options->boundary_statement;
        cut->kept = mode == MODE_OPERATIONS ? !is_idle || ++dropped == MOST_LOOPS_WITHOUT_A_CUT
                                            : mode == MODE_LAUNCHED && starts_body(compiler, cut);
        cut->number = number;
        number += cut->kept;
        dropped = cut->kept ? 0 : dropped;
    }
    compiler->program->boundary_count = number;
}

void choose_loop_modes(Compiler *compiler) {
    Body *bodies = compiler_allocate(compiler, compiler->loops.count, sizeof *bodies);
    if (!bodies) {
        return;
    }
    survey_bodies(compiler, bodies);
    for (int32_t i = compiler->loops.count - 1; i >= 0; i--) { // inner loops first
        Loop *loop = &compiler->loops.at[i];
        loop->mode = choose_mode(compiler, loop, &bodies[i]);
        loop->has_large_value = bodies[i].has_large_value;
        if (wants_unrolling(compiler, loop, &bodies[i])) {
            compiler->advice[loop->statement].unrolled = compiler->must_retry = true;
        }
        if (loop->outer != NONE) {
            add_loop_to(&bodies[loop->outer], loop, &bodies[i]);
        }
    }
    free(bodies);
    keep_cuts(compiler);
}
