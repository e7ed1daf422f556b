/* Picks what the report shows of a model that reads images: some masks, or its most confident mistakes. */
#pragma once

#include "engine/core/team.h"
#include "engine/metrics/scorer.h"

enum { MOST_MASKS = 6, MOST_MISTAKES = 12, PICTURE_SIDE = 96 };

typedef struct {
    Dataset *dataset;
    int64_t example, truth, given;
    double confidence; /* the probability of the class that was given */
} Mistake;

typedef struct {
    const Objective *objective;
    Dataset *dataset; /* with folds, the first one's */
    Split split;
    int image; /* the input that is one, or -1 */

    /* Every `stride`-th example's masks, of at most PICTURE_SIDE pixels a side. */
    int64_t mask_count, stride, height, width;
    NumberList masks; /* sums, as in ReportData: see picture_data_pixel */

    Mistake mistakes[MOST_MISTAKES]; /* from the most confident */
    int mistake_count;
} PictureData;

/* NULL if the objective has nothing of the kind to show. */
PictureData *picture_data_new(Region *region, const Objective *objective, Dataset *dataset, Split split);
void picture_data_add(PictureData *data, const Outcome *outcome, const TargetOutcome *target);
bool picture_data_pool_mistakes(PictureData *data, Team *team, Error *error);

/* The true class, which may be NO_CLASS, or the predicted one. */
int picture_data_pixel(const PictureData *data, int64_t mask, int64_t pixel, bool predicted);

/* Of an image or a mask as the report shows it. */
Shape picture_size(Shape size);
