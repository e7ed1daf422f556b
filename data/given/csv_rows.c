/* Reads delimited text into given rows. Its header alone settles the delimiter. */
#include "data/given/reader.h"
#include "data/sources/rows.h"
#include "data/sources/text_file.h"

static const CsvOptions *options_of(const Rows *rows)
{
    return &reader_of(rows)->pattern->settings.csv;
}

static int64_t count_known_names(const Rows *rows, Slice text, RowCutter *cutter)
{
    int64_t known = 0;
    bool exact;
    if (row_cut(cutter, &text) != ROW_READ)
        return 0;
    for (int64_t i = 0; i < cutter->count; i++)
        known += rows_find_column(rows, cutter->cells[i].bytes, cutter->cells[i].length, &exact) >= 0;
    return known;
}

static char choose_delimiter(const Rows *rows, Slice text, RowCutter *cutter)
{
    const char *stated = options_of(rows)->delimiter;
    const char candidates[] = {stated && strlen(stated) == 1 ? *stated : ',', ',', ';', '\t', '|'};
    char best = *candidates;
    for (int64_t i = 0, most = 0; i < COUNT_OF(candidates) && most < rows->columns.count; i++) {
        cutter->delimiter = candidates[i];
        const int64_t known = count_known_names(rows, text, cutter);
        best = known > most ? candidates[i] : best;
        most = max64(known, most);
    }
    return best;
}

static bool fail_for_absent(const Rows *rows, const RowCutter *cutter, const char *name, Error *error)
{
    for (int64_t i = 0; i < cutter->count; i++)
        if (!slice_is_utf8(cutter->cells[i]) ||
            memchr(cutter->cells[i].bytes, 0, (size_t)cutter->cells[i].length))
            return fail(error, STATUS_DATA, "%s is not plain text in UTF-8; convert it, as with iconv",
                        rows->origin);
    error_set(error, STATUS_DATA, "%s has no column '%s' in its first line, which must name them",
              rows->origin, name);
    if (row_is_blank(cutter))
        error_append(error, "; that line is empty");
    else
        error_append(error, "; that line starts with '%s'", slice_excerpt(cutter->cells[0]).text);
    return false;
}

/* A name in another letter case counts only if the exact one is not there. */
static bool match_names(CsvRows *csv, const Rows *rows, const RowCutter *cutter, Error *error)
{
    int64_t *exact_places = NEW_ARRAY(&csv->region, int64_t, rows->columns.count),
            *places = NEW_ARRAY(&csv->region, int64_t, rows->columns.count); /* from 1 */
    for (int64_t i = 0; i < cutter->count; i++) {
        const Slice name = cutter->cells[i];
        bool exact;
        const int64_t column = rows_find_column(rows, name.bytes, name.length, &exact);
        APPEND(&csv->region, csv->header, region_format(&csv->region, "%.*s", (int)name.length, name.bytes));
        APPEND(&csv->region, csv->columns, -1);
        if (column >= 0 && exact && exact_places[column])
            return fail(error, STATUS_DATA, "%s has '%s' twice in its header", rows->origin,
                        rows->columns.items[column].name);
        if (column >= 0)
            (exact ? exact_places : places)[column] = i + 1;
    }
    for (int64_t column = 0; column < rows->columns.count; column++) {
        const InputColumn *wanted = &rows->columns.items[column];
        const int64_t place = exact_places[column] ? exact_places[column] : places[column];
        if (place)
            csv->columns.items[place - 1] = column;
        else if (wanted->twin < 0 || !(exact_places[wanted->twin] || places[wanted->twin]))
            return fail_for_absent(rows, cutter, wanted->name, error);
    }
    return true;
}

bool csv_rows_read_header(CsvRows *csv, const Rows *rows, const char **text, const char *end, Error *error)
{
    Slice rest = {*text, end - *text};
    slice_take_prefix(&rest, "\ufeff");
    RowCutter cutter;
    row_cutter_start(&cutter, ',', options_of(rows));
    if (rest.length > 0)
        cutter.delimiter = csv->delimiter = choose_delimiter(rows, rest, &cutter);
    if (rest.length == 0 || row_cut(&cutter, &rest) != ROW_READ)
        cutter.count = 0;
    const bool matched =
        cutter.count <= MAX_COLUMNS
            ? match_names(csv, rows, &cutter, error)
            : fail(error, STATUS_DATA, "%s has more columns than the limit of 65,536", rows->origin);
    csv->lines = cutter.lines;
    *text = rest.bytes;
    row_cutter_free(&cutter);
    return matched;
}

