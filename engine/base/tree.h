/* The value tree: what YAML and JSON become, with the place in the file that each value came from. */
#pragma once

#include "engine/base/memory.h"

typedef struct {
    const char *file;   /* or the flag that gave the value; NULL for a value that we made */
    const char *folder; /* what a path written here is relative to; NULL for the working directory */
    int line, column;   /* from 1; 0 when there is none */
} Place;

typedef enum { TREE_NULL, TREE_SCALAR, TREE_LIST, TREE_MAP } TreeKind;

typedef struct Tree Tree;
struct Tree {
    TreeKind kind;
    const char *text; /* a scalar's spelling; its reader decides on its type */
    bool quoted;      /* it is written out and compared as text, whatever it looks like */
    Place place;
    const char *key; /* within a map */
    Place key_place;
    LIST(Tree *) children; /* in the order written */
};

Tree *tree_new(Region *region, TreeKind kind);
Tree *tree_new_text(Region *region, const char *text);
Tree *tree_new_plain(Region *region, const char *spelling); /* as if written without quotes */
Tree *tree_new_integer(Region *region, int64_t value);
Tree *tree_new_number(Region *region, double value); /* reads back exactly; .nan and .inf too */
Tree *tree_new_flag(Region *region, bool value);
Tree *tree_copy(Region *region, const Tree *tree); /* deep, places included */

/* Both take ownership of `child` and return it. tree_set replaces a child with the same key. */
Tree *tree_append(Region *region, Tree *list, Tree *child);
Tree *tree_set(Region *region, Tree *map, const char *key, Tree *child);
void tree_remove(Tree *map, const char *key);

/* These accept NULL and trees of another kind, and then find nothing, so that look-ups can be chained. */
Tree *tree_get(const Tree *map, const char *key);
Tree *tree_item(const Tree *tree, int64_t index);
const char *tree_text(const Tree *tree); /* NULL unless a scalar */

static inline int64_t tree_count(const Tree *tree)
{
    return tree ? tree->children.count : 0;
}

/* NULL counts as TREE_NULL. */
static inline bool tree_is(const Tree *tree, TreeKind kind)
{
    return tree ? tree->kind == kind : kind == TREE_NULL;
}

/* YAML 1.2 scalars. False unless the scalar spells that type, in quotes or not. 1e3 is an integer too. */
bool tree_integer(const Tree *tree, int64_t *value);
bool tree_number(const Tree *tree, double *value);
bool tree_flag(const Tree *tree, bool *value);

/* A scalar as a path that opens from the working directory. */
const char *tree_path(Region *region, const Tree *tree);

/* Equal values: the order of keys, places and the spelling of numbers do not count. */
bool tree_equal(const Tree *a, const Tree *b);

/* A STATUS_USAGE error that starts with "file:line:column: ". */
void error_set_at(Error *error, Place place, const char *format, ...) PRINTF_LIKE(3);
#define fail_at(error, ...) (error_set_at(error, __VA_ARGS__), false)
