// The CPU's inner loops, as its back end sees them: one table for each instruction set and type.
// A routine knows nothing of programs or threads, and touches only the elements that it is given.
// Strides count elements.
#pragma once
#include "program/kernel.h"
#include "program/row_work.h"

#define ONE_MORE(...) +1 // NOLINT(bugprone-macro-parentheses): a term of the sum below
enum { OPCODE_LIMIT = 0 OPCODES(ONE_MORE) };
#undef ONE_MORE

enum {
    WIDEST_VECTOR = 64, // bytes, in any instruction set
    STRIP_VECTORS = 8,
    GEMV_WIDTH = 16, // a thin product's long side is best cut at multiples of this
    GEMV_SCRATCH = 96 << 10,
    SMALL_GEMM_SCRATCH = 32 << 10,
    TILE_PANELS = 3, // down and across a tile of a fixed product
    FIXED_SCRATCH = 360 << 10,
};

// A matrix in memory, without its size.
typedef struct MatrixRef {
    void *at;
    int64_t row_stride, col_stride;
} MatrixRef;

// Element-wise work with a dense result. The elements of an operand's row lie side by side, unless
// the operand is a splat: then one value serves the whole row. The result may lie exactly over an
// operand that is dense too.
typedef struct Sweep {
    void *to;
    const void *from[3];
    int64_t row_strides[3];
    int64_t rows, cols;
} Sweep;

typedef void SweepFunction(const Sweep *sweep);

typedef void StripFunction(void); // stands for a type that depends on the instruction set

enum { STEP_RESULT = 3, NO_PLACE = UINT8_MAX };

// A step of threaded code, which works on a strip of STRIP_VECTORS vectors; see strips.h. Its three
// operands and its result each lie at one of a table of places, plus the strip's offset if their
// mask is all ones. The result stays in the accumulator, and need not have a place.
typedef struct StripStep {
    StripFunction *function;
    uint8_t places[STEP_RESULT + 1];
    int8_t masks[STEP_RESULT + 1];
} StripStep;

typedef enum StepSource { SOURCE_ACCUMULATOR, SOURCE_MEMORY, SOURCE_SPLAT } StepSource;

// An operation has a step for each form, unless all operands are splats. Unused operands count as
// the accumulator.
#define STEP_FORM(a, b, c) ((a) + 3 * (b) + 9 * (c))
typedef StripFunction *const *StepForms;

// An operation that has no steps is NULL.
typedef struct StripRoutines {
    StepForms arithmetic[OPCODE_LIMIT];
    StepForms select, cast; // a cast is from the other type of this size

    // a + b * c, a - b * c and b * c - a, each rounded twice. The source of `c` is no splat, and
    // not above that of `b`.
    StepForms add_product, subtract_product, from_product;

    // Takes so many bytes of whole strips through the steps, up to `last`.
    void (*run)(const StripStep *steps, char *const *places, int64_t bytes);
    StripFunction *last;
} StripRoutines;

// A copy of rows without gaps to a dense result, where the elements of a row from column `before`
// on lie `jump` places further.
typedef struct Rotation {
    void *to;
    const void *from;
    int64_t row_stride, rows, cols, before, jump;
} Rotation;

// An index that adds `scale` times its value to an element's place. `col_stride` is 0 or 1.
typedef struct GatherIndex {
    const int32_t *at;
    int64_t row_stride, col_stride, scale;
} GatherIndex;

typedef struct Gather {
    void *to; // dense
    MatrixRef from;
    GatherIndex indices[2];
    int64_t rows, cols;
} Gather;

// Consecutive elements of one draw, for each of some streams.
typedef struct Draw {
    void *to; // count x stream_count, dense
    Distribution distribution;
    uint64_t seed, number, range;
    int64_t low;
    const uint32_t *streams;
    int64_t stream_count, first, count;
} Draw;

// Reduces a dense outer x length x inner array along its middle axis, by the pairwise tree.
typedef struct Fold {
    void *to; // outer x inner, dense
    const void *from;
    void *scratch; // room for twice the array, and WIDEST_VECTOR more
    int64_t outer, length, inner;
    Reduction reduction;
} Fold;

// `count` elements of ACTION_MERGE from the place `first` on, in each of some lines of `length`.
typedef struct Merge {
    int32_t *to;
    const void *from;
    int64_t to_stride, from_stride, to_line_stride, from_line_stride;
    int64_t lines, length, run, first, count;
    bool any_order; // each is searched for, as on a GPU, which agrees even if the runs are unsorted
} Merge;

// `count` elements of ACTION_SCATTER, into one array of `length`.
typedef struct Scatter {
    void *to;
    const void *values;
    const int64_t *places;
    int64_t to_stride, stride, length, count;
    bool adds, is_shared; // with other threads
} Scatter;

// `rows` rows of ACTION_SPARSE from `first_line` on, whose `cols` entries lie side by side.
typedef struct SparseGemm {
    void *to;
    const int32_t *structure;
    const void *values;
    MatrixRef right;
    SparseShape shape;
    int64_t lines, entries; // of the whole sparse matrix
    int64_t to_stride, first_line, rows, cols;
} SparseGemm;

