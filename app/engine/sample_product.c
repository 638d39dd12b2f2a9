#include "engine/sample_product.h"

#include "base/numbers.h"
#include "base/thread.h"

#include <float.h>

enum { LEFT, RIGHT, OUT }; // the buffers, before the scratch

// Stored checksums depend on this mixing, the finaliser of SplitMix64.
static int64_t whole_number(uint64_t index) {
    index = (index ^ (index >> 30)) * 0xbf58476d1ce4e5b9U;
    index = (index ^ (index >> 27)) * 0x94d049bb133111ebU;
    return (int64_t)(index ^ (index >> 31));
}

static void set_element(const Matrix *factor, int64_t at, int64_t bits, double scale) {
    const int32_t narrow = (int32_t)(bits >> 32);
    switch (factor->type) {
    case TYPE_F32: ((float *)factor->data)[at] = (float)(narrow * scale); break;
    case TYPE_F64: ((double *)factor->data)[at] = narrow * scale; break;
    case TYPE_I32: ((int32_t *)factor->data)[at] = narrow; break;
    case TYPE_I64: ((int64_t *)factor->data)[at] = bits; break;
    case TYPE_COUNT: break;
    }
}

// A line is a row of the left factor or a column of the right one. Line 1 is scaled.
static void fill_factor(const Matrix *factor, View lines, int64_t depth, double scale) {
    uint64_t index = (uint64_t)(lines.array + 1) << 48;
    for (int64_t lane = 0; lane < factor->rows; lane++) {
        for (int64_t line = 0; line < factor->cols / depth; line++) {
            for (int64_t k = 0; k < depth; k++) {
                int64_t at = lane * factor->cols + line * lines.row_stride + k * lines.col_stride;
                set_element(factor, at, whole_number(index++), line == 1 ? scale : 1);
            }
        }
    }
}

static View dense_view(int64_t buffer, int64_t rows, int64_t cols, bool transposed) {
    return transposed ? (View){0, 1, rows, buffer} : (View){0, cols, 1, buffer};
}

static int32_t add_buffer(Program *program, int64_t bytes) {
    program->buffer_bytes[program->buffer_count] = round_up(bytes, 16);
    program->memory_bytes += (uint64_t)bytes;
    return program->buffer_count++;
}

static Product describe_product(Program *program, Type type, ProductShape shape, unsigned layout) {
    Product product = {
        .type = type,
        .count = 1,
        .rows = shape.rows,
        .cols = shape.cols,
        .depth = shape.depth,
        .left = dense_view(LEFT, shape.rows, shape.depth, layout & LAYOUT_LEFT_TRANSPOSED),
        .right = dense_view(RIGHT, shape.depth, shape.cols, layout & LAYOUT_RIGHT_TRANSPOSED),
        .left_stride = shape.rows * shape.depth,
        .right_stride = shape.depth * shape.cols,
        .out = OUT,
        .fixed = shape.fixed};
    const int64_t lengths[] = {product.left_stride, product.right_stride, shape.rows * shape.cols};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        add_buffer(program, shape.count * lengths[i] * type_size(type));
    }
    for (ScratchUse use = 0; use < SCRATCH_COUNT; use++) {
        bool withheld = use == SCRATCH_RUNS && (layout & LAYOUT_NO_ROOM_FOR_RUNS);
        int64_t bytes = withheld ? 0 : product_scratch_bytes(&product, shape.count, use);
        product.scratch[use] = (Scratch){bytes ? add_buffer(program, bytes) : NO_BUFFER, bytes};
    }
    program->spare_bytes = product_spare_bytes(&product, shape.count);
    product.spare = (Scratch){program->buffer_count, program->spare_bytes};
    return product;
}

static void describe_program(SampleProduct *sample, Type type, ProductShape shape,
                             unsigned layout) {
    const double flops = 2 * (double)shape.rows * (double)shape.cols * (double)shape.depth;
    sample->program = (Program){.ops = sample->ops,
                                .op_count = COUNT_OF(sample->ops),
                                .boundaries = sample->boundaries,
                                .boundary_count = COUNT_OF(sample->boundaries),
                                .presets = sample->presets,
                                .preset_count = COUNT_OF(sample->presets),
                                .outputs = &sample->output,
                                .output_count = 1,
                                .buffer_bytes = sample->buffer_bytes,
                                .trial_count = shape.count,
                                .most_lanes = shape.count,
                                .needs = type_abilities(type),
                                .flops = flops * (double)shape.count,
                                .trial_flops = flops};
    sample->ops[0] = (Op){.kind = OP_LOOP, .loop = {LOOP_OF_TRIALS, shape.count, 1, 2, 0}};
    sample->ops[1] = (Op){.kind = OP_PRODUCT,
                          .per_lane = true,
                          .boundary = 1,
                          .product = describe_product(&sample->program, type, shape, layout)};
    sample->ops[2] =
        (Op){.kind = OP_END, .boundary = 1, .loop = {LOOP_OF_TRIALS, shape.count, 1, 0, 0}};
    sample->boundaries[0] = (Boundary){.op = 0, .preamble = NONE};
    sample->boundaries[1] = (Boundary){.op = 1, .preamble = NONE};
    sample->boundaries[2] = (Boundary){.op = 3, .preamble = NONE};
    sample->presets[LEFT] = (Preset){LEFT, &sample->factors[LEFT], NULL};
    sample->presets[RIGHT] = (Preset){RIGHT, &sample->factors[RIGHT], NULL};
    sample->output = (Output){
        .type = type, .rank = 3, .shape = {shape.count, shape.rows, shape.cols}, .buffer = OUT};
}

bool sample_product_create(SampleProduct *sample, Type type, ProductShape shape, unsigned layout,
                           bool subnormals, Error *error) {
    *sample = (SampleProduct){0};
    describe_program(sample, type, shape, layout);
    const Product *product = &sample->ops[1].product;
    if (!matrix_create(&sample->factors[LEFT], type, shape.count, product->left_stride, error) ||
        !matrix_create(&sample->factors[RIGHT], type, shape.count, product->right_stride, error)) {
        return false;
    }
    // The left factor's line is subnormal, and the right one's so small that their product is too.
    reset_float_modes();
    const double smallest_normal = type == TYPE_F32 ? FLT_MIN : DBL_MIN;
    fill_factor(&sample->factors[LEFT], product->left, shape.depth,
                subnormals ? smallest_normal * 0x1p-32 : 1);
    fill_factor(&sample->factors[RIGHT], view_transposed(product->right), shape.depth,
                subnormals ? 0x1p-38 : 1);
    return true;
}

void sample_product_free(SampleProduct *sample) {
    matrix_free(&sample->factors[LEFT]);
    matrix_free(&sample->factors[RIGHT]);
}
