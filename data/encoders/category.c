/* category: one of a set of classes, as a one-hot vector, an index, or a class target. */
#include "data/encoders/category.h"

#include "data/encoders/category_steps.h"
#include "data/encoders/classes.h"
#include "data/encoders/totals.h"

static const char *const encode_words[] = {"one_hot", "index", "target", NULL};

static const Option options[] = {
    OPTION(CategoryOptions, encode, WORD,
           "index gives one whole number, for an embedding; target gives the class's count and mean target",
           .words = encode_words, .fallback = "one_hot"),
    OPTION(CategoryOptions, pairs, FLAG,
           "with encode: target, the same for its pair with each other column that says so",
           .omit_when_default = true),
    OPTION(CategoryOptions, map, TREE, "renames values before anything else, as in {Y: yes, N: no}"),
    OPTION(CategoryOptions, max_classes, INTEGER,
           "an input keeps its commonest classes, and the rest count as unseen", .min = 1,
           .max = MAX_INDEXED),
    OPTION(CategoryOptions, positive, TEXT, "of a two-class target; by default the class that sorts last"),
    THRESHOLD_OPTION(CategoryOptions),
    INCLUDE_OPTIONS(CategoryOptions, common, column_options),
    {0},
};

static const Option learned_options[] = {
    OPTION(CategoryLearned, classes, TEXTS, "", .required = true),
    OPTION(CategoryLearned, first_index, INTEGER, "", .fallback = "0", .max = MAX_SEPARATE_INDICES,
           .omit_when_default = true),
    NAMED_OPTION("targets", CategoryLearned, statistics.targets, TEXTS, "", .omit_when_default = true),
    NAMED_OPTION("partners", CategoryLearned, statistics.partners, TEXTS, "", .omit_when_default = true),
    NAMED_OPTION("totals", CategoryLearned, statistics.totals, TEXTS, "", .omit_when_default = true),
    {0},
};

static bool check(const Choice *choice, Error *error)
{
    const CategoryOptions *category = choice->spec;
    bool flat = !category->map || category->map->kind == TREE_MAP;
    for (int64_t i = 0; i < tree_count(category->map); i++)
        flat &= tree_count(tree_item(category->map, i)) == 0;
    if (!flat)
        return fail_at(error, category->map->place,
                       "'map' must be a mapping of old values to new, such as {Y: yes}");
    if (category->pairs && category->encode != ENCODE_TARGET)
        return fail_at(error, option_place(choice->written, "pairs"), "'pairs' needs 'encode: target'");
    return threshold_check(choice, category->threshold, error);
}

const Tree *category_map(const Feature *feature)
{
    return category_options(feature)->map;
}

TextList category_classes(const Feature *feature)
{
    return ((const CategoryLearned *)feature->learned)->classes;
}

const Dictionary *category_values(const Feature *feature)
{
    return category_state(feature)->values;
}

const char *category_gap_word(const Feature *feature)
{
    return category_state(feature)->gap_word;
}

int64_t category_first_index(const Feature *feature)
{
    return ((const CategoryLearned *)feature->learned)->first_index;
}

void category_set_first_index(Feature *feature, int64_t index)
{
    ((CategoryLearned *)feature->learned)->first_index = index;
    feature->field.index_count += index;
}

static bool has_statistics(const Feature *feature)
{
    return feature_encoder(feature) == &category_encoder && !feature->is_target &&
           category_options(feature)->encode == ENCODE_TARGET;
}

TargetStatistics *category_statistics(const Feature *feature)
{
    return has_statistics(feature) ? &((CategoryLearned *)feature->learned)->statistics : NULL;
}

bool category_forms_pairs(const Feature *feature)
{
    return category_options(feature)->pairs;
}

