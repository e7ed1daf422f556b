/* Copies a prediction's labels from the table. */
#include "data/batches/labels.h"

TextList labels_name(const Plan *plan)
{
    Region *region = plan->region;
    TextList names = {0};
    for (int64_t i = 0; i < plan->series.count; i++)
        APPEND(region, names, plan->series.items[i]->name);
    if (plan->window.length > 0)
        APPEND(region, names, "origin");
    for (int64_t i = 0; i < plan->kept.count; i++)
        APPEND(region, names, region_text(region, plan->kept.items[i]->name));
    return names;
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
    if (row + steps < examples->positions->count)
        TRY(cells_read(examples->positions, row + steps, 1, &position, error));
    return position < steps || read_cell(region, column, row + steps, label, error);
}

bool labels_read(Region *region, const Plan *plan, const Examples *examples, int64_t row, TextList *labels,
                 Error *error)
{
    const int64_t horizon = plan->window.length ? plan->window.horizon : 0;
    const int64_t first_kept = plan->series.count + (plan->window.length > 0);
    const int64_t count = first_kept + plan->kept.count;
    labels->count = count * max64(horizon, 1);
    labels->items = NEW_ARRAY(region, const char *, labels->count);
    for (int64_t i = 0; i < plan->series.count; i++)
        TRY(read_cell(region, plan->series.items[i], row, &labels->items[i], error));
    if (plan->window.length > 0)
        TRY(read_origin(region, plan, examples, row, &labels->items[first_kept - 1], error));
    for (int64_t i = 0; i < plan->kept.count; i++) {
        const Column *column = plan->kept.items[i];
        const char **label = &labels->items[first_kept + i];
        bool ahead = horizon > 0 && plan_is_target(plan, column->name, false);
        if (!ahead)
            TRY(read_cell(region, column, row, label, error));
        for (int64_t step = 0; ahead && step < horizon; step++)
            TRY(read_cell_ahead(region, column, examples, row, step + 1, label + step * count, error));
    }
    return true;
}
