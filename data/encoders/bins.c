/* bins: the interval that a number falls in. */
#include <math.h>

#include "data/encoders/classes.h"
#include "engine/core/transforms.h"

enum { CLOSED_LEFT, CLOSED_RIGHT };
static const char *const closed_words[] = {"left", "right", NULL};

typedef struct {
    ColumnOptions common;
    NumberList edges;
    int closed;
    bool cumulative;
    const char *threshold;
} Bins;

static const Option options[] = {
    OPTION(Bins, edges, NUMBERS, "the boundaries, in rising order", .required = true, ANY_SIGN),
    OPTION(Bins, closed, WORD, "a value on an edge goes to the bin above (left) or below (right)",
           .words = closed_words, .fallback = "left"),
    OPTION(Bins, cumulative, FLAG, "a flag for each edge that the value has passed, in place of one-hot"),
    THRESHOLD_OPTION(Bins),
    INCLUDE_OPTIONS(Bins, common, column_options),
    {0},
};

static bool check(const Choice *choice, Error *error)
{
    const Bins *bins = choice->spec;
    bool rising = bins->edges.count > 0 && bins->edges.count < MAX_ONE_HOT;
    for (int64_t i = 1; i < bins->edges.count; i++)
        rising &= bins->edges.items[i] > bins->edges.items[i - 1];
    if (!rising)
        return fail_at(error, option_place(choice->written, "edges"),
                       "'edges' must be from 1 to 65,535 numbers, each above the one before");
    return threshold_check(choice, bins->threshold, error);
}

/* A float that was stored as 0.1 is on the edge 0.1. */
static int32_t bin_of(const Bins *bins, double value, bool single)
{
    int64_t low = 0, high = bins->edges.count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        double edge = single ? (double)(float)bins->edges.items[middle] : bins->edges.items[middle];
        if (bins->closed == CLOSED_LEFT ? value >= edge : value > edge)
            low = middle + 1;
        else
            high = middle;
    }
    return (int32_t)low;
}

static bool prepare(Feature *feature, Error *error)
{
    (void)error;
    Table *table = feature->table;
    const SourceColumn *source_column =
        feature->column->source_columns ? feature->column->source_columns[0] : NULL;
    bool single = source_column && source_column->has_numbers && source_column->type == NUMBER_F32;
    Scan values = {feature->column->cells},
         out = {feature->cells = cells_new(&table->storage, sizeof(int32_t), table->rows)};
    for (int64_t row = 0; row < table->rows; row++) {
        double value = SCAN_GET(&values, double, row);
        SCAN_SET(&out, int32_t, row, isnan(value) ? -1 : bin_of(feature->choice.spec, value, single));
        if (isnan(value))
            feature_lacks(feature, row);
    }
    scan_finish(&values);
    scan_finish(&out);
    return true;
}

/* As intervals, which no spreadsheet takes for a formula or a date. */
static TextList name_bins(Region *region, const Bins *bins)
{
    TextList names = {0};
    bool left = bins->closed == CLOSED_LEFT;
    for (int64_t i = 0; i <= bins->edges.count; i++) {
        Label low = format_double(i > 0 ? bins->edges.items[i - 1] : -INFINITY);
        Label high = format_double(i < bins->edges.count ? bins->edges.items[i] : INFINITY);
        APPEND(region, names,
               i == 0                   ? region_format(region, "%s%s", left ? "<" : "<=", high.text)
               : i == bins->edges.count ? region_format(region, "%s%s", left ? ">=" : ">", low.text)
                                        : region_format(region, "%c%s..%s%c", left ? '[' : '(', low.text,
                                                        high.text, left ? ')' : ']'));
    }
    return names;
}

static bool describe(Feature *feature, Error *error)
{
    (void)error;
    const Bins *bins = feature->choice.spec;
    Region *region = feature->region;
    TextList names = name_bins(region, bins);
    feature->detail = names_summary(region, names);
    feature->field = (Field){.shape = SHAPE(bins->edges.count + !bins->cumulative)};
    if (bins->cumulative)
        for (int64_t i = 0; i < bins->edges.count; i++)
            feature_name_element(feature, bins->closed == CLOSED_LEFT ? ">=" : ">",
                                 format_double(bins->edges.items[i]).text);
    else if (feature->is_target)
        describe_class_target(feature, names, bins->threshold);
    else
        for (int64_t i = 0; i < names.count; i++)
            feature_name_element(feature, i == 0 || i == names.count - 1 ? "" : "=", names.items[i]);
    return true;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    const Bins *bins = feature->choice.spec;
    if (!bins->cumulative) {
        encode_one_hot(feature, encoding);
        return;
    }
    for (int64_t i = 0; i < encoding->count; i++)
        for (int64_t edge = 0; edge < bins->edges.count; edge++)
            encoding->out[i * encoding->stride + edge] =
                edge < ((const int32_t *)encoding->cells)[encoding->rows[i]];
}

static const char *transform_of(const Feature *feature, ColumnTransform *transform)
{
    const Bins *bins = feature->choice.spec;
    transform->kind = TRANSFORM_BINS;
    transform->bins = (BinsTransform){bins->edges, bins->closed == CLOSED_LEFT, bins->cumulative};
    return NULL;
}

const Encoder bins_encoder = {
    {"bins", "the interval that a number falls in; all zeros for a missing input", options, sizeof(Bins)},
    FORM_NUMBER,
    .has_classes = true,
    .check = check,
    .prepare = prepare,
    .describe = describe,
    .transform = transform_of,
    .encode = encode,
};
