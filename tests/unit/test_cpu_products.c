// CPU products against the definition: every type and variant, ragged shapes, all layouts, any cut.
#include "cpu_rig.h"

#include <math.h>

typedef struct Shape {
    int64_t rows, depth, cols;
} Shape;

typedef enum Order { BY_ROWS, BY_COLUMNS, FLIPPED, ORDER_COUNT } Order;

typedef enum Data { ORDINARY, TINY } Data; // products of tiny values are subnormal or -0

typedef enum Owners { LEFT_PER_LANE = 1, RIGHT_PER_LANE = 2, BOTH_PER_LANE = 3 } Owners;

typedef struct Case {
    Shape shape;
    Type type;
    Order left, right;
    Data data;
    bool unlayered; // as for a result too large to have its runs side by side
    Owners owners;
    bool in_kernel; // as an instruction
} Case;

static void *random_elements(Type type, Data data, int64_t count) {
    void *elements = test_malloc((size_t)(count * type_size(type)));
    double scale = data == ORDINARY ? 0x1p-63 : type == TYPE_F32 ? 0x1p-137 : 0x1p-599;
    for (int64_t i = 0; i < count; i++) {
        int64_t word = (int64_t)next_word();
        switch (type) {
        case TYPE_F32: ((float *)elements)[i] = (float)((double)word * scale); break;
        case TYPE_F64: ((double *)elements)[i] = (double)word * scale; break;
        case TYPE_I32: ((int32_t *)elements)[i] = (int32_t)word; break;
        default: ((int64_t *)elements)[i] = word; break;
        }
    }
    return elements;
}

static View ordered_view(int64_t array, int64_t rows, int64_t cols, Order order) {
    View view = order == BY_ROWS      ? (View){0, cols, 1, array}
                : order == BY_COLUMNS ? (View){0, 1, rows, array}
                                      : (View){rows * cols - 1, -cols, -1, array};
    view.row_stride = rows == 1 ? 0 : view.row_stride;
    view.col_stride = cols == 1 ? 0 : view.col_stride;
    return view;
}

static int64_t place(const View *view, int64_t row, int64_t col) {
    return view->offset + row * view->row_stride + col * view->col_stride;
}

#define WRAPPING(a, b, c) ((a) * (b) + (c))

#define DEFINE_ENTRY(name, T, multiply_add)                                                        \
    static void name(const Product *product, const void *left, const void *right, int64_t entry,   \
                     void *to) {                                                                   \
        int64_t lane = entry / product->cols / product->rows;                                      \
        int64_t row = entry / product->cols % product->rows;                                       \
        int64_t col = entry % product->cols;                                                       \
        const T *lefts = (const T *)left + lane * product->left_stride;                            \
        const T *rights = (const T *)right + lane * product->right_stride;                         \
        T total = 0;                                                                               \
        for (int64_t first = 0; first < product->depth; first += 8192) {                           \
            T chain = 0;                                                                           \
            for (int64_t k = first; k < smaller(first + 8192, product->depth); k++) {              \
                chain = multiply_add(lefts[place(&product->left, row, k)],                         \
                                     rights[place(&product->right, k, col)], chain);               \
            }                                                                                      \
            total = first == 0 ? chain : total + chain;                                            \
        }                                                                                          \
        memcpy((char *)to + entry * sizeof total, &total, sizeof total);                           \
    }

DEFINE_ENTRY(entry_f32, float, fmaf)
DEFINE_ENTRY(entry_f64, double, fma)
DEFINE_ENTRY(entry_i32, uint32_t, WRAPPING)
DEFINE_ENTRY(entry_i64, uint64_t, WRAPPING)

static void *plain_product(const Product *product, int64_t entries, const void *left,
                           const void *right) {
    void *result = test_malloc((size_t)(entries * type_size(product->type)));
    for (int64_t entry = 0; entry < entries; entry++) {
        switch (product->type) {
        case TYPE_F32: entry_f32(product, left, right, entry, result); break;
        case TYPE_F64: entry_f64(product, left, right, entry, result); break;
        case TYPE_I32: entry_i32(product, left, right, entry, result); break;
        case TYPE_I64: entry_i64(product, left, right, entry, result); break;
        case TYPE_COUNT: break;
        }
    }
    return result;
}

