/* Turns a column's cells into moments. */
#include "data/table/dates.h"

#include <ctype.h>
#include <stdatomic.h>

#include "data/parse/period.h"
#include "data/parse/zone.h"

enum { SAMPLED_CELLS = 200, DATE_PERCENT = 90, UNDECIDED = -1, YEAR_SECONDS = 365 * 86400 };

const char *const date_order_words[] = {"day_first", "month_first", "year_first", "clock", NULL};

typedef struct {
    int64_t readable[DATE_ORDERS];
    bool leaves_month_starts[DATE_ORDERS]; /* some date is not the first of a month */
    double earliest, latest;               /* of those that are */
    int64_t doubtful_row;                  /* the first whose meaning depends on the order */
    char separator;
} Poll;

static void poll_month_start(Poll *poll, int order, double wall)
{
    poll->leaves_month_starts[order] = date_calendar(wall).day != 1;
    if (poll->leaves_month_starts[order])
        return;
    poll->earliest = fmin(poll->earliest, wall);
    poll->latest = fmax(poll->latest, wall);
}

static void poll_cell(Poll *poll, const DateFields *fields, int64_t row)
{
    Moment moment;
    double first = NAN;
    for (int order = 0; order < DATE_ORDERS; order++) {
        if (!date_resolve(fields, (DateOrder)order, &moment))
            continue;
        poll->readable[order]++;
        if ((order == DAY_FIRST || order == MONTH_FIRST) && !poll->leaves_month_starts[order])
            poll_month_start(poll, order, moment.wall);
        if (poll->doubtful_row < 0 && order < CLOCK && !isnan(first) && moment.wall != first)
            poll->doubtful_row = row;
        first = moment.wall;
    }
    poll->separator = fields->separator;
}

static Poll poll_rows(const Column *column, int64_t first, int64_t end)
{
    Poll poll = {.earliest = NAN, .latest = NAN, .doubtful_row = -1};
    TextScan cells = text_scan_start(column);
    DateFields fields;
    for (int64_t row = first; row < end; row++)
        if (date_cut(text_scan_at(&cells, row), &fields) && date_needs_order(&fields))
            poll_cell(&poll, &fields, row);
    text_scan_finish(&cells);
    return poll;
}

/* Nobody writes the month first with dots, or a short year first with anything but dashes. */
static bool rivals(const Poll *poll, int order, int best)
{
    bool customary =
        order == MONTH_FIRST ? poll->separator != '.' : order == YEAR_FIRST && poll->separator == '-';
    return order != best && customary && poll->readable[order] == poll->readable[best];
}

/* 1/1/2018, 2/1/2018 ... 1/1/2019 are months, and not the first days of each January. Else UNDECIDED. */
static int find_monthly_order(const Poll *poll)
{
    const bool *leaves = poll->leaves_month_starts;
    if (leaves[DAY_FIRST] == leaves[MONTH_FIRST] || poll->latest - poll->earliest < YEAR_SECONDS)
        return UNDECIDED;
    return leaves[DAY_FIRST] ? MONTH_FIRST : DAY_FIRST;
}

static bool choose_order(const Column *column, int64_t first, int64_t end, DateStyle *style, int *chosen,
                         Error *error)
{
    Poll poll = poll_rows(column, first, end);
    int best = DAY_FIRST;
    for (int order = 0; order < DATE_ORDERS; order++)
        best = poll.readable[order] > poll.readable[best] ? order : best;
    bool doubtful = rivals(&poll, MONTH_FIRST, best) || rivals(&poll, YEAR_FIRST, best);
    const int monthly = find_monthly_order(&poll);
    if (style->order < 0 && monthly != UNDECIDED && rivals(&poll, MONTH_FIRST, best) &&
        !rivals(&poll, YEAR_FIRST, best)) {
        best = monthly;
        doubtful = false;
    }
    bool as_before = style->order >= 0 && poll.readable[style->order] == poll.readable[best] &&
                     (doubtful || style->order == CLOCK);
    *chosen = as_before ? style->order : best;
    if (style->order < 0 && !doubtful)
        style->order = best;
    if (as_before || !doubtful || poll.doubtful_row < 0)
        return true;
    TextScan cells = text_scan_start(column);
    error_set(error, STATUS_DATA,
              "column '%s' has '%s', and no row shows which number is the day; say so under data.columns, as "
              "in {type: datetime, format: day_first}, or month_first or year_first",
              column->name, slice_excerpt(text_scan_at(&cells, poll.doubtful_row)).text);
    text_scan_finish(&cells);
    row_blame(column->table, column, poll.doubtful_row, error);
    return false;
}

