/* One table under several preprocessors and views. */
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/config/config.h"
#include "tests/support/tables.h"

enum { ROWS = 9000, FOLDS = 2 };

#define COLUMNS                                                                                       \
    "target: y, input: {a: [x, gap, city, day], b: words, c: shop}, shuffle_buffer: 64KiB, columns: " \
    "{gap: {type: number, fill: previous}, words: text, shop: {type: category, encode: index}, y: category}"

static Region region;

static int leave(void **state)
{
    const int outcome = tables_leave(state);
    region_free(&region);
    return outcome;
}

#define VIEW_TEST(name) cmocka_unit_test_setup_teardown(name, tables_enter, leave)

/* Rows from `first` up to `end`, in which every column drifts, so that no two stretches fit alike. */
static void put_rows(const char *path, int first, int end)
{
    Text text = {0};
    text_append(&text, "x,gap,city,day,words,shop,y\n");
    for (int row = first; row < end; row++)
        text_format(&text, "%d,%s,c%d,2024-%02d-15,w%d w%d,s%d,%s\n", row * row % 1009 + row,
                    row % 5 == 3 ? ""
                    : row % 2    ? "1"
                                 : "7",
                    row / 700, 1 + row % 12, row % 7, row / 50, row / 300, row % 3 ? "no" : "yes");
    put(path, text_string(&text));
    text_free(&text);
}

static DataRequest request_for(const char *settings, int64_t memory_bytes)
{
    Error error;
    const Tree *tree = config_parse_text(&region, spell("{%s}", settings), "data.yaml", &error);
    assert_non_null(tree);
    return (DataRequest){DATA_TRAIN, tree, .memory_bytes = memory_bytes, .cache = "cache", .threads = 2};
}

static Table *open_table(DataRequest request)
{
    Error error;
    Table *table = table_open(&request, &error);
    if (!table)
        fail_msg("%s", error.message);
    return table;
}

/* The rows from `first` up to `end` go to `split`, and the others train. */
typedef struct {
    RowSplits base;
    int64_t first, end;
    Split split;
} HeldOut;

static bool hold_out(const RowSplits *self, int64_t first, int64_t count, Split *splits, Error *error)
{
    (void)error;
    const HeldOut *held = (const HeldOut *)self;
    for (int64_t i = 0; i < count; i++)
        splits[i] = first + i >= held->first && first + i < held->end ? held->split : SPLIT_TRAIN;
    return true;
}

static const Pass passes[] = {{SPLIT_TRAIN, 64, .shuffle = true, .seed = 5}, {SPLIT_VALIDATION, 64}};

typedef struct {
    const Table *table;
    HeldOut held;
    ViewOptions options;
    pthread_barrier_t *both_open;
    Preprocessor *preprocessor;
    Dataset *view;
    Digest digests[COUNT_OF(passes)];
    bool done;
    Error error;
} Fold;

static void *run_fold(void *argument)
{
    Fold *fold = argument;
    fold->preprocessor = preprocessor_fit(fold->table, &fold->held.base, &fold->options, &fold->error);
    if (fold->preprocessor)
        fold->view =
            dataset_view(fold->table, fold->preprocessor, &fold->held.base, &fold->options, &fold->error);
    pthread_barrier_wait(fold->both_open);
    fold->done = fold->view && fold->view->verify(fold->view, &fold->error);
    for (int i = 0; fold->done && i < COUNT_OF(passes); i++)
        fold->done = dataset_digest(fold->view, passes[i], &fold->digests[i], &fold->error);
    return NULL;
}

