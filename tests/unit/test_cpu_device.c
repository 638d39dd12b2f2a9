// The CPU device around its kernels: the pool, fences, plans, float modes and failures.
#include "base/clock.h"
#include "base/thread.h"
#include "cpu/layout.h"
#include "cpu_rig.h"
#include "device/cpu/pool.h"

#include <fenv.h>
#include <stdatomic.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { WORKERS = 5, MOST_TASKS = 70, LENGTH = 1 << 19 };

typedef struct Tally {
    int runs[MOST_TASKS];
    atomic_int inside[WORKERS];
    atomic_int arrived, faults;
} Tally;

static void count_task(void *context, int worker, int64_t task) {
    Tally *tally = context;
    tally->faults += tally->inside[worker]++ != 0;
    tally->runs[task]++;
    tally->inside[worker]--;
}

TEST(a_pool_runs_each_task_once) {
    Error error = {0};
    Pool *pool = pool_create(WORKERS, &error);
    assert_non_null(pool);
    for (int job = 0; job < 3000; job++) {
        Tally tally = {0};
        int tasks = job % MOST_TASKS + 1;
        pool_run(pool, count_task, &tally, tasks);
        for (int task = 0; task < MOST_TASKS; task++) {
            assert_int_equal(tally.runs[task], task < tasks);
        }
        assert_int_equal(tally.faults, 0);
    }
    pool_destroy(pool);
}

// As a driver might leave a thread. New threads inherit it.
static void spoil_float_modes(void) {
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    enum { FLUSH_TO_ZERO = 0x8000, SUBNORMALS_ARE_ZERO = 0x40 };
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO | SUBNORMALS_ARE_ZERO);
#endif
}

// Ends only when every worker has taken a task.
static void meet(void *context, int worker, int64_t task) {
    (void)worker, (void)task;
    Tally *tally = context;
    volatile float tiny = 0x1p-140F;
    tally->faults += tiny * 0x1.000002p100F != 0x1.000002p-40F || 1 + tiny != 1;
    for (tally->arrived++; tally->arrived < WORKERS;) {
        clock_sleep(1e-4);
    }
}

TEST(sleeping_workers_all_wake_with_clean_float_modes) {
    Error error = {0};
    spoil_float_modes();
    Pool *pool = pool_create(WORKERS, &error);
    reset_float_modes();
    assert_non_null(pool);
    for (int job = 0; job < 3; job++) {
        Tally tally = {0};
        clock_sleep(0.01);
        pool_run(pool, meet, &tally, WORKERS);
        assert_int_equal(tally.faults, 0);
    }
    pool_destroy(pool);
}

// X = X * 2 + the moving number, on i32 or on the subnormals with the same bits.
static Op doubling(Rig *rig, Type type, const int32_t *start) {
    View x = dense_view(rig_buffer(rig, start, LENGTH * sizeof *start), type, LENGTH);
    return (Op){.kind = OP_MAP,
                .type = type,
                .rows = 1,
                .cols = LENGTH,
                .out = x,
                .inputs = {x, {0, 0, 0, NO_BUFFER, 0, TYPE_I64}},
                .input_count = 2,
                .code = {3,
                         {{CODE_LOAD, SOURCE_INPUT, 0, 0},
                          {CODE_ADD, SOURCE_INPUT, 0, 0},
                          {CODE_ADD, SOURCE_INPUT, 1, 0}}}};
}

TEST(a_device_opened_with_flush_to_zero_keeps_subnormals) {
    static int32_t bits[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        bits[i] = i;
    }
    spoil_float_modes();
    Rig rig = rig_open(2);
    reset_float_modes();
    Op op = doubling(&rig, TYPE_F32, bits);
    rig_run(&rig, &op, 0);
    rig_read(&rig, op.out.buffer, bits, sizeof bits);
    for (int i = 0; i < LENGTH; i++) {
        assert_int_equal(bits[i], 2 * i);
    }
    rig_close(&rig);
}

TEST(slices_run_in_order_whatever_their_fences) {
    static int32_t values[LENGTH];
    Error error = {0};
    Rig rig = rig_open(3);
    Op op = doubling(&rig, TYPE_I32, values);
    Launch launches[MAX_FENCES];
    int32_t expected = 0;
    for (int i = 0; i < MAX_FENCES; i++) {
        launches[i] = (Launch){&op, 0, 0, 0, LENGTH / BLOCK, {i}, {0}};
        Slice slice = {.buffers = rig.buffers, .launches = &launches[i], .count = 1};
        assert_true(cpu_backend.submit(rig.device, &slice, MAX_FENCES - 1 - i, &error));
        expected = 2 * expected + i;
    }
    FenceState seen = {0};
    while (cpu_backend.poll(rig.device, 0, &seen, &error) && !seen.done) {
        cpu_backend.doze(rig.device, 0, 10);
    }
    for (int fence = 0; fence < MAX_FENCES; fence++) {
        assert_true(cpu_backend.poll(rig.device, fence, &seen, &error));
        assert_true(seen.done && seen.seconds > 0);
    }
    rig_read(&rig, op.out.buffer, values, sizeof values);
    for (int i = 0; i < LENGTH; i++) {
        assert_int_equal(values[i], expected);
    }
    rig_close(&rig);
}

