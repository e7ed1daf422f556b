/* datetime: the month, weekday, hour and other parts of a date or time. */
#include <math.h>

#include "data/encoders/datetime.h"
#include "data/parse/date_spellings.h"
#include "data/parse/zone.h"

enum {
    MONTH,
    DAY,
    WEEKDAY,
    HOUR,
    QUARTER_HOUR,
    MINUTE,
    PART_COUNT,
    TIME = PART_COUNT, /* these two need the moment itself */
    TIME_OF_YEAR
};
enum { ONE_HOT, CYCLIC };
enum { FALLS_PER_RISE = 9 };
static const char *const part_words[] = {"month",  "day",  "weekday",      "hour", "quarter_hour",
                                         "minute", "time", "time_of_year", NULL};
static const int part_sizes[] = {12, 31, 7, 24, 4, 60};
static const int yearly_cycles[] = {1, 2, 3, 4, 6, 8, 12, 16, 26, 52}; /* the waves of time_of_year */
static const char *const encode_words[] = {"one_hot", "cyclic", NULL};

typedef struct {
    ColumnOptions common;
    TextList parts;
    int encode;
    const char *format, *timezone, *to_timezone;
} Datetime;

static const Option options[] = {
    OPTION(Datetime, parts, TEXTS,
           "of month, day, weekday, hour, quarter_hour, minute, time (the moment itself, as an amount) and "
           "time_of_year (waves from a year to a week long); by default month, weekday and hour, where they "
           "vary"),
    OPTION(Datetime, encode, WORD, "cyclic gives a sine and a cosine for each part", .words = encode_words,
           .fallback = "one_hot"),
    OPTION(Datetime, format, TEXT,
           "day_first, month_first, year_first, a format of strptime's such as '%d/%m/%Y %H:%M', %s for Unix "
           "time, or excel for day numbers; detected"),
    OPTION(Datetime, timezone, TEXT, "of times that state no offset, such as Europe/Paris; UTC by default"),
    OPTION(Datetime, to_timezone, TEXT,
           "whose clock the parts are read from; by default that of `timezone`, or as written"),
    INCLUDE_OPTIONS(Datetime, common, column_options),
    {0},
};

typedef struct {
    TextList parts;
    int order;
    int64_t earliest, latest; /* for `time`: of the training rows, in minutes */
} Learned;

static const Option learned_options[] = {
    OPTION(Learned, parts, TEXTS, "", .required = true),
    OPTION(Learned, order, WORD, "", .words = date_order_words),
    OPTION(Learned, earliest, INTEGER, "", .min = INT32_MIN, .max = INT32_MAX, .omit_when_default = true),
    OPTION(Learned, latest, INTEGER, "", .min = INT32_MIN, .max = INT32_MAX, .omit_when_default = true),
    {0},
};

typedef struct {
    int parts[TIME_OF_YEAR + 1], count;
    int order; /* as learned or, where that does not say, as this table shows */
} State;

/* Each part from 0. */
typedef struct {
    uint8_t parts[PART_COUNT];
    bool present;
} DateCell;

/* The cell with `time`. Without it, cells stay short, as their size decides the order of streamed rows. */
typedef struct {
    DateCell date;
    int32_t minutes;
} TimedCell;

static int find_part(const char *name)
{
    int part = 0;
    while (part_words[part] && !text_equal(part_words[part], name))
        part++;
    return part;
}

static bool choose_parts(TextList names, State *state)
{
    int seen = 0;
    for (state->count = 0; state->count < names.count; state->count++) {
        int part = find_part(names.items[state->count]);
        if (!part_words[part] || (seen >> part & 1))
            return false;
        seen |= 1 << part;
        state->parts[state->count] = part;
    }
    return true;
}

static bool has_time(const Feature *feature)
{
    const TextList parts = ((const Datetime *)feature->choice.spec)->parts;
    bool found = false;
    for (int64_t i = 0; i < parts.count; i++)
        found |= find_part(parts.items[i]) >= TIME;
    return found;
}

static int64_t cell_bytes(const Feature *feature)
{
    return has_time(feature) ? sizeof(TimedCell) : sizeof(DateCell);
}

static bool check_zone(const Choice *choice, const char *key, const char *zone, Error *error)
{
    return !zone || text_equal(zone, "UTC") || zone_is_known(zone) ||
           fail_at(error, option_place(choice->written, key),
                   "unknown time zone '%.100s'; write it like Europe/Paris, and see that tzdata is installed",
                   zone);
}