/* The same rows, held out by a lone view of a table that is all in memory. */
static void assert_equals_lone_view(const Fold *fold, const char *settings)
{
    Error error;
    Table *table = open_table(request_for(settings, 0));
    Preprocessor *preprocessor = preprocessor_fit(table, &fold->held.base, NULL, &error);
    assert_non_null(preprocessor);

    Dataset *alone = dataset_view_alone(table, preprocessor, &fold->held.base, &error);
    assert_non_null(alone);

    assert_true(tree_equal(alone->fitted, fold->view->fitted));
    assert_int_equal(alone->fingerprint, fold->view->fingerprint);
    for (int i = 0; i < COUNT_OF(passes); i++)
        assert_int_equal(digest_of(alone, passes[i]).ordered, fold->digests[i].ordered);
    assert_fails(dataset_view(table, preprocessor, NULL, NULL, &error), error, STATUS_BUG, "lone view");
    alone->close(alone);
    table_close(table);
    preprocessor_close(preprocessor);
}

/* Returns the memory that the table and its views hold. */
static int64_t run_folds_side_by_side(int64_t memory_bytes)
{
    const char *settings = "train: t.csv, " COLUMNS;
    put_rows("t.csv", 0, ROWS);
    Table *table = open_table(request_for(settings, memory_bytes));
    assert_int_equal(table_train_rows(table), ROWS);
    pthread_barrier_t both_open;
    pthread_barrier_init(&both_open, NULL, FOLDS);
    Fold folds[FOLDS] = {
        {table, {{hold_out}, 0, 2000, SPLIT_VALIDATION}, {memory_bytes}, &both_open},
        {table, {{hold_out}, 6000, ROWS, SPLIT_VALIDATION}, {memory_bytes}, &both_open},
    };
    pthread_t threads[FOLDS];
    for (int k = 0; k < FOLDS; k++)
        assert_int_equal(pthread_create(&threads[k], NULL, run_fold, &folds[k]), 0);
    for (int k = 0; k < FOLDS; k++)
        pthread_join(threads[k], NULL);
    pthread_barrier_destroy(&both_open);

    for (const Fold *fold = folds; fold < folds + FOLDS; fold++) {
        if (!fold->done)
            fail_msg("%s", fold->error.message);
        assert_int_equal(fold->digests[1].count, fold->held.end - fold->held.first);
        assert_int_equal(fold->view->streamed, memory_bytes > 0);

        assert_equals_lone_view(fold, settings);
    }
    assert_false(tree_equal(folds[0].view->fitted, folds[1].view->fitted));
    int64_t held = table_memory_bytes(table);
    for (int k = 0; k < FOLDS; k++) {
        held += folds[k].view->memory_bytes;
        folds[k].view->close(folds[k].view);
        preprocessor_close(folds[k].preprocessor);
    }
    table_close(table);
    return held;
}

static void views_on_two_threads_equal_lone_ones_in_memory_or_spilled(void **state)
{
    (void)state;
    const int64_t in_memory = run_folds_side_by_side(0), spilled = run_folds_side_by_side(192 * KIB);
    assert_true(2 * spilled < in_memory);
}

static void a_lone_view_frees_the_cells_that_it_does_not_read(void **state)
{
    (void)state;
    put("t.csv",
        spell("x,y\n%s",
              repeated("a name that is far longer than its code,1\nand another such name,2\n", 2000)));
    Error error;
    Table *table = open_table(request_for("train: t.csv, target: y", 0));
    const int64_t before = table_memory_bytes(table);
    Preprocessor *preprocessor = preprocessor_fit(table, NULL, NULL, &error);
    assert_non_null(preprocessor);
    Dataset *shared = dataset_view(table, preprocessor, NULL, NULL, &error);
    assert_non_null(shared);
    assert_int_equal(table_memory_bytes(table), before);
    shared->close(shared);
    Dataset *alone = dataset_view_alone(table, preprocessor, NULL, &error);
    assert_non_null(alone);
    assert_true(table_memory_bytes(table) < before - 100 * KIB);
    alone->close(alone);
    preprocessor_close(preprocessor);
    table_close(table);
}

