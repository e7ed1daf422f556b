/* Works out the figures of a tally. */
#include "data/preprocess/drift.h"

const char *const drift_figure_names[DRIFT_FIGURES] = {"psi", "missing", "unseen", "out_of_range",
                                                       "missing_rise"};

static const double LEAST_SHARE =
    1e-4; /* that an empty bin counts as, or the logarithm would know no bound */
static const double CHANCE_DEVIATIONS = 3.719; /* a normal variable exceeds it once in 10,000 times */

enum { GAPS_BIN = -2, UNREADABLE_BIN = -1 };

static double rows_in(const ColumnCounts *counts, int bin)
{
    return (double)(bin == GAPS_BIN         ? counts->gaps
                    : bin == UNREADABLE_BIN ? counts->unreadable
                                            : counts->bins[bin]);
}

static double all_rows(const ColumnCounts *counts)
{
    double rows = 0;
    for (int bin = GAPS_BIN; bin < MAX_DRIFT_BINS; bin++)
        rows += rows_in(counts, bin);
    return fmax(rows, 1);
}

/* An empty bin counts as half a row, but never as more than the other side has. */
static double share_or_floor(double share, double rows, double other_share)
{
    return share > 0 ? share : fmin(fmax(0.5 / rows, LEAST_SHARE), other_share);
}

/*
 * Between samples of one population, PSI is 1/n + 1/m times a chi-squared variable. Its quantile is by Wilson
 * and Hilferty's cube.
 */
static double chance_psi(int bins, double trained, double rows)
{
    const double freedom = fmax(bins - 1, 1), variance = 2 / (9 * freedom);
    return (1 / trained + 1 / rows) * freedom * pow(1 - variance + CHANCE_DEVIATIONS * sqrt(variance), 3);
}

static const char *name_bin(Region *region, const Binning *binning, int bin)
{
    if (bin < 0)
        return bin == GAPS_BIN ? "no value" : "unreadable";
    if (binning->measure == MEASURE_CLASS && bin < binning->classes.count)
        return region_format(region, "'%s'", slice_excerpt(slice_of(binning->classes.items[bin])).text);
    if (binning->edge_count == 0)
        return "some new or rare classes"; /* those that share this one of several bins */
    const char *what = binning->measure == MEASURE_VALUE
                           ? ""
                           : region_format(region, "%s ", measure_words[binning->measure]);
    const float *edges = binning->edges;
    if (bin == binning->edge_count)
        return region_format(region, "%sabove %g", what, edges[bin - 1]);
    if (bin == 0)
        return region_format(region, "%s%s %g", what,
                             binning->edge_count > 1 && edges[0] == edges[1] ? "below" : "up to", edges[0]);
    return edges[bin - 1] == edges[bin]
               ? region_format(region, "%s%g", what, edges[bin])
               : region_format(region, "%s%g to %g", what, edges[bin - 1], edges[bin]);
}

static void compare_bins(Region *region, const ProfiledColumn *column, const ColumnCounts *counts,
                         ColumnDrift *drift)
{
    const double trained = all_rows(&column->training), rows = all_rows(counts);
    const int bins = binning_count(&column->binning);
    int used = 0, grown = GAPS_BIN;
    double growth = 0;
    for (int bin = GAPS_BIN; bin < bins; bin++) {
        const double before = rows_in(&column->training, bin) / trained, now = rows_in(counts, bin) / rows;
        if (before == 0 && now == 0)
            continue;
        const double p = share_or_floor(before, trained, now), q = share_or_floor(now, rows, before);
        const double term = (q - p) * log(q / p);
        drift->raw_psi += term;
        used++;
        if (q > p && term > growth) {
            growth = term;
            grown = bin;
        }
    }
    drift->chance_psi = chance_psi(used, trained, rows);
    if (drift->raw_psi <= drift->chance_psi)
        return;
    drift->figures[DRIFT_PSI] = drift->raw_psi;
    if (grown < 0 || bins > 1)
        drift->detail = region_format(
            region, "%s: %.1f%% of rows, was %.1f%%", name_bin(region, &column->binning, grown),
            100 * rows_in(counts, grown) / rows, 100 * rows_in(&column->training, grown) / trained);
}

static ColumnDrift compare_column(Region *region, const ProfiledColumn *column, const ColumnCounts *counts,
                                  bool has_rows)
{
    static const char *const reasons[] = {
        [MOVES_AS_TIME] = "a time, so only its gaps are compared",
        [MOVES_AS_COUNTER] = "a counter, so only its gaps are compared",
        [MOVES_AS_ID] = "mostly unique, so only its gaps are compared",
        [MOVES_AS_LEVEL] = "each window scales it, so only its gaps are compared",
        [MOVES_AS_SERIES] = "series come and go, so only its gaps are compared"};
    const Binning *binning = &column->binning;
    ColumnDrift drift = {region_text(region, binning->name),
                         .compared = measure_words[binning->movement ? MEASURE_GAPS : binning->measure],
                         .detail = reasons[binning->movement]};
    if (!has_rows)
        return drift;
    const double rows = all_rows(counts);
    double *figures = drift.figures;
    compare_bins(region, column, counts, &drift);
    figures[DRIFT_MISSING] = (double)counts->gaps / rows;
    figures[DRIFT_MISSING_RISE] =
        fmax(0, figures[DRIFT_MISSING] - (double)column->training.gaps / all_rows(&column->training));
    figures[DRIFT_UNSEEN] =
        (double)(counts->unseen + counts->unreadable) / (counts->words ? (double)counts->words : rows);
    figures[DRIFT_OUT_OF_RANGE] = (double)counts->outside / rows;
    return drift;
}

DriftReport drift_tally_report(Region *region, const DriftTally *tally)
{
    DriftReport report = {tally->rows, (double)tally->unusable / (double)max64(tally->rows, 1)};
    for (int64_t i = 0; i < tally->profile->columns.count; i++)
        APPEND(
            region, report.columns,
            compare_column(region, &tally->profile->columns.items[i], &tally->columns[i], tally->rows > 0));
    return report;
}
