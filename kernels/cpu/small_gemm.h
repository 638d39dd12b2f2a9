// Products inside kernels, whose factors lie in the cache and are read in place where they can be.
//
// A micro-kernel keeps some rows by some vectors of the result in registers. At an edge it repeats
// the last row, and moves the last vector back to end with the row. Those entries are then worked
// out twice to the same bits, and no edge needs code of its own.
#pragma once
#include "cpu/gemm.h"
#include "cpu/gemv.h"

// A product in terms of vectors. Vector j of a row starts at column j * step, or at `last` if that
// is less.
typedef struct VectorProduct {
    T *to;
    int64_t to_row_stride, to_col_stride;
    Strided left, right;
    int64_t rows, vectors, depth, step, last;
    int64_t lanes; // if a vector is one entry, in neighbouring lanes
} VectorProduct;

enum { MOST_MICRO_ROWS = 6, MOST_MICRO_VECTORS = 4 };

// Where a micro-kernel's rows and vectors start, in elements.
typedef struct MicroPlaces {
    int64_t left[MOST_MICRO_ROWS], to_rows[MOST_MICRO_ROWS];
    int64_t right[MOST_MICRO_VECTORS], to_cols[MOST_MICRO_VECTORS];
} MicroPlaces;

// An element of the left factor is a vector if `across_lanes`, and else serves a whole vector.
FUNCTION void multiply_registers(const VectorProduct *restrict product, const MicroPlaces *places,
                                 int64_t lane, int rows, int vectors, bool across_lanes) {
    T *to = product->to + lane;
    Vector sums[MOST_MICRO_ROWS][MOST_MICRO_VECTORS];
    UNROLL
    for (int i = 0; i < rows * vectors; i++) {
        sums[i / vectors][i % vectors] = (Vector){0};
    }
    const T *left = product->left.at + lane;
    const T *right = product->right.at + lane;
    const int64_t left_step = product->left.col_stride;
    const int64_t right_step = product->right.row_stride;
    NO_UNROLL
    for (int64_t k = product->depth; k > 0; k--, left += left_step, right += right_step) {
        UNROLL
        for (int i = 0; i < rows; i++) {
            const T *term = left + places->left[i];
            Vector a = across_lanes ? vector_load(term) : vector_of(*term);
            UNROLL
            for (int j = 0; j < vectors; j++) {
                sums[i][j] =
                    vector_multiply_add(a, vector_load(right + places->right[j]), sums[i][j]);
            }
        }
    }
    UNROLL
    for (int i = 0; i < rows * vectors; i++) {
        vector_store(to + places->to_rows[i / vectors] + places->to_cols[i % vectors],
                     sums[i / vectors][i % vectors]);
    }
}

FUNCTION void multiply_rows(const VectorProduct *restrict product, int64_t first, int rows,
                            int vectors, bool across_lanes) {
    MicroPlaces places;
    UNROLL
    for (int i = 0; i < rows; i++) {
        const int64_t row = smaller(first + i, product->rows - 1);
        places.left[i] = row * product->left.row_stride;
        places.to_rows[i] = row * product->to_row_stride;
    }
    for (int64_t vector = 0; vector < product->vectors; vector += vectors) {
        UNROLL
        for (int j = 0; j < vectors; j++) {
            const int64_t col = smaller((vector + j) * product->step, product->last);
            places.right[j] = col * product->right.col_stride;
            places.to_cols[j] = col * product->to_col_stride;
        }
        const int64_t lanes = across_lanes ? product->lanes : VECTOR_LENGTH;
        for (int64_t lane = 0; lane < lanes; lane += VECTOR_LENGTH) {
            multiply_registers(product, &places, smaller(lane, lanes - VECTOR_LENGTH), rows,
                               vectors, across_lanes);
        }
    }
}

// Works out `rows` rows from `row` on.
typedef void BandFunction(const VectorProduct *product, int64_t row);

typedef struct MicroShape {
    int rows, vectors;
    BandFunction *band[2]; // by `across_lanes`
} MicroShape;

#define DEFINE_BAND(name, rows, vectors, across_lanes)                                             \
    static void name(const VectorProduct *restrict product, int64_t row) {                         \
        multiply_rows(product, row, rows, vectors, across_lanes);                                  \
    }
