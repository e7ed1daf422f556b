/* tags: any number of labels in a cell, each of which becomes a flag. */
#include "data/encoders/category_warnings.h"
#include "data/encoders/classes.h"
#include "data/encoders/tag_lists.h"

typedef struct {
    ColumnOptions common;
    const char *separator;
    int64_t min_count;
    const char *threshold;
} TagsOptions;

typedef struct {
    const char *separator;
    TextList tags;
} TagsLearned;

static const Option options[] = {
    OPTION(TagsOptions, separator, TEXT,
           "what stands between tags; by default whichever of ; | , most rows have"),
    OPTION(TagsOptions, min_count, INTEGER, "leaves out the tags of fewer training rows", .fallback = "1",
           .min = 1),
    OPTION(TagsOptions, threshold, TEXT,
           "of a target: the probability from which to answer a tag, or best_f1", .fallback = "0.5"),
    INCLUDE_OPTIONS(TagsOptions, common, column_options),
    {0},
};

static const Option learned_options[] = {
    OPTION(TagsLearned, separator, TEXT, "", .required = true),
    OPTION(TagsLearned, tags, TEXTS, ""),
    {0},
};

static const char *const prepared_by[] = {"separator", NULL};

static bool check(const Choice *choice, Error *error)
{
    const TagsOptions *stated = choice->spec;
    if (stated->separator && !*stated->separator)
        return fail_at(error, option_place(choice->written, "separator"),
                       "'separator' cannot be empty; write it in quotes, as in ';' or ' '");
    return threshold_check(choice, stated->threshold, error);
}

/* An empty cell is a row with no tags. Only a word such as NA says that they are unknown. */
static bool is_unknown(const Feature *feature, Slice cell)
{
    return slice_trim_fully(cell).length > 0 && missing_has_text(feature->missing, cell, DECIMAL_POINT);
}

static TagReader read_row(const Feature *feature, TextScan *cells, int64_t row)
{
    const Slice cell = text_scan_at(cells, row);
    return tag_reader_start(is_unknown(feature, cell) ? slice_of("") : cell,
                            ((const TagsLearned *)feature->learned)->separator);
}

static int64_t count_rows_with(const Feature *feature, const char *text)
{
    TextScan cells = text_scan_start(feature->column);
    int64_t rows = 0;
    for (int64_t row = 0; row < table_main_source(feature->table)->rows; row++) {
        const Slice cell = text_scan_at(&cells, row);
        rows += memmem(cell.bytes, (size_t)cell.length, text, strlen(text)) != NULL;
    }
    text_scan_finish(&cells);
    return rows;
}

static void choose_separator(Feature *feature)
{
    const char *stated = ((const TagsOptions *)feature->choice.spec)->separator;
    char usual[2] = {USUAL_TAG_SEPARATORS[0]};
    int64_t most = 0;
    for (const char *separator = USUAL_TAG_SEPARATORS; *separator; separator++) {
        const int64_t rows = count_rows_with(feature, (char[]){*separator, 0});
        if (rows > most)
            usual[0] = *separator;
        most = max64(most, rows);
    }
    ((TagsLearned *)feature->learned)->separator = stated ? stated : region_text(feature->region, usual);
    const char *likelier = most > 0 ? usual : " ";
    if (stated ? count_rows_with(feature, stated) == 0 && most > 0
               : most == 0 && count_rows_with(feature, " ") > 0)
        report_warning(feature->table->reporter,
                       "column '%s' has no '%.20s', so each cell is one tag; if '%s' parts them, make that "
                       "its separator",
                       feature->name, stated ? stated : usual, likelier);
}

static bool prepare(Feature *feature, Error *error __attribute__((unused)))
{
    if (!feature->restored)
        choose_separator(feature);
    TextScan cells = text_scan_start(feature->column);
    for (int64_t row = 0; row < feature->table->rows; row++)
        if (is_unknown(feature, text_scan_at(&cells, row)))
            feature_lacks(feature, row);
    text_scan_finish(&cells);
    feature->cells = feature->column->cells;
    return true;
}

typedef struct {
    int64_t rows, last_row;
} TagCount;

/* It stops once there are too many to be tags. */
static void count_tags(const Feature *feature, Dictionary *tags, Buffer *counts)
{
    TextScan cells = text_scan_start(feature->column);
    for (int64_t row = 0; row < feature->table->sources[SPLIT_TRAIN].rows && tags->count <= MAX_INDEXED;
         row++) {
        TagReader reader = read_row(feature, &cells, row);
        for (Slice tag; row_trains(feature->table, row) && tag_reader_next(&reader, &tag);) {
            const int32_t code = dictionary_add(tags, tag);
            const bool is_new = code == BUFFER_COUNT(counts, TagCount);
            TagCount *count = (TagCount *)buffer_resize(counts, tags->count * (int64_t)sizeof *count) + code;
            *count = (TagCount){is_new ? 1 : count->rows + (count->last_row != row), row};
        }
    }
    text_scan_finish(&cells);
}

