/*
 * The background: a few made-up examples that stand for "no particular value" when an answer is explained.
 * Each column takes evenly spread values of its own, in an order of its own, so no example is a row of the
 * data.
 */
#pragma once

#include "engine/explain/examples.h"

enum { BACKGROUND_EXAMPLES = 16 };

/* However either ends, free the background. */
bool background_draw(HeldExamples *background, Dataset *dataset, Split split, Error *error);

/* From the bytes that a model file holds. It leaves the background empty if they do not fit the schema. */
bool background_unpack(HeldExamples *background, const Schema *schema, const void *bytes, int64_t count,
                       Error *error);

/* For a model file, from the training rows. There are none for sequences, or for inputs as large as images.
 */
bool background_pack(Region *region, Dataset *dataset, const void **bytes, int64_t *count, Error *error);