/* While it is being fitted it has no totals yet, and so no width. */
static bool describe_statistics(Feature *feature, const TargetStatistics *statistics, Error *error)
{
    Region *region = feature->region;
    const TextList targets = statistics->targets;
    if ((statistics->totals.count > 0 || feature->restored) &&
        (statistics->totals.count != 1 + statistics->partners.count || targets.count < 1 ||
         targets.count > MAX_TARGET_VALUES))
        return feature_fail(feature, NULL, error, "has target statistics that contradict each other");
    feature->field = (Field){0};
    for (int64_t i = 0; i < statistics->totals.count; i++) {
        const char *link = i ? region_format(region, "&%s.", statistics->partners.items[i - 1]) : ".";
        feature_name_element(feature, link, "count");
        for (int64_t k = 0; k < targets.count; k++)
            feature_name_element(feature, link, region_format(region, "mean(%s)", targets.items[k]));
    }
    feature->field.shape = SHAPE(feature->field.columns.count);
    feature->verbatim = feature->alone;
    feature->detail = region_format(region, "target statistics of %s", feature->detail);
    return true;
}

static bool describe(Feature *feature, Error *error)
{
    const CategoryOptions *category = category_options(feature);
    TextList classes = category_classes(feature);
    Region *region = feature->region;
    if (classes.count < 1 + feature->is_target || classes.count > MAX_INDEXED)
        return feature_fail(feature, NULL, error, "has too few or too many classes");
    feature->detail = region_format(region, "%s %s: %s", format_count(classes.count).text,
                                    classes.count == 1 ? "class" : "classes", names_summary(region, classes));
    if (feature->is_target) {
        describe_class_target(feature, classes, category->threshold);
    } else if (category->encode == ENCODE_TARGET) {
        return describe_statistics(feature, category_statistics(feature), error);
    } else if (category->encode == ENCODE_INDEX) {
        feature->field = (Field){.type = TYPE_I32,
                                 .shape = SHAPE(1),
                                 .index_count = category_first_index(feature) + classes.count + 1};
        feature->verbatim = feature->alone && category_first_index(feature) == 0;
        APPEND(region, feature->field.columns, feature->name);
    } else {
        feature->field = (Field){.shape = SHAPE(classes.count + 1)};
        for (int64_t i = 0; i <= classes.count; i++)
            feature_name_element(feature, "=", i < classes.count ? classes.items[i] : "(other)");
    }
    return true;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    if (has_statistics(feature)) {
        const int64_t width = shape_last(feature->field.shape);
        for (int64_t i = 0; i < encoding->count; i++)
            memcpy(encoding->out + i * encoding->stride,
                   (const float *)encoding->cells + encoding->rows[i] * width, (size_t)width * sizeof(float));
        return;
    }
    if (feature->field.type == TYPE_F32) {
        encode_one_hot(feature, encoding);
        return;
    }
    const int32_t *cells = encoding->cells;
    const int64_t first = category_first_index(feature);
    for (int64_t i = 0; i < encoding->count; i++)
        encoding->out[i * encoding->stride] = (float)(first + cells[encoding->rows[i]]);
}

static ColumnValue value_of(const void *of, const float *encoded)
{
    const Feature *feature = of;
    const TextList classes = category_classes(feature);
    for (int64_t i = 0; category_options(feature)->encode == ENCODE_ONE_HOT && i < classes.count; i++)
        if (encoded[i] != 0)
            return (ColumnValue){NAN, classes.items[i]};
    return (ColumnValue){NAN};
}

const Encoder category_encoder = {
    {"category", "one of a set of classes; an input has one more slot, for unseen and missing values",
     options, sizeof(CategoryOptions)},
    FORM_TEXT,
    learned_options,
    sizeof(CategoryLearned),
    sizeof(CategoryState),
    .has_classes = true,
    .check = check,
    .prepare = category_prepare,
    .fit = category_fit,
    .describe = describe,
    .apply = category_apply,
    .transform = category_transform,
    .index = category_index,
    .recall = feature_recall_nothing,
    .encode = encode,
    .value = value_of,
};
