/*
 * Target statistics, for categories with `encode: target`: each class, and each pair of classes, stands for
 * the mean target and the count of the training rows that have it.
 *
 * A training row is encoded from the other nine tenths of the training rows, so that it never sees its own
 * target. Every other row is encoded from the totals that the preprocessor stores.
 */
#pragma once

#include "data/encoders/category.h"
#include "data/preprocess/plan.h"
#include "engine/core/transforms.h"

enum { MAX_PAIRED_COLUMNS = 12, MAX_PAIRS_KEPT = 1 << 16 };

/* Once the plan's features are fitted and described: fills in each one's TargetStatistics. */
bool statistics_fit(Plan *plan, Error *error);

/* Once they are applied: replaces each one's cells of classes by cells of statistics. */
bool statistics_apply(Plan *plan, bool has_training_rows, Error *error);

/* Reads a stored feature's totals once, for many small tables. Damaged ones are left to fail there. */
void statistics_index(const Feature *stored);

/* What a stored feature gives the rows that do not train. False if its totals are damaged. */
bool statistics_tabulate(Region *region, const Feature *feature, StatisticTables *tables);

/* statistics_rows.c: what both steps read of each row. */

/* A row's weight, and then `count` whole numbers: 0 or 1 for a class, and hundredths of a deviation for a
 * number. */
typedef struct {
    Cells *cells; /* float */
    int64_t count;
    TextList names;
} TargetValues;

/* For the rows of `data.train`. The targets have been applied; `user` is the feature to blame. */
bool target_values_measure(const Plan *plan, FeatureList targets, const Feature *user, TargetValues *values,
                           Error *error);

/* Adds a row of TargetValues to an entry of Totals. */
static inline void totals_add_row(double *entry, const float *row, int64_t count)
{
    entry[0] += row[0];
    for (int64_t i = 1; i <= count; i++)
        entry[i] += (double)row[0] * row[i];
}

/* Reads each row's class in one feature, or its pair of classes in two, as one number. */
typedef struct {
    Scan first, second;
} KeyScan;

KeyScan key_scan_start(Cells *classes, Cells *partner_classes); /* the second may be NULL */
int64_t key_scan_at(KeyScan *scan, int64_t row);                /* negative if a class is unseen */
void key_scan_finish(KeyScan *scan);