// Its factors are in the rig's first two buffers.
static Product product_of(Rig *rig, const Case *test) {
    Shape shape = test->shape;
    Product product = {.type = test->type,
                       .count = 1,
                       .rows = shape.rows,
                       .cols = shape.cols,
                       .depth = shape.depth,
                       .left = ordered_view(0, shape.rows, shape.depth, test->left),
                       .right = ordered_view(1, shape.depth, shape.cols, test->right),
                       .left_stride = test->owners & LEFT_PER_LANE ? shape.rows * shape.depth : 0,
                       .right_stride =
                           test->owners & RIGHT_PER_LANE ? shape.depth * shape.cols : 0};
    for (ScratchUse use = 0; use < SCRATCH_COUNT; use++) {
        int64_t bytes = test->unlayered && use == SCRATCH_RUNS
                            ? 0
                            : product_scratch_bytes(&product, rig->lanes, use);
        product.scratch[use] = (Scratch){bytes ? rig_buffer(rig, NULL, bytes) : NO_BUFFER, bytes};
    }
    return product;
}

static const Op *as_kernel(Sketch *sketch, const Product *product) {
    const Type type = product->type;
    sketch_start(sketch, product->rows, product->cols, no_tiles());
    sketch_array(sketch, 0, type, product->rows, product->depth, product->left_stride != 0);
    sketch_array(sketch, 1, type, product->depth, product->cols, product->right_stride != 0);
    const int value = sketch_leaf(
        sketch, (Instruction){ACTION_PRODUCT, type,
                              .product = {product->left, product->right, product->depth}});
    sketch_store(sketch,
                 sketch_array(sketch, product->out, type, product->rows, product->cols, true),
                 value);
    return sketch_finish(sketch);
}

static void *random_factor(Rig *rig, const Case *test, int64_t count, Owners side) {
    count *= test->owners & side ? rig->lanes : 1;
    void *elements = random_elements(test->type, test->data, count);
    rig_buffer(rig, elements, count * type_size(test->type));
    return elements;
}

static void check(Rig *rig, Case test) {
    Shape shape = test.shape;
    int64_t entries = rig->lanes * shape.rows * shape.cols;
    int64_t bytes = entries * type_size(test.type);
    void *left = random_factor(rig, &test, shape.rows * shape.depth, LEFT_PER_LANE);
    void *right = random_factor(rig, &test, shape.depth * shape.cols, RIGHT_PER_LANE);
    void *got = test_malloc((size_t)bytes);
    Op op = {.kind = OP_PRODUCT, .product = product_of(rig, &test)};
    void *expected = plain_product(&op.product, entries, left, right);
    for (int variant = 0; variant < rig->device->variant_count[test.type]; variant++) {
        Sketch sketch;
        memset(got, 0x55, (size_t)bytes);
        op.product.out = rig_buffer(rig, got, bytes);
        rig->launch_units = (int64_t)(next_word() % 3) * 19;
        rig_run(rig, test.in_kernel ? as_kernel(&sketch, &op.product) : &op, variant);
        rig_read(rig, op.product.out, got, bytes);
        if (memcmp(got, expected, (size_t)bytes) != 0) {
            fail_msg("%s %s %d x %d x %d, orders %d and %d, owners %d, differs\n",
                     rig->device->variants[test.type][variant], type_name(test.type),
                     (int)shape.rows, (int)shape.depth, (int)shape.cols, test.left, test.right,
                     test.owners);
        }
    }
    rig_clear(rig);
    test_free(left);
    test_free(right);
    test_free(got);
    test_free(expected);
}

static void check_every_order(const Shape *shapes, int count, int threads, Data data) {
    Rig rig = rig_open(threads);
    for (int i = 0; i < count; i++) {
        for (Type type = 0; type < TYPE_COUNT; type++) {
            for (Order order = 0; order < ORDER_COUNT; order++) {
                check(&rig,
                      (Case){shapes[i], type, order, (order + i) % ORDER_COUNT, .data = data});
            }
        }
    }
    rig_close(&rig);
}

TEST(tiled_products) {
    const Shape shapes[] = {{9, 1, 9},     {12, 16, 64},  {13, 7, 65},   {49, 33, 31},
                            {101, 2, 130}, {17, 777, 23}, {10, 40, 1100}};
    check_every_order(shapes, COUNT_OF(shapes), 1, ORDINARY);
}

