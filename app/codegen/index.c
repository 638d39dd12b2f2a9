#include "codegen/index.h"

#include "base/numbers.h"

#include <stdlib.h>

Index index_of(Register value, int64_t low, int64_t high) {
    if (low == high) {
        return index_constant(low);
    }
    return (Index){.count = 1, .terms = {{value, (int32_t)low, (int32_t)high, 1}}};
}

int64_t index_low(const Index *index) {
    int64_t low = index->constant;
    for (const Term *term = index->terms; term < index->terms + index->count; term++) {
        low += term->factor * (term->factor > 0 ? term->low : term->high);
    }
    return low;
}

int64_t index_high(const Index *index) {
    const Index negated = index_scale(*index, -1);
    return -index_low(&negated);
}

bool index_fits_i32(const Index *index) {
    return index_low(index) >= INT32_MIN && index_high(index) <= INT32_MAX;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? llabs(a) : common_divisor(b, a % b);
}

int64_t index_step(const Index *index) {
    int64_t step = 0;
    for (int i = 0; i < index->count; i++) {
        step = common_divisor(step, index->terms[i].factor);
    }
    return step;
}

bool index_has_same_terms(const Index *a, const Index *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++) {
        same = a->terms[i].value == b->terms[i].value && a->terms[i].factor == b->terms[i].factor;
    }
    return same;
}

Index index_scale(Index index, int64_t factor) {
    index.constant *= factor;
    index.count = factor == 0 ? 0 : index.count;
    for (int i = 0; i < index.count; i++) {
        index.terms[i].factor *= factor;
    }
    return index;
}

static Index as_one_term(ThreadCode *code, Index index) {
    return index_of(index_value(code, index, TYPE_I32), index_low(&index), index_high(&index));
}

static void add_term(Index *index, Term term) {
    int place = 0;
    while (place < index->count && index->terms[place].value < term.value) {
        place++;
    }
    if (place == index->count || index->terms[place].value != term.value) {
        for (int i = index->count++; i > place; i--) {
            index->terms[i] = index->terms[i - 1];
        }
        index->terms[place] = term;
    } else if ((index->terms[place].factor += term.factor) == 0) {
        for (index->count--; place < index->count; place++) {
            index->terms[place] = index->terms[place + 1];
        }
    }
}

Index index_add(ThreadCode *code, Index a, int64_t factor, Index b) {
    if (a.count + b.count > MOST_TERMS && index_fits_i32(&b)) {
        b = as_one_term(code, b);
    }
    if (a.count + b.count > MOST_TERMS) {
        a = as_one_term(code, a);
    }
    b = index_scale(b, factor);
    a.constant += b.constant;
    for (int i = 0; i < b.count; i++) {
        add_term(&a, b.terms[i]);
    }
    return a;
}

