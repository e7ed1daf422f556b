/* Tells holes in a series from the nights, weekends and seasons in which it never has rows. */
#include "data/preprocess/holes.h"

#include <stdlib.h>

#include "data/parse/date.h"
#include "data/preprocess/times.h"

enum { HOUR = 3600, DAY = 86400, MONTH = 2629746, YEAR = 12 * MONTH };
enum { SAMPLED_STEPS = 255, IDLE_RATIO = 20 };

/* Steps within this factor of each other are alike, as months of 28 and 31 days are. */
static const double LEEWAY = 1.5;

/* The share of alike steps in a regular series. A count cannot show its weekends, so it needs more. */
static const double REGULAR_DATES = 0.7, REGULAR_COUNT = 0.95;

enum { DAILY, WEEKLY, YEARLY, CYCLES };

static const struct {
    int slots;
    double slot_seconds;
    double least_span;   /* of the data, to tell a rest from a hole */
    double longest_rest; /* the week's is that of a stock exchange at the Chinese New Year */
} cycles[CYCLES] = {{24, HOUR, DAY, DAY}, {7, DAY, 0, 11 * DAY}, {12, MONTH, 2.0 * YEAR, YEAR}};

typedef struct {
    Table *table;
    Scan times;
    bool dated;
    bool counted; /* the two below, which a series with even steps never needs */
    double span;
    int busy_slots[CYCLES]; /* the hours, weekdays and months that usually have rows */
} Search;

static double time_at(Search *search, int64_t row)
{
    return SCAN_GET(&search->times, double, row);
}

static void count_busy_slots(Search *search)
{
    int64_t counts[CYCLES][24] = {0};
    double least = INFINITY, most = -INFINITY;
    for (int64_t row = 0; row < search->table->rows; row++) {
        double time = time_at(search, row);
        if (isnan(time))
            continue;
        Calendar at = date_calendar(time);
        counts[DAILY][at.hour]++;
        counts[WEEKLY][at.weekday]++;
        counts[YEARLY][at.month - 1]++;
        least = time < least ? time : least;
        most = time > most ? time : most;
    }
    search->counted = true;
    search->span = most - least;
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        int64_t busiest = 0;
        for (int slot = 0; slot < cycles[cycle].slots; slot++)
            busiest = max64(busiest, counts[cycle][slot]);
        for (int slot = 0; slot < cycles[cycle].slots; slot++)
            search->busy_slots[cycle] += counts[cycle][slot] * IDLE_RATIO > busiest;
    }
}

static int compare_steps(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median of the first steps; NAN if the series has none, or is irregular. */
static double usual_step(Search *search, int64_t first, int64_t end)
{
    double sample[SAMPLED_STEPS];
    int count = 0;
    for (int64_t row = first + 1; row < end && count < SAMPLED_STEPS; row++) {
        double step = -time_at(search, row - 1);
        step += time_at(search, row);
        if (step > 0)
            sample[count++] = step;
    }
    if (count == 0)
        return NAN;
    qsort(sample, (size_t)count, sizeof *sample, compare_steps);
    double usual = sample[(count - 1) / 2];
    int alike = 0;
    for (int i = 0; i < count; i++)
        alike += sample[i] <= usual * LEEWAY && sample[i] * LEEWAY >= usual;
    bool regular =
        search->dated ? alike >= REGULAR_DATES * count : alike >= REGULAR_COUNT * count && usual == 1;
    return regular ? usual : NAN;
}

/* The longest step that is no hole. A series rests in a cycle if it leaves slots idle that its step would
 * fill. */
static double longest_step(Search *search, double usual)
{
    double longest = usual * LEEWAY;
    if (search->dated && !search->counted)
        count_busy_slots(search);
    for (int cycle = 0; search->dated && cycle < CYCLES; cycle++) {
        double spanned = fmin(cycles[cycle].slots, floor(search->span / cycles[cycle].slot_seconds));
        double filled = search->busy_slots[cycle] * fmax(1, round(usual / cycles[cycle].slot_seconds));
        if (search->span >= cycles[cycle].least_span && filled < spanned)
            longest = fmax(longest, cycles[cycle].longest_rest);
    }
    return longest;
}

static void mark_series(Search *search, int64_t first, int64_t end)
{
    const double usual = usual_step(search, first, end);
    double previous = NAN;
    for (int64_t row = first; !isnan(usual) && row < end; row++) {
        double time = time_at(search, row), step = time - previous;
        if (step > usual * LEEWAY && step > longest_step(search, usual) &&
            !(search->dated && step == usual + HOUR && clocks_may_change(time - HOUR)))
            row_mark(search->table, row, ROW_AFTER_HOLE);
        previous = time;
    }
}

void holes_mark(Table *table, Cells *times, bool dated)
{
    Search search = {table, {times}, dated};
    for (int64_t first = 0, end; first < table->rows; first = end) {
        end = series_end(table, first, table->rows);
        mark_series(&search, first, end);
    }
    scan_finish(&search.times);
}
