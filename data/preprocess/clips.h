/* Tells from their paths which images are frames of one clip, and so must not be split up. */
#pragma once

#include "data/table/table.h"

/* What the rows of a group share: a column's value, or a part of an image's path. */
typedef enum { GROUP_BY_VALUE, GROUP_BY_FOLDER, GROUP_BY_PREFIX, GROUP_BY_FILE } GroupBy;

extern const char *const group_by_words[];

/* The part of a cell that the rows of a group share. */
Slice group_key(Slice cell, GroupBy by);

/* How the first rows' paths fall into clips; GROUP_BY_VALUE if they seem not to. `target` may be NULL. */
GroupBy clips_find(const Column *paths, const Column *target, int64_t rows);
