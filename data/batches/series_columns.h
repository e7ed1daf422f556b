/* What a view keeps of the columns that it forecasts, besides their values. */
#pragma once

#include "data/preprocess/plan.h"

/* Where a feature stands in a plan. */
typedef struct {
    int64_t group, feature;
} FeaturePlace;

static inline Feature *feature_at(const Plan *plan, FeaturePlace place)
{
    return plan->groups.items[place.group].features.items[place.feature];
}

typedef struct {
    FeaturePlace target;
    /* Whose cells hold its values, gaps and all: the target's, or when predicting an input's, or none (-1).
     */
    FeaturePlace source;
    Cells *naive_errors; /* a float a row: see ForecastValue. NULL when predicting */
} SeriesColumn;

typedef struct {
    LIST(SeriesColumn) columns; /* in the order of the targets */
    Cells *names;               /* of the series, for the report; or NULL */
} SeriesColumns;

/* Makes the cells, unless the table is for predicting. */
void series_columns_measure(SeriesColumns *series, const Plan *plan);

/* That of the series which has this row; "" if the series have no names. */
bool series_columns_name(const SeriesColumns *series, int64_t row, Label *name, Error *error);
