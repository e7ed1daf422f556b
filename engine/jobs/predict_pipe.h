/* Answers the rows of standard input as they arrive. */
#pragma once

#include "engine/jobs/predict.h"
#include "engine/predict/answer_rows.h"

/* Whether the rows come from a pipe or a terminal, and their answers go to `outlet`. */
bool predict_is_piped(const PredictRequest *request);

/*
 * `*whole` turns true if the input must be read whole instead, as the model or the format may require, or if
 * it has ended already. Standard input then still has all of it, and the setup is as it was.
 */
bool predict_pipe(const Setup *setup, const PredictRequest *request, TextSink sink, PredictCounts *counts,
                  bool *whole, Error *error);