static int64_t floor_quotient(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

typedef struct Division {
    Index quotient, rest;
} Division;

// Moves the terms that the divisor divides into the quotient, and as much of the constant as leaves
// the least value of the rest between 0 and the divisor.
static Division take_multiples(Index index, int64_t divisor) {
    Division parts = {.rest = index_constant(index.constant)};
    for (int i = 0; i < index.count; i++) {
        Term term = index.terms[i];
        const bool divides = term.factor % divisor == 0;
        term.factor /= divides ? divisor : 1;
        add_term(divides ? &parts.quotient : &parts.rest, term);
    }
    parts.quotient.constant = floor_quotient(index_low(&parts.rest), divisor);
    parts.rest.constant -= parts.quotient.constant * divisor;
    return parts;
}

// Of a value that is not negative.
static Division divide_at_run_time(ThreadCode *code, Index index, int64_t divisor) {
    const int64_t high = index_high(&index);
    const Type type = high <= INT32_MAX ? TYPE_I32 : TYPE_I64;
    const Register value = index_value(code, index, type);
    Register quotient = NO_REGISTER;
    Register rest = NO_REGISTER;
    if ((divisor & (divisor - 1)) == 0) {
        quotient = binary_with(code, DO_SHIFT_RIGHT, value, __builtin_ctzll((uint64_t)divisor));
        rest = binary_with(code, DO_AND, value, divisor - 1);
    } else if (high < 2 * divisor) {
        const Register is_below = binary_with(code, DO_LESS, value, divisor);
        quotient =
            choose(code, is_below, bits_constant(code, type, 0), bits_constant(code, type, 1));
        rest = choose(code, is_below, value, binary_with(code, DO_SUBTRACT, value, divisor));
    } else {
        quotient = binary_with(code, DO_DIVIDE, value, divisor);
        rest = binary(code, DO_SUBTRACT, value, binary_with(code, DO_MULTIPLY, quotient, divisor));
    }
    if (type == TYPE_I64) {
        quotient = convert(code, DO_NARROW, quotient, TYPE_I32);
        rest = convert(code, DO_NARROW, rest, TYPE_I32);
    }
    return (Division){index_of(quotient, 0, smaller(high / divisor, INT32_MAX)),
                      index_of(rest, 0, divisor - 1)};
}

static Division divide(ThreadCode *code, Index index, int64_t divisor) {
    Division parts = take_multiples(index, divisor);
    if (index_high(&parts.rest) < divisor) {
        return parts;
    }
    // With a factor in common, neighbours share one division of a smaller number.
    const int64_t common = common_divisor(divisor, index_step(&parts.rest));
    Division more;
    if (common > 1) {
        const Division steps = take_multiples(parts.rest, common);
        more = divide(code, steps.quotient, divisor / common);
        more.rest = index_add(code, steps.rest, common, more.rest);
    } else {
        more = divide_at_run_time(code, parts.rest, divisor);
    }
    return (Division){index_add(code, parts.quotient, 1, more.quotient), more.rest};
}

Index index_divide(ThreadCode *code, Index index, int64_t divisor) {
    return divide(code, index, divisor).quotient;
}

Index index_modulo(ThreadCode *code, Index index, int64_t divisor) {
    return divide(code, index, divisor).rest;
}

// A range that only the elements past an edge would leave is left as it is, to keep the terms.
Index index_within(ThreadCode *code, Index index, int64_t end) {
    if (index_low(&index) >= -end && index_high(&index) < 4 * end + 4096) {
        return index;
    }
    return index_of(index_value(code, index, TYPE_I32), 0, smaller(end - 1, INT32_MAX));
}

Index index_clamped(ThreadCode *code, Index index, int64_t end) {
    if (index_high(&index) < end) {
        return index;
    }
    const Register value = index_value(code, index, TYPE_I32);
    const Register within =
        choose(code, index_below(code, index, end), value, bits_constant(code, TYPE_I32, 0));
    return index_of(within, 0, end - 1);
}

// The limit is rounded up to the index's step, so that neighbours share one comparison.
Register index_below(ThreadCode *code, Index index, int64_t limit) {
    if (index_high(&index) < limit || index_low(&index) >= limit) {
        return bits_constant(code, KIND_BOOL, index_high(&index) < limit);
    }
    const int64_t step = larger(1, index_step(&index));
    const int64_t bound = -floor_quotient(index.constant - limit, step) * step;
    index.constant = 0;
    const Type type = index_fits_i32(&index) ? TYPE_I32 : TYPE_I64;
    return binary_with(code, DO_LESS, index_value(code, index, type), bound);
}

Register index_value(ThreadCode *code, Index index, Type type) {
    Register sum = NO_REGISTER;
    for (const Term *term = index.terms; term < index.terms + index.count; term++) {
        Register value =
            type == TYPE_I64 ? convert(code, DO_SIGNED_WIDEN, term->value, type) : term->value;
        value = term->factor == 1 ? value : binary_with(code, DO_MULTIPLY, value, term->factor);
        sum = sum == NO_REGISTER ? value : binary(code, DO_ADD, sum, value);
    }
    if (sum == NO_REGISTER) {
        return bits_constant(code, type, (uint64_t)index.constant);
    }
    return index.constant == 0 ? sum : binary_with(code, DO_ADD, sum, index.constant);
}
