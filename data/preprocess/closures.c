/* Tells a series' regular closures from its chance gaps. */
#include "data/preprocess/closures.h"

#include "data/parse/time_step.h"

enum { FEWEST_CYCLES = 3 };

/* Of the steps that are not closed. A series with more gaps may have missed a weekday by chance. */
static const double LEAST_SHARE_PRESENT = 0.8;

Closures closures_new(Region *region, const RowWindow *window)
{
    const TimeStep step = window->step;
    const bool weekly =
        step.unit == STEP_SECONDS && step.size < WEEK_SECONDS && fmod(WEEK_SECONDS, step.size) == 0;
    const int64_t cycle = weekly ? (int64_t)(WEEK_SECONDS / step.size) : max64(window_season(window), 1);
    return (Closures){cycle, NEW_ARRAY(region, bool, cycle)};
}

void closures_start_series(Closures *closures)
{
    memset(closures->open, 0, (size_t)closures->cycle * sizeof(bool));
    *closures = (Closures){closures->cycle, closures->open};
}

void closures_add_row(Closures *closures, int64_t steps, bool has_value)
{
    closures->steps += steps;
    bool *open = &closures->open[closures->steps % closures->cycle];
    closures->with_value += has_value;
    closures->open_phases += has_value && !*open;
    *open |= has_value;
}

bool closures_include(const Closures *closures, int64_t step)
{
    const double cycles = (double)closures->steps / (double)closures->cycle;
    return cycles >= FEWEST_CYCLES && !closures->open[(closures->steps + step) % closures->cycle] &&
           (double)closures->with_value >= LEAST_SHARE_PRESENT * cycles * (double)closures->open_phases;
}
