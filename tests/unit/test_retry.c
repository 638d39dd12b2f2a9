// When a task tries again after a failure, and when it gives up.
#include "base/atomic_file.h"
#include "boinc_wrapper/retry.h"
#include "unit.h"

TEST(a_fault_is_tried_five_times_ever_later) {
    const int delays[] = {30, 60, 120, 240, 0};
    for (int i = 0; i < 5; i++) {
        assert_int_equal(retry_delay("faults", CAUSE_DEVICE_FAULT, 1.0 / 3), delays[i]);
    }
}

TEST(progress_starts_the_count_again) {
    for (int i = 0; i < 50; i++) {
        assert_int_equal(retry_delay("progress", CAUSE_DEVICE_FAULT, i * 1e-12), 30);
    }
}

TEST(waiting_for_memory_does_not_count_against_the_device) {
    for (int i = 0; i < 19; i++) {
        assert_in_range(retry_delay("memory", CAUSE_NO_MEMORY, 0), 60, 3600);
    }
    assert_int_equal(retry_delay("memory", CAUSE_DEVICE_FAULT, 0), 30);
}

TEST(bad_input_and_an_unsuited_device_are_never_tried_again) {
    assert_int_equal(retry_delay("unsuited", CAUSE_UNSUITED, 0), 0);
    assert_int_equal(retry_delay("input", CAUSE_INPUT, 0), 0);
}

TEST(a_damaged_record_counts_as_none) {
    Error error;
    assert_true(file_write("damaged", "{\"format\": 1, \"cou", 18, &error));
    assert_int_equal(retry_delay("damaged", CAUSE_NO_DEVICE, 0), 60);
    assert_int_equal(retry_delay("damaged", CAUSE_NO_DEVICE, 0), 120);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_is_tried_five_times_ever_later),
        cmocka_unit_test(progress_starts_the_count_again),
        cmocka_unit_test(waiting_for_memory_does_not_count_against_the_device),
        cmocka_unit_test(bad_input_and_an_unsuited_device_are_never_tried_again),
        cmocka_unit_test(a_damaged_record_counts_as_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
