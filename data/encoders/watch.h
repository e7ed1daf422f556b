/* Watches the files that cells name, such as images, as each source watches its own. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/sources/files.h"

void feature_watch_file(Feature *feature, const char *path, const Stamp *stamp);

/* Fails with STATUS_DATA if one of them has changed since. */
bool feature_verify_files(const Feature *feature, Error *error);
