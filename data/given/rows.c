/* Makes room for given rows, and finds their columns by name. */
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "data/given/reader.h"

static bool add_kept(Rows *rows, const char *name, Error *error)
{
    bool exact;
    const int64_t column = rows_find_column(rows, name, (int64_t)strlen(name), &exact);
    if (column < 0)
        APPEND(rows->region, rows->columns, (InputColumn){name, INPUT_TEXT, .twin = -1});
    else if (rows->columns.items[column].kind >= INPUT_ARRAY && !rows->is_piped)
        return fail(error, STATUS_USAGE, "column '%s' holds arrays or files, which cannot be kept", name);
    return true;
}

bool rows_start(Rows *rows, const RowReader *reader, Region *region, TextList keep, Error *error)
{
    *rows = (Rows){reader, region, reader->columns, keep, rows->origin, rows->is_piped};
    rows->decimal_comma = reader_of(rows)->decimal_comma;
    rows->columns.capacity = 0; /* so that appending copies the reader's list */
    if (keep.count > MOST_KEPT_COLUMNS && !rows->is_piped)
        return fail(error, STATUS_USAGE, "at most %d columns can be kept", MOST_KEPT_COLUMNS);
    for (int64_t i = 0; i < keep.count; i++)
        TRY(add_kept(rows, keep.items[i], error));
    return true;
}

static bool count_values(Rows *rows, int64_t more, Error *error)
{
    rows->values += more;
    return rows->values <= MOST_GIVEN_VALUES ||
           fail(error, STATUS_RESOURCE, "%s has more values than the limit of %s; send fewer rows at a time",
                rows->origin, format_count(MOST_GIVEN_VALUES).text);
}

bool rows_reserve(Rows *rows, int64_t count, Error *error)
{
    TRY(count_values(rows, size_product(count, rows->columns.count), error));
    rows->cells = NEW_ARRAY(rows->region, RowCell, (count * rows->columns.count));
    rows->faults = NEW_ARRAY(rows->region, const char *, count);
    rows->lines = NEW_ARRAY(rows->region, int64_t, count);
    for (int64_t row = 0; row < count; row++)
        rows->lines[row] = row + 1;
    return true;
}

CellArray *rows_new_array(Rows *rows, Shape shape, Error *error)
{
    const int64_t own = sizeof(CellArray) / sizeof(RowCell); /* or many tiny ones would pass the limit */
    if (!count_values(rows, own + shape_count(shape), error))
        return NULL;
    CellArray *array = NEW(rows->region, CellArray);
    *array = (CellArray){shape, NEW_ARRAY(rows->region, double, shape_count(shape))};
    return array;
}

RowCell *rows_new_list(Rows *rows, int64_t count, Error *error)
{
    return count_values(rows, count, error) ? NEW_ARRAY(rows->region, RowCell, count) : NULL;
}

int64_t rows_find_column(const Rows *rows, const char *name, int64_t length, bool *exact)
{
    const Reader *reader = reader_of(rows);
    const Slice wanted = {name, length};
    int64_t found = dictionary_find(&reader->names, wanted);
    *exact = found >= 0;
    if (found < 0 && !memchr(name, 0, (size_t)length)) {
        const int32_t code =
            dictionary_find(&reader->small_names, slice_of(name_in_small_letters(wanted).text));
        found = code < 0 ? -1 : reader->by_small_name.items[code];
    }
    for (int64_t i = reader->base.columns.count; found < 0 && i < rows->columns.count; i++) {
        if (slice_equals_any_case(wanted, rows->columns.items[i].name)) {
            *exact = memcmp(name, rows->columns.items[i].name, (size_t)length) == 0;
            found = i;
        }
    }
    return found;
}

void rows_fault(const Rows *rows, int64_t row, const char *format, ...)
{
    if (rows->faults[row])
        return;
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    rows->faults[row] = region_text(rows->region, reason);
}

int64_t rows_find_absent(const Rows *rows)
{
    int64_t absent = -1;
    for (int64_t column = rows->columns.count - 1; column >= 0; column--) {
        const int64_t twin = rows->columns.items[column].twin;
        bool present = rows->count == 0;
        for (int64_t row = 0; row < rows->count && (!present || twin >= 0); row++) {
            RowCell *cell = rows_cell(rows, row, column);
            if (cell->kind == GIVEN_ABSENT && twin >= 0)
                *cell = *rows_cell(rows, row, twin);
            present |= cell->kind != GIVEN_ABSENT;
        }
        absent = present ? absent : column;
    }
    return absent;
}