static bool fail_in_company(const Column *column, Error *error)
{
    return fail(error, STATUS_DATA, "the dates of column '%s' must be read one at a time", column->name);
}

/*
 * Given rows keep to the model's order. Without one, a row must show its own. A pipe whose rows show another
 * is stopped, since its ambiguous dates would be misread.
 */
static bool choose_given_order(const Column *column, int64_t first, int64_t end, DateStyle *style,
                               int *chosen, Error *error)
{
    const Table *table = column->table;
    const int learned = *chosen = style->order;
    if (learned < 0 && table_rows_stand_alone(table) && table->rows > 1)
        return fail_in_company(column, error);
    if (learned >= 0 && !table->given->is_piped)
        return true;
    TRY(choose_order(column, first, end, style, chosen, error));
    return learned < 0 || *chosen == learned ||
           fail(
               error, STATUS_USAGE,
               "column '%s' has dates in the order %s, but the model's is %s; rows from a pipe cannot change "
               "it, so give them as a file",
               column->name, date_order_words[*chosen], date_order_words[learned]);
}

typedef struct {
    const Column *column;
    const char *format;
    int order;
    Cells *moments;
    atomic_bool lacks_order, has_unreadable;
    _Atomic uint64_t zones;         /* a bit for each zone name that was met, and bit 0 for dates with none */
    double offsets[MAX_ZONE_NAMES]; /* by zone name */
} Dating;

static bool knows_periods_and_zones(const Column *column)
{
    return column->table->version >= PREPROCESSING_V2;
}

/* strptime passes over the word that %Z stands for. */
static int find_zone_name(Slice text)
{
    int zone = 0;
    for (int64_t start = 0, end = 0; !zone && start < text.length; start = ++end) {
        while (end < text.length && isalpha((unsigned char)text.bytes[end]))
            end++;
        zone = zone_name_find((Slice){text.bytes + start, end - start});
    }
    return zone;
}

static bool read_cell(Dating *dating, Slice text, Moment *moment, int *zone)
{
    DateFields fields;
    if (dating->format) {
        if (strstr(dating->format, "%Z") && knows_periods_and_zones(dating->column))
            *zone = find_zone_name(text);
        return date_read_formatted(text, dating->format, moment);
    }
    if (date_read_iso(text, moment))
        return true;
    if (!date_cut(text, &fields)) {
        moment->offset = NAN;
        return knows_periods_and_zones(dating->column) && period_read(text, &moment->wall);
    }
    if ((*zone = fields.zone) && !knows_periods_and_zones(dating->column))
        return false;
    if (dating->order == UNDECIDED && date_needs_order(&fields))
        dating->lacks_order = true;
    return date_resolve(&fields, dating->order == UNDECIDED ? DAY_FIRST : (DateOrder)dating->order, moment);
}

static void read_run(void *context, int64_t first, int64_t count)
{
    Dating *dating = context;
    const Column *column = dating->column;
    TextScan cells = text_scan_start_in_place(column);
    Moment moments[RUN_ROWS];
    uint64_t zones = 0;
    int64_t done = 0;
    for (; done < count && !dating->lacks_order; done++) {
        Slice text = text_scan_at(&cells, first + done);
        Moment *moment = &moments[done];
        int zone = 0;
        bool absent = missing_has_text(column->missing, text, column->decimal);
        if (absent || !read_cell(dating, text, moment, &zone)) {
            *moment = (Moment){NAN, NAN};
            if (!absent)
                dating->has_unreadable = true;
        } else if (zone && isnan(moment->offset)) {
            moment->offset = dating->offsets[zone];
            zones |= (uint64_t)1 << zone;
        } else {
            zones |= 1;
        }
    }
    dating->zones |= zones;
    text_scan_finish(&cells);
    cells_write(dating->moments, first, done, moments);
}

/*
 * Gives the ambiguous zone names their offsets. One that is alone in its column needs none: its times read
 * as if they had no name.
 */
static bool settle_zones(Dating *dating, const DateStyle *style, bool *changed, Error *error)
{
    const uint64_t zones = dating->zones;
    for (int zone = 1; zone < MAX_ZONE_NAMES; zone++) {
        if (!(zones >> zone & 1) || !isnan(dating->offsets[zone]))
            continue;
        if (table_rows_stand_alone(dating->column->table) && zones != (uint64_t)1 << zone)
            return fail_in_company(dating->column, error);
        dating->offsets[zone] = zone_name_settle(zone, style->timezone, zones);
        if (!isnan(dating->offsets[zone]))
            *changed = true;
        else if (zones != (uint64_t)1 << zone || style->needs_offsets)
            return fail(error, STATUS_DATA,
                        "column '%s' has times in %s, which stands for more than one offset from UTC; under "
                        "data.columns, give it a 'timezone' that has this name, as in {type: datetime, "
                        "timezone: Europe/Dublin} for IST, or write offsets such as +01:00",
                        dating->column->name, zone_name_text(zone));
    }
    return true;
}

