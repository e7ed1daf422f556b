/* Profiles the training rows: chooses each column's bins, and counts the rows in them. */
#include "data/encoders/category.h"
#include "data/preprocess/drift.h"
#include "data/preprocess/timing.h"
#include "engine/base/quantiles.h"
#include "engine/core/random.h"

enum { COUNTED_ROWS = 32768, COUNTED_ARRAYS = 1024, SORTED_VALUES = 4096, RUNS_AT_ONCE = 512 };
enum { ENOUGH_ROWS = 100 }; /* to tell ids from values that merely have not repeated yet */
enum { MOST_LISTED_SERIES = 10000 };

static const double EARLIEST_UNIX_TIME = 1e9, EARLIEST_YEAR = 1900, LATEST_YEAR = 2100;

typedef struct {
    const Plan *plan;
    int64_t rows;    /* of data.train */
    int64_t trained; /* those of them that count */
    bool marks_count[UINT8_MAX + 1];
    int64_t step;
    Buffer drawn;  /* int64_t: one row of each `step`, where it counts */
    Buffer sample; /* of one column's readings */
} Measuring;

/* A row that `fill: drop` leaves out still shows how common gaps are. */
static bool count_as_trained(const Table *table, int marks, bool trains_on_validation)
{
    const Split split = marks & ROW_SPLIT;
    return !(marks & marks_against_training(table) & ~(ROW_SPLIT | ROW_INCOMPLETE)) &&
           (split == SPLIT_TRAIN || (split == SPLIT_VALIDATION && trains_on_validation));
}

static inline bool row_counts(const Measuring *m, int64_t row)
{
    return m->marks_count[row_marks(m->plan->table, row)];
}

/* One of each `step`, by a hash: every n-th row might always fall on the same hour or weekday. */
static int64_t draw_from(int64_t first, int64_t step, int64_t count)
{
    return first + (int64_t)(random_mix(0, (uint64_t)first) % (uint64_t)min64(step, count - first));
}

static void draw_rows(Measuring *m, int64_t step)
{
    m->step = step;
    m->drawn.length = 0;
    for (int64_t first = 0; first < m->rows; first += step) {
        const int64_t row = step > 1 ? draw_from(first, step, m->rows) : first;
        if (row_counts(m, row))
            BUFFER_PUSH(&m->drawn, int64_t, row);
    }
}

static void draw_sample(Measuring *m, ProbeScan *scan)
{
    const int64_t step = divide_up(m->trained, scan->measure == MEASURE_MEAN ? COUNTED_ARRAYS : COUNTED_ROWS);
    if (step != m->step)
        draw_rows(m, step);
    const int64_t *rows = (const int64_t *)m->drawn.bytes, count = BUFFER_COUNT(&m->drawn, int64_t);
    double *sample = buffer_resize(&m->sample, count * (int64_t)sizeof(double));
    for (int64_t i = 0; i < count; i++)
        sample[i] = probe_scan_at(scan, rows[i]);
}

static void widen_range(double range[2], double reading)
{
    range[0] = reading < range[0] ? reading : range[0];
    range[1] = reading > range[1] ? reading : range[1];
}

typedef struct {
    const Measuring *m;
    const Cells *values;
    double ranges[RUNS_AT_ONCE][2];
} Ranging;

/* Only the rare value beyond the range so far has its row's marks looked at. */
static void find_range_of_run(void *context, int64_t first, int64_t count)
{
    Ranging *ranging = context;
    double room[RUN_ROWS], range[2] = {INFINITY, -INFINITY};
    uint8_t marks[RUN_ROWS];
    const double *values = cells_view(ranging->values, first, count, room);
    cells_get(ranging->m->plan->table->marks.cells, first, count, marks);
    for (int64_t i = 0; i < count; i++)
        if ((values[i] < range[0] || values[i] > range[1]) && ranging->m->marks_count[marks[i]])
            widen_range(range, values[i]);
    memcpy(ranging->ranges[first / RUN_ROWS % RUNS_AT_ONCE], range, sizeof range);
}

