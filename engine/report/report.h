/* report.html: one page on a run, which needs no other file and runs no script. */
#pragma once

#include "engine/explain/importance.h"
#include "engine/report/report_data.h"
#include "engine/report/summary.h"
#include "engine/report/translations.h"
#include "engine/train/train.h"

typedef struct {
    const char *name;
    const Summary *summary;
    const Error *error; /* NULL if the run succeeded */
    const Training *training;
    const Model *model;
    const Dataset *dataset;
    const TrainResult *trained;
    int ranks;
    const ReportData *report_data; /* or NULL */
    Translations translations;
    Explanation explanation; /* zeroed if there is none */
} Report;

/* The learning curves come from the history.csv in the summary's run. */
bool report_write(const Report *report, Text *page, Error *error);
