/* Tells titles, a header and data apart by their width, by which cells are numbers, and by known names. */
#include "data/sources/header.h"

#include <math.h>

enum { MOST_TITLE_ROWS = 100, FIRST_YEAR = 1700, LAST_YEAR = 2200 };

/* The columns as the later half of the sample shows them, which is clear of any titles. */
typedef struct {
    const Sample *sample;
    TextList named;
    bool *numeric;
    bool has_numbers;
    int64_t used; /* columns that hold anything */
} Body;

static Body study_body(Region *region, const Sample *sample, const SourceContext *context)
{
    Body body = {sample, context->named, NEW_ARRAY(region, bool, sample->usual_count)};
    for (int64_t column = 0; column < sample->usual_count; column++) {
        Census census = sample_census(sample, column, sample->rows.count / 2);
        body.numeric[column] = census.numerals > census.others;
        body.has_numbers |= body.numeric[column];
        body.used += census.filled > 0;
    }
    return body;
}

static bool is_named(const Body *body, const SampleRow *row)
{
    return sample_row_matches(row, body->named) > 0;
}

static bool is_wide(const Body *body, const SampleRow *row)
{
    bool unnamed_index = row->count > 1 && row->cells[0].length == 0;
    return 2 * (row->filled + unnamed_index) > body->used;
}

/* The row's cells under the numeric columns. */
static Census under_numbers(const Body *body, const SampleRow *row)
{
    Census census = {0};
    for (int64_t i = 0; i < min64(row->count, body->sample->usual_count); i++) {
        if (!body->numeric[i] || missing_has_text(body->sample->missing, row->cells[i], DECIMAL_EITHER))
            continue;
        bool numeral = cell_is_numeral(row->cells[i]);
        census.numerals += numeral;
        census.others += !numeral;
    }
    return census;
}

/* Numbers can be names: 0, 1, 2 from a data frame, or a run of years. */
static bool counts_upwards(const SampleRow *row)
{
    double first = NAN, previous = NAN, value;
    for (int64_t i = 0; i < row->count; i++) {
        if (!numeral_read_plain(row->cells[i], '.', &value))
            continue;
        first = isnan(first) ? value : first;
        bool follows = first == 0 ? value == previous + 1 : value > previous && value <= LAST_YEAR;
        if (value != floor(value) || (!isnan(previous) && !follows))
            return false;
        previous = value;
    }
    return previous > first && (first == 0 || first >= FIRST_YEAR);
}

/* Words stand where the body has numbers. */
static bool is_heading(const Body *body, const SampleRow *row)
{
    Census census = under_numbers(body, row);
    return is_wide(body, row) && census.others > 0 && census.numerals == 0;
}

static bool is_data(const Body *body, const SampleRow *row)
{
    Census census = under_numbers(body, row);
    return census.numerals > 0 && census.others == 0;
}

/* Whether a row that is wide enough for a header is a title all the same, going by the next wide one. */
static bool is_title(const Body *body, const SampleRow *row, const SampleRow *next)
{
    bool narrow = row->count < body->used && row->count < next->count;
    if (is_named(body, row))
        return narrow && is_named(body, next);
    if (!body->has_numbers)
        return narrow || (is_named(body, next) && (next->after_gap || row->filled < next->filled));
    bool heads = is_heading(body, next) || counts_upwards(next);
    return heads && !is_data(body, row) &&
           (narrow || row->filled < next->filled || next->after_gap ||
            slice_take_prefix(&(Slice){row->cells->bytes, row->cells->length}, "#"));
}

static int64_t next_wide(const Body *body, int64_t row)
{
    int64_t end = min64(body->sample->rows.count, MOST_TITLE_ROWS);
    while (row < end && !is_wide(body, &body->sample->rows.items[row]))
        row++;
    return row < end ? row : -1;
}

static int64_t find_first_row(const Body *body)
{
    const SampleRow *rows = body->sample->rows.items;
    int64_t first = max64(next_wide(body, 0), 0);
    for (int64_t next; (next = next_wide(body, first + 1)) >= 0 && is_title(body, &rows[first], &rows[next]);)
        first = next;
    if (is_named(body, &rows[first]))
        return first;
    for (int64_t i = 0; i < min64(body->sample->rows.count, MOST_TITLE_ROWS); i++)
        if (is_named(body, &rows[i]) && (i < first ? rows[i].filled > 1 : is_heading(body, &rows[i])))
            return i;
    return first;
}

static bool starts_with_header(const Body *body, const SampleRow *row, const SourceContext *context)
{
    const CsvOptions *options = context->csv;
    bool stated;
    if (tree_flag(options->header, &stated))
        return stated;
    if (options->names.count > 0)
        return is_heading(body, row) || 2 * sample_row_matches(row, options->names) > min64(row->filled, 32);
    if (body->sample->rows.count == 1) /* there is no other row to compare it with */
        return is_named(body, row) || !config_expects_no_header(context);
    return !is_data(body, row) || is_named(body, row) || counts_upwards(row);
}

TableStart header_find(Region *region, const Sample *sample, const SourceContext *context)
{
    Body body = study_body(region, sample, context);
    const SampleRow *rows = sample->rows.items;
    TableStart start = {context->csv->skip_rows ? 0 : find_first_row(&body)};
    start.is_header = starts_with_header(&body, &rows[start.row], context);
    /* With no header, a sparse or short row of data must not pass for a title. */
    while (!start.is_header && start.row > 0 && under_numbers(&body, &rows[start.row - 1]).numerals > 0)
        start.row--;
    return start;
}
