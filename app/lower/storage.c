// Finds when each stored value is needed, and lets values share a storage where that saves a copy
// or memory: a carried variable with its next value, and a result with an operand that it uses up.
//
// Pass t of the schedule reads its own elements at the time 2t and writes at 2t + 1, so a result
// may take the place of an operand that ends there. Any other read lasts through 2t + 1.
#include "base/numbers.h"
#include "lower/graph.h"

#include <stdlib.h>

enum { NEVER = INT32_MAX };

static int32_t time_of(int32_t place, bool is_late) {
    return 2 * place + is_late;
}

// These two are called before any storage is shared.
static void keep_until(Value *value, int32_t time) {
    value->end = value->storage_end = (int32_t)larger(value->end, time);
}

static void start_at(Value *value, int32_t time) {
    value->start = value->storage_start = time;
}

// A value from before a loop is needed again in the next round. So is what a preamble reads: a run
// that resumes inside the loop runs the preamble again.
static void note_read(const Compiler *compiler, Value *value, int32_t time, int32_t block) {
    keep_until(value, time);
    const Block *where = &compiler->blocks.at[block];
    bool is_hoisted_use = where->preamble_of != NONE && value->is.block != block;
    for (int32_t open = is_hoisted_use ? where->preamble_of : where->loop; open != NONE;
         open = compiler->loops.at[open].outer) {
        const Loop *loop = &compiler->loops.at[open];
        if (value->start < time_of(loop->start, false)) {
            keep_until(value, time_of(loop->end, true));
        }
    }
}

static void note_pass(const Compiler *compiler, int32_t place) {
    const Pass *pass = &compiler->passes.at[compiler->schedule.at[place].index];
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        Access accesses[MOST_WHOLE_READS];
        const Instruction *instruction = &compiler->instructions.at[pass->first_instruction + i];
        for (int k = instruction_accesses(compiler, pass, instruction, accesses) - 1; k >= 0; k--) {
            Value *value = value_at(compiler, accesses[k].value);
            if (accesses[k].writes) {
                start_at(value, (int32_t)smaller(value->start, time_of(place, true)));
                keep_until(value, time_of(place, true));
            } else {
                note_read(compiler, value, time_of(place, !accesses[k].own_element), pass->block);
            }
        }
    }
}

static const Loop *loop_round(const Compiler *compiler, const Value *value) {
    return &compiler->loops.at[compiler->blocks.at[value->is.block].loop];
}

static void start_lives(const Compiler *compiler) {
    for (int32_t i = 0; i < compiler->values.count; i++) {
        Value *value = value_at(compiler, i);
        value->storage = i;
        value->next_tenant = NONE;
        value->end = value->storage_end = NONE;
        start_at(value, value->is.kind == VALUE_PRESET ? NONE : NEVER);
        if (value->is.kind == VALUE_CARRIED) {
            int32_t entry = time_of(loop_round(compiler, value)->start, false);
            start_at(value, entry);
            keep_until(value, entry);
            keep_until(value_at(compiler, value->is.operands[0]), entry - 1);
        } else if (value->is.kind == VALUE_COPY && value->is.carried != 0) {
            keep_until(value, time_of(loop_round(compiler, value)->end, true));
        }
    }
    for (int32_t i = 0; i < 2 * compiler->program->output_count; i++) {
        keep_until(value_at(compiler, compiler->output_values[i]), NEVER);
    }
}

// For each boundary, the time until which its variables must stay whole, since from there to the
// next boundary the work is too long to wait for.
static void find_safe_times(const Compiler *compiler, int32_t *safe_times) {
    double work = 0;
    int32_t safe_time = NONE;
    for (int32_t place = compiler->schedule.count - 1; place >= 0; place--) {
        const Item item = compiler->schedule.at[place];
        if (item.kind == ITEM_PASS && safe_time == NONE) {
            const Pass *pass = &compiler->passes.at[item.index];
            work += (double)pass->rows * (double)pass->cols * (double)pass_cost(compiler, pass);
            safe_time = work > MOST_UNSTOPPABLE_WORK ? time_of(place, true) : NONE;
        } else if (item.kind == ITEM_CUT) {
            safe_times[compiler->cuts.at[item.index].number] =
                (int32_t)larger(safe_time, time_of(place, true));
            work = 0;
            safe_time = NONE;
        }
    }
}

