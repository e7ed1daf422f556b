/* What the report shows of a forecast's first column: its error by step, and each series' latest window. */
#pragma once

#include "engine/metrics/scorer.h"

/* In the user's units. Without quantiles, the band is the forecast itself. */
typedef struct {
    double actual, predicted, low, high;
} ForecastPoint;

/* Sums of absolute errors. */
typedef struct {
    double count, own, naive;
} ForecastErrors;

typedef struct {
    int64_t first, last;
} SeriesExamples;

/* The caller sets the first three. */
typedef struct {
    const Objective *objective;
    Dataset *dataset;
    Split split;
    int64_t horizon, all_series;
    LIST(SeriesExamples) series; /* evenly spaced ones, if all would not fit */

    /* These lie in `sums`. */
    NumberList sums;
    ForecastErrors *by_step;   /* beside the naive forecast's at those steps */
    ForecastErrors *by_series; /* beside its mean error before the origin, so that their ratio is the MASE */
    ForecastPoint *latest;     /* by series, then by step */
} ForecastData;

bool forecast_data_open(Region *region, ForecastData *data, Error *error);

/* In a backtest the errors by step are of all folds, and the series of the latest alone. */
void forecast_data_add(ForecastData *data, const Outcome *outcome, const TargetOutcome *target);
