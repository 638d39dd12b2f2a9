// What lowering makes of typical work: which operations, how much memory, and what a checkpoint
// holds.
#include "lower/lower.h"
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
static void lower_with(LowerOptions options, const char *body) {
    release(NULL);
    char text[2048];
    int length = snprintf(text, sizeof text, "lockstep 1\n%s\n", body);
    Error error = {0};
    workunit = workunit_parse("test.wu", text, (size_t)length, &(WorkunitOptions){0}, &error);
    if (!workunit || !lower_workunit(workunit, &options, &program, &error)) {
        fail_msg("%s\n", error.message);
    }
    const char *broken = judge_program(&program);
    if (broken) {
        fail_msg("%s\n", broken);
    }
}

static void lower(const char *body) {
    lower_with((LowerOptions){0}, body);
}

// A letter for each operation: a kernel without tiles (k) or with them (T), or a product (p). Loops
// are in <> for trials, in [] where the engine goes round, and in () where a launch does.
static const char *outline(void) {
    static char letters[256];
    assert_in_range(program.op_count, 0, sizeof letters - 1);
    for (int32_t i = 0; i < program.op_count; i++) {
        const Op *op = &program.ops[i];
        switch (op->kind) {
        case OP_KERNEL: letters[i] = op->kernel->tiling.kind == TILES_NONE ? 'k' : 'T'; break;
        case OP_PRODUCT: letters[i] = 'p'; break;
        case OP_ROWS: letters[i] = 'r'; break;
        case OP_LOOP: letters[i] = "[<("[op->loop.kind]; break;
        case OP_END: letters[i] = "]>)"[op->loop.kind]; break;
        }
    }
    letters[program.op_count] = '\0';
    return letters;
}

static void expect_outline(const char *body, const char *expected) {
    lower(body);
    assert_string_equal(outline(), expected);
}

// Of an operation's instructions. The opcode counts only for arithmetic.
static int count_of(int32_t op, Action action, Opcode opcode) {
    const Kernel *kernel = program.ops[op].kernel;
    int count = 0;
    for (int32_t i = 0; i < kernel->instruction_count; i++) {
        const Instruction *at = &kernel->instructions[i];
        count += at->action == action && (action != ACTION_ARITHMETIC || at->opcode == opcode);
    }
    return count;
}

static int count_opcode(int32_t op, Opcode opcode) {
    return count_of(op, ACTION_ARITHMETIC, opcode);
}

static int count_action(int32_t op, Action action) {
    return count_of(op, action, OPCODE_ADD);
}

// The memory, in 1000 x 1000 matrices of 4-byte elements, after rounding off small buffers.
static int matrices(void) {
    return (int)((program.memory_bytes - WORKING_BYTES + 2000000) / 4000000);
}

static const char *live_before(int statement) {
    static char names[32];
    int32_t boundary = 0;
    while (program.boundaries[boundary].statement != statement) {
        assert_true(++boundary < program.boundary_count);
    }
    int count = 0;
    for (int32_t i = 0; i < program.variable_count; i++) {
        const Variable *variable = &program.variables[i];
        if (variable->first_boundary <= boundary && boundary <= variable->last_boundary) {
            names[count++] = variable->name[0];
        }
    }
    names[count] = '\0';
    return names;
}

#define TWO_MATRICES "A = uniform(1000, 1000, f32)\nB = uniform(1000, 1000, f32)\n"

TEST(elementwise_work_is_one_pass_across_statements) {
    expect_outline(TWO_MATRICES "C = 2 * A - B\noutput d = where(A < C, C, B + row_index(1000, 1, "
                                "f32))\noutput e = exp(C)",
                   "T");
    assert_int_equal(matrices(), 2);
}

TEST(a_reduction_runs_its_operand_in_the_first_pass) {
    expect_outline("A = randint(1000, 1000, 0, 9, i32)\n"
                   "output x = sum(where(A % 2 == 0, A // 8, 0))\noutput y = max(A)",
                   "Tk");
    assert_int_equal(count_opcode(0, OPCODE_AND), 1);
    assert_int_equal(count_opcode(0, OPCODE_SHIFT_RIGHT), 1);
    assert_int_equal(matrices(), 0);
}

TEST(other_divisors_divide) {
    lower("A = [7]\noutput x = A % 6 + A // -4");
    assert_int_equal(count_opcode(0, OPCODE_MODULO), 1);
    assert_int_equal(count_opcode(0, OPCODE_FLOOR_DIVIDE), 1);
}

