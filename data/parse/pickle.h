/* Python's pickle protocol 0, in which pandas describes a frame. It is only parsed: nothing is run. */
#pragma once

#include "engine/base/memory.h"

typedef enum {
    PICKLED_NONE,
    PICKLED_ATOM, /* a string, or a number as it was written */
    PICKLED_LIST, /* also a tuple, and a dictionary as key, value, key... */
    PICKLED_CALL, /* `text` names a class or function, and `items` are its arguments */
} PickledKind;

typedef struct Pickled {
    PickledKind kind;
    const char *text;
    LIST(struct Pickled *) items;
} Pickled;

/* NULL if the text is NULL or no such pickle. Objects may be shared, and may contain themselves. */
const Pickled *pickle_parse(Region *region, const char *text);

/* These accept NULL, and give it for what is not there. */
const Pickled *pickled_item(const Pickled *list, int64_t index);
const Pickled *pickled_get(const Pickled *dictionary, const char *key);
const char *pickled_atom(const Pickled *value);
