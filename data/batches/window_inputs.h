/*
 * Decides what a forecast's inputs hold. An input is *composed* if it is more than a run of encoded rows: it
 * reaches into the horizon, or holds the past of a normalized target. window_writer.c then fills it.
 */
#pragma once

#include "data/batches/series_columns.h"

/* What the past of a normalized target becomes at each row. Only `normalize: seasonal` has the last two. */
enum { CHANNEL_VALUE, CHANNEL_CHANGE, CHANNEL_RESIDUAL, CHANNELS };

/* What it becomes at each step of the input `ahead`. */
enum { OUTLOOK_BASE, OUTLOOK_RESIDUAL, OUTLOOK_LEVEL, OUTLOOK_NOISE, OUTLOOK_OBSERVED, OUTLOOKS };

/* Of the naive forecast, or 0 if cursors give no ForecastValue. */
int64_t plan_forecast_season(const Plan *plan);

/* Once the encoders are applied: gives a view's groups features of their own, and lists the series' columns.
 */
bool window_inputs_compose(Plan *plan, SeriesColumns *series, Error *error);

/* Once a group's features are joined in its field. */
bool group_complete_field(const Plan *plan, Group *group, Error *error);

static inline bool group_is_composed(const Group *group)
{
    return group->rows_before + group->rows_ahead > 0;
}

/* One that has both past and future rows ends in a column that is 1 in the future ones. */
static inline bool group_flags_horizon(const Group *group)
{
    return group->rows_before > 0 && group->rows_ahead > 0;
}

static inline bool group_needs_writer(const Group *group)
{
    return group_is_composed(group) || group->field.forecast;
}
