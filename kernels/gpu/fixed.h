// A fixed product on any GPU, by integer multiplications from 32 to 64 bits. Its tiles make their
// own integers, so it needs no planes.
//
// An integer of f64 is cut in two at LOW_BITS. Karatsuba's way then takes three products: of the
// high parts, of the low parts, and of the sums of the two.
#include "common/fixed.h"
#include "gpu/tile.h"

#define FIXED_ROWS FIXED_TILE_ROWS(GROUP_SIZE)
#define FIXED_DEPTH 16
#define OWN_ROWS 2
#define OWN_COLS 4
#define THREADS_ACROSS (FIXED_TILE_COLS / OWN_COLS)

#define PARTS (ELEMENT_BYTES == 4 ? 1 : 3)
#define HIGH_PART (PARTS / 2)
#define BOTH_PARTS (PARTS - 1)
#define LOW_BITS 28
#define LOW_MASK (((u64)1 << LOW_BITS) - 1)
#define TERMS_BETWEEN_CARRIES 256 // which keeps every total within 63 bits

// Unsigned, so that those of a line with NO_SCALE may wrap.
typedef struct Totals {
    u64 of[PARTS];
} Totals;

// For the tile's rows and then its columns.
#define FIXED_LINES (FIXED_ROWS + FIXED_TILE_COLS)
typedef struct Integers {
    i32 parts[PARTS][FIXED_DEPTH][FIXED_LINES + 4];
    int scales[FIXED_LINES];
} Integers;

// The tile's share of one factor.
typedef struct Lines {
    GLOBAL const T *at;
    Factor factor;
    u32 count, place; // among the Integers
} Lines;

// Neighbouring threads follow whichever way the factor lies in memory.
FUNCTION void make_integers(LOCAL Integers *integers, Lines lines, u32 width, u32 first_term,
                            u32 depth) {
    const bool along_terms = abs(lines.factor.depth_stride) <= abs(lines.factor.line_stride);
    for (u32 at = thread_number(); at < width * FIXED_DEPTH; at += GROUP_SIZE) {
        const u32 line = along_terms ? at / FIXED_DEPTH : at % width;
        const u32 term = along_terms ? at % FIXED_DEPTH : at / width;
        const u32 place = lines.place + line;
        const T value = line < lines.count && first_term + term < depth
                            ? lines.at[line * lines.factor.line_stride +
                                       (first_term + term) * lines.factor.depth_stride]
                            : 0;
        const Bits whole = scaled_integer(value, integers->scales[place]);
#if ELEMENT_BYTES == 4
        integers->parts[0][term][place] = (i32)whole;
#else
        const u32 high = (u32)((whole + LOW_MASK / 2 + 1) >> LOW_BITS);
        const u32 low = (u32)whole - (high << LOW_BITS);
        integers->parts[0][term][place] = (i32)low;
        integers->parts[HIGH_PART][term][place] = (i32)high;
        integers->parts[BOTH_PARTS][term][place] = (i32)(high + low);
#endif
    }
}

FUNCTION void add_terms(Totals totals[OWN_ROWS][OWN_COLS], LOCAL const Integers *integers, u32 row,
                        u32 col) {
    _Pragma("unroll 4") for (int term = 0; term < FIXED_DEPTH; term++) {
        EACH(part, PARTS) {
            LOCAL const i32 *line = integers->parts[part][term];
            EACH(i, OWN_ROWS * OWN_COLS) {
                const i64 a = line[row + i / OWN_COLS];
                totals[i / OWN_COLS][i % OWN_COLS].of[part] +=
                    (u64)(a * line[FIXED_ROWS + col + i % OWN_COLS]);
            }
        }
    }
}

