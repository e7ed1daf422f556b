/* Profiles input columns in training, and compares new data with them. */
#include "data/encoders/profile.h"

#include <math.h>

const Option column_profile_options[] = {
    OPTION(ColumnProfile, rows, INTEGER, ""),
    OPTION(ColumnProfile, gaps, INTEGER, ""),
    OPTION(ColumnProfile, least, NUMBER, "", ANY_SIGN),
    OPTION(ColumnProfile, most, NUMBER, "", ANY_SIGN),
    OPTION(ColumnProfile, mean, NUMBER, "", ANY_SIGN),
    OPTION(ColumnProfile, deviation, NUMBER, ""),
    OPTION(ColumnProfile, logarithmic, FLAG, "", .omit_when_default = true),
    {0},
};

enum { SAMPLE_ROWS = 2048, SAMPLE_ARRAYS = 64 };

/*
 * A value is far out if it is beyond the training range and either FAR_DEVIATIONS from the mean or, where all
 * were positive, FAR_RATIO times smaller than the least. Heavy tails give a few such, so it takes FAR_SHARE
 * of the rows to warn, or else one value that is WILD_RANGES times the range's width beyond it.
 */
static const double FAR_DEVIATIONS = 6, FAR_RATIO = 5, FAR_SHARE = 0.1, WILD_RANGES = 100;

/* Gaps are new if their share has risen this much, and is this unlikely at the training rate. */
static const double GAP_RISE = 0.25, GAP_CHANCE = 1e-4;

enum { EMPTY_ROWS = 20 }; /* that must all be empty, where the training rate is not known */

static bool holds_text(const Feature *feature)
{
    return feature->column->form == FORM_TEXT;
}

/* Rows are sampled in runs of RUN neighbours, since a Scan reads ahead. */
enum { RUN = 32 };

static int64_t next_sampled(int64_t row, int64_t rows, int64_t wanted)
{
    return (row + 1) % RUN ? row + 1 : row + 1 + RUN * (divide_up(rows, wanted) - 1);
}

static bool is_gap(const Feature *feature, TextScan *cells, int64_t row)
{
    const Column *column = feature->column;
    if (holds_text(feature))
        return missing_has_text(feature->missing, slice_trim_fully(text_scan_at(cells, row)),
                                column->decimal);
    return column->form == FORM_NUMBER && isnan(SCAN_GET(&cells->spans, double, row));
}

/* Over a sample of the first `rows` rows that have none of the marks `unfit`. */
static ColumnProfile count_gaps(const Feature *feature, int64_t rows, int unfit)
{
    ColumnProfile counts = {0};
    TextScan cells = text_scan_start(feature->column);
    for (int64_t row = 0; row < rows; row = next_sampled(row, rows, SAMPLE_ROWS)) {
        if (row_marks(feature->table, row) & unfit)
            continue;
        counts.rows++;
        counts.gaps += is_gap(feature, &cells, row);
    }
    text_scan_finish(&cells);
    return counts;
}

typedef void ValueVisitor(void *context, double value);

/* Visits every number of a column, or the elements of a sample of its arrays. */
static void visit_values(const Feature *feature, int64_t rows, int unfit, ValueVisitor *visit, void *context)
{
    const Column *column = feature->column;
    const bool array = column->form == FORM_ARRAY;
    const int64_t width = array ? shape_count(column->shape) : 1;
    const int64_t step = array ? divide_up(rows, SAMPLE_ARRAYS) : 1;
    Scan cells = {column->cells};
    for (int64_t row = 0; row < rows; row += step) {
        if (row_marks(feature->table, row) & unfit)
            continue;
        const void *values = scan_run(&cells, row, 1);
        for (int64_t i = 0; i < width; i++) {
            const double value = number_at(values, array ? column->type : NUMBER_F64, i);
            if (isfinite(value))
                visit(context, value);
        }
    }
    scan_finish(&cells);
}

void column_profile_set_range(Feature *feature, Moments moments, bool logarithmic)
{
    feature->profile = (ColumnProfile){.rows = (int64_t)moments.count,
                                       .least = moments.least,
                                       .most = moments.most,
                                       .mean = moments.origin + moments.mean,
                                       .deviation = sqrt(moments.squares / moments.count),
                                       .logarithmic = logarithmic};
}

