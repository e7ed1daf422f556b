/* Runs a float model over some examples, and finds the levels for the input of each of its kernels. */
#pragma once

#include "engine/convert/int8/range.h"
#include "engine/convert/int8/subset.h"
#include "engine/run/runner.h"

/* A kernel that int8 can replace. */
typedef struct {
    const Parameter *kernel;
    const Parameter *bias; /* a dense or convolution node's, if it has one */
    Levels levels;
} Site;

typedef LIST(Site) Sites;

/* The memory that calibrating takes besides the runner. */
int64_t calibration_bytes(const Model *model);

/*
 * Adjusts a request for a runner on the CPU so that calibration can follow its ops. Sequences of varying
 * length go one at a time: all padding is then in the last rows, where it is easy to leave out.
 */
void calibration_prepare(Subset *subset, RunnerRequest *request);

/* The runner holds the model's weights, and reads the subset. */
bool calibration_run(Region *region, Runner *runner, const Model *model, Subset *subset, Split split,
                     Sites *sites, Error *error);
