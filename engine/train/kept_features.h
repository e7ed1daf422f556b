/*
 * Computes a frozen backbone's output once for each example, so that training runs only the layers after it.
 */
#pragma once

#include "engine/run/runner.h"

typedef struct KeptFeatures KeptFeatures;

/*
 * If the request's model has such a backbone, it changes the model and the dataset to those that start from
 * its output; else `*out` stays NULL. What memory does not hold goes to a file in `cache`.
 */
bool kept_features_open(RunnerRequest *request, const char *cache, bool skips_test, KeptFeatures **out,
                        Error *error);

/* Call before the first pass of the runner that was opened for that request, once it has its weights. */
bool kept_features_compute(KeptFeatures *kept, Runner *runner, Error *error); /* accepts NULL */

void kept_features_close(KeptFeatures *kept); /* after the runner; accepts NULL */