// Leaves LOW_BITS bits in each of the two lower places, and gives the middle one.
FUNCTION u64 carry(Totals *totals) {
    u64 *of = totals->of;
    u64 middle = of[BOTH_PARTS] - of[HIGH_PART] - of[0] + (u64)((i64)of[0] >> LOW_BITS);
    of[0] &= LOW_MASK;
    of[HIGH_PART] += (u64)((i64)middle >> LOW_BITS);
    middle &= LOW_MASK;
    of[BOTH_PARTS] = middle + of[HIGH_PART] + of[0];
    return middle;
}

FUNCTION LongSum whole_total(Totals totals) {
    LongSum whole = {totals.of[0], 0};
    if (PARTS > 1) {
        const u64 middle = carry(&totals);
        whole.low = totals.of[HIGH_PART] << 2 * LOW_BITS | middle << LOW_BITS | totals.of[0];
        whole.high = (u64)((i64)totals.of[HIGH_PART] >> (64 - 2 * LOW_BITS));
    }
    return whole;
}

// All the left factor's scales come first, each by run, member and line.
FUNCTION void load_scales(LOCAL int *to, GLOBAL const int *scales, const ProductArguments *product,
                          Tile tile) {
    const i64 sheets = (i64)((product->depth - 1) / PRODUCT_RUN + 1) * product->count;
    const i64 sheet = (i64)tile.run * product->count + tile.member;
    for (u32 at = thread_number(); at < FIXED_LINES; at += GROUP_SIZE) {
        to[at] = at < FIXED_ROWS
                     ? scales[sheet * product->rows + min(tile.row + at, product->rows - 1)]
                     : scales[sheets * product->rows + sheet * product->cols +
                              min(tile.col + at - FIXED_ROWS, product->cols - 1)];
    }
}

KERNEL_WITH_SCRATCH(fixed, GROUP_SIZE, 2, ProductArguments) {
    LOCAL_ARRAY Integers integers;
    const ProductArguments *product = &arguments;
    const Tile tile = tile_of_group(product, FIXED_ROWS, FIXED_TILE_COLS, 2 * BAND_HEIGHT);
    const Lines rows = {
        factor_at(buffer_at(BUFFERS, 1), product->left, tile.member, tile.row, tile.start),
        product->left, product->rows - tile.row, 0};
    const Lines cols = {
        factor_at(buffer_at(BUFFERS, 2), product->right, tile.member, tile.col, tile.start),
        product->right, product->cols - tile.col, FIXED_ROWS};
    const u32 row = thread_number() / THREADS_ACROSS * OWN_ROWS;
    const u32 col = thread_number() % THREADS_ACROSS * OWN_COLS;
    Totals totals[OWN_ROWS][OWN_COLS] = {{{{0}}}};
    load_scales(integers.scales, (GLOBAL const int *)scratch, product, tile);
    NO_UNROLL
    for (u32 term = 0; term < tile.depth; term += FIXED_DEPTH) {
        group_barrier();
        make_integers(&integers, rows, FIXED_ROWS, term, tile.depth);
        make_integers(&integers, cols, FIXED_TILE_COLS, term, tile.depth);
        group_barrier();
        if (row < rows.count) { // a thin product leaves most threads idle
            add_terms(totals, &integers, row, col);
        }
        if (PARTS > 1 && (term + FIXED_DEPTH) % TERMS_BETWEEN_CARRIES == 0) {
            EACH(i, OWN_ROWS * OWN_COLS) {
                carry(&totals[i / OWN_COLS][i % OWN_COLS]);
            }
        }
    }
    EACH(i, OWN_ROWS) {
        T entries[OWN_COLS];
        EACH(j, OWN_COLS) {
            entries[j] =
                fixed_entry(whole_total(totals[i][j]),
                            integers.scales[row + i] + integers.scales[FIXED_ROWS + col + j]);
        }
        EACH(j, OWN_COLS / VECTOR) {
            store_totals(BUFFERS, product, tile, tile.row + row + i, tile.col + col + j * VECTOR,
                         entries + j * VECTOR);
        }
    }
}
