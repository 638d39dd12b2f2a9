// What lowering makes of typical work: how many passes, how much memory, and what a checkpoint
// holds.
#include "language/workunit.h"
#include "program_rules.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Workunit *workunit;
static Program program;

static int release(void **state) {
    (void)state;
    program_free(&program);
    workunit_free(workunit);
    workunit = NULL;
    return 0;
}

// The body's first line is statement 1.
static void lower(const char *body) {
    release(NULL);
    char text[1024];
    int length = snprintf(text, sizeof text, "lockstep 1\n%s\n", body);
    Error error = {0};
    workunit = workunit_parse("test.wu", text, (size_t)length, &(WorkunitOptions){0}, &error);
    if (!workunit || !workunit_lower(workunit, &program, &error)) {
        fail_msg("%s\n", error.message);
    }
    const char *broken = judge_program(&program);
    if (broken) {
        fail_msg("%s\n", broken);
    }
}

static const Op *first_op(int statement) {
    return &program.ops[program.statements[statement].first_op];
}

// A letter for each operation of a statement: map, reduce, product, draw or gather.
static const char *kinds(int statement) {
    static char letters[32];
    int count = 0;
    for (int32_t i = 0; i < program.op_count; i++) {
        if (program.ops[i].statement == statement) {
            letters[count++] = "mrpdg[]"[program.ops[i].kind];
        }
    }
    letters[count] = '\0';
    return letters;
}

static bool has_opcode(const Op *op, Opcode opcode) {
    for (int i = 0; i < op->code.length; i++) {
        if (op->code.instructions[i].opcode == opcode) {
            return true;
        }
    }
    return false;
}

// The memory, in 1000 x 1000 matrices of 4-byte elements, after rounding off small buffers.
static int matrices(void) {
    return (int)((program.memory_bytes - WORKING_BYTES + 3900000) / 4000000);
}

static const char *live_before(int statement) {
    static char names[32];
    int count = 0;
    for (int32_t i = 0; i < program.variable_count; i++) {
        const Variable *variable = &program.variables[i];
        if (variable->first_statement <= statement && statement <= variable->last_statement) {
            names[count++] = variable->name[0];
        }
    }
    names[count] = '\0';
    return names;
}

#define TWO_MATRICES "A = uniform(1000, 1000, f32)\nB = uniform(1000, 1000, f32)\n"

TEST(elementwise_work_is_one_pass) {
    lower(TWO_MATRICES "C = 2 * A - B\n"
                       "D = where(A < B.T, flipud(A) * A, (B - 1) * (A + 1))\n"
                       "E = (A + B)[1:, :-1].T + f32(row_index(999, 1))");
    assert_string_equal(kinds(3), "m");
    assert_string_equal(kinds(4), "m");
    assert_string_equal(kinds(5), "m");
    assert_int_equal(first_op(3)->code.length, 3);
}

TEST(a_reduction_runs_its_operand_in_the_first_pass) {
    lower("A = randint(1000, 1000, 0, 9, i32)\noutput x = sum(where(A % 2 == 0, A // 8, 0))");
    assert_string_equal(kinds(2), "rr");
    assert_int_equal(first_op(2)->input_count, 1);
    assert_true(has_opcode(first_op(2), CODE_MASK) && has_opcode(first_op(2), CODE_SHIFT_RIGHT));
    assert_int_equal(matrices(), 1);
}

TEST(other_divisors_divide) {
    lower("A = [7]\nx = A % 6 + A // -4 + A // (0 * A)");
    assert_true(has_opcode(first_op(2), CODE_MODULO) && has_opcode(first_op(2), CODE_DIVIDE));
    assert_false(has_opcode(first_op(2), CODE_MASK) || has_opcode(first_op(2), CODE_SHIFT_RIGHT));
}

TEST(reductions_read_along_memory) {
    lower(TWO_MATRICES "x = sum(A.T, axis=1)\ny = sum(A.T)\nz = sum(A[:, 0], axis=0)");
    assert_int_equal(first_op(3)->direction, ACROSS_ROWS);
    assert_int_equal(first_op(3)->inputs[0].col_stride, 1);
    assert_int_equal(first_op(4)->inputs[0].col_stride, 1000); // its order fixes its bits
    assert_int_equal(first_op(5)->direction, ACROSS_ALL);
}

