/* Finds the rows after a series' last known target. */
#include "data/preprocess/future.h"

#include "data/encoders/datetime.h"

static ColumnList list_input_columns(const Plan *plan, bool only_targets)
{
    Region *region = plan->region;
    ColumnList columns = {0};
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        if (feature->is_target || feature_encoder(feature) == &datetime_encoder)
            continue;
        const ColumnList own = feature_columns(feature);
        for (int64_t k = 0; k < own.count; k++)
            if (!only_targets || plan_is_target(plan, own.items[k]->name, true))
                APPEND(region, columns, own.items[k]);
    }
    return columns;
}

static bool is_blank_row(Table *table, ColumnList columns, int64_t row)
{
    bool blank = !(row_marks(table, row) & ROW_BAD);
    for (int64_t i = 0; blank && i < columns.count; i++)
        blank = column_is_blank(columns.items[i], row);
    return blank;
}

void future_rows_mark(const Plan *plan)
{
    Table *table = plan->table;
    ColumnList columns = list_input_columns(plan, true);
    if (columns.count == 0) /* the model does not look at the target's past */
        columns = list_input_columns(plan, false);
    if (columns.count == 0 || plan->window.horizon == 0)
        return;
    int64_t marked = 0, blank_series = 0;
    for (int64_t first = 0, end; first < table->rows; first = end) {
        end = series_end(table, first, table->rows);
        int64_t future = end;
        while (future > first && is_blank_row(table, columns, future - 1))
            future--;
        blank_series += future == first;
        for (int64_t row = future; future > first && row < end; row++, marked++)
            row_mark(table, row, ROW_NO_TARGET);
    }
    if (marked > 0)
        report_note(table->reporter,
                    "forecasts start from the last row with a value of '%s'; %s later %s none",
                    columns.items[0]->name, format_count(marked).text, marked == 1 ? "row has" : "rows have");
    if (blank_series > 0)
        report_warning(table->reporter, "%s series had no value of '%s' to forecast from",
                       format_count(blank_series).text, columns.items[0]->name);
}
