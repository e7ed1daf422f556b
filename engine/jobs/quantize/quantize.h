/* Makes an int8 model that scores within a budget of the float one. */
#pragma once

#include "engine/convert/int8/decision.h"
#include "engine/setup/setup.h"

typedef struct {
    const ModelFile *file;
    const Tree *source; /* to calibrate and tune on; NULL for the model's training and validation splits */
    const Tree *data;   /* a `data` section to use instead of the model's, or NULL */
    Budget budget;
    uint64_t seed; /* picks the calibration rows */
    const char *path;
} QuantizeRequest;

typedef struct {
    Scores scores;
    int64_t weight_bytes;
    int64_t file_bytes;         /* 0 if there is no file */
    double examples_per_second; /* in prediction; 0 if not timed */
} Figures;

/* It lives in the region given to quantize_run. */
typedef struct {
    LayerDecisions decisions; /* empty if the job failed before it had judged the layers */
    const char *metric;
    Tolerance tolerance;
    const char *tuned_on; /* "validation", "train" or "data" */
    int64_t calibration_rows, tuning_rows, trials;
    const char *device;
    int threads;
    Figures before, after; /* when the budget is missed, `after` and `decisions` are of the nearest miss */
} QuantizeReport;

/* `setup` has only been begun. A missed budget, or nothing to quantize, is STATUS_REJECTED and no file. */
bool quantize_run(Setup *setup, const QuantizeRequest *request, Region *region, QuantizeReport *report,
                  Error *error);

extern const char *const layer_treatment_names[]; /* by LayerTreatment */

/* Sets the report's keys in `result`, as --json prints them. */
void quantize_report_write(Region *region, const QuantizeReport *report, Tree *result);
