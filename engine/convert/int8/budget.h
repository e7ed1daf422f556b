/* The `quantize` section of a config: how to calibrate, and how much worse an int8 model may score. */
#pragma once

#include "engine/base/options.h"

typedef struct {
    double amount;
    bool relative; /* a share of the float model's score; else in the metric's own units */
} Tolerance;

typedef struct {
    int64_t calibration_rows, max_trials;
    const char *metric; /* NULL for the model's own */
    Tolerance tolerance;
    TextList keep_float;

    /* As in the config, so that errors can point into it. */
    const Tree *section, *written_tolerance;
} Budget;

extern const Option budget_options[];

bool budget_read(Region *region, const Tree *section, Budget *budget, Error *error);

/* Reads `relative: 0.01` or `absolute: 0.5`. A bare 0.01, or 1%, is relative. */
bool tolerance_read(Region *region, const Tree *tree, Tolerance *tolerance, Error *error);
Tree *tolerance_write(Region *region, Tolerance tolerance);

/* By how much a score may get worse. */
double tolerance_allowance(Tolerance tolerance, double score);
