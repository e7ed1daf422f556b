/* Opens a dataset: every stage, in order. */

#include <malloc.h>

#include "data/batches/exact.h"
#include "data/batches/fields.h"
#include "data/batches/labels.h"
#include "data/batches/view.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/future.h"
#include "data/preprocess/indices.h"
#include "data/preprocess/overhead.h"
#include "data/preprocess/series.h"
#include "data/preprocess/splits.h"
#include "data/preprocess/summary.h"
#include "data/preprocess/training_rows.h"

enum { USUAL_BATCH = 512 }; /* for reckoning a cursor's memory */

bool data_check(const Tree *settings, Error *error)
{
    Region region = {0};
    DataSettings read;
    bool valid = data_settings_read(&region, settings ? settings : tree_new(&region, TREE_MAP), &read, error);
    region_free(&region);
    return valid;
}

static bool read_settings(Pipeline *pipeline, const DataRequest *request, Error *error)
{
    const Tree *tree = tree_count(request->settings) ? request->settings : fitted_settings(request->fitted);
    if (!tree && request->purpose == DATA_TRAIN)
        return fail(error, STATUS_USAGE, "this model does not record its data; name a file with --data");
    if (!data_settings_read(&pipeline->region, tree, &pipeline->settings, error))
        return tree != request->settings && fitted_fail(error);
    pipeline->table.skips_bad_rows = pipeline->settings.skips_bad_rows;
    return true;
}

/* Training on with another model's encoders must not quietly learn that model's target instead. */
static bool check_same_targets(const Plan *plan, Error *error)
{
    RoleList targets = plan->settings->targets;
    for (int64_t r = 0; r < targets.count; r++) {
        for (int64_t i = 0; i < targets.items[r].columns.count; i++) {
            const Tree *column = targets.items[r].columns.items[i];
            bool known = false;
            for (int64_t f = 0; f < plan->features.count; f++)
                known |= plan->features.items[f]->is_target &&
                         slice_equals_any_case(slice_of(column->text), plan->features.items[f]->name);
            if (!known)
                return fail_at(error, column->place,
                               "the model whose preprocessing is used was not made to predict '%s'",
                               column->text);
        }
    }
    return true;
}

static SourceContext source_context(Pipeline *pipeline, const DataRequest *request)
{
    Region *region = &pipeline->region;
    SourceContext context = {region,
                             &pipeline->table.storage,
                             request->reporter,
                             &pipeline->settings.csv,
                             .usual_decimal = fitted_decimal(request->fitted),
                             .version = pipeline->table.version};
    if (!request->fitted)
        context.named = settings_named_columns(region, &pipeline->settings);
    for (int64_t i = 0; i < pipeline->plan.features.count; i++) {
        const Feature *feature = pipeline->plan.features.items[i];
        APPEND(region, context.named, feature->name);
        if (feature->is_target && request->purpose == DATA_PREDICT)
            APPEND(region, context.optional, feature->name);
    }
    return context;
}

/* A model that was trained on a file a column is likely to be given the same, without the columns' names. */
static void advise_naming_files(Pipeline *pipeline, const Tree *source)
{
    const Tree *trained = pipeline->settings.sources[SPLIT_TRAIN];
    if (!tree_is(trained, TREE_MAP) || tree_is(source, TREE_MAP))
        return;
    const char *advice =
        region_format(&pipeline->region,
                      "training had a file for each column, so name these likewise, as in '{%.100s: FILE}'",
                      pipeline->plan.features.items[0]->name);
    for (int64_t i = 0; i < pipeline->table.files.count; i++)
        pipeline->table.files.items[i]->advice = advice;
}

