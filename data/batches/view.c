/* Builds a Dataset: encodes a table as a preprocessor says, lists the examples, and settles their memory. */
#include "data/batches/view.h"

#include <malloc.h>

#include "data/batches/exact.h"
#include "data/batches/fields.h"
#include "data/batches/labels.h"
#include "data/batches/plain_rows.h"
#include "data/batches/window_inputs.h"
#include "data/encoders/profile.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/overhead.h"
#include "data/preprocess/splits.h"
#include "data/preprocess/statistics.h"
#include "data/preprocess/summary.h"
#include "data/preprocess/timetable.h"
#include "data/preprocess/timing.h"
#include "data/preprocess/training_rows.h"

enum { USUAL_BATCH = 512 }; /* for estimating a cursor's memory */

/* Each feature gets the table's cells and what the preprocessor has learned. */
static bool join_features(Plan *plan, const Plan *learned, FeatureList prepared, Error *error)
{
    plan->left_out = learned->left_out;
    plan->training_rows = learned->training_rows;
    for (int64_t g = 0; g < learned->groups.count; g++) {
        const Group *group = &learned->groups.items[g];
        Group *own = plan_add_group(plan, group->name, group->is_target);
        own->has_stored_field = group->has_stored_field;
        own->field = group->field;
        for (int64_t i = 0; i < group->features.count; i++) {
            const Feature *fitted = group->features.items[i];
            Feature *feature = plan_add_copy(plan, prepared.items[plan->features.count], fitted->learned);
            feature->profile = fitted->profile;
            feature->lookup = fitted->lookup;
            if (!plan->table->given) /* its model is in memory already */
                TRY(overhead_add_learned(feature, error));
        }
    }
    return true;
}

static bool describe(Feature *feature, const Feature *stored, Error *error)
{
    const Encoder *encoder = feature_encoder(feature);
    if (!feature->table->given || !encoder->recall)
        return encoder->describe(feature, error);
    feature->field = stored->field;
    feature->detail = stored->detail;
    feature->verbatim = stored->verbatim;
    feature->rounded = stored->rounded;
    encoder->recall(feature, stored);
    return true;
}

static bool apply_encoders(Plan *plan, const Plan *learned, bool has_training_rows, Error *error)
{
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        const Encoder *encoder = feature_encoder(feature);
        TRY(describe(feature, learned->features.items[i], error));
        if (feature_is_read(feature) && encoder->apply)
            TRY(encoder->apply(feature, error));
        if (feature->is_target)
            continue;
        const bool scales_itself = plan->window.normalize && feature_is_history(plan, feature);
        if (!has_training_rows && !scales_itself && feature_timing(plan, feature) != TIMING_CLOCK)
            column_profile_compare(feature);
        else if (has_training_rows && feature->restored)
            column_profile_measure(feature);
    }
    TRY(statistics_apply(plan, has_training_rows, error));
    return storage_check(&plan->table->storage, error);
}

static void record_training_rows(View *view, const PreparedTable *prepared, const Preprocessor *preprocessor)
{
    const DataRequest *request = &prepared->request;
    Dataset *dataset = &view->dataset;
    Plan *plan = &view->plan;
    if (request->seeks_training_rows)
        training_rows_seek(plan, dataset->trained_shares);
    dataset->fitted = preprocessor->fitted;
    /* A model that trains on with stored encoders, or on more rows, records those and the new settings. */
    if (request->purpose == DATA_TRAIN &&
        (preprocessor->table != &prepared->table || dataset->fold == NO_FOLD)) {
        plan->training_rows = training_rows_sample(plan);
        dataset->fitted = fitted_write(plan->region, plan, prepared->written_settings);
    }
}

static void summarise(View *view, const PreparedTable *prepared)
{
    const DataRequest *request = &prepared->request;
    Dataset *dataset = &view->dataset;
    Plan *plan = &view->plan;
    for (int split = 0; split < SPLIT_COUNT; split++)
        dataset->examples[split] = view->examples.anchors[split]->count;
    dataset->source_rows = plan->table->rows;
    dataset->dropped = view->examples.dropped;
    for (int64_t i = 0; i < plan->groups.count; i++) {
        const Group *group = &plan->groups.items[i];
        if (group->field.kind == FIELD_CLASS)
            dataset->class_counts[i] = group_count_classes(group, &view->examples);
        dataset->has_exact_values[i] = group_has_exact_values(group);
    }
    dataset->version = plan->table->version;
    dataset->settings = prepared->written_settings;
    dataset->profile = prepared->profile;
    dataset->description = plan->table->given ? NULL : plan_describe(plan);
    dataset->fingerprint = plan_fingerprint(plan);
    dataset->shuffle_bytes = plan->settings->shuffle_buffer ? plan->settings->shuffle_buffer
                             : request->stated_limit        ? min64(GIB, request->stated_limit / 4)
                                                            : GIB;
    dataset->windowed = plan->window.length > 0;
    labels_name(plan, dataset);
}

static void need(Region *region, CellsList *needed, Cells *cells)
{
    if (cells)
        APPEND(region, *needed, cells);
}

static void need_texts(Region *region, CellsList *needed, ColumnList columns)
{
    for (int64_t i = 0; i < columns.count; i++) {
        need(region, needed, columns.items[i]->cells);
        need(region, needed, columns.items[i]->heap);
    }
}

/* Frees the view's own cells that neither cursors nor annotations read. Says whether the rest are in memory.
 */
