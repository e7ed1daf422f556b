/* A Predictor over members that were each fitted on other rows. */
#include <pthread.h>

#include "backends/cpu/cpu.h"
#include "engine/config/config.h"
#include "engine/predict/predictor.h"
#include "engine/setup/settings.h"
#include "tests/support/tables.h"

enum { MEMBERS = 2, ROWS = 50, BATCH = 16 };

#define MODEL                                                                                            \
    "model: [{dense: {name: h, units: 4, activation: tanh}}, {dense: {name: y, units: auto, from: h}}, " \
    "{dense: {name: kind, units: auto, activation: softmax, from: h}}]"

static Region region;
static Member all[MEMBERS];
static Dataset *trained_on[MEMBERS];

static double actual_y(int row)
{
    return 100 + 3 * row;
}

static void put_rows(const char *path, int first, int end)
{
    Text text = {0};
    text_append(&text, "x,city,y,kind\n");
    for (int row = first; row < end; row++)
        text_format(&text, "%d,c%d,%g,k%d\n", row * row % 17, row / 20, actual_y(row), row % 3);
    put(path, text_string(&text));
    text_free(&text);
}

/* The two differ in their inputs' width and in their target's scale. */
static int enter(void **state)
{
    const int outcome = tables_enter(state);
    put_rows("all.csv", 0, ROWS);
    put_rows("one.csv", 7, 8);
    for (int i = 0; i < MEMBERS; i++) {
        Error error;
        Settings settings;
        put_rows("train.csv", 10 * i, 15 + 35 * i);
        const Tree *config =
            config_parse_text(&region, "{data: {train: train.csv, target: {y: y, kind: kind}}, " MODEL "}",
                              "model.yaml", &error);
        assert_true(settings_read(&region, config, (TextList){0}, &settings, &error));
        trained_on[i] =
            dataset_open(&(DataRequest){DATA_TRAIN, settings.sections.data, .cache = "cache"}, &error);
        assert_non_null(trained_on[i]);
        all[i].model = model_build(&(ModelSpec){settings.layers, &trained_on[i]->schema}, &error);
        assert_non_null(all[i].model);
        all[i].weights = executor_allocate_weights(all[i].model, &error);
        assert_true(model_initialize(all[i].model, (uint64_t)i, all[i].weights, &error));
        all[i].preprocessor = preprocessor_read(trained_on[i]->fitted, &error);
    }
    return outcome;
}

static int leave(void **state)
{
    members_free((MemberList){all, MEMBERS});
    for (int i = 0; i < MEMBERS; i++)
        trained_on[i]->close(trained_on[i]);
    region_free(&region);
    return tables_leave(state);
}

typedef struct {
    MemberList members;
    const Table *tables[3]; /* answered in turn, up to a NULL */
    Predictor *predictor;
    double y[ROWS], chance[ROWS]; /* of the last table: in the user's units, and of the true class */
    double y_loss, kind_loss;
    bool scores, done;
} Job;

static bool take(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    Job *job = context;
    const Field *y = predictor_model(job->predictor)->objectives.items[0].target;
    for (int64_t i = 0; i < outcome->count; i++) {
        const int64_t row = outcome->examples[i];
        job->y[row] = target_to_user(y, 0, outcome->targets[0].predictions[i]);
        job->chance[row] = outcome->targets[1].predictions[3 * i + row % 3];
    }
    return true;
}

static bool score(Job *job, Error *error)
{
    Region scratch = {0};
    Scorer *scorer = scorer_new(predictor_model(job->predictor)->objectives,
                                predictor_views(job->predictor).items[0], SPLIT_TEST, false);
    const bool scored = predictor_score(job->predictor, SPLIT_TEST, scorer, take, job, error);
    const Scores scores = scorer_scores(&scratch, scorer);
    job->y_loss = scores_find(scores, "y_loss")->value;
    job->kind_loss = scores_find(scores, "kind_loss")->value;
    scorer_free(scorer);
    region_free(&scratch);
    return scored;
}

static void *run_job(void *argument)
{
    Job *job = argument;
    Error error;
    Backend *backend = cpu_open(1, ISA_BEST, &error);
    job->predictor = predictor_open(
        &(PredictorRequest){job->members, backend, BATCH, .memory = {GIB}, .keeps_programs = !job->scores});
    job->done = true;
    for (int i = 0; job->done && i < COUNT_OF(job->tables) && job->tables[i]; i++)
        job->done = predictor_view(job->predictor, job->tables[i], NULL, &error) &&
                    (job->scores ? score(job, &error)
                                 : predictor_predict(job->predictor, SPLIT_TEST, take, job, &error));
    predictor_close(job->predictor);
    backend->close(backend);
    return NULL;
}

static Table *open_rows(DataPurpose purpose, const char *path)
{
    Error error;
    const DataRequest request = {purpose, .source = tree_new_text(&region, path),
                                 .preprocessors = members_preprocessors(&region, (MemberList){all, MEMBERS}),
                                 .cache = "cache"};
    Table *table = table_open(&request, &error);
    assert_non_null(table);
    return table;
}

static void members_are_averaged_in_the_users_units(void **state __attribute__((unused)))
{
    Table *table = open_rows(DATA_SCORE, "all.csv");
    Job first = {{&all[0], 1}, {table}, .scores = true}, second = {{&all[1], 1}, {table}, .scores = true},
        both = {{all, MEMBERS}, {table}, .scores = true};
    run_job(&first);
    run_job(&second);
    run_job(&both);
    assert_true(first.done && second.done && both.done);
    const double scale = all[0].model->objectives.items[0].target->scale.items[0];
    double y_loss = 0, kind_loss = 0;
    for (int row = 0; row < ROWS; row++) {
        const double y = (first.y[row] + second.y[row]) / 2,
                     chance = (first.chance[row] + second.chance[row]) / 2;
        assert_float_equal(both.y[row], y, 1e-3);
        assert_float_equal(both.chance[row], chance, 1e-6);
        y_loss += pow((y - actual_y(row)) / scale, 2) / ROWS;
        kind_loss -= log(chance) / ROWS;
    }
    assert_float_equal(both.y_loss, y_loss, 1e-4);
    assert_float_equal(both.kind_loss, kind_loss, 1e-5);
    table_close(table);
}

static void threads_share_members_and_answer_table_after_table(void **state __attribute__((unused)))
{
    Table *table = open_rows(DATA_PREDICT, "all.csv"), *one = open_rows(DATA_PREDICT, "one.csv");
    Job alone = {{all, MEMBERS}, {table}};
    run_job(&alone);
    Job jobs[] = {{{all, MEMBERS}, {one, table, table}}, {{all, MEMBERS}, {table, one, one}}};
    pthread_t other;
    pthread_create(&other, NULL, run_job, &jobs[1]);
    run_job(&jobs[0]);
    pthread_join(other, NULL);
    assert_true(alone.done && jobs[0].done && jobs[1].done);
    assert_memory_equal(jobs[0].y, alone.y, sizeof alone.y);
    assert_float_equal(jobs[1].y[0], alone.y[7], 1e-3);
    table_close(table);
    table_close(one);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(members_are_averaged_in_the_users_units, enter, leave),
        cmocka_unit_test_setup_teardown(threads_share_members_and_answer_table_after_table, enter, leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