TEST(equal_values_are_computed_once_and_unused_ones_never) {
    lower("A = uniform(9, 9)\nunused = log(A)\noutput x = exp(A) + 1\noutput y = exp(A) * 2");
    assert_int_equal(count_opcode(0, OPCODE_EXP), 1);
    assert_int_equal(count_opcode(0, OPCODE_LOG), 0);
}

TEST(a_broadcast_operand_is_worked_out_once) {
    expect_outline("output C = uniform(1000, 1000) * exp(uniform(1, 1000))", "kT");
    assert_int_equal(count_opcode(1, OPCODE_EXP), 0);
}

TEST(what_no_trial_changes_is_hoisted) {
    expect_outline("A = uniform(9, 9)\ntrials 5\noutput x = exp(A) * uniform(9, 9)\nend", "kk<k>");
    assert_int_equal(count_opcode(1, OPCODE_EXP), 1);
    assert_int_equal(count_opcode(3, OPCODE_EXP), 0);
}

TEST(products_read_views) {
    expect_outline(TWO_MATRICES "output c = A @ A.T\noutput e = A.T @ B\n"
                                "output d = flipud(A)[2:, :] @ reshape(B, 500, 2000).T[:1000, :]",
                   "Tppp");
    assert_int_equal(program.ops[1].product.left.array, program.ops[1].product.right.array);
}

TEST(a_tall_product_needs_little_more_than_its_data) {
    lower("A = randint(16000000, 9, 0, 3, i32)\noutput C = A.T @ A");
    assert_in_range(program.memory_bytes, 0, UINT64_C(5) << 29);
}

TEST(all_pairs_never_reach_memory) {
    lower("x = normal(4000, 1, f32)\nrepeat 9\nd = x - x.T\nx = x + sum(d / (d * d + 1), axis=1)\n"
          "end\noutput x = x");
    assert_int_equal(matrices(), 0);
    // These three sums do not fit one pass.
    lower("P = normal(2000, 3)\nx = P[:, 0] - P[:, 0].T\ny = P[:, 1] - P[:, 1].T\n"
          "z = P[:, 2] - P[:, 2].T\nr = x * x + y * y + z * z\nf = 1 / (r * sqrt(r))\n"
          "output a = sum(x * f, axis=1) + sum(y * f, axis=1) + sum(z * f, axis=0).T");
    assert_int_equal(matrices(), 0);
}

TEST(buffers_are_reused) {
    lower(TWO_MATRICES "s = sum(A.T * B)\nC = A.T + s\nD = C.T * sum(C)\noutput x = sum(D @ D)");
    assert_in_range(matrices(), 2, 3);
}

TEST(memory_does_not_grow_with_trials_beyond_a_batch) {
    lower("trials 100000\nA = uniform(1000, 1000, f32)\noutput x = sum(A * A.T)\nend");
    assert_in_range(program.most_lanes, 100, 150);
    assert_in_range(matrices(), program.most_lanes, program.most_lanes + 1);
    assert_int_equal(program.output_bytes, 400000);
}

TEST(a_short_trial_is_one_kernel) {
    expect_outline("trials 99\nA = normal(8, 8)\nv = ones(8, 1)\nrepeat 20\nv = A @ v\n"
                   "v = v / norm(v)\nend\noutput v = v\nend",
                   "<k>");
    assert_int_equal(program.ops[1].kernel->buffer_count, 1);
}

TEST(a_kernel_that_would_write_nothing_is_left_out) {
    expect_outline("A = uniform(7, 7)\nrepeat 2\nA = A + 1\nend", "");
}

TEST(a_long_loop_is_cut_into_launches) {
    expect_outline("trials 99\nx = f32(0)\nrepeat 100000\nx = x + sum(normal(1, 4, f32))\nend\n"
                   "output x = x\nend",
                   "<k(k)k>");
    expect_outline(TWO_MATRICES "repeat 99\nA = 2 * A - B\nend\noutput a = A", "T(T)");
    assert_int_equal(count_action(2, ACTION_DRAW), 0);
}

TEST(a_formula_in_indices_is_never_stored) {
    expect_outline(
        "r = row_index(1000, 1)\nboard = f32((r + r.T) % 2)\nA = uniform(1000, 1000, f32)\n"
        "repeat 99\nA = A * board + 1\nend\noutput a = A",
        "T(T)");
    assert_string_equal(live_before(5), "A");
    assert_int_equal(matrices(), 1);
}

