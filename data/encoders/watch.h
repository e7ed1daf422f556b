/* Watches the files that cells name, such as images, as each source watches its own. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/sources/files.h"

/* Returns the place from which feature_watched_path gives the path back. */
int64_t feature_watch_file(Feature *feature, const char *path, const Stamp *stamp);

const char *feature_watched_path(Region *region, const Feature *feature, int64_t place, Error *error);

/* Fails with STATUS_DATA if one of them has changed since. */
bool feature_verify_files(const Feature *feature, Error *error);