TEST(a_broadcast_operand_is_worked_out_once) {
    lower(TWO_MATRICES "C = A * exp(B[0, :])");
    assert_string_equal(kinds(3), "mm");
    assert_int_equal(first_op(3)->rows, 1);
}

TEST(products_read_views) {
    lower(TWO_MATRICES "C = A @ A.T\nD = flipud(A)[2:, :] @ reshape(B, 500, 2000).T[:1000, :]\n"
                       "output e = A.T @ B");
    assert_string_equal(kinds(3), "p");
    assert_int_equal(first_op(3)->inputs[0].buffer, first_op(3)->inputs[1].buffer);
    assert_string_equal(kinds(4), "p");
    assert_string_equal(kinds(5), "p");
}

TEST(a_sum_of_two_matrices_needs_no_third) {
    lower("A = randint(15000, 15000, 0, 9, i32)\nB = randint(15000, 15000, 0, 9, i32)\n"
          "C = A + B\noutput total = sum(C)");
    assert_in_range(program.memory_bytes - WORKING_BYTES, 1800000000, 1801000000);
    assert_true(first_op(3)->overwrites);
}

TEST(buffers_are_reused) {
    lower(TWO_MATRICES
          "s = sum(A.T * B)\nC = A.T + s\nD = C.T * s\nE = D.T\noutput x = sum(E) + s");
    assert_int_equal(matrices(), 2);
}

TEST(memory_does_not_grow_with_trials) {
    lower("trials 1000\nA = uniform(1000, 1000, f32)\noutput x = sum(A)\nend");
    assert_int_equal(matrices(), 1);
    assert_int_equal(program.output_bytes, 4000);
}

TEST(carried_variables_are_copied_only_where_they_must_be) {
    lower(TWO_MATRICES "X = A\nrepeat 9\n"
                       "X = 2 * X - B\nend\nrepeat 9\n"
                       "Y = X @ B\nX = Y @ B\nend\nrepeat 9\n"
                       "X = X @ B\nend\nrepeat 9\n"
                       "X = X.T\nend");
    assert_string_equal(kinds(3), "");
    assert_string_equal(kinds(5), "m");
    assert_string_equal(kinds(9), "p");
    assert_false(first_op(9)->overwrites);
    assert_string_equal(kinds(12), "pm");
    assert_string_equal(kinds(15), "mm");
}

TEST(only_a_short_product_overwrites) {
    lower("A = ones(2000, 2000)\nv = ones(2000, 1)\nrepeat 9\n"
          "v = A @ (v + 1)\nA = (A + 1) @ (A + 2)\nend");
    assert_string_equal(kinds(4), "mp");
    assert_string_equal(kinds(5), "mmpm");
}

TEST(checkpoints_hold_what_the_source_keeps_alive) {
    lower("k = 3\nP = [1.0]\nA = P + 1\nX = A * k\nU = X\n" // statements 1 to 5
          "repeat 2\nY = X + A\nZ = Y * rows(U)\nX = Z + P\nW = Z\nend\n"
          "output w = W");
    assert_string_equal(live_before(3), "");
    assert_string_equal(live_before(6), "AX");
    assert_string_equal(live_before(7), "AX");
    assert_string_equal(live_before(8), "AY");
    assert_string_equal(live_before(10), "AZX");
    assert_string_equal(live_before(11), "AXW");
    assert_string_equal(live_before(12), "W");
    assert_int_equal(program.variable_bytes, 24);
}

TEST(draws_are_counted_through_loops) {
    lower("a = uniform(1, 1)\nrepeat 3\nrepeat 5\nb = uniform(1, 1) + normal(1, 1)\nend\n"
          "c = uniform(1, 1)\nend\nd = uniform(1, 1)\ntrials 2\ne = uniform(1, 1)\nend");
    const int64_t rounds[MAX_LOOP_DEPTH] = {2, 4};
    const int expected[][2] = {{4, 1 + 2 * 11 + 4 * 2}, {6, 1 + 2 * 11 + 10}, {8, 34}, {10, 0}};
    for (int i = 0; i < COUNT_OF(expected); i++) {
        const Affine *before = &program.affines[program.statements[expected[i][0]].draws];
        assert_int_equal(affine_value(before, rounds, 0), expected[i][1]);
    }
}

