/* The Parquet module's functions: each cursor is a query of one column. */
#include <math.h>

#include "data/parse/buffer.h"
#include "data/sources/duckdb/session.h"
#include "engine/core/module.h"

struct ParquetCursor {
    Query query;
    int list_depth;
    bool is_light;
    int64_t rows_left;
    duckdb_vector levels[MAX_RANK + 1]; /* the lists, from the outermost, and then the values */
    const void *values;
    const uint64_t *validity;
    Buffer starts, picks; /* of lists, as int64_t: each row's first pick, and where each value lies */
};

static void stop(ParquetCursor *cursor)
{
    if (cursor->is_light && cursor->rows_left == 0) /* meeting its end keeps the connection */
        query_next(&cursor->query, &(Error){0});
    query_finish(&cursor->query);
    buffer_free(&cursor->starts);
    buffer_free(&cursor->picks);
    free(cursor);
}

static ParquetCursor *start(const ParquetFile *file, int descriptor, int column, bool as_text, Error *error)
{
    const Selection *selection = &((const DescribedFile *)file)->selections.items[column];
    ParquetCursor *cursor = allocate(sizeof *cursor);
    cursor->list_depth = file->columns.items[column].list_depth;
    Text sql = {0};
    text_format(&sql, "SELECT %s%s FROM " READ_PARQUET,
                as_text ? selection->expression : selection->converted, as_text ? "::VARCHAR" : "",
                descriptor);
    const bool started = query_start(&cursor->query, sql.bytes, error);
    text_free(&sql);
    if (!started) {
        stop(cursor);
        return NULL;
    }
    cursor->is_light = selection->is_light;
    cursor->rows_left = file->rows;
    return cursor;
}

/* Picks the values under one list, whose length becomes its level's side of the shape. */
static void pick(ParquetCursor *cursor, int level, int64_t index, Shape *shape)
{
    duckdb_vector lists = cursor->levels[level];
    if (!vector_has(duckdb_vector_get_validity(lists), index))
        return;
    const duckdb_list_entry list = ((const duckdb_list_entry *)duckdb_vector_get_data(lists))[index];
    const int64_t first = (int64_t)list.offset, length = (int64_t)list.length, side = shape->sizes[level];
    shape->sizes[level] = length == 0 || length == side ? side : side == 0 ? length : -1;
    for (int64_t item = first; item < first + length; item++) {
        if (level + 1 < cursor->list_depth)
            pick(cursor, level + 1, item, shape);
        else
            BUFFER_PUSH(&cursor->picks, int64_t, item);
    }
}

static void pick_all(ParquetCursor *cursor, ParquetBatch *batch)
{
    int64_t *starts = buffer_resize(&cursor->starts, (batch->rows + 1) * (int64_t)sizeof(int64_t));
    cursor->picks.length = starts[0] = 0;
    for (int64_t row = 0; row < batch->rows; row++) {
        pick(cursor, 0, row, &batch->shape);
        starts[row + 1] = BUFFER_COUNT(&cursor->picks, int64_t);
    }
    batch->starts = starts;
}

static bool next(ParquetCursor *cursor, ParquetBatch *batch, Error *error)
{
    *batch = (ParquetBatch){.shape.rank = cursor->list_depth};
    TRY(query_next(&cursor->query, error));
    if ((batch->rows = cursor->query.rows) == 0)
        return true;
    cursor->rows_left -= batch->rows;
    cursor->levels[0] = duckdb_data_chunk_get_vector(cursor->query.chunk, 0);
    for (int level = 0; level < cursor->list_depth; level++)
        cursor->levels[level + 1] = duckdb_list_vector_get_child(cursor->levels[level]);
    cursor->values = duckdb_vector_get_data(cursor->levels[cursor->list_depth]);
    cursor->validity = duckdb_vector_get_validity(cursor->levels[cursor->list_depth]);
    if (cursor->list_depth > 0)
        pick_all(cursor, batch);
    return true;
}

static int64_t place_of(const ParquetCursor *cursor, int64_t index)
{
    return cursor->list_depth > 0 ? ((const int64_t *)cursor->picks.bytes)[index] : index;
}

static void numbers(const ParquetCursor *cursor, int64_t first, int64_t count, double *out)
{
    const double *values = cursor->values;
    if (cursor->list_depth == 0 && !cursor->validity) {
        memcpy(out, values + first, (size_t)count * sizeof *out);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = place_of(cursor, first + i);
        out[i] = vector_has(cursor->validity, place) ? values[place] : NAN;
    }
}

static void microseconds(const ParquetCursor *cursor, int64_t first, int64_t count, int64_t *out)
{
    const int64_t *values = cursor->values;
    for (int64_t i = first; i < first + count; i++)
        *out++ = vector_has(cursor->validity, i) ? values[i] : PARQUET_NO_TIME;
}

static void texts(const ParquetCursor *cursor, int64_t first, int64_t count, ParquetText *out)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = vector_text(cursor->values, cursor->validity, place_of(cursor, first + i));
}

static const Parquet functions = {
    schema_describe, start, next, stop, session_rest, numbers, microseconds, texts, csv_write_as_parquet};

MODULE_EXPORT(parquet, &functions);
