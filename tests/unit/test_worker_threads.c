/* A crew's rounds. */
#include "engine/base/workers.h"
#include "tests/support/testing.h"

enum { MOST_TASKS = 40 };

static void count_call(void *calls, int64_t index)
{
    ((int *)calls)[index]++;
}

TEST(each_task_has_run_once_when_its_round_ends)
{
    Crew *crew = crew_new();
    for (int round = 0; round < 2000; round++) {
        int calls[MOST_TASKS] = {0};
        const int count = round % MOST_TASKS;
        crew_run(crew, 1 + round % 7, count, count_call, calls);
        for (int i = 0; i < MOST_TASKS; i++)
            assert_int_equal(calls[i], i < count);
    }
    crew_free(crew);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_task_has_run_once_when_its_round_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
