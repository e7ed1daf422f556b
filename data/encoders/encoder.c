/* The list of encoders, and what they share. */
#include "data/encoders/encoder.h"

#include <stdarg.h>
#include <stdio.h>

#include "data/parse/formula.h"

const Kind *const encoder_kinds[] = {
    &number_encoder.kind,
    &category_encoder.kind,
    &bins_encoder.kind,
    &datetime_encoder.kind,
    &array_encoder.kind,
    &text_encoder.kind,
    &image_encoder.kind,
    &frames_encoder.kind,
    &mask_encoder.kind,
    &tags_encoder.kind,
    NULL,
};

const Option column_options[] = {
    OPTION(ColumnOptions, from, TEXT, "the column to read, to give one column a second encoder"),
    OPTION(ColumnOptions, formula, TEXT,
           "computes it from other columns: + - * /, min, max, log, abs, series_max"),
    OPTION(ColumnOptions, missing, TREE, "the cells that mean no value, in place of data.csv's list"),
    {0},
};

static bool check_common(Region *region, const Choice *choice, Error *error)
{
    const ColumnOptions *options = choice->spec;
    Formula formula;
    if (options->from && options->formula)
        return fail_at(error, option_place(choice->written, "from"), "give 'from' or 'formula', not both");
    if (options->formula && !formula_parse(region, options->formula, &formula, error))
        return fail_at(error, option_place(choice->written, "formula"), "%s", error->message);
    for (int64_t i = 0; i < tree_count(options->missing); i++)
        if (options->missing->kind == TREE_MAP || tree_count(tree_item(options->missing, i)) > 0)
            return fail_at(error, options->missing->place, "'missing' must be a list of words and numbers");
    return true;
}

static bool read_choice(Region *region, const Tree *tree, Choice *choice, Error *error)
{
    const Tree *type = tree_get(tree, "type"), *first = tree_item(tree, 0);
    if (!tree_is(tree, TREE_MAP) || (!type && first && kind_find(encoder_kinds, first->key)))
        return choice_read(region, encoder_kinds, tree, "encoder", choice, error);
    if (!type && !tree_get(tree, "formula"))
        return fail_at(error, tree->place, "a column's options need a 'type', such as number or category");
    Tree *options = tree_copy(region, tree);
    tree_remove(options, "type");
    return choice_read_parts(region, encoder_kinds, type ? type : tree_new_plain(region, "number"), options,
                             "encoder", choice, error);
}

bool encoder_read(Region *region, const Tree *tree, Choice *choice, Error *error)
{
    if (!read_choice(region, tree, choice, error) || !check_common(region, choice, error))
        return false;
    const Encoder *encoder = (const Encoder *)choice->kind;
    return !encoder->check || encoder->check(choice, error);
}

Tree *encoder_write(Region *region, const Choice *choice)
{
    const Encoder *encoder = (const Encoder *)choice->kind;
    Tree *map = tree_new(region, TREE_MAP),
         *options = options_write(region, choice->kind->options, choice->spec);
    tree_set(region, map, "type", tree_new_text(region, choice->kind->name));
    if (encoder->omit_defaults)
        encoder->omit_defaults(choice, options);
    for (int64_t i = 0; i < tree_count(options); i++)
        tree_append(region, map, tree_item(options, i));
    return map;
}

void feature_choose(Feature *feature, Choice choice)
{
    const Encoder *encoder = (const Encoder *)choice.kind;
    feature->choice = choice;
    feature->learned = region_allocate(feature->region, encoder->learned_size);
    feature->state = region_allocate(feature->region, encoder->state_size);
}

void feature_choose_by_name(Feature *feature, const char *name)
{
    Region *region = feature->region;
    Choice choice;
    if (encoder_read(region, tree_new_plain(region, name), &choice, &(Error){0}))
        feature_choose(feature, choice);
}

void feature_copy_learned(Feature *feature, const void *learned)
{
    feature->learned = region_copy(feature->region, learned, feature_encoder(feature)->learned_size);
}

bool feature_prepares_alike(const Feature *a, const Feature *b)
{
    if (a->is_target != b->is_target || a->choice.kind != b->choice.kind || !text_equal(a->name, b->name))
        return false;
    const Encoder *encoder = feature_encoder(a);
    Region scratch = {0};
    bool alike = tree_equal(encoder_write(&scratch, &a->choice), encoder_write(&scratch, &b->choice));
    if (encoder->prepared_by) {
        const Tree *left = options_write(&scratch, encoder->learned, a->learned);
        const Tree *right = options_write(&scratch, encoder->learned, b->learned);
        for (const char *const *key = encoder->prepared_by; *key; key++)
            alike &= tree_equal(tree_get(left, *key), tree_get(right, *key));
    }
    region_free(&scratch);
    return alike;
}

void feature_name_element(Feature *feature, const char *link, const char *name)
{
    Region *region = feature->region;
    APPEND(region, feature->field.columns, region_format(region, "%s%s%s", feature->name, link, name));
}

void feature_lacks(const Feature *feature, int64_t row)
{
    if (feature->is_target)
        row_mark(feature->table, row, ROW_NO_TARGET);
}

bool feature_give_up(Feature *feature, const char *reason, Error *error)
{
    if (feature->named)
        return fail(error, STATUS_DATA, "column '%s' %s", feature->name, reason);
    feature->left_out = reason;
    return true;
}

bool feature_fail(const Feature *feature, const char *option, Error *error, const char *format, ...)
{
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    Place place = feature->restored ? (Place){0} : option_place(feature->choice.written, option);
    return fail_at(error, place, "column '%s' %s", feature->name, message);
}

void encode_one_hot(const Feature *feature, const Encoding *encoding)
{
    const int32_t *cells = encoding->cells;
    size_t bytes = (size_t)feature->field.shape.sizes[0] * sizeof(float);
    for (int64_t i = 0; i < encoding->count; i++) {
        float *out = memset(encoding->out + i * encoding->stride, 0, bytes);
        if (cells[encoding->rows[i]] >= 0)
            out[cells[encoding->rows[i]]] = 1;
    }
}

const char *names_summary(Region *region, TextList names)
{
    enum { SHOWN = 5 };
    Text text = {0};
    for (int64_t i = 0; i < min64(names.count, SHOWN); i++)
        text_format(&text, "%s%s", i ? ", " : "", slice_excerpt(slice_of(names.items[i])).text);
    if (names.count > SHOWN)
        text_format(&text, " and %s more", format_count(names.count - SHOWN).text);
    const char *summary = region_text(region, text_string(&text));
    text_free(&text);
    return summary;
}
