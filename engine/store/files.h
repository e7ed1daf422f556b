/* Small conveniences over paths and files. */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/text.h"

const char *path_in(Region *region, const char *folder, const char *name);
bool path_exists(const char *path);
bool path_same_file(const char *a, const char *b); /* one regular file under both names; either may be NULL */
bool path_names_descriptor(int descriptor, const char *path); /* the open file still has this name */
bool path_is_link(const char *path);

/* Appends a small file to `text`. One that is not there is empty. */
bool file_read_if_present(const char *path, Text *text, Error *error);

/* Reads all the bytes, or fails with errno set: to 0 if the file ends before them. */
bool file_read_fully(int descriptor, int64_t offset, int64_t bytes, void *out);

/* Whether both can be read and hold the same bytes. */
bool files_equal(const char *path, const char *other_path);

/* A hash of as much of it as can be read. */
uint64_t file_digest(const char *path);
