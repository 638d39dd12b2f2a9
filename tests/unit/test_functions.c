// exp, log, sinpi and cospi against MPFR, in both float types and every CPU variant.
#include "cpu_rig.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include <mpfr.h>

enum { SAMPLES = 20000, EXACT_BITS = 96 };

typedef struct Function {
    const char *name;
    Opcode opcode;
    int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    double (*sample)(Type type);
} Function;

static double between(double low, double high) {
    return low + (high - low) * (double)(next_word() >> 11) * 0x1p-53;
}

static double any_size(Type type) {
    return exp2(type == TYPE_F32 ? between(-149, 128) : between(-1074, 1024));
}

static double small_offset(Type type) {
    return between(-1, 1) * exp2(-between(0, type == TYPE_F32 ? 24 : 53));
}

static double exp_sample(Type type) {
    switch (next_word() % 3) {
    case 0: return type == TYPE_F32 ? between(-105, 90) : between(-747, 711);
    case 1: return between(-2, 2);
    default: return small_offset(type);
    }
}

static double log_sample(Type type) {
    switch (next_word() % 3) {
    case 0: return any_size(type);
    case 1: return between(0.25, 4);
    default: return 1 + small_offset(type);
    }
}

static double turn_sample(Type type) {
    switch (next_word() % 4) {
    case 0: return -any_size(type);
    case 1: return between(-4, 4);
    case 2: return exp2(between(0, 56));
    default: return round(between(-16, 16)) / 4 + small_offset(type);
    }
}

static const Function functions[] = {{"exp", OPCODE_EXP, mpfr_exp, exp_sample},
                                     {"log", OPCODE_LOG, mpfr_log, log_sample},
                                     {"sinpi", OPCODE_SINPI, mpfr_sinpi, turn_sample},
                                     {"cospi", OPCODE_COSPI, mpfr_cospi, turn_sample}};

// Each is also tried with the other sign.
static const double edges[] = {
    0,       INFINITY,   NAN,        0.25,         0.5,          1,       1.5,     2,
    2.5,     3,          0x1p22 + 1, 0x1p22 + 0.5, 0x1p23 + 1,   0x1p24,  0x1p25,  0x1p51 + 0.5,
    0x1p53,  0x1p52 + 1, 0x1p54,     FLT_TRUE_MIN, DBL_TRUE_MIN, FLT_MIN, DBL_MIN, FLT_MAX,
    DBL_MAX, 88.72283,   88.72284,   103.97,       103.98,       709.782, 709.783, 745.13,
    745.14};

static double element(Type type, const void *data, int i) {
    return type == TYPE_F32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static void make_arguments(const Function *function, Type type, void *to) {
    for (int i = 0; i < SAMPLES; i++) {
        double x =
            i / 2 < COUNT_OF(edges) ? edges[i / 2] * (i % 2 ? -1 : 1) : function->sample(type);
        if (type == TYPE_F32) {
            ((float *)to)[i] = (float)x;
        } else {
            ((double *)to)[i] = x;
        }
    }
}

// Zeros, infinities, NaN and ±1 must be met exactly, sign included.
static double error_in_ulps(Type type, mpfr_t exact, double got) {
    double nearest =
        type == TYPE_F32 ? mpfr_get_flt(exact, MPFR_RNDN) : mpfr_get_d(exact, MPFR_RNDN);
    if (isnan(nearest) || isnan(got)) {
        return isnan(nearest) && isnan(got) ? 0 : INFINITY;
    }
    if (mpfr_zero_p(exact) || isinf(nearest) || mpfr_cmpabs_ui(exact, 1) == 0) {
        return got == nearest && !signbit(got) == !signbit(nearest) ? 0 : INFINITY;
    }
    long last_place = type == TYPE_F32 ? larger(mpfr_get_exp(exact), FLT_MIN_EXP) - FLT_MANT_DIG
                                       : larger(mpfr_get_exp(exact), DBL_MIN_EXP) - DBL_MANT_DIG;
    mpfr_sub_d(exact, exact, got, MPFR_RNDN);
    mpfr_div_2si(exact, exact, last_place, MPFR_RNDN);
    return fabs(mpfr_get_d(exact, MPFR_RNDN));
}

static void compare_with_mpfr(const Function *function, Type type, const void *arguments,
                              const void *results) {
    mpfr_t exact;
    mpfr_init2(exact, EXACT_BITS);
    double worst = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double x = element(type, arguments, i);
        double got = element(type, results, i);
        mpfr_set_d(exact, x, MPFR_RNDN);
        function->exact(exact, exact, MPFR_RNDN);
        double ulps = error_in_ulps(type, exact, got);
        if (!(ulps <= 2)) {
            fail_msg("%s %s(%a) is %a, %g ulp off\n", type_name(type), function->name, x, got,
                     ulps);
        }
        worst = fmax(worst, ulps);
    }
    print_message("%s %s: at most %.2f ulp\n", type_name(type), function->name, worst);
    mpfr_clear(exact);
}

static void check_function(Rig *rig, const Function *function, Type type) {
    int64_t bytes = SAMPLES * type_size(type);
    void *arguments = test_malloc((size_t)bytes);
    void *first = test_malloc((size_t)bytes);
    void *other = test_malloc((size_t)bytes);
    make_arguments(function, type, arguments);
    Sketch sketch;
    sketch_start(&sketch, 1, SAMPLES, tiling_flat(1, SAMPLES, TILE_ELEMENTS));
    const int32_t out = rig_buffer(rig, NULL, bytes);
    const View x =
        sketch_array(&sketch, rig_buffer(rig, arguments, bytes), type, 1, SAMPLES, false);
    const int value =
        sketch_apply(&sketch, function->opcode, type, sketch_load(&sketch, x), NO_OPERAND);
    sketch_store(&sketch, sketch_array(&sketch, out, type, 1, SAMPLES, false), value);
    for (int variant = 0; variant < rig->device->variant_count[type]; variant++) {
        void *results = variant == 0 ? first : other;
        rig_run(rig, sketch_finish(&sketch), variant);
        rig_read(rig, out, results, bytes);
        canonicalize_nans(type, results, SAMPLES);
        assert_true(memcmp(results, first, (size_t)bytes) == 0);
    }
    compare_with_mpfr(function, type, arguments, first);
    rig_clear(rig);
    test_free(arguments);
    test_free(first);
    test_free(other);
}

TEST(functions_are_within_two_ulp_and_exact_at_special_values) {
    Rig rig = rig_open(1);
    for (int i = 0; i < COUNT_OF(functions); i++) {
        check_function(&rig, &functions[i], TYPE_F32);
        check_function(&rig, &functions[i], TYPE_F64);
    }
    rig_close(&rig);
    mpfr_free_cache();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_within_two_ulp_and_exact_at_special_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