static bool open_sources(Pipeline *pipeline, const DataRequest *request, Error *error)
{
    Table *table = &pipeline->table;
    SourceContext context = source_context(pipeline, request);
    for (int split = 0; split < SPLIT_COUNT; split++) {
        const Tree *source = request->purpose == DATA_TRAIN ? pipeline->settings.sources[split]
                             : split == SPLIT_TEST          ? request->source
                                                            : NULL;
        if (request->purpose == DATA_TRAIN && text_equal(tree_text(source), "-"))
            return fail_at(error, source->place,
                           "standard input serves only eval and predict; save the data to a file");
        table->sources[split].first_file = table->files.count;
        if (source && (!source_check(source, error) || !source_open(source, &context, &table->files, error)))
            return false;
        table->sources[split].file_count = table->files.count - table->sources[split].first_file;
        if (table->files.count > 0 && context.usual_decimal == DECIMAL_EITHER)
            context.usual_decimal = table->files.items[0]->decimal;
    }
    return table->files.count > 0 || fail(error, STATUS_USAGE, "no data was named");
}

static bool make_plan(Pipeline *pipeline, const DataRequest *request, Error *error)
{
    Plan *plan = &pipeline->plan;
    if (request->fitted && (!fitted_read(request->fitted, plan, error) ||
                            (request->purpose == DATA_TRAIN && !check_same_targets(plan, error))))
        return false;
    if (!open_sources(pipeline, request, error))
        return false;
    if (request->purpose != DATA_TRAIN && plan->features.count > 0)
        advise_naming_files(pipeline, request->source);
    TRY(overhead_add_columns(plan, error));
    plan_start(plan);
    if (!request->fitted && !plan_choose_roles(plan, request->hints, error))
        return false;
    pipeline->table.windowed = plan_arrangement(plan)->length > 0;
    plan_request_columns(plan, request);
    return true;
}

static void keep(Cells *cells)
{
    if (cells)
        cells->kept = true;
}

static void keep_texts(ColumnList columns)
{
    for (int64_t i = 0; i < columns.count; i++) {
        keep(columns.items[i]->cells);
        keep(columns.items[i]->heap);
    }
}

/* Frees all that neither cursors nor annotations read. */
static void sweep(Pipeline *pipeline)
{
    const Plan *plan = &pipeline->plan;
    Storage *storage = &pipeline->table.storage;
    scan_finish(&pipeline->table.marks);
    for (int64_t i = 0; i < storage->all.count; i++)
        storage->all.items[i]->kept = false;
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        for (int64_t i = 0; i < group->features.count; i++) {
            keep(group->packed ? group->packed : group->features.items[i]->cells);
            keep(group->features.items[i]->rounded ? group->features.items[i]->cells : NULL);
            keep(group->features.items[i]->lengths);
            keep(group->features.items[i]->heap);
            keep(group->features.items[i]->files);
        }
    }
    for (int split = 0; split < SPLIT_COUNT; split++)
        keep(pipeline->examples.anchors[split]);
    keep(pipeline->examples.positions);
    if (pipeline->table.predicting)
        keep_texts(plan->series);
    keep_texts(plan->origins);
    keep_texts(plan->kept);
    storage_sweep(storage);
}

static int64_t cursors_bytes(const Pipeline *pipeline)
{
    Pass pass = {SPLIT_TRAIN, USUAL_BATCH, true, .shuffle_bytes = pipeline->dataset.shuffle_bytes};
    int64_t training = cursor_bytes(&pipeline->store, &pass), scoring = 0;
    for (pass.shuffle = false; pass.split < SPLIT_COUNT; pass.split++)
        scoring = max64(scoring, cursor_bytes(&pipeline->store, &pass));
    return training + scoring;
}

