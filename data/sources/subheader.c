/* Tells rules, units and second levels of names from the first rows of data. */
#include "data/sources/subheader.h"

#include "data/sources/text_file.h"

enum { MOST_SUBHEADERS = 4 };

/* The line that databases and Markdown draw under a header. */
static bool is_rule(const SampleRow *row, const SourceContext *context)
{
    int64_t long_cells = 0;
    for (const Slice *cell = row->cells; cell < row->cells + row->count; cell++) {
        for (int64_t i = 0; i < cell->length; i++)
            if (!cell->bytes[i] || !strchr("-+:", cell->bytes[i]))
                return false;
        long_cells += memmem(cell->bytes, (size_t)cell->length, "---", 3) != NULL;
    }
    return long_cells == row->filled || (long_cells > 0 && context->version >= PREPROCESSING_V2);
}

/* 2024-01-31 and 12:30, but not 1/s or 1000 t. */
static bool is_figure(Slice cell)
{
    return cell_is_numeral(cell) ||
           (cell.length > 3 && is_digit(*cell.bytes) && is_digit(cell.bytes[cell.length - 1]));
}

/* How a cell compares with those that stand below it. */
typedef struct {
    bool recurs;
    bool over_figures; /* numbers or dates */
} Contrast;

static Contrast contrast_with_column(const Sample *sample, int64_t row, int64_t column)
{
    Slice cell = sample->rows.items[row].cells[column];
    int64_t recurrences = 0, lead = 0;
    for (int64_t i = row + 1; i < sample->rows.count; i++) {
        const SampleRow *below = &sample->rows.items[i];
        if (column >= below->count || missing_has_text(sample->missing, below->cells[column], DECIMAL_EITHER))
            continue;
        Slice other = below->cells[column];
        bool same = other.length == cell.length && memcmp(other.bytes, cell.bytes, (size_t)cell.length) == 0;
        /* 1.png stands over 2.png as data does. */
        if (is_digit(*cell.bytes) ? is_figure(other) : is_digit(*other.bytes) || cell_is_numeral(other))
            lead++;
        else if (i > row + MOST_SUBHEADERS)
            lead--;
        /* A joined file repeats the whole row, and so proves nothing. */
        recurrences += same && cells_numerals(below->cells, below->count) > 0;
    }
    return (Contrast){recurrences > 0, lead > 0};
}

/* The words that stand over numbers or dates; -1 if any cell is like the data below it. */
static int64_t count_units(const Sample *sample, int64_t row)
{
    const SampleRow *cells = &sample->rows.items[row];
    if (cells_numerals(cells->cells, cells->count) > 0)
        return -1;
    int64_t units = 0;
    for (int64_t i = 0; i < cells->count; i++) {
        if (missing_has_text(sample->missing, cells->cells[i], DECIMAL_EITHER))
            continue;
        Contrast contrast = contrast_with_column(sample, row, i);
        if (is_figure(cells->cells[i]) || contrast.recurs)
            return -1;
        units += contrast.over_figures;
    }
    return units;
}

/* Names that stand twice, as x does over mean and max, become x_mean and x_max. */
static void join_levels(Region *region, SampleRow *header, const SampleRow *level)
{
    Dictionary names = {0};
    int32_t *uses = NEW_ARRAY(region, int32_t, header->count);
    for (int64_t i = 0; i < header->count; i++)
        uses[dictionary_add(&names, header->cells[i])]++;
    for (int64_t i = 0; i < min64(header->count, level->count); i++) {
        Slice *name = &header->cells[i], source_file = level->cells[i];
        if (name->length > 0 && source_file.length > 0 && uses[dictionary_find(&names, *name)] > 1)
            *name = slice_of(region_format(region, "%.*s_%.*s", (int)name->length, name->bytes,
                                           (int)source_file.length, source_file.bytes));
    }
    dictionary_free(&names);
}

