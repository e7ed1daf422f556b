/* Small models that between them use every layer, loss and option that shapes a gradient. */
#pragma once

#include "engine/base/base.h"

extern const char *const toy_models[]; /* configs for toy_build; ends with NULL */

/* Likewise, but each uses some weight twice. */
extern const char *const toy_sharing_models[];
