// Decimal text against glibc's strtod and printf, which round correctly.
#include "base/numbers.h"
#include "formats/decimal.h"
#include "formats/long_decimal.h"
#include "formats/manifest.h"
#include "unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse(const char *text, unsigned parse_flags, Decimal *number) {
    return decimal_parse((Span){text, text + strlen(text)}, parse_flags, number);
}

static void expect_as_strtod(const char *text) {
    Decimal number;
    double expected = strtod(text, NULL);
    if (!parse(text, 0, &number) || number.value != expected ||
        signbit(number.value) != signbit(expected)) {
        fail_msg("%s gave %a, not %a\n", text, number.value, expected);
    }
}

static uint64_t next_random(void) {
    static uint64_t count;
    return hash_word(hash_word(0, ++count), 1);
}

TEST(edges_round_correctly) {
    static const char *const texts[] = {"0",
                                        "-0",
                                        "-0.0e999999999999999999999",
                                        "+.5",
                                        "5.",
                                        "1e22",
                                        "1e23",
                                        "9007199254740993",
                                        "9999999999999999999e27",
                                        "1e-27",
                                        "18446744073709551616",
                                        "4.9e-324",
                                        "2.4703282292062327e-324",
                                        "2.4703282292062328e-324",
                                        "2.2250738585072011e-308",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "1e999999999999999999999",
                                        "000000000000000000000001.5",
                                        "0.00000000000000000000000000000000001e35",
                                        "-Infinity"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        expect_as_strtod(texts[i]);
    }
}

TEST(random_digits_round_correctly) {
    for (int i = 0; i < 300000; i++) {
        char text[64];
        snprintf(text, sizeof text, "%" PRIu64 "e%d", next_random() >> (next_random() % 64),
                 i % 2 ? (int)(next_random() % 70) - 35 : (int)(next_random() % 680) - 350);
        expect_as_strtod(text);
    }
}

TEST(ties_and_their_neighbours_round_correctly) {
    for (int i = 0; i < 50000; i++) {
        int places = i % 4;
        uint64_t tie = next_random() >> 10 | UINT64_C(1) << 53 | 1;
        for (int place = 0; place < places; place++) {
            tie *= 5;
        }
        for (uint64_t digits = tie - 1; digits <= tie + 1; digits++) {
            char text[64];
            snprintf(text, sizeof text, "%" PRIu64 "e-%d", digits, places);
            expect_as_strtod(text);
        }
    }
}

TEST(the_nearest_digits_to_a_tie_round_correctly) {
    for (int i = 0; i < 50000; i++) {
        double below = ldexp((double)(next_random() >> 11), (int)(next_random() % 2000) - 1050);
        char text[64];
        snprintf(text, sizeof text, "%.18Le",
                 ((long double)below + nextafter(below, INFINITY)) / 2);
        expect_as_strtod(text);
    }
}

TEST(a_distant_digit_breaks_a_tie) {
    char text[2048];
    for (int last = 0; last < 2; last++) {
        snprintf(text, sizeof text, "9007199254740993.%02000d", last);
        expect_as_strtod(text);
    }
}

TEST(other_text_is_no_number) {
    static const char *const texts[] = {"",    "-",    ".",  "e5",  "1e", "1e+", "--1",   "0x10",
                                        "1,5", "1.5f", "1 ", "1d5", "in", "1_0", "1.2.3", "nan(1)"};
    Decimal number;
    for (int i = 0; i < COUNT_OF(texts); i++) {
        assert_false(parse(texts[i], 0, &number));
    }
    assert_false(parse("1,", ALLOW_COMMA, &number));
    assert_true(parse("-1,5e1", ALLOW_COMMA, &number) && number.value == -15);
    assert_true(parse("1.5D+01", ALLOW_D_EXPONENT, &number) && number.value == 15);
}

static bool to_integer(const char *text, int64_t *integer) {
    Decimal number;
    return parse(text, 0, &number) && decimal_to_integer(&number, integer);
}

TEST(integers_are_exact) {
    int64_t integer = 0;
    assert_true(to_integer("9223372036854775807", &integer) && integer == INT64_MAX);
    assert_true(to_integer("-9223372036854775808", &integer) && integer == INT64_MIN);
    assert_true(to_integer("1.2e1", &integer) && integer == 12);
    assert_false(to_integer("9223372036854775808", &integer));
    assert_false(to_integer("-9223372036854775809", &integer));
    assert_false(to_integer("18446744073709551617", &integer));
    assert_false(to_integer("0.5", &integer));
    assert_false(to_integer("nan", &integer));
}

static void expect_as_printf(double value, int digits) {
    char expected[32];
    snprintf(expected, sizeof expected, "%.*g", digits, value);
    assert_string_equal(real_text(value, digits).text, expected);
}

TEST(reals_are_written_as_printf_writes_them) {
    const double edges[] = {0,        -0.0, 0.5,  2.5,  1e-4,   9.9995e-5,
                            100,      1e15, 1e17, 1e23, 5e-324, 0x1.fffffffffffffp1023,
                            -INFINITY};
    for (int digits = 1; digits <= 17; digits++) {
        for (int i = 0; i < COUNT_OF(edges); i++) {
            expect_as_printf(edges[i], digits);
        }
        for (int i = 0; i < 1000; i++) {
            double whole = (double)((int64_t)next_random() >> (next_random() % 64));
            expect_as_printf(ldexp(whole, -(int)(next_random() % 80)), digits);
            expect_as_printf(ldexp(whole, (int)(next_random() % 2100) - 1140), digits);
        }
    }
}

// The expected text is what Jansson 2.14 writes, and so what results of format 1 hold.
TEST(a_manifest_has_one_spelling) {
    const char *given =
        "{\"z\\\"-1\": [1e22, 0.1, -0.0, 1E-7, 3.0, -12, 5e-324], \"b\": {},"
        "\"a\": [null, true, \"\\u00e9\\u20ac\\ud83d\\ude00/\\\\\\n\\u0001\", 2.5]}";
    json_t *manifest = manifest_parse(given, strlen(given));
    char *text = manifest_text(manifest);
    assert_string_equal(text,
                        "{\"a\":[null,true,\"\\u00E9\\u20AC\\uD83D\\uDE00/\\\\\\n\\u0001\",2.5],"
                        "\"b\":{},\"z\\\"-1\":[1e22,0.10000000000000001,-0.0,"
                        "9.9999999999999995e-8,3.0,-12,4.9406564584124654e-324]}");
    free(text);
    json_decref(manifest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edges_round_correctly),
        cmocka_unit_test(random_digits_round_correctly),
        cmocka_unit_test(ties_and_their_neighbours_round_correctly),
        cmocka_unit_test(the_nearest_digits_to_a_tie_round_correctly),
        cmocka_unit_test(a_distant_digit_breaks_a_tie),
        cmocka_unit_test(other_text_is_no_number),
        cmocka_unit_test(integers_are_exact),
        cmocka_unit_test(reals_are_written_as_printf_writes_them),
        cmocka_unit_test(a_manifest_has_one_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
