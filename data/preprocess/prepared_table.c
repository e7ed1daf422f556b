/* Opens a Table: reads the sources, and prepares the features that the settings or the preprocessors name. */
#include "data/preprocess/prepared_table.h"

#include "data/preprocess/drift.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/future.h"
#include "data/preprocess/overhead.h"
#include "data/preprocess/preprocessor.h"
#include "data/preprocess/series.h"
#include "data/preprocess/splits.h"
#include "data/preprocess/steps.h"
#include "data/preprocess/supplied.h"
#include "data/preprocess/weights.h"
#include "data/sources/given.h"

/* The tree of the first preprocessor, which speaks for all on how the training data was written; or NULL. */
static const Tree *stored_tree(const DataRequest *request)
{
    return request->preprocessors.count > 0 ? request->preprocessors.items[0]->fitted : NULL;
}

static bool read_settings(PreparedTable *prepared, Error *error)
{
    const DataRequest *request = &prepared->request;
    const Tree *tree =
        tree_count(request->settings) ? request->settings : fitted_settings(stored_tree(request));
    if (!tree && request->purpose == DATA_TRAIN)
        return fail(error, STATUS_USAGE, "this model does not record its data; name a file with --data");
    if (!data_settings_read(&prepared->region, tree, &prepared->settings, error))
        return tree != request->settings && fitted_fail(error);
    prepared->table.skips_bad_rows = prepared->settings.skips_bad_rows;
    return true;
}

static void add_restored(Plan *plan, const Feature *stored)
{
    Feature *feature = NEW(plan->region, Feature);
    *feature = (Feature){stored->name,      plan->region,  plan->table,
                         stored->is_target, .named = true, .peers = &plan->features,
                         .restored = true};
    feature_choose(feature, stored->choice);
    feature_copy_learned(feature, stored->learned);
    APPEND(plan->region, plan->features, feature);
}

/*
 * Binds the preprocessor's inputs or targets to features of the table, and adds those that no earlier
 * preprocessor brought. The search only moves on, so that no feature is bound twice: a lone view encodes in
 * place.
 */
static void bind_features(Plan *plan, Binding *binding, bool are_targets)
{
    const FeatureList stored = binding->preprocessor->plan.features;
    const int64_t known = plan->features.count;
    int64_t next = 0;
    for (int64_t i = 0; i < stored.count; i++) {
        const Feature *wanted = stored.items[i];
        if (wanted->is_target != are_targets)
            continue;
        int64_t at = next;
        while (at < known && !feature_prepares_alike(plan->features.items[at], wanted))
            at++;
        if (at < known) {
            next = at + 1;
        } else {
            at = plan->features.count;
            add_restored(plan, wanted);
        }
        APPEND(plan->region, binding->prepared, plan->features.items[at]);
        APPEND(plan->region, binding->places, at);
    }
}

static bool bind_preprocessors(PreparedTable *prepared, Error *error)
{
    const PreprocessorList all = prepared->request.preprocessors;
    const Preprocessor *first = all.items[0];
    Plan *plan = &prepared->plan;
    prepared->table.version = first->version;
    plan->window = first->plan.window;
    memcpy(plan->date_orders, first->plan.date_orders, sizeof plan->date_orders);
    for (int64_t i = 0; i < all.count; i++) {
        if (all.items[i]->version != first->version ||
            !tree_equal(tree_get(all.items[i]->fitted, "window"), tree_get(first->fitted, "window")))
            return fail(error, STATUS_DATA,
                        "the models differ in their window or in the format of their preprocessing, so they "
                        "cannot read one table; run each by itself");
        APPEND(plan->region, prepared->bindings, (Binding){all.items[i]});
    }
    for (int64_t i = 0; i < all.count; i++) /* every plan has its inputs before its targets */
        bind_features(plan, &prepared->bindings.items[i], false);
    for (int64_t i = 0; i < all.count; i++)
        bind_features(plan, &prepared->bindings.items[i], true);
    return true;
}

/* Training on with another model's encoders must not quietly learn that model's target instead. */
static bool check_same_targets(const Plan *plan, Error *error)
{
    const RoleList targets = plan->settings->targets;
    for (int64_t r = 0; r < targets.count; r++) {
        for (int64_t i = 0; i < targets.items[r].columns.count; i++) {
            const Tree *column = targets.items[r].columns.items[i];
            if (!plan_is_target(plan, column->text, false))
                return fail_at(error, column->place,
                               "the model whose preprocessing is used was not made to predict '%s'",
                               column->text);
        }
    }
    return true;
}

