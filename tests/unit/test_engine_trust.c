// What stands between a device and its first use: the known answers, the test of each generated
// kernel, and the host's share of cold code. The device is the CPU's under another name.
#include "base/numbers.h"
#include "base/text.h"
#include "engine/selftest.h"
#include "lower/lower.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// How the device miscomputes the f32 arrays that a kernel has written.
typedef enum Lie {
    NO_LIE,
    FLUSHES_SUBNORMALS,
    FLUSHES_TOTALS,
    LOSES_NANS,
    DROPS_LAST_UNIT,
    DROPS_A_ROUND
} Lie;

static Backend guest;
static Device *device;
static Lie lie;
static int kernel_launches;
static Workunit *workunit;
static Program program;
static Error error;

static void spoil(const Slice *slice, const Launch *launch) {
    const Kernel *kernel = launch->op->kernel;
    for (int32_t i = 0; i < kernel->buffer_count; i++) {
        const KernelArray *array = &kernel->arrays[i];
        float *values = cpu_backend.host_address(slice->buffers[launch->op->buffers[i]]);
        const int64_t count = array_length(array) * (array->per_lane ? launch->plan->lanes : 1);
        for (int64_t at = 0; array->written && array->type == TYPE_F32 && at < count; at++) {
            int kind = fpclassify(values[at]);
            if (kind == (lie == LOSES_NANS ? FP_NAN : FP_SUBNORMAL) &&
                (lie != FLUSHES_TOTALS || count == 1)) {
                values[at] = 0;
            }
        }
    }
}

// Runs the slice to its end at once, so that it can be changed before and after.
static bool submit(Device *cpu, const Slice *slice, int fence, Error *failure) {
    static Launch launches[2];
    static Slice changed;
    kernel_launches += slice->launches->op->kind == OP_KERNEL ? slice->count : 0;
    if (lie == NO_LIE) {
        return cpu_backend.submit(cpu, slice, fence, failure);
    }
    assert_in_range(slice->count, 1, COUNT_OF(launches));
    changed = *slice;
    changed.launches = memcpy(launches, slice->launches, sizeof(Launch) * (size_t)slice->count);
    changed.count -= lie == DROPS_LAST_UNIT && slice->count > 1;
    launches[0].round_count -= lie == DROPS_A_ROUND && launches[0].round_count > 1;
    bool ran =
        cpu_backend.submit(cpu, &changed, fence, failure) && cpu_backend.wait(cpu, fence, failure);
    if (lie == FLUSHES_SUBNORMALS || lie == FLUSHES_TOTALS || lie == LOSES_NANS) {
        spoil(slice, launches);
    }
    return ran;
}

static int open_guest(void **state) {
    (void)state;
    static DeviceList list;
    guest = cpu_backend;
    guest.submit = submit;
    guest.host_address = NULL;
    lie = NO_LIE;
    kernel_launches = 0;
    unsetenv("LOCKSTEP_COMPILE_ALL");
    assert_true(cpu_backend.list(&list, &error));
    device = device_open(&list.devices[0], 1, &error);
    assert_non_null(device);
    device->info.backend = &guest;
    return 0;
}

static void unload(void) {
    program_free(&program);
    workunit_free(workunit);
    program = (Program){0};
    workunit = NULL;
}

static int close_guest(void **state) {
    (void)state;
    unload();
    device_close(device);
    return 0;
}

static void load(const char *text, bool unfused) {
    unload();
    workunit = workunit_parse("job.wu", text, strlen(text), &(WorkunitOptions){0}, &error);
    if (!workunit ||
        !lower_workunit(workunit, &(LowerOptions){.unfused = unfused}, &program, &error)) {
        fail_msg("%s\n", error.message);
    }
}

static bool opens(void) {
    Execution *execution = execution_open(&program, device, &default_settings, &error);
    execution_close(execution);
    return execution != NULL;
}

static uint32_t checksum_on(const Backend *backend) {
    uint32_t crc = 0;
    Settings settings = default_settings;
    settings.lanes = 4;
    device->info.backend = backend;
    kernel_launches = 0;
    Execution *execution = execution_open(&program, device, &settings, &error);
    assert_true(execution && execution_advance(execution, NULL, &error) &&
                checksum_outputs(execution, &program, &crc, &error));
    execution_close(execution);
    return crc;
}

static const char SCALAR_LOOP[] = "lockstep 1\ntrials 100\nx = uniform(1, 1, f32)\n"
                                  "repeat 100000000\nx = -x * 0.75\nend\noutput y = x\nend\n";
static const char LARGE_MAP[] = "lockstep 1\nX = uniform(700, 301, f32)\n"
                                "repeat 9\nX = flipud(X) * 0.5\nend\noutput y = X\n";

