/* Writes the values of a sheet's cells as the CSV file that a spreadsheet would save, but to their last
 * digit. */
#include <stdio.h>

#include "data/sources/xlsx/workbook.h"
#include "data/table/column_chunk.h"

enum { MOST_ROWS = 1 << 20, TRIAL_ROWS = 1000, PENDING_BYTES = 256 << 10 };

typedef struct {
    int64_t row, column; /* from 1 */
} Address;

typedef struct {
    Address at;
    char type[12];
    SerialKind format;
    bool has_formula, has_value;
    RichText value;
} SheetCell;

typedef struct {
    Workbook *workbook;
    const char *name;
    SheetText *text;
    int64_t most_rows, width; /* rows are filled to the width, which grows if one is wider */
    SheetCell cell;
    Address written; /* the last cell that has a value */
    Buffer pending;
    Address first_formula;
    bool has_results; /* some formula's value is not 0 */
} Writing;

static bool fail_at_cell(const Writing *writing, Address at, const char *what, Error *error)
{
    char letters[8] = "", *first = letters + sizeof letters - 1;
    for (int64_t column = min64(at.column, SHEET_COLUMNS); column > 0; column = (column - 1) / 26)
        *--first = (char)('A' + (column - 1) % 26);
    return fail(error, STATUS_DATA,
                "%s: cell %s%" PRId64 " %s; open the workbook in a spreadsheet and save it again",
                writing->name, first, at.row, what);
}

static bool flush(Writing *writing, Error *error)
{
    const Workbook *workbook = writing->workbook;
    TRY(storage_write_file(workbook->storage, writing->text->file, writing->pending.bytes,
                           writing->pending.length, writing->text->bytes, error));
    writing->text->bytes += writing->pending.length;
    writing->pending.length = 0;
    return expansion_check(writing->name, workbook->unzip.archive_bytes, writing->text->bytes, error);
}

static void move_along(Writing *writing, int64_t column)
{
    const int64_t commas = max64(column - writing->written.column, 0);
    memset(buffer_extend(&writing->pending, commas), ',', (size_t)commas);
    writing->written.column = column;
}

static bool move_to(Writing *writing, Address to, Error *error)
{
    while (writing->written.row < to.row) {
        move_along(writing, writing->width);
        buffer_append(&writing->pending, "\n", 1);
        writing->written = (Address){writing->written.row + 1, 1};
        if (writing->pending.length >= PENDING_BYTES)
            TRY(flush(writing, error));
    }
    move_along(writing, to.column);
    writing->width = max64(writing->width, to.column);
    return true;
}

static void put_text(Buffer *out, const char *text)
{
    const bool quotes = text[strcspn(text, ",\"\r\n")] != '\0';
    buffer_append(out, "\"", quotes);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        buffer_append(out, text, quote + 1 - text);
        buffer_append(out, "\"", 1);
    }
    buffer_append(out, text, (int64_t)strlen(text));
    buffer_append(out, "\"", quotes);
}

static void set_text(Buffer *value, const char *text)
{
    value->length = 0;
    buffer_append(value, text, (int64_t)strlen(text) + 1);
}

static bool look_up_string(Writing *writing, Buffer *value, Error *error)
{
    const Workbook *workbook = writing->workbook;
    const int64_t index = xml_count(value->bytes);
    if (index < 0 || index >= workbook->spans->count)
        return fail_at_cell(writing, writing->cell.at, "refers to a text that is not there", error);
    Span span;
    TRY(cells_read(workbook->spans, index, 1, &span, error));
    char *text = buffer_resize(value, span_length(span) + 1);
    text[span_length(span)] = '\0';
    return cells_read(workbook->texts, span_first(span), span_length(span), text, error);
}

/* Excel writes 17 digits where fewer give the same double, and those would make other classes and keys. */
static void spell_number(const Writing *writing, Buffer *value)
{
    enum { EXACT_DIGITS = 15 };
    const SerialKind format = writing->cell.format;
    double number;
    if (!numeral_read_plain(slice_of(value->bytes), '.', &number))
        return;
    if (format == SERIAL_DATE || format == SERIAL_CLOCK) {
        set_text(value, serial_spell(number, format, writing->workbook->counts_from_1904).text);
        return;
    }
    if (format == SERIAL_DURATION)
        set_text(value, numeral_spell(round(number * 86400e3) / 1e3, false).text);
    else if (value->length > EXACT_DIGITS + 1 && strchr(value->bytes, '.'))
        set_text(value, numeral_spell(number, false).text);
    char *point = writing->text->decimal == DECIMAL_COMMA ? strchr(value->bytes, '.') : NULL;
    if (point)
        *point = ',';
}

static void note_mark(const Writing *writing, Slice value)
{
    double number;
    const bool point = numeral_read(value, DECIMAL_POINT, &number);
    if (point ? memchr(value.bytes, '.', (size_t)value.length) != NULL
              : numeral_read(value, DECIMAL_COMMA, &number))
        writing->text->marks[writing->cell.at.column - 1] |= 1 << (point ? DECIMAL_POINT : DECIMAL_COMMA);
}

