// The search for a workload of a given kernel length, and the placing of a chart's labels.
#include "unit.h"

#include "base/numbers.h"
#include "experiment/calibration.h"
#include "experiment/chart.h"
#include "experiment/task.h"

#include <math.h>

// A launch has a fixed cost, and takes no longer until the device is full.
typedef struct Model {
    double launch_seconds, full_size, elements_per_second;
    double longest; // of the launches that were asked for
} Model;

static bool time_on_model(void *context, Load *load, Error *error) {
    (void)error;
    Model *model = context;
    load->kernel_seconds =
        model->launch_seconds + fmax(load->size, model->full_size) / model->elements_per_second;
    model->longest = fmax(model->longest, load->kernel_seconds);
    return true;
}

static double calibrated(Model *model, double length) {
    Load load = {.size = 4096};
    Error error;
    assert_true(calibrate(length, time_on_model, model, &load, &error));
    return load.kernel_seconds;
}

TEST(each_length_is_found_without_a_far_longer_launch) {
    const Model models[] = {{3e-6, 3e5, 1e11, 0}, {8e-6, 1e5, 3e11, 0}, {1e-6, 1, 2e8, 0}};
    const double lengths[] = {10e-6, 100e-6, 1e-3, 10e-3};
    for (int m = 0; m < COUNT_OF(models); m++) {
        for (int l = 0; l < COUNT_OF(lengths); l++) {
            Model model = models[m];
            assert_true(fabs(calibrated(&model, lengths[l]) / lengths[l] - 1) < 0.06);
            assert_true(model.longest < 10 * lengths[l]);
        }
    }
}

TEST(a_slow_launch_is_reported_as_it_is) {
    Model model = {50e-6, 1e4, 1e10, 0};
    assert_true(fabs(calibrated(&model, 10e-6) - 51e-6) < 1e-9);
}

static bool overlap(const Box *a, const Box *b) {
    return a->x < b->x + b->width && b->x < a->x + a->width && a->y < b->y + b->height &&
           b->y < a->y + a->height;
}

TEST(labels_of_crowded_points_cover_no_point_and_no_label) {
    const Box area = {0, 0, 380, 190};
    Label labels[6];
    for (int at = 0; at < COUNT_OF(labels); at++) {
        labels[at] = (Label){.x = 360 - at, .y = 20 + 3 * at, .box = {0, 0, 120, 26}};
    }
    labels_place(labels, COUNT_OF(labels), &area);
    for (const Label *label = labels; label < labels + COUNT_OF(labels); label++) {
        const Box *box = &label->box;
        assert_true(box->x >= 0 && box->x + box->width <= area.width);
        assert_true(box->y >= 0 && box->y + box->height <= area.height);
        for (const Label *other = labels; other < labels + COUNT_OF(labels); other++) {
            assert_false(overlap(box, &(Box){other->x - 5, other->y - 5, 10, 10}));
            assert_false(other != label && overlap(box, &other->box));
        }
    }
}

TEST(the_built_in_workload_is_a_loop_of_equal_kernels_in_little_memory) {
    for (int64_t size = SMALLEST_LOAD; size <= LARGEST_LOAD; size *= 7) {
        Program program;
        Error error;
        Workunit *workunit = built_in_workload((double)size, &program, &error);
        assert_non_null(workunit);
        const Op *loop = program.ops;
        while (loop->kind != OP_LOOP) {
            loop++;
        }
        assert_int_equal(loop->loop.kind, LOOP_FIXED);
        assert_int_equal(program.ops + loop->loop.partner - loop - 1, 2 * loop->loop.stride);
        for (const Op *op = loop + 1; op->kind != OP_END; op++) {
            assert_true(op_work(op) >= (double)size && op_work(op) == op_work(loop + 1));
        }
        assert_true(program.memory_bytes < WORKING_BYTES + (uint64_t)size / 16 + 4096);
        program_free(&program);
        workunit_free(workunit);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_length_is_found_without_a_far_longer_launch),
        cmocka_unit_test(a_slow_launch_is_reported_as_it_is),
        cmocka_unit_test(labels_of_crowded_points_cover_no_point_and_no_label),
        cmocka_unit_test(the_built_in_workload_is_a_loop_of_equal_kernels_in_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
