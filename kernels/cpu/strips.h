// Threaded code for several element-wise operations in a row. A strip of their elements stays in
// registers from one step to the next, which saves most loads and stores. The registers are the
// arguments of each step, and a step ends with a tail call of the next.
#pragma once
#include "base/numbers.h"
#include "cpu/opcodes.h"
#include "cpu/routines.h"
#include "cpu/vector.h"

enum { STRIP_BYTES = STRIP_VECTORS * VECTOR_BYTES };

// Steps of all types call each other, so the registers have one type.
typedef u32 Register __attribute__((vector_size(VECTOR_BYTES)));

// The strip starts `offset` bytes into its row. An earlier strip has done its first `overlap`.
#define STEP_PARAMETERS                                                                            \
    const StripStep *step, char *const *places, int64_t offset, int64_t overlap, Register r0,      \
        Register r1, Register r2, Register r3, Register r4, Register r5, Register r6, Register r7
#define REGISTERS r0, r1, r2, r3, r4, r5, r6, r7
#define NEXT_STEP ((StepFunction *)step[1].function)(step + 1, places, offset, overlap, REGISTERS)

typedef void StepFunction(STEP_PARAMETERS);

_Static_assert(STRIP_VECTORS == 8, "x86-64 and ARM pass so many vectors in registers");

FUNCTION char *operand_at(const StripStep *step, char *const *places, int64_t offset, int operand) {
    return places[step->places[operand]] + (offset & step->masks[operand]);
}

FUNCTION Register register_at(const char *from) {
    Register value;
    memcpy(&value, from, sizeof value);
    return value;
}

// An operand comes from the accumulator (A), which is the registers; from memory (M); or is a
// splat (S).
#define FROM_A(operand, i) r##i
#define FROM_M(operand, i) register_at(from[operand] + (i)*VECTOR_BYTES)
#define FROM_S(operand, i) splats[operand]
#define PREPARE_A(operand)
#define PREPARE_M(operand) from[operand] = operand_at(step, places, offset, operand);
#define PREPARE_S(operand)                                                                         \
    splats[operand] = (Register)vector_of(*(const T *)places[step->places[operand]]);

// Defines a step that sets each register to `function` of three operands from x, y and z.
#define STEP_OF(i, function, x, y, z)                                                              \
    r##i = function(FROM_##x(0, i), FROM_##y(1, i), FROM_##z(2, i));
#define DEFINE_STEP(name, function, x, y, z)                                                       \
    static void name(STEP_PARAMETERS) {                                                            \
        __attribute__((unused)) const char *from[3];                                               \
        __attribute__((unused)) Register splats[3];                                                \
        PREPARE_##x(0) PREPARE_##y(1) PREPARE_##z(2);                                              \
        STEP_OF(0, function, x, y, z) STEP_OF(1, function, x, y, z);                               \
        STEP_OF(2, function, x, y, z) STEP_OF(3, function, x, y, z);                               \
        STEP_OF(4, function, x, y, z) STEP_OF(5, function, x, y, z);                               \
        STEP_OF(6, function, x, y, z) STEP_OF(7, function, x, y, z);                               \
        NEXT_STEP;                                                                                 \
    }

// Defines a function of three registers, from an expression of their elements a, b and c.
#define DEFINE_ON_REGISTERS(name, From, expression)                                                \
    FUNCTION Register name(Register first, Register second, Register third) {                      \
        From operands[3][VECTOR_LENGTH];                                                           \
        T results[VECTOR_LENGTH];                                                                  \
        memcpy(operands[0], &first, sizeof first);                                                 \
        memcpy(operands[1], &second, sizeof second);                                               \
        memcpy(operands[2], &third, sizeof third);                                                 \
        NO_UNROLL /* left whole, the loop is vectorised */                                         \
        for (int i = 0; i < VECTOR_LENGTH; i++) {                                                  \
            __attribute__((unused)) const From a = operands[0][i], b = operands[1][i],             \
                                               c = operands[2][i];                                 \
            results[i] = (expression);                                                             \
        }                                                                                          \
        return (Register)vector_load(results);                                                     \
    }

// The steps of one operation, by form.
#define SOURCE_A SOURCE_ACCUMULATOR
#define SOURCE_M SOURCE_MEMORY
#define SOURCE_S SOURCE_SPLAT
#define FORMS_1(X, name) X(name, A, A, A)
#define FORMS_2(X, name)                                                                           \
    X(name, A, A, A) X(name, A, M, A) X(name, A, S, A) X(name, M, A, A) X(name, S, A, A)
#define FORMS_OF_SELECT(X, name)                                                                   \
    X(name, A, M, M)                                                                               \
    X(name, A, M, S) X(name, A, S, M) X(name, A, S, S) X(name, M, A, M) X(name, M, A, S)           \
        X(name, S, A, M) X(name, S, A, S) X(name, M, M, A) X(name, M, S, A) X(name, S, M, A)       \
            X(name, S, S, A)
