/*
 * Lets tests/gpu/run give each case a process of its own. The linker sends a GPU test program's call of
 * cmocka here. TEST_CASE=NAME runs only that case, and TEST_CASE=list prints the names.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/testing.h"

typedef int GroupRunner(const char *group, const struct CMUnitTest *tests, size_t count,
                        CMFixtureFunction setup, CMFixtureFunction teardown);

GroupRunner run_all_cases __asm__("__real__cmocka_run_group_tests");
GroupRunner run_chosen_cases __asm__("__wrap__cmocka_run_group_tests");

int run_chosen_cases(const char *group, const struct CMUnitTest *tests, size_t count, CMFixtureFunction setup,
                     CMFixtureFunction teardown)
{
    const char *chosen = getenv("TEST_CASE");
    if (chosen && strcmp(chosen, "list") == 0) {
        for (size_t i = 0; i < count; i++)
            puts(tests[i].name);
        return 0;
    }
    cmocka_set_test_filter(chosen);
    return run_all_cases(group, tests, count, setup, teardown);
}