static bool check(const Choice *choice, Error *error)
{
    const Datetime *datetime = choice->spec;
    if (!choose_parts(datetime->parts, &(State){0}))
        return fail_at(error, option_place(choice->written, "parts"),
                       "'parts' must name each of these at most once: month, day, weekday, hour, "
                       "quarter_hour, minute, time, time_of_year");
    return check_zone(choice, "timezone", datetime->timezone, error) &&
           check_zone(choice, "to_timezone", datetime->to_timezone, error);
}

static void convert_zones(Cells *moments, const char *from, const char *to)
{
    Scan scan = {moments};
    zone_enter(from);
    for (int64_t row = 0; row < moments->count; row++) {
        Moment *moment = scan_edit(&scan, row);
        if (!isnan(moment->wall) && isnan(moment->offset))
            moment->offset =
                text_equal(from, to) ? NAN : zone_offset(moment->wall - zone_offset(moment->wall));
    }
    zone_leave();
    zone_enter(to);
    for (int64_t row = 0; row < moments->count; row++) {
        Moment *moment = scan_edit(&scan, row);
        if (!isnan(moment->offset))
            moment->wall += zone_offset(moment->wall - moment->offset) - moment->offset;
    }
    zone_leave();
    scan_finish(&scan);
}

static DateCell cell_of(double wall)
{
    if (isnan(wall))
        return (DateCell){0};
    Calendar at = date_calendar(wall);
    return (DateCell){{at.month - 1, at.day - 1, at.weekday, at.hour, at.minute / 15, at.minute}, true};
}

typedef struct {
    Cells *moments, *parts;
} Parting;

static void part_run(void *context, int64_t first, int64_t count)
{
    const Parting *parting = context;
    Moment room[RUN_ROWS];
    TimedCell parts[RUN_ROWS];
    const int64_t bytes = parting->parts->cell_bytes;
    const Moment *moments = cells_view(parting->moments, first, count, room);
    for (int64_t i = 0; i < count; i++)
        *(DateCell *)((char *)parts + i * bytes) = cell_of(moments[i].wall);
    for (int64_t i = 0; bytes == sizeof(TimedCell) && i < count; i++)
        parts[i].minutes = (int32_t)fmax(INT32_MIN, fmin(moments[i].wall / 60, INT32_MAX));
    cells_write(parting->parts, first, count, parts);
}

/* Exports often list the newest row first. */
static void warn_if_backwards(const Feature *feature, Cells *moments)
{
    Table *table = feature->table;
    Scan scan = {moments};
    int64_t rises = 0, falls = 0;
    double previous = NAN;
    for (int64_t row = 0; row < table->rows; row++) {
        double wall = SCAN_GET(&scan, Moment, row).wall;
        previous = row_marks(table, row) & ROW_STARTS_SERIES ? NAN : previous;
        rises += wall > previous;
        falls += wall < previous;
        previous = wall;
    }
    scan_finish(&scan);
    if (falls > FALLS_PER_RISE * rises)
        report_warning(table->reporter,
                       "column '%s' runs backwards in time, and so do the windows; set window.order_by to it",
                       feature->column->name);
}

static Cells *copy_moments(const Column *column)
{
    Scan in = {column->moments},
         out = {cells_new_unset(&column->table->storage, sizeof(Moment), in.cells->count)};
    for (int64_t row = 0; row < in.cells->count; row++)
        SCAN_SET(&out, Moment, row, SCAN_GET(&in, Moment, row));
    scan_finish(&in);
    scan_finish(&out);
    return out.cells;
}

static bool prepare(Feature *feature, Error *error)
{
    const Datetime *datetime = feature->choice.spec;
    Learned *learned = feature->learned;
    Table *table = feature->table;
    DateStyle style = {datetime->format, feature->restored ? learned->order : -1, datetime->timezone,
                       .needs_offsets = datetime->to_timezone && !datetime->timezone};
    Cells *moments = feature->column->moments ? copy_moments(feature->column)
                                              : column_read_dates(feature->column, &style, error);
    if (!moments)
        return false;
    learned->order = ((State *)feature->state)->order = style.order;
    if (table->windowed)
        warn_if_backwards(feature, moments);
    const char *from = datetime->timezone ? datetime->timezone : "UTC";
    if (datetime->timezone || datetime->to_timezone)
        convert_zones(moments, from, datetime->to_timezone ? datetime->to_timezone : from);
    feature->cells = cells_new_unset(&table->storage, cell_bytes(feature), table->rows);
    table_for_runs(table, 0, table->rows, part_run, &(Parting){moments, feature->cells});
    cells_release(moments);
    return true;
}

