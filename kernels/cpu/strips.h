// Threaded code for several element-wise operations in a row. A strip of their elements stays in
// registers from one step to the next, which saves most loads and stores. The registers are the
// arguments of each step, and a step ends with a tail call of the next.
//
// That jump can take longer than a step's arithmetic. So loads and stores are no steps of their
// own, a product and a sum share one, and the narrowest vectors have no steps at all.
#pragma once
#include "cpu/elementwise.h"
#include "cpu/routines.h"
#include "cpu/vector.h"

#if VECTOR_BYTES > 16

enum { STRIP_BYTES = STRIP_VECTORS * VECTOR_BYTES };

// Steps of all types call each other, so the registers have one type.
typedef u32 Register __attribute__((vector_size(VECTOR_BYTES)));

// The strip starts `offset` bytes into its row.
#define STEP_PARAMETERS                                                                            \
    const StripStep *step, char *const *places, int64_t offset, Register r0, Register r1,          \
        Register r2, Register r3, Register r4, Register r5, Register r6, Register r7
#define REGISTERS r0, r1, r2, r3, r4, r5, r6, r7

// Windows' own convention would pass the registers through memory.
#define STEP_CONVENTION __attribute__((sysv_abi))

typedef STEP_CONVENTION void StepFunction(STEP_PARAMETERS);

_Static_assert(STRIP_VECTORS == 8, "so many vectors are passed in registers");

FUNCTION char *place_at(const StripStep *step, char *const *places, int64_t offset, int which) {
    return places[step->places[which]] + (offset & step->masks[which]);
}

// Saves the registers if the step says so, and goes on to the next.
FUNCTION void finish_step(STEP_PARAMETERS) {
    if (step->places[STEP_RESULT] != NO_PLACE) {
        const Register registers[] = {REGISTERS};
        char *to = place_at(step, places, offset, STEP_RESULT);
        UNROLL
        for (int i = 0; i < STRIP_VECTORS; i++) {
            memcpy(to + i * VECTOR_BYTES, &registers[i], VECTOR_BYTES);
        }
    }
    ((StepFunction *)step[1].function)(step + 1, places, offset, REGISTERS);
}

// An operand comes from the accumulator (A), which is the registers; from memory (M); or is a
// splat (S).
#define SOURCE_A SOURCE_ACCUMULATOR
#define SOURCE_M SOURCE_MEMORY
#define SOURCE_S SOURCE_SPLAT
#define PREPARE_A(operand)
#define PREPARE_M(operand) const T *from##operand = (T *)place_at(step, places, offset, operand);
#define PREPARE_S(operand)                                                                         \
    const Vector splat##operand = vector_of(*(T *)places[step->places[operand]]);
#define FROM_A(operand, i) (Vector) r##i
#define FROM_M(operand, i) vector_load(from##operand + (i)*VECTOR_LENGTH)
#define FROM_S(operand, i) splat##operand

// Defines the step of an operation that takes its operands from x, y and z.
#define SET_REGISTER(i, name, x, y, z)                                                             \
    r##i = (Register)vector_formula_##name(FROM_##x(0, i), FROM_##y(1, i), FROM_##z(2, i))
#define DEFINE_STEP(name, x, y, z)                                                                 \
    static STEP_CONVENTION void step_##name##_##x##y##z(STEP_PARAMETERS) {                         \
        PREPARE_##x(0) PREPARE_##y(1) PREPARE_##z(2);                                              \
        SET_REGISTER(0, name, x, y, z), SET_REGISTER(1, name, x, y, z);                            \
        SET_REGISTER(2, name, x, y, z), SET_REGISTER(3, name, x, y, z);                            \
        SET_REGISTER(4, name, x, y, z), SET_REGISTER(5, name, x, y, z);                            \
        SET_REGISTER(6, name, x, y, z), SET_REGISTER(7, name, x, y, z);                            \
        finish_step(step, places, offset, REGISTERS);                                              \
    }
