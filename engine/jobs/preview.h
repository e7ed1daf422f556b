/* Reads examples as the model gets them: encoded, scaled and unshuffled. */
#pragma once

#include "engine/setup/setup.h"

/* Hears the headings first, then each example: its inputs, then its targets. Padding is NAN. */
typedef struct PreviewSink PreviewSink;
struct PreviewSink {
    bool (*headings)(PreviewSink *self, TextList names, Error *error);
    bool (*example)(PreviewSink *self, const double *values, int64_t count, Error *error);
};

/*
 * The config without what a preview does not need: of the model and training, all but the outputs and loss.
 */
Tree *preview_config(Region *region, const Tree *config);

/* `setup` has only been begun. */
bool preview_run(Setup *setup, const Settings *settings, Split split, int64_t rows, PreviewSink *sink,
                 Error *error);
