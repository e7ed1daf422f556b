/* Tallies the latest rows that a model was asked about, to compare them with its training rows. */
#pragma once

#include "engine/core/drift.h"

/* A report covers at least the first, once there have been that many, and up to a quarter more. */
enum { RECENT_ROWS = 10000 };

typedef struct RecentRows RecentRows;

/* The arguments are those of drift_profile_read. */
RecentRows *recent_rows_open(const Tree *profile, PreprocessorList preprocessors, Error *error);
void recent_rows_close(RecentRows *recent); /* accepts NULL */

/* These two are for any thread. */
void recent_rows_add(RecentRows *recent, const Table *table, int64_t rows);
DriftReport recent_rows_report(RecentRows *recent, Region *region);
