/* What sources need of the file system. */
#pragma once

#include "engine/base/options.h"

/* Tells a file from a later version of it. */
typedef struct {
    int64_t bytes, inode, seconds, nanoseconds;
} Stamp;

/* A STATUS_DATA error from errno. */
bool file_fail(const char *path, Error *error);
bool file_fail_as_changed(const char *path, Error *error);

bool stamp_take(const char *path, Stamp *stamp, Error *error);
bool stamp_check(const char *path, const Stamp *stamp, Error *error);

/* Reads exactly these bytes; a file that ends before them has changed. */
bool file_read_at(int file, const char *path, void *out, int64_t length, int64_t offset, Error *error);

const char *path_folder(Region *region, const char *path);
const char *path_within(Region *region, const char *folder, const char *path);
bool path_has_ending(const char *path, const char *ending); /* in any letter case */
/* The paths that match, in natural order; none if the pattern is itself the name of a file. */
TextList pattern_expand(Region *region, const char *pattern);

/* Orders runs of digits by value, so that frame2 comes before frame10. */
void names_sort_naturally(TextList names);

/* The names in a folder that are not hidden, in natural order. */
bool folder_list(Region *region, const char *path, TextList *names, Error *error);
