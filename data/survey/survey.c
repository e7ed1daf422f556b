/* Loads every column of a source, and takes it through the steps of a survey. */
#include "data/preprocess/prepared_table.h"
#include "data/preprocess/timing.h"
#include "data/survey/parts.h"

enum { REASONS_SHOWN = 5, SAMPLED_CELLS = 1 << 20, FEWEST_SAMPLED_ROWS = 100 };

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
                                   .version = table->version,
                                   .database = settings->database,
                                   .row_order = ROW_ORDER_SHUFFLES};
    if (text_equal(tree_text(source), "-"))
        return fail(error, STATUS_USAGE, "a config cannot train on standard input; save the data to a file");
    bool opened = source_open(source, &context, &table->files, error);
    table->sources[SPLIT_TRAIN].file_count = table->files.count;
    table->skips_bad_rows = settings->skips_bad_rows;
    return opened;
}

static const char *why_unread(const Table *table, const SourceColumn *source_column,
                              const SourceColumn *target)
{
    if (source_column->refusal)
        return region_format(table->region, "cannot be read: %s", source_column->refusal);
    if (source_column->rows != target->rows && !source_column->is_lines && !target->is_lines)
        return "has another number of rows than the target";
    for (int64_t i = 1; i < table->files.count; i++)
        if (!source_file_find(table->files.items[i], source_column->name))
            return "is not in every file";
    return NULL;
}

static void request_columns(Table *table, Survey *survey, const SourceColumn *target, TextList markers)
{
    const Missing *usual = missing_new(table->region, markers, true),
                  *given = missing_new(table->region, markers, false);
    const SourceFile *file = table->files.items[0];
    int64_t target_place = 0;
    for (const SourceColumn *source_column = file->columns.items;
         source_column < file->columns.items + file->columns.count; source_column++) {
        if (source_column->only_by_name && source_column != target)
            continue;
        target_place = source_column == target ? survey->columns.count : target_place;
        const char *unread = source_column == target ? NULL : why_unread(table, source_column, target);
        bool single = source_column->has_numbers && !source_column->looks_textual &&
                      shape_count(source_column->shape) == 1;
        Form form = source_column->usual_encoder ? FORM_TEXT : single ? FORM_NUMBER : FORM_INFERRED;
        const Missing *gaps =
            text_equal(source_column->usual_encoder, "category") ? given : usual; /* as in training */
        APPEND(table->region, survey->columns,
               (Profile){source_column->name, .left_out = unread,
                         .column = unread ? NULL : table_request(table, source_column->name, form, gaps)});
    }
    survey->target = &survey->columns.items[target_place];
}

/*
 * Numbers lose their spelling as they are read. So the first rows are read as text beforehand, and the
 * columns whose spelling matters are asked for in both forms. An error here comes again in the main reading.
 */
static void request_spellings(Table *table, const DataRequest *request, const DataSettings *settings,
                              Survey *survey)
{
    Column **texts = NEW_ARRAY(table->region, Column *, survey->columns.count);
    Table sample;
    table_start(&sample, table->region, request);
    sample.reporter = table->reporter;
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Column *column = survey->columns.items[i].column;
        const SourceColumn *source_column =
            source_file_find(table->files.items[0], survey->columns.items[i].name);
        if (column &&
            (!source_column->has_numbers || (source_column->has_text && column->form == FORM_NUMBER)))
            texts[i] = table_request(&sample, column->name, FORM_TEXT, column->missing);
    }
    const bool read =
        sample.columns.count > 0 && open_source(&sample, settings, &(Error){0}) &&
        table_load(&sample, FEWEST_SAMPLED_ROWS + SAMPLED_CELLS / sample.columns.count, &(Error){0});
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *profile = &survey->columns.items[i];
        const Spelling spelling = read && texts[i] ? column_spelling(texts[i]) : (Spelling){0};
        profile->coded = spelling.coded;
        if (spelling.coded || spelling.mixed || (texts[i] && profile == survey->target))
            profile->spelt = table_request(table, profile->name, FORM_TEXT, profile->column->missing);
    }
    table_finish(&sample);
}

static bool load(Table *table, const DataRequest *request, const DataSettings *settings, Survey *survey,
                 Error *error)
{
    const char *name = settings->targets.items[0].columns.items[0]->text;
    const SourceColumn *source_column = source_file_find(table->files.items[0], name);
    if (!source_column)
        return source_file_fail_to_find(table->files.items[0], name, STATUS_DATA, error);
    request_columns(table, survey, source_column, settings->csv.missing);
    request_spellings(table, request, settings, survey);
    TRY(table_load(table, 0, error));
    survey->rows = table->rows;
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *profile = &survey->columns.items[i];
        if (profile->column && profile->column->form == FORM_TEXT)
            profile->spelt = profile->column;
    }
    return true;
}

static bool measure_columns(Table *table, const DataSettings *settings, TargetType type, Survey *survey,
                            Error *error)
{
    survey_find_markers(table->region, survey, type, settings->csv.missing);
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *profile = &survey->columns.items[i];
        if (profile->column)
            profile_measure(profile, profile->column);
        TRY(report_progress(table->reporter, "surveying", i + 1, survey->columns.count, "columns", error));
    }
    return true;
}

