/* The model that a folder stands for: an output directory's published one, or the one that a run delivered.
 */
#pragma once

#include "engine/base/memory.h"

const char *model_in_folder(Region *region, const char *folder, Error *error);
