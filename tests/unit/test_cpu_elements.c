// CPU maps, reductions and gathers against plain loops: every variant, ragged shapes, any cut.
// The system tests hold every opcode and type to the evaluator; these aim at the ways of cutting.
#include "cpu_rig.h"

typedef struct Shape {
    int64_t rows, cols;
} Shape;

static const Shape shapes[] = {{1, 1},   {3, 5},    {1, 8193},  {8193, 1},  {1031, 3}, {301, 32},
                               {33, 33}, {65, 257}, {17, 1024}, {35, 1025}, {3, 20001}};

typedef struct Operand {
    View view;
    float *values;
} Operand;

// Code for where(A < B, (A - 3) * B, A + index), which uses the whole stack.
static const Code code = {8,
                          {{CODE_LOAD, SOURCE_INPUT, 0, 0},
                           {CODE_LESS, SOURCE_INPUT, 1, 0},
                           {CODE_PUSH, SOURCE_CONSTANT, 0, 0},
                           {CODE_SUBTRACT, SOURCE_INPUT, 0, 1},
                           {CODE_MULTIPLY, SOURCE_INPUT, 1, 0},
                           {CODE_PUSH, SOURCE_INPUT, 2, 0},
                           {CODE_ADD, SOURCE_INPUT, 0, 0},
                           {CODE_SELECT, SOURCE_STACK, 0, 1}},
                          {0x40400000}};

typedef struct Scene {
    Rig rig;
    Shape shape;
    Operand a, b;
    Op op;
} Scene;

static int64_t place(const View *view, int64_t row, int64_t col) {
    return view->offset + row * view->row_stride + col * view->col_stride;
}

static Operand random_operand(Rig *rig, Shape shape, int64_t row_stride, int64_t col_stride) {
    int64_t count = shape.rows * shape.cols;
    float *values = test_malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        values[i] = (float)(int32_t)next_word() * 0x1p-29F;
    }
    int64_t offset = col_stride < 0 ? shape.cols - 1 : 0;
    int32_t buffer = rig_buffer(rig, values, count * 4);
    return (Operand){{offset, row_stride, col_stride, buffer, NOT_MOVING, TYPE_F32}, values};
}

static float plain_value(const Scene *scene, int64_t row, int64_t col) {
    float a = scene->a.values[place(&scene->a.view, row, col)];
    float b = scene->b.values[place(&scene->b.view, row, col)];
    return a < b ? (a - 3) * b : a + (float)(place(&scene->op.inputs[2], row, col) + 5);
}

// Runs the operation with every variant, and frees `expected`.
static void expect(Scene *scene, float *expected, int64_t count) {
    Rig *rig = &scene->rig;
    float *got = test_calloc((size_t)count, sizeof *got);
    for (int variant = 0; variant < rig->device->variant_count[TYPE_F32]; variant++) {
        memset(got, 0x55, (size_t)count * sizeof *got);
        scene->op.out = dense_view(rig_buffer(rig, got, count * 4), TYPE_F32, scene->op.cols);
        rig->launch_units = (int64_t)(next_word() % 2) * (1 + count / 7) % 1000;
        rig_run(rig, &scene->op, variant);
        rig_read(rig, scene->op.out.buffer, got, count * 4);
        cpu_backend.release(rig->device, rig->buffers[--rig->buffer_count]);
        assert_memory_equal(got, expected, (size_t)count * sizeof *got);
    }
    test_free(got);
    test_free(expected);
}

// B is read in turn as it lies, transposed, flipped, and broadcast either way.
static void in_every_scene(void (*check)(Scene *)) {
    Scene scene = {.rig = rig_open(3)};
    scene.rig.moving[0] = 5;
    for (const Shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        const int64_t strides[][2] = {
            {shape->cols, 1}, {1, shape->rows}, {shape->cols, -1}, {0, 1}, {1, 0}};
        for (int i = 0; i < COUNT_OF(strides); i++) {
            scene.shape = *shape;
            scene.a = random_operand(&scene.rig, *shape, shape->cols, 1);
            scene.b = random_operand(&scene.rig, *shape, strides[i][0], strides[i][1]);
            scene.op =
                (Op){.type = TYPE_F32,
                     .rows = shape->rows,
                     .cols = shape->cols,
                     .inputs = {scene.a.view, scene.b.view, {-9, 2, -1, NO_BUFFER, 0, TYPE_I64}},
                     .input_count = 3,
                     .code = code};
            check(&scene);
            rig_clear(&scene.rig);
            test_free(scene.a.values);
            test_free(scene.b.values);
        }
    }
    rig_close(&scene.rig);
}

static float *plain_values(const Scene *scene) {
    int64_t count = scene->shape.rows * scene->shape.cols;
    float *values = test_malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        values[i] = plain_value(scene, i / scene->shape.cols, i % scene->shape.cols);
    }
    return values;
}