static Op product_of(int64_t rows, int64_t depth, int64_t cols) {
    return (Op){.kind = OP_PRODUCT,
                .type = TYPE_F64,
                .rows = rows,
                .cols = cols,
                .product = {depth, {NO_BUFFER, NO_BUFFER, NO_BUFFER}}};
}

static int planned_variant(Rig *rig, const Op *op, int wish) {
    Error error = {0};
    Plan plan = {0};
    assert_true(cpu_backend.plan(rig->device, op, wish, &plan, &error));
    return plan.variant;
}

TEST(a_wish_beats_the_tuning_which_beats_the_default) {
    Rig rig = rig_open(1);
    Op op = product_of(512, 512, 512);
    int last = rig.device->variant_count[TYPE_F64] - 1;
    assert_string_equal(rig.device->variants[TYPE_F64][last], "portable");
    assert_int_equal(planned_variant(&rig, &op, ANY_VARIANT), 0);
    rig.device->tuned[TYPE_F64] = last;
    assert_int_equal(planned_variant(&rig, &op, ANY_VARIANT), last);
    assert_int_equal(planned_variant(&rig, &op, 0), 0);
    rig_close(&rig);
}

// A result of this size is too costly to work out in a test, so its cut is checked instead.
TEST(tiles_cover_a_wide_and_long_product_in_order) {
    enum { ROWS = 100, DEPTH = 17000, COLS = 20000 };
    static int64_t terms_done[ROWS][COLS / 16];
    const Blocking blocking = {6, 16, 48, 384, 160 << 10};
    const Team team = {4, 1 << 20, 512 << 10};
    Op op = product_of(ROWS, DEPTH, COLS);
    Layout layout = layout_of(&op, 0, &blocking, &team);
    for (int64_t unit = 0; unit < layout.units; unit++) {
        Tile tile = layout_tile(&layout, &op, unit);
        Tile last_beside = layout_tile(&layout, &op, unit + tile.left_in_pass - 1);
        Patch patch = tile.patch;
        assert_true(last_beside.first_term == tile.first_term &&
                    last_beside.strip_col == tile.strip_col);
        assert_in_range(patch.col + patch.width - tile.strip_col, 1, PRODUCT_RUN);
        assert_in_range(tile.first_term % PRODUCT_RUN + tile.terms, 1, PRODUCT_RUN);
        for (int64_t row = patch.row; row < patch.row + patch.height; row++) {
            for (int64_t col = patch.col; col < patch.col + patch.width; col += 16) {
                assert_true(terms_done[row][col / 16] == tile.first_term);
                terms_done[row][col / 16] += tile.terms;
            }
        }
    }
    for (int i = 0; i < ROWS * (COLS / 16); i++) {
        assert_int_equal(terms_done[i % ROWS][i / ROWS], DEPTH);
    }
}

TEST(an_impossible_buffer_is_an_error) {
    Error error = {0};
    Rig rig = rig_open(1);
    assert_null(cpu_backend.allocate(rig.device, INT64_C(1) << 60, &error));
    assert_int_equal(error.cause, CAUSE_NO_MEMORY);
    rig_close(&rig);
}

// No stack of this size can be mapped.
TEST(a_thread_that_cannot_start_is_an_error) {
    static DeviceList list;
    pthread_attr_t usual;
    pthread_attr_t impossible;
    pthread_getattr_default_np(&usual);
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, (size_t)1 << 60);
    pthread_setattr_default_np(&impossible);
    for (int threads = 1; threads <= 3; threads++) {
        Error error = {0};
        assert_true(cpu_backend.list(&list, &error));
        assert_null(cpu_backend.open(&list.devices[0], threads, &error));
        assert_non_null(strstr(error.message, "cannot start a thread"));
    }
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&usual);
    pthread_attr_destroy(&impossible);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_runs_each_task_once),
        cmocka_unit_test(sleeping_workers_all_wake_with_clean_float_modes),
        cmocka_unit_test(a_device_opened_with_flush_to_zero_keeps_subnormals),
        cmocka_unit_test(slices_run_in_order_whatever_their_fences),
        cmocka_unit_test(a_wish_beats_the_tuning_which_beats_the_default),
        cmocka_unit_test(tiles_cover_a_wide_and_long_product_in_order),
        cmocka_unit_test(an_impossible_buffer_is_an_error),
        cmocka_unit_test(a_thread_that_cannot_start_is_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