static bool fit(Feature *feature, Error *error)
{
    Dictionary tags = {0};
    Buffer counts = {0};
    count_tags(feature, &tags, &counts);
    LIST(Tally) kept = {0};
    for (int32_t code = 0; code < BUFFER_COUNT(&counts, TagCount) && kept.count <= MAX_ONE_HOT; code++)
        if (((const TagCount *)counts.bytes)[code].rows >=
            ((const TagsOptions *)feature->choice.spec)->min_count)
            APPEND(feature->region, kept,
                   (Tally){region_text(feature->region, dictionary_text(&tags, code).bytes)});
    const bool too_many = kept.count > MAX_ONE_HOT || tags.count > MAX_INDEXED;
    dictionary_free(&tags);
    buffer_free(&counts);
    if (too_many)
        return fail(
            error, STATUS_DATA,
            "column '%s' has more tags than the limit of 65,536; check its separator, or raise its min_count",
            feature->name);
    tallies_sort_by_name(kept.items, kept.count);
    TagsLearned *learned = feature->learned;
    for (int64_t i = 0; i < kept.count; i++)
        APPEND(feature->region, learned->tags, kept.items[i].name);
    warn_of_twins(feature, learned->tags);
    return kept.count > 0 || feature_give_up(feature, "has no tag in enough training rows", error);
}

static bool describe(Feature *feature, Error *error)
{
    const TagsLearned *learned = feature->learned;
    const TextList tags = learned->tags;
    if (tags.count == 0 || !*learned->separator)
        return feature_fail(feature, NULL, error, "has no tags, or nothing between them");
    Field *field = &feature->field;
    *field = (Field){.shape = SHAPE(tags.count), .threshold = 0.5};
    for (int64_t i = 0; i < tags.count; i++)
        feature_name_element(feature, feature->is_target ? "." : "=", tags.items[i]);
    feature->detail =
        region_format(feature->region, "%s tags, parted by '%s': %s", format_count(tags.count).text,
                      slice_excerpt(slice_of(learned->separator)).text, names_summary(feature->region, tags));
    if (!feature->is_target)
        return true;
    const char *threshold = ((const TagsOptions *)feature->choice.spec)->threshold;
    field->classes = tags;
    field->separator = learned->separator;
    field->tunes_threshold = !numeral_read_plain(slice_of(threshold), '.', &field->threshold);
    return true;
}

/* A cell becomes a bit for each tag. */
static bool apply(Feature *feature, Error *error __attribute__((unused)))
{
    const TextList tags = ((const TagsLearned *)feature->learned)->tags;
    Table *table = feature->table;
    Dictionary known = {0};
    for (int64_t i = 0; i < tags.count; i++)
        dictionary_add(&known, slice_of(tags.items[i]));
    TextScan cells = text_scan_start(feature->column);
    Scan flags = {feature->cells = cells_new(&table->storage, divide_up(tags.count, 8), table->rows)};
    int64_t strangers = 0;
    Label example = {""};
    for (int64_t row = 0; row < table->rows; row++) {
        TagReader reader = read_row(feature, &cells, row);
        for (Slice tag; tag_reader_next(&reader, &tag);) {
            const int32_t code = dictionary_find(&known, tag);
            if (code >= 0)
                ((uint8_t *)scan_edit(&flags, row))[code / 8] |= (uint8_t)(1 << code % 8);
            else if (!(row_marks(table, row) & (ROW_BAD | ROW_NO_TARGET)) && strangers++ == 0)
                example = slice_excerpt(tag);
        }
    }
    scan_finish(&flags);
    text_scan_finish(&cells);
    dictionary_free(&known);
    if (strangers > 0)
        (((const TagsOptions *)feature->choice.spec)->min_count > 1 ? report_note : report_warning)(
            table->reporter, "column '%s': tags that were not learned, such as '%s', are left out%s (%s)",
            feature->name, example.text, feature->is_target ? " of the scores" : "",
            format_count(strangers).text);
    return true;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    const int64_t count = feature->field.shape.sizes[0];
    for (int64_t i = 0; i < encoding->count; i++) {
        const uint8_t *flags = (const uint8_t *)encoding->cells + encoding->rows[i] * divide_up(count, 8);
        for (int64_t tag = 0; tag < count; tag++)
            encoding->out[i * encoding->stride + tag] = (float)(flags[tag / 8] >> tag % 8 & 1);
    }
}

const Encoder tags_encoder = {
    {"tags", "any number of labels, such as red;round: a flag for each", options, sizeof(TagsOptions)},
    FORM_TEXT,
    learned_options,
    sizeof(TagsLearned),
    .prepared_by = prepared_by,
    .check = check,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .encode = encode,
};