static void settle_memory(Pipeline *pipeline)
{
    Dataset *dataset = &pipeline->dataset;
    Table *table = &pipeline->table;
    RowStore *store = &pipeline->store;
    int64_t dictionaries = 0;
    for (int64_t i = 0; i < table->dictionaries.count; i++)
        dictionaries += dictionary_bytes(table->dictionaries.items[i]);
    row_store_measure(store, &pipeline->plan, &pipeline->examples);
    sweep(pipeline);
    storage_make_room(
        &table->storage,
        order_bytes(&store->layout, &(Pass){SPLIT_TRAIN, 1, true, .shuffle_bytes = dataset->shuffle_bytes}));
    for (int64_t i = 0; i < pipeline->plan.groups.count; i++)
        group_pack(&pipeline->plan.groups.items[i], table);
    sweep(pipeline);
    row_store_gather(store);
    store->buffer_limit = table->memory_bytes - table->storage.held - dictionaries - table->working_bytes / 4;
    dataset->memory_bytes =
        table->storage.held + dictionaries + cursors_bytes(pipeline) + storage_overhead(&table->storage);
    for (int64_t i = 0; i < table->storage.all.count; i++)
        dataset->streamed |= !cells_resident(table->storage.all.items[i]);
    malloc_trim(0);
}

static void summarise(Pipeline *pipeline, const DataRequest *request)
{
    Dataset *dataset = &pipeline->dataset;
    Region *region = &pipeline->region;
    Plan *plan = &pipeline->plan;
    for (int split = 0; split < SPLIT_COUNT; split++)
        dataset->examples[split] = pipeline->examples.anchors[split]->count;
    dataset->source_rows = pipeline->table.rows;
    dataset->dropped = pipeline->examples.dropped;
    for (int64_t i = 0; i < plan->groups.count; i++) {
        const Group *group = &plan->groups.items[i];
        if (group->field.kind == FIELD_CLASS)
            dataset->class_counts[i] = group_count_classes(group, &pipeline->examples);
        dataset->has_exact_values[i] = group_has_exact_values(group);
    }
    dataset->version = pipeline->table.version;
    if (request->seeks_training_rows)
        training_rows_seek(plan, dataset->trained_shares);
    if (request->purpose == DATA_TRAIN && dataset->version >= PREPROCESSING_V2)
        plan->training_rows = training_rows_sample(plan);
    if (request->purpose == DATA_PREDICT) /* the config may have changed since the model was trained */
        pipeline->settings.window = plan->window;
    dataset->settings = data_settings_write(region, &pipeline->settings);
    dataset->fitted = fitted_write(region, plan, dataset->settings);
    dataset->description = plan_describe(plan);
    dataset->fingerprint = plan_fingerprint(plan);
    dataset->shuffle_bytes = pipeline->settings.shuffle_buffer ? pipeline->settings.shuffle_buffer
                             : request->stated_limit           ? min64(GIB, request->stated_limit / 4)
                                                               : GIB;
    dataset->windowed = plan->window.length > 0;
    if (request->purpose == DATA_PREDICT)
        dataset->label_names = labels_name(plan);
}

static bool build(Pipeline *pipeline, const DataRequest *request, Error *error)
{
    Plan *plan = &pipeline->plan;
    Table *table = &pipeline->table;
    TRY(read_settings(pipeline, request, error));
    TRY(make_plan(pipeline, request, error));
    TRY(table_load(table, request->purpose == DATA_TRAIN ? pipeline->settings.rows : 0, error));
    TRY(plan_infer_encoders(plan, error));
    TRY(series_arrange(plan, error));
    if (request->last_window)
        future_rows_mark(plan);
    TRY(plan_prepare_features(plan, error));
    TRY(splits_assign(plan, error));
    TRY(plan_finish_features(plan, error));
    TRY(table_report_bad_rows(table, error));
    indices_separate(plan, request->embeddings);
    TRY(fields_assemble(plan, &pipeline->dataset.schema, error));
    TRY(examples_list(plan, request, &pipeline->examples, error));
    summarise(pipeline, request);
    settle_memory(pipeline);
    return true;
}

Dataset *dataset_open(const DataRequest *request, Error *error)
{
    Pipeline *pipeline = pipeline_new(request);
    bool built = build(pipeline, request, error);
    /* A failure of storage comes first: the zeros that were read after it may have caused the other. */
    if (storage_check(&pipeline->table.storage, error) && built)
        return &pipeline->dataset;
    pipeline->dataset.close(&pipeline->dataset);
    return NULL;
}