TEST(a_hoisted_outer_product_is_never_stored) {
    lower("q = normal(2000, 1)\nx = normal(2000, 1)\nrepeat 9\n"
          "x = sum(q * q.T / (x - x.T), axis=1)\nend\noutput x = x");
    assert_int_equal(matrices(), 0);
}

TEST(heavy_work_is_not_cut_where_that_would_store_it) {
    lower("x = normal(2000, 1)\nd = x - x.T\ne = exp(-exp(-exp(-exp(-d * d))))\n"
          "f = log(log(log(log(e + 99)))) * sinpi(e) * cospi(e)\n"
          "output a = sum(f * d, axis=1)\noutput b = sum(f * e, axis=1)");
    assert_int_equal(matrices(), 0);
}

TEST(a_few_partial_sums_need_no_kernel_of_their_own) {
    expect_outline("x = normal(1, 10000)\noutput y = x - mean(x)", "TT");
    expect_outline("x = normal(1, 100000)\noutput y = x - mean(x)", "TkT");
}

TEST(a_shallow_product_is_computed_where_it_is_used) {
    expect_outline(
        "X = normal(2000, 16)\ntrials 9\noutput x = max(X @ normal(16, 10), axis=1)\nend",
        "T<kTk>");
    expect_outline(
        "X = normal(2000, 17)\ntrials 9\noutput x = max(X @ normal(17, 10), axis=1)\nend",
        "T<kpTk>");
    expect_outline("output x = exp(normal(500, 3) @ normal(3, 500))", "kT");
    assert_int_equal(program.ops[1].kernel->tiling.kind, TILES_RECTANGLES);
}

TEST(a_loop_spills_what_local_memory_cannot_hold) {
    expect_outline("trials 9\nA = normal(64, 64)\nrepeat 9999\nA = A.T - A / 3\nend\n"
                   "output a = sum(A)\nend",
                   "<k(k)k>");
}

TEST(a_heavy_loop_stays_in_a_kernel_that_a_large_team_can_run) {
    expect_outline(
        "trials 9\nA = normal(32, 32)\nrepeat 999\n"
        "A = exp(sinpi(A) * cospi(A)) * normal(32, 32) + log(uniform(32, 32))\n"
        "A = sinpi(exp(A)) + cospi(log(A)) + normal(32, 32)\nend\noutput a = sum(A)\nend",
        "<k(k)k>");
}

TEST(a_short_loop_over_large_matrices_is_written_out) {
    expect_outline(TWO_MATRICES "repeat 99\nC = A + B\nrepeat 3\nA = (A + C / A) / 2\nend\nend\n"
                                "output a = A",
                   "T(T)");
}

TEST(a_scalar_from_the_round_keeps_a_large_loop_in_its_kernel) {
    expect_outline("A = normal(1000, 1000)\nrepeat 99 as i\nt = f64(i) / 9\n"
                   "A = A * exp(-t) * sinpi(t)\nend\noutput a = A",
                   "T(T)");
}

TEST(a_loop_that_cannot_work_in_place_goes_to_and_fro) {
    expect_outline(TWO_MATRICES "repeat 8\nA = A @ B\nend\noutput a = sum(A)", "T[pp]Tk");
    expect_outline(TWO_MATRICES "repeat 9\nA = A.T + B\nend\noutput a = A", "T[TT]T");
    assert_int_equal(matrices(), 3);
}

TEST(a_variable_that_keeps_its_value_is_not_copied) {
    expect_outline("A = uniform(99, 99)\nrepeat 99\noutput c = A @ A\nA = A\nend", "T[pT]");
    assert_int_equal(count_of(3, ACTION_STORE, 0), 1);
}

TEST(only_a_short_product_overwrites) {
    lower("A = uniform(2000, 2000)\nrepeat 8\nA = (A + 1) @ (A + 2)\nend\noutput a = A");
    for (int32_t i = 0; i < program.op_count; i++) {
        assert_false(program.ops[i].kind == OP_PRODUCT && program.ops[i].overwrites);
    }
}

TEST(checkpoints_hold_what_the_source_keeps_alive) {
    lower_with((LowerOptions){.unfused = true},
               "k = 3\nP = [1.0]\nA = P + 1\nX = A * k\nU = X\n" // statements 1 to 5
               "repeat 2\nY = X + A\nZ = Y * rows(U)\nX = Z + P\nW = Z\nend\n"
               "output w = W");
    assert_string_equal(live_before(3), "");
    assert_string_equal(live_before(6), "AX");
    assert_string_equal(live_before(7), "AX");
    assert_string_equal(live_before(8), "AY");
    assert_string_equal(live_before(10), "AZX");
    assert_string_equal(live_before(11), "AXW");
    assert_string_equal(live_before(12), "W");
}

