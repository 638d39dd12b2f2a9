// The device that a task asks for, given what the client reserved.
#include "boinc_wrapper/assignment.h"
#include "unit.h"

static const InitData no_gpu = {.present = true, .gpu_number = -1, .gpu_opencl_index = -1};

static DeviceRequest assigned(InitData init, DeviceRequest request) {
    Error error = {0};
    assert_true(assignment_apply(&init, &request, &error));
    return request;
}

TEST(without_init_data_the_options_stand) {
    DeviceRequest request = assigned((InitData){0}, (DeviceRequest){.index = 2, .threads = 3});
    assert_null(request.backend);
    assert_false(request.gpu_assigned || request.gpu_forbidden);
    assert_int_equal(request.index, 2);
    assert_int_equal(request.threads, 3);
}

TEST(a_task_given_no_gpu_uses_none) {
    assert_ptr_equal(assigned(no_gpu, (DeviceRequest){0}).backend, &cpu_backend);
    assert_true(assigned(no_gpu, (DeviceRequest){.backend = &opencl_backend}).gpu_forbidden);

    Error error = {0};
    assert_false(assignment_apply(&no_gpu, &(DeviceRequest){.backend = &cuda_backend}, &error));
    assert_int_equal(error.cause, CAUSE_NO_DEVICE);
}

TEST(the_clients_card_beats_the_option) {
    DeviceRequest request =
        assigned((InitData){true, "NVIDIA", .gpu_number = 2, .gpu_opencl_index = 1},
                 (DeviceRequest){.index = 5});
    assert_true(request.gpu_assigned);
    assert_int_equal(request.vendor, VENDOR_NVIDIA);
    assert_int_equal(request.index, 2);
    assert_int_equal(request.opencl_index, 1);
}

TEST(a_second_platform_of_one_vendor_is_counted_on) {
    DeviceRequest request = assigned(
        (InitData){true, "intel_gpu", .gpu_number = 1, .gpu_opencl_index = 0}, (DeviceRequest){0});
    assert_int_equal(request.vendor, VENDOR_INTEL);
    assert_int_equal(request.opencl_index, 1);
}

TEST(other_vendors_count_by_opencl_index) {
    DeviceRequest request = assigned(
        (InitData){true, "Mesa", .gpu_number = 0, .gpu_opencl_index = 3}, (DeviceRequest){0});
    assert_true(request.gpu_assigned);
    assert_int_equal(request.vendor, VENDOR_OTHER);
    assert_int_equal(request.opencl_index, 3);
}

TEST(the_cpu_by_name_ignores_the_cards_number) {
    DeviceRequest request = assigned((InitData){true, "ATI", .gpu_number = 1},
                                     (DeviceRequest){.backend = &cpu_backend, .index = 1});
    assert_false(request.gpu_assigned);
    assert_int_equal(request.index, 0);
}

TEST(threads_follow_the_reserved_cores) {
    const double cpus[] = {0, 0.05, 1, 2.9, 8};
    const int threads[] = {4, 1, 1, 2, 8};
    for (int i = 0; i < 5; i++) {
        InitData init = no_gpu;
        init.cpus = cpus[i];
        assert_int_equal(assigned(init, (DeviceRequest){.threads = 4}).threads, threads[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_init_data_the_options_stand),
        cmocka_unit_test(a_task_given_no_gpu_uses_none),
        cmocka_unit_test(the_clients_card_beats_the_option),
        cmocka_unit_test(a_second_platform_of_one_vendor_is_counted_on),
        cmocka_unit_test(other_vendors_count_by_opencl_index),
        cmocka_unit_test(the_cpu_by_name_ignores_the_cards_number),
        cmocka_unit_test(threads_follow_the_reserved_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
