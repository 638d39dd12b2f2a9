// Element-wise code into a matrix. It also repacks the factors of products.
#include "gpu/interpreter.h"

KERNEL(map, GROUP_SIZE, INTERPRETERS_RESIDENT, BlockArguments) {
    Quad quads[THREAD_QUADS];
    T values[LANES];
    evaluate_block(BUFFERS, &arguments, quads, values);
    i64 offset = arguments.out.offset + moving_number(BUFFERS, arguments.out.moving);
    EACH(i, THREAD_QUADS) {
        i64 at = offset + quads[i].row * arguments.out.row_stride + quads[i].col;
        int count = arguments.pads_rows && quads[i].count > 0 ? QUAD : quads[i].count;
        store_quad((GLOBAL T *)buffer_at(BUFFERS, 0), at, count, values + i * QUAD);
    }
}