static void keep_variables(Compiler *compiler) {
    int32_t *safe_times =
        compiler_allocate(compiler, compiler->program->boundary_count, sizeof *safe_times);
    if (!safe_times) {
        return;
    }
    find_safe_times(compiler, safe_times);
    for (int32_t i = 0; i < compiler->holdings.count; i++) {
        const Holding *holding = &compiler->holdings.at[i];
        if (holding_is_kept(compiler, holding)) {
            const Cut *last = &compiler->cuts.at[holding->end_cut - 1];
            keep_until(value_at(compiler, value_home(compiler, holding->value)),
                       safe_times[last->number + last->kept - 1]);
        }
    }
    free(safe_times);
}

// A storage of many tenants is not worth the search for a gap between them.
static bool lives_overlap(const Compiler *compiler, int32_t storage, int32_t other) {
    enum { MOST_PAIRS = 256 };
    if (value_at(compiler, storage)->storage_end < value_at(compiler, other)->storage_start) {
        return false;
    }
    int pairs = 0;
    for (int32_t a = storage; a != NONE; a = value_at(compiler, a)->next_tenant) {
        for (int32_t b = other; b != NONE; b = value_at(compiler, b)->next_tenant) {
            const Value *one = value_at(compiler, a);
            const Value *two = value_at(compiler, b);
            if (++pairs > MOST_PAIRS || (one->start <= two->end && two->start <= one->end)) {
                return true;
            }
        }
    }
    return false;
}

static void merge(const Compiler *compiler, int32_t storage, int32_t other) {
    Value *leader = value_at(compiler, storage);
    Value *last = value_at(compiler, other);
    leader->storage_start = (int32_t)smaller(leader->storage_start, last->storage_start);
    leader->storage_end = (int32_t)larger(leader->storage_end, last->storage_end);
    last->storage = storage;
    while (last->next_tenant != NONE) {
        last = value_at(compiler, last->next_tenant);
    }
    last->next_tenant = leader->next_tenant;
    leader->next_tenant = other;
}

static bool try_to_share(const Compiler *compiler, int32_t value, int32_t result) {
    const int32_t storage = storage_of(compiler, value);
    const int32_t other = storage_of(compiler, result);
    const Value *a = value_at(compiler, value);
    const Value *b = value_at(compiler, result);
    if (storage == other) {
        return true;
    }
    if (a->is.type != b->is.type || a->per_lane != b->per_lane || !a->stored ||
        b->is.kind == VALUE_OUTPUT || lives_overlap(compiler, storage, other)) {
        return false;
    }
    merge(compiler, storage, other);
    return true;
}

static void share_carried(const Compiler *compiler) {
    for (int32_t i = 0; i < compiler->copies.count; i++) {
        const int32_t carried = value_at(compiler, compiler->copies.at[i])->is.carried;
        if (carried != 0) {
            const int32_t start = value_at(compiler, carried)->is.operands[0];
            merge(compiler, start, carried);
            merge(compiler, start, compiler->copies.at[i]);
        }
    }
}

// A scatter works where its copy lies. That copy then vanishes like any other, if it can.
static void share_scattered(const Compiler *compiler) {
    for (const Pass *pass = compiler->passes.at;
         pass < compiler->passes.at + compiler->passes.count; pass++) {
        for (int32_t i = pass->scatters ? pass->first_member : NONE; i != NONE;
             i = value_at(compiler, i)->next) {
            const Value *scatter = value_at(compiler, i);
            if (scatter->is.kind == VALUE_SCATTER) {
                keep_until(value_at(compiler, scatter->is.operands[0]), scatter->start);
                merge(compiler, scatter->is.operands[0], i);
            }
        }
    }
}

