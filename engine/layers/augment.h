/* What the augmentation layers share. */
#pragma once

#include "engine/layers/layer.h"

extern const char *const fill_mode_names[];

#define FILL_MODE_OPTION(Struct)                                                                        \
    OPTION(Struct, fill_mode, WORD, "what comes in at the edges; constant is 0", .fallback = "reflect", \
           .words = fill_mode_names)

/* Both refuse what they cannot take. A range is [low, high], or one number that stands for [-it, it]. */
bool check_image(Builder *b, const Value *in);
bool read_range(Builder *b, const char *key, NumberList written, Between *range);
