// The CPU's interpreter against plain loops: every variant, ragged shapes, all tilings, one lane
// and many. The system tests hold every opcode and type to the evaluator; these aim at the ways of
// cutting, and at work that is done in place.
#include "cpu_rig.h"

#include <math.h>

typedef struct Shape {
    int64_t rows, cols, lanes;
} Shape;

static const Shape shapes[] = {{1, 1, 1},     {1, 1, 777},   {3, 5, 1},    {3, 5, 150},
                               {7, 1, 70},    {8, 16, 37},   {11, 13, 67}, {1, 8193, 2},
                               {8193, 1, 1},  {1031, 3, 1},  {301, 32, 2}, {33, 33, 5},
                               {65, 257, 1},  {403, 10, 1},  {50, 50, 2},  {19, 127, 1},
                               {17, 1024, 1}, {35, 1025, 1}, {3, 20001, 1}};

// A has a matrix for each lane, and the lanes share B.
typedef struct Scene {
    Rig rig;
    Shape shape;
    int64_t count; // of A's elements in all lanes
    float *a, *b;
    View a_view, b_view;
    Sketch sketch;
} Scene;

enum { A_BUFFER, B_BUFFER, OUT_BUFFER };

static float *random_floats(int64_t count) {
    float *values = test_malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        values[i] = (float)(int32_t)next_word() * 0x1p-29F;
    }
    return values;
}

static Sketch *start(Scene *scene, Tiling tiling) {
    const Shape shape = scene->shape;
    Sketch *sketch = &scene->sketch;
    sketch_start(sketch, shape.rows, shape.cols, tiling);
    scene->a_view = sketch_array(sketch, A_BUFFER, TYPE_F32, shape.rows, shape.cols, true);
    sketch_array(sketch, B_BUFFER, TYPE_F32, shape.rows, shape.cols, false);
    return sketch;
}

static View output(Scene *scene, int32_t buffer, int64_t rows, int64_t cols) {
    return sketch_array(&scene->sketch, buffer, TYPE_F32, rows, cols, true);
}

static bool fits_one_tile(Shape shape) {
    return shape.rows * shape.cols <= TILE_ELEMENTS;
}

static Tiling any_tiling(Shape shape) {
    return fits_one_tile(shape) ? no_tiles()
           : next_word() % 2    ? tiling_flat(shape.rows, shape.cols, 1024)
                                : tiling_rectangles(shape.rows, shape.cols, 32, 64);
}

static int leaf(Sketch *sketch, Action action) {
    return sketch_leaf(sketch, (Instruction){.action = action, .type = TYPE_I32});
}

static int integer(Sketch *sketch, int32_t value) {
    return sketch_constant(sketch, TYPE_I32, (uint32_t)value);
}

// where(A < B, (A - 3) * B, A + (2 row - col + lane))
static int formula(Scene *scene) {
    Sketch *sketch = &scene->sketch;
    const int a = sketch_load(sketch, scene->a_view);
    const int b = sketch_load(sketch, scene->b_view);
    const int less = sketch_apply(sketch, OPCODE_LESS, TYPE_F32, a, b);
    int chosen = sketch_constant(sketch, TYPE_F32, 0x40400000);
    chosen = sketch_apply(sketch, OPCODE_SUBTRACT, TYPE_F32, a, chosen);
    chosen = sketch_apply(sketch, OPCODE_MULTIPLY, TYPE_F32, chosen, b);
    int other = leaf(sketch, ACTION_ROW);
    other = sketch_apply(sketch, OPCODE_ADD, TYPE_I32, other, other);
    other = sketch_apply(sketch, OPCODE_SUBTRACT, TYPE_I32, other, leaf(sketch, ACTION_COL));
    other = sketch_apply(sketch, OPCODE_ADD, TYPE_I32, other, leaf(sketch, ACTION_LANE));
    other = sketch_add(sketch, (Instruction){.action = ACTION_CAST, .type = TYPE_F32}, other,
                       NO_OPERAND, NO_OPERAND);
    other = sketch_apply(sketch, OPCODE_ADD, TYPE_F32, a, other);
    return sketch_add(sketch, (Instruction){.action = ACTION_SELECT, .type = TYPE_F32}, less,
                      chosen, other);
}

static float b_at(const Scene *scene, int64_t row, int64_t col) {
    const View *view = &scene->b_view;
    return scene->b[view->offset + row * view->row_stride + col * view->col_stride];
}