static void check_map(Scene *scene) {
    scene->op.kind = OP_MAP;
    expect(scene, plain_values(scene), scene->shape.rows * scene->shape.cols);
}

static void check_map_in_place(Scene *scene) {
    int64_t bytes = scene->shape.rows * scene->shape.cols * 4;
    float *expected = plain_values(scene);
    scene->op.kind = OP_MAP;
    scene->op.out = scene->a.view;
    rig_run(&scene->rig, &scene->op, 0);
    rig_read(&scene->rig, scene->op.out.buffer, scene->a.values, bytes);
    assert_memory_equal(scene->a.values, expected, (size_t)bytes);
    test_free(expected);
}

static float pairwise(const float *values, int64_t stride, int64_t count) {
    int64_t half = 1;
    while (2 * half < count) {
        half *= 2;
    }
    return count == 1 ? *values
                      : pairwise(values, stride, half) +
                            pairwise(values + half * stride, stride, count - half);
}

static void check_sums_along(Scene *scene, Direction direction, int64_t lines, int64_t length) {
    int64_t spans = divide_up(length, SPAN_ALONG);
    float *values = plain_values(scene);
    float *sums = test_malloc((size_t)(lines * spans) * sizeof *sums);
    for (int64_t i = 0; i < lines * spans; i++) {
        int64_t first = i % spans * SPAN_ALONG;
        sums[i] =
            pairwise(values + i / spans * length + first, 1, smaller(SPAN_ALONG, length - first));
    }
    scene->op.direction = direction;
    expect(scene, sums, lines * spans);
    test_free(values);
}

static void check_sums_down(Scene *scene) {
    Shape shape = scene->shape;
    int64_t count = divide_up(shape.rows, SPAN_DOWN) * shape.cols;
    float *values = plain_values(scene);
    float *sums = test_malloc((size_t)count * sizeof *sums);
    for (int64_t i = 0; i < count; i++) {
        int64_t row = i / shape.cols * SPAN_DOWN;
        sums[i] = pairwise(values + row * shape.cols + i % shape.cols, shape.cols,
                           smaller(SPAN_DOWN, shape.rows - row));
    }
    scene->op.direction = ACROSS_ROWS;
    expect(scene, sums, count);
    test_free(values);
}

static void check_sums(Scene *scene) {
    scene->op.kind = OP_REDUCE;
    scene->op.reduction = REDUCE_SUM;
    check_sums_along(scene, ACROSS_ALL, 1, scene->shape.rows * scene->shape.cols);
    check_sums_along(scene, ACROSS_COLUMNS, scene->shape.rows, scene->shape.cols);
    check_sums_down(scene);
}

static int64_t wrapped(int64_t index, int64_t length) {
    return (index % length + length) % length;
}

static void check_gather(Scene *scene, View rows, View cols) {
    Shape shape = scene->shape;
    float *picked = test_malloc((size_t)(shape.rows * shape.cols) * sizeof *picked);
    for (int64_t i = 0; i < shape.rows * shape.cols; i++) {
        int64_t row = wrapped(place(&rows, i / shape.cols, i % shape.cols), shape.rows);
        int64_t col = wrapped(place(&cols, i / shape.cols, i % shape.cols), shape.cols);
        picked[i] = scene->b.values[place(&scene->b.view, row, col)];
    }
    scene->op = (Op){.kind = OP_GATHER,
                     .type = TYPE_F32,
                     .rows = shape.rows,
                     .cols = shape.cols,
                     .inputs = {scene->b.view, rows, cols},
                     .input_count = 3,
                     .gather = {shape.rows, shape.cols}};
    expect(scene, picked, shape.rows * shape.cols);
}

static View counting(int64_t first, int64_t row_stride, int64_t col_stride) {
    return (View){first, row_stride, col_stride, NO_BUFFER, NOT_MOVING, TYPE_I64};
}

static void check_gathers(Scene *scene) {
    check_gather(scene, counting(1, 1, 0), counting(-3, 0, 1));
    check_gather(scene, counting(-7, -1, 0), counting(5, 0, 1));
    check_gather(scene, counting(-7, 3, 1), counting(2, -1, 5));
}

TEST(maps) {
    in_every_scene(check_map);
}

TEST(maps_over_an_input) {
    in_every_scene(check_map_in_place);
}

TEST(sums_are_pairwise_in_every_direction) {
    in_every_scene(check_sums);
}

TEST(gathers_wrap) {
    in_every_scene(check_gathers);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps), cmocka_unit_test(maps_over_an_input),
                                       cmocka_unit_test(sums_are_pairwise_in_every_direction),
                                       cmocka_unit_test(gathers_wrap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
