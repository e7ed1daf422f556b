/* The job behind `trainer drift`. */
#pragma once

#include "engine/core/drift.h"
#include "engine/setup/setup.h"

typedef struct {
    const ModelFile *file;
    const Tree *data; /* in place of the file's `data` section, or NULL */
    const Tree *source;
    TextList ignored; /* columns to leave out of the report */
    Gates gates;
} DriftRequest;

typedef struct {
    DriftReport report; /* its columns are in falling order of PSI */
    Scores metrics;     /* the worst of each figure, then `unusable` and `rows` */
    Verdicts verdicts;
} Drift;

/* `setup` has only been begun. A rule that is not met is no failure here. */
bool drift_run(Setup *setup, const DriftRequest *request, Region *region, Drift *drift, Error *error);

/* Of the columns that a failed rule is about, those that break it themselves. */
TextList drift_culprits(Region *region, const Drift *drift, const Verdict *verdict);
