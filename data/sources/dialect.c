/* Works out a delimited file's delimiter, column names and decimal marks, where the options do not say. */
#include "data/sources/dialect.h"

#include "data/sources/formats.h"
#include "data/sources/header.h"
#include "data/sources/preamble.h"
#include "data/sources/subheader.h"
#include "data/sources/text_file.h"

enum { TRIAL_ROWS = 200, SAMPLE_ROWS = 1000 };

static const char *const decimal_words[] = {".", ",", NULL};

const Option csv_options[] = {
    OPTION(CsvOptions, delimiter, TEXT, "one character, 'tab', or 'space' for aligned columns; detected"),
    OPTION(CsvOptions, decimal, WORD, "the decimal mark; detected", .words = decimal_words),
    OPTION(CsvOptions, encoding, TEXT,
           "such as utf-8, utf-16, latin-1 or shift_jis; the first three are detected"),
    OPTION(CsvOptions, header, TREE, "true if the first row names the columns, else false; detected"),
    OPTION(CsvOptions, skip_rows, TREE, "the number of lines above the table; detected"),
    OPTION(CsvOptions, names, TEXTS, "the names of the columns, for a file with no header"),
    OPTION(CsvOptions, missing, TEXTS,
           "more cells that mean no value, besides empty, NA, N/A, #N/A, NaN, null and ?"),
    OPTION(CsvOptions, comment, TEXT, "lines that start with this are passed over"),
    OPTION(CsvOptions, literal_quotes, FLAG, "quotes are text, and enclose no cell",
           .omit_when_default = true),
    {0},
};

/* 0 if the text names none. */
static char named_delimiter(const char *text)
{
    if (text_equal(text, "tab") || text_equal(text, "\\t"))
        return '\t';
    if (text_equal(text, "space"))
        return ALIGNED;
    return strlen(text) == 1 && !strchr("\"\r\n", *text) ? *text : 0;
}

bool csv_options_check(const CsvOptions *options, const Tree *written, Error *error)
{
    bool flag;
    int64_t count;
    if (options->delimiter && !named_delimiter(options->delimiter))
        return fail_at(error, option_place(written, "delimiter"),
                       "'delimiter' must be one ASCII character other than a quote, or 'tab' or 'space'");
    if (options->header && !tree_flag(options->header, &flag))
        return fail_at(error, options->header->place,
                       "'header' must be true or false; lines above it are counted by 'skip_rows'");
    if (options->skip_rows && (!tree_integer(options->skip_rows, &count) || count < 0))
        return fail_at(error, options->skip_rows->place, "'skip_rows' must be a whole number, 0 or more");
    if (options->comment && !*options->comment)
        return fail_at(error, option_place(written, "comment"), "'comment' cannot be empty");
    return true;
}

/* A row that holds a column's name counts for more than any number of rows that agree in width. */
static double rate_delimiter(const Sample *sample, TextList named)
{
    int64_t first = 0, matches = 0;
    const SampleRow *rows = sample->rows.items;
    while (first < sample->rows.count && rows[first].count != sample->usual_count)
        first++;
    for (int64_t i = 0; i < min64(first + 2, sample->rows.count); i++)
        if (rows[i].count > 1)
            matches = max64(matches, sample_row_matches(&rows[i], named));
    bool aligned = sample->delimiter == ALIGNED; /* spaces also stand in titles, names and timestamps */
    bool steady = (aligned ? 1.2 : 2) * (double)sample->usual_rows >= (double)(sample->rows.count - first);
    if (sample->usual_rows == 0 || (!steady && (aligned || matches == 0)))
        return 0;
    return (double)(matches * 2 * TRIAL_ROWS) + (aligned ? 0.6 : 1) * (double)sample->usual_rows;
}

/* One name over numbers with decimal commas, or over sentences. */
static bool is_one_column(const Sample *lines, TextList named, double best_rating)
{
    if (lines->rows.count == 0 || best_rating >= 2 * TRIAL_ROWS)
        return false;
    Slice first = lines->rows.items[0].cells[0];
    Census census = sample_census(lines, 0, 1);
    bool undivided =
        !memchr(first.bytes, ',', (size_t)first.length) && !memchr(first.bytes, ' ', (size_t)first.length);
    return sample_row_matches(lines->rows.items, named) > 0 ||
           (undivided && census.numerals > 0 && census.others == 0);
}

