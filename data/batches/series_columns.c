/* Works out the naive forecast's error so far at each row, and lists the series' names. */
#include "data/batches/series_columns.h"

#include <stdio.h>

#include "data/batches/window_inputs.h"

typedef struct {
    int64_t first_row;
    Label name;
} SeriesName;

static double value_at(Table *table, Scan *values, int64_t row)
{
    return row_marks(table, row) & ROW_BAD ? NAN : SCAN_GET(values, double, row);
}

/* Each row's figure takes in no later row. Until a season has passed, it goes by the step before. */
static Cells *measure_naive_errors(Table *table, Cells *cells, int64_t season)
{
    Scan values = {cells}, errors = {cells_new_unset(&table->storage, sizeof(float), table->rows)};
    double *last_season = allocate((size_t)season * sizeof *last_season), previous = NAN;
    struct {
        double total, count;
    } sums[2] = {0}; /* by season, and by step */
    for (int64_t row = 0, position = 0; row < table->rows; row++, position++) {
        if (row_marks(table, row) & ROW_STARTS_SERIES) {
            position = 0;
            memset(sums, 0, sizeof sums);
        }
        const double value = value_at(table, &values, row);
        double *lagged = &last_season[position % season];
        const double misses[2] = {position < season ? NAN : value - *lagged,
                                  position ? value - previous : NAN};
        for (int i = 0; i < 2; i++) {
            sums[i].total += isnan(misses[i]) ? 0 : fabs(misses[i]);
            sums[i].count += !isnan(misses[i]);
        }
        const int used = sums[0].count == 0;
        SCAN_SET(&errors, float, row, (float)(sums[used].total / fmax(sums[used].count, 1)));
        previous = *lagged = value;
    }
    free(last_season);
    scan_finish(&values);
    scan_finish(&errors);
    return errors.cells;
}

static Cells *list_names(const Plan *plan)
{
    Table *table = plan->table;
    Cells *names = cells_new(&table->storage, sizeof(SeriesName), 0);
    for (int64_t row = 0; row < table->rows; row++) {
        if (!(row_marks(table, row) & ROW_STARTS_SERIES))
            continue;
        SeriesName series = {row};
        for (int64_t i = 0; i < plan->series.count; i++) {
            TextScan cells = text_scan_start(plan->series.items[i]);
            const size_t length = strlen(series.name.text);
            snprintf(series.name.text + length, sizeof series.name.text - length, "%s%s", i ? ", " : "",
                     slice_excerpt(text_scan_at(&cells, row)).text);
            text_scan_finish(&cells);
        }
        cells_append(names, 1, &series);
    }
    return names;
}

void series_columns_measure(SeriesColumns *series, const Plan *plan)
{
    if (plan->table->predicting || series->columns.count == 0)
        return;
    for (int64_t i = 0; i < series->columns.count; i++) {
        SeriesColumn *column = &series->columns.items[i];
        const Feature *target = feature_at(plan, column->target);
        column->naive_errors = measure_naive_errors(plan->table, target->cells, plan_forecast_season(plan));
    }
    series->names = plan->series.count ? list_names(plan) : NULL;
}

bool series_columns_name(const SeriesColumns *series, int64_t row, Label *name, Error *error)
{
    *name = (Label){0};
    for (int64_t low = 0, high = series->names ? series->names->count : 0; low < high;) {
        const int64_t middle = (low + high) / 2;
        SeriesName found;
        TRY(cells_read(series->names, middle, 1, &found, error));
        if (found.first_row <= row) {
            *name = found.name;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return true;
}
