/* Recognises the notes and totals that reports have under their table. */
#include "data/sources/delimited.h"
#include "data/sources/sample.h"

enum { MOST_FOOTER_LINES = 20, REREAD_BYTES = 256 << 10 };

typedef enum { LINE_BLANK, LINE_DATA, LINE_NOTE, LINE_TOTAL, LINE_DOUBTFUL } LineKind;

typedef struct {
    const Dialect *dialect;
    bool predicting;
    RowCutter cutter;
    TextFile *file;
    int64_t passed; /* bytes of its text, before the last rows */
} Footer;

/* The first filled cell of a row of totals. */
typedef struct {
    int64_t place;
    Label label;
} TotalLabel;

/*
 * LINE_TOTAL for the label of a row that sums up those above. In a column of text, a word that may as well be
 * a name is doubtful, and a row to predict may be of the class Average.
 */
static LineKind classify_label(const Footer *footer, Slice label, int64_t place)
{
    static const char *const totals[] = {"total", "totals", "grand total", "sum", NULL};
    static const char *const summaries[] = {"average", "averages", "avg",    "mean",   "subtotal",
                                            "summe",   "gesamt",   "totale", "totaal", NULL};
    static const char *const names[] = {"all",     "overall", "count", "min",   "minimum", "max",
                                        "maximum", "median",  "std",   "stdev", NULL};
    const Dialect *dialect = footer->dialect;
    slice_take_suffix(&label, ":");
    if (slice_is_one_of(label, totals))
        return LINE_TOTAL;
    if (dialect->version < PREPROCESSING_V2 || place >= dialect->columns.count)
        return LINE_DATA;
    bool textual = !dialect->columns.items[place].has_figures;
    if (slice_is_one_of(label, summaries))
        return textual && footer->predicting ? LINE_DOUBTFUL : LINE_TOTAL;
    if (slice_is_one_of(label, names) ||
        (label.length > 6 && slice_equals_any_case((Slice){label.bytes, 6}, "total ")))
        return textual ? LINE_DOUBTFUL : LINE_TOTAL;
    return LINE_DATA;
}

/* As databases print it: +----+----+, or 3 rows in set (0.00 sec). */
static bool is_database_line(Slice text)
{
    return slice_take_prefix(&(Slice){text.bytes, text.length}, "+--") ||
           memmem(text.bytes, (size_t)text.length, " in set", strlen(" in set")) ||
           memmem(text.bytes, (size_t)text.length, " rows selected", strlen(" rows selected"));
}

/* A rule under the table, or the fence of a Markdown block. */
static bool is_rule(Slice text)
{
    return text.length >= 3 && *text.bytes && strchr("-=_*`~", *text.bytes) &&
           memcmp(text.bytes, text.bytes + 1, (size_t)text.length - 1) == 0;
}

/* Of a row that is not blank. */
static int64_t first_filled(const Slice *cells)
{
    int64_t place = 0;
    while (cells[place].length == 0)
        place++;
    return place;
}

static LineKind classify(const Footer *footer)
{
    const Dialect *dialect = footer->dialect;
    const Slice *cells = footer->cutter.cells;
    int64_t count = footer->cutter.count, width = dialect->columns.count;
    int64_t filled = cells_filled(cells, count), numerals = cells_numerals(cells, count), dashes = 0;
    if (filled == 0)
        return LINE_BLANK;
    bool mends = dialect->version >= PREPROCESSING_V2;
    for (int64_t i = 0; mends && i < count; i++)
        dashes += slice_is_one_of(cells[i], (const char *const[]){"-", "--", "n/a", "na", "nan", NULL});
    int64_t place = first_filled(cells);
    LineKind kind = numerals + dashes == filled - 1 ? classify_label(footer, cells[place], place) : LINE_DATA;
    if (kind != LINE_DATA)
        return kind;
    Slice first = cells[0];
    if (mends && count == 1 && width > 1 && is_database_line(first))
        return LINE_NOTE;
    bool is_prose = first.length > 0 && !is_digit(*first.bytes) && !cell_is_numeral(first);
    if (!is_prose || width == 1)
        return LINE_DATA;
    bool has_words =
        memchr(first.bytes, ' ', (size_t)first.length) || memchr(first.bytes, ':', (size_t)first.length);
    if (filled == 1 && (has_words || is_rule(first)) &&
        (count < width || !dialect->columns.items[0].looks_textual))
        return LINE_NOTE;
    bool fits = count >= dialect->fewest_cells && count <= width;
    return !fits || filled == 1 || (numerals == 0 && !dialect->columns.items[0].looks_textual) ? LINE_DOUBTFUL
                                                                                               : LINE_DATA;
}

