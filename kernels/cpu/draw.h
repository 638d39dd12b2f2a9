// The random kernel.
#pragma once
#include "cpu/copy.h"

#include "common/random.h"

// Fills `to` with groups of four elements, from group `first` on.
OUT_OF_LINE void draw_groups(const Work *work, u32 first, int groups, T *restrict to) {
    const Op *op = work->op;
    u64 seed = op->random.seed;
    u64 draw = (u64)work->moving[0];
    u32 stream = (u32)work->moving[1];
#if ELEMENT_IS_FLOAT
    if (op->random.distribution != DRAW_INTEGER) {
        for (int i = 0; i < groups; i++) {
            uniform_four(seed, draw, stream, first + i, to + 4 * i);
        }
        int pairs = op->random.distribution == DRAW_NORMAL ? 2 * groups : 0;
        for (int i = 0; i < pairs; i++) {
            normal_pair(to + 2 * i);
        }
        return;
    }
#endif
    i64 low = op->random.low;
    u64 range = op->random.range;
    for (int i = 0; i < groups; i++) {
        integer_four(seed, draw, stream, first + i, low, range, to + 4 * i);
    }
}

static void draw_blocks(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    int64_t end = smaller((first + count) * BLOCK, work->op->rows * work->op->cols);
    for (int64_t start = first * BLOCK; start < end; start += BLOCK) {
        int64_t elements = smaller(BLOCK, end - start);
        T *out = output_of(work) + start;
        T *to = elements % 4 == 0 ? out : workspace->memory;
        draw_groups(work, (u32)(start / 4), (int)divide_up(elements, 4), to);
        if (to != out) {
            memcpy(out, to, (size_t)elements * sizeof(T));
        }
    }
}
