/* Writes what a model file predicts for every row of a source. */
#pragma once

#include "engine/predict/csv_writer.h"
#include "engine/setup/setup.h"

typedef struct {
    const ModelFile *file;
    const Tree *source;
    const Tree *data; /* a `data` section to use instead of the model's, or NULL */
    TextList keep;
    bool last_window;
    double threshold; /* NAN: the model's own */
    bool verbatim;
    bool explains; /* adds why.base and why.COLUMN */

    /* A file, which appears whole or not at all and whose ending gives its format; NULL for `outlet`. */
    const char *path;
    const char *format; /* "csv", "tsv", "jsonl" or NULL */
    Outlet outlet;
} PredictRequest;

typedef struct {
    int64_t rows, unusable;
} PredictCounts;

void predict_set_threshold(Model *model, double threshold); /* NAN leaves its own */

/* `setup` has only been begun. */
bool predict_run(Setup *setup, const PredictRequest *request, PredictCounts *counts, Error *error);