#define DEFINE_BANDS(rows, vectors)                                                                \
    DEFINE_BAND(band_##rows##_##vectors, rows, vectors, false)                                     \
    DEFINE_BAND(lane_band_##rows##_##vectors, rows, vectors, true)
#define MICRO_SHAPE(rows, vectors)                                                                 \
    {rows, vectors, {band_##rows##_##vectors, lane_band_##rows##_##vectors}},

// Without fused multiply-add in hardware the shape matters little, and each is long to compile.
#if ELEMENT_IS_FLOAT && (VECTOR_BYTES > 16 || !defined(__x86_64__))
#define MICRO_SHAPES(X) X(6, 2) X(4, 2) X(6, 1) X(3, 1) X(2, 4) X(1, 4)
#elif VECTOR_BYTES > 16
#define MICRO_SHAPES(X) X(4, 1) X(1, 2)
#else
#define MICRO_SHAPES(X) X(1, 1)
#endif
MICRO_SHAPES(DEFINE_BANDS)
static const MicroShape micro_shapes[] = {MICRO_SHAPES(MICRO_SHAPE)};

// The shape that does the most useful work in a cycle on the next rows. A processor starts about
// two multiply-adds and two loads in a cycle, and a chain takes four cycles for each term.
static const MicroShape *best_shape(int64_t rows, int64_t vectors) {
    const MicroShape *best = micro_shapes;
    int64_t best_rows = 0;
    int64_t best_time = 1;
    UNROLL
    for (int i = 0; i < COUNT_OF(micro_shapes); i++) {
        const MicroShape *shape = &micro_shapes[i];
        int64_t time =
            divide_up(vectors, shape->vectors) * (larger(8, shape->rows * shape->vectors) + 1);
        if (smaller(rows, shape->rows) * best_time > best_rows * time) {
            best = shape;
            best_rows = smaller(rows, shape->rows);
            best_time = time;
        }
    }
    return best;
}

static void multiply_vectors(const VectorProduct *product, bool across_lanes) {
    for (int64_t row = 0; row < product->rows;) {
        // Two bands of 4 are quicker than one of 6 and one of 2.
        int64_t rows = product->rows - row;
        const MicroShape *shape = best_shape(rows == 8 ? 4 : rows, product->vectors);
        shape->band[across_lanes](product, row);
        row += shape->rows;
    }
}

// `width` is the columns that a vector spans.
FUNCTION VectorProduct in_vectors(const Gemm *gemm, int64_t width) {
    return (VectorProduct){.to = gemm->to.at,
                           .to_row_stride = gemm->to.row_stride,
                           .to_col_stride = gemm->to.col_stride,
                           .left = strided_of(gemm->left),
                           .right = strided_of(gemm->right),
                           .rows = gemm->rows,
                           .vectors = divide_up(gemm->cols, width),
                           .depth = gemm->depth,
                           .step = width,
                           .last = gemm->cols - width};
}

// For a result and a right factor whose rows have no gaps, and are at least a vector long.
static void multiply_in_place(const Gemm *gemm) {
    const VectorProduct product = in_vectors(gemm, VECTOR_LENGTH);
    multiply_vectors(&product, false);
}

enum { PANEL_ROWS = 64 };

typedef struct Panels {
    T right[PANEL_ROWS * MICRO_COLS], chains[PANEL_ROWS * MICRO_COLS];
} Panels;

_Static_assert(sizeof(Panels) <= SMALL_GEMM_SCRATCH, "the panels must fit the scratch");

// For a result whose rows have no gaps, and fit a panel. The right factor is copied, and padded to
// whole vectors.
static void multiply_panel(const Gemm *gemm) {
    Panels *panels = gemm->scratch;
    const int64_t padded = round_up(gemm->cols, VECTOR_LENGTH);
    const int64_t most_terms = COUNT_OF(panels->right) / padded;
    Edge edge = {strided_of(gemm->left), panels->right, .width = gemm->cols,
                 .chains.stride = gemm->to.row_stride};
    if (padded > gemm->cols) {
        fill(panels->right, 0, smaller(most_terms, gemm->depth) * padded);
    }
    for (int64_t k = 0; k < gemm->depth; k += most_terms) {
        edge.terms = smaller(most_terms, gemm->depth - k);
        edge.chains.begun = k > 0;
        copy_patch(panels->right, padded, strided_moved(strided_of(gemm->right), k, 0), edge.terms,
                   gemm->cols);
        for (int64_t row = 0; row < gemm->rows; row += MICRO_ROWS) {
            edge.left.at = ref_moved(gemm->left, ELEMENT_TYPE, row, k).at;
            edge.chains.at = ref_moved(gemm->to, ELEMENT_TYPE, row, 0).at;
            edge.height = smaller(MICRO_ROWS, gemm->rows - row);
            multiply_edge(&edge);
        }
    }
}

// A result with gaps in its rows is worked out in the scratch, a panel at a time.
static void multiply_packed(const Gemm *gemm) {
    const MatrixRef chains = {((Panels *)gemm->scratch)->chains, MICRO_COLS, 1};
    const bool has_gaps = gemm->to.col_stride != 1;
    const int64_t most_rows = has_gaps ? PANEL_ROWS : gemm->rows;
    for (int64_t row = 0; row < gemm->rows; row += most_rows) {
        for (int64_t col = 0; col < gemm->cols; col += MICRO_COLS) {
            const MatrixRef to = ref_moved(gemm->to, ELEMENT_TYPE, row, col);
            const Gemm part = {.to = has_gaps ? chains : to,
                               .left = ref_moved(gemm->left, ELEMENT_TYPE, row, 0),
                               .right = ref_moved(gemm->right, ELEMENT_TYPE, 0, col),
                               .rows = smaller(most_rows, gemm->rows - row),
                               .cols = smaller(MICRO_COLS, gemm->cols - col),
                               .depth = gemm->depth,
                               .scratch = gemm->scratch};
            multiply_panel(&part);
            if (has_gaps) {
                copy_matrix(&to, &chains, part.rows, part.cols);
            }
        }
    }
}

static void multiply_scalars(const Gemm *gemm) {
    const Strided left = strided_of(gemm->left);
    const Strided right = strided_of(gemm->right);
    for (int64_t row = 0; row < gemm->rows; row++) {
        for (int64_t col = 0; col < gemm->cols; col++) {
            T total = 0;
            for (int64_t k = 0; k < gemm->depth; k++) {
                AS_WRITTEN;
                total = scalar_multiply_add(strided_moved(left, row, k).at[0],
                                            strided_moved(right, k, col).at[0], total);
            }
            *(T *)ref_moved(gemm->to, ELEMENT_TYPE, row, col).at = total;
        }
    }
}

FUNCTION bool can_be_in_place(const Gemm *gemm) {
    return gemm->cols >= VECTOR_LENGTH && gemm->to.col_stride == 1 && gemm->right.col_stride == 1;
}

static void small_gemm(const Gemm *asked) {
    enum { FEW_ENTRIES = 4 };
    const Gemm turned = gemm_transposed(asked);
    if (can_be_in_place(asked) || can_be_in_place(&turned)) {
        multiply_in_place(can_be_in_place(asked) ? asked : &turned);
        return;
    }
    if (asked->rows * asked->cols <= FEW_ENTRIES) {
        multiply_scalars(asked);
        return;
    }
    // Turning costs two transpositions, so it is for rows that would leave most of a vector empty.
    const bool turns = asked->cols <= larger(1, VECTOR_LENGTH / 4) && asked->cols < asked->rows;
    const Gemm *gemm = turns ? &turned : asked;
    if (can_chain_columns(gemm, gemm->cols) && gemm->to.col_stride == 1) {
        chain_columns(gemm->to.at, strided_of(gemm->left), strided_of(gemm->right), gemm->cols,
                      gemm->depth);
        return;
    }
    multiply_packed(gemm);
}

static void lane_gemm(const Gemm *gemm, int64_t lanes) {
    VectorProduct product = in_vectors(gemm, 1);
    product.lanes = lanes;
    multiply_vectors(&product, true);
}
