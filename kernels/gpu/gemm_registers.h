// Products on the FMA units: each thread works out a patch of its group's tile, from factors that
// lie term by term in local memory.
//
// The shape is TILE_ROWS, TILE_COLS, TILE_DEPTH, PART_ROWS, PART_COLS and LEFT_LAYOUT: build
// options in OpenCL, and in CUDA the parameters of a class template that includes this file.
// gpu/tile.h comes first.
#define THREADS (TILE_ROWS / PART_ROWS * (TILE_COLS / PART_COLS))
#define LEFT_PITCH PATCH_LEFT_PITCH(TILE_ROWS, LEFT_LAYOUT, ELEMENT_BYTES)
#define RIGHT_START (TILE_DEPTH * LEFT_PITCH)
#define STAGE_SIZE (RIGHT_START + TILE_DEPTH * TILE_COLS)

// Every 32 threads form a grid. A patch is made of vectors that lie a whole grid apart, so that
// the 32 read neighbouring vectors.
#define GRID_COLS (TILE_COLS / PART_COLS < 8 ? TILE_COLS / PART_COLS : 8)
#define GRID_ROWS (32 / GRID_COLS)

typedef struct Patch {
    T totals[PART_ROWS][PART_COLS];
    T left[2][PART_ROWS], right[2][PART_COLS]; // one term in use, and the next on its way
    u32 row, col;                              // of its first entry, within the tile
} Patch;

FUNCTION void patch_start(Patch *patch) {
    const u32 grids_across = TILE_COLS / (GRID_COLS * PART_COLS);
    u32 grid = thread_number() / 32;
    u32 lane = thread_number() % 32;

    // Each four threads share two vectors of each factor, which halves the traffic of a read.
    patch->row = grid / grids_across * GRID_ROWS * PART_ROWS +
                 (lane / 2 / GRID_COLS * 2 + lane % 2) * VECTOR;
    patch->col = grid % grids_across * GRID_COLS * PART_COLS + lane / 2 % GRID_COLS * VECTOR;
    EACH(i, PART_ROWS) {
        EACH(j, PART_COLS) {
            patch->totals[i][j] = 0;
        }
    }
}

FUNCTION void patch_read(Patch *patch, LOCAL const T *stage, int term) {
    LOCAL const T *left = stage + patch->row + term * LEFT_PITCH;
    LOCAL const T *right = stage + patch->col + RIGHT_START + term * TILE_COLS;
    EACH(i, PART_ROWS / VECTOR) {
        vector_spread(((LOCAL const Vector *)left)[i * GRID_ROWS],
                      patch->left[term % 2] + i * VECTOR);
    }
    EACH(j, PART_COLS / VECTOR) {
        vector_spread(((LOCAL const Vector *)right)[j * GRID_COLS],
                      patch->right[term % 2] + j * VECTOR);
    }
}

// Going back and forth keeps one operand from each FMA to the next.
FUNCTION void patch_multiply(Patch *patch, int term) {
    EACH(i, PART_ROWS) {
        EACH(step, PART_COLS) {
            int j = i % 2 == 0 ? step : PART_COLS - 1 - step;
            patch->totals[i][j] = scalar_multiply_add(
                patch->left[term % 2][i], patch->right[term % 2][j], patch->totals[i][j]);
        }
    }
}

// Multiplying by a 1 that the compiler cannot see is exact. It frees the totals from having to sit
// in neighbouring registers for the stores, which avoids bank conflicts.
FUNCTION void patch_store(const Patch *patch, Buffers buffers, const ProductArguments *product,
                          Tile tile) {
    EACH(i, PART_ROWS) {
        u32 row = tile.row + patch->row + i / VECTOR * GRID_ROWS * VECTOR + i % VECTOR;
        EACH(j, PART_COLS / VECTOR) {
            T totals[VECTOR];
            EACH(lane, VECTOR) {
                totals[lane] =
                    scalar_multiply(patch->totals[i][j * VECTOR + lane], (T)product->one);
            }
            store_totals(buffers, product, tile, row,
                         tile.col + patch->col + j * GRID_COLS * VECTOR, totals);
        }
    }
}

// A thread's share of bringing the factors to local memory. It takes vectors, at terms that lie
// *_APART; but of a left factor in LAYOUT_ANY single elements, at terms that lie 8 apart in each of
// LOOSE_ROWS rows.
#define LEFT_APART (THREADS * VECTOR / TILE_ROWS)
#define RIGHT_APART (THREADS * VECTOR / TILE_COLS)
#define LOOSE_APART (THREADS / 8)
#define LOOSE_ROWS (LEFT_LAYOUT == LAYOUT_ANY ? TILE_ROWS / LOOSE_APART : 1)

typedef struct Feed {
    GLOBAL const T *left[LOOSE_ROWS], *right;
    u32 left_slot, right_slot; // within a stage
    int left_term, right_term; // in the first stage, counted from the start of the run
} Feed;

// A run is padded to whole stages in front, where zeros leave the total at +0. So only the first
// stage, which is outside the main loop, has terms to test.
FUNCTION void feed_start(Feed *feed, Buffers buffers, const ProductArguments *product, Tile tile) {
    const bool loose = LEFT_LAYOUT == LAYOUT_ANY;
    u32 left_term = loose ? thread_number() % 8 : thread_number() * VECTOR / TILE_ROWS;
    u32 row = loose ? thread_number() / 8 : thread_number() * VECTOR % TILE_ROWS;
    u32 right_term = thread_number() * VECTOR / TILE_COLS;
    u32 col = thread_number() * VECTOR % TILE_COLS;
    int padding = (int)((0U - tile.depth) % TILE_DEPTH);
    feed->left_slot = left_term * LEFT_PITCH + row;
    feed->right_slot = RIGHT_START + right_term * TILE_COLS + col;
    feed->left_term = (int)left_term - padding;
    feed->right_term = (int)right_term - padding;
    EACH(i, LOOSE_ROWS) {
        u32 line = loose ? min(tile.row + row + i * LOOSE_APART, product->rows - 1)
                         : clamped_vector(tile.row + row, product->rows);
        feed->left[i] = factor_at(buffer_at(buffers, 1), product->left, tile.member, line,
                                  (i64)tile.start + feed->left_term);
    }
    feed->right = factor_at(buffer_at(buffers, 2), product->right, tile.member,
                            clamped_vector(tile.col + col, product->cols),
                            (i64)tile.start + feed->right_term);
}

FUNCTION void feed_advance(Feed *feed, const ProductArguments *product) {
    EACH(i, LOOSE_ROWS) {
        feed->left[i] += TILE_DEPTH * product->left.depth_stride;
    }
    feed->right += TILE_DEPTH * product->right.depth_stride;
}