static void splits_give_the_examples_of_the_config_that_means_the_same(void **state)
{
    (void)state;
    put_rows("t.csv", 0, 1000);
    Dataset *expected = opened("train: t.csv, validation: 300, split: ordered, " COLUMNS);
    const HeldOut last = {{hold_out}, 700, 1000, SPLIT_VALIDATION};
    const struct {
        const char *settings;
        const RowSplits *splits;
    } cases[] = {{"train: t.csv, validation: 300, split: ordered, " COLUMNS, NULL},
                 {"train: t.csv, validation: 0.1, test: 0.5, " COLUMNS, &last.base}};
    for (int k = 0; k < COUNT_OF(cases); k++) {
        Error error;
        Table *table = open_table(request_for(cases[k].settings, 0));
        Preprocessor *preprocessor = preprocessor_fit(table, cases[k].splits, NULL, &error);
        assert_non_null(preprocessor);
        Dataset *view = dataset_view(table, preprocessor, cases[k].splits, NULL, &error);
        for (int i = 0; i < COUNT_OF(passes); i++)
            assert_int_equal(digest_of(view, passes[i]).ordered, digest_of(expected, passes[i]).ordered);
        view->close(view);
        preprocessor_close(preprocessor);
        table_close(table);
    }
}

/* The tree that is fitted on t.csv, and the examples of the training and validation splits. */
static const Tree *fit_with(const char *settings, const HeldOut *held, const char **examples)
{
    Error error;
    Table *table = open_table(request_for(settings, 0));
    Preprocessor *preprocessor = preprocessor_fit(table, &held->base, NULL, &error);
    assert_non_null(preprocessor);
    Dataset *view = dataset_view(table, preprocessor, &held->base, NULL, &error);
    *examples = spell("%s / %s", examples_of(view, SPLIT_TRAIN),
                      view->examples[SPLIT_VALIDATION] ? examples_of(view, SPLIT_VALIDATION) : "");
    const Tree *fitted = tree_copy(&region, view->fitted);
    view->close(view);
    preprocessor_close(preprocessor);
    table_close(table);
    return fitted;
}

static void held_out_rows_never_affect_what_is_fitted(void **state)
{
    (void)state;
    const char *settings = "train: t.csv, " COLUMNS, *examples;

    const char *middles[] = {"2,5,a,2024-01-15,p,s,no", "9e9,,new,2024-07-20 13:00,new word,new,yes"};
    const Tree *held_out[2], *trained[2];
    for (int i = 0; i < 2; i++) {
        put("t.csv",
            spell("x,gap,city,day,words,shop,y\n1,2,a,2024-01-15,p q,s,no\n%s\n3,,b,2024-02-15,q,t,yes\n",
                  middles[i]));
        held_out[i] = fit_with(settings, &(HeldOut){{hold_out}, 1, 2, SPLIT_VALIDATION}, &examples);
        trained[i] = fit_with(settings, &(HeldOut){{hold_out}, 0, 0, SPLIT_VALIDATION}, &examples);
    }
    assert_true(tree_equal(held_out[0], held_out[1]));
    assert_false(tree_equal(trained[0], trained[1]));
}

static void unused_rows_make_no_examples(void **state)
{
    (void)state;
    const HeldOut unused = {{hold_out}, 3, 5, SPLIT_NONE};
    const char *examples;
    put("t.csv", "x,y\n1,a\n2,b\n3,a\n4,c\n5,b\n");
    fit_with("train: t.csv, target: y, columns: {x: " RAW "}", &unused, &examples);
    assert_string_equal(examples, "1 > a; 2 > b; 3 > a / ");
    fit_with("train: t.csv, input: x, target: x, window: 1, columns: {x: " RAW "}", &unused, &examples);
    assert_string_equal(examples, "1 > 2; 2 > 3 / ");
}

