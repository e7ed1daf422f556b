/*
 * The op table's products and convolutions on the dot-product extensions: emulated on any processor,
 * and real where the processor has them. Every case goes to the extension, however small.
 */
#include <stdio.h>

#include "backends/cpu/cpu.h"
#include "tests/reference/op_table.h"
#include "tests/support/testing.h"

enum { MAX_SUBJECTS = 6 };

typedef struct {
    Subject subjects[MAX_SUBJECTS];
    Label labels[MAX_SUBJECTS];
    int count;
} Bench;

static void add_subject(Bench *bench, Extension extension, int threads, bool repeats)
{
    Error error;
    Backend *backend = cpu_open(threads, ISA_BEST, &error);
    assert_ok(backend, error);
    assert_ok(cpu_use_extension(backend, extension, TYPE_F32, &error), error);
    if (extension.kind == EXTENSION_AMX)
        assert_ok(cpu_use_extension(backend, extension, TYPE_I8, &error), error);
    assert_true(bench->count < MAX_SUBJECTS);
    char *label = bench->labels[bench->count].text;
    snprintf(label, sizeof(Label), "%s, %d threads", extension_name(extension), threads);
    bench->subjects[bench->count++] = (Subject){backend, label, repeats};
}

static int open_subjects(void **state)
{
    static Bench bench;
    for (ExtensionKind kind = EXTENSION_AVX512_BF16; kind < EXTENSION_COUNT; kind++) {
        const Extension emulated = {kind, .emulated = true, .takes_all = true};
        const Extension real = {kind, .takes_all = true};
        add_subject(&bench, emulated, 1, false);
        if (extension_present(kind))
            add_subject(&bench, real, 1, false);
        add_subject(&bench, extension_present(kind) ? real : emulated, 3, true);
    }
    *state = &bench;
    return 0;
}

static int close_subjects(void **state)
{
    Bench *bench = *state;
    for (int i = 0; i < bench->count; i++)
        bench->subjects[i].backend->close(bench->subjects[i].backend);
    return 0;
}

static void conform(const Bench *bench, Family family)
{
    Tally tally = {0};
    op_table_run(family, bench->subjects, bench->count, &tally);
    fputs(text_string(&tally.complaints), stderr);
    text_free(&tally.complaints);
    assert_true(tally.cases > 0);
    assert_int_equal(tally.failures, 0);
}

static void products(void **state)
{
    conform(*state, FAMILY_PRODUCTS);
}

static void convolutions(void **state)
{
    conform(*state, FAMILY_CONVOLUTIONS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(products), cmocka_unit_test(convolutions)};
    return cmocka_run_group_tests(tests, open_subjects, close_subjects);
}