#define FORMS_OF_PRODUCT(X, name) X(name, A, M, M) X(name, A, S, M)

#define DEFINE_FORM(name, x, y, z)                                                                 \
    DEFINE_STEP(step_##name##_##x##y##z, on_registers_##name, x, y, z)
#define FORM_ENTRY(name, x, y, z)                                                                  \
    [STEP_FORM(SOURCE_##x, SOURCE_##y, SOURCE_##z)] = (StripFunction *)step_##name##_##x##y##z,
#define DEFINE_STEPS(name, FORMS, From, expression)                                                \
    DEFINE_ON_REGISTERS(on_registers_##name, From, expression)                                     \
    FORMS(DEFINE_FORM, name)                                                                       \
    static StripFunction *const steps_##name[] = {FORMS(FORM_ENTRY, name)};

#define DEFINE_OPCODE_STEPS(name, word, operands, domain, ...)                                     \
    IN_##domain(DEFINE_STEPS(name, FORMS_##operands, T, apply_##name(a, b)))
OPCODES(DEFINE_OPCODE_STEPS)

// A long operation gains nothing from registers unless it is vectorised. The compiler drops the
// steps that the table leaves out.
#define GAINS_FROM_STRIPS(cost) ((cost) <= 10 || (ELEMENT_IS_FLOAT && VECTOR_BYTES > 16))
#define STEPS_ENTRY(name, word, operands, domain, cost, ...)                                       \
    IN_##domain([OPCODE_##name] = GAINS_FROM_STRIPS(cost) ? steps_##name : NULL, )

DEFINE_STEPS(select, FORMS_OF_SELECT, T, a != 0 ? b : c)
DEFINE_STEPS(add_product, FORMS_OF_PRODUCT, T, scalar_add(a, scalar_multiply(b, c)))
DEFINE_STEPS(subtract_product, FORMS_OF_PRODUCT, T, scalar_subtract(a, scalar_multiply(b, c)))
DEFINE_STEPS(from_product, FORMS_OF_PRODUCT, T, scalar_subtract(scalar_multiply(b, c), a))

#if ELEMENT_IS_FLOAT && ELEMENT_BYTES == 4
DEFINE_STEPS(cast, FORMS_1, i32, scalar_from_i32(a))
#elif ELEMENT_IS_FLOAT
DEFINE_STEPS(cast, FORMS_1, i64, scalar_from_i64(a))
#elif ELEMENT_BYTES == 4
DEFINE_STEPS(cast, FORMS_1, float, scalar_from_f32(a))
#else
DEFINE_STEPS(cast, FORMS_1, double, scalar_from_f64(a))
#endif

DEFINE_ON_REGISTERS(first_register, T, a)
DEFINE_STEP(step_load, first_register, M, A, A)

FUNCTION void store_registers(char *to, const Register *registers) {
    UNROLL
    for (int i = 0; i < STRIP_VECTORS; i++) {
        memcpy(to + i * VECTOR_BYTES, &registers[i], VECTOR_BYTES);
    }
}

static void step_spill(STEP_PARAMETERS) {
    store_registers(places[step->places[0]], (const Register[]){REGISTERS});
    NEXT_STEP;
}

// A result may lie over an operand, so what a strip has worked out a second time may be wrong.
FUNCTION void store_beyond_overlap(char *to, const Register *registers, int64_t overlap) {
    static const u32 counting[] = {0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60};
    const Register starts = register_at((const char *)counting);
    UNROLL
    for (int i = 0; i < STRIP_VECTORS; i++, to += VECTOR_BYTES) {
        const Register is_old = (Register)(starts + i * VECTOR_BYTES < (u32)overlap);
        const Register merged = (register_at(to) & is_old) | (registers[i] & ~is_old);
        memcpy(to, &merged, VECTOR_BYTES);
    }
}

static void step_store(STEP_PARAMETERS) {
    char *to = places[step->places[0]] + offset;
    if (overlap == 0) {
        store_registers(to, (const Register[]){REGISTERS});
    } else {
        store_beyond_overlap(to, (const Register[]){REGISTERS}, overlap);
    }
    NEXT_STEP;
}

static void step_end(STEP_PARAMETERS) {
    (void)step, (void)places, (void)offset, (void)overlap;
    (void)r0, (void)r1, (void)r2, (void)r3, (void)r4, (void)r5, (void)r6, (void)r7;
}

// The last strip moves back to end with the row.
static void run_strips(const StripStep *steps, char *const *places, int64_t length) {
    const Register zero = {0};
    const int64_t last = length * ELEMENT_BYTES - STRIP_BYTES;
    for (int64_t start = 0; start < length * ELEMENT_BYTES; start += STRIP_BYTES) {
        const int64_t offset = smaller(start, last);
        ((StepFunction *)steps->function)(steps, places, offset, start - offset, zero, zero, zero,
                                          zero, zero, zero, zero, zero);
    }
}
