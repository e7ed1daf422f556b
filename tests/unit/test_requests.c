/* The short cuts that a request takes: reading JSON numbers, and restoring a region. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/snapshot.h"
#include "engine/config/json_text.h"
#include "tests/support/testing.h"

static void assert_read_as_by_strtod(const char *text)
{
    JsonValue value;
    Error error;
    assert_ok(json_check(text, (int64_t)strlen(text), &value, &error), error);
    const double read = json_number(value), expected = strtod(text, NULL);
    assert_memory_equal(&read, &expected, sizeof read);
}

TEST(json_numbers_are_rounded_as_strtod_rounds_them)
{
    static const char *const edges[] = {"0",
                                        "-0",
                                        "-0.0",
                                        "1e3",
                                        "2.5E-7",
                                        "-Infinity",
                                        "999999999999999",
                                        "9007199254740993",
                                        "0.0000000000001",
                                        "0.30000000000000004"};
    for (int i = 0; i < COUNT_OF(edges); i++)
        assert_read_as_by_strtod(edges[i]);
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 20000; i++) {
        char text[48];
        snprintf(text, sizeof text, "%.*f", i % 17, (erand48(seed) - 0.5) * pow(10, i % 13));
        assert_read_as_by_strtod(text);
    }
}

typedef struct {
    Region region;
    LIST(int64_t) numbers;
} Owner;

TEST(a_region_goes_back_to_its_snapshot_even_if_it_holds_itself)
{
    enum { KEPT = 5000, ADDED = 20000 }; /* each takes several blocks */
    Region region = {0};
    Owner *owner = NEW(&region, Owner);
    owner->region = region;
    for (int64_t i = 0; i < KEPT; i++)
        APPEND(&owner->region, owner->numbers, i);
    Snapshot *snapshot = region_snapshot(&owner->region);
    for (int round = 0; round < 2; round++) {
        owner->numbers.items[7] = -1;
        for (int64_t i = 0; i < ADDED; i++)
            APPEND(&owner->region, owner->numbers, -i);
        *NEW(&owner->region, int64_t) = -1;
        region_restore(&owner->region, snapshot);
        assert_int_equal(owner->numbers.count, KEPT);
        for (int64_t i = 0; i < KEPT; i++)
            assert_int_equal(owner->numbers.items[i], i);
        assert_int_equal(*NEW(&owner->region, int64_t), 0);
    }
    free(snapshot);
    region_free(&owner->region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_numbers_are_rounded_as_strtod_rounds_them),
        cmocka_unit_test(a_region_goes_back_to_its_snapshot_even_if_it_holds_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
