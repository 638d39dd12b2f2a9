// What the host tells each GPU kernel. Wide members come first and sizes are multiples of 8, so
// that C, CUDA and OpenCL C lay these out alike. Buffer 0 is the output, and the inputs follow.
#ifndef GPU_ARGUMENTS_H
#define GPU_ARGUMENTS_H
#include "common/code.h"
#include "common/types.h"

enum {
    BUFFER_COUNT = 1 + MAX_INPUTS,
    FEW_BUFFERS = 1 + FEW_INPUTS,
    FIXED = -1,                 // in place of a moving number's slot
    TYPE_POSITION = TYPE_COUNT, // of an input without a buffer, whose positions are its elements
    QUAD = 4,                   // neighbouring elements that a thread takes together
    DRAW_QUADS = 4,             // for each thread
    GATHER_ELEMENTS = 4,
    THIN_WIDTH = 8,
};

// Of one input, in flight in each thread of an element-wise kernel.
#define THREAD_BYTES 32

// Element (i, j) is at offset + i * row_stride + j * col_stride. In a slice that will be replayed,
// the offset lacks the moving number in the slot `moving`.
typedef struct Access {
    i64 offset, row_stride, col_stride;
    i32 moving, type;
} Access;

// Element-wise code over a matrix, which the host flattens to one row where it can. That row may
// have 2^32 elements, hence last indices in place of counts.
typedef struct Expression {
    Access inputs[MAX_INPUTS];
    u64 constants[MAX_CONSTANTS];
    Instruction instructions[MAX_INSTRUCTIONS];
    u32 last_row, last_col;
    i32 length, reduction;
    u32 vector_inputs; // a bit for each input whose whole quads can be read as aligned vectors
    u32 unused;
} Expression;

// Each group takes one block of the matrix. A quad's number within the block holds, from its low
// bits up, `low_bits` of its column, `row_bits` of its row, and the rest of its column.
typedef struct BlockArguments {
    Expression expression;
    Access out;
    u32 first_group, blocks_across;
    u32 low_bits, row_bits;
    u32 pads_rows; // maps only: a row's last quad is stored whole
    u32 unused;
} BlockArguments;

// Most reduced expressions are a few cheap steps on one dense input. These run without the
// interpreter, whose decoding and moves would make them two to three times slower than memory.
typedef enum Trim {
    TRIM_ADD, // with the step's constant, from here to TRIM_MASK
    TRIM_SUBTRACT,
    TRIM_MULTIPLY,
    TRIM_LESS,
    TRIM_LESS_EQUAL,
    TRIM_GREATER,
    TRIM_GREATER_EQUAL,
    TRIM_EQUAL,
    TRIM_NOT_EQUAL,
    TRIM_MASK,
    TRIM_ABS,
    TRIM_SQUARE,
    TRIM_KEEP, // the input where the value so far is not 0, and else the constant
} Trim;

enum { MAX_TRIMS = 4, NO_SHORTCUT = -1 };

typedef struct Shortcut {
    u64 constants[MAX_TRIMS];
    unsigned char trims[MAX_TRIMS];
    i32 length; // or NO_SHORTCUT
} Shortcut;

// Lines are rows, or all elements as one line. They are cut into spans of 2^span_bits places, of
// which each gives one result. A group takes SPAN_ALONG places.
typedef struct AlongArguments {
    Expression expression;
    Shortcut shortcut;
    u32 first_group, last_line, last_in_line, spans_per_line;
    u32 span_bits, wraps_rows;
} AlongArguments;

typedef struct DrawArguments {
    u64 seed, range, count;
    i64 low, draw, stream;
    i32 draw_moving, stream_moving;
    u32 first_group, distribution;
} DrawArguments;

typedef struct GatherArguments {
    Access source, row_indices, col_indices;
    u64 count;
    u32 cols, source_rows, source_cols, first_group;
} GatherArguments;

// A factor of a product. Its lines are the left one's rows, or the right one's columns.
typedef struct Factor {
    i64 offset, line_stride, depth_stride;
} Factor;

// A group works out one run of one tile. With a run stride each run has a matrix of its own, and
// without one later runs add to the first.
typedef struct ProductArguments {
    Factor left, right;
    i64 run_stride;
    u32 rows, cols, depth;
    u32 tiles_down, tiles_across, first_tile, first_run;
    u32 transposed; // thin products only: the result is stored transposed
    i32 one, unused;
} ProductArguments;

typedef struct FoldArguments {
    u32 count, runs, first_group, unused;
} FoldArguments;

typedef struct LimbArguments {
    Factor factor;
    u32 lines, depth, padded_lines, depth_blocks;
    u32 is_left, first_group;
} LimbArguments;

#endif
