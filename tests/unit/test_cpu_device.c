// The CPU device around its kernels: the pool, fences, plans, float modes and failures.
#include "base/clock.h"
#include "base/thread.h"
#include "cpu_rig.h"
#include "device/cpu/products.h"

#include <fenv.h>
#include <pthread.h>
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

// X = X + X + the round of the outermost loop, on i32 or on the subnormals with the same bits.
static const Op *doubling(Sketch *sketch, Rig *rig, Type type, const int32_t *start) {
    sketch_start(sketch, 1, LENGTH, tiling_flat(1, LENGTH, TILE_ELEMENTS));
    const View view = sketch_array(sketch, rig_buffer(rig, start, LENGTH * sizeof *start), type, 1,
                                   LENGTH, false);
    const int x = sketch_load(sketch, view);
    const int round = sketch_leaf(sketch, (Instruction){ACTION_ROUND, TYPE_I64, .depth = 0});
    const int more = sketch_add(sketch, (Instruction){.action = ACTION_CAST, .type = type}, round,
                                NO_OPERAND, NO_OPERAND);
    sketch_store(
        sketch, view,
        sketch_apply(sketch, OPCODE_ADD, type, sketch_apply(sketch, OPCODE_ADD, type, x, x), more));
    return sketch_finish(sketch);
}

TEST(a_device_opened_with_flush_to_zero_keeps_subnormals) {
    static int32_t bits[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        bits[i] = i;
    }
    spoil_float_modes();
    Rig rig = rig_open(2);
    reset_float_modes();
    Sketch sketch;
    rig_run(&rig, doubling(&sketch, &rig, TYPE_F32, bits), 0);
    rig_read(&rig, sketch.buffers[0], bits, sizeof bits);
    for (int i = 0; i < LENGTH; i++) {
        assert_int_equal(bits[i], 2 * i);
    }
    rig_close(&rig);
}