/* A bit for each of the wanted parts that varies in the training rows. */
static int find_varying(const Feature *feature, int wanted)
{
    Table *table = feature->table;
    Scan cells = {feature->cells};
    DateCell first = {0};
    int varying = 0;
    for (int64_t row = 0; varying != wanted && row < table->sources[SPLIT_TRAIN].rows; row++) {
        DateCell cell = SCAN_GET(&cells, DateCell, row);
        if (!cell.present || !row_trains(table, row))
            continue;
        first = first.present ? first : cell;
        for (int part = 0; part < PART_COUNT; part++)
            varying |= (cell.parts[part] != first.parts[part]) << part & wanted;
    }
    scan_finish(&cells);
    return varying;
}

static void find_span(const Feature *feature, Learned *learned)
{
    Table *table = feature->table;
    Scan cells = {feature->cells};
    learned->earliest = INT32_MAX;
    learned->latest = INT32_MIN;
    for (int64_t row = 0; row < table->sources[SPLIT_TRAIN].rows; row++) {
        const TimedCell cell = SCAN_GET(&cells, TimedCell, row);
        if (!cell.date.present || !row_trains(table, row))
            continue;
        learned->earliest = min64(learned->earliest, cell.minutes);
        learned->latest = max64(learned->latest, cell.minutes);
    }
    scan_finish(&cells);
}

static bool fit(Feature *feature, Error *error)
{
    if (has_time(feature))
        find_span(feature, feature->learned);
    TextList *parts = &((Learned *)feature->learned)->parts;
    *parts = ((const Datetime *)feature->choice.spec)->parts;
    if (parts->count > 0)
        return true;
    int varying = find_varying(feature, 1 << MONTH | 1 << WEEKDAY | 1 << HOUR);
    for (int part = 0; part < PART_COUNT; part++)
        if (varying >> part & 1)
            APPEND(feature->region, *parts, part_words[part]);
    return parts->count > 0 ||
           feature_give_up(feature, "is a date whose month, weekday and hour never vary in the training rows",
                           error);
}

static void name_elements(Feature *feature, int part)
{
    Region *region = feature->region;
    bool cyclic = ((const Datetime *)feature->choice.spec)->encode == CYCLIC;
    for (int i = 0; part == TIME_OF_YEAR && i < 2 * COUNT_OF(yearly_cycles); i++)
        feature_name_element(
            feature, ".",
            region_format(region, "%s.%s%d", part_words[part], i % 2 ? "cos" : "sin", yearly_cycles[i / 2]));
    for (int i = 0; part < PART_COUNT && i < (cyclic ? 2 : part_sizes[part]); i++)
        feature_name_element(
            feature, ".",
            cyclic ? region_format(region, "%s.%s", part_words[part], i ? "cos" : "sin")
                   : region_format(region, "%s=%d", part_words[part], i + (part == MONTH || part == DAY)));
}

static bool describe(Feature *feature, Error *error)
{
    TextList parts = ((const Learned *)feature->learned)->parts;
    State *state = feature->state;
    if (feature->is_target)
        return feature_fail(feature, NULL, error, "is a date, which cannot be a target");
    if (parts.count == 0 || !choose_parts(parts, state))
        return feature_fail(feature, NULL, error, "has unknown parts");
    for (int i = 0; i < state->count; i++) {
        Field *field = &feature->field;
        if (state->parts[i] >= TIME && !has_time(feature))
            return feature_fail(feature, NULL, error, "has parts that contradict each other");
        if (state->parts[i] == TIME) {
            feature_name_element(feature, ".", "time");
            continue;
        }
        APPEND(feature->region, field->not_amounts, field->columns.count);
        name_elements(feature, state->parts[i]);
        APPEND(feature->region, field->not_amounts, field->columns.count);
    }
    feature->field.shape = SHAPE(feature->field.columns.count);
    feature->detail = names_summary(feature->region, parts);
    return true;
}

/* Training on from a stored model records an order of day and month that only the new data has shown. */
static bool apply(Feature *feature, Error *error)
{
    (void)error;
    ((Learned *)feature->learned)->order = ((const State *)feature->state)->order;
    return true;
}

