// Indexing by matrices of integers.
#include "gpu/vector.h"

FUNCTION i64 place_of(Buffers buffers, Access access, u32 row, u32 col) {
    return access.offset + moving_number(buffers, access.moving) + row * access.row_stride +
           col * access.col_stride;
}

FUNCTION u32 wrapped_index(GLOBAL const void *buffer, int type, i64 at, u32 count) {
    i64 index = at;
    if (type == TYPE_I32) {
        index = ((GLOBAL const i32 *)buffer)[at];
    } else if (type == TYPE_I64) {
        index = ((GLOBAL const i64 *)buffer)[at];
    }
    if ((u64)index >= count) { // a division of 64 bits is slow, and seldom needed
        index %= (i64)count;
        index += index < 0 ? count : 0;
    }
    return (u32)index;
}

KERNEL(gather, GROUP_SIZE, 1, GatherArguments) {
    u64 first = (u64)(arguments.first_group + group_number()) * GROUP_SIZE * GATHER_ELEMENTS;
    T values[GATHER_ELEMENTS];
    EACH(i, GATHER_ELEMENTS) {
        u32 element = (u32)min(first + i * GROUP_SIZE + thread_number(), arguments.count - 1);
        u32 row = element / arguments.cols;
        u32 col = element % arguments.cols;
        u32 from_row = wrapped_index(buffer_at(BUFFERS, 2), arguments.row_indices.type,
                                     place_of(BUFFERS, arguments.row_indices, row, col),
                                     arguments.source_rows);
        u32 from_col = wrapped_index(buffer_at(BUFFERS, 3), arguments.col_indices.type,
                                     place_of(BUFFERS, arguments.col_indices, row, col),
                                     arguments.source_cols);
        i64 at = place_of(BUFFERS, arguments.source, from_row, from_col);
        values[i] = ((GLOBAL const T *)buffer_at(BUFFERS, 1))[at];
    }
    EACH(i, GATHER_ELEMENTS) {
        u64 element = first + i * GROUP_SIZE + thread_number();
        if (element < arguments.count) {
            ((GLOBAL T *)buffer_at(BUFFERS, 0))[element] = values[i];
        }
    }
}