static SourceContext source_context(PreparedTable *prepared)
{
    const DataRequest *request = &prepared->request;
    Region *region = &prepared->region;
    SourceContext context = {region,
                             &prepared->table.storage,
                             request->reporter,
                             &prepared->settings.csv,
                             .usual_decimal = fitted_decimal(stored_tree(request)),
                             .version = prepared->table.version,
                             .database = prepared->settings.database};
    if (request->preprocessors.count == 0)
        context.named = settings_named_columns(region, &prepared->settings);
    for (int64_t i = 0; i < prepared->plan.features.count; i++) {
        const Feature *feature = prepared->plan.features.items[i];
        APPEND(region, context.named, feature->name);
        if (feature->is_target && request->purpose == DATA_PREDICT)
            APPEND(region, context.optional, feature->name);
    }
    return context;
}

static bool open_sources(PreparedTable *prepared, Error *error)
{
    const DataRequest *request = &prepared->request;
    Table *table = &prepared->table;
    SourceContext context = source_context(prepared);
    for (int split = 0; split < SPLIT_COUNT; split++) {
        const Tree *source = request->purpose == DATA_TRAIN ? prepared->settings.sources[split]
                             : split == SPLIT_TEST          ? request->source
                                                            : NULL;
        if (request->purpose == DATA_TRAIN && text_equal(tree_text(source), "-"))
            return fail_at(error, source->place,
                           "standard input serves only eval and predict; save the data to a file");
        table->sources[split].first_file = table->files.count;
        context.row_order = data_settings_row_order(&prepared->settings, request, (Split)split);
        if (source) {
            TRY(source_check(source, error));
            TRY(source_open(source, &context, &table->files, error));
        }
        table->sources[split].file_count = table->files.count - table->sources[split].first_file;
        if (table->files.count > 0 && context.usual_decimal == DECIMAL_EITHER)
            context.usual_decimal = table->files.items[0]->decimal;
    }
    return table->files.count > 0 || fail(error, STATUS_USAGE, "no data was named");
}

/* Whoever trained on one file for each column is likely to give such files again, but to forget their names.
 */
static void advise_naming_files(PreparedTable *prepared)
{
    if (!tree_is(prepared->settings.sources[SPLIT_TRAIN], TREE_MAP) ||
        tree_is(prepared->request.source, TREE_MAP))
        return;
    const char *advice =
        region_format(&prepared->region,
                      "training had a file for each column, so name these likewise, as in '{%.100s: FILE}'",
                      prepared->plan.features.items[0]->name);
    for (int64_t i = 0; i < prepared->table.files.count; i++)
        prepared->table.files.items[i]->advice = advice;
}

static bool choose_columns(PreparedTable *prepared, Error *error)
{
    const DataRequest *request = &prepared->request;
    const bool restores = request->preprocessors.count > 0;
    Plan *plan = &prepared->plan;
    if (restores)
        TRY(bind_preprocessors(prepared, error));
    if (restores && request->purpose == DATA_TRAIN)
        TRY(check_same_targets(plan, error));
    TRY(open_sources(prepared, error));
    if (restores && request->purpose != DATA_TRAIN)
        advise_naming_files(prepared);
    TRY(overhead_add_columns(plan, error));
    plan_start(plan);
    if (!restores) {
        TRY(plan_choose_roles(plan, request->hints, error));
        TRY(plan_supply_encoders(plan, request->encoders, error));
    }
    prepared->table.windowed = plan_arrangement(plan)->length > 0;
    plan_request_columns(plan, request);
    return true;
}

static bool load_and_prepare(PreparedTable *prepared, Error *error)
{
    const DataRequest *request = &prepared->request;
    Plan *plan = &prepared->plan;
    TRY(table_load(&prepared->table, request->purpose == DATA_TRAIN ? prepared->settings.rows : 0, error));
    TRY(plan_infer_encoders(plan, error));
    TRY(series_arrange(plan, error));
    for (int64_t row = 0; table_rows_stand_alone(plan->table) && row < plan->table->rows; row++)
        row_mark(plan->table, row, ROW_STARTS_SERIES); /* so that none fills a gap from the row before */
    if (plan->window.every || window_looks_ahead(&plan->window))
        TRY(steps_complete(plan, request->last_window, error));
    else if (request->last_window)
        future_rows_mark(plan);
    TRY(plan_prepare_features(plan, error));
    TRY(weights_prepare(plan, error));
    TRY(splits_draw(plan, error));
    if (request->folds)
        TRY(folds_draw(plan, request, &prepared->folds, error));
    scan_finish(&prepared->table.marks);
    if (request->profiles)
        prepared->profile = drift_profile_measure(plan, request->refits > 0);
    return true;
}

