/* A few sentences that a decoder writes, beside the true ones. */
#pragma once

#include "engine/run/runner.h"

typedef struct {
    int field;          /* of the target */
    const char *source; /* NULL unless an input is text */
    const char *reference, *written;
} Translation;

typedef LIST(Translation) Translations;

/* Of the split's first examples, for each target of text. No other rank takes part. */
bool translations_sample(Region *region, const RunnerRequest *request, Runner *runner, Split split,
                         Translations *translations, Error *error);
