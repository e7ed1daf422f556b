/* Reads the columns of a table's features, infers the encoders that the config leaves open, and prepares
 * cells. */
#include <math.h>

#include "data/preprocess/derived.h"
#include "data/preprocess/overhead.h"
#include "data/preprocess/plan.h"
#include "data/table/dates.h"

enum { ENOUGH_ROWS = 100 };

const Missing *choice_missing(Region *region, const Choice *choice)
{
    const Tree *list = choice && choice->spec ? ((const ColumnOptions *)choice->spec)->missing : NULL;
    TextList markers = {0};
    if (!list)
        return NULL;
    for (int64_t i = 0; i < max64(tree_count(list), 1); i++) {
        const Tree *item = list->kind == TREE_LIST ? tree_item(list, i) : list;
        if (item)
            APPEND(region, markers, item->kind == TREE_NULL ? "null" : item->text);
    }
    return missing_new(region, markers, false);
}

/* A source column that is read for another's sake keeps its own list, unless that one has a list too. */
static const Missing *missing_for(const Plan *plan, const Choice *reader, const char *column)
{
    const ColumnSetting *setting = plan_setting(plan, column);
    const Missing *missing = choice_missing(plan->region, reader);
    if (!missing && setting && (!reader || choice_origins(plan->region, reader).count > 0))
        missing = choice_missing(plan->region, &setting->choice);
    if (missing)
        return missing;
    const SourceColumn *source_column = source_file_find(plan->table->files.items[0], column);
    if (source_column &&
        text_equal(source_column->usual_encoder,
                   "category") && /* folders, which nobody names to mean a gap */
        plan->table->version >= PREPROCESSING_V2)
        return missing_new(plan->region, plan->settings->csv.missing, false);
    return plan->usual_missing;
}

/* What is settled before any row is read. */
static void choose_early(Feature *feature)
{
    const SourceColumn *source_column = source_file_find(feature->table->files.items[0], feature->name);
    bool scalar =
        source_column->shape.rank == 0 || (shape_count(source_column->shape) == 1 && source_column->whole);
    if (source_column->usual_encoder)
        feature_choose_by_name(feature, source_column->usual_encoder);
    else if (feature->hint.wants_classes && feature->alone && scalar)
        feature_choose_by_name(feature, "category");
}

static void request_feature(Plan *plan, Feature *feature)
{
    Table *table = plan->table;
    if (!feature->choice.kind)
        choose_early(feature);
    const Encoder *encoder = feature_encoder(feature);
    const ColumnOptions *options = feature->choice.spec;
    const char *name = options && options->from ? options->from : feature->name;
    feature->missing = missing_for(plan, &feature->choice, name);
    if (options && options->formula) {
        TextList operands = choice_origins(table->region, &feature->choice);
        for (int64_t i = 0; i < operands.count; i++)
            APPEND(table->region, feature->operands,
                   table_request(table, operands.items[i], FORM_NUMBER,
                                 missing_for(plan, &feature->choice, operands.items[i])));
    } else if (encoder && encoder->request) {
        encoder->request(feature, name);
    } else {
        feature->column =
            table_request(table, name, encoder ? encoder->form : FORM_INFERRED, feature->missing);
    }
}

static Column *request_key(Plan *plan, const char *name, Form form)
{
    return name ? table_request(plan->table, name, form, missing_for(plan, NULL, name)) : NULL;
}

static ColumnList request_texts(Plan *plan, TextList names)
{
    ColumnList columns = {0};
    for (int64_t i = 0; i < names.count; i++)
        APPEND(plan->region, columns, request_key(plan, names.items[i], FORM_TEXT));
    return columns;
}

