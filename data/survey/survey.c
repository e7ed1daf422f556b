/* Loads every column of a source, and takes it through the steps of a survey. */
#include "data/plan.h"
#include "data/survey/parts.h"

enum { REASONS_SHOWN = 5 };

/* Passes on progress and signals alone: whoever opens the data next will hear its warnings. */
typedef struct {
    Reporter reporter;
    Reporter *outer;
} Hushed;

static void drop_message(Reporter *self, const char *message)
{
    (void)self, (void)message;
}

static void pass_progress(Reporter *self, const char *task, int64_t done, int64_t total, const char *unit)
{
    Reporter *outer = ((Hushed *)self)->outer;
    outer->progress(outer, task, done, total, unit);
}

static int pass_stop_signal(Reporter *self)
{
    Reporter *outer = ((Hushed *)self)->outer;
    return outer->stop_signal(outer);
}

static bool open_source(Table *table, const DataSettings *settings, Error *error)
{
    const Tree *source = settings->sources[SPLIT_TRAIN];
    const SourceContext context = {table->region,
                                   &table->storage,
                                   table->reporter,
                                   &settings->csv,
                                   settings_named_columns(table->region, settings),
                                   .usual_decimal = DECIMAL_EITHER,
                                   .version = table->version};
    if (text_equal(tree_text(source), "-"))
        return fail(error, STATUS_USAGE, "a config cannot train on standard input; save the data to a file");
    bool opened = source_open(source, &context, &table->parts, error);
    table->sources[SPLIT_TRAIN].part_count = table->parts.count;
    table->skips_bad_rows = settings->skips_bad_rows;
    return opened;
}

static const char *why_unread(const Table *table, const Offer *offer, const Offer *target)
{
    if (offer->refusal)
        return region_format(table->region, "cannot be read: %s", offer->refusal);
    if (offer->rows != target->rows && !offer->is_lines && !target->is_lines)
        return "has another number of rows than the target";
    for (int64_t i = 1; i < table->parts.count; i++)
        if (!part_find(table->parts.items[i], offer->name))
            return "is not in every file";
    return NULL;
}

/* The table's columns are the profiles that are not left out, in the same order. */
static Column *request_columns(Table *table, Survey *survey, const Offer *target, const Missing *missing)
{
    const Part *part = table->parts.items[0];
    Column *target_column = NULL;
    for (const Offer *offer = part->offers.items; offer < part->offers.items + part->offers.count; offer++) {
        const char *unread = offer == target ? NULL : why_unread(table, offer, target);
        APPEND(table->region, survey->columns, (Profile){offer->name, .left_out = unread});
        if (unread)
            continue;
        bool single = offer->has_numbers && !offer->looks_textual && shape_count(offer->shape) == 1;
        Form form = offer->usual_encoder ? FORM_TEXT : single ? FORM_NUMBER : FORM_INFERRED;
        Column *column = table_request(table, offer->name, form, missing);
        target_column = offer == target ? column : target_column;
    }
    survey->target = &survey->columns.items[target - part->offers.items];
    return target_column;
}

static bool measure_columns(Table *table, Survey *survey, Error *error)
{
    for (int64_t i = 0, read = 0; i < survey->columns.count; i++) {
        if (!survey->columns.items[i].left_out)
            profile_measure(&survey->columns.items[i], table->columns.items[read++]);
        if (!report_progress(table->reporter, "surveying", i + 1, survey->columns.count, "columns", error))
            return false;
    }
    return true;
}

static bool load(Table *table, const DataSettings *settings, Survey *survey, Error *error)
{
    const char *name = settings->targets.items[0].columns.items[0]->text;
    const Offer *offer = part_find(table->parts.items[0], name);
    if (!offer)
        return part_fail_to_find(table->parts.items[0], name, STATUS_DATA, error);
    TextList markers = settings->csv.missing;
    Missing *missing = missing_new(table->region, markers, true);
    const Column *target = request_columns(table, survey, offer, missing);
    if (!table_load(table, 0, error))
        return false;
    survey->rows = table->rows;
    survey->markers = survey_find_markers(table, target);
    for (int64_t i = 0; i < survey->markers.count; i++)
        APPEND(table->region, markers, survey->markers.items[i]);
    *missing = *missing_new(table->region, markers, true);
    return measure_columns(table, survey, error);
}

static bool choose_roles(Table *table, int64_t window, TargetType type, Survey *survey, Error *error)
{
    survey->windowed = window > 0;
    if (!survey_settle_target(survey, type, error))
        return false;
    if (survey->windowed)
        survey_find_timeline(survey, window);
    survey_judge_inputs(survey);
    if (!survey->windowed) /* a window holds only the past */
        survey_find_giveaways(table->region, survey);
    if (survey_count_inputs(survey) > 0)
        return true;
    error_set(error, STATUS_DATA, "%s has no column to learn '%.100s' from", table->parts.items[0]->name,
              survey->target->name);
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++)
        if (column != survey->target && column - survey->columns.items < REASONS_SHOWN)
            error_append(error, "; '%.100s' %s", column->name, column->left_out);
    if (survey->target->content == CONTENT_NUMBER)
        error_append(error, "; to forecast it from its own past, add --window N");
    return false;
}

bool survey_take(Region *region, const DataRequest *request, TargetType type, Survey *survey, Error *error)
{
    DataSettings settings;
    *survey = (Survey){0};
    if (!data_settings_read(region, request->settings, &settings, error))
        return false;
    Hushed hushed = {{drop_message, drop_message, pass_progress, pass_stop_signal}, request->reporter};
    Table table;
    table_start(&table, region, request);
    table.reporter = request->reporter ? &hushed.reporter : NULL;
    bool taken = open_source(&table, &settings, error) && load(&table, &settings, survey, error) &&
                 choose_roles(&table, settings.window.length, type, survey, error);
    taken = storage_check(&table.storage, error) && taken;
    table_close(&table);
    return taken;
}
