// Running sums along rows. Each element takes in the totals of the aligned blocks that lie before
// it, from the smallest to the largest, which gives it the very tree that `sum` has for its terms.
//
// Those totals form a Fenwick tree, both over a group's threads and over a row's tiles: entry e - 1
// is the total of the block that ends at e, and is as long as e's lowest bit.
#include "gpu/exchange.h"

FUNCTION void grow_tree(LOCAL T *tree, T leaf) {
    const u32 thread = thread_number();
    tree[thread] = leaf;
    UNROLL
    for (u32 length = 1; length < GROUP_SIZE; length *= 2) {
        group_barrier();
        if ((thread + 1) % (2 * length) == 0) {
            tree[thread] = leaf = scalar_add(tree[thread - length], leaf);
        }
    }
    group_barrier();
}

// Each launch adds the levels of GROUP_SIZE entries that lie `stride` apart to the tiles' trees.
KERNEL_WITH_SCRATCH(cumsum_tree, GROUP_SIZE, 1, RowArguments) {
    LOCAL_ARRAY T tree[GROUP_SIZE];
    const u32 entries = arguments.tiles / arguments.stride;
    const u32 groups = (entries + GROUP_SIZE - 1) / GROUP_SIZE;
    const u32 row = (arguments.first_group + group_number()) / groups;
    const u32 entry =
        (arguments.first_group + group_number()) % groups * GROUP_SIZE + thread_number();
    const u32 tile = (min(entry, entries - 1) + 1) * arguments.stride - 1;
    const i64 at = (i64)row * arguments.tiles + tile;
    GLOBAL const T *from =
        (GLOBAL const T *)(arguments.stride == 1 ? buffer_at(BUFFERS, 2) : scratch);
    grow_tree(tree, entry < entries ? from[at] : 0);
    if (entry < entries) {
        ((GLOBAL T *)scratch)[at] = tree[thread_number()];
    }
}

// A tile is part of a long row, or holds short ones that start `pitch` apart, a power of two.
typedef struct SumTile {
    u32 row, number; // in its row
    u32 rows, length, pitch_bits;
} SumTile;

FUNCTION SumTile sum_tile(const RowArguments *work) {
    const u32 group = work->first_group + group_number();
    const u32 row = group / work->tiles * (ROW_TILE >> work->length_bits);
    const u32 number = group % work->tiles;
    SumTile tile = {row, number, work->rows - row, work->cols - number * ROW_TILE,
                    work->length_bits};
    return tile;
}

// Where an item lies from the tile's first element, or -1 if it is padding.
FUNCTION int place_of_item(const RowArguments *work, SumTile tile, int item) {
    const u32 row = striped(item) >> tile.pitch_bits;
    const u32 col = striped(item) - (row << tile.pitch_bits);
    return row < tile.rows && col < tile.length ? (int)(row * work->cols + col) : -1;
}

FUNCTION void take_in(T *items, T total) {
    EACH(i, ITEMS) {
        items[i] = scalar_add(total, items[i]);
    }
}

FUNCTION void sum_within_thread(T *items, u32 pitch) {
    UNROLL
    for (int length = 1; length < ITEMS; length *= 2) {
        EACH(i, ITEMS) {
            if ((i & length) && (length < 32 || (u32)length < pitch)) {
                items[i] = scalar_add(items[(i & -length) - 1], items[i]);
            }
        }
    }
}

KERNEL_WITH_SCRATCH(cumsum_tiles, GROUP_SIZE, 4, RowArguments) {
    LOCAL_ARRAY u32 space[EXCHANGE_WORDS];
    LOCAL_ARRAY T tree[GROUP_SIZE];
    LOCAL_ARRAY T earlier[32]; // for each bit of the tile's number
    const SumTile tile = sum_tile(&arguments);
    const i64 first = (i64)tile.row * arguments.cols + tile.number * ROW_TILE;
    const u32 thread = thread_number();
    T items[ITEMS];
    EACH(i, ITEMS) {
        const int place = place_of_item(&arguments, tile, i);
        items[i] = place < 0 ? 0 : ((GLOBAL const T *)buffer_at(BUFFERS, 1) + first)[place];
    }
    if (thread < 32 && (tile.number >> thread & 1)) {
        const u32 end = tile.number >> thread << thread;
        earlier[thread] = ((GLOBAL const T *)scratch)[(i64)tile.row * arguments.tiles + end - 1];
    }
    const Places stripes = in_stripes(), blocks = in_blocks();
    exchange_values(space, items, &stripes, &blocks);
    sum_within_thread(items, 1U << tile.pitch_bits);
    grow_tree(tree, items[ITEMS - 1]);
    const u32 in_row = thread & (((1U << tile.pitch_bits) - 1) / ITEMS);
    for (u32 end = in_row; end > 0; end &= end - 1) {
        take_in(items, tree[thread - in_row + end - 1]);
    }
    for (u32 end = tile.number; end > 0; end &= end - 1) {
        take_in(items, earlier[31 - leading_zeros32(end & -end)]);
    }
    exchange_values(space, items, &blocks, &stripes);
    EACH(i, ITEMS) {
        const int place = place_of_item(&arguments, tile, i);
        if (place >= 0) {
            ((GLOBAL T *)buffer_at(BUFFERS, 0) + first)[place] = items[i];
        }
    }
}
