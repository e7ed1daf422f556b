/* The container of model files and checkpoints: an HDF5 file of arrays and trees, each with a checksum. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/store/atomic_file.h"

/* A file has the lowest version that can hold it, so that older releases read all that they can. */
enum { FORMAT_FIRST = 1, FORMAT_WITH_MEMBERS = 2, FORMAT_VERSION = FORMAT_WITH_MEMBERS };

/* Keeps HDF5 from printing on this thread, and its exit handler from crashing after a failed write. */
void archive_prepare_library(void);

/* Of an entry's bytes. It covers the name too, so that swapped entries are noticed. */
uint64_t archive_checksum(const char *name, const void *bytes, int64_t count);

/* The first failure sticks, and archive_commit reports it. The same entries give the same bytes. */
typedef struct {
    AtomicFile file;
    int64_t handle;
    int failure; /* an errno */
} ArchiveWriter;

bool archive_create(ArchiveWriter *writer, const char *path, int version, Error *error);
void archive_put_bytes(ArchiveWriter *writer, const char *name, const void *bytes, int64_t count);
void archive_put_tree(ArchiveWriter *writer, const char *name, const Tree *tree);

/*
 * As GROUP/LAYER/NAME, every parameter that lies within the first `bytes` of a block laid out like weights.
 */
void archive_put_block(ArchiveWriter *writer, const char *group, const Graph *graph, const void *block,
                       int64_t bytes);

/* One of the two ends a writer. */
bool archive_commit(ArchiveWriter *writer, Error *error);
void archive_abandon(ArchiveWriter *writer);

/* Reading opens no other file and loads no plugin. What is wrong with the file is STATUS_DATA. */
typedef struct {
    const char *path; /* must outlive it */
    int64_t handle;
    bool foreign; /* an HDF5 file that we did not write, and so has no checksums */
} Archive;

bool archive_open(Archive *archive, const char *path, Error *error);
void archive_close(Archive *archive); /* accepts a zeroed one */

/* Turns STATUS_USAGE into STATUS_DATA: a bad option in an archive is the file's fault. Returns false. */
bool archive_blame(Error *error);

bool archive_has(const Archive *archive, const char *name);

void *archive_read_bytes(const Archive *archive, const char *name, int64_t *count,
                         Error *error); /* free it */
Tree *archive_read_tree(const Archive *archive, const char *name, Region *region, Error *error);

/* Reads GROUP/PATH, as WeightSource.read does. */
bool archive_read_parameter(const Archive *archive, const char *group, const Parameter *parameter, void *out,
                            bool *found, Error *error);

/* The inverse of archive_put_block. With no block it only checks names, shapes and types. */
bool archive_read_block(const Archive *archive, const char *group, const Graph *graph, void *block,
                        int64_t bytes, Error *error);
