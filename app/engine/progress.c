#include "engine/progress.h"

#include "base/memory.h"

#include <math.h>

struct Milestone {
    double work_before; // for one lane, with every open loop in its first round
    int32_t loop;       // the OP_LOOP round this operation, or NONE
};

// In machine instructions, for one lane and one round.
static double work_of(const Program *program, int32_t index) {
    enum { LAUNCH_WORK = 100000 }; // what a launch costs beyond its work
    const Op *op = &program->ops[index];
    if (op->kind == OP_KERNEL && op->kernel->launch_loop != NO_LOOP) {
        return 1 + op_work(op);
    }
    bool in_trials = program->trials_op != NONE && index > program->trials_op;
    double sharers = in_trials ? (double)program->most_lanes : 1;
    return LAUNCH_WORK / sharers + op_work(op) / (op->per_lane ? 1 : sharers);
}

// How many of a loop's rounds the work of its body stands for.
static double rounds_of_body(const Op *marker) {
    return marker->loop.kind == LOOP_FIXED ? (double)marker->loop.stride : 1;
}

Milestone *milestones_create(const Program *program, Error *error) {
    Milestone *milestones = allocate((size_t)program->op_count + 1, sizeof *milestones, error);
    if (!milestones) {
        return NULL;
    }
    Milestone now = {.loop = NONE};
    for (int32_t i = 0; i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        milestones[i] = now;
        if (op->kind == OP_LOOP) {
            now.loop = i;
        } else if (op->kind == OP_END) {
            Milestone start = milestones[op->loop.partner];
            double bodies = (double)op->loop.count / rounds_of_body(op);
            now.work_before += (now.work_before - start.work_before) * (bodies - 1);
            now.loop = start.loop;
        } else {
            now.work_before += work_of(program, i);
        }
    }
    milestones[program->op_count] = now;
    return milestones;
}

static double share_of_op(const Cursor *cursor, const Plan *plan) {
    if (cursor_at_op_start(cursor)) {
        return 0;
    }
    double done = 0;
    double all = 0;
    for (int i = 0; i < plan->step_count; i++) {
        const Step *step = &plan->steps[i];
        int64_t units = i < cursor->step ? step->units : i == cursor->step ? cursor->unit : 0;
        done += (double)units * step->unit_seconds;
        all += (double)step->units * step->unit_seconds;
    }
    return done / all;
}

double fraction_before(const Cursor *cursor, const Program *program, const Milestone *milestones,
                       const Plan *plans) {
    if (cursor_at_end(cursor, program)) {
        return 1;
    }
    double work = milestones[cursor->op].work_before + work_of(program, cursor->op) *
                                                           fmax(1, (double)cursor->pass_rounds) *
                                                           share_of_op(cursor, &plans[cursor->op]);
    for (int32_t at = milestones[cursor->op].loop; at != NONE; at = milestones[at].loop) {
        const Op *loop = &program->ops[at];
        double start = milestones[at].work_before;
        double body = milestones[loop->loop.partner].work_before - start;
        if (loop->loop.kind == LOOP_OF_TRIALS) {
            work = start + (work - start) * (double)cursor->lanes;
        }
        work += body * (double)cursor->rounds[loop->loop.depth] / rounds_of_body(loop);
    }
    return fmin(1, work / milestones[program->op_count].work_before);
}
