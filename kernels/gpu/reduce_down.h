// Reduces SPAN_DOWN rows down each column. A group's block has that many rows, in row-major order.
#include "gpu/interpreter.h"
#include "gpu/tree.h"

#define BLOCK_COLS (GROUP_SIZE * LANES / SPAN_DOWN)

FUNCTION Total reduce_column(int reduction, LOCAL const T *column, u32 rows) {
    Total eighths[SPAN_DOWN / 8];
    EACH(part, SPAN_DOWN / 8) {
        Total totals[8];
        EACH(i, 8) {
            u32 row = part * 8 + i;
            totals[i] = row < rows ? column[row * BLOCK_COLS] : total_identity(reduction);
        }
        eighths[part] = reduce_tree(reduction, totals, 8);
    }
    return reduce_tree(reduction, eighths, SPAN_DOWN / 8);
}

KERNEL(reduce_down, GROUP_SIZE, INTERPRETERS_RESIDENT, BlockArguments) {
    LOCAL_ARRAY T block[GROUP_SIZE * LANES];
    Quad quads[THREAD_QUADS];
    T values[LANES];
    evaluate_block(BUFFERS, &arguments, quads, values);
    EACH(i, LANES / VECTOR) {
        u32 four = thread_number() + i * VECTOR / QUAD * GROUP_SIZE;
        *(LOCAL Vector *)(block + four * QUAD + i * VECTOR % QUAD) = vector_of(values + i * VECTOR);
    }
    group_barrier();
    u32 number = arguments.first_group + group_number();
    u32 span = number / arguments.blocks_across;
    u32 col = number % arguments.blocks_across * BLOCK_COLS + thread_number();
    if (thread_number() < BLOCK_COLS && col <= arguments.expression.last_col) {
        u32 rows = arguments.expression.last_row + 1 - span * SPAN_DOWN;
        int reduction = arguments.expression.reduction;
        store_result(buffer_at(BUFFERS, 0), span * arguments.out.row_stride + col, reduction,
                     reduce_column(reduction, block + thread_number(), rows));
    }
}
