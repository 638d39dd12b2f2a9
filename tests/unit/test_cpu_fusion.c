// Random formulas, which the CPU runs as threaded code, against one operation at a time on single
// values. Their operands are whole matrices, rows, columns and constants.
#include "cpu_rig.h"

#include <math.h>

enum { INPUTS = 4, OPERATIONS = 28, VALUES = INPUTS + OPERATIONS, OUTPUTS = 3 };

typedef struct Formula {
    Sketch sketch;
    int64_t rows, cols;
    Type type;
    char *inputs[INPUTS];
    int stored[OUTPUTS];
} Formula;

static int pick(int count) {
    return (int)(next_word() % (uint64_t)count);
}

static uint64_t bits_of_number(Type type, double number) {
    const float narrow = (float)number;
    const int64_t whole = (int64_t)number;
    uint64_t bits = 0;
    memcpy(&bits,
           type == TYPE_F32   ? (const void *)&narrow
           : type == TYPE_F64 ? (const void *)&number
                              : (const void *)&whole,
           (size_t)type_size(type));
    return bits;
}

static double number_of_bits(Type type, uint64_t bits) {
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return type == TYPE_F32 ? narrow : type == TYPE_F64 ? wide : (double)(bits != 0);
}

static uint64_t element_of(Type type, const char *array, int64_t index) {
    uint64_t bits = 0;
    memcpy(&bits, array + index * type_size(type), (size_t)type_size(type));
    return bits;
}

// Mostly one of the latest values, so that steps find their operands in every kind of place.
static int operand_before(int count) {
    return pick(2) ? count - 1 - pick(2) : pick(count);
}

static Opcode random_opcode(Type type) {
    const Opcode common[] = {OPCODE_ADD, OPCODE_SUBTRACT, OPCODE_MULTIPLY, OPCODE_MULTIPLY};
    for (;;) {
        const Opcode opcode = pick(3) ? common[pick(4)] : (Opcode)pick(OPCODE_MATCHES + 1);
        if (opcode_rules[opcode].domain != (type_is_float(type) ? INTEGERS_ONLY : FLOATS_ONLY)) {
            return opcode;
        }
    }
}

static void add_operation(Formula *formula, int count) {
    Sketch *sketch = &formula->sketch;
    const Type type = formula->type;
    const int a = operand_before(count);
    const int b = operand_before(count);
    const int kind = pick(8);
    if (kind == 0) {
        sketch_constant(sketch, type, bits_of_number(type, pick(40) / 4.0 - 5));
    } else if (kind == 1) {
        sketch_add(sketch, (Instruction){.action = ACTION_SELECT, .type = type}, a, b,
                   operand_before(count));
    } else {
        const Opcode opcode = random_opcode(type);
        const int operands = opcode_rules[opcode].operands;
        sketch_add(sketch, (Instruction){ACTION_ARITHMETIC, type, .opcode = opcode}, a,
                   operands > 1 ? b : NO_OPERAND,
                   operands > 2 ? operand_before(count) : NO_OPERAND);
    }
}

// The first output overwrites the first input. Half the formulas read a row and a column.
static void write_formula(Formula *formula) {
    const int64_t rows = formula->rows;
    const int64_t cols = formula->cols;
    const bool broadcasts = pick(2);
    Sketch *sketch = &formula->sketch;
    sketch_start(sketch, rows, cols, no_tiles());
    for (int i = 0; i < INPUTS; i++) {
        View view = sketch_array(sketch, i, formula->type, rows, cols, false);
        view.row_stride *= !broadcasts || i != 1;
        view.col_stride *= !broadcasts || i != 2;
        sketch_load(sketch, view);
    }
    for (int count = INPUTS; count < VALUES; count++) {
        add_operation(formula, count);
    }
    for (int i = 0; i < OUTPUTS; i++) {
        formula->stored[i] = VALUES - 1 - pick(i * 8 + 1);
        sketch_store(
            sketch,
            sketch_array(sketch, i == 0 ? 0 : INPUTS + i - 1, formula->type, rows, cols, false),
            formula->stored[i]);
    }
}

static uint64_t plain_value(const Formula *formula, const Instruction *instruction,
                            const uint64_t *values, int64_t element) {
    const int16_t *operands = instruction->operands;
    const View *view = &instruction->view;
    if (instruction->action == ACTION_LOAD) {
        return element_of(formula->type, formula->inputs[view->array],
                          element / formula->cols * view->row_stride +
                              element % formula->cols * view->col_stride);
    }
    if (instruction->action == ACTION_SELECT) {
        return values[operands[number_of_bits(formula->type, values[operands[0]]) != 0 ? 1 : 2]];
    }
    return instruction->action == ACTION_CONSTANT
               ? instruction->bits
               : opcode_apply(instruction->opcode, formula->type, values[operands[0]],
                              operands[1] == NO_OPERAND ? 0 : values[operands[1]],
                              operands[2] == NO_OPERAND ? 0 : values[operands[2]]);
}

// The bits of a NaN are not defined.
static void check_outputs(const Formula *formula, const Rig *rig) {
    const Type type = formula->type;
    for (int64_t element = 0; element < formula->rows * formula->cols; element++) {
        uint64_t values[VALUES] = {0};
        for (int i = 0; i < VALUES; i++) {
            values[i] = plain_value(formula, &formula->sketch.instructions[i], values, element);
        }
        for (int i = 0; i < OUTPUTS; i++) {
            const char *output = (char *)rig->buffers[formula->sketch.buffers[INPUTS + i]];
            const uint64_t got = element_of(type, output, element);
            const uint64_t expected = values[formula->stored[i]];
            if (!isnan(number_of_bits(type, got)) || !isnan(number_of_bits(type, expected))) {
                assert_int_equal(got, expected);
            }
        }
    }
}

static void check_formula(Rig *rig, Type type, int64_t rows, int64_t cols) {
    Formula formula = {.rows = rows, .cols = cols, .type = type};
    const int64_t bytes = rows * cols * type_size(type);
    for (int i = 0; i < INPUTS; i++) {
        formula.inputs[i] = test_malloc((size_t)bytes);
        for (int64_t at = 0; at < bytes; at += type_size(type)) {
            const uint64_t bits = bits_of_number(type, (pick(601) - 300) / 70.0);
            memcpy(formula.inputs[i] + at, &bits, (size_t)type_size(type));
        }
    }
    write_formula(&formula);
    for (int variant = 0; variant < rig->device->variant_count[type]; variant++) {
        for (int i = 0; i < INPUTS + OUTPUTS - 1; i++) {
            rig_buffer(rig, i < INPUTS ? formula.inputs[i] : NULL, bytes);
        }
        rig_run(rig, sketch_finish(&formula.sketch), variant);
        check_outputs(&formula, rig);
        rig_clear(rig);
    }
    for (int i = 0; i < INPUTS; i++) {
        test_free(formula.inputs[i]);
    }
}

// Rows are shorter than a strip, whole strips, and strips with a ragged end.
TEST(fused_sweeps_give_the_bits_of_single_operations) {
    const int64_t shapes[][2] = {{1, 37}, {1, 128}, {1, 129}, {3, 200}, {5, 131}, {30, 11}};
    Rig rig = rig_open(1);
    for (int turn = 0; turn < 60; turn++) {
        for (int i = 0; i < COUNT_OF(shapes); i++) {
            for (Type type = 0; type < TYPE_COUNT; type++) {
                check_formula(&rig, type, shapes[i][0], shapes[i][1]);
            }
        }
    }
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fused_sweeps_give_the_bits_of_single_operations)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
