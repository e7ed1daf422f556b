/*
 * Compares rows with those that a model trained on, a column at a time. data/ defines the functions, and
 * docs/drift.md the figures.
 *
 *   DriftProfile  what the training rows were like. It is read-only, so threads may share it
 *   DriftTally    counts of later rows, in memory that does not grow with them. It serves one thread at a
 * time
 *
 * To follow recent rows, keep a ring of tallies: add to the newest, clear the oldest, and merge all for a
 * report.
 */
#pragma once

#include "engine/core/dataset.h"

typedef struct DriftProfile DriftProfile;
typedef struct DriftTally DriftTally;

/*
 * From a Dataset.profile, for a model with these preprocessors. Both must outlive the result. It fails with
 * STATUS_DATA if the tree is damaged, or NULL, as that of an imported or older model is.
 */
DriftProfile *drift_profile_read(const Tree *tree, PreprocessorList preprocessors, Error *error);
void drift_profile_close(DriftProfile *profile); /* after its tallies; accepts NULL */

DriftTally *drift_tally_open(const DriftProfile *profile);
void drift_tally_close(DriftTally *tally); /* accepts NULL */

/*
 * Counts every row of a table that was opened for DATA_PREDICT with the profile's preprocessors. Call it
 * before dataset_view_alone, which uses the cells up; other views do not matter. It fails only if a spill
 * file does.
 */
bool drift_tally_add(DriftTally *tally, const Table *table, Error *error);

void drift_tally_merge(DriftTally *tally, const DriftTally *other); /* of the same profile */
void drift_tally_clear(DriftTally *tally);

/* All but the first are shares, from 0 to 1. */
typedef enum {
    DRIFT_PSI,          /* the population stability index; 0 where chance alone could explain it */
    DRIFT_MISSING,      /* rows with no value */
    DRIFT_UNSEEN,       /* rows with a new class or a cell of the wrong type; of text, words */
    DRIFT_OUT_OF_RANGE, /* rows beyond the least and the most of training */
    DRIFT_MISSING_RISE, /* how far `missing` exceeds that of training */
    DRIFT_FIGURES
} DriftFigure;

extern const char *const drift_figure_names[DRIFT_FIGURES];

typedef struct {
    const char *name;
    double figures[DRIFT_FIGURES];
    double raw_psi, chance_psi; /* as measured, and the most that samples of these sizes give by chance */
    const char *compared;       /* values, classes, length, mean, steps or gaps */
    const char *detail;         /* for people: the largest change, or why only gaps are compared; or NULL */
} ColumnDrift;

typedef struct {
    int64_t rows;
    double unusable; /* the share of them that can get no prediction */
    LIST(ColumnDrift) columns;
} DriftReport;

/* With no rows, every figure is 0. */
DriftReport drift_tally_report(Region *region, const DriftTally *tally);
