/* What the files of the `mask` encoder share. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/images/mask_pixels.h"

enum { MAX_MASK_CLASSES = 256, MAX_MASK_VALUES = 1024 };

typedef enum { BY_AUTO, BY_NUMBER, BY_COLOUR } MaskReading;

typedef struct {
    ColumnOptions common;
    IntegerList size;
    const Tree *classes;
    TextList ignore;
    MaskReading by;
    int64_t threshold;
} MaskOptions;

/* A key is one of these plus a value, and says which shades it stands for. */
#define KEY_GREY 0                    /* those of this grey value */
#define KEY_NUMBER ((int64_t)1 << 32) /* those too, and those at this place of a palette */
#define KEY_COLOUR ((int64_t)2 << 32) /* those of this colour */

typedef struct {
    int64_t height, width;
    TextList names;
    IntegerList numbers, colours; /* as in a Field */
    IntegerList keys, classes;    /* a shade has the class, or NO_CLASS, of the first key that it matches */
} MaskLearned;

/* One row's mask. A row that has none has no shades. */
typedef struct {
    uint16_t count;
    uint16_t shades[MOST_SHADES]; /* indices into MaskState.shades */
    uint8_t pixels[];             /* indices into those */
} MaskCell;

typedef struct {
    LIST(ShadeCount) shades; /* of all the table's files */
    const int32_t *classes;  /* by shade, from `apply` on */
} MaskState;

/* mask_loader.c */
bool mask_prepare(Feature *feature, Error *error);

/* mask_values.c */
bool mask_key_read(const char *text, int64_t *key); /* 255, #ff0000, #ff000080 or transparent */
bool mask_key_matches(int64_t key, Shade shade);
Label mask_key_spell(int64_t key);
Label shade_spell(Shade shade);
bool mask_values_check(const Choice *choice, Error *error);
bool mask_guesses_void(const MaskOptions *options); /* whether `ignore` is auto */

/* One value or a list of them. */
static inline int64_t mask_value_count(const Tree *values)
{
    return tree_is(values, TREE_LIST) ? tree_count(values) : 1;
}

static inline const Tree *mask_value_at(const Tree *values, int64_t index)
{
    return tree_is(values, TREE_LIST) ? tree_item(values, index) : values;
}

enum { UNKNOWN_SHADE = -2 };

int32_t mask_class_of(const MaskLearned *learned, Shade shade); /* or NO_CLASS, or UNKNOWN_SHADE */

/* mask_classes.c */
bool mask_fit(Feature *feature, Error *error);
