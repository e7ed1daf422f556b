/* Between a window's own units, in which a model of a normalized target works, and the field's. */
#pragma once

#include "engine/losses/objective.h"

/* In units. A root this near to 0 is 0, so that a count which is often 0 can be forecast as exactly that. */
#define SMALLEST_ROOT 0.2f

/* What an exported model takes of each ForecastValue, as the inputs TARGET_base and TARGET_unit. */
enum { WINDOW_BASE, WINDOW_UNIT, WINDOW_UNITS };
extern const char *const window_unit_names[WINDOW_UNITS];

/* Turns the model's values into the field's encoding. A row has `levels` values for each of its columns. */
void forecast_decode(const Field *target, const ForecastValue *forecast, int64_t rows, int64_t levels,
                     float *values);

/* What an error of the encoded value is multiplied by in the loss: it counts in naive errors of its series.
 */
double forecast_loss_factor(const Field *target, int64_t column, const ForecastValue *forecast);

/* A step counts only if all its columns have a target. */
static inline bool forecast_has_targets(const ForecastValue *row, int64_t width)
{
    bool all = true;
    for (int64_t column = 0; column < width; column++)
        all &= !isnan(row[column].actual);
    return all;
}
