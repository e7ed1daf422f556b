/* Tallies of drift as a server uses them: a few rows at a time, merged and forgotten. */
#include <math.h>

#include "engine/core/drift.h"
#include "tests/support/tables.h"

typedef struct {
    Region region;
    const Preprocessor *preprocessor;
    DriftProfile *profile;
} Watch;

/* Half of the training rows have x = 0 and the class a, and the others x = 1 and the class b. */
static const Dataset *start_watch(Watch *watch)
{
    put("old.csv", spell("x,c,y\n%s", repeated("0,a,1\n1,b,2\n", 100)));
    const Dataset *trained = try_open("train: old.csv, target: y", (DataRequest){.profiles = true});
    assert_non_null(trained);
    Error error;
    *watch = (Watch){.preprocessor = preprocessor_read(trained->fitted, &error)};
    watch->profile =
        drift_profile_read(trained->profile, (PreprocessorList){&watch->preprocessor, 1}, &error);
    assert_non_null(watch->profile);
    return trained;
}

static void finish_watch(Watch *watch)
{
    drift_profile_close(watch->profile);
    preprocessor_close((Preprocessor *)watch->preprocessor);
    region_free(&watch->region);
}

static void add_rows(Watch *watch, DriftTally *tally, const char *rows)
{
    put("new.csv", spell("x,c\n%s", rows));
    const DataRequest request = {DATA_PREDICT, .source = tree_new_text(&watch->region, "new.csv"),
                                 .preprocessors = {&watch->preprocessor, 1}};
    Error error;
    Table *table = table_open(&request, &error);
    assert_non_null(table);
    assert_true(drift_tally_add(tally, table, &error));
    table_close(table);
}

static void tallies_add_up_and_forget(void **state)
{
    (void)state;
    Watch watch;
    start_watch(&watch);
    DriftTally *tally = drift_tally_open(watch.profile), *other = drift_tally_open(watch.profile);
    add_rows(&watch, tally, repeated("0,a\n", 50));
    add_rows(&watch, tally, repeated("0,\n", 40));
    add_rows(&watch, other, repeated("1,z\n", 10));
    drift_tally_merge(tally, other);
    DriftReport report = drift_tally_report(&watch.region, tally);
    assert_int_equal(report.rows, 100);
    const double *x = report.columns.items[0].figures, *c = report.columns.items[1].figures;
    assert_true(fabs(x[DRIFT_PSI] - (0.4 * log(0.9 / 0.5) - 0.4 * log(0.1 / 0.5))) < 1e-12);
    assert_true(c[DRIFT_MISSING] == 0.4 && c[DRIFT_UNSEEN] == 0.1);

    drift_tally_clear(tally);
    report = drift_tally_report(&watch.region, tally);
    assert_true(report.rows == 0 && report.columns.items[0].raw_psi == 0);
    add_rows(&watch, tally, "2,a\n1,b\n");
    assert_true(drift_tally_report(&watch.region, tally).columns.items[0].figures[DRIFT_OUT_OF_RANGE] == 0.5);
    drift_tally_close(tally);
    drift_tally_close(other);
    finish_watch(&watch);
}

static void a_malformed_profile_is_refused(void **state)
{
    (void)state;
    Watch watch;
    const Dataset *trained = start_watch(&watch);
    const char *const changes[][2] = {
        {"counts", "1 2"},  {"counts", "0 0 -1 0 1 0"},    {"counts", repeated("1 ", 99)}, {"edges", "0 1"},
        {"edges", "0 x 1"}, {"edges", repeated("1 ", 21)}, {"measure", "colour"}};
    for (int64_t i = 0; i < COUNT_OF(changes); i++) {
        Tree *profile = tree_copy(&watch.region, trained->profile);
        tree_set(&watch.region, tree_item(tree_get(profile, "columns"), 0), changes[i][0],
                 tree_new_text(&watch.region, changes[i][1]));
        Error error;
        assert_fails(drift_profile_read(profile, (PreprocessorList){&watch.preprocessor, 1}, &error), error,
                     STATUS_DATA, "profile cannot be used");
    }
    finish_watch(&watch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TABLE_TEST(tallies_add_up_and_forget),
                                       TABLE_TEST(a_malformed_profile_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
