// The software fused multiply-add against the C library's, where two roundings would differ.
#include "cpu/fused.h"
#include "cpu_rig.h"

#include <float.h>

enum { SAMPLES = 1000000 };

// Few bits set, or nearly all, make ties and near ties common.
static double sparse_number(int digits, int exponent) {
    uint64_t word = next_word();
    uint64_t bits = word & 1 ? next_word() : 0;
    for (uint64_t i = 0; i < (word >> 1) % 4; i++) {
        bits ^= UINT64_C(1) << next_word() % 64;
    }
    bits = (word & 8 ? ~bits : bits) | UINT64_C(1) << 63;
    return ldexp((double)(bits >> (64 - digits)), exponent - digits) * (word & 16 ? -1 : 1);
}

static int within(int reach) {
    return (int)(next_word() % (uint64_t)(2 * reach + 1)) - reach;
}

// The addend is often placed so that it cancels the product, or just overlaps either end of it.
static void sample(int digits, int reach, double *a, double *b, double *c) {
    int first = within(reach);
    int second = next_word() % 2 ? within(reach) : within(8) - first;
    *a = sparse_number(digits, first);
    *b = sparse_number(digits, second);
    switch (next_word() % 4) {
    case 0: *c = -*a * *b; break;
    case 1: *c = sparse_number(digits, within(reach)); break;
    case 2: *c = sparse_number(digits, first + second + digits + within(2)); break;
    default: *c = sparse_number(digits, first + second + within(3 * digits)); break;
    }
}

static void assert_same(double got, double expected, double a, double b, double c) {
    if (isnan(expected) ? !isnan(got) : got != expected || !signbit(got) != !signbit(expected)) {
        fail_msg("%a * %a + %a is %a, not %a\n", a, b, c, expected, got);
    }
}

// Each returns whether it was a case that the plain way gets wrong.
static bool check_f32(float a, float b, float c) {
    assert_same(fused_f32(a, b, c), fmaf(a, b, c), a, b, c);
    return fabsf((float)((double)a * b + c) - fmaf(a, b, c)) > 0;
}

static bool check_f64(double a, double b, double c) {
    if (a != 0 && b != 0) {
        assert_same(fused_in_integers(a, b, c), fma(a, b, c), a, b, c);
    }
    assert_same(fused_f64(a, b, c), fma(a, b, c), a, b, c);
    Exact product = exact_product(a, b);
    Exact sum = exact_sum(c, product.high);
    return fabs(sum.high + (sum.low + product.low) - fma(a, b, c)) > 0 && fabs(a * b) > 1;
}

TEST(hard_roundings_over_the_whole_range) {
    int hard_f32 = 0;
    int hard_f64 = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double a, b, c;
        sample(FLT_MANT_DIG, 150, &a, &b, &c);
        hard_f32 += check_f32((float)a, (float)b, (float)c);
        sample(DBL_MANT_DIG, 1075, &a, &b, &c);
        hard_f64 += check_f64(a, b, c);
    }
    assert_in_range(hard_f32, 50, SAMPLES);
    assert_in_range(hard_f64, 50, SAMPLES);
}

TEST(special_values) {
    const double sizes[] = {0,       1,       INFINITY,     NAN,     FLT_MAX,
                            FLT_MIN, DBL_MAX, FLT_TRUE_MIN, DBL_MIN, DBL_TRUE_MIN};
    enum { COUNT = 2 * COUNT_OF(sizes) };
    double values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = i % 2 ? -sizes[i / 2] : sizes[i / 2];
    }
    for (int i = 0; i < COUNT * COUNT * COUNT; i++) {
        double a = values[i % COUNT];
        double b = values[i / COUNT % COUNT];
        double c = values[i / COUNT / COUNT];
        check_f32((float)a, (float)b, (float)c);
        check_f64(a, b, c);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(hard_roundings_over_the_whole_range),
                                       cmocka_unit_test(special_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
