/* A Dataset of made-up examples: each is a row that takes some of the user's columns from another, its donor.
 */
#pragma once

#include "engine/explain/examples.h"

typedef struct {
    int64_t row, donor;
    const int64_t *columns; /* those that come from the donor */
    int64_t count;
} Mix;

typedef struct Mixing Mixing;

/* Says what each example of a pass is made of, for each member. A loader thread may call it. */
struct Mixing {
    Mix (*mix)(const Mixing *self, int64_t member, int64_t example);
};

typedef struct {
    Dataset dataset; /* it has only what a runner's passes need, and the same examples in every split */
    int64_t member;
    ColumnSpans *spans; /* by column; empty where this member does not read it */
    HeldExamples rows, background;
    const Mixing *mixing;
} Mixer;

/* Donors are the background's examples if it has any, and else the other rows. */
Mixer mixer_of(const Dataset *view, int64_t member);
void mixer_prepare_pass(Mixer *mixer, const Mixing *mixing, int64_t examples);
