/* What other stages need to know of a feature whose encoder is `category`. */
#pragma once

#include "data/encoders/encoder.h"

enum { MAX_SEPARATE_INDICES = 1 << 24 }; /* a float holds each of them exactly */

TextList category_classes(const Feature *feature);
const Tree *category_map(const Feature *feature); /* or NULL */

/* Trims a cell and renames it by the map, whose keys are `renamed`. False if it is a gap. */
bool category_rename(const Feature *feature, const Dictionary *renamed, Slice *cell);

/* By its text, or else by the number or the boolean that it spells; -1 if it is no class. */
int32_t category_find_class(const Dictionary *classes, const Column *column, Slice value);

/* category_transform.c: the encoder's `transform`, less any target statistics. */
const char *category_transform(const Feature *feature, ColumnTransform *transform);

/* Of a table's feature, until a lone view applies it: what its cells are codes of. A gap's code is negative.
 */
const Dictionary *category_values(const Feature *feature);

/* With `encode: index`, that of the first class. It can be set once the feature is described. */
int64_t category_first_index(const Feature *feature);
void category_set_first_index(Feature *feature, int64_t index);

/* What `encode: target` has learned: see data/preprocess/statistics.h. */
typedef struct {
    TextList targets;                /* a name for each value whose mean is taken */
    TextList partners;               /* the earlier columns with which this one forms pairs */
    TextList totals;                 /* as totals.h writes them: the column's own, then those of each pair */
    const struct Statistic *indexed; /* the same as statistics_index has read them, or NULL */
} TargetStatistics;

/*
 * NULL unless the feature is a category with `encode: target`. Once that is applied, its cells are its
 * classes, with one more for a gap and -1 for an unseen value.
 */
TargetStatistics *category_statistics(const Feature *feature);
bool category_forms_pairs(const Feature *feature);

/* A word such as NA that only the usual list made a gap of, and that may be a class; or NULL. */
const char *category_gap_word(const Feature *feature);