TEST(slices_run_in_order_whatever_their_fences) {
    static int32_t values[LENGTH];
    Error error = {0};
    Rig rig = rig_open(3);
    Sketch sketch;
    const Op *op = doubling(&sketch, &rig, TYPE_I32, values);
    Plan plan = rig_plan(&rig, op, ANY_VARIANT);
    Launch launches[MAX_FENCES];
    int32_t expected = 0;
    for (int i = 0; i < MAX_FENCES; i++) {
        launches[i] = (Launch){op, &plan, 0, 0, plan.steps[0].units, {i}, 1, false};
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
    rig_read(&rig, sketch.buffers[0], values, sizeof values);
    for (int i = 0; i < LENGTH; i++) {
        assert_int_equal(values[i], expected);
    }
    device_discard(rig.device, &plan);
    rig_close(&rig);
}

enum { NARROW = 3, WIDE = 40, MOST_LANES = 43, PASSES = 20 };
enum { REUSED_BUFFER, OTHER_BUFFER, FACTOR_BUFFER };

// Adds the lane's number to each element. A wider result repeats the first.
static Op adding_lanes(Sketch *sketch, int32_t to, int64_t cols, int32_t from, int64_t from_cols) {
    sketch_start(sketch, 1, cols, no_tiles());
    View source = sketch_array(sketch, from, TYPE_I32, 1, from_cols, true);
    source.col_stride = cols == from_cols;
    const int lane = sketch_leaf(sketch, (Instruction){.action = ACTION_LANE, .type = TYPE_I32});
    sketch_store(sketch, sketch_array(sketch, to, TYPE_I32, 1, cols, true),
                 sketch_apply(sketch, OPCODE_ADD, TYPE_I32, sketch_load(sketch, source), lane));
    Op op = *sketch_finish(sketch);
    op.per_lane = true;
    return op;
}

// One buffer holds a narrow array, then a wide one, and then the narrow one again.
static void run_passes(Rig *rig) {
    enum { OPS = 4 };
    Sketch sketches[OPS - 1];
    const Op ops[OPS] = {adding_lanes(&sketches[0], OTHER_BUFFER, NARROW, REUSED_BUFFER, NARROW),
                         adding_lanes(&sketches[1], REUSED_BUFFER, WIDE, OTHER_BUFFER, NARROW),
                         {.kind = OP_PRODUCT,
                          .per_lane = true,
                          .product = {TYPE_I32,
                                      1,
                                      1,
                                      NARROW,
                                      WIDE,
                                      {0, 0, 1, REUSED_BUFFER},
                                      {0, NARROW, 1, FACTOR_BUFFER},
                                      WIDE,
                                      .out = OTHER_BUFFER}},
                         adding_lanes(&sketches[2], REUSED_BUFFER, NARROW, OTHER_BUFFER, NARROW)};
    Plan plans[OPS];
    Launch launches[PASSES * OPS];
    Error error = {0};
    for (int i = 0; i < OPS; i++) {
        plans[i] = rig_plan(rig, &ops[i], ANY_VARIANT);
    }
    for (int i = 0; i < COUNT_OF(launches); i++) {
        const Plan *plan = &plans[i % OPS];
        launches[i] = (Launch){&ops[i % OPS], plan, 0, 0, plan->steps[0].units, {0}, 1, false};
    }
    const Slice slice = {
        .buffers = rig->buffers, .launches = launches, .count = COUNT_OF(launches)};
    assert_true(cpu_backend.submit(rig->device, &slice, 0, &error));
    assert_true(cpu_backend.wait(rig->device, 0, &error));
    for (int i = 0; i < OPS; i++) {
        device_discard(rig->device, &plans[i]);
    }
}

TEST(workers_that_run_ahead_spoil_no_other_lanes) {
    uint32_t start[MOST_LANES * WIDE];
    uint32_t factor[WIDE * NARROW];
    for (int i = 0; i < COUNT_OF(start); i++) {
        factor[i % COUNT_OF(factor)] = i % COUNT_OF(factor) < NARROW ? 3 : 2;
        start[i] = (uint32_t)next_word();
    }
    for (int threads = 1; threads <= WORKERS; threads++) {
        Rig rig = rig_open(threads);
        for (rig.lanes = 1; rig.lanes <= MOST_LANES; rig.lanes++) {
            uint32_t got[MOST_LANES][NARROW];
            rig_buffer(&rig, start, rig.lanes * WIDE * 4);
            rig_buffer(&rig, NULL, rig.lanes * NARROW * 4);
            rig_buffer(&rig, factor, sizeof factor);
            run_passes(&rig);
            rig_read(&rig, REUSED_BUFFER, got, rig.lanes * NARROW * 4);
            for (uint32_t lane = 0; lane < rig.lanes; lane++) {
                uint32_t expected = start[lane * NARROW];
                for (int pass = 0; pass < PASSES; pass++) {
                    expected = (expected + 2 * lane) * (2 * WIDE + 1) + lane;
                }
                assert_int_equal(got[lane][NARROW - 1], expected);
            }
            rig_clear(&rig);
        }
        rig_close(&rig);
    }
}

// Under a sanitizer, this shows that a shared translation lasts as long as its last plan.
TEST(a_plan_outlives_another_of_the_same_kernel) {
    static int32_t values[LENGTH] = {21};
    Error error = {0};
    Rig rig = rig_open(1);
    Sketch sketch;
    const Op *op = doubling(&sketch, &rig, TYPE_I32, values);
    Plan first = rig_plan(&rig, op, ANY_VARIANT);
    Plan second = rig_plan(&rig, op, ANY_VARIANT);
    device_discard(rig.device, &first);
    Launch launch = {op, &second, 0, 0, 1, {0}, 1, false};
    assert_true(cpu_backend.submit(
        rig.device, &(Slice){.buffers = rig.buffers, .launches = &launch, .count = 1}, 0, &error));
    assert_true(cpu_backend.wait(rig.device, 0, &error));
    rig_read(&rig, sketch.buffers[0], values, sizeof *values);
    assert_int_equal(values[0], 42);
    device_discard(rig.device, &second);
    rig_close(&rig);
}

TEST(transfers_and_clearing_touch_only_their_bytes) {
    char text[] = "................";
    Error error = {0};
    Rig rig = rig_open(1);
    Memory *memory = rig.buffers[rig_buffer(&rig, "abcdefghijklmnop", 16)];
    assert_true(cpu_backend.write(rig.device, memory, 6, "XY", 2, &error));
    assert_true(cpu_backend.clear(rig.device, memory, 4, &error));
    assert_true(cpu_backend.read(rig.device, memory, 2, text, 8, &error));
    assert_memory_equal(text, "\0\0efXYij........", sizeof text);
    rig_close(&rig);
}

static Op product_of(int64_t rows, int64_t depth, int64_t cols) {
    return (Op){
        .kind = OP_PRODUCT,
        .product = {.type = TYPE_F64, .count = 1, .rows = rows, .cols = cols, .depth = depth}};
}

static int64_t chosen_lanes(Rig *rig, Op op, int64_t most_lanes) {
    op.per_lane = true;
    return cpu_backend.choose_lanes(
        rig->device, &(Program){.ops = &op,
                                .op_count = 1,
                                .trial_count = most_lanes,
                                .most_lanes = most_lanes,
                                .lane_bytes = op.product.rows * op.product.cols * 8});
}

TEST(batches_are_as_small_as_full_speed_allows) {
    Rig rig = rig_open(2);
    Op large = product_of(512, 512, 512);
    large.product.left_stride = large.product.right_stride = 512 * 512;
    assert_in_range(chosen_lanes(&rig, large, 1000), 1, 2);

    Op cached = product_of(96, 96, 96);
    cached.product.left_stride = cached.product.right_stride = 96 * 96;
    assert_true(chosen_lanes(&rig, cached, 1000) % 2 == 0);

    Op stacked = product_of(1, 512, 512);
    stacked.product.left_stride = 512;
    assert_in_range(chosen_lanes(&rig, stacked, 1000), 64, 1000);
    assert_int_equal(chosen_lanes(&rig, stacked, 5), 5);
    rig_close(&rig);
}

static int planned_variant(Rig *rig, const Op *op, int wish) {
    Plan plan = rig_plan(rig, op, wish);
    const int variant = plan.variant;
    device_discard(rig->device, &plan);
    return variant;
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
    const Routines routines = {.blocking = {6, 16, 48, 384, 160 << 10}};
    const Workers workers = {.count = 4, .workspace_bytes = 1 << 20, .cache_bytes = 512 << 10};
    const Op op = product_of(ROWS, DEPTH, COLS);
    const ProductCut cut = product_cut(&op.product, 0, &routines, &workers);
    for (int64_t unit = 0; unit < cut.units; unit++) {
        ProductTile tile = product_tile(&cut, unit);
        ProductTile last_beside = product_tile(&cut, unit + tile.left_in_pass - 1);
        assert_true(last_beside.first_term == tile.first_term &&
                    last_beside.strip_col == tile.strip_col);
        assert_in_range(tile.col + tile.cols - tile.strip_col, 1, PRODUCT_RUN);
        assert_in_range(tile.first_term % PRODUCT_RUN + tile.terms, 1, PRODUCT_RUN);
        for (int64_t row = tile.row; row < tile.row + tile.rows; row++) {
            for (int64_t col = tile.col; col < tile.col + tile.cols; col += 16) {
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
        cmocka_unit_test(workers_that_run_ahead_spoil_no_other_lanes),
        cmocka_unit_test(a_plan_outlives_another_of_the_same_kernel),
        cmocka_unit_test(transfers_and_clearing_touch_only_their_bytes),
        cmocka_unit_test(batches_are_as_small_as_full_speed_allows),
        cmocka_unit_test(a_wish_beats_the_tuning_which_beats_the_default),
        cmocka_unit_test(tiles_cover_a_wide_and_long_product_in_order),
        cmocka_unit_test(an_impossible_buffer_is_an_error),
        cmocka_unit_test(a_thread_that_cannot_start_is_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