TEST(a_wrong_kernel_is_caught_before_any_work) {
    const struct {
        const char *text;
        Lie lie;
    } cases[] = {{SCALAR_LOOP, FLUSHES_SUBNORMALS},
                 {SCALAR_LOOP, LOSES_NANS},
                 {SCALAR_LOOP, DROPS_A_ROUND},
                 {LARGE_MAP, FLUSHES_SUBNORMALS},
                 {LARGE_MAP, DROPS_LAST_UNIT}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        load(cases[i].text, false);
        lie = cases[i].lie;
        device->verified_count = 0;
        assert_false(opens());
        assert_int_equal(error.cause, CAUSE_DEVICE_FAULT);
        assert_non_null(strstr(error.message, "failed its self-test"));
    }
}

TEST(a_kernel_is_tested_once_for_each_open_device) {
    load(LARGE_MAP, false);
    assert_true(opens() && kernel_launches > 0 && device->self_test_seconds > 0);
    kernel_launches = 0;
    assert_true(opens());
    assert_int_equal(kernel_launches, 0);
}

TEST(the_known_answers_hold) {
    device->info.backend = &cpu_backend;
    if (!self_test(device, NULL, &default_settings, &error)) {
        fail_msg("%s\n", error.message);
    }
}

TEST(the_known_answers_have_a_subnormal_total) {
    load(SCALAR_LOOP, false);
    assert_true(self_test(device, &program, &default_settings, &error)); // trusts the kernels
    lie = FLUSHES_TOTALS;
    assert_false(self_test(device, &program, &default_settings, &error));
    assert_non_null(strstr(error.message, "wrong answer for element-wise arithmetic in f32"));
}

static uint32_t product_checksum(const ProductAnswer *answer, Type type, unsigned layout) {
    SampleProduct sample;
    Settings settings = default_settings;
    settings.lanes = answer->shape.count;
    uint32_t crc = 0;
    assert_true(sample_product_create(&sample, type, answer->shape, layout, true, &error));
    Execution *execution = execution_open(&sample.program, device, &settings, &error);
    assert_true(execution && execution_advance(execution, NULL, &error) &&
                checksum_outputs(execution, &sample.program, &crc, &error));
    execution_close(execution);
    sample_product_free(&sample);
    return crc;
}

TEST(a_products_layout_does_not_change_its_known_answer) {
    for (int i = 0; i < PRODUCT_ANSWER_COUNT; i++) {
        for (unsigned layout = 1; layout < LAYOUT_COMBINATIONS; layout++) {
            const Type type =
                (i + layout) % (product_answers[i].shape.fixed ? TYPE_I32 : TYPE_COUNT);
            assert_int_equal(product_checksum(&product_answers[i], type, layout),
                             product_answers[i].checksums[type]);
        }
    }
}

// Unfused, each of its 40 factors makes a kernel of its own. The product and the long loop stay on
// the device, and exchange values with the host.
static char *source_of_many_kernels(void) {
    char *text = format_text(&error, "lockstep 1\ntrials 3\nX = uniform(6, 6)\nrepeat 2 as i\n");
    for (int i = 0; i < 40; i++) {
        char *longer = format_text(&error, "%sX = X * 1.0%d\n%s", text, i + 1,
                                   i % 16 == 5 ? "X = X @ X / 3\n" : "");
        free(text);
        text = longer;
    }
    char *whole = format_text(&error,
                              "%soutput inner = X + f64(i)\nend\n"
                              "repeat 1000\nX = sqrt(X)\nend\noutput last = X\nend\n",
                              text);
    free(text);
    return whole;
}

TEST(cold_code_runs_on_the_host_and_gives_the_same_bits) {
    char *text = source_of_many_kernels();
    load(text, true);
    free(text);
    const uint32_t expected = checksum_on(&cpu_backend);
    assert_int_equal(checksum_on(&guest), expected);
    assert_in_range(device->verified_count, 1, 4);

    setenv("LOCKSTEP_COMPILE_ALL", "1", 1);
    assert_int_equal(checksum_on(&guest), expected);
    assert_true(device->verified_count > 40);
}

#define ON_GUEST(test) cmocka_unit_test_setup_teardown(test, open_guest, close_guest)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_GUEST(a_wrong_kernel_is_caught_before_any_work),
        ON_GUEST(a_kernel_is_tested_once_for_each_open_device),
        ON_GUEST(the_known_answers_hold),
        ON_GUEST(the_known_answers_have_a_subnormal_total),
        ON_GUEST(a_products_layout_does_not_change_its_known_answer),
        ON_GUEST(cold_code_runs_on_the_host_and_gives_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