TEST(thin_products) {
    const Shape shapes[] = {{1, 1, 1},     {1, 300, 1},   {8, 9, 8},    {1, 131, 47}, {47, 131, 1},
                            {3, 17, 1077}, {1077, 17, 3}, {8, 260, 33}, {33, 260, 8}};
    check_every_order(shapes, COUNT_OF(shapes), 3, ORDINARY);
}

TEST(many_workers_share_a_product) {
    const Shape shapes[] = {{107, 401, 139}};
    check_every_order(shapes, COUNT_OF(shapes), 16, ORDINARY);
}

TEST(the_most_workers_have_room_enough) {
    const Shape shapes[] = {{97, 384, 129}};
    check_every_order(shapes, COUNT_OF(shapes), 1000, ORDINARY);
}

TEST(subnormals_and_negative_zeros_are_kept) {
    const Shape shapes[] = {{11, 3, 19}, {2, 3, 19}, {19, 1, 2}, {50, 20, 70}};
    check_every_order(shapes, COUNT_OF(shapes), 2, TINY);
}

TEST(long_products_are_summed_in_runs) {
    const Shape shapes[] = {{9, 8192, 10}, {10, 8193, 9},  {9, 16384, 9}, {11, 17000, 19},
                            {1, 8193, 1},  {2, 16384, 35}, {35, 17000, 2}};
    Rig rig = rig_open(3);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        for (Type type = 0; type < TYPE_COUNT; type++) {
            check(&rig, (Case){shapes[i], type, BY_ROWS, i % 2, .data = ORDINARY});
            check(&rig, (Case){shapes[i], type, i % 2, BY_ROWS, .unlayered = true});
        }
    }
    rig_close(&rig);
}

TEST(wide_products_go_strip_by_strip) {
    Rig rig = rig_open(2);
    check(&rig, (Case){{50, 3, 17001}, TYPE_F32, BY_ROWS, BY_ROWS, .data = ORDINARY});
    check(&rig, (Case){{9, 400, 8300}, TYPE_I64, BY_ROWS, BY_COLUMNS, .data = ORDINARY});
    rig_close(&rig);
}

static void check_lanes(const Shape *shapes, int count, int64_t lanes, bool in_kernel) {
    Rig rig = rig_open(3);
    rig.lanes = lanes;
    for (int i = 0; i < count; i++) {
        for (Type type = 0; type < TYPE_COUNT; type++) {
            for (Owners owners = LEFT_PER_LANE; owners <= BOTH_PER_LANE; owners++) {
                check(&rig, (Case){shapes[i], type, next_word() % ORDER_COUNT,
                                   next_word() % ORDER_COUNT, .unlayered = next_word() % 2,
                                   .owners = owners, .in_kernel = in_kernel});
            }
        }
    }
    rig_close(&rig);
}

TEST(lanes_are_batched_or_stacked) {
    const Shape shapes[] = {{1, 7, 50},    {50, 7, 1},    {3, 40, 33},
                            {21, 300, 19}, {9, 8200, 10}, {2, 8200, 3}};
    check_lanes(shapes, COUNT_OF(shapes), 11, false);
}

TEST(products_inside_kernels) {
    const Shape shapes[] = {{1, 1, 1},   {1, 70, 1},   {3, 3, 3},   {5, 9, 1},
                            {1, 9, 5},   {8, 8, 8},    {37, 19, 1}, {1, 19, 37},
                            {13, 67, 7}, {32, 32, 32}, {70, 3, 57}};
    check_lanes(shapes, COUNT_OF(shapes), 1, true);
    check_lanes(shapes, COUNT_OF(shapes), 41, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tiled_products),
                                       cmocka_unit_test(thin_products),
                                       cmocka_unit_test(many_workers_share_a_product),
                                       cmocka_unit_test(the_most_workers_have_room_enough),
                                       cmocka_unit_test(subnormals_and_negative_zeros_are_kept),
                                       cmocka_unit_test(long_products_are_summed_in_runs),
                                       cmocka_unit_test(wide_products_go_strip_by_strip),
                                       cmocka_unit_test(lanes_are_batched_or_stacked),
                                       cmocka_unit_test(products_inside_kernels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
