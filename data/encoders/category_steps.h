/* What the files of the `category` encoder share. */
#pragma once

#include "data/encoders/category.h"

typedef enum { ENCODE_ONE_HOT, ENCODE_INDEX, ENCODE_TARGET } CategoryEncoding;

enum { ABSENT = -1 }; /* the code of a gap, and the class of a value that has none */

typedef struct {
    ColumnOptions common;
    CategoryEncoding encode;
    bool pairs;
    const Tree *map;
    int64_t max_classes;
    const char *positive, *threshold;
} CategoryOptions;

typedef struct {
    TextList classes;
    int64_t first_index;
    TargetStatistics statistics;
} CategoryLearned;

/* Until `apply`, the cells are codes of `values`. */
typedef struct {
    Dictionary *values;
    const char *gap_word;
} CategoryState;

static inline const CategoryOptions *category_options(const Feature *feature)
{
    return feature->choice.spec;
}

static inline CategoryState *category_state(const Feature *feature)
{
    return feature->state;
}

/* category_cells.c */
bool category_prepare(Feature *feature, Error *error);

/* category_fit.c */
bool category_fit(Feature *feature, Error *error);

/* category_apply.c */
void category_index(Feature *stored);
bool category_apply(Feature *feature, Error *error);