static char detect_delimiter(const SampleText *text)
{
    static const char candidates[] = {'\t', ';', '|', ',',
                                      ALIGNED}; /* the rarer in plain text, the earlier */
    Region scratch = {0};
    TextList named = text->context->named;
    char best = NO_DELIMITER;
    double best_rating = 0;
    for (int64_t i = 0; i < COUNT_OF(candidates); i++) {
        Sample sample = sample_cut(&scratch, text, candidates[i], TRIAL_ROWS);
        double rating = rate_delimiter(&sample, named);
        best = rating > best_rating ? candidates[i] : best;
        best_rating = rating > best_rating ? rating : best_rating;
        region_free(&scratch);
    }
    Sample lines = sample_cut(&scratch, text, NO_DELIMITER, TRIAL_ROWS);
    if (text->context->csv->names.count == 1 || is_one_column(&lines, named, best_rating))
        best = NO_DELIMITER;
    region_free(&scratch);
    return best;
}

static const char *header_name(Region *region, const SampleRow *header, int64_t column)
{
    Buffer plain = {0};
    Slice name = slice_with_plain_spaces(header->cells[column], &plain);
    if (column == 0 && slice_take_prefix(&name, "# ")) /* as NumPy writes a header */
        name = slice_trim(name);
    Text text = {0};
    utf8_append_valid(&text, region_format(region, "%.*s", (int)name.length, name.bytes));
    const char *valid = region_text(region, text_string(&text));
    text_free(&text);
    buffer_free(&plain);
    return valid;
}

static void take_given_names(const Sample *sample, const SourceContext *context, Dialect *dialect)
{
    TextList names = context->csv->names;
    bool lacks_targets = sample->usual_count == names.count - context->optional.count;
    for (int64_t i = 0; i < names.count; i++)
        if (!lacks_targets || !texts_contain(context->optional, names.items[i]))
            APPEND(context->region, dialect->columns, (DialectColumn){names.items[i]});
}

/* A column with data but no name is called after its position. */
static void take_found_names(const Sample *sample, TableStart start, Region *region, Dialect *dialect)
{
    const SampleRow *first = &sample->rows.items[start.row];
    int64_t count = start.is_header ? first->count : sample->usual_count;
    for (int64_t i = 0; i < count; i++) {
        const char *name = start.is_header ? header_name(region, first, i) : "";
        bool heads_rows = start.is_header && i == 0 && (!*name || text_equal(name, "Unnamed: 0"));
        if (!*name && sample_census(sample, i, start.row + start.is_header).filled > 0)
            name = region_format(region, "column_%" PRId64, i + 1);
        APPEND(region, dialect->columns, (DialectColumn){*name ? name : NULL, .heads_rows = heads_rows});
    }
    while (dialect->columns.count > 1 && !dialect->columns.items[dialect->columns.count - 1].name)
        dialect->columns.count--;
}

static DecimalMark evident_mark(Census census, DecimalMark otherwise)
{
    return census.with_point == census.with_comma  ? otherwise
           : census.with_point > census.with_comma ? DECIMAL_POINT
                                                   : DECIMAL_COMMA;
}

/* For the columns that do not show their own mark. */
static DecimalMark file_mark(Census all, char delimiter, const char *name, const SourceContext *context)
{
    if (all.with_point > 0 || all.with_comma > 0)
        return all.with_point > 0 && all.with_comma > 0 ? DECIMAL_EITHER : evident_mark(all, DECIMAL_EITHER);
    if (delimiter == ',' && all.ambiguous_commas > 0)
        report_warning(context->reporter,
                       "%s: commas inside numbers are taken to separate thousands; set data.csv.decimal to "
                       "say for certain",
                       name);
    return delimiter != ',' && (delimiter == ';' || all.ambiguous_commas > 0) ? context->usual_decimal
                                                                              : DECIMAL_POINT;
}

static void study_columns(Region *scratch, const Sample *sample, int64_t first_row, const char *name,
                          const SourceContext *context, Dialect *dialect)
{
    Census all = {0}, *each = NEW_ARRAY(scratch, Census, dialect->columns.count);
    for (int64_t i = 0; i < dialect->columns.count; i++) {
        each[i] = sample_census(sample, i, first_row);
        dialect->columns.items[i].looks_textual = 9 * each[i].others > each[i].numerals;
        dialect->columns.items[i].has_figures = 2 * each[i].figures > each[i].numerals + each[i].others;
        if (each[i].others > each[i].numerals)
            continue;
        all.with_point += each[i].with_point;
        all.with_comma += each[i].with_comma;
        all.ambiguous_commas += each[i].ambiguous_commas;
    }
    int stated = context->csv->decimal;
    DecimalMark mark = dialect->decimal =
        stated >= 0 ? (DecimalMark)stated : file_mark(all, dialect->delimiter, name, context);
    for (int64_t i = 0; i < dialect->columns.count; i++)
        dialect->columns.items[i].decimal = stated >= 0 ? mark : evident_mark(each[i], mark);
}

