/* number: one value, scaled, with gaps filled. */
#include <float.h>
#include <math.h>

#include "data/encoders/encoder.h"
#include "data/encoders/profile.h"
#include "data/encoders/quartiles.h"
#include "engine/core/transforms.h"

enum { SCALE_STANDARD, SCALE_MINMAX, SCALE_LOG1P, SCALE_NONE, SCALE_ROBUST };
static const char *const scale_words[] = {"standard", "minmax", "log1p", "none", "robust", NULL};

static const double ROBUST_LIMIT = 3; /* that a robustly scaled input approaches */

typedef struct {
    ColumnOptions common;
    int scale;
    const char *fill;
    bool flag_gaps;
} Number;

static const Option options[] = {
    OPTION(Number, scale, WORD,
           "standard by default, but none for a target whose layer has an activation; robust goes by the "
           "quartiles, and squeezes an input's outliers to within 3",
           .words = scale_words),
    OPTION(Number, fill, TEXT, "for an input with no value: mean, median, previous, drop or a number",
           .fallback = "mean"),
    OPTION(Number, flag_gaps, FLAG,
           "if training rows have gaps, an input gets a second value that is 1 there",
           .omit_when_default = true),
    INCLUDE_OPTIONS(Number, common, column_options),
    {0},
};

/* encoded = (value - shift) / spread, after log1p if that is the scale. */
typedef struct {
    double mean, shift, spread;
    double median; /* only where it fills gaps */
    bool has_gap_flag;
    bool two_valued; /* only under the scale robust */
} Learned;

static const Option learned_options[] = {
    OPTION(Learned, mean, NUMBER, "", .required = true, ANY_SIGN),
    OPTION(Learned, shift, NUMBER, "", .required = true, ANY_SIGN),
    OPTION(Learned, spread, NUMBER, "", .required = true, POSITIVE),
    OPTION(Learned, median, NUMBER, "", .fallback = "0", ANY_SIGN, .omit_when_default = true),
    OPTION(Learned, has_gap_flag, FLAG, "", .omit_when_default = true),
    OPTION(Learned, two_valued, FLAG, "", .omit_when_default = true),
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
    return text_equal(number->fill, "mean") || text_equal(number->fill, "median") ||
           text_equal(number->fill, "previous") || text_equal(number->fill, "drop") ||
           fail_at(error, option_place(choice->written, "fill"),
                   "'fill' must be mean, median, previous, drop or a number, not '%.100s'", number->fill);
}

static bool is_logarithmic(const Feature *feature)
{
    return ((const Number *)feature->choice.spec)->scale == SCALE_LOG1P;
}

static bool judge_unusual(Feature *feature, int64_t row, double value, bool drops, Error *error)
{
    if (!isnan(value))
        return table_reject(feature->table, feature->column, row, error, "column '%s' has %s, which is %s",
                            feature->name, format_double(value).text,
                            fabs(value) < FLT_MAX ? "too low for the scale log1p" : "too large to train on");
    if (drops)
        row_mark(feature->table, row, ROW_INCOMPLETE);
    else
        feature_lacks(feature, row);
    return true;
}

static bool prepare(Feature *feature, Error *error)
{
    const Column *column = feature->column;
    const bool drops =
        !feature->is_target && text_equal(((const Number *)feature->choice.spec)->fill, "drop");
    const double floor = is_logarithmic(feature) ? -1 : -FLT_MAX;
    Scan values = {feature->cells = column->cells};
    if (!is_logarithmic(feature) && column->fits_floats &&
        !(column->has_gaps && (drops || feature->is_target)))
        return true;
    bool going = true;
    for (int64_t row = 0; going && row < feature->table->rows; row++) {
        const double value = SCAN_GET(&values, double, row);
        going = (value > floor && value < FLT_MAX) || judge_unusual(feature, row, value, drops, error);
    }
    scan_finish(&values);
    return going;
}

/* Any value between the least and the most would lower the variance from this bound. */
static bool has_two_values(Moments moments)
{
    const double mean = moments.origin + moments.mean;
    return moments.squares / moments.count > (1 - 1e-9) * (mean - moments.least) * (moments.most - mean);
}

/* Where the middle half of the rows are all alike, half the range stands in for their spread. */
static void fit_quartiles(Feature *feature, Moments moments)
{
    const Number *number = feature->choice.spec;
    Learned *learned = feature->learned;
    const Quartiles quartiles = quartiles_measure(feature->table, feature->cells, (int64_t)moments.count);
    if (text_equal(number->fill, "median"))
        learned->median = quartiles.median;
    if (number->scale != SCALE_ROBUST || moments.least == moments.most)
        return;
    learned->two_valued = has_two_values(moments);
    learned->shift = quartiles.median;
    learned->spread = fmax(quartiles.upper > quartiles.lower ? quartiles.upper - quartiles.lower
                                                             : (moments.most - moments.least) / 2,
                           DBL_MIN);
}

