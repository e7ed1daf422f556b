/* The members of a job, each with its view of data that was read once. Most jobs have one. */
#pragma once

#include "engine/predict/member.h"

typedef struct {
    MemberList members;
    DatasetList views;
    Table *table; /* NULL for a lone view, which has its own */
} Ensemble;

/* Those that the model consists of. A backtest's earlier folds only serve to score it. */
Ensemble ensemble_delivered(const Ensemble *ensemble);

/*
 * Opens a view for each of the request's folds, or else for each member of `stored`, whose preprocessing is
 * then used. With no `stored`, it is fitted. The members have no models yet. However it ends, close it.
 */
bool ensemble_open(Region *region, Ensemble *ensemble, const DataRequest *request, const ModelFile *stored,
                   Error *error);
void ensemble_close(Ensemble *ensemble); /* accepts a zeroed one */

int64_t ensemble_data_bytes(const Ensemble *ensemble);
