#include "engine/fraction.h"

#include "base/memory.h"

struct Milestone {
    double work_before; // with every open loop in its first round
    int32_t loop;       // the OP_LOOP round this operation, or -1
};

// In bytes moved. A launch costs about as much as LAUNCH_WORK of them.
static double work_of(const Op *op) {
    enum { LAUNCH_WORK = 100000, TERMS_PER_ELEMENT_MOVED = 24 };
    double bytes = (double)op->rows * (double)op->cols * (double)type_size(op->type);
    double passes = op->kind == OP_PRODUCT ? (double)op->product.depth / TERMS_PER_ELEMENT_MOVED
                                           : op->input_count;
    return LAUNCH_WORK + bytes * (1 + passes);
}

Milestone *milestones_create(const Program *program, Error *error) {
    Milestone *milestones = allocate((size_t)program->op_count + 1, sizeof *milestones, error);
    if (!milestones) {
        return NULL;
    }
    Milestone now = {.loop = -1};
    for (int32_t i = 0; i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        milestones[i] = now;
        if (op->kind == OP_LOOP) {
            now.loop = i;
        } else if (op->kind == OP_END) {
            Milestone start = milestones[op->loop.partner];
            now.work_before += (now.work_before - start.work_before) * (double)(op->loop.count - 1);
            now.loop = start.loop;
        } else {
            now.work_before += work_of(op);
        }
    }
    milestones[program->op_count] = now;
    return milestones;
}

static double share_of_op(const Cursor *cursor, const Plan *plan) {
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
    double work = milestones[cursor->op].work_before +
                  work_of(&program->ops[cursor->op]) * share_of_op(cursor, &plans[cursor->op]);
    for (int32_t at = milestones[cursor->op].loop; at >= 0; at = milestones[at].loop) {
        const Op *loop = &program->ops[at];
        double round = milestones[loop->loop.partner].work_before - milestones[at].work_before;
        work += round * (double)cursor->rounds[loop->loop.depth];
    }
    return work / milestones[program->op_count].work_before;
}