// Copies in deeper loops run more often, so they choose first.
static void share_copies(const Compiler *compiler) {
    for (int level = MAX_LOOP_DEPTH; level >= 0;) {
        int next_level = NONE;
        for (int32_t i = 0; i < compiler->copies.count; i++) {
            const Value *copy = value_at(compiler, compiler->copies.at[i]);
            if (copy->level < level) {
                next_level = (int)larger(next_level, copy->level);
            } else if (copy->level == level && copy->stored) {
                try_to_share(compiler, value_home(compiler, copy->is.operands[0]),
                             compiler->copies.at[i]);
            }
        }
        level = next_level;
    }
}

static void share_with_operand(const Compiler *compiler, int32_t place, int32_t result) {
    const Pass *pass = &compiler->passes.at[compiler->schedule.at[place].index];
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        Access accesses[MOST_WHOLE_READS];
        const Instruction *instruction = &compiler->instructions.at[pass->first_instruction + i];
        if (instruction_accesses(compiler, pass, instruction, accesses) == 1 &&
            !accesses[0].writes && accesses[0].own_element &&
            value_at(compiler, accesses[0].value)->end == time_of(place, false) &&
            try_to_share(compiler, accesses[0].value, result)) {
            return;
        }
    }
}

// Small values are left apart, so that those which a thread keeps to itself stay in registers.
static void share_in_place(const Compiler *compiler) {
    for (int32_t place = 0; place < compiler->schedule.count; place++) {
        const Item item = compiler->schedule.at[place];
        if (item.kind != ITEM_PASS || !compiler->passes.at[item.index].tiled ||
            compiler->passes.at[item.index].scatters) {
            continue;
        }
        for (int32_t i = compiler->passes.at[item.index].first_member; i != NONE;
             i = value_at(compiler, i)->next) {
            if (value_at(compiler, i)->stored && value_at(compiler, i)->is.kind != VALUE_REDUCE) {
                share_with_operand(compiler, place, i);
            }
        }
    }
}

static bool can_be_doubled(const Compiler *compiler, const Loop *loop) {
    enum { LONGEST_BODY = 32 };
    bool has_inner_loop = false;
    for (int32_t place = loop->start + 1; place < loop->end && !has_inner_loop; place++) {
        has_inner_loop = compiler->schedule.at[place].kind == ITEM_LOOP;
    }
    return loop->mode == MODE_OPERATIONS && !has_inner_loop && !compiler->options->unfused &&
           loop->end - loop->start <= LONGEST_BODY && !compiler->advice[loop->statement].doubled;
}

static void advise_doubling(Compiler *compiler) {
    for (int32_t i = 0; i < compiler->copies.count; i++) {
        const Value *copy = value_at(compiler, compiler->copies.at[i]);
        if (copy->is.carried == 0) {
            continue;
        }
        const int32_t source = value_home(compiler, copy->is.operands[0]);
        const Loop *loop = loop_round(compiler, copy);
        if (storage_of(compiler, source) != storage_of(compiler, compiler->copies.at[i]) &&
            value_at(compiler, source)->level == copy->level && can_be_doubled(compiler, loop) &&
            deserves_retry(compiler, loop, value_elements(copy))) {
            compiler->advice[loop->statement].doubled = compiler->must_retry = true;
        }
    }
}

void share_storage(Compiler *compiler) {
    start_lives(compiler);
    for (int32_t place = 0; place < compiler->schedule.count; place++) {
        if (compiler->schedule.at[place].kind == ITEM_PASS) {
            note_pass(compiler, place);
        }
    }
    keep_variables(compiler);
    share_scattered(compiler);
    share_carried(compiler);
    share_copies(compiler);
    share_in_place(compiler);
    advise_doubling(compiler);
}