#define STEP_ENTRY(name, x, y, z)                                                                  \
    [STEP_FORM(SOURCE_##x, SOURCE_##y, SOURCE_##z)] = (StripFunction *)step_##name##_##x##y##z,

// Defines the steps of a formula, in all its forms.
#define DEFINE_STEPS(name, FORMS)                                                                  \
    FORMS(DEFINE_STEP, name)                                                                       \
    static StripFunction *const steps_##name[] = {FORMS(STEP_ENTRY, name)};

// clang-format off
#define ANY_FIRST(X, name, y, z) X(name, A, y, z) X(name, M, y, z) X(name, S, y, z)
#define ANY_TWO(X, name, z) ANY_FIRST(X, name, A, z) ANY_FIRST(X, name, M, z) \
    X(name, A, S, z) X(name, M, S, z)
#define FORMS_1(X, name) X(name, A, A, A) X(name, M, A, A)
#define FORMS_2(X, name) ANY_TWO(X, name, A)
#define FORMS_3(X, name) ANY_TWO(X, name, A) ANY_TWO(X, name, M) ANY_TWO(X, name, S) \
    X(name, S, S, A) X(name, S, S, M)
#define FORMS_WITH_PRODUCT(X, name) ANY_FIRST(X, name, A, A) ANY_FIRST(X, name, M, A) \
    ANY_FIRST(X, name, S, A) ANY_FIRST(X, name, M, M) ANY_FIRST(X, name, S, M)
// clang-format on

#define DEFINE_OPCODE_STEPS(name, word, operands, domain, ...)                                     \
    IN_##domain(DEFINE_STEPS(name, FORMS_##operands))
OPCODES(DEFINE_OPCODE_STEPS)

// Few vector units divide integers or count their bits. The compiler drops the steps that the table
// leaves out.
#define OPCODE_STEPS_ENTRY(name, word, operands, domain, cost, ...)                                \
    IN_##domain([OPCODE_##name] = ELEMENT_IS_FLOAT || (cost) < 10 ? steps_##name : NULL, )

DEFINE_STEPS(select, FORMS_3)

#if ELEMENT_IS_FLOAT
DEFINE_FORMULA(formula_add_product, T, scalar_add(a, scalar_multiply(b, c)))
DEFINE_STEPS(add_product, FORMS_WITH_PRODUCT)
DEFINE_FORMULA(formula_subtract_product, T, scalar_subtract(a, scalar_multiply(b, c)))
DEFINE_STEPS(subtract_product, FORMS_WITH_PRODUCT)
DEFINE_FORMULA(formula_from_product, T, scalar_subtract(scalar_multiply(b, c), a))
DEFINE_STEPS(from_product, FORMS_WITH_PRODUCT)
#endif

#if ELEMENT_IS_FLOAT && ELEMENT_BYTES == 4
DEFINE_FORMULA(formula_cast, i32, scalar_from_i32(a))
#elif ELEMENT_IS_FLOAT
DEFINE_FORMULA(formula_cast, i64, scalar_from_i64(a))
#elif ELEMENT_BYTES == 4
DEFINE_FORMULA(formula_cast, float, scalar_from_f32(a))
#else
DEFINE_FORMULA(formula_cast, double, scalar_from_f64(a))
#endif
DEFINE_STEPS(cast, FORMS_1)

static STEP_CONVENTION void step_end(STEP_PARAMETERS) {
    (void)step, (void)places, (void)offset;
    (void)r0, (void)r1, (void)r2, (void)r3, (void)r4, (void)r5, (void)r6, (void)r7;
}

static void run_strips(const StripStep *steps, char *const *places, int64_t bytes) {
    const Register zero = {0};
    for (int64_t offset = 0; offset < bytes; offset += STRIP_BYTES) {
        ((StepFunction *)steps->function)(steps, places, offset, zero, zero, zero, zero, zero, zero,
                                          zero, zero);
    }
}

#endif
