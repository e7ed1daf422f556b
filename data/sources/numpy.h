/* One array of NumPy's, for the reader of .npz archives. */
#pragma once

#include "data/sources/source.h"

/* A file of one column, which is refused if the array cannot be read. The caller closes it. */
SourceFile *numpy_member_new(const char *path, const char *member, const SourceContext *context,
                             Error *error);
