/* Finds the step from the distances between a series' rows, and a season from the autocorrelation. */
#include "data/survey/cadence.h"

#include "data/preprocess/times.h"
#include "engine/base/quantiles.h"

enum { SAMPLED = 1 << 14, LONGEST_SEASON = 400, SEASONS_SEEN = 3 };

static const double MONTH_SECONDS = 2629746, LEAST_CORRELATION = 0.3, HOURS_LEEWAY = 1.05 * HOUR_SECONDS;

typedef struct {
    Table *table;
    Times times;
    bool dated;
    NumberList distances, spans; /* samples: between neighbouring rows, and of whole series */
    double total_span;
} Measuring;

/* Without a column to order by, a row's place stands for its time. */
static double time_at(Measuring *measuring, int64_t row)
{
    double values[MAX_WINDOW_KEYS] = {(double)row};
    times_at(&measuring->times, row, values);
    return measuring->dated             ? times_step_instant(&measuring->times, values)
           : measuring->times.count > 1 ? (double)row
                                        : values[0];
}

static bool all_are_dates(Measuring *measuring)
{
    measuring->dated = measuring->times.count > 0;
    for (int64_t row = 0; measuring->dated && row < measuring->table->rows; row++)
        measuring->dated = (row_marks(measuring->table, row) & ROW_BAD) || !isnan(time_at(measuring, row));
    return measuring->dated;
}

static int64_t sample_series(Region *region, Measuring *measuring)
{
    Table *table = measuring->table;
    const int64_t one_in = divide_up(table->rows, SAMPLED) | 1;
    int64_t series = 0;
    double first = NAN, last = NAN;
    for (int64_t row = 0; row <= table->rows; row++) {
        if ((row == table->rows || (row_marks(table, row) & ROW_STARTS_SERIES)) && !isnan(first)) {
            if (series++ < SAMPLED)
                APPEND(region, measuring->spans, last - first);
            measuring->total_span += last - first;
            first = last = NAN;
        }
        if (row == table->rows || (row_marks(table, row) & (ROW_BAD | ROW_NO_TARGET)))
            continue;
        const double time = time_at(measuring, row);
        if (time > last && row % one_in == 0)
            APPEND(region, measuring->distances, time - last);
        first = isnan(first) ? time : first;
        last = time;
    }
    return series;
}

/* Clocks that change make a day an hour longer or shorter. */
static TimeStep step_of(double distance, bool dated)
{
    const double months = round(distance / MONTH_SECONDS), days = round(distance / DAY_SECONDS);
    if (!dated)
        return (TimeStep){STEP_NUMBER, strtod(format_float((float)distance).text, NULL)};
    if (months >= 1 && fabs(distance - months * MONTH_SECONDS) < 3 * DAY_SECONDS && days != 28)
        return (TimeStep){STEP_MONTHS, months};
    const bool whole_days = days >= 1 && fabs(distance - days * DAY_SECONDS) < HOURS_LEEWAY;
    return (TimeStep){STEP_SECONDS, whole_days ? days * DAY_SECONDS : fmax(1, round(distance))};
}

static double size_of(TimeStep step)
{
    return step.unit == STEP_MONTHS ? step.size * MONTH_SECONDS : step.size;
}

static bool fits_grid(NumberList distances, TimeStep step)
{
    bool fits = true;
    for (int64_t i = 0; i < distances.count; i++) {
        const double steps = distances.items[i] / size_of(step);
        fits &= round(steps) >= 1 && fabs(steps - round(steps)) < STEP_LEEWAY;
    }
    return fits;
}

/* The median distance or else, as where most steps have no row, the shortest. */
static TimeStep choose_step(NumberList distances, bool dated)
{
    numbers_sort(distances.items, distances.count);
    const double median = distances.items[distances.count / 2];
    const TimeStep usual = step_of(median, dated), shortest = step_of(distances.items[0], dated);
    if (fits_grid(distances, usual))
        return usual;
    const bool is_dense = median < 100 * size_of(shortest) && (!dated || size_of(shortest) > 1);
    return is_dense && fits_grid(distances, shortest) ? shortest : (TimeStep){0};
}

/* The first lag at which the first rows' changes resemble themselves nearly as well as at any. */
static int64_t find_season(Region *region, const Plan *plan, int64_t longest)
{
    Table *table = plan->table;
    const int64_t rows = min64(table->rows, SAMPLED);
    double *values = NEW_ARRAY(region, double, rows), correlations[LONGEST_SEASON + 1] = {0}, best = 0;
    cells_get(plan->features.items[plan->features.count - 1]->cells, 0, rows, values);
    for (int64_t row = rows - 1; row >= 0; row--) {
        const double change = row_marks(table, row) & ROW_STARTS_SERIES ? 0 : values[row] - values[row - 1];
        values[row] = (change > 0) - (change < 0); /* by its sign alone, so that all series count alike */
    }
    for (int64_t lag = 0; lag <= longest; lag++) {
        for (int64_t row = lag; row < rows; row++)
            correlations[lag] += values[row] * values[row - lag] / (double)(rows - lag);
        best = lag > 1 ? fmax(best, correlations[lag]) : 0;
    }
    bool has_fallen = false;
    for (int64_t lag = 1; best > LEAST_CORRELATION * correlations[0] && lag < longest; lag++) {
        if (has_fallen && correlations[lag] > 0.8 * best && correlations[lag] >= correlations[lag + 1])
            return lag;
        has_fallen |= correlations[lag] < 0;
    }
    return 1;
}

bool cadence_measure(Plan *plan, Cadence *cadence, Error *error)
{
    Measuring measuring = {plan->table};
    TRY(times_read(plan, &measuring.times, error));
    Region scratch = {0};
    measuring.times.packs_weeks = !all_are_dates(&measuring);
    const bool timed = measuring.dated || all_are_dates(&measuring) || measuring.times.count == 1;
    *cadence = (Cadence){.series = sample_series(&scratch, &measuring), .season = 1};
    times_release(&measuring.times);
    if (measuring.distances.count > 0) {
        const TimeStep step = choose_step(measuring.distances, measuring.dated);
        const double size =
            step.unit ? size_of(step) : measuring.distances.items[measuring.distances.count / 2];
        numbers_sort(measuring.spans.items, measuring.spans.count);
        cadence->step = timed ? step : (TimeStep){0};
        cadence->irregular = !step.unit;
        cadence->usual_steps = llround(measuring.spans.items[measuring.spans.count / 2] / size) + 1;
        cadence->all_steps = llround(measuring.total_span / size) + cadence->series;
        cadence->season =
            step.unit && measuring.dated
                ? time_step_season(step)
                : find_season(&scratch, plan, min64(LONGEST_SEASON, cadence->usual_steps / SEASONS_SEEN));
    }
    region_free(&scratch);
    return true;
}
