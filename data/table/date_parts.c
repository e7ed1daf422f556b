/* Turns month names and the like into their numbers. */
#include "data/table/date_parts.h"

#include <math.h>

enum { SAMPLED_CELLS = 200, PART_PERCENT = 90 };

TimeUnit column_date_part(const Column *column)
{
    const SourceRange *source = table_main_source(column->table);
    TextScan cells = text_scan_start(column);
    int64_t seen = 0, counts[TIME_UNITS] = {0};
    for (int64_t row = 0; row < source->rows && seen < SAMPLED_CELLS; row++) {
        Slice text = text_scan_at(&cells, source->first_row + row);
        if (missing_has_text(column->missing, text, column->decimal))
            continue;
        seen++;
        counts[period_read_part(text, &(int){0})]++;
    }
    text_scan_finish(&cells);
    for (int unit = UNIT_YEAR; seen > 0 && unit < TIME_UNITS; unit++)
        if (counts[unit] * 100 >= seen * PART_PERCENT)
            return (TimeUnit)unit;
    return UNIT_NONE;
}

Cells *column_read_date_part(const Column *column, TimeUnit unit, Error *error)
{
    Table *table = column->table;
    TextScan cells = text_scan_start(column);
    Scan numbers = {cells_new(&table->storage, sizeof(double), table->rows)};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        Slice text = text_scan_at(&cells, row);
        int number = 0;
        bool read = period_read_part(text, &number) == unit;
        SCAN_SET(&numbers, double, row, read ? (double)number : NAN);
        if (!read && !missing_has_text(column->missing, text, column->decimal))
            going = table_reject(table, column, row, error,
                                 "column '%s' names a part of the year, but this row has '%s'", column->name,
                                 slice_excerpt(text).text);
    }
    text_scan_finish(&cells);
    scan_finish(&numbers);
    return going ? numbers.cells : NULL;
}
