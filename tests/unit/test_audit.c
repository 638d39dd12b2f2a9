// Audits catch a host that fakes some trials as often as they say, and never blame it for a fault
// of the validator's own device.
#include "base/log.h"
#include "base/numbers.h"
#include "job/result.h"
#include "lower/lower.h"
#include "unit.h"
#include "validator/audit.h"
#include "validator/detection.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { TRIALS = 20 };

static Error error;
static Workunit *workunit;
static Program program;
static Execution *execution; // holds the arrays of the result
static Archive result;
static Audit audit;

static int compute_result(void **state) {
    (void)state;
    const char text[] = "lockstep 1\ntrials 20 from 7\noutput x = randint(1, 1, 0, 1000)\nend\n";
    static DeviceList list;
    log_set_quiet(true);
    workunit = workunit_parse("job.wu", text, strlen(text), &(WorkunitOptions){0}, &error);
    assert_true(workunit && lower_workunit(workunit, &(LowerOptions){0}, &program, &error));
    assert_true(cpu_backend.list(&list, &error));
    Device *device = device_open(&list.devices[0], 1, &error);
    assert_non_null(device);
    execution = execution_open(&program, device, &default_settings, &error);
    assert_true(execution && execution_advance(execution, NULL, &error) &&
                result_borrow(workunit, &program, execution, &result, &error));
    audit = (Audit){workunit, &program, &result, device, &default_settings, 1, 1e9, NULL};
    return 0;
}

static int free_result(void **state) {
    (void)state;
    archive_free(&result);
    execution_close(execution);
    device_close(audit.device);
    program_free(&program);
    workunit_free(workunit);
    return 0;
}

// Doing it twice undoes it.
static void fake(int first, int count) {
    for (int trial = first; trial < first + count; trial++) {
        ((int64_t *)result.arrays[0].data)[trial] ^= 1;
    }
}

static bool is_caught(int64_t audited) {
    Finding finding;
    audit.most_trials = audited;
    assert_true(audit_run(&audit, &finding, &error));
    assert_true(finding.wrong || finding.coverage.audited_blocks == audited);
    return finding.wrong;
}

TEST(measured_rates_agree_with_the_stated_ones) {
    enum { AUDITS = 400 };
    const double sigmas = 6; // a sound audit fails this test once in 10^7 runs
    const struct {
        int audited, first, wrong;
    } hosts[] = {{1, 10, 10}, {5, 0, 1}, {5, 19, 1}, {3, 16, 4}, {15, 9, 1}, {5, 0, 9}};
    for (int i = 0; i < COUNT_OF(hosts); i++) {
        int caught = 0;
        fake(hosts[i].first, hosts[i].wrong);
        for (int round = 0; round < AUDITS; round++) {
            caught += is_caught(hosts[i].audited);
        }
        fake(hosts[i].first, hosts[i].wrong);
        double stated = detection_chance(TRIALS, hosts[i].audited, hosts[i].wrong);
        printf("%d of %d wrong, %d audited: caught %.3f, stated %.3f\n", hosts[i].wrong, TRIALS,
               hosts[i].audited, (double)caught / AUDITS, stated);
        assert_true(fabs(caught - AUDITS * stated) <=
                    sigmas * sqrt(AUDITS * stated * (1 - stated)));
    }
}

TEST(no_trial_is_drawn_twice) {
    assert_false(is_caught(TRIALS));
    for (int trial = 0; trial < TRIALS; trial++) {
        fake(trial, 1);
        assert_true(is_caught(TRIALS));
        fake(trial, 1);
    }
}

TEST(the_fewest_caught) {
    assert_int_equal(fewest_caught((Coverage){1000, 1, 10, 10}), 258);
    assert_int_equal(fewest_caught((Coverage){20, 1, 19, 19}), 1);
    assert_int_equal(fewest_caught((Coverage){20, 1, 1, 1}), 19);
    assert_int_equal(fewest_caught((Coverage){1, 1, 1, 1}), 1);
    assert_int_equal(fewest_caught((Coverage){UINT32_MAX - 1, 1, 1000000, 1000000}), 12866);
    assert_int_equal(fewest_caught((Coverage){7999, 8, 10, 80}), 257 * 8 + 1);
}

static int bad_reads;

static bool read_unreliably(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                            Error *fault) {
    bool read = cpu_backend.read(device, memory, offset, to, bytes, fault);
    *(char *)to ^= (char)(bad_reads-- > 0);
    return read;
}

TEST(a_passing_fault_of_the_device_is_its_own) {
    Backend unreliable = cpu_backend;
    unreliable.read = read_unreliably;
    bad_reads = 1;
    audit.device->info.backend = &unreliable;
    Finding finding;
    bool judged = audit_run(&audit, &finding, &error);
    audit.device->info.backend = &cpu_backend;
    assert_false(judged);
    assert_int_equal(error.cause, CAUSE_DEVICE_FAULT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measured_rates_agree_with_the_stated_ones),
        cmocka_unit_test(no_trial_is_drawn_twice),
        cmocka_unit_test(the_fewest_caught),
        cmocka_unit_test(a_passing_fault_of_the_device_is_its_own),
    };
    return cmocka_run_group_tests(tests, compute_result, free_result);
}
