/*
 * For each class, or pair of classes: how many training rows have it, and the sums of their targets. A row
 * counts by its weight. Without weights all are whole numbers, and so exact and short as text.
 */
#pragma once

#include "data/table/dictionary.h"

enum { MAX_TARGET_VALUES = 32 };

/* A mean is drawn towards that of all rows, as if this many typical rows were added to its class. */
enum { PRIOR_ROWS = 5 };

/* Start with {.values = n}. Entries are numbered in the order in which their keys first come. */
typedef struct {
    int64_t values; /* sums an entry */
    Dictionary keys;
    Buffer entries; /* double: the count, then the sums */
} Totals;

static inline double *totals_entry(const Totals *totals, int32_t entry)
{
    return (double *)totals->entries.bytes + entry * (1 + totals->values);
}

int64_t totals_key(const Totals *totals, int32_t entry);
int32_t totals_find(const Totals *totals, int64_t key); /* -1 if absent */
double *totals_include(Totals *totals, int64_t key);    /* its entry, zeroed if it is new */

/* Drops the rarest entries, those of one count together, until at most `limit` are left. */
void totals_keep_commonest(Totals *totals, int64_t limit);

/* "key count sum ... key count sum ...": a model file's tree would take ten times the memory as a list. */
const char *totals_write(Region *region, const Totals *totals);
bool totals_read(const char *text, Totals *totals); /* false if it is malformed */

void totals_free(Totals *totals);