static bool end_cell(Writing *writing, Error *error)
{
    SheetCell *cell = &writing->cell;
    Buffer *value = &cell->value.text;
    const bool is_number = !*cell->type || text_equal(cell->type, "n"), is_empty = value->length == 0;
    buffer_append(value, "", 1);
    if (cell->has_formula && (!cell->has_value || (is_empty && is_number)))
        return fail_at_cell(writing, cell->at, "has a formula that was never calculated", error);
    if (cell->has_formula && writing->first_formula.row == 0)
        writing->first_formula = cell->at;
    writing->has_results |= cell->has_formula && !text_equal(value->bytes, "0");
    if (!is_empty && text_equal(cell->type, "s"))
        TRY(look_up_string(writing, value, error));
    else if (!is_empty && text_equal(cell->type, "b"))
        set_text(value, boolean_spelling(text_equal(value->bytes, "1") || text_equal(value->bytes, "true")));
    else if (is_number)
        spell_number(writing, value);
    if (*value->bytes && cell->at.column > 0) {
        note_mark(writing, slice_of(value->bytes));
        TRY(move_to(writing, cell->at, error));
        put_text(&writing->pending, value->bytes);
    }
    value->length = 0;
    cell->has_formula = false;
    return writing->pending.length < PENDING_BYTES || flush(writing, error);
}

/* A row or a cell that does not say where it is follows the last one. */
static bool start_row(Writing *writing, const XmlElement *element, Error *error)
{
    const int64_t stated = xml_count(xml_attribute(element, "r")), last = writing->cell.at.row;
    writing->cell.at = (Address){stated < 0 ? last + 1 : stated};
    if (writing->cell.at.row <= last || writing->cell.at.row > MOST_ROWS)
        return fail_at_cell(writing, (Address){writing->cell.at.row, 1}, "is out of place", error);
    return writing->cell.at.row <= writing->most_rows;
}

static bool start_cell(Writing *writing, const XmlElement *element, Error *error)
{
    SheetCell *cell = &writing->cell;
    int64_t column = 0;
    for (const char *letter = xml_attribute(element, "r"); *letter >= 'A' && *letter <= 'Z'; letter++)
        column = min64(column * 26 + (*letter - 'A' + 1), SHEET_COLUMNS + 1);
    const int64_t last = cell->at.column, style = max64(xml_count(xml_attribute(element, "s")), 0);
    cell->at.column = column ? column : last + 1;
    if (cell->at.column <= last || cell->at.column > SHEET_COLUMNS || cell->at.row == 0)
        return fail_at_cell(writing, cell->at, "is out of place", error);
    snprintf(cell->type, sizeof cell->type, "%s", xml_attribute(element, "t"));
    cell->format =
        style < writing->workbook->styles.count ? writing->workbook->styles.items[style] : SERIAL_NUMBER;
    cell->has_formula = cell->has_value = false;
    cell->value.text.length = 0;
    return true;
}

static bool visit(void *context, const XmlElement *element, Error *error)
{
    Writing *writing = context;
    SheetCell *cell = &writing->cell;
    if (xml_starts(element, "row"))
        return start_row(writing, element, error);
    if (text_equal(element->name, "c"))
        return element->attributes ? start_cell(writing, element, error) : end_cell(writing, error);
    cell->has_formula |= xml_starts(element, "f");
    cell->has_value |= xml_ends(element, "v") || xml_ends(element, "is");
    if (xml_ends(element, "v")) {
        cell->value.text.length = 0;
        rich_text_unescape(&cell->value.text, element->text);
    }
    rich_text_add(&cell->value, element);
    return true;
}

static bool write_rows(Writing *writing, const Sheet *sheet, int64_t most_rows, Error *error)
{
    *writing = (Writing){writing->workbook, writing->name,  writing->text,
                         most_rows,         writing->width, .written = {1, 1}};
    writing->text->bytes = 0;
    Workbook *workbook = writing->workbook;
    const bool written = xml_walk(&workbook->unzip, sheet->part, visit, writing, workbook->reporter, error) &&
                         move_to(writing, (Address){writing->written.row + 1, 1}, error) &&
                         flush(writing, error);
    buffer_free(&writing->pending);
    buffer_free(&writing->cell.value.text);
    return written;
}

/* What a sheet states of its width cannot be trusted, so its first rows are tried. */
bool sheet_write_text(Workbook *workbook, const Sheet *sheet, SheetText *text, Error *error)
{
    const char *name = region_format(&workbook->region, "%s:%s", workbook->unzip.name, sheet->name);
    Writing writing = {workbook, name, text};
    TRY(write_rows(&writing, sheet, TRIAL_ROWS, error));
    for (int64_t width = 0; width < writing.width;) {
        width = writing.width;
        TRY(write_rows(&writing, sheet, MOST_ROWS, error));
    }
    /* A library that cannot calculate writes 0 for each formula, and asks the spreadsheet to do it. */
    return !workbook->awaits_calculation || writing.has_results || writing.first_formula.row == 0 ||
           fail_at_cell(&writing, writing.first_formula, "has a formula that was never calculated", error);
}