void plan_request_columns(Plan *plan, const DataRequest *request)
{
    const DataSettings *settings = plan->settings;
    const RowWindow *window = plan_arrangement(plan);
    for (int64_t i = 0; i < plan->features.count; i++)
        if (feature_is_read(plan->features.items[i]))
            request_feature(plan, plan->features.items[i]);
    plan->series = request_texts(plan, window->series);
    for (int64_t i = 0; i < window->order_by.count; i++) {
        const ColumnSetting *setting = plan_setting(plan, window->order_by.items[i]);
        Form form = setting && setting->choice.kind == &datetime_encoder.kind ? FORM_TEXT : FORM_INFERRED;
        APPEND(plan->region, plan->order, request_key(plan, window->order_by.items[i], form));
    }
    const char *group = settings->group ? settings->group : settings->group_paths;
    if (request->purpose == DATA_TRAIN)
        plan->split_key = request_key(plan, group ? group : settings->split_key, FORM_TEXT);
    plan->kept = request_texts(plan, request->keep);
    if (request->purpose != DATA_PREDICT) {
        plan->weight = request_key(plan, settings->weight, FORM_NUMBER);
        if (plan->weight && request->purpose != DATA_TRAIN)
            plan->weight->if_absent =
                "it holds the rows' weights, and --set data.weight= scores without them";
        return;
    }
    plan->origins = request_texts(plan, window->order_by);
}

static bool counts_rows(const Column *column)
{
    int64_t rows = table_main_source(column->table)->rows, row = 1;
    Scan values = {column->cells};
    double first = SCAN_GET(&values, double, 0);
    while (row < rows && SCAN_GET(&values, double, row) == first + (double)row)
        row++;
    scan_finish(&values);
    return rows >= ENOUGH_ROWS && row == rows && first == floor(first);
}

/* Sorting or filtering a data frame leaves its index out of step with the rows, but it measures nothing. */
static bool is_saved_index(const Column *column)
{
    if (!column->source_columns[0]->heads_rows)
        return false;
    int64_t rows = table_main_source(column->table)->rows, row = 0;
    Scan values = {column->cells};
    while (row < rows && fmod(SCAN_GET(&values, double, row), 1) == 0)
        row++;
    scan_finish(&values);
    return rows >= ENOUGH_ROWS && row == rows;
}

static void infer(Feature *feature, ChoiceList inferred_encoders)
{
    const Column *column = feature->column;
    bool dated = column->form == FORM_TEXT && !feature->is_target && column_holds_dates(column);
    feature_choose_by_name(feature, column->form == FORM_ARRAY    ? "array"
                                    : column->form == FORM_NUMBER ? "number"
                                    : dated                       ? "datetime"
                                                                  : "category");
    for (int64_t i = 0; i < inferred_encoders.count && !feature->is_target; i++)
        if (inferred_encoders.items[i].kind == feature->choice.kind)
            feature_choose(feature, inferred_encoders.items[i]);
    if (feature->named || column->form != FORM_NUMBER)
        return;
    if (counts_rows(column))
        feature->left_out = "merely counts the rows";
    else if (is_saved_index(column))
        feature->left_out = "looks like a data frame's index";
}

bool plan_infer_encoders(Plan *plan, Error *error)
{
    for (int64_t i = 0; i < plan->features.count; i++)
        if (feature_is_read(plan->features.items[i]) && !plan->features.items[i]->choice.kind)
            infer(plan->features.items[i], plan->settings->inferred_encoders);
    for (int64_t i = 0; i < plan->table->columns.count; i++)
        if (!table_reject_flaws(plan->table, plan->table->columns.items[i], error))
            return false;
    return true;
}

bool plan_prepare_features(Plan *plan, Error *error)
{
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        if (feature->operands.count > 0)
            feature->column = feature_compute(feature);
        TRY(storage_check(&plan->table->storage, error));
        int64_t dictionaries = plan->table->dictionaries.count;
        if (feature_is_read(feature))
            TRY(feature_encoder(feature)->prepare(feature, error));
        TRY(overhead_add_dictionaries(plan->table, dictionaries, error));
        TRY(storage_check(&plan->table->storage, error));
        TRY(report_progress(plan->table->reporter, "preparing", i + 1, plan->features.count, "columns",
                            error));
    }
    return true;
}