TEST(flops_and_needs_follow_the_work) {
    lower("A = ones(30, 20, i32)\nB = A.T @ A\ntrials 5\nrepeat 3\nC = A @ B\nend\nend");
    assert_true(program.trial_flops == 3 * 2 * 30 * 20 * 20);
    assert_true(program.flops == 2 * 20 * 20 * 30 + 5 * program.trial_flops);
    assert_int_equal(program.needs, 0);
    lower("output x = ones(2, 2, f32) * sqrt(0.5) + f32(1 / 3)");
    assert_int_equal(program.needs, ABILITY_F32_SUBNORMALS);
    lower("output x = f32([0.5]) / 3");
    assert_int_equal(program.needs, ABILITY_F64 | ABILITY_F32_SUBNORMALS | ABILITY_F32_DIVISION);
}

TEST(another_trial_range_is_checked) {
    lower("trials 4\noutput x = 1\nend");
    program_free(&program);
    Error error = {0};
    assert_false(workunit_lower_trials(workunit, 4294967294, 2, &program, &error));
    assert_int_equal(error.cause, CAUSE_INPUT);
    assert_true(workunit_lower_trials(workunit, 4294967293, 2, &program, &error));
    assert_int_equal(program.outputs[0].shape[0], 2);
}

static char *part_of(const char *text, const char *setting) {
    Error error = {0};
    release(NULL);
    workunit = workunit_parse("test.wu", text, strlen(text),
                              &(WorkunitOptions){.settings = &setting, .setting_count = 1}, &error);
    assert_non_null(workunit);
    return workunit_part_text(workunit, 6, 2, (const char *[]){"input-0.csv", "input-0.csv"},
                              &error);
}

TEST(a_part_keeps_the_statements_and_the_digest) {
    FILE *file = fopen("table.csv", "w");
    assert_true(file && fputs("1,2\n", file) >= 0 && fclose(file) == 0);
    char *part = part_of("lockstep 1\r\nparam f = \"table.csv\"  # data\r\nparam x = 1 / 3\r\n"
                         "param y = 2 * x\r\nA = load(f) + load(\"table.csv\")\r\n"
                         "trials(cols(A) * 9)as t\r\nend",
                         "x=-1");
    assert_string_equal(part, "lockstep 1\nparam f = \"\"\nparam x = -1.0\nparam y = -2.0\n"
                              "A = load(\"input-0.csv\") + load(\"input-0.csv\")\n"
                              "trials 2 from 6 as t\nend\n");
    assert_int_equal(rename("table.csv", "input-0.csv"), 0);
    Error error = {0};
    Workunit *again = workunit_parse("part.wu", part, strlen(part), &(WorkunitOptions){0}, &error);
    assert_non_null(again);
    assert_string_equal(workunit_digest(again), workunit_digest(workunit));
    workunit_free(again);
    free(part);
    remove("input-0.csv");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elementwise_work_is_one_pass),
        cmocka_unit_test(a_reduction_runs_its_operand_in_the_first_pass),
        cmocka_unit_test(other_divisors_divide),
        cmocka_unit_test(reductions_read_along_memory),
        cmocka_unit_test(a_broadcast_operand_is_worked_out_once),
        cmocka_unit_test(products_read_views),
        cmocka_unit_test(a_sum_of_two_matrices_needs_no_third),
        cmocka_unit_test(buffers_are_reused),
        cmocka_unit_test(memory_does_not_grow_with_trials),
        cmocka_unit_test(carried_variables_are_copied_only_where_they_must_be),
        cmocka_unit_test(only_a_short_product_overwrites),
        cmocka_unit_test(checkpoints_hold_what_the_source_keeps_alive),
        cmocka_unit_test(draws_are_counted_through_loops),
        cmocka_unit_test(flops_and_needs_follow_the_work),
        cmocka_unit_test(another_trial_range_is_checked),
        cmocka_unit_test(a_part_keeps_the_statements_and_the_digest),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
