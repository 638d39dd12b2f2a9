// The CUDA back end's host code, on a mock driver that checks its calls. It needs no nvcc.
#include "base/numbers.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"
#include "driver_faults.h"

#include <stdlib.h>

// In place of the build's own, which may have no images.
const int embedded_cuda_version = 13000;
const int embedded_cuda_targets[] = {75, 80, 90, 120, 0};
const Embedded embedded_files[] = {{NULL, "an image"}};

static const char LOOPS[] = "lockstep 1\n"
                            "A = f32([[1, 2], [3, 4]])\n"
                            "repeat 40 as i\n"
                            "B = normal(80, 80, f32) + f32(i) + A[0, 0]\n"
                            "output total = sum(B @ B)\n"
                            "end\n";

static const char PRODUCTS[] = "lockstep 1\n"
                               "A = uniform(300, 300) * 9\n"
                               "output a = f32(A) @ f32(A)\n"
                               "output b = A @ A\n"
                               "output c = i32(A) @ i32(A)\n"
                               "output d = i64(A) @ i64(A)\n";

// Calls on the way out, where the result is safe and nothing more can be done.
#define CLOSING_CALLS "Destroy", "Free", "Unload", "Release", "CtxSetCurrent", "StreamSynchronize"

static void fail_each_call_with(SyncMode mode, double queue_seconds) {
    static const char *const harmless[] = {CLOSING_CALLS, NULL};
    Trial trial;
    trial_open(&trial, &cuda_backend, LOOPS);
    trial.settings.sync = mode;
    trial.settings.queue_seconds = queue_seconds;
    mock = (Mock){0};
    assert_true(trial_run(&trial, &(Error){0}));
    assert_true(fail_each_call(&trial, trial.checksum, harmless, keep_cache) > 200);
    trial_close(&trial);
}

TEST(a_fault_at_any_driver_call_is_reported_and_leaks_nothing) {
    fail_each_call_with(SYNC_SPIN, default_settings.queue_seconds);
}

TEST(likewise_with_no_queue) {
    fail_each_call_with(SYNC_DRIVER, 0);
}

TEST(recurring_slices_are_replayed_and_every_launch_arrives) {
    Trial trial;
    Error error = {0};
    trial_open(
        &trial, &cuda_backend,
        "lockstep 1\nA = uniform(80, 80)\nrepeat 100000\nA = A @ A + 1\nend\noutput a = A\n");
    trial.settings.sync = SYNC_SPIN;
    mock = (Mock){.fail_call = "cuLaunchKernel"}; // only counts them
    assert_true(trial_run(&trial, &error));
    assert_int_equal(mock.launches, trial.statistics.launches);
    assert_in_range(mock.launches, 200000, 200010);
    assert_in_range(mock.calls, 1, 20000);
    trial_close(&trial);
}

static void run_each_variant(Trial *trial, const Device *offered, Type type) {
    for (int i = 0; i < offered->variant_count[type]; i++) {
        Error error = {0};
        trial->settings.variant = offered->variants[type][i];
        assert_true(trial_run(trial, &error));
    }
}

static bool offers(const Device *device, Type type, const char *family) {
    for (int i = 0; i < device->variant_count[type]; i++) {
        if (strstr(device->variants[type][i], family)) {
            return true;
        }
    }
    return false;
}

