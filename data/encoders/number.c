/* number: one value, scaled, with gaps filled. */
#include <float.h>
#include <math.h>

#include "data/encoders/encoder.h"
#include "data/encoders/profile.h"

enum { SCALE_STANDARD, SCALE_MINMAX, SCALE_LOG1P, SCALE_NONE };
static const char *const scale_words[] = {"standard", "minmax", "log1p", "none", NULL};

typedef struct {
    ColumnOptions common;
    int scale;
    const char *fill;
} Number;

static const Option options[] = {
    OPTION(Number, scale, WORD, "standard by default, but none for a target whose layer has an activation",
           .words = scale_words),
    OPTION(Number, fill, TEXT, "for an input with no value: mean, previous, drop or a number",
           .fallback = "mean"),
    INCLUDE_OPTIONS(Number, common, column_options),
    {0},
};

/* encoded = (value - shift) / spread, after log1p if that is the scale. */
typedef struct {
    double mean, shift, spread;
} Learned;

static const Option learned_options[] = {
    OPTION(Learned, mean, NUMBER, "", .required = true, ANY_SIGN),
    OPTION(Learned, shift, NUMBER, "", .required = true, ANY_SIGN),
    OPTION(Learned, spread, NUMBER, "", .required = true, POSITIVE),
    {0},
};

typedef struct {
    double filler;
} State;

static bool check(const Choice *choice, Error *error)
{
    const Number *number = choice->spec;
    double value;
    if (numeral_read_plain(slice_of(number->fill), '.', &value))
        return number->scale != SCALE_LOG1P || value > -1 ||
               fail_at(error, option_place(choice->written, "fill"), "with log1p, 'fill' must be above -1");
    return text_equal(number->fill, "mean") || text_equal(number->fill, "previous") ||
           text_equal(number->fill, "drop") ||
           fail_at(error, option_place(choice->written, "fill"),
                   "'fill' must be mean, previous, drop or a number, not '%.100s'", number->fill);
}

static bool is_logarithmic(const Feature *feature)
{
    return ((const Number *)feature->choice.spec)->scale == SCALE_LOG1P;
}

static bool prepare(Feature *feature, Error *error)
{
    Table *table = feature->table;
    bool drops = !feature->is_target && text_equal(((const Number *)feature->choice.spec)->fill, "drop");
    double floor = is_logarithmic(feature) ? -1 : -FLT_MAX;
    Scan values = {feature->cells = feature->column->cells};
    if (!is_logarithmic(feature) && numbers_all_finite(table, feature->cells))
        return true;
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        double value = SCAN_GET(&values, double, row);
        if (value > floor && value < FLT_MAX)
            continue;
        if (!isnan(value))
            going =
                table_reject(table, feature->column, row, error, "column '%s' has %s, which is %s",
                             feature->name, format_double(value).text,
                             fabs(value) < FLT_MAX ? "too low for the scale log1p" : "too large to train on");
        else if (drops)
            row_mark(table, row, ROW_INCOMPLETE);
        else
            feature_lacks(feature, row);
    }
    scan_finish(&values);
    return going;
}

static bool fit(Feature *feature, Error *error)
{
    int scale = ((const Number *)feature->choice.spec)->scale;
    if (scale < 0)
        scale = feature->is_target && (feature->hint.has_activation || feature->hint.wants_classes)
                    ? SCALE_NONE
                    : SCALE_STANDARD;
    Moments moments = moments_measure(feature->table, feature->cells, is_logarithmic(feature));
    if (moments.count == 0)
        return feature_give_up(feature, "has no value in the training rows", error);
    column_profile_set_range(feature, moments, is_logarithmic(feature));
    Learned *learned = feature->learned;
    *learned = (Learned){moments.raw_sum / moments.count, 0, 1};
    if (moments.least == moments.most) {
        learned->mean = scale == SCALE_LOG1P ? expm1(moments.least) : moments.least;
        learned->shift = scale == SCALE_NONE ? 0 : moments.least;
        report_warning(feature->table->reporter,
                       "column '%s' is always %g in the training rows, so there is nothing to learn from it",
                       feature->name, learned->mean);
    } else if (scale == SCALE_MINMAX) {
        *learned = (Learned){learned->mean, moments.least, moments.most - moments.least};
    } else if (scale != SCALE_NONE) {
        *learned = (Learned){learned->mean, moments.origin + moments.mean,
                             fmax(sqrt(moments.squares / moments.count), DBL_MIN)};
    }
    return true;
}

static bool describe(Feature *feature, Error *error)
{
    (void)error;
    const Number *number = feature->choice.spec;
    const Learned *learned = feature->learned;
    Region *region = feature->region;
    State *state = feature->state;
    if (!numeral_read_plain(slice_of(number->fill), '.', &state->filler))
        state->filler = learned->mean;
    feature->field = (Field){.shape = SHAPE(1), .logarithmic = feature->is_target && is_logarithmic(feature)};
    bool scaled = learned->shift != 0 || learned->spread != 1 || is_logarithmic(feature);
    feature->rounded = feature->is_target;
    APPEND(region, feature->field.columns, feature->name);
    if (feature->is_target && scaled) {
        APPEND(region, feature->field.scale, learned->spread);
        APPEND(region, feature->field.shift, learned->shift);
    }
    feature->detail =
        !scaled ? region_format(region, "mean %.6g, not scaled", learned->mean)
        : number->scale == SCALE_MINMAX
            ? region_format(region, "from %.6g to %.6g", learned->shift, learned->shift + learned->spread)
            : region_format(region, "%smean %.6g, deviation %.6g", is_logarithmic(feature) ? "log1p: " : "",
                            learned->shift, learned->spread);
    return true;
}

/* The column itself keeps its gaps, since it may also be a target. */
static bool apply(Feature *feature, Error *error)
{
    (void)error;
    Table *table = feature->table;
    if (feature->is_target || !text_equal(((const Number *)feature->choice.spec)->fill, "previous"))
        return true;
    Scan values = {feature->cells}, filled = {cells_new(&table->storage, sizeof(double), table->rows)};
    double previous = NAN;
    for (int64_t row = 0; row < table->rows; row++) {
        double value = row_marks(table, row) & ROW_BAD ? NAN : SCAN_GET(&values, double, row);
        previous = !isnan(value) || (row_marks(table, row) & ROW_STARTS_SERIES) ? value : previous;
        SCAN_SET(&filled, double, row, previous);
    }
    scan_finish(&values);
    scan_finish(&filled);
    feature->cells = filled.cells;
    return true;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    const Learned learned = *(const Learned *)feature->learned;
    const double *cells = encoding->cells, filler = ((const State *)feature->state)->filler;
    bool logarithmic = is_logarithmic(feature);
    for (int64_t i = 0; i < encoding->count; i++) {
        double value = cells[encoding->rows[i]];
        value = isnan(value) ? filler : value;
        value = logarithmic ? log1p(value) : value;
        encoding->out[i * encoding->stride] = (float)((value - learned.shift) / learned.spread);
    }
}

const Encoder number_encoder = {
    {"number", "one value, scaled by statistics of the training rows", options, sizeof(Number)},
    FORM_NUMBER,
    learned_options,
    sizeof(Learned),
    sizeof(State),
    .check = check,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .encode = encode,
};