static void widen_to_numbers(const Measuring *m, const Cells *values, double range[2])
{
    Ranging ranging = {m, values};
    for (int64_t first = 0, count; first < m->rows; first += count) {
        count = min64((int64_t)RUNS_AT_ONCE * RUN_ROWS, m->rows - first);
        table_for_runs(m->plan->table, first, count, find_range_of_run, &ranging);
        for (int64_t run = 0; run < divide_up(count, RUN_ROWS); run++) {
            const double *found = ranging.ranges[run];
            range[0] = found[0] < range[0] ? found[0] : range[0];
            range[1] = found[1] > range[1] ? found[1] : range[1];
        }
    }
}

/* Of all rows, except for arrays and images, which would take too long to read. */
static void find_range(const Measuring *m, ProbeScan *scan, Binning *binning)
{
    double range[2] = {INFINITY, -INFINITY};
    const int64_t sampled = BUFFER_COUNT(&m->sample, double);
    for (int64_t i = 0; i < sampled; i++)
        widen_range(range, ((const double *)m->sample.bytes)[i]);
    if (sampled < m->trained && scan->measure == MEASURE_VALUE)
        widen_to_numbers(m, scan->probe.column->cells, range);
    else if (sampled < m->trained && scan->measure != MEASURE_MEAN)
        for (int64_t row = 0; row < m->rows; row++)
            if (row_counts(m, row))
                widen_range(range, probe_scan_at(scan, row));
    binning->least = reading_as_float(range[0]);
    binning->most = reading_as_float(range[1]);
}

/* Up to SORTED_VALUES of the sample's, in the order of their rows. */
static int64_t thin_sample(const Measuring *m, double *values)
{
    const double *sample = (const double *)m->sample.bytes;
    const int64_t sampled = BUFFER_COUNT(&m->sample, double);
    int64_t present = 0, seen = 0, kept = 0;
    for (int64_t i = 0; i < sampled; i++)
        present += isfinite(sample[i]) != 0;
    const int64_t step = divide_up(present, SORTED_VALUES);
    for (int64_t i = 0; i < sampled; i++)
        if (isfinite(sample[i]) && kept * step < present && seen++ == draw_from(kept * step, step, present))
            values[kept++] = sample[i];
    return kept;
}

/*
 * Whole numbers that never repeat and either rise or fill their range are ids; those that never fall may be
 * years or Unix times. A table that is merely sorted by an amount has ties. It sorts the values.
 */
static Movement sort_and_judge(const Measuring *m, double *values, int64_t count)
{
    bool whole = count >= ENOUGH_ROWS, falls = false, repeats = false;
    for (int64_t i = 0; i < count; i++) {
        whole &= values[i] == floor(values[i]);
        falls |= i > 0 && values[i] < values[i - 1];
    }
    numbers_sort(values, count);
    for (int64_t i = 1; i < count; i++)
        repeats |= values[i] == values[i - 1];
    if (!whole || values[0] == values[count - 1])
        return MOVES_NOT;
    if (!falls &&
        (values[0] >= EARLIEST_UNIX_TIME || (values[0] >= EARLIEST_YEAR && values[count - 1] <= LATEST_YEAR)))
        return MOVES_AS_TIME;
    return !repeats && (!falls || values[count - 1] - values[0] < 2 * (double)m->rows) ? MOVES_AS_COUNTER
                                                                                       : MOVES_NOT;
}

