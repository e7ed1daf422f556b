/* Copies a prediction's labels from the table. */
#include "data/batches/labels.h"

#include "data/preprocess/timetable.h"
#include "data/preprocess/timing.h"

static int64_t count_origin_labels(const Plan *plan)
{
    return plan->table->predicting && plan->window.length ? plan->series.count + 1 : 0;
}

static int64_t count_time_labels(const Plan *plan)
{
    return plan->table->predicting && plan->timetable ? plan->order.count : 0;
}

/* A column of order_by stands there already. */
static bool is_shown(const Plan *plan, const Column *kept)
{
    return count_time_labels(plan) == 0 || !names_include(plan->window.order_by, kept->name);
}

/* Text, unless all the files of the column agree on another type. */
static ParquetType type_of(const Column *column)
{
    const ParquetType type = column->source_columns[0]->kept_as;
    for (int64_t file = 1; file < column->table->files.count; file++)
        if (column->source_columns[file]->kept_as != type)
            return PARQUET_TEXT;
    return type;
}

static void add_label(Region *region, Dataset *dataset, const char *name, ParquetType type)
{
    APPEND(region, dataset->label_names, region_text(region, name));
    APPEND(region, dataset->label_types, type);
}

void labels_name(const Plan *plan, Dataset *dataset)
{
    Region *region = plan->region;
    for (int64_t i = 0; i < count_origin_labels(plan); i++) {
        const Column *series = i < plan->series.count ? plan->series.items[i] : NULL;
        add_label(region, dataset, series ? series->name : "origin", series ? type_of(series) : PARQUET_TEXT);
    }
    dataset->first_step_label = dataset->label_names.count;
    for (int64_t i = 0; i < count_time_labels(plan); i++)
        add_label(region, dataset, plan->order.items[i]->name, PARQUET_TEXT);
    dataset->looks_ahead = window_looks_ahead(&plan->window);
    for (int64_t i = 0; i < plan->kept.count; i++)
        if (is_shown(plan, plan->kept.items[i]))
            add_label(region, dataset, plan->kept.items[i]->name, type_of(plan->kept.items[i]));
}

static bool read_cell(Region *region, const Column *column, int64_t row, const char **label, Error *error)
{
    Span span;
    TRY(cells_read(column->cells, row, 1, &span, error));
    char *text = region_allocate(region, (size_t)span_length(span) + 1);
    *label = text;
    return cells_read(column->heap, span_first(span), span_length(span), text, error);
}

/* The row's cells of order_by, as in "2024 3"; with none, its number within the series. */
static bool read_origin(Region *region, const Plan *plan, const Examples *examples, int64_t row,
                        const char **label, Error *error)
{
    for (int64_t i = 0; i < plan->origins.count; i++) {
        const char *cell;
        TRY(read_cell(region, plan->origins.items[i], row, &cell, error));
        *label = i == 0 ? cell : region_format(region, "%s %s", *label, cell);
    }
    if (plan->origins.count > 0)
        return true;
    int64_t position;
    TRY(cells_read(examples->positions, row, 1, &position, error));
    *label = region_format(region, "%" PRId64, position + 1);
    return true;
}

/* Empty past the end of the series. */
static bool read_cell_ahead(Region *region, const Column *column, const Examples *examples, int64_t row,
                            int64_t steps, const char **label, Error *error)
{
    int64_t position = 0;
    *label = "";
    if (examples->after > 0)
        return read_cell(region, column, row + steps, label, error);
    if (row + steps < examples->positions->count)
        TRY(cells_read(examples->positions, row + steps, 1, &position, error));
    return position < steps || read_cell(region, column, row + steps, label, error);
}

static bool read_times(Region *region, const Plan *plan, int64_t row, const char **labels, Error *error)
{
    Moment time;
    TRY(cells_read(plan->timetable->moments, row, 1, &time, error));
    for (int64_t i = 0; i < plan->order.count; i++)
        labels[i] = region_text(region, timetable_spell(plan->timetable, i, time).text);
    return true;
}

bool labels_read(Region *region, const Plan *plan, const Examples *examples, int64_t row, TextList *labels,
                 Error *error)
{
    const int64_t horizon = plan->window.length ? plan->window.horizon : 0, steps = max64(horizon, 1);
    const int64_t origins = count_origin_labels(plan), times = count_time_labels(plan);
    int64_t count = origins + times;
    for (int64_t i = 0; i < plan->kept.count; i++)
        count += is_shown(plan, plan->kept.items[i]);
    *labels = (TextList){NEW_ARRAY(region, const char *, (count * steps)), count * steps};
    for (int64_t i = 0; i < origins - 1; i++)
        TRY(read_cell(region, plan->series.items[i], row, &labels->items[i], error));
    if (origins > 0)
        TRY(read_origin(region, plan, examples, row, &labels->items[origins - 1], error));
    for (int64_t step = 0; times > 0 && step < steps; step++)
        TRY(read_times(region, plan, row + step + (horizon > 0), labels->items + step * count + origins,
                       error));
    const char **label = labels->items + origins + times;
    for (int64_t i = 0; i < plan->kept.count; i++) {
        const Column *column = plan->kept.items[i];
        if (!is_shown(plan, column))
            continue;
        const bool ahead = horizon > 0 && (examples->after > 0 || plan_is_target(plan, column->name, false));
        if (!ahead)
            TRY(read_cell(region, column, row, label, error));
        for (int64_t step = 0; ahead && step < horizon; step++)
            TRY(read_cell_ahead(region, column, examples, row, step + 1, label + step * count, error));
        label++;
    }
    return true;
}
