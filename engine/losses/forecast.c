/* Undoes a window's normalization. */
#include "engine/losses/forecast.h"

const char *const window_unit_names[WINDOW_UNITS] = {"base", "unit"};

void forecast_decode(const Field *target, const ForecastValue *forecast, int64_t rows, int64_t levels,
                     float *values)
{
    const int64_t width = shape_last(target->shape);
    for (int64_t column = 0; column < width; column++) {
        const double factor = 1 / target_scale(target, column);
        for (int64_t i = 0; i < rows * levels; i++) {
            const ForecastValue *own = &forecast[(levels > 1 ? i / levels : i) * width + column];
            float *value = &values[i * width + column];
            const double plain = own->base + (double)own->unit * *value;
            const double squared = plain < SMALLEST_ROOT * own->unit ? 0 : plain * plain;
            *value = (float)((target->rooted ? squared : plain) * factor);
        }
    }
}

double forecast_loss_factor(const Field *target, int64_t column, const ForecastValue *forecast)
{
    const double unit = forecast->unit * (target->rooted ? 2 * fabsf(forecast->base) + forecast->unit : 1);
    return target_scale(target, column) / (forecast->naive_error > 0 ? forecast->naive_error : unit);
}