static void stored_preprocessors_share_a_table_of_new_rows(void **state)
{
    (void)state;
    put_rows("early.csv", 0, 900);
    put_rows("late.csv", 1200, 2400);
    put_rows("new.csv", 600, 1500);
    const Dataset *trained[] = {
        opened("train: early.csv, " COLUMNS), opened("train: late.csv, " COLUMNS),
        opened("train: late.csv, input: [city, x], target: y, columns: {x: category}")};
    enum { MEMBERS = 3 };
    Error error;
    Preprocessor *members[MEMBERS];
    DataRequest request = {DATA_SCORE, .source = tree_new_text(&region, "new.csv")};
    int64_t bytes[MEMBERS];
    Table *table = NULL;
    for (int k = 0; k < MEMBERS; k++) {
        members[k] = preprocessor_read(trained[k]->fitted, &error);
        assert_non_null(members[k]);
        if (table)
            assert_fails(dataset_view(table, members[k], NULL, NULL, &error), error, STATUS_BUG,
                         "other preprocessors");
        table_close(table);
        APPEND(&region, request.preprocessors, members[k]);
        table = open_table(request);
        bytes[k] = table_memory_bytes(table);
    }
    assert_int_equal(bytes[1], bytes[0]); /* the second needs no cells of its own */
    assert_true(bytes[2] > bytes[1]);

    Dataset *views[MEMBERS];
    for (int k = 0; k < MEMBERS; k++)
        views[k] = dataset_view(table, members[k], NULL, NULL, &error);
    const Pass all = {SPLIT_TEST, 50};
    for (int k = 0; k < MEMBERS; k++) {
        Dataset *alone = try_reopen(trained[k], "new.csv", (DataRequest){DATA_SCORE});
        assert_int_equal(digest_of(views[k], all).ordered, digest_of(alone, all).ordered);
        views[k]->close(views[k]);
    }
    table_close(table);
    for (int k = 0; k < MEMBERS; k++)
        preprocessor_close(members[k]);
}

static void a_fitted_preprocessor_encodes_another_table(void **state)
{
    (void)state;
    put_rows("t.csv", 0, 900);
    put_rows("new.csv", 600, 1500);
    Error error;
    Table *table = open_table(request_for("train: t.csv, " COLUMNS, 0));
    Preprocessor *preprocessor = preprocessor_fit(table, NULL, NULL, &error);
    assert_non_null(preprocessor);
    DataRequest request = {DATA_SCORE, .source = tree_new_text(&region, "new.csv")};
    APPEND(&region, request.preprocessors, preprocessor);
    Table *rows = open_table(request);
    Dataset *view = dataset_view(rows, preprocessor, NULL, NULL, &error);
    Dataset *stored = try_reopen(opened("train: t.csv, " COLUMNS), "new.csv", (DataRequest){DATA_SCORE});
    assert_int_equal(digest_of(view, (Pass){SPLIT_TEST, 50}).ordered,
                     digest_of(stored, (Pass){SPLIT_TEST, 50}).ordered);
    view->close(view);
    table_close(rows);
    preprocessor_close(preprocessor);
    table_close(table);
}

static void reading_a_preprocessor_opens_no_file(void **state)
{
    (void)state;
    put("t.csv", "words,y\na b,1\nb c,2\n");
    put("tokens.txt", "a\nb\n");
    const Dataset *trained =
        opened("train: t.csv, target: y, columns: {words: {type: text, vocabulary: tokens.txt}}");
    assert_int_equal(unlink("t.csv") | unlink("tokens.txt"), 0);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    Error error;
    Preprocessor *preprocessor = preprocessor_read(trained->fitted, &error);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_non_null(preprocessor);
    preprocessor_close(preprocessor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VIEW_TEST(views_on_two_threads_equal_lone_ones_in_memory_or_spilled),

        VIEW_TEST(a_lone_view_frees_the_cells_that_it_does_not_read),
        VIEW_TEST(splits_give_the_examples_of_the_config_that_means_the_same),
        VIEW_TEST(held_out_rows_never_affect_what_is_fitted),
        VIEW_TEST(unused_rows_make_no_examples),
        VIEW_TEST(stored_preprocessors_share_a_table_of_new_rows),
        VIEW_TEST(a_fitted_preprocessor_encodes_another_table),
        VIEW_TEST(reading_a_preprocessor_opens_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
