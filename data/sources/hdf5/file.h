/* What the files of the HDF5 source share: a file, its datasets, and the columns in them. */
#pragma once

#include "data/sources/files.h"
#include "data/sources/hdf5/packing.h"
#include "data/sources/hdf5/times.h"

typedef struct {
    const char *path;
    Stamp stamp;
} WatchedFile;

/* A dataset that a virtual one draws on for rows first..end - 1. */
typedef struct {
    const char *file, *dataset;
    int64_t first, end;
    hid_t held; /* or 0 */
} VirtualSource;

/* The chunks that lie across one row. All must stay unpacked, or reading in order unpacks each many times. */
typedef struct {
    int64_t rows, bytes;
    int64_t slots;        /* in HDF5's chunk cache, so that no two collide */
    int64_t unpack_bytes; /* the most that is held at once, the filters' buffers included */
} Band;

typedef struct {
    const char *path;
    const char *refusal;
    int64_t row_bytes; /* as stored */
    bool reversed;     /* the rows run along the last axis, and a cell's axes backwards */
    bool has_pointers; /* values of varying length or of an unknown kind, so that rows cannot be copied as
                          bytes */
    bool is_plain;     /* one run of bytes in the file */
    bool raw_files_beside;
    Band band;
    LIST(VirtualSource) sources;

    hid_t id;    /* 0 while it is closed */
    Buffer slab; /* the stored rows that were last read for a column of records */
    int64_t slab_first, slab_count;
    int64_t held_sources;
} Hdf5Dataset;

/* A dataset, one member of a compound one, or one value in each row of either. */
typedef struct {
    Hdf5Dataset *dataset;
    TextList members; /* from the outermost compound inwards */
    bool is_element;
    int64_t element;
    const Packing *packing; /* or NULL */
    /* How it is spelt, if not as it is stored: */
    const TimeScale *times;
    const TextList *classes; /* by code; a negative code is a gap */
    const char *gap;         /* the string that stands for none */
} Hdf5Column;

typedef struct {
    SourceFile base;
    Region *region;
    const char *path;
    LIST(WatchedFile) watched; /* this file, and then those that it leads to */
    Dictionary watched_paths;
    hid_t file; /* negative while it rests */
    LIST(Hdf5Dataset *) datasets;
    bool is_isolated; /* as in its SourceContext */
} Hdf5File;

typedef LIST(SourceColumn) SourceColumnList;

/* open.c */
hid_t hdf5_open_path(const char *path, Error *error);
bool hdf5_wake(Hdf5File *file, Error *error);
void hdf5_rest(SourceFile *self);
bool hdf5_verify(SourceFile *self, Error *error);

/* Returns the path as it is kept. */
const char *hdf5_watch(Hdf5File *file, const char *path);

/* Where HDF5 finds a file that `parent` names, with the folders of an environment variable; or NULL. */
const char *hdf5_locate(Region *region, const char *parent, const char *name, const char *variable);

/* A group or dataset, through any links. On failure, `why` says why if given: NULL where there is no such
 * name. */
hid_t hdf5_open_object(Hdf5File *file, hid_t parent, const char *path, const char **why);

/* Opens the dataset, and the sources that these rows of it come from. */
bool hdf5_open_rows(Hdf5File *file, Hdf5Dataset *dataset, int64_t first, int64_t count, Error *error);
void hdf5_close_dataset(Hdf5Dataset *dataset);

/* storage.c: fills in how the dataset is stored, and returns why its bytes cannot be had, or NULL. */
const char *hdf5_inspect_storage(Hdf5File *file, hid_t id, Hdf5Dataset *dataset);

/* read.c */
void hdf5_connect_readers(Hdf5File *file);

/* The text of at most `rows` of a column's first cells. */
bool hdf5_read_labels(Hdf5File *file, const SourceColumn *source_column, int64_t rows, TextList *labels,
                      Error *error);

/* columns.c: appends a dataset's columns. The members of one that is `alone` go by their own names. */
void hdf5_list_columns(Hdf5File *file, const char *path, bool alone, bool reversed,
                       PreprocessingVersion version, SourceColumnList *source_columns);

/* Turns a column of numbers into one that is spelt as dates. */
void hdf5_read_as_times(Hdf5File *file, SourceColumn *source_column, TimeScale times);
