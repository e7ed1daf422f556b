/* The examples of each split. One is known by its anchor: its row, or the last input row of its window. */
#pragma once

#include "data/preprocess/plan.h"

typedef struct {
    Cells *anchors[SPLIT_COUNT]; /* int64_t, rising; ~row for one that cannot be predicted */
    int64_t first_row[SPLIT_COUNT], last_row[SPLIT_COUNT];
    int64_t dropped;
    int64_t length; /* the rows of an input up to its anchor; the naive forecast may look back further */
    int64_t before, after; /* the rows around its anchor that an example reads */
    Cells *positions;      /* int64_t: each row's place in its series; only where it is needed */
} Examples;

static inline int64_t anchor_row(int64_t anchor)
{
    return anchor < 0 ? ~anchor : anchor;
}

bool examples_list(const Plan *plan, bool last_window, Examples *examples, Error *error);

/* Over the training examples of a class target. */
const int64_t *group_count_classes(const Group *group, const Examples *examples);
