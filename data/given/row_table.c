/* Makes tables of given rows, and empties them for the next. */
#include "data/given/reader.h"
#include "engine/base/snapshot.h"

/* The caller chooses the kept columns, and the rows decide the form of an array. */
static bool has_usual_columns(const Rows *rows)
{
    bool usual = rows->keep.count == 0;
    for (int64_t i = 0; i < rows->columns.count; i++)
        usual &= rows->columns.items[i].kind != INPUT_ARRAY;
    return usual;
}

bool row_table_load(RowTable *holder, const Rows *rows, DataRequest request, Error *error)
{
    request.purpose = DATA_PREDICT;
    request.preprocessors = rows->reader->preprocessors;
    request.keep = rows->keep;
    const bool is_usual = has_usual_columns(rows);
    if (!holder->table || !is_usual) {
        row_table_close(holder);
        Table *table = &prepared_rows_open(reader_of(rows)->pattern, rows, &request)->table;
        *holder = (RowTable){table, is_usual ? region_snapshot(table->region) : NULL};
    }
    return prepared_rows_load((PreparedTable *)holder->table, rows, &request, error);
}

/* All that loading changes is in the table's region, so nothing of these rows can reach the next. */
void row_table_unload(RowTable *holder)
{
    if (!holder->unloaded) {
        row_table_close(holder);
        return;
    }
    table_drop_cells(holder->table);
    region_restore(holder->table->region, holder->unloaded);
}

void row_table_close(RowTable *holder)
{
    table_close(holder->table);
    free(holder->unloaded);
    *holder = (RowTable){0};
}