Profile *survey_find_column(const Survey *survey, const char *name)
{
    Profile *found = NULL;
    for (Profile *column = survey->columns.items; column < survey->columns.items + survey->columns.count;
         column++)
        if (text_equal(column->name, name) || (!found && slice_equals_any_case(slice_of(name), column->name)))
            found = column;
    return found;
}

static bool check_stated(const Table *table, const Survey *survey, const RowWindow *window, Error *error)
{
    const TextList lists[] = {window->order_by, window->series, window->known, window->constant};
    for (const TextList *names = lists; names < lists + COUNT_OF(lists); names++) {
        for (int64_t i = 0; i < names->count; i++) {
            const Profile *column = survey_find_column(survey, names->items[i]);
            if (!column)
                return source_file_fail_to_find(table->files.items[0], names->items[i], STATUS_DATA, error);
            if (column != survey->target && !column->values && column->left_out)
                return fail(error, STATUS_DATA, "column '%.100s' %s", column->name, column->left_out);
            if (column == survey->target || !column->values)
                return fail(error, STATUS_USAGE, "column '%.100s' %s, so it cannot be a key, known or static",
                            column->name,
                            column == survey->target ? "is the target" : "holds no single values");
        }
    }
    return true;
}

/* What else a table holds is seldom worth its noise, and would be needed at every forecast. */
static void keep_stated_inputs(Survey *survey, const RowWindow *window)
{
    for (Profile *column = survey->columns.items; column < survey->columns.items + survey->columns.count;
         column++) {
        column->only_arranges =
            !names_include(window->known, column->name) && !names_include(window->constant, column->name);
        column->arranges_too = false;
        column->left_out = NULL;
    }
}

static bool choose_roles(Table *table, const RowWindow *window, TargetType type, bool seeks_keys,
                         Survey *survey, Error *error)
{
    survey->windowed = window->length > 0;
    survey->forecasts = window->normalize;
    TRY(check_stated(table, survey, window, error));
    if (type == TARGET_GUESSED)
        survey_recognise_target(table->region, survey);
    if (!survey_settle_target(survey, type, error))
        return false;
    if (survey->windowed)
        survey_find_timeline(table->region, survey, window);
    if (survey->forecasts)
        keep_stated_inputs(survey, window);
    survey_judge_inputs(table->region, survey);
    if (survey->forecasts) /* they were judged for their types alone */
        keep_stated_inputs(survey, window);
    if (seeks_keys)
        survey_find_keys(survey);
    survey_warn_of_day_numbers(table->region, survey);
    survey_warn_of_quantities(table->region, survey);
    if (!survey->windowed || survey->forecasts) /* other windows hold only the past */
        survey_find_giveaways(table->region, survey);
    for (const Profile *column = survey->columns.items;
         !survey->clips && column < survey->columns.items + survey->columns.count; column++)
        if (column->content == CONTENT_IMAGE && survey_is_input(survey, column) &&
            (survey->clips_by = clips_find(column->column, survey->target->column, survey->rows)))
            survey->clips = column;
    if (survey_count_inputs(survey) > 0)
        return true;
    error_set(error, STATUS_DATA, "%s has no column to learn '%.100s' from", table->files.items[0]->name,
              survey->target->name);
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++)
        if (column != survey->target && column - survey->columns.items < REASONS_SHOWN)
            error_append(error, "; '%.100s' %s", column->name, column->left_out);
    if (survey->target->content == CONTENT_NUMBER)
        error_append(error, "; to forecast it from its own past, add --window N");
    return false;
}

bool survey_take(Region *region, const DataRequest *request, TargetType type, bool seeks_keys, Survey *survey,
                 Error *error)
{
    DataSettings settings;
    *survey = (Survey){0};
    if (!data_settings_read(region, request->settings, &settings, error))
        return false;
    Hushed hushed = {{drop_message, drop_message, pass_progress, pass_stop_signal}, request->reporter};
    Table table;
    table_start(&table, region, request);
    table.reporter = request->reporter ? &hushed.reporter : NULL;
    bool taken = open_source(&table, &settings, error) && load(&table, request, &settings, survey, error) &&
                 measure_columns(&table, &settings, type, survey, error) &&
                 choose_roles(&table, &settings.window, type, seeks_keys, survey, error);
    taken = storage_check(&table.storage, error) && taken;
    table_finish(&table);
    return taken;
}

bool survey_take_cadence(const DataRequest *request, Survey *survey, Error *error)
{
    Hushed hushed = {{drop_message, drop_message, pass_progress, pass_stop_signal}, request->reporter};
    DataRequest quiet = *request;
    quiet.reporter = request->reporter ? &hushed.reporter : NULL;
    Table *table = table_open(&quiet, error);
    const bool taken = table && cadence_measure(&((PreparedTable *)table)->plan, &survey->cadence, error);
    table_close(table);
    survey->series_count = survey->cadence.series;
    return taken;
}
