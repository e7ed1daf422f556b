/* The op table on the GPU backend in each precision: queued op by op, then as a graph, to the same bytes. */
#include <stdio.h>

#include "tests/reference/op_table.h"
#include "tests/support/gpu.h"
#include "tests/support/testing.h"

typedef struct {
    Precision precision;
    Family family;
    char name[64];
} Case;

static void conform(Precision precision, Family family)
{
    Backend *backend = gpu_open(precision);
    Subject subjects[] = {{backend, "first run"}, {backend, "graph", .repeats = true, .replays = true}};
    Tally tally = {0};
    op_table_run(family, subjects, COUNT_OF(subjects), &tally);
    backend->close(backend);
    fputs(text_string(&tally.complaints), stderr);
    text_free(&tally.complaints);
    assert_true(tally.cases > 0);
    assert_int_equal(tally.failures, 0);
}

static void family_conforms(void **state)
{
    const Case *is = *state;
    conform(is->precision, is->family);
}

TEST(our_kernels_do_what_the_libraries_refuse)
{
    gpu_lacks("algorithms");
    conform(PRECISION_FP32, FAMILY_PRODUCTS);
    conform(PRECISION_FP32, FAMILY_CONVOLUTIONS);
}

/* The tests above prove nothing of a card unless they ran on one, which `make test-gpu` does. */
TEST(the_table_ran_on_hardware)
{
    if (!gpu_is_hardware())
        skip();
    Backend *backend = gpu_open(PRECISION_AUTO);
    assert_null(strstr(backend->description, "shim"));
    backend->close(backend);
}

/* A fault spoils the card for the rest of its process, so each family is a test of its own. */
int main(void)
{
    static const char *const names[] = {[PRECISION_FP32] = "fp32", "tf32", "bf16"};
    static Case cases[3 * FAMILY_COUNT];
    struct CMUnitTest tests[COUNT_OF(cases) + 2] = {cmocka_unit_test(the_table_ran_on_hardware)};
    size_t count = 1;
    Case *is = cases;
    for (Precision precision = PRECISION_FP32; precision <= PRECISION_BF16; precision++)
        for (Family family = 0; family < FAMILY_COUNT; family++) {
            if (precision == PRECISION_TF32 && family != FAMILY_PRODUCTS && family != FAMILY_CONVOLUTIONS)
                continue; /* only the libraries' work differs from fp32 */
            *is = (Case){precision, family};
            snprintf(is->name, sizeof is->name, "%s_in_%s", family_name(family), names[precision]);
            tests[count++] = (struct CMUnitTest){is->name, family_conforms, .initial_state = is};
            is++;
        }
    tests[count++] = (struct CMUnitTest)cmocka_unit_test(our_kernels_do_what_the_libraries_refuse);
    return _cmocka_run_group_tests("tests", tests, count, NULL, NULL);
}