static float *plain_formula(const Scene *scene) {
    const Shape shape = scene->shape;
    float *values = test_malloc((size_t)scene->count * sizeof *values);
    for (int64_t i = 0; i < scene->count; i++) {
        const int64_t lane = i / shape.cols / shape.rows;
        const int64_t row = i / shape.cols % shape.rows;
        const int64_t col = i % shape.cols;
        const float a = scene->a[i];
        const float b = b_at(scene, row, col);
        values[i] = a < b ? (a - 3) * b : a + (float)(2 * row - col + lane);
    }
    return values;
}

// Runs the sketch with every variant, compares one buffer, and frees `expected`.
static void expect(Scene *scene, int32_t buffer, float *expected, int64_t count) {
    Rig *rig = &scene->rig;
    float *got = test_malloc((size_t)count * sizeof *got);
    for (int variant = 0; variant < rig->device->variant_count[TYPE_F32]; variant++) {
        memset(got, 0x55, (size_t)count * sizeof *got);
        rig_buffer(rig, scene->a, scene->count * 4);
        rig_buffer(rig, scene->b, scene->shape.rows * scene->shape.cols * 4);
        rig_buffer(rig, got, count * 4);
        rig->launch_units = (int64_t)(next_word() % 2 * (next_word() % 50));
        rig_run(rig, sketch_finish(&scene->sketch), variant);
        rig_read(rig, buffer, got, count * 4);
        rig_clear(rig);
        assert_memory_equal(got, expected, (size_t)count * sizeof *got);
    }
    test_free(got);
    test_free(expected);
}

// B is read in turn as it lies, transposed, flipped, and broadcast either way.
static void in_every_scene(void (*check)(Scene *)) {
    Scene scene = {.rig = rig_open(3)};
    for (const Shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        const int64_t strides[][2] = {
            {shape->cols, 1}, {1, shape->rows}, {shape->cols, -1}, {0, 1}, {1, 0}};
        scene.shape = *shape;
        scene.rig.lanes = shape->lanes;
        scene.count = shape->lanes * shape->rows * shape->cols;
        scene.a = random_floats(scene.count);
        scene.b = random_floats(shape->rows * shape->cols);
        for (int i = 0; i < COUNT_OF(strides); i++) {
            scene.b_view = (View){strides[i][1] < 0 ? shape->cols - 1 : 0,
                                  shape->rows == 1 ? 0 : strides[i][0],
                                  shape->cols == 1 ? 0 : strides[i][1], B_BUFFER};
            check(&scene);
        }
        test_free(scene.a);
        test_free(scene.b);
    }
    rig_close(&scene.rig);
}

static void check_maps(Scene *scene) {
    const int32_t buffers[] = {OUT_BUFFER, A_BUFFER};
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        Sketch *sketch = start(scene, any_tiling(scene->shape));
        sketch_store(sketch, output(scene, buffers[i], scene->shape.rows, scene->shape.cols),
                     formula(scene));
        expect(scene, buffers[i], plain_formula(scene), scene->count);
    }
}

// The stage overwrites A, through another array in its buffer, and only then stores the old A.
static void check_old_values(Scene *scene) {
    const Shape shape = scene->shape;
    Sketch *sketch = start(scene, any_tiling(shape));
    const int old = sketch_load(sketch, scene->a_view);
    sketch_store(sketch, output(scene, A_BUFFER, shape.rows, shape.cols), formula(scene));
    sketch_store(sketch, output(scene, OUT_BUFFER, shape.rows, shape.cols), old);
    const size_t bytes = (size_t)scene->count * sizeof(float);
    expect(scene, OUT_BUFFER, memcpy(test_malloc(bytes), scene->a, bytes), scene->count);
}

// The value passes through two local arrays. If the first is read again, it must keep its value.
static void check_local_arrays(Scene *scene) {
    const Shape shape = scene->shape;
    for (int read_again = 0; read_again < 2; read_again++) {
        Sketch *sketch = start(scene, any_tiling(shape));
        const View out = output(scene, OUT_BUFFER, shape.rows, shape.cols);
        const View first = output(scene, NO_BUFFER, shape.rows, shape.cols);
        const View second = output(scene, NO_BUFFER, shape.rows, shape.cols);
        sketch_store(sketch, first, formula(scene));
        sketch_stage(sketch, shape.rows, shape.cols);
        sketch_store(sketch, second, sketch_load(sketch, first));
        sketch_stage(sketch, shape.rows, shape.cols);
        sketch_store(sketch, out, sketch_load(sketch, read_again ? first : second));
        expect(scene, OUT_BUFFER, plain_formula(scene), scene->count);
    }
}

static float pairwise(Reduction reduction, const float *values, int64_t stride, int64_t count) {
    if (count == 1) {
        return *values;
    }
    int64_t half = 1;
    while (2 * half < count) {
        half *= 2;
    }
    const float a = pairwise(reduction, values, stride, half);
    const float b = pairwise(reduction, values + half * stride, stride, count - half);
    return reduction == REDUCE_SUM ? a + b : reduction == REDUCE_MIN ? fminf(a, b) : fmaxf(a, b);
}

