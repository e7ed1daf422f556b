/* Files that appear whole or not at all: written beside their place, synced, then renamed. */
#pragma once

#include "engine/base/options.h"

typedef struct {
    char *path;      /* where it goes, symbolic links followed */
    char *temporary; /* where it is being written; a library may write there instead of `descriptor` */
    int descriptor;
    int mode;    /* of the file that it replaces, or 0 */
    bool direct; /* the path is a device or a pipe, which is written to and never replaced */
} AtomicFile;

/*
 * After it succeeds, end with commit or abandon. A missing folder is STATUS_USAGE, the rest STATUS_RESOURCE.
 * It removes what killed writers left in the folder. A file that is replaced hands on its owner, group, mode
 * and access list, as far as this user may set them.
 */
bool atomic_file_begin(AtomicFile *file, const char *path, Error *error);
bool atomic_file_write(AtomicFile *file, const void *bytes, size_t count, Error *error); /* unbuffered */

/* Syncs the file, renames it and syncs its folder. Whether or not it succeeds, no temporary is left. */
bool atomic_file_commit(AtomicFile *file, Error *error);
void atomic_file_abandon(AtomicFile *file); /* accepts a zeroed or finished one */

/* Begin, write and commit in one. */
bool atomic_file_save(const char *path, const void *bytes, size_t count, Error *error);

/*
 * Puts a copy in the place of whatever has that name, a link too. The rename is its last step, so failure
 * means that nothing changed; follow it with folder_sync.
 */
bool atomic_file_replace(const char *path, const char *source, Error *error);

/* Makes the folder's entries durable. */
bool folder_sync(const char *folder, Error *error);

/* Makes a folder and those above it, durably, and appends those that were new to `made`. */
bool folders_make(Region *region, const char *path, TextList *made, Error *error);

/* Writes all the bytes or fails with errno set. */
bool file_write_fully(int descriptor, const void *bytes, size_t count);

/* The error for a failed write: "cannot write PATH: No space left on device; ...". Returns false. */
bool file_fail_to_write(Error *error, const char *path, int number);

/* Fails as writing `path` would at its start, but writes nothing: for use before long work. */
bool atomic_file_probe(const char *path, Error *error);
