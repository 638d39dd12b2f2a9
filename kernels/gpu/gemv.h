// Products with at most THIN_WIDTH columns, such as a matrix by a vector. An entry's chain cannot
// be shared out, so all threads load the factors, and one thread follows each chain.
#include "gpu/tile.h"

#define THIN_ROWS (GROUP_SIZE / THIN_WIDTH)
#define THIN_DEPTH (GROUP_SIZE * 2 / ELEMENT_BYTES)
#define THIN_PITCH (THIN_DEPTH + VECTOR)
#define LEFT_LOADS (THIN_ROWS * THIN_DEPTH / GROUP_SIZE)
#define RIGHT_LOADS (THIN_WIDTH * THIN_DEPTH / GROUP_SIZE)

// A thread's loads from one factor: the first of them, and the way from each to the next.
typedef struct Walk {
    GLOBAL const T *from;
    i64 stride;
    u32 line, term, line_step, term_step;
    u32 lines; // that exist, from the tile's first
} Walk;

// Neighbouring threads follow whichever way the factor lies in memory.
FUNCTION Walk walk_of(GLOBAL const void *buffer, Factor factor, Tile tile, u32 first_line,
                      u32 lines, bool along_terms) {
    Walk walk;
    walk.line = along_terms ? thread_number() / THIN_DEPTH : thread_number() % THIN_ROWS;
    walk.term = along_terms ? thread_number() % THIN_DEPTH : thread_number() / THIN_ROWS;
    walk.line_step = along_terms ? GROUP_SIZE / THIN_DEPTH : 0;
    walk.term_step = along_terms ? 0 : GROUP_SIZE / THIN_ROWS;
    walk.from =
        factor_at(buffer, factor, tile.member, first_line + walk.line, tile.start + walk.term);
    walk.stride = walk.line_step * factor.line_stride + walk.term_step * factor.depth_stride;
    walk.lines = lines - first_line;
    return walk;
}

FUNCTION T walk_load(const Walk *walk, u32 step, u32 terms_left, T padding) {
    bool exists = walk->line + step * walk->line_step < walk->lines &&
                  walk->term + step * walk->term_step < terms_left;
    return exists ? walk->from[step * walk->stride] : padding;
}

FUNCTION u32 walk_slot(const Walk *walk, u32 step) {
    return walk->line * THIN_PITCH + walk->term +
           step * (walk->line_step * THIN_PITCH + walk->term_step);
}

// Missing terms are (-0) x (+0), which changes no total.
FUNCTION void load_thin(Walk *left, Walk *right, const ProductArguments *product, u32 terms_left,
                        T *left_values, T *right_values) {
    EACH(i, LEFT_LOADS) {
        left_values[i] = walk_load(left, i, terms_left, scalar_negate(0));
    }
    EACH(i, RIGHT_LOADS) {
        right_values[i] = walk_load(right, i, terms_left, 0);
    }
    left->from += THIN_DEPTH * product->left.depth_stride;
    right->from += THIN_DEPTH * product->right.depth_stride;
}

FUNCTION T follow_chain(LOCAL const T *left, LOCAL const T *right, T total) {
    EACH(i, THIN_DEPTH / VECTOR) {
        T a[VECTOR];
        T b[VECTOR];
        vector_spread(((LOCAL const Vector *)left)[i], a);
        vector_spread(((LOCAL const Vector *)right)[i], b);
        EACH(j, VECTOR) {
            total = scalar_multiply_add(a[j], b[j], total);
        }
    }
    return total;
}

KERNEL(gemv, GROUP_SIZE, 2, ProductArguments) {
    LOCAL_ARRAY T left_tile[THIN_ROWS * THIN_PITCH];
    LOCAL_ARRAY T right_tile[THIN_WIDTH * THIN_PITCH];
    const Tile tile = tile_of_group(&arguments, THIN_ROWS, THIN_WIDTH, 1);
    const u32 row = thread_number() % THIN_ROWS;
    const u32 col = thread_number() / THIN_ROWS;
    const bool has_chain = tile.row + row < arguments.rows && col < arguments.cols;
    Walk left = walk_of(buffer_at(BUFFERS, 1), arguments.left, tile, tile.row, arguments.rows,
                        abs(arguments.left.depth_stride) <= abs(arguments.left.line_stride));
    Walk right = walk_of(buffer_at(BUFFERS, 2), arguments.right, tile, 0, arguments.cols, true);
    T left_values[LEFT_LOADS];
    T right_values[RIGHT_LOADS];
    T total = 0;
    load_thin(&left, &right, &arguments, tile.depth, left_values, right_values);
    NO_UNROLL
    for (u32 end = THIN_DEPTH; end < tile.depth + THIN_DEPTH; end += THIN_DEPTH) {
        EACH(i, LEFT_LOADS) {
            left_tile[walk_slot(&left, i)] = left_values[i];
        }
        EACH(i, RIGHT_LOADS) {
            right_tile[walk_slot(&right, i)] = right_values[i];
        }
        if (end < tile.depth) {
            load_thin(&left, &right, &arguments, tile.depth - end, left_values, right_values);
        }
        group_barrier();
        if (has_chain) {
            total =
                follow_chain(left_tile + row * THIN_PITCH, right_tile + col * THIN_PITCH, total);
        }
        group_barrier();
    }
    if (has_chain) {
        u64 at = arguments.transposed ? (u64)col * arguments.rows + tile.row + row
                                      : (u64)(tile.row + row) * arguments.cols + col;
        GLOBAL T *to = result_of_run(BUFFERS, &arguments, tile) + at;
        *to = adds_to_result(&arguments, tile) ? scalar_add(*to, total) : total;
    }
}