// Seen along the axis, a lane's values are outer x length x inner, and each tile takes a span.
static void check_reduction(Scene *scene, Reduction reduction, Axis axis) {
    const Shape shape = scene->shape;
    const Tiling tiling =
        fits_one_tile(shape) ? no_tiles() : tiling_for_reduction(axis, shape.rows, shape.cols);
    const int64_t outer = axis == AXIS_ALONG_ROWS ? shape.rows : 1;
    const int64_t inner = axis == AXIS_DOWN_COLUMNS ? shape.cols : 1;
    const int64_t length = shape.rows * shape.cols / outer / inner;
    const int64_t span = fits_one_tile(shape)        ? length
                         : axis == AXIS_DOWN_COLUMNS ? tiling.rows
                                                     : tiling.cols;
    const int64_t spans = divide_up(length, span);
    const int64_t count = shape.lanes * outer * spans * inner;
    float *values = plain_formula(scene);
    float *totals = test_malloc((size_t)count * sizeof *totals);
    for (int64_t i = 0; i < count; i++) {
        const int64_t first = i / inner % spans * span;
        totals[i] =
            pairwise(reduction, values + (i / inner / spans * length + first) * inner + i % inner,
                     inner, smaller(span, length - first));
    }
    Sketch *sketch = start(scene, tiling);
    const View out = axis == AXIS_DOWN_COLUMNS ? output(scene, OUT_BUFFER, spans, inner)
                                               : output(scene, OUT_BUFFER, outer, spans);
    sketch->arrays[out.array].written = true;
    sketch_add(sketch,
               (Instruction){ACTION_REDUCE, TYPE_F32, .reduce = {out.array, reduction, axis}},
               formula(scene), NO_OPERAND, NO_OPERAND);
    expect(scene, OUT_BUFFER, totals, count);
    test_free(values);
}

static void check_reductions(Scene *scene) {
    for (Axis axis = AXIS_ALL; axis <= AXIS_DOWN_COLUMNS; axis++) {
        check_reduction(scene, REDUCE_SUM, axis);
        check_reduction(scene, next_word() % 2 ? REDUCE_MIN : REDUCE_MAX, axis);
    }
}

// The index (offset + row * by_row + col * by_col + lane * by_lane) % length.
typedef struct Index {
    int32_t offset, by_row, by_col, by_lane;
} Index;

static int64_t plain_index(Index index, int64_t row, int64_t col, int64_t lane, int64_t length) {
    const int64_t sum =
        index.offset + row * index.by_row + col * index.by_col + lane * index.by_lane;
    return (sum % length + length) % length;
}

static int sketch_index(Sketch *sketch, Index index, int64_t length) {
    const int32_t factors[] = {index.by_row, index.by_col, index.by_lane};
    const Action actions[] = {ACTION_ROW, ACTION_COL, ACTION_LANE};
    int sum = integer(sketch, index.offset);
    for (int i = 0; i < COUNT_OF(factors); i++) {
        if (factors[i] != 0) {
            int term = leaf(sketch, actions[i]);
            if (factors[i] != 1) {
                term = sketch_apply(sketch, OPCODE_MULTIPLY, TYPE_I32, term,
                                    integer(sketch, factors[i]));
            }
            sum = sketch_apply(sketch, OPCODE_ADD, TYPE_I32, sum, term);
        }
    }
    const bool masks = (length & (length - 1)) == 0;
    return sketch_apply(sketch, masks ? OPCODE_AND : OPCODE_MODULO, TYPE_I32, sum,
                        integer(sketch, (int32_t)length - masks));
}

static void check_gather(Scene *scene, bool from_a, Index rows, Index cols) {
    const Shape shape = scene->shape;
    float *picked = test_malloc((size_t)scene->count * sizeof *picked);
    for (int64_t i = 0; i < scene->count; i++) {
        const int64_t lane = i / shape.cols / shape.rows;
        const int64_t row =
            plain_index(rows, i / shape.cols % shape.rows, i % shape.cols, lane, shape.rows);
        const int64_t col =
            plain_index(cols, i / shape.cols % shape.rows, i % shape.cols, lane, shape.cols);
        picked[i] =
            from_a ? scene->a[(lane * shape.rows + row) * shape.cols + col] : b_at(scene, row, col);
    }
    Sketch *sketch = start(scene, any_tiling(shape));
    const int row = sketch_index(sketch, rows, shape.rows);
    const int col = sketch_index(sketch, cols, shape.cols);
    const Instruction gather = {ACTION_GATHER, TYPE_F32,
                                .view = from_a ? scene->a_view : scene->b_view};
    sketch_store(sketch, output(scene, OUT_BUFFER, shape.rows, shape.cols),
                 sketch_add(sketch, gather, row, col, NO_OPERAND));
    expect(scene, OUT_BUFFER, picked, scene->count);
}

