/* The files that a SOURCE stands for, once its lists, mappings and patterns are expanded. */
#pragma once

#include "data/parse/slice.h"
#include "engine/base/options.h"

/* What is known of a path before a reader opens it. */
typedef struct {
    const Tree *written; /* the path or pattern that it came from */
    const char *path;
    const char *inside;   /* what followed the colon of "file:/group" or "file:name", or NULL */
    int64_t named_length; /* of the path's start that the SOURCE spells out, before a pattern or a folder's
                             files */
    bool is_folder;
    bool is_query; /* the written text is one, and the path is empty */
    bool is_part;  /* of a folder of Parquet files */
    bool is_entry; /* it stands for one column in a mapping of names to files */
    Slice head;    /* the first bytes of a regular file */
} Location;

typedef LIST(Location) LocationList;

/* Appends them in the SOURCE's order. It goes on past a path that is missing, and fails with the first such.
 */
bool locations_find(Region *region, const Tree *source, LocationList *locations, Error *error);

/* Whether a SOURCE's text is SQL. A file of that name comes first. */
bool location_is_query(Region *region, const Tree *written);

/* For a file with several `parts`, such as tables, of which `wanted` (or NULL) names none. */
bool location_fail_to_choose(const char *path, const char *noun, const char *wanted, TextList parts,
                             Error *error);
