/* The files that a SOURCE stands for, once its lists, mappings and patterns are expanded. */
#pragma once

#include "data/parse/slice.h"
#include "engine/base/tree.h"

/* What is known of a path before a reader opens it. */
typedef struct {
    const Tree *written; /* the path or pattern that it came from */
    const char *path;
    const char *inside; /* what followed the colon of "file:/inside", or NULL */
    bool is_folder;
    bool is_entry; /* it stands for one column in a mapping of names to files */
    Slice head;    /* the first bytes of a regular file */
} Location;

typedef LIST(Location) LocationList;

/* Appends them in the SOURCE's order. It goes on past a path that is missing, and fails with the first such.
 */
bool locations_find(Region *region, const Tree *source, LocationList *locations, Error *error);
