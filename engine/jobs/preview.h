/* Reads examples as the model gets them: encoded, scaled and unshuffled. */
#pragma once

#include "engine/setup/setup.h"

/* Gets the headings first, then each example: its inputs, then its targets. Padding is NAN. */
typedef struct PreviewSink PreviewSink;
struct PreviewSink {
    bool (*headings)(PreviewSink *self, TextList names, Error *error);
    bool (*example)(PreviewSink *self, const double *values, int64_t count, Error *error);
};

/* Cuts the model and training down to the outputs and the loss, so that a mistake elsewhere stops no preview.
 */
Tree *preview_config(Region *region, const Tree *config);

/* `setup` has only been begun. */
bool preview_run(Setup *setup, const Settings *settings, Split split, int64_t rows, PreviewSink *sink,
                 Error *error);
