// The map kernels.
#pragma once
#include "cpu/interpret.h"

static void map_blocks(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    (void)workspace;
    int64_t end = smaller((first + count) * BLOCK, work->op->rows * work->op->cols);
    evaluate_range(work, first * BLOCK, end, output_of(work) + first * BLOCK);
}

static void map_squares(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    int64_t cols = work->op->cols;
    for (int64_t unit = first; unit < first + count; unit++) {
        Patch patch = patch_of_unit(work, unit);
        Strided values = {evaluate(work, patch, workspace->memory), patch.width, 1};
        T *to = output_of(work) + patch.row * cols + patch.col;
        if (values.at != to) {
            copy_patch(to, cols, values, patch.height, patch.width);
        }
    }
}