/* Excel and others leave off the empty cells at the end of a row. Only a column that is mostly empty may go.
 */
static void allow_short_rows(const Sample *sample, int64_t first_row, Dialect *dialect)
{
    int64_t rows = sample->rows.count - first_row;
    for (; dialect->fewest_cells > 2; dialect->fewest_cells--) {
        int64_t last = dialect->fewest_cells - 1, filled = 0, lacking = 0;
        for (const SampleRow *row = sample->rows.items + first_row;
             row < sample->rows.items + sample->rows.count; row++) {
            lacking += row->count <= last;
            filled += row->count > last && row->cells[last].length > 0;
        }
        if (filled > 0 && (2 * filled >= rows || lacking < max64(2, rows / 20)))
            return;
        dialect->tail_has_values |= filled > 0;
    }
}

static void lay_out(Region *scratch, Sample *sample, const char *name, const SourceContext *context,
                    Dialect *dialect)
{
    TableStart start = header_find(scratch, sample, context);
    const SampleRow *rows = sample->rows.items, *first = &rows[start.row];
    TextList names = context->csv->names;
    bool mends = context->version >= PREPROCESSING_V2;
    if (start.row > 0 || (dialect->has_comments && first->lines_before > 0))
        report_note(context->reporter,
                    "%s: the table starts on line %" PRId64 "; what stands above it is not read", name,
                    first->lines_before + 1);
    dialect->has_header = start.is_header;
    int64_t body = start.is_header ? subheader_find_data(sample, start.row, context) : start.row;
    dialect->start = start.is_header ? rows[body - 1].end : first->start;
    dialect->lines_before = start.is_header ? rows[body - 1].lines_through : first->lines_before;
    /* In one column of words, the header may well be a value too. */
    if (mends && start.is_header && (first->count > 1 || sample_census(sample, 0, body).numerals > 0))
        headings_keep(context->region, sample, start.row, body, &dialect->headings);
    if (start.is_header)
        subheader_apply(scratch, sample, start.row, body, name, context);
    if (mends && start.is_header && names.count == 0)
        subheader_allow_row_names(scratch, sample, start.row, name, context->reporter);
    bool header_is_short = first->count < names.count && names.count == sample->usual_count &&
                           sample_census(sample, names.count - 1, body).filled > 0;
    bool header_names_all = start.is_header && sample_row_matches(first, names) >= min64(first->filled, 32);
    if (names.count > 0 && (!header_names_all || header_is_short))
        take_given_names(sample, context, dialect);
    else
        take_found_names(sample, start, context->region, dialect);
    dialect->fewest_cells = dialect->columns.count;
    if (mends && start.is_header)
        allow_short_rows(sample, body, dialect);
    study_columns(scratch, sample, body, name, context, dialect);
}

bool dialect_detect(Slice text, const char *name, const SourceContext *context, Dialect *dialect,
                    Error *error)
{
    const CsvOptions *options = context->csv;
    if (!options->delimiter && !options->header && options->names.count == 0)
        TRY(format_refuse_document(name, text, error));
    SampleText sampled = {text, .context = context};
    const char announced[] = {preamble_skip(&sampled), 0};
    char delimiter = named_delimiter(options->delimiter ? options->delimiter : announced);
    if (!delimiter)
        delimiter = detect_delimiter((SampleText[]){preamble_after_comments(&sampled)});
    *dialect = (Dialect){delimiter, options, context->version, .ends_lines_in_lf = lines_end_in_lf(text)};
    dialect->has_comments = preamble_skip_comments(&sampled, delimiter);
    headings_start(&dialect->headings, dialect->has_comments);
    Region scratch = {0};
    Sample sample = sample_cut(&scratch, &sampled, dialect->delimiter, SAMPLE_ROWS);
    if (sample.rows.count > 0)
        lay_out(&scratch, &sample, name, context, dialect);
    region_free(&scratch);
    if (dialect->columns.count > MAX_COLUMNS)
        return fail(error, STATUS_DATA, "%s has more columns than the limit of 65,536", name);
    if (dialect->columns.count > 0)
        return true;
    bool quoted = memchr(text.bytes + sampled.start, '"', (size_t)(text.length - sampled.start));
    return fail(error, STATUS_DATA,
                quoted ? "%s: a quote in the first row is never closed" : "%s has no rows", name);
}