static int64_t line_start(Slice text, int64_t end)
{
    int64_t start = end;
    start -= start > 0 && text.bytes[start - 1] == '\n';
    start -= start > 0 && text.bytes[start - 1] == '\r';
    while (start > 0 && text.bytes[start - 1] != '\n' && text.bytes[start - 1] != '\r')
        start--;
    return start;
}

static LineKind classify_line(Footer *footer, Slice line)
{
    const int64_t quotes = slice_count(line, '"');
    RowOutcome outcome = row_cut(&footer->cutter, &line);
    if (outcome == ROW_COMMENT)
        return LINE_BLANK;
    return outcome == ROW_READ && quotes % 2 == 0 ? classify(footer) : LINE_DATA;
}

static bool has_label(Footer *footer, Slice lines, const TotalLabel *total)
{
    RowCutter *cutter = &footer->cutter;
    while (lines.length > 0) {
        Slice line = line_take(&lines);
        if (row_cut(cutter, &line) != ROW_READ || total->place >= cutter->count)
            continue;
        Slice cell = cutter->cells[total->place];
        slice_take_suffix(&cell, ":");
        if (footer->dialect->version >= PREPROCESSING_V2
                ? slice_equals_any_case(cell, total->label.text)
                : classify_label(footer, cell, total->place) == LINE_TOTAL)
            return true;
    }
    return false;
}

/* Leaves the file at its end, as it found it. */
static bool search_passed_rows(Footer *footer, const TotalLabel *total, bool *found, Error *error)
{
    TextFile *file = footer->file;
    Buffer text = {0};
    bool read = true;
    text_file_rewind(file);
    for (int64_t at = 0; read && !file->ended;) {
        read = text_file_read(file, &text, text.length + REREAD_BYTES, error);
        const int64_t end = file->ended ? text.length : lines_length((Slice){text.bytes, text.length});
        const Slice passed = {text.bytes, max64(0, min64(end, footer->passed - at))};
        const int64_t header = max64(0, min64(passed.length, footer->dialect->start - at));
        *found = *found || has_label(footer, slice_from(passed, header), total);
        buffer_drop_front(&text, end);
        at += end;
    }
    buffer_free(&text);
    return read;
}

/* Where an earlier row has the label of the last one cut in the same place, it is a value of the column. */
static bool check_total_recurs(Footer *footer, Slice above, bool *recurs, Error *error)
{
    const int64_t place = first_filled(footer->cutter.cells);
    Slice cell = footer->cutter.cells[place];
    slice_take_suffix(&cell, ":");
    const TotalLabel total = {place, slice_excerpt(cell)};
    *recurs = has_label(footer, above, &total);
    return *recurs || footer->passed == footer->dialect->start ||
           search_passed_rows(footer, &total, recurs, error);
}

/* A doubtful line might be a row cut short, so it is a footer only below a blank line, a note or a total. */
bool footer_trim(Delimited *source, int64_t passed, bool predicting, Slice *text, Error *error)
{
    Footer footer = {&source->dialect, predicting, .file = &source->file, .passed = passed};
    row_cutter_start(&footer.cutter, source->dialect.delimiter, source->dialect.options);
    bool read = true;
    for (int64_t end = text->length, lines = 0, start; read && end > 0 && lines < MOST_FOOTER_LINES;
         end = start) {
        start = line_start(*text, end);
        const LineKind kind = classify_line(&footer, (Slice){text->bytes + start, end - start});
        bool is_data = kind == LINE_DATA;
        if (kind == LINE_TOTAL)
            read = check_total_recurs(&footer, (Slice){text->bytes, start}, &is_data, error);
        if (is_data)
            break;
        text->length = kind == LINE_DOUBTFUL ? text->length : start;
        lines += kind != LINE_BLANK;
    }
    row_cutter_free(&footer.cutter);
    return read;
}