/* A value that a tenth of the rows have gets a bin of its own, or a move to just below it would not show. */
static void choose_edges(Binning *binning, const double *sorted, int64_t count)
{
    for (int decile = 1; count > 0 && decile <= DECILES; decile++) {
        const float edge = reading_as_float(sorted[(decile * count - 1) / 10]);
        if (binning->edge_count > 0 && edge == binning->edges[binning->edge_count - 1])
            continue;
        int64_t equal = 0;
        for (int64_t i = 0; i < count; i++)
            equal += reading_as_float(sorted[i]) == edge;
        binning->edges[binning->edge_count++] = edge;
        if (10 * equal >= count)
            binning->edges[binning->edge_count++] = edge;
    }
}

static void measure_amounts(Measuring *m, ProbeScan *scan, Binning *binning, ColumnCounts *counts)
{
    double values[SORTED_VALUES];
    draw_sample(m, scan);
    const int64_t count = thin_sample(m, values);
    const Movement movement = sort_and_judge(m, values, count);
    if (!binning->movement && binning->measure == MEASURE_VALUE)
        binning->movement = movement;
    if (!binning->movement && count > 0) {
        choose_edges(binning, values, count);
        find_range(m, scan, binning);
    }
    for (int64_t i = 0; i < BUFFER_COUNT(&m->sample, double); i++)
        counts_add(counts, binning, ((const double *)m->sample.bytes)[i]);
}

/* The commonest; ties go to the first in the file. */
static void name_classes(Region *region, Probe probe, const int64_t *rows, int32_t values, Binning *binning)
{
    int32_t commonest[NAMED_CLASSES + 1], count = 0;
    for (int32_t code = 0; code < values; code++) {
        int32_t at = count;
        for (; at > 0 && rows[commonest[at - 1]] < rows[code]; at--)
            commonest[at] = commonest[at - 1];
        commonest[at] = code;
        count += count < NAMED_CLASSES && rows[code] > 0;
    }
    for (int32_t i = 0; i < count; i++) {
        Label room;
        const Slice name =
            probe_class_name(probe, dictionary_text(category_values(probe.feature), commonest[i]), &room);
        if (binning_place_class(binning, name) >= binning->classes.count)
            APPEND(region, binning->classes, region_text(region, name.bytes));
    }
}

/* The share of rows that are alone in their class is about that of new rows which will have a new one. */
static void measure_classes(const Measuring *m, ProbeScan *scan, Binning *binning, ColumnCounts *counts)
{
    const int32_t values = category_values(scan->probe.feature)->count;
    int64_t *rows = allocate((size_t)values * sizeof *rows), lone = 0;
    for (int64_t first = 0; first < m->rows; first += RUN_ROWS) {
        const int64_t count = min64(RUN_ROWS, m->rows - first);
        const int32_t *codes = scan_run(&scan->cells, first, count);
        const uint8_t *marks = scan_run(&scan->marks, first, count);
        for (int64_t i = 0; i < count; i++)
            *(codes[i] >= 0 && codes[i] < values ? &rows[codes[i]] : &counts->gaps) +=
                m->marks_count[marks[i]];
    }
    for (int32_t code = 0; code < values; code++)
        lone += rows[code] == 1;
    if (!binning->movement && m->trained >= ENOUGH_ROWS && 2 * lone > m->trained - counts->gaps)
        binning->movement = MOVES_AS_ID;
    if (!binning->movement)
        name_classes(m->plan->region, scan->probe, rows, values, binning);
    for (int32_t code = 0; code < values; code++) {
        const Slice value = dictionary_text(category_values(scan->probe.feature), code);
        counts->bins[binning_place_class(binning, probe_class_name(scan->probe, value, &(Label){0}))] +=
            rows[code];
    }
    free(rows);
}

static Movement movement_by_role(const Plan *plan, Probe probe)
{
    if (feature_encoder(probe.feature) == &datetime_encoder ||
        names_include(plan->window.order_by, probe.column->name))
        return MOVES_AS_TIME;
    return plan->window.normalize && feature_is_history(plan, probe.feature) ? MOVES_AS_LEVEL : MOVES_NOT;
}