// A stable sort by one byte of the keys at a time. Items are as in SortScratch.
typedef struct SortRoutines {
    void (*load)(void *items, const void *values, int64_t first_col, int64_t count);
    void (*count)(uint32_t counts[SORT_DIGITS], const void *items, int64_t count, int byte);

    // Each item goes to the place of its digit, which then moves on.
    void (*move)(void *to, uint32_t places[SORT_DIGITS], const void *items, int64_t count,
                 int byte);
    void (*store)(void *to, const void *items, int64_t count, bool gives_places);

    // A whole sort of few items, in less time. It gives the array in which they end.
    void *(*merge_sort)(void *items, void *spare, int64_t count);
} SortRoutines;

// One row of ROWS_FOURIER. The scratch is as long as the result.
typedef struct Fourier {
    void *to, *scratch;
    const void *real, *imaginary, *turns;
    int64_t length;
} Fourier;

// Terms of a product, all of one run.
typedef struct Gemm {
    MatrixRef to, left, right;
    int64_t rows, cols, depth;
    void *scratch;
} Gemm;

// Up to PANEL_LINES lines of a fixed product's factor, in one run; see panels.h.
typedef struct Panel {
    void *to;
    MatrixRef terms; // a row for each
    int64_t lines, depth;
    void *scratch;
} Panel;

// A tile of a fixed product's run, which is stored or added to a result whose rows have no gaps.
typedef struct PanelProduct {
    MatrixRef to;
    const void *left, *right; // the first panels
    int64_t panel_bytes, rows, cols, depth;
    bool adds;
    void *scratch;
} PanelProduct;

// The shape of the routine for large products.
typedef struct Blocking {
    int micro_rows, micro_cols; // the entries that it keeps in registers
    int rows, depth;            // of a tile; one with little work in a row may be higher
    int left_bytes;             // of the scratch, for a packed left factor; the right one follows
} Blocking;

typedef struct Routines {
    int vector_length;

    // The last index has bit i set if operand i is a splat. Not all operands can be.
    SweepFunction *arithmetic[OPCODE_LIMIT][7];
    SweepFunction *select[7]; // its condition is compared with 0 as a value of this type
    SweepFunction *cast_from[TYPE_COUNT];
    SweepFunction *floor_divide_by_splat, *modulo_by_splat; // faster than those in `arithmetic`
    StripRoutines strips;

    void (*count)(int32_t *to, int32_t first, int64_t count); // first, first + 1, ...
    void (*copy)(const MatrixRef *to, const MatrixRef *from, int64_t rows, int64_t cols);
    void (*rotate)(const Rotation *rotation);
    void (*gather)(const Gather *gather);
    void (*draw)(const Draw *draw);
    void (*fold)(const Fold *fold);
    void (*merge)(const Merge *merge);
    void (*scatter)(const Scatter *scatter);
    void (*sparse_gemm)(const SparseGemm *gemm);

    // Work along long rows. A row's tree is made from the sums of its tiles.
    SortRoutines sort;
    void (*grow_tree)(void *tree, const void *sums, int64_t tiles);
    void (*sum_tile)(void *to, const void *from, int64_t count, const void *tree, int64_t tile);
    void (*fill_turns)(void *turns, int64_t length);
    void (*transform_row)(const Fourier *row);

    // A product that lies in the cache, with any strides. It needs SMALL_GEMM_SCRATCH.
    void (*small_gemm)(const Gemm *gemm);

    // One such product for each of at least `vector_length` lanes. Each element of the matrices is
    // the first of `lanes` neighbours.
    void (*lane_gemm)(const Gemm *gemm, int64_t lanes);

    // A tile of a large product, whose result has rows without gaps. `gemm_pack` copies its right
    // factor to the scratch, where it serves any number of tiles. `continues` says that the result
    // holds the totals of the run's earlier terms.
    Blocking blocking;
    void (*gemm_pack)(const Gemm *tile);
    void (*gemm)(const Gemm *tile, bool continues);

    // A whole run of a product with at most THIN_LIMIT rows, stored or added to the result. It
    // needs GEMV_SCRATCH.
    void (*gemv)(const Gemm *gemm, bool adds);

    // For floats. Both need FIXED_SCRATCH.
    void (*pack_panel)(const Panel *panel);
    void (*multiply_panels)(const PanelProduct *tile);
} Routines;

#define DECLARE_ROUTINES(set)                                                                      \
    extern const Routines cpu_routines_##set##_F32, cpu_routines_##set##_F64,                      \
        cpu_routines_##set##_I32, cpu_routines_##set##_I64

DECLARE_ROUTINES(portable);
DECLARE_ROUTINES(neon);
DECLARE_ROUTINES(avx2);
DECLARE_ROUTINES(avx512);

static inline MatrixRef ref_moved(MatrixRef ref, Type type, int64_t rows, int64_t cols) {
    int64_t elements = rows * ref.row_stride + cols * ref.col_stride;
    ref.at = (char *)ref.at + elements * type_size(type);
    return ref;
}

static inline MatrixRef ref_transposed(MatrixRef ref) {
    return (MatrixRef){ref.at, ref.col_stride, ref.row_stride};
}

// The same entries, as the product of the transposed factors in the other order.
static inline Gemm gemm_transposed(const Gemm *gemm) {
    return (Gemm){.to = ref_transposed(gemm->to),
                  .left = ref_transposed(gemm->right),
                  .right = ref_transposed(gemm->left),
                  .rows = gemm->cols,
                  .cols = gemm->rows,
                  .depth = gemm->depth,
                  .scratch = gemm->scratch};
}