static bool fit(Feature *feature, Error *error)
{
    const Number *number = feature->choice.spec;
    int scale = number->scale;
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
    if (scale == SCALE_ROBUST || text_equal(number->fill, "median"))
        fit_quartiles(feature, moments);
    learned->has_gap_flag = number->flag_gaps && !feature->is_target &&
                            (int64_t)moments.count < table_count_training_rows(feature->table);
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
        state->filler = text_equal(number->fill, "median") ? learned->median : learned->mean;
    feature->field = (Field){.shape = SHAPE(1), .logarithmic = feature->is_target && is_logarithmic(feature)};
    bool scaled = learned->shift != 0 || learned->spread != 1 || is_logarithmic(feature);
    feature->rounded = feature->is_target;
    APPEND(region, feature->field.columns, feature->name);
    if (learned->has_gap_flag) {
        feature->field.shape = SHAPE(2);
        feature_name_element(feature, ".", "missing");
    }
    if (learned->two_valued || learned->has_gap_flag) {
        APPEND(region, feature->field.not_amounts, learned->two_valued ? 0 : 1);
        APPEND(region, feature->field.not_amounts, shape_last(feature->field.shape));
    }
    if (feature->is_target && scaled) {
        APPEND(region, feature->field.scale, learned->spread);
        APPEND(region, feature->field.shift, learned->shift);
    }
    feature->detail =
        !scaled ? region_format(region, "mean %.6g, not scaled", learned->mean)
        : number->scale == SCALE_ROBUST
            ? region_format(region, "median %.6g, spread %.6g", learned->shift, learned->spread)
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

/* Nearly the identity around 0, and it keeps the order of outliers. */
static double squeezed(double value)
{
    const double share = fmax(-1e9, fmin(value / ROBUST_LIMIT, 1e9));
    return ROBUST_LIMIT * share / sqrt(1 + share * share);
}

/* Dividing is most of the work, and takes no longer for two. Returns how many rows it has done. */
static int64_t encode_pairs(const Learned *learned, double filler, const Encoding *encoding)
{
    typedef double Pair __attribute__((vector_size(2 * sizeof(double))));
    typedef int64_t Bits __attribute__((vector_size(sizeof(Pair))));
    typedef float Floats __attribute__((vector_size(2 * sizeof(float))));
    const double *cells = encoding->cells;
    const Bits fillers = (Bits)(Pair){filler, filler};
    int64_t i = 0;
    for (; i + 2 <= encoding->count; i += 2) {
        const Pair read = {cells[encoding->rows[i]], cells[encoding->rows[i + 1]]};
        const Bits present = read >= -INFINITY;
        const Pair values = (Pair)(((Bits)read & present) | (fillers & ~present));
        const Floats scaled = __builtin_convertvector((values - learned->shift) / learned->spread, Floats);
        encoding->out[i * encoding->stride] = scaled[0];
        encoding->out[(i + 1) * encoding->stride] = scaled[1];
    }
    return i;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    const Learned learned = *(const Learned *)feature->learned;
    const double *cells = encoding->cells, filler = ((const State *)feature->state)->filler;
    bool logarithmic = is_logarithmic(feature);
    const bool squeezes =
        ((const Number *)feature->choice.spec)->scale == SCALE_ROBUST && !feature->is_target;
    const bool is_linear = !learned.has_gap_flag && !logarithmic && !squeezes;
    for (int64_t i = is_linear ? encode_pairs(&learned, filler, encoding) : 0; i < encoding->count; i++) {
        double value = cells[encoding->rows[i]];
        float *out = encoding->out + i * encoding->stride;
        if (learned.has_gap_flag)
            out[1] = isnan(value) ? 1 : 0;
        value = isnan(value) ? filler : value;
        value = logarithmic ? log1p(value) : value;
        value = (value - learned.shift) / learned.spread;
        out[0] = (float)(squeezes ? squeezed(value) : value);
    }
}

static ColumnValue value_of(const void *feature, const float *encoded)
{
    const Learned *learned = ((const Feature *)feature)->learned;
    double value = learned->has_gap_flag && encoded[1] != 0 ? NAN : encoded[0];
    if (((const Number *)((const Feature *)feature)->choice.spec)->scale == SCALE_ROBUST)
        value /= sqrt(fmax(1 - pow(value / ROBUST_LIMIT, 2), FLT_EPSILON));
    value = value * learned->spread + learned->shift;
    /* Rounding must not turn a 0 into a tiny number. */
    value = fabs(value) < 1e-6 * fabs(learned->shift) ? 0 : value;
    return (ColumnValue){is_logarithmic(feature) ? expm1(value) : value};
}

static const char *transform_of(const Feature *feature, ColumnTransform *transform)
{
    const Number *number = feature->choice.spec;
    const Learned *learned = feature->learned;
    transform->kind = TRANSFORM_NUMBER;
    transform->number = (NumberTransform){((const State *)feature->state)->filler,
                                          learned->shift,
                                          learned->spread,
                                          .above = is_logarithmic(feature) ? -1 : -FLT_MAX,
                                          .below = FLT_MAX,
                                          .limit = number->scale == SCALE_ROBUST ? ROBUST_LIMIT : 0,
                                          .logarithmic = is_logarithmic(feature),
                                          .flags_gaps = learned->has_gap_flag,
                                          .drops_gaps = text_equal(number->fill, "drop")};
    return text_equal(number->fill, "previous") ? "has 'fill: previous', which needs other rows" : NULL;
}

const Encoder number_encoder = {
    {"number", "one value, scaled by statistics of the training rows", options, sizeof(Number)},
    FORM_NUMBER,
    learned_options,
    sizeof(Learned),
    sizeof(State),
    .measures = true,
    .check = check,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .transform = transform_of,
    .recall = feature_recall_state,
    .encode = encode,
    .value = value_of,
};
