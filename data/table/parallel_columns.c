/* A thread takes a whole column, so only as many columns as there are threads hold a reader's buffers. */
#include "data/table/parallel_columns.h"

#include "data/table/isolated_read.h"
#include "engine/base/workers.h"

enum { MOST_STEP_ROWS = 8192, FIRST_STEP_ROWS = 16, STEP_BYTES = 1 << 20, THREAD_BYTES = 8 << 20 };

enum { CELLS_WORTH_A_THREAD = 1 << 15 };

typedef LIST(Column *) Forms; /* the table's columns that come from one column of the file */

typedef struct {
    Table *table;
    int64_t file, rows;
    Forms *forms; /* by the file's column */
    const char *task;
    pthread_t main_thread;
    pthread_rwlock_t lock; /* shared to append within room that is there, exclusive to change the storage */
    int64_t cells;
    _Atomic int64_t cells_read;
} Reading;

static bool has_room(const Cells *cells, int64_t more)
{
    return more == 0 || cells->count + more <= cells->capacity;
}

/* `share` is how much of the column has been read, from which the room for its text is foreseen. */
static void deliver(Reading *reading, ColumnChunk *chunk, double share)
{
    Column *column = chunk->column;
    pthread_rwlock_rdlock(&reading->lock);
    if (!has_room(column->cells, chunk->rows) || !has_room(column->heap, chunk->heap.length) ||
        chunk->bad_cells.length > 0) {
        pthread_rwlock_unlock(&reading->lock);
        pthread_rwlock_wrlock(&reading->lock);
        if (reading->file == 0 && chunk->rows == MOST_STEP_ROWS &&
            !has_room(column->heap, chunk->heap.length))
            cells_grow(column->heap,
                       (int64_t)(1.05 * (double)(column->heap->count + chunk->heap.length) / share));
    }
    column_chunk_deliver(chunk);
    pthread_rwlock_unlock(&reading->lock);
}

static bool read_column(Reading *reading, ColumnChunk *chunk, Buffer *scratch, Error *error)
{
    Table *table = reading->table;
    for (int64_t first = 0, step = FIRST_STEP_ROWS; first < reading->rows && !table->storage.failed;) {
        const int64_t count = min64(step, reading->rows - first);
        TRY(isolated_read_chunk(table, table->files.items[reading->file], first, count, chunk, scratch,
                                error));
        first += count;
        step = max64(1, min64(MOST_STEP_ROWS, STEP_BYTES * count / (chunk->heap.length + 1)));
        deliver(reading, chunk, (double)first / (double)reading->rows);
        const int64_t done = (reading->cells_read += count) / (reading->cells / reading->rows);
        if (pthread_equal(pthread_self(), reading->main_thread) && done < reading->rows)
            TRY(report_progress(table->reporter, reading->task, done, reading->rows, "rows", error));
    }
    return true;
}

/* A failure goes to the storage, which keeps the first and so stops the other threads. */
static void read_forms(void *context, int64_t index)
{
    Reading *reading = context;
    SourceFile *file = reading->table->files.items[reading->file];
    Buffer scratch = {0};
    for (int64_t i = 0; i < reading->forms[index].count; i++) {
        ColumnChunk chunk = {reading->forms[index].items[i], &file->columns.items[index]};
        Error error;
        if (!read_column(reading, &chunk, &scratch, &error))
            storage_fail(&reading->table->storage, &error);
        file->finish_column(file, chunk.source_column);
        column_chunk_free(&chunk);
    }
    buffer_free(&scratch);
}

bool parallel_columns_read(const RowSink *sink, int64_t rows, Error *error)
{
    Table *table = sink->table;
    const SourceFile *file = table->files.items[sink->file];
    Region region = {0};
    Reading reading = {table,
                       sink->file,
                       rows,
                       NEW_ARRAY(&region, Forms, file->columns.count),
                       region_format(table->region, "reading %s", file->name),
                       pthread_self(),
                       PTHREAD_RWLOCK_INITIALIZER};
    for (int64_t i = 0; i < table->columns.count; i++) {
        Column *column = table->columns.items[i];
        if (column->form == FORM_ARRAY)
            continue;
        APPEND(&region, reading.forms[column->source_columns[sink->file] - file->columns.items], column);
        cells_grow(column->cells, column->cells->count + rows);
        reading.cells += rows;
    }
    const int64_t threads =
        min64(table->working_bytes / THREAD_BYTES, 1 + reading.cells / CELLS_WORTH_A_THREAD);
    workers_run((int)min64(table->threads, threads), file->columns.count, read_forms, &reading);
    pthread_rwlock_destroy(&reading.lock);
    region_free(&region);
    return storage_check(&table->storage, error) &&
           report_progress(table->reporter, reading.task, rows, rows, "rows", error);
}