static bool sweep(View *view)
{
    const Plan *plan = &view->plan;
    Region scratch = {0};
    CellsList needed = {0};
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        need(&scratch, &needed, group->packed);
        for (int64_t i = 0; i < group->features.count; i++) {
            const Feature *feature = group->features.items[i];
            if (!group->packed || feature->rounded)
                need(&scratch, &needed, feature->cells);
            need(&scratch, &needed, feature->lengths);
            need(&scratch, &needed, feature->heap);
            need(&scratch, &needed, feature->files);
            need(&scratch, &needed, feature->origins);
        }
    }
    for (int split = 0; split < SPLIT_COUNT; split++)
        need(&scratch, &needed, view->examples.anchors[split]);
    need(&scratch, &needed, view->examples.positions);
    need(&scratch, &needed, plan->weights);
    need(&scratch, &needed, view->series.names);
    for (int64_t i = 0; i < view->series.columns.count; i++)
        need(&scratch, &needed, view->series.columns.items[i].naive_errors);
    if (plan->table->predicting && plan->timetable)
        need(&scratch, &needed, plan->timetable->moments);
    if (plan->table->predicting)
        need_texts(&scratch, &needed, plan->series);
    need_texts(&scratch, &needed, plan->origins);
    need_texts(&scratch, &needed, plan->kept);

    scan_finish(&plan->table->marks);
    storage_sweep(&plan->table->storage, needed);
    bool resident = true;
    for (int64_t i = 0; i < needed.count; i++)
        resident &= cells_resident(needed.items[i]);
    region_free(&scratch);
    return resident;
}

static void settle_memory(View *view)
{
    Dataset *dataset = &view->dataset;
    Table *table = view->plan.table;
    RowStore *store = &view->store;
    row_store_measure(store, &view->plan, &view->examples, &view->series);
    sweep(view);
    Pass pass = {SPLIT_TRAIN, USUAL_BATCH, true, .shuffle_bytes = dataset->shuffle_bytes};
    storage_make_room(&table->storage, order_bytes(&store->layout, &pass));
    for (int64_t i = 0; i < view->plan.groups.count; i++)
        group_pack(&view->plan.groups.items[i], table);
    dataset->streamed = !sweep(view);
    row_store_gather(store);
    store->buffer_limit =
        table->memory_bytes - table->storage.held - table_dictionary_bytes(table) - table->working_bytes / 4;

    /* A training cursor stays open while one other scores a split. */
    const int64_t training = cursor_bytes(store, &pass);
    int64_t scoring = 0;
    for (pass.shuffle = false; pass.split < SPLIT_COUNT; pass.split++)
        scoring = max64(scoring, cursor_bytes(store, &pass));
    dataset->memory_bytes = table_memory_bytes(table) + training + scoring;
}

static bool build(View *view, const PreparedTable *prepared, const Preprocessor *preprocessor,
                  const RowSplits *splits, Error *error)
{
    const DataRequest *request = &prepared->request;
    Plan *plan = &view->plan;
    const FeatureList *features = preprocessor_find_prepared(preprocessor, &prepared->table);
    if (!features || prepared->consumed)
        return fail(error, STATUS_BUG,
                    "this table serves other preprocessors, or a lone view has used it up");
    table_own_marks(plan->table);
    view->dataset.fold = splits ? splits->fold : 0;
    if (splits)
        TRY(splits_reassign(plan->table, splits, error));
    TRY(join_features(plan, &preprocessor->plan, *features, error));
    TRY(apply_encoders(plan, &preprocessor->plan, request->purpose == DATA_TRAIN, error));
    TRY(table_report_bad_rows(plan->table, error));
    record_training_rows(view, prepared, preprocessor);
    TRY(window_inputs_compose(plan, &view->series, error));
    TRY(fields_assemble(plan, &view->dataset.schema, error));
    if (!request->last_window && plain_rows_suit(plan)) {
        plain_rows_finish_view(view);
        return true;
    }
    TRY(examples_list(plan, request->last_window, &view->examples, error));
    series_columns_measure(&view->series, plan);
    summarise(view, prepared);
    settle_memory(view);
    return true;
}

static View *view_new(void)
{
    Region region = {0};
    View *view = NEW(&region, View);
    view->region = region;
    return view;
}

/* Takes over `view`. `own` is the table that it may write to: its overlay, or the table of a lone view. */
static Dataset *open_view(View *view, Table *own, const Preprocessor *preprocessor, const RowSplits *splits,
                          Error *error)
{
    const PreparedTable *prepared = prepared_table_of(own->base ? own->base : own);
    view->dataset = view_methods;
    view->plan = plan_derive(&prepared->plan, &view->region, own);
    const bool built = build(view, prepared, preprocessor, splits, error);
    const bool stored = storage_check(&own->storage, error); /* its failure may have caused the other */
    if (built && stored)
        return &view->dataset;
    view->dataset.close(&view->dataset);
    return NULL;
}

Dataset *dataset_view(const Table *table, const Preprocessor *preprocessor, const RowSplits *splits,
                      const ViewOptions *options, Error *error)
{
    View *view = view_new();
    table_start_overlay(&view->overlay, table, &view->region, options);
    return open_view(view, &view->overlay, preprocessor, splits, error);
}

Dataset *dataset_view_alone(Table *table, const Preprocessor *preprocessor, const RowSplits *splits,
                            Error *error)
{
    Dataset *dataset = open_view(view_new(), table, preprocessor, splits, error);
    ((PreparedTable *)table)->consumed = true;
    malloc_trim(0); /* gives the freed columns back to the system before the model takes its memory */
    return dataset;
}