/* From -2 to 2 over the training rows. Beyond them it stays level, since no trend is known there. */
static float encode_time(const Learned *learned, const TimedCell *cell)
{
    const double span = (double)(learned->latest - learned->earliest);
    const double share = span > 0 ? (double)(cell->minutes - learned->earliest) / span : 0.5;
    return (float)(4 * fmax(0, fmin(share, 1)) - 2);
}

static void encode_time_of_year(const TimedCell *cell, float *out)
{
    const double years = cell->minutes / (365.2425 * 24 * 60);
    for (int64_t i = 0; i < COUNT_OF(yearly_cycles); i++)
        sincosf((float)(2 * M_PI * yearly_cycles[i] * (years - floor(years))), &out[2 * i], &out[2 * i + 1]);
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    const State *state = feature->state;
    bool cyclic = ((const Datetime *)feature->choice.spec)->encode == CYCLIC;
    const int64_t bytes = cell_bytes(feature);
    for (int64_t i = 0; i < encoding->count; i++) {
        const DateCell *cell = (const void *)((const char *)encoding->cells + encoding->rows[i] * bytes);
        float *out = memset(encoding->out + i * encoding->stride, 0,
                            (size_t)feature->field.shape.sizes[0] * sizeof(float));
        for (const int *part = state->parts; cell->present && part < state->parts + state->count; part++) {
            if (*part == TIME)
                *out = encode_time(feature->learned, (const TimedCell *)cell);
            else if (*part == TIME_OF_YEAR)
                encode_time_of_year((const TimedCell *)cell, out);
            else if (cyclic)
                sincosf((float)(2 * M_PI * cell->parts[*part] / part_sizes[*part]), &out[0], &out[1]);
            else
                out[cell->parts[*part]] = 1;
            out += *part == TIME           ? 1
                   : *part == TIME_OF_YEAR ? 2 * COUNT_OF(yearly_cycles)
                   : cyclic                ? 2
                                           : part_sizes[*part];
        }
    }
}

static const char *transform_of(const Feature *feature, ColumnTransform *transform)
{
    _Static_assert((int)TIME_OF_YEAR == CALENDAR_TIME_OF_YEAR, "the parts are in the order of CalendarPart");
    const Datetime *datetime = feature->choice.spec;
    const Learned *learned = feature->learned;
    const State *state = feature->state;
    DateTransform *date = &transform->date;
    transform->kind = TRANSFORM_DATE;
    *date = (DateTransform){date_form(datetime->format), .cyclic = datetime->encode == CYCLIC,
                            .earliest = learned->earliest, .latest = learned->latest};
    for (const int *part = state->parts; part < state->parts + state->count; part++) {
        APPEND(feature->region, date->parts, *part);
        APPEND(feature->region, date->sizes, *part < PART_COUNT ? part_sizes[*part] : 0);
    }
    for (int64_t i = 0; i < COUNT_OF(yearly_cycles); i++)
        APPEND(feature->region, date->yearly_cycles, yearly_cycles[i]);
    if (datetime->timezone || datetime->to_timezone)
        return "has a time zone, whose rules change and are not in the model";
    if (date->form != DATES_SPELT)
        return NULL;
    if (feature->column->form != FORM_TEXT)
        return "is a date that is spelt in a column which is also read as a number";
    const int stated = date_order_named(datetime->format);
    date->spellings = datetime->format && stated < 0
                          ? date_spellings_of_format(feature->region, datetime->format)
                          : date_usual_spellings(feature->region, stated < 0 ? learned->order : stated);
    return date->spellings.count ? NULL
                                 : "has a format with more than %Y %y %m %d %H %M %S %f %b and separators";
}

bool datetime_cell_has_value(const void *cell)
{
    return ((const DateCell *)cell)->present;
}

DateStyle datetime_style(const Choice *choice)
{
    const Datetime *datetime =
        choice && choice->kind == &datetime_encoder.kind ? choice->spec : &(Datetime){0};
    return (DateStyle){datetime->format, -1, datetime->timezone};
}

const Encoder datetime_encoder = {
    {"datetime", "parts of a date or time; all zeros when it is missing", options, sizeof(Datetime)},
    FORM_TEXT,
    learned_options,
    sizeof(Learned),
    sizeof(State),
    .prepared_by = (const char *const[]){"order", NULL},
    .measures = true,
    .check = check,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .transform = transform_of,
    .recall = feature_recall_state,
    .encode = encode,
};