static bool reject_unreadable(const Dating *dating, int64_t first, int64_t end, Error *error)
{
    const Column *column = dating->column;
    TextScan cells = text_scan_start(column);
    Scan moments = {dating->moments};
    bool going = true;
    for (int64_t row = first; going && row < end; row++) {
        Slice text = text_scan_at(&cells, row);
        if (isnan(SCAN_GET(&moments, Moment, row).wall) &&
            !missing_has_text(column->missing, text, column->decimal))
            going = table_reject(column->table, column, row, error,
                                 "column '%s' is a date, but this row has '%s'; check its 'format' under "
                                 "data.columns, or add that to data.csv.missing",
                                 column->name, slice_excerpt(text).text);
    }
    scan_finish(&moments);
    text_scan_finish(&cells);
    return going;
}

int date_order_named(const char *word)
{
    for (int order = 0; order < DATE_ORDERS; order++)
        if (text_equal(word, date_order_words[order]))
            return order;
    return UNDECIDED;
}

/*
 * The first reading stops at a date whose order matters, and starts again once that is chosen. An ambiguous
 * zone name takes one more.
 */
static bool read_source(const Column *column, const SourceRange *source, DateStyle *style, Cells *moments,
                        Error *error)
{
    int64_t first = source->first_row, end = first + source->rows;
    int stated = date_order_named(style->format);
    /* "%s" may describe the numbers that a source has already turned into dates. */
    bool is_spelt = column->source_columns && column->source_columns[0]->spells_dates;
    Dating dating = {column, stated == UNDECIDED && !is_spelt ? style->format : NULL, stated, moments};
    for (int zone = 0; zone < MAX_ZONE_NAMES; zone++)
        dating.offsets[zone] = zone_name_offset(zone);
    table_for_runs(column->table, first, source->rows, read_run, &dating);
    if (dating.lacks_order) {
        TRY((column->table->given ? choose_given_order : choose_order)(column, first, end, style,
                                                                       &dating.order, error));
        dating.lacks_order = dating.has_unreadable = false;
        table_for_runs(column->table, first, source->rows, read_run, &dating);
    }
    bool changed = false;
    TRY(settle_zones(&dating, style, &changed, error));
    if (changed)
        table_for_runs(column->table, first, source->rows, read_run, &dating);
    return !dating.has_unreadable || reject_unreadable(&dating, first, end, error);
}

Cells *column_read_dates(const Column *column, DateStyle *style, Error *error)
{
    Table *table = column->table;
    Cells *moments = cells_new_unset(&table->storage, sizeof(Moment), table->rows);
    bool read = true;
    for (int source = 0; read && source < SPLIT_COUNT; source++)
        read = read_source(column, &table->sources[source], style, moments, error);
    return read ? moments : NULL;
}

static bool is_date(const Column *column, Slice text)
{
    DateFields fields;
    double wall;
    if (knows_periods_and_zones(column))
        return date_is_readable(text) || period_read(text, &wall);
    return date_is_readable(text) && date_cut(text, &fields) && !fields.zone;
}

bool column_holds_dates(const Column *column)
{
    const SourceRange *source = table_main_source(column->table);
    TextScan cells = text_scan_start(column);
    int64_t seen = 0, dates = 0, step = max64(source->rows / SAMPLED_CELLS, 1);
    for (int64_t row = 0; row < source->rows;) {
        Slice text = text_scan_at(&cells, source->first_row + row);
        bool absent = missing_has_text(column->missing, text, column->decimal);
        seen += !absent;
        dates += !absent && is_date(column, text);
        row += absent ? 1 : step;
    }
    text_scan_finish(&cells);
    return seen > 0 && dates * 100 >= seen * DATE_PERCENT;
}

int64_t column_find_non_time(const Column *column, Label *excerpt)
{
    TextScan cells = text_scan_start(column);
    int64_t found = -1;
    for (int64_t row = 0; found < 0 && row < column->table->rows; row++) {
        const Slice text = text_scan_at(&cells, row);
        double number;
        if (missing_has_text(column->missing, text, column->decimal) || is_date(column, text) ||
            numeral_read(text, DECIMAL_EITHER, &number) != NUMERAL_NONE)
            continue;
        *excerpt = slice_excerpt(text);
        found = row;
    }
    text_scan_finish(&cells);
    return found;
}