static bool repeats_header(const CsvRows *csv, const RowCutter *cutter)
{
    bool same = cutter->count == csv->header.count && cutter->count > 1;
    for (int64_t i = 0; same && i < cutter->count; i++)
        same = slice_equals_any_case(cutter->cells[i], csv->header.items[i]);
    return same;
}

static void add_row(const CsvRows *csv, Rows *rows, const RowCutter *cutter, RowOutcome outcome)
{
    const int64_t row = rows->count++, width = csv->columns.count;
    if (outcome != ROW_READ)
        rows_fault(rows, row,
                   "a quote here is not closed, or text follows it; inside quotes, write it twice");
    else if (width > 1 && row_is_blank(cutter))
        rows_fault(rows, row, "the row is empty");
    else if (max64(cutter->count, 1) < width ||
             (cutter->count > width && cells_filled(cutter->cells + width, cutter->count - width) > 0))
        rows_fault(rows, row, "%" PRId64 " cells expected, %" PRId64 " found", width, cutter->count);
    for (int64_t i = 0; i < width; i++) {
        if (csv->columns.items[i] < 0)
            continue;
        const Slice cell = !rows->faults[row] && i < cutter->count ? cutter->cells[i] : slice_of("");
        *rows_cell(rows, row, csv->columns.items[i]) = (RowCell){
            GIVEN_TEXT, (int32_t)cell.length,
            cutter->copied ? region_copy(rows->region, cell.bytes, (size_t)cell.length) : cell.bytes};
    }
}

/* Above 0 if more numbers can be read only with a decimal comma than only with a point. */
static int64_t weigh_commas(const Rows *rows)
{
    int64_t weight = 0;
    double value;
    for (int64_t i = 0; i < rows->count * rows->columns.count; i++) {
        const Slice text = {rows->cells[i].text, rows->cells[i].length};
        if (rows->columns.items[i % rows->columns.count].kind == INPUT_NUMBER && text.length > 0)
            weight += (numeral_read(text, DECIMAL_COMMA, &value) == NUMERAL_READ) -
                      (numeral_read(text, DECIMAL_POINT, &value) == NUMERAL_READ);
    }
    return weight;
}

/* Commas between cells go with a point. The first rows of a pipe may show their mark, as a file's do. */
static void settle_decimal_mark(CsvRows *csv, Rows *rows)
{
    if (!csv->has_decimal_mark) {
        const bool stated = options_of(rows)->decimal >= 0;
        const int64_t weight = rows->is_piped && !stated ? weigh_commas(rows) : 0;
        csv->decimal_comma = weight ? weight > 0 : rows->decimal_comma && (stated || csv->delimiter != ',');
        csv->has_decimal_mark = rows->count > 0;
    }
    rows->decimal_comma = csv->decimal_comma;
}

static int64_t count_lines(Slice text, int64_t most)
{
    int64_t count = 0;
    for (; text.length > 0 && count < most; count++)
        line_take(&text);
    return count;
}

bool csv_rows_read(CsvRows *csv, Rows *rows, const char **text, const char *end, bool ended,
                   int64_t most_rows, Error *error)
{
    Slice rest = {*text, end - *text};
    rest.length = ended ? rest.length : lines_length(rest);
    TRY(rows_reserve(rows, count_lines(rest, most_rows), error));
    RowCutter cutter;
    row_cutter_start(&cutter, csv->delimiter, options_of(rows));
    while (rest.length > 0 && rows->count < most_rows) {
        const RowOutcome outcome = row_cut(&cutter, &rest);
        if (outcome == ROW_UNFINISHED)
            break;
        const bool is_no_row = outcome == ROW_COMMENT || repeats_header(csv, &cutter) ||
                               (csv->columns.count > 1 && row_is_blank(&cutter) &&
                                (cutter.count <= 1 || rows->reader->windowed));
        if (!is_no_row && rows->is_piped)
            rows->lines[rows->count] = csv->lines + 1;
        if (!is_no_row)
            add_row(csv, rows, &cutter, outcome);
        csv->lines += cutter.lines;
    }
    row_cutter_free(&cutter);
    *text = rest.bytes;
    rows_find_absent(rows);
    settle_decimal_mark(csv, rows);
    return !ended || rest.length == 0 || rows->count == most_rows ||
           fail(error, STATUS_DATA, "%s:%" PRId64 ": a quote opens in this row and is never closed",
                rows->origin, csv->lines + 1);
}