static void write_settings(PreparedTable *prepared)
{
    DataSettings written = prepared->settings;
    if (prepared->request.purpose ==
        DATA_PREDICT) /* the config may have changed since the model was trained */
        written.window = prepared->plan.window;
    Tree *section = data_settings_write(&prepared->region, &written);
    prepared->written_settings =
        prepared->request.encoders.count ? settings_forget_column_defaults(&written, section) : section;
}

static PreparedTable *start(const DataRequest *request)
{
    Region region = {0};
    PreparedTable *prepared = NEW(&region, PreparedTable);
    prepared->region = region;
    prepared->request = *request;
    prepared->plan = (Plan){&prepared->region, &prepared->table, &prepared->settings};
    table_start(&prepared->table, &prepared->region, request);
    return prepared;
}

static Table *finish(PreparedTable *prepared, bool ready, Error *error)
{
    const bool stored =
        storage_check(&prepared->table.storage, error); /* its failure may have caused the other */
    if (ready && stored)
        return &prepared->table;
    table_close(&prepared->table);
    return NULL;
}

Table *table_open(const DataRequest *request, Error *error)
{
    PreparedTable *prepared = start(request);
    const bool ready = read_settings(prepared, error) && choose_columns(prepared, error) &&
                       load_and_prepare(prepared, error);
    if (ready)
        write_settings(prepared);
    return finish(prepared, ready, error);
}

static void request_columns_of(PreparedTable *prepared, SourceFile *file)
{
    Table *table = &prepared->table;
    APPEND(table->region, table->files, file);
    table->sources[SPLIT_TEST].file_count = 1;
    table->windowed = prepared->plan.window.length > 0;
    plan_start(&prepared->plan);
    plan_request_columns(&prepared->plan, &prepared->request);
}

PreparedTable *prepared_pattern_open(const DataRequest *request, Error *error)
{
    PreparedTable *pattern = start(request);
    const bool ready = read_settings(pattern, error) && bind_preprocessors(pattern, error);
    if (ready) {
        request_columns_of(pattern, NEW(&pattern->region, SourceFile));
        write_settings(pattern);
    }
    return (PreparedTable *)finish(pattern, ready, error);
}

static void bind_as(PreparedTable *prepared, const PreparedTable *pattern)
{
    Plan *plan = &prepared->plan;
    prepared->table.version = pattern->table.version;
    plan->window = pattern->plan.window;
    memcpy(plan->date_orders, pattern->plan.date_orders, sizeof plan->date_orders);
    for (int64_t i = 0; i < pattern->plan.features.count; i++)
        add_restored(plan, pattern->plan.features.items[i]);
    for (int64_t i = 0; i < pattern->bindings.count; i++) {
        const Binding *known = &pattern->bindings.items[i];
        Binding binding = {known->preprocessor};
        for (int64_t k = 0; k < known->places.count; k++)
            APPEND(plan->region, binding.prepared, plan->features.items[known->places.items[k]]);
        APPEND(plan->region, prepared->bindings, binding);
    }
}

PreparedTable *prepared_rows_open(const PreparedTable *pattern, const Rows *rows, const DataRequest *request)
{
    PreparedTable *prepared = start(request);
    prepared->table.given = rows;
    prepared->table.storage.never_spills = !rows->is_piped;
    prepared->settings = pattern->settings;
    prepared->written_settings = pattern->written_settings;
    bind_as(prepared, pattern);
    request_columns_of(prepared, given_source_open(rows, &prepared->region));
    return prepared;
}

bool prepared_rows_load(PreparedTable *prepared, const Rows *rows, const DataRequest *request, Error *error)
{
    Table *table = &prepared->table;
    prepared->request = *request;
    table->reporter = request->reporter;
    table->given = rows;
    given_source_change_rows(table->files.items[0], rows);
    const bool ready = load_and_prepare(prepared, error);
    return storage_check(&table->storage, error) && ready; /* its failure may have caused the other */
}

const RowSplits *table_fold(const Table *table, int fold)
{
    return &prepared_table_of(table)->folds[fold - NO_FOLD].splits;
}

bool table_is_windowed(const Table *table)
{
    return table->windowed;
}

void table_close(Table *table)
{
    PreparedTable *prepared = (PreparedTable *)table;
    if (!prepared)
        return;
    plan_free(&prepared->plan);
    table_finish(table);
    region_free(&prepared->region);
}