static void add_to_moments(void *context, double value)
{
    Moments *moments = context;
    const double step = value - moments->mean;
    moments->mean += step / ++moments->count;
    moments->squares += step * (value - moments->mean);
    moments->least = fmin(moments->least, value);
    moments->most = fmax(moments->most, value);
}

void column_profile_measure(Feature *feature)
{
    const int64_t rows = feature->table->sources[SPLIT_TRAIN].rows;
    const int unfit = marks_against_training(feature->table);
    if (feature->restored || !feature->profile.rows) {
        Moments moments = {.least = NAN, .most = NAN};
        if (!holds_text(feature) && !feature->companion) /* the padding of sequences is no data */
            visit_values(feature, rows, unfit, add_to_moments, &moments);
        column_profile_set_range(feature, moments, false);
    }
    const ColumnProfile counts = count_gaps(feature, rows, unfit & ~ROW_INCOMPLETE);
    feature->profile.rows = counts.rows;
    feature->profile.gaps = counts.gaps;
}

static bool gaps_are_new(const ColumnProfile *old, const ColumnProfile *now)
{
    const bool all = now->gaps == now->rows;
    if (!old->rows)
        return all && now->rows >= EMPTY_ROWS;
    const double rate = ((double)old->gaps + 1) / ((double)old->rows + 2),
                 share = (double)now->gaps / (double)now->rows;
    /* Chernoff's bound on the chance of so many. */
    const double divergence =
        share * log(share / rate) + (all ? 0 : (1 - share) * log((1 - share) / (1 - rate)));
    return (all && old->gaps == 0) ||
           (share >= rate + GAP_RISE && exp(-(double)now->rows * divergence) < GAP_CHANCE);
}

static void compare_gaps(const Feature *feature)
{
    const int unused = ROW_BAD | (feature->table->predicting ? ROW_NO_TARGET : 0); /* see future.h */
    const ColumnProfile *old = &feature->profile, now = count_gaps(feature, feature->table->rows, unused);
    if (now.gaps == 0 || !gaps_are_new(old, &now))
        return;
    Region *region = feature->region;
    const char *before =
        !old->rows   ? "had values"
        : !old->gaps ? "had no gaps"
                     : region_format(region, "lacked %.0f%%", 100.0 * (double)old->gaps / (double)old->rows);
    report_warning(feature->table->reporter,
                   "column '%s' is empty in %.0f%% of the rows, but %s in training; the model does without "
                   "it there, so check the source",
                   feature->name, 100.0 * (double)now.gaps / (double)now.rows, before);
}

typedef struct {
    const ColumnProfile *profile;
    int64_t values, far;
    double farthest, distance; /* that value as written, and how far beyond the range it is */
} Outliers;

static void add_to_outliers(void *context, double written)
{
    Outliers *outliers = context;
    const ColumnProfile *old = outliers->profile;
    const double value = old->logarithmic ? log1p(written) : written;
    const double distance = fmax(old->least - value, value - old->most);
    outliers->values++;
    if (!(distance > 0))
        return;
    const bool shrunk = old->least > 0 && value > 0 && value * FAR_RATIO < old->least;
    if (!shrunk && fabs(value - old->mean) <= FAR_DEVIATIONS * old->deviation)
        return;
    outliers->far++;
    if (distance > outliers->distance) {
        outliers->distance = distance;
        outliers->farthest = written;
    }
}

static void compare_range(const Feature *feature)
{
    const ColumnProfile *old = &feature->profile;
    Outliers outliers = {old};
    visit_values(feature, feature->table->rows, ROW_BAD, add_to_outliers, &outliers);
    /* The range of arrays is a sample's, so a single value beyond it says little. */
    const bool wild =
        feature->column->form == FORM_NUMBER && outliers.distance > WILD_RANGES * (old->most - old->least);
    if (outliers.far == 0 || (!wild && (double)outliers.far < FAR_SHARE * (double)outliers.values))
        return;
    report_warning(feature->table->reporter,
                   "column '%s' has %s %s far outside the %.6g to %.6g that training saw, such as %.6g; the "
                   "model can only guess there, so check the unit and the source",
                   feature->name, format_count(outliers.far).text, outliers.far == 1 ? "value" : "values",
                   old->logarithmic ? expm1(old->least) : old->least,
                   old->logarithmic ? expm1(old->most) : old->most, outliers.farthest);
}

void column_profile_compare(const Feature *feature)
{
    compare_gaps(feature);
    if (!holds_text(feature) && !isnan(feature->profile.least))
        compare_range(feature);
}