static Tree *measure_column(Measuring *m, Probe probe, Binning binning)
{
    ColumnCounts counts = {0};
    ProbeScan scan = probe_scan_start(probe, binning.measure);
    scan.source = text_scan_start_in_place(probe.column); /* or a thin sample would copy all the cells */
    if (binning.measure == MEASURE_CLASS)
        measure_classes(m, &scan, &binning, &counts);
    else
        measure_amounts(m, &scan, &binning, &counts);
    probe_scan_finish(&scan);
    return drift_column_write(m->plan->region, &binning, &counts);
}

/* Appends those of a feature's columns that are not yet among `done`. */
static void measure_feature(Measuring *m, Feature *feature, Dictionary *done, Tree *list)
{
    const ColumnList columns = feature_columns(feature);
    for (int64_t i = 0; i < columns.count; i++) {
        const char *name = columns.items[i]->name;
        const int32_t known = done->count;
        if (dictionary_add(done, slice_of(plan_source_name(m->plan, name))) != known)
            continue;
        const Probe probe = {feature, columns.items[i]};
        const Binning binning = {name, feature->name, probe_measure(probe), movement_by_role(m->plan, probe)};
        tree_append(m->plan->region, list, measure_column(m, probe, binning));
    }
}

/* A model that forecasts nothing, or that is validated on other series, is meant for new ones. */
static Binning bin_series(const Plan *plan, const Feature *feature)
{
    const Dictionary *names = category_values(feature);
    Binning binning = {feature->name, feature->name, MEASURE_CLASS, .is_series = true};
    if (plan->window.horizon == 0 || plan->settings->group || names->count > MOST_LISTED_SERIES)
        binning.movement = MOVES_AS_SERIES;
    for (int32_t code = 0; !binning.movement && code < names->count; code++)
        APPEND(plan->region, binning.series, region_text(plan->region, dictionary_text(names, code).bytes));
    return binning;
}

static void measure_series(Measuring *m, Column *column, Tree *list)
{
    SeriesProbe series;
    Error error;
    if (series_probe_open(&series, column, &error))
        tree_append(
            m->plan->region, list,
            measure_column(m, (Probe){&series.feature, column}, bin_series(m->plan, &series.feature)));
    else
        storage_fail(&m->plan->table->storage, &error);
    series_probe_close(&series);
}

/* A column that several features read is seen as its own encoder sees it, if it has one. */
Tree *drift_profile_measure(const Plan *plan, bool trains_on_validation)
{
    Measuring m = {plan, table_train_rows(plan->table)};
    scan_finish(&plan->table->marks);
    for (int marks = 0; marks < COUNT_OF(m.marks_count); marks++)
        m.marks_count[marks] = count_as_trained(plan->table, marks, trains_on_validation);
    for (int64_t row = 0; row < m.rows; row++)
        m.trained += row_counts(&m, row);
    Tree *list = tree_new(plan->region, TREE_LIST);
    Dictionary done = {0};
    for (int derived = 0; m.trained > 0 && derived <= 1; derived++) {
        for (int64_t i = 0; i < plan->features.count; i++) {
            Feature *feature = plan->features.items[i];
            if (!feature->is_target && !feature->left_out &&
                (choice_origins(plan->region, &feature->choice).count > 0) == derived)
                measure_feature(&m, feature, &done, list);
        }
    }
    for (int64_t i = 0; m.trained > 0 && i < plan->series.count; i++)
        if (dictionary_find(&done, slice_of(plan_source_name(plan, plan->series.items[i]->name))) < 0)
            measure_series(&m, plan->series.items[i], list);
    dictionary_free(&done);
    buffer_free(&m.drawn);
    buffer_free(&m.sample);
    scan_finish(&plan->table->marks);
    Tree *profile = tree_new(plan->region, TREE_MAP);
    tree_set(plan->region, profile, "format", tree_new_integer(plan->region, DRIFT_PROFILE_FORMAT));
    tree_set(plan->region, profile, "columns", list);
    return profile;
}
