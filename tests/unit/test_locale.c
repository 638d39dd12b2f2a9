// Numbers in a workunit are read and printed alike in a locale with a decimal comma.
#include "language/number.h"
#include "language/workunit.h"
#include "unit.h"

#include <locale.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Few hosts have such a locale installed, so one is compiled into the working directory.
static bool enter_comma_locale(void) {
    FILE *source = fopen("comma.def", "w");
    assert_non_null(source);
    fputs("LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n",
          source);
    assert_int_equal(fclose(source), 0);
    char *command[] = {"localedef", "--quiet", "--force", "-i", "comma.def", "./comma", NULL};
    pid_t child = 0;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0) {
        return false;
    }
    waitpid(child, NULL, 0); // its status tells of the categories that are left out
    setenv("LOCPATH", ".", 1);
    bool entered = setlocale(LC_NUMERIC, "comma") != NULL;
    unsetenv("LOCPATH");
    return entered;
}

static Workunit *parse(void) {
    const char *text = "lockstep 1\nparam a = 1.0\noutput x = a + 0.25 + 1.0000000000000000001e-3";
    WorkunitOptions options = {.settings = (const char *[]){"a=-2.5"}, .setting_count = 1};
    Error error;
    Workunit *workunit = workunit_parse("job.wu", text, strlen(text), &options, &error);
    assert_non_null(workunit);
    return workunit;
}

TEST(a_decimal_comma_changes_nothing) {
    Workunit *plain = parse();
    if (!enter_comma_locale()) {
        workunit_free(plain);
        skip();
        return;
    }
    assert_string_equal(localeconv()->decimal_point, ",");
    Workunit *local = parse();
    assert_string_equal(workunit_digest(local), workunit_digest(plain));
    assert_string_equal(number_text(float_number(-0.1)).text, "-0.1");
    assert_string_equal(number_text(float_number(0.1 + 0.2)).text, "0.30000000000000004");
    assert_string_equal(number_text(float_number(1.5e300)).text, "1.5e+300");
    assert_string_equal(number_text(float_number(1e-7)).text, "1e-07");
    assert_string_equal(number_text(float_number(2)).text, "2.0");
    setlocale(LC_NUMERIC, "C");
    workunit_free(local);
    workunit_free(plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_decimal_comma_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
