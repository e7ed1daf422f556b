/* What the option tables say of a place in a config, for edits that are made before it is read. */
#pragma once

#include "engine/base/options.h"

/* A zeroed Guide knows nothing, and its place is edited as a plain tree. */
typedef struct {
    const Option *options;    /* the keys of a mapping here */
    const Kind *const *kinds; /* of the value here, or else of each of its children */
    const char *fallback;     /* the kind that holds when none is written */
    bool by_column;           /* the children are encoders, whatever their keys look like */
    bool typed;               /* an encoder: it may also be written {type: kind, options...} */
} Guide;

Guide guide_child(Guide guide, const char *key); /* `key` is NULL for the item of a list */

/* The kind that `tree` names, in any spelling, or NULL. */
const Kind *guide_kind(Guide guide, const Tree *tree);

/* Respells a `tree` that names `kind` so that its options are a mapping, and returns that mapping. */
Tree *guide_open_kind(Region *region, Guide guide, const Kind *kind, Tree *tree);
