// CPU products against the definition: every type and variant, ragged shapes, all layouts, any cut.
#include "cpu_rig.h"
#include "workunit/scratch.h"

#include <math.h>

typedef struct Shape {
    int64_t rows, depth, cols;
} Shape;

typedef enum Order { BY_ROWS, BY_COLUMNS, FLIPPED, ORDER_COUNT } Order;

typedef enum Data { ORDINARY, TINY } Data; // products of tiny values are subnormal or -0

typedef struct Case {
    Shape shape;
    Type type;
    Order left, right;
    Data data;
    bool unlayered; // as for a result too large to have its runs side by side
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

static View ordered_view(Rig *rig, const void *data, Type type, int64_t rows, int64_t cols,
                         Order order) {
    View view = dense_view(rig_buffer(rig, data, rows * cols * type_size(type)), type, cols);
    if (order == BY_COLUMNS) {
        view.row_stride = 1;
        view.col_stride = rows;
    } else if (order == FLIPPED) {
        view.offset = rows * cols - 1;
        view.row_stride = -cols;
        view.col_stride = -1;
    }
    return view;
}

static int64_t place(const View *view, int64_t row, int64_t col) {
    return view->offset + row * view->row_stride + col * view->col_stride;
}

#define WRAPPING(a, b, c) ((a) * (b) + (c))

#define DEFINE_ENTRY(name, T, multiply_add)                                                        \
    static void name(const Op *op, const void *left, const void *right, int64_t entry, void *to) { \
        int64_t row = entry / op->cols;                                                            \
        int64_t col = entry % op->cols;                                                            \
        T total = 0;                                                                               \
        for (int64_t first = 0; first < op->product.depth; first += 8192) {                        \
            T chain = 0;                                                                           \
            for (int64_t k = first; k < smaller(first + 8192, op->product.depth); k++) {           \
                chain = multiply_add(((const T *)left)[place(&op->inputs[0], row, k)],             \
                                     ((const T *)right)[place(&op->inputs[1], k, col)], chain);    \
            }                                                                                      \
            total = first == 0 ? chain : total + chain;                                            \
        }                                                                                          \
        memcpy((char *)to + entry * sizeof total, &total, sizeof total);                           \
    }

DEFINE_ENTRY(entry_f32, float, fmaf)
DEFINE_ENTRY(entry_f64, double, fma)
DEFINE_ENTRY(entry_i32, uint32_t, WRAPPING)
DEFINE_ENTRY(entry_i64, uint64_t, WRAPPING)

static void *plain_product(const Op *op, const void *left, const void *right) {
    void *result = test_malloc((size_t)(op->rows * op->cols * type_size(op->type)));
    for (int64_t entry = 0; entry < op->rows * op->cols; entry++) {
        switch (op->type) {
        case TYPE_F32: entry_f32(op, left, right, entry, result); break;
        case TYPE_F64: entry_f64(op, left, right, entry, result); break;
        case TYPE_I32: entry_i32(op, left, right, entry, result); break;
        default: entry_i64(op, left, right, entry, result); break;
        }
    }
    return result;
}

static Op product_op(Rig *rig, const Case *test, const void *left, const void *right) {
    Shape shape = test->shape;
    Op op = {.kind = OP_PRODUCT,
             .type = test->type,
             .rows = shape.rows,
             .cols = shape.cols,
             .inputs = {ordered_view(rig, left, test->type, shape.rows, shape.depth, test->left),
                        ordered_view(rig, right, test->type, shape.depth, shape.cols, test->right)},
             .input_count = 2,
             .product = {.depth = shape.depth}};
    for (Scratch which = 0; which < SCRATCH_COUNT; which++) {
        int64_t bytes =
            test->unlayered && which == SCRATCH_RUNS ? 0 : product_scratch_bytes(&op, which);
        op.product.scratch[which] = bytes ? rig_buffer(rig, NULL, bytes) : NO_BUFFER;
    }
    return op;
}

static void check(Rig *rig, Case test) {
    Shape shape = test.shape;
    int64_t bytes = shape.rows * shape.cols * type_size(test.type);
    void *left = random_elements(test.type, test.data, shape.rows * shape.depth);
    void *right = random_elements(test.type, test.data, shape.depth * shape.cols);
    void *got = test_malloc((size_t)bytes);
    Op op = product_op(rig, &test, left, right);
    void *expected = plain_product(&op, left, right);
    for (int variant = 0; variant < rig->device->variant_count[test.type]; variant++) {
        memset(got, 0x55, (size_t)bytes);
        op.out = dense_view(rig_buffer(rig, got, bytes), test.type, shape.cols);
        rig->launch_units = (int64_t)(next_word() % 3) * 19;
        rig_run(rig, &op, variant);
        rig_read(rig, op.out.buffer, got, bytes);
        if (memcmp(got, expected, (size_t)bytes) != 0) {
            fail_msg("%s %s %d x %d x %d, orders %d and %d, differs\n",
                     rig->device->variants[test.type][variant], type_name(test.type),
                     (int)shape.rows, (int)shape.depth, (int)shape.cols, test.left, test.right);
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
                check(&rig, (Case){shapes[i], type, order, (order + i) % ORDER_COUNT, data, false});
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
            check(&rig, (Case){shapes[i], type, BY_ROWS, i % 2, ORDINARY, false});
            check(&rig, (Case){shapes[i], type, i % 2, BY_ROWS, ORDINARY, true});
        }
    }
    rig_close(&rig);
}

TEST(wide_products_go_strip_by_strip) {
    Rig rig = rig_open(2);
    check(&rig, (Case){{50, 3, 17001}, TYPE_F32, BY_ROWS, BY_ROWS, ORDINARY, false});
    check(&rig, (Case){{9, 400, 8300}, TYPE_I64, BY_ROWS, BY_COLUMNS, ORDINARY, false});
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tiled_products),
                                       cmocka_unit_test(thin_products),
                                       cmocka_unit_test(many_workers_share_a_product),
                                       cmocka_unit_test(the_most_workers_have_room_enough),
                                       cmocka_unit_test(subnormals_and_negative_zeros_are_kept),
                                       cmocka_unit_test(long_products_are_summed_in_runs),
                                       cmocka_unit_test(wide_products_go_strip_by_strip)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