static void check_gathers(Scene *scene) {
    const Index pairs[][2] = {{{1, 1, 0, 0}, {-3, 0, 1, 0}}, // shifts
                              {{0, 1, 0, 0}, {2, 0, 1, 0}},
                              {{-1, 0, 1, 0}, {1, 1, 0, 0}},  // a shifted transpose
                              {{2, 0, 1, 0}, {1, 0, 1, 0}},   // a diagonal
                              {{-7, -1, 0, 0}, {5, 0, 1, 0}}, // a shift beside another index
                              {{3, 0, 0, 1}, {0, 0, 1, 0}},   // a row for each lane
                              {{-7, 3, 1, 0}, {2, -1, 5, 2}}};
    for (int i = 0; i < COUNT_OF(pairs); i++) {
        check_gather(scene, next_word() % 2, pairs[i][0], pairs[i][1]);
    }
}

TEST(maps_beside_and_over_an_input) {
    in_every_scene(check_maps);
}

TEST(a_store_spoils_no_value_that_was_read) {
    in_every_scene(check_old_values);
}

TEST(local_arrays_carry_values_between_stages) {
    in_every_scene(check_local_arrays);
}

TEST(sums_are_pairwise_in_every_direction) {
    in_every_scene(check_reductions);
}

TEST(gathers_and_shifts) {
    in_every_scene(check_gathers);
}

enum { DIVIDENDS = 203 };

// The dividends lie round the type's ends and round multiples of the divisor.
static void check_division(Rig *rig, Opcode opcode, Type type, uint64_t divisor) {
    const int64_t size = type_size(type);
    const uint64_t lowest = UINT64_C(1) << (8 * size - 1);
    char dividends[DIVIDENDS * 8];
    char expected[DIVIDENDS * 8];
    char got[DIVIDENDS * 8];
    for (int i = 0; i < DIVIDENDS; i++) {
        const uint64_t anywhere =
            i < 9 ? lowest - (uint64_t)(i < 6) : next_word() >> next_word() % 64;
        const uint64_t multiple =
            opcode_apply(OPCODE_FLOOR_DIVIDE, type, anywhere, divisor, 0) * divisor;
        const uint64_t dividend = (i < 3   ? anywhere
                                   : i % 2 ? multiple
                                           : -multiple) +
                                  (uint64_t)(i % 3 - 1);
        const uint64_t result = opcode_apply(opcode, type, dividend, divisor, 0);
        memcpy(dividends + i * size, &dividend, (size_t)size);
        memcpy(expected + i * size, &result, (size_t)size);
    }
    for (int variant = 0; variant < rig->device->variant_count[type]; variant++) {
        Sketch sketch;
        sketch_start(&sketch, 1, DIVIDENDS, no_tiles());
        const View x = sketch_array(&sketch, rig_buffer(rig, dividends, DIVIDENDS * size), type, 1,
                                    DIVIDENDS, false);
        const int by = sketch_constant(&sketch, type, size == 4 ? (uint32_t)divisor : divisor);
        sketch_store(&sketch, x, sketch_apply(&sketch, opcode, type, sketch_load(&sketch, x), by));
        rig_run(rig, sketch_finish(&sketch), variant);
        rig_read(rig, sketch.buffers[0], got, DIVIDENDS * size);
        assert_memory_equal(got, expected, (size_t)(DIVIDENDS * size));
        rig_clear(rig);
    }
}

TEST(dividing_by_a_reciprocal_is_exact) {
    Rig rig = rig_open(1);
    for (int bit = 0; bit < 64; bit++) {
        const uint64_t power = UINT64_C(1) << bit;
        const uint64_t divisors[] = {power - 1, power, power + 1, -power, next_word() >> bit};
        for (int i = 0; i < 4 * COUNT_OF(divisors); i++) {
            check_division(&rig, i % 2 ? OPCODE_MODULO : OPCODE_FLOOR_DIVIDE,
                           i / 2 % 2 ? TYPE_I32 : TYPE_I64, divisors[i / 4]);
        }
    }
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps_beside_and_over_an_input),
                                       cmocka_unit_test(a_store_spoils_no_value_that_was_read),
                                       cmocka_unit_test(local_arrays_carry_values_between_stages),
                                       cmocka_unit_test(sums_are_pairwise_in_every_direction),
                                       cmocka_unit_test(gathers_and_shifts),
                                       cmocka_unit_test(dividing_by_a_reciprocal_is_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
