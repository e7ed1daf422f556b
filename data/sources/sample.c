/* Cuts and counts the first rows of a delimited file. */
#include "data/sources/sample.h"

enum { MOST_CELLS = 100000, FEWEST_ROWS = 4, MOST_NAMES_TRIED = 32 };

SampleRow sample_row_copy(Region *region, const Slice *cells, int64_t count)
{
    SampleRow row = {NEW_ARRAY(region, Slice, count), count};
    for (int64_t i = 0; i < row.count; i++) {
        Slice cell = slice_trim_fully(cells[i]);
        row.cells[i] = (Slice){region_copy(region, cell.bytes, (size_t)cell.length), cell.length};
    }
    row.filled = cells_filled(row.cells, row.count);
    return row;
}

static void find_usual_count(Region *region, Sample *sample)
{
    int64_t most = 1;
    for (int64_t i = 0; i < sample->rows.count; i++)
        most = max64(most, sample->rows.items[i].count);
    int32_t *rows = NEW_ARRAY(region, int32_t, most + 1);
    sample->usual_count = 1;
    for (int64_t i = 0; i < sample->rows.count; i++) {
        int64_t count = sample->rows.items[i].count;
        if (count > 1 && ++rows[count] > sample->usual_rows) {
            sample->usual_rows = rows[count];
            sample->usual_count = count;
        }
    }
}

Sample sample_cut(Region *region, const SampleText *text, char delimiter, int64_t most_rows)
{
    const CsvOptions *options = text->context->csv;
    Sample sample = {text->text, delimiter, .missing = missing_new(region, options->missing, true)};
    RowCutter cutter;
    row_cutter_start(&cutter, delimiter, options);
    Slice rest = slice_from(text->text, text->start);
    int64_t lines = text->lines_before, cells = 0;
    bool after_gap = false;
    while (rest.length > 0 && sample.rows.count < (cells < MOST_CELLS ? most_rows : FEWEST_ROWS)) {
        int64_t start = rest.bytes - text->text.bytes;
        RowOutcome outcome = row_cut(&cutter, &rest);
        if (outcome == ROW_UNFINISHED)
            break;
        lines += cutter.lines;
        if (outcome == ROW_COMMENT || cells_filled(cutter.cells, cutter.count) == 0) {
            after_gap |= outcome != ROW_COMMENT;
            continue;
        }
        SampleRow row = sample_row_copy(region, cutter.cells, cutter.count);
        row.start = start;
        row.end = rest.bytes - text->text.bytes;
        row.lines_before = lines - cutter.lines;
        row.lines_through = lines;
        row.after_gap = after_gap;
        after_gap = false;
        cells += row.count;
        APPEND(region, sample.rows, row);
    }
    row_cutter_free(&cutter);
    find_usual_count(region, &sample);
    return sample;
}

Census sample_census(const Sample *sample, int64_t column, int64_t first_row)
{
    Census census = {0};
    for (int64_t i = first_row; i < sample->rows.count; i++) {
        const SampleRow *row = &sample->rows.items[i];
        if (column >= row->count || row->cells[column].length == 0)
            continue;
        Slice cell = row->cells[column];
        double as_point, as_comma;
        bool point = numeral_read(cell, DECIMAL_POINT, &as_point),
             comma = numeral_read(cell, DECIMAL_COMMA, &as_comma);
        census.filled++;
        census.figures += point || comma || is_digit(*cell.bytes);
        census.numerals += point || comma;
        census.others += !point && !comma && !missing_has_text(sample->missing, cell, DECIMAL_EITHER);
        census.with_point += point && !comma;
        census.with_comma += comma && !point;
        census.ambiguous_commas += point && comma && memchr(cell.bytes, ',', (size_t)cell.length);
    }
    return census;
}

int64_t sample_row_matches(const SampleRow *row, TextList names)
{
    int64_t matches = 0;
    for (int64_t n = 0; n < min64(names.count, MOST_NAMES_TRIED); n++) {
        int64_t i = 0;
        while (i < row->count && !slice_equals_any_case(row->cells[i], names.items[n]))
            i++;
        matches += i < row->count;
    }
    return matches;
}

bool cell_is_numeral(Slice cell)
{
    double value;
    return numeral_read(cell, DECIMAL_EITHER, &value) != NUMERAL_NONE;
}

int64_t cells_numerals(const Slice *cells, int64_t count)
{
    int64_t numerals = 0;
    for (int64_t i = 0; i < count; i++)
        numerals += cell_is_numeral(cells[i]);
    return numerals;
}

bool config_expects_no_header(const SourceContext *context)
{
    for (int64_t i = 0; i < context->named.count; i++)
        if (slice_take_prefix((Slice[]){slice_of(context->named.items[i])}, "column_"))
            return true;
    return context->csv->names.count > 0;
}
