/*
 * What the report shows of a model's predictions, gathered as a split is scored, in a fixed amount of memory.
 */
#pragma once

#include "engine/core/team.h"
#include "engine/metrics/scorer.h"
#include "engine/model/model.h"
#include "engine/report/forecast_data.h"
#include "engine/report/picture_data.h"

enum {
    MOST_CLASSES = 16,  /* with more, the rarest in training share the last place */
    MOST_CURVES = 10,   /* with more classes, none has a ROC curve */
    SCORE_BINS = 1024,  /* rising, and even in the logarithm of the odds */
    MOST_PANELS = 8,    /* columns of a target */
    PANEL_POINTS = 512, /* in a scatter plot, or in a forecast */
};

typedef struct {
    double shown; /* 1, or 0 for a place that no example has filled */
    double actual, predicted;
} Pair;

typedef double ScoreCounts[2][SCORE_BINS]; /* of the other classes' examples, then of the class's own */

typedef struct {
    const Objective *objective;

    /* Classes. A place is a row and a column of the confusion matrix. */
    TextList names;     /* of the places */
    int64_t own_places; /* those that hold one class each */
    int *places;        /* by class */
    double *confusion;  /* by the true place, then the answered one */
    int curve_count;    /* 1 for the positive of two classes, else one a class or none */
    ScoreCounts *curves;
    PictureData *pictures; /* or NULL */

    /* Numbers, in the user's units. A panel is a named column, or all of an array. */
    int panel_count;
    Pair *scatter;  /* by panel, PANEL_POINTS each: a sample from all over the split */
    Pair *forecast; /* likewise, or NULL: the steps of some windows that end with the split's last */
    /* Of the forecast: `steps` of each window are shown, and the windows start `horizon` examples apart. */
    int64_t windows, horizon, steps;
    ForecastData *series; /* takes the place of `forecast` if the window has a season; or NULL */
} TargetReportData;

/* All but the pictures' mistakes is a sum, so ranks pool theirs by adding it, and the batches may be of any
 * size. */
typedef struct {
    Split split;
    const Dataset *dataset; /* with folds, the first one's */
    int64_t examples;
    LIST(TargetReportData) targets; /* by objective */
    LIST(NumberList) sums;
} ReportData;

double score_bin_probability(int bin); /* in its middle */

ReportData *report_data_new(Region *region, const Model *model, Dataset *dataset, Split split, Error *error);

/* An OutcomeSink for outcomes with targets. */
bool report_data_add(void *data, const Outcome *outcome, Error *error);

/* Every rank calls it. The first rank then has the sums of all. */
bool report_data_pool(ReportData *data, Team *team, Error *error);
