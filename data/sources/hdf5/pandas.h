/* The two layouts in which pandas stores a data frame or a series: "fixed" and "table". */
#pragma once

#include "data/sources/hdf5/file.h"

bool pandas_is_frame(Hdf5File *file, const char *group);

/* Given the columns of the group's datasets, puts the frame's own in front. The others are left only by name.
 */
bool pandas_arrange(Hdf5File *file, const char *group, SourceColumnList *source_columns, Error *error);