TEST(draws_are_counted_through_loops) {
    lower("a = uniform(1, 1)\nrepeat 3\nrepeat 5\nb = uniform(1, 1) + normal(1, 1)\nend\n"
          "c = uniform(1, 1)\nend\nd = uniform(1, 1)\ntrials 2\ne = uniform(1, 1)\nend");
    const int expected[][2] = {{4, 1}, {6, 11}, {8, 34}, {10, 0}};
    for (int i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(program.statements[expected[i][0]].draws, expected[i][1]);
    }
    assert_int_equal(program.loops[0].draws_per_round, 11);
    assert_int_equal(program.loops[1].draws_per_round, 2);
}

TEST(flops_follow_the_source_and_needs_the_work) {
    lower("A = ones(30, 20, i32)\nB = A.T @ A\ntrials 5\nrepeat 3\nC = A @ B\nend\nend");
    assert_true(program.trial_flops == 3 * 2 * 30 * 20 * 20);
    assert_true(program.flops == 2 * 20 * 20 * 30 + 5 * program.trial_flops);
    assert_int_equal(program.needs, 0);
    lower("output x = ones(2, 2, f32) * sqrt(0.5) + f32(1 / 3)");
    assert_int_equal(program.needs, ABILITY_F32_SUBNORMALS);
    lower("output x = f32([0.5]) / 3");
    assert_int_equal(program.needs, ABILITY_F64 | ABILITY_F32_SUBNORMALS);
}

TEST(another_trial_range_is_checked) {
    lower("trials 4\noutput x = 1\nend");
    program_free(&program);
    Error error = {0};
    assert_false(lower_workunit(workunit,
                                &(LowerOptions){.first_trial = TRIAL_LIMIT - 1, .trial_count = 2},
                                &program, &error));
    assert_int_equal(error.cause, CAUSE_INPUT);
    assert_true(lower_workunit(workunit,
                               &(LowerOptions){.first_trial = TRIAL_LIMIT - 2, .trial_count = 2},
                               &program, &error));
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
        cmocka_unit_test(elementwise_work_is_one_pass_across_statements),
        cmocka_unit_test(a_reduction_runs_its_operand_in_the_first_pass),
        cmocka_unit_test(other_divisors_divide),
        cmocka_unit_test(equal_values_are_computed_once_and_unused_ones_never),
        cmocka_unit_test(a_broadcast_operand_is_worked_out_once),
        cmocka_unit_test(what_no_trial_changes_is_hoisted),
        cmocka_unit_test(products_read_views),
        cmocka_unit_test(a_tall_product_needs_little_more_than_its_data),
        cmocka_unit_test(all_pairs_never_reach_memory),
        cmocka_unit_test(buffers_are_reused),
        cmocka_unit_test(memory_does_not_grow_with_trials_beyond_a_batch),
        cmocka_unit_test(a_short_trial_is_one_kernel),
        cmocka_unit_test(a_kernel_that_would_write_nothing_is_left_out),
        cmocka_unit_test(a_long_loop_is_cut_into_launches),
        cmocka_unit_test(a_formula_in_indices_is_never_stored),
        cmocka_unit_test(a_hoisted_outer_product_is_never_stored),
        cmocka_unit_test(heavy_work_is_not_cut_where_that_would_store_it),
        cmocka_unit_test(a_few_partial_sums_need_no_kernel_of_their_own),
        cmocka_unit_test(a_shallow_product_is_computed_where_it_is_used),
        cmocka_unit_test(a_loop_spills_what_local_memory_cannot_hold),
        cmocka_unit_test(a_heavy_loop_stays_in_a_kernel_that_a_large_team_can_run),
        cmocka_unit_test(a_short_loop_over_large_matrices_is_written_out),
        cmocka_unit_test(a_scalar_from_the_round_keeps_a_large_loop_in_its_kernel),
        cmocka_unit_test(a_loop_that_cannot_work_in_place_goes_to_and_fro),
        cmocka_unit_test(a_variable_that_keeps_its_value_is_not_copied),
        cmocka_unit_test(only_a_short_product_overwrites),
        cmocka_unit_test(checkpoints_hold_what_the_source_keeps_alive),
        cmocka_unit_test(draws_are_counted_through_loops),
        cmocka_unit_test(flops_follow_the_source_and_needs_the_work),
        cmocka_unit_test(another_trial_range_is_checked),
        cmocka_unit_test(a_part_keeps_the_statements_and_the_digest),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
