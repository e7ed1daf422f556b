/* What encoders that give classes share: the names and order of classes, and the options of a two-class
 * target. */
#pragma once

#include "data/encoders/encoder.h"

typedef struct {
    const char *name;
    int64_t count; /* in the training rows */
    double value;  /* when sorted by value */
} Tally;

/* The name under which 3, 3.0 and 3,0 are one class. False for text, and for codes such as 007. */
bool class_number_name(Slice text, DecimalMark mark, Label *name);

/* Ties go to the name that sorts first. */
void tallies_sort_by_count(Tally *tallies, int64_t count);

/* By value if all are numbers, else bytewise. */
void tallies_sort_by_name(Tally *tallies, int64_t count);

#define THRESHOLD_OPTION(Struct)                                                               \
    OPTION(Struct, threshold, TEXT,                                                            \
           "of a two-class target: the probability from which to answer positive, or best_f1", \
           .fallback = "0.5")

bool threshold_check(const Choice *choice, const char *threshold, Error *error);

/* Makes the feature a class target. */
void describe_class_target(Feature *feature, TextList classes, const char *threshold);

/* The class of a value that its source stores as a boolean, however training spelt it; else -1. */
int32_t class_find_boolean(const Dictionary *classes, const Column *column, Slice text);