/* pandas gives the name of the index a row of its own, under the levels of the columns' names. */
static bool names_index(const Sample *sample, int64_t header, int64_t row)
{
    const SampleRow *rows = sample->rows.items;
    return row > header + 1 && rows[row].filled == 1 && rows[row].cells[0].length > 0;
}

static bool names_level(const Sample *sample, int64_t row)
{
    Slice first = sample->rows.items[row].cells[0];
    if (missing_has_text(sample->missing, first, DECIMAL_EITHER) || is_digit(*first.bytes) ||
        is_figure(first))
        return false;
    Contrast contrast = contrast_with_column(sample, row, 0);
    return contrast.over_figures && !contrast.recurs;
}

int64_t subheader_find_data(const Sample *sample, int64_t header, const SourceContext *context)
{
    const SampleRow *rows = sample->rows.items;
    int64_t row = header + 1, end = min64(sample->rows.count - 1, row + MOST_SUBHEADERS);
    /* The levels may be numbers, such as years. Their names then stand over the dates or numbers of the
     * index. */
    for (int64_t i = row; context->version >= PREPROCESSING_V2 && i < end && names_level(sample, i); i++)
        if (names_index(sample, header, i))
            return i + 1;
    for (; context->version >= PREPROCESSING_V2 && row < end && !is_rule(&rows[row], context); row++) {
        /* One word among other cells is more likely a bad cell in a row of data. */
        bool one_will_do = row > header + 1 || (rows[row].filled == 1 && rows[header].filled > 1);
        if (count_units(sample, row) < (names_index(sample, header, row) ? 0 : one_will_do ? 1 : 2))
            break;
    }
    return row + (row < sample->rows.count && is_rule(&rows[row], context));
}

void subheader_apply(Region *region, Sample *sample, int64_t header, int64_t data, const char *name,
                     const SourceContext *context)
{
    SampleRow *rows = sample->rows.items;
    for (int64_t row = header + 1; row < data && !is_rule(&rows[row], context); row++) {
        Slice text = slice_from(sample->text, rows[row].start);
        (row > header + 1 || rows[row].filled > 1 ? report_note : report_warning)(
            context->reporter, "%s:%" PRId64 ": '%s' is taken for units or more of the header, and not read",
            name, rows[row].lines_before + 1, slice_excerpt(line_take(&text)).text);
        if (!names_index(sample, header, row))
            join_levels(region, &rows[header], &rows[row]);
        else if (sample_row_matches(&(SampleRow){rows[header].cells, 1}, context->named) == 0)
            rows[header].cells[0] = rows[row].cells[0];
    }
}

void subheader_allow_row_names(Region *region, Sample *sample, int64_t header, const char *name,
                               Reporter *reporter)
{
    SampleRow *names = &sample->rows.items[header], *end = sample->rows.items + sample->rows.count;
    Dictionary seen = {0};
    int64_t rows = 0, fitting = 0, quoted = 0, overhanging = 0;
    for (const SampleRow *row = names + 1; row < end; row++, rows++) {
        Slice first = row->cells[0];
        if (row->count != names->count + 1 || first.length == 0)
            continue;
        if (cell_is_numeral(first) && memchr(first.bytes, '.', (size_t)first.length)) /* an amount */
            continue;
        int32_t known = seen.count;
        fitting += dictionary_add(&seen, first) == known;
        quoted += sample->text.bytes[row->start] == '"';
        overhanging += row->cells[names->count].length > 0;
    }
    dictionary_free(&seen);
    if (10 * fitting < 9 * rows || 2 * overhanging <= rows)
        return;
    Slice *cells = NEW_ARRAY(region, Slice, names->count + 1);
    cells[0] = slice_of("");
    memcpy(cells + 1, names->cells, (size_t)names->count * sizeof *cells);
    names->cells = cells;
    names->count++;
    (quoted >= fitting ? report_note : report_warning)(
        reporter,
        "%s: the header is one cell short, so the first column is taken for the rows' names, as R writes "
        "them%s",
        name, quoted >= fitting ? "" : "; list every column in data.csv.names to say for certain");
}
