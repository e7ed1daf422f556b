/* What timeline.c works with to find how a table's rows form series. */
#pragma once

#include "data/survey/parts.h"

/* series_keys.c */
bool may_name_series(const Survey *survey, const Profile *column);

/*
 * If `order` does not repeat, or does not within the series that some columns tell apart, makes these the
 * survey's. Such series must average more than `fewest_rows`.
 */
bool survey_try_order(Region *region, Survey *survey, ProfileList order, int64_t fewest_rows);

/* counters.c: a count that starts again, as the flights of one engine after another do. */
typedef struct {
    int64_t restarts;
    bool ragged; /* the stretches differ in length by more than months do */
} Counting;

/* No restarts unless it is such a count. */
Counting profile_counting(const Profile *column);

/* A column that has a value of its own for each stretch of the count, or NULL. */
Profile *survey_name_stretches(const Survey *survey, const Profile *counter);
