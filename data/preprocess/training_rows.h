/*
 * Recognises, in later data, the rows that a model trained on. A score on those flatters it. The model file
 * keeps hashes of an even sample of them, which costs the same whatever the size of the table.
 */
#pragma once

#include "data/preprocess/plan.h"

/* Both need the columns as they were read. */
TrainingRows training_rows_sample(const Plan *plan);

/* Estimates what share of each held-out split is among plan->training_rows; NAN where that cannot be told. */
void training_rows_seek(const Plan *plan, double shares[SPLIT_COUNT]);
