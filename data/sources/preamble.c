/* Finds the end of what stands above a table's first row. */
#include "data/sources/preamble.h"

#include "data/sources/text_file.h"

char preamble_skip(SampleText *text)
{
    Slice rest = text->text;
    int64_t skipped = 0;
    tree_integer(text->context->csv->skip_rows, &skipped);
    Slice first = line_take(&(Slice){rest.bytes, rest.length});
    bool quoted = slice_take_prefix(&first, "\"");
    bool names_delimiter = first.length > 4 && slice_equals_any_case((Slice){first.bytes, 4}, "sep=");
    for (; rest.length > 0 && text->lines_before < max64(skipped, names_delimiter); text->lines_before++)
        line_take(&rest);
    text->start = rest.bytes - text->text.bytes;
    return names_delimiter && first.length > 4 + quoted ? first.bytes[4] : 0;
}

SampleText preamble_after_comments(const SampleText *text)
{
    const SourceContext *context = text->context;
    if (context->version < PREPROCESSING_V2 || context->csv->skip_rows || context->csv->comment)
        return *text;
    SampleText after = *text;
    bool commented = false;
    for (Slice rest = slice_from(text->text, text->start); rest.length > 0; after.lines_before++) {
        after.start = rest.bytes - text->text.bytes;
        Slice line = line_take(&rest);
        if (line.length > 0 && *line.bytes != '#')
            return commented ? after : *text;
        commented |= line.length > 0;
    }
    return *text;
}

bool preamble_skip_comments(SampleText *text, char delimiter)
{
    enum { TRIAL_ROWS = 20 };
    const SourceContext *context = text->context;
    const SampleText after = preamble_after_comments(text);
    if (after.start == text->start)
        return false;
    Region scratch = {0};
    Sample table = sample_cut(&scratch, &after, delimiter, TRIAL_ROWS);
    bool has_header = table.rows.count > 0 && sample_row_matches(table.rows.items, context->named) > 0;
    int64_t first = text->start;
    RowCutter cutter;
    row_cutter_start(&cutter, delimiter, context->csv);
    Slice rest = {text->text.bytes + first, after.start - first};
    for (int64_t number = text->lines_before + 1; rest.length > 0; number++) {
        Slice line = line_take(&rest);
        bool spaced = slice_take_prefix(&line, "# "); /* as NumPy writes a header */
        bool fits = row_cut(&cutter, &(Slice){line.bytes, line.length}) == ROW_READ && !has_header &&
                    !row_is_blank(&cutter) && cutter.count == table.usual_count;
        if (fits && (sample_row_matches(&(SampleRow){cutter.cells, cutter.count}, context->named) > 0 ||
                     (rest.length == 0 && !config_expects_no_header(context)))) {
            text->start = text->lines_before == number - 1 ? line.bytes - text->text.bytes : text->start;
            break;
        }
        if (!fits || spaced || cells_numerals(cutter.cells, cutter.count) == 0) {
            text->start = rest.bytes - text->text.bytes;
            text->lines_before = number;
        }
    }
    row_cutter_free(&cutter);
    region_free(&scratch);
    return text->start > first;
}