TEST(every_card_gets_kernels_that_fit_it) {
    static const struct {
        const char *generation, *f32, *i32;
        bool f64_on_tensor_cores;
    } cards[] = {{"75", "tiled", "turing", false}, {"80", "staged", "limbs", true},
                 {"86", "staged", "limbs", false}, {"89", "staged", "limbs", false},
                 {"90", "staged", "limbs", true},  {"120", "staged", "limbs", false}};
    Trial trial;
    trial_open(&trial, &cuda_backend, PRODUCTS);
    trial.settings.sync = SYNC_SPIN;
    for (int i = 0; i < COUNT_OF(cards); i++) {
        Error error = {0};
        mock = (Mock){0};
        setenv("MOCK_CUDA_GENERATION", cards[i].generation, true);
        Device *device = open_first_device(&cuda_backend, 0, &error);
        assert_non_null(device);
        Device offered = *device; // NOLINT(clang-analyzer-core.NullDereference): asserted
        device_close(device);
        assert_true(offers(&offered, TYPE_F32, cards[i].f32));
        assert_true(offers(&offered, TYPE_I32, cards[i].i32));
        assert_int_equal(offers(&offered, TYPE_F64, "tensor"), cards[i].f64_on_tensor_cores);
        for (Type type = 0; type < TYPE_COUNT; type++) {
            assert_true(offered.variant_count[type] > 0);
            run_each_variant(&trial, &offered, type);
        }
    }
    unsetenv("MOCK_CUDA_GENERATION");
    trial_close(&trial);
}

static const char *variant_for(const char *text) {
    Trial trial;
    trial_open(&trial, &cuda_backend, text);
    mock = (Mock){0};
    Device *device = open_first_device(&cuda_backend, 0, &(Error){0});
    const char *name = "none";
    for (int32_t i = 0; device && i < trial.program.op_count; i++) {
        if (trial.program.ops[i].kind == OP_PRODUCT) {
            const Product product = product_for_lanes(&trial.program.ops[i].product, 1);
            name = device->variants[TYPE_F32][variant_choose((Gpu *)device, &product)];
        }
    }
    device_close(device);
    trial_close(&trial);
    return name;
}

#define PRODUCT_OF(rows, cols)                                                                     \
    "lockstep 1\noutput c = normal(" #rows ", 2000, f32) @ normal(2000, " #cols ", f32)\n"

TEST(the_narrowest_tile_is_only_for_tall_narrow_products) {
    assert_string_equal(variant_for(PRODUCT_OF(30000, 16)), "staged-32x16");
    assert_string_equal(variant_for(PRODUCT_OF(640, 16)), "staged-32x32");
    assert_string_equal(variant_for(PRODUCT_OF(128, 128)), "staged-32x32");
}

// Residues take four steps for each band, and the tiles of i64 one or two in all.
static long launches_of_i64_product(Mock start, const char *memory) {
    Trial trial;
    trial_open(&trial, &cuda_backend,
               "lockstep 1\nA = randint(999, 999, 0, 9)\noutput a = A @ A\n");
    trial.settings.sync = SYNC_SPIN;
    trial.settings.kernel_seconds = 1e9;
    mock = start;
    setenv("MOCK_CUDA_MEMORY", memory, true);
    assert_true(trial_run(&trial, &(Error){0}));
    unsetenv("MOCK_CUDA_MEMORY");
    trial_close(&trial);
    return mock.launches;
}

TEST(a_product_does_without_its_spare_where_memory_is_short) {
    const long by_residues =
        launches_of_i64_product((Mock){.fail_call = "cuMemAlloc"}, "1000000000");
    const Mock last_fails = {
        .fail_call = "cuMemAlloc", .fail_at = mock.calls, .lacks_memory = true};
    const long on_a_full_card = launches_of_i64_product(last_fails, "1000000000");
    assert_string_equal(mock.failed, "cuMemAlloc");
    assert_true(on_a_full_card < by_residues);
    assert_int_equal(launches_of_i64_product((Mock){0}, "100000000"), on_a_full_card);
}

int main(void) {
    setenv("LOCKSTEP_CACHE", "cache", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_at_any_driver_call_is_reported_and_leaks_nothing),
        cmocka_unit_test(likewise_with_no_queue),
        cmocka_unit_test(recurring_slices_are_replayed_and_every_launch_arrives),
        cmocka_unit_test(every_card_gets_kernels_that_fit_it),
        cmocka_unit_test(the_narrowest_tile_is_only_for_tall_narrow_products),
        cmocka_unit_test(a_product_does_without_its_spare_where_memory_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
