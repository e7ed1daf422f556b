/* Classes that are lists of tags, such as red;big. */
#pragma once

#include "engine/base/options.h"

/* One of them that has several tags, if the classes are such lists; else NULL. */
const char *find_tag_list(TextList classes);
