/* Reads rows of Parquet columns as numbers or text. */
#include <fcntl.h>
#include <unistd.h>

#include "data/parse/date_spell.h"
#include "data/parse/zone.h"
#include "data/sources/parquet/checksums.h"
#include "data/sources/parquet/file.h"

bool parquet_explain(const ParquetSource *source, Error *error)
{
    const char *name = source->base.name;
    TRY(stamp_check(name, &source->stamp, error));
    if (error->status == STATUS_RESOURCE)
        return fail(
            error, STATUS_RESOURCE,
            "%s has pages that take more than %s to unpack; raise memory_limit, or write it again with "
            "smaller pages or row groups",
            name, format_bytes(source->memory_bytes).text);
    const Label reason = slice_excerpt(slice_of(error->message));
    return fail(error, STATUS_DATA, "%s is damaged, cut short or encrypted (%s); export it again", name,
                reason.text);
}

void parquet_finish_column(SourceFile *self, const SourceColumn *source_column)
{
    ParquetLeaf *leaf = source_column->handle;
    if (leaf->cursor) {
        ((ParquetSource *)self)->with->stop(leaf->cursor);
        close(leaf->descriptor);
    }
    leaf->cursor = NULL;
    leaf->batch_start = leaf->batch.rows = 0;
    buffer_free(&leaf->values);
    buffer_free(&leaf->texts);
    buffer_free(&leaf->spelt);
}

/* Before DuckDB sees the pages. */
static bool verify_pages(const ParquetSource *source, const SourceColumn *source_column, Error *error)
{
    const ParquetLeaf *leaf = source_column->handle;
    const ParquetExtentList chunks = source->file->columns.items[leaf->index].chunks;
    for (int64_t i = 0; i < chunks.count; i++)
        if (!checksums_hold(leaf->descriptor, chunks.items[i]))
            return fail(error, STATUS_DATA, "a page of '%s' differs from its checksum", source_column->name);
    return true;
}

static bool start_cursor(ParquetSource *source, const SourceColumn *source_column, Error *error)
{
    ParquetLeaf *leaf = source_column->handle;
    const int64_t batch_bytes = source->file->columns.items[leaf->index].batch_bytes;
    if (batch_bytes > source->memory_bytes)
        return fail(
            error, STATUS_RESOURCE,
            "%s: the cells of column '%s' are so long that reading takes about %s, and there is room for %s; "
            "raise memory_limit, or write it again with fewer rows in a row group",
            source->base.name, source_column->name, format_bytes(batch_bytes).text,
            format_bytes(source->memory_bytes).text);
    if ((leaf->descriptor = open(source->base.name, O_RDONLY | O_CLOEXEC)) < 0)
        return file_fail(source->base.name, error);
    if (!verify_pages(source, source_column, error) ||
        !(leaf->cursor =
              source->with->start(source->file, leaf->descriptor, leaf->index, leaf->spells, error))) {
        close(leaf->descriptor);
        return parquet_explain(source, error);
    }
    return stamp_check(source->base.name, &source->stamp, error);
}

bool parquet_seek(ParquetSource *source, const SourceColumn *source_column, int64_t row, bool spells,
                  Error *error)
{
    ParquetLeaf *leaf = source_column->handle;
    if (row < leaf->batch_start || spells != leaf->spells)
        parquet_finish_column(&source->base, source_column);
    leaf->spells = spells;
    if (!leaf->cursor)
        TRY(start_cursor(source, source_column, error));
    while (row >= leaf->batch_start + leaf->batch.rows) {
        leaf->batch_start += leaf->batch.rows;
        if (!source->with->next(leaf->cursor, &leaf->batch, error))
            return parquet_explain(source, error);
        if (leaf->batch.rows == 0)
            return fail(error, STATUS_DATA, "%s is damaged: column '%s' ends early; export it again",
                        source->base.name, source_column->name);
    }
    return true;
}

static bool fail_as_ragged(const SourceColumn *source_column, int64_t row, Error *error)
{
    return fail(error, STATUS_DATA,
                "%s: row %" PRId64 ": column '%s' has a list of another shape than its first, %s; pad the "
                "lists to one length, and give their true lengths in a column for 'lengths'",
                source_column->origin, row + 1, source_column->name, format_shape(source_column->shape).text);
}

/* A null or empty list is an array of missing numbers. `first` counts from the batch's start. */
static bool take_lists(const Parquet *with, const SourceColumn *source_column, int64_t first, int64_t count,
                       double *out, Error *error)
{
    const ParquetLeaf *leaf = source_column->handle;
    const int64_t width = shape_count(source_column->shape);
    for (int64_t row = first; row < first + count; row++, out += width) {
        const int64_t start = leaf->batch.starts[row], length = leaf->batch.starts[row + 1] - start;
        if (length != 0 && length != width)
            return fail_as_ragged(source_column, leaf->batch_start + row, error);
        for (int64_t i = length; i < width; i++)
            out[i] = NAN;
        with->numbers(leaf->cursor, start, length, out);
    }
    for (int axis = 1; axis < leaf->batch.shape.rank; axis++)
        if (leaf->batch.shape.sizes[axis] != 0 &&
            leaf->batch.shape.sizes[axis] != source_column->shape.sizes[axis])
            return fail_as_ragged(source_column, leaf->batch_start + first, error);
    return true;
}

static bool narrow(const SourceColumn *source_column, const double *values, int64_t first, int64_t count,
                   NumberType type, void *out, Error *error)
{
    const int64_t width = shape_count(source_column->shape);
    for (int64_t i = 0; i < count * width; i++) {
        if (type == NUMBER_F32)
            ((float *)out)[i] = (float)values[i];
        else if (isnan(values[i]))
            return fail(error, STATUS_DATA,
                        "%s: row %" PRId64 ": column '%s' is an array of whole numbers with a null; fill it",
                        source_column->origin, first + i / width + 1, source_column->name);
        else if (type == NUMBER_I32)
            ((int32_t *)out)[i] = (int32_t)values[i];
        else
            ((uint8_t *)out)[i] = (uint8_t)values[i];
    }
    return true;
}

bool parquet_read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                          NumberType type, void *out, Error *error)
{
    ParquetSource *source = (ParquetSource *)self;
    ParquetLeaf *leaf = source_column->handle;
    const int64_t width = shape_count(source_column->shape);
    for (int64_t row = first, taken; row < first + count; row += taken) {
        TRY(parquet_seek(source, source_column, row, false, error));
        taken = min64(first + count, leaf->batch_start + leaf->batch.rows) - row;
        double *values =
            type == NUMBER_F64 ? out : buffer_resize(&leaf->values, taken * width * (int64_t)sizeof(double));
        if (leaf->list_depth > 0)
            TRY(take_lists(source->with, source_column, row - leaf->batch_start, taken, values, error));
        else
            source->with->numbers(leaf->cursor, row - leaf->batch_start, taken, values);
        for (int64_t i = 0; leaf->ticks > 0 && i < taken; i++)
            values[i] /= leaf->ticks;
        if (type != NUMBER_F64)
            TRY(narrow(source_column, values, row, taken, type, out, error));
        out = (char *)out + taken * width * number_bytes(type);
    }
    return true;
}

static char *spell_time(const ParquetLeaf *leaf, int64_t microseconds, char *out)
{
    if (microseconds == PARQUET_NO_TIME)
        return out;
    if (leaf->type < PARQUET_TIMESTAMP)
        return (leaf->type == PARQUET_DATE ? date_spell_day : date_spell_clock)(out, microseconds);
    const double offset = leaf->zone ? zone_offset((double)microseconds / SECOND_MICROSECONDS) : leaf->offset;
    int64_t wall;
    if (isnan(offset) || __builtin_add_overflow(microseconds, (int64_t)offset * SECOND_MICROSECONDS, &wall))
        return date_spell_moment(out, microseconds);
    return date_spell_offset(date_spell_moment(out, wall), (int64_t)offset);
}

static void spell_times(const Parquet *with, ParquetLeaf *leaf, int64_t first, int64_t count, Slice *out)
{
    int64_t *times = buffer_resize(&leaf->values, count * (int64_t)sizeof(int64_t));
    char *spelt = buffer_resize(&leaf->spelt, count * SPELT_MOMENT_BYTES);
    with->microseconds(leaf->cursor, first, count, times);
    if (leaf->zone)
        zone_enter(leaf->zone);
    for (int64_t i = 0; i < count; spelt += out[i++].length)
        out[i] = (Slice){spelt, spell_time(leaf, times[i], spelt) - spelt};
    if (leaf->zone)
        zone_leave();
}

static void spell_booleans(const Parquet *with, ParquetLeaf *leaf, int64_t first, int64_t count, Slice *out)
{
    double *values = buffer_resize(&leaf->values, count * (int64_t)sizeof(double));
    with->numbers(leaf->cursor, first, count, values);
    for (int64_t i = 0; i < count; i++)
        out[i] = slice_of(isnan(values[i]) ? "" : boolean_spelling(values[i] != 0));
}

static const ParquetText *take_texts(const Parquet *with, ParquetLeaf *leaf, int64_t first, int64_t count)
{
    ParquetText *texts = buffer_resize(&leaf->values, count * (int64_t)sizeof(ParquetText));
    with->texts(leaf->cursor, first, count, texts);
    return texts;
}

static void add_joined_lists(const Parquet *with, ParquetLeaf *leaf, int64_t first, int64_t count,
                             ColumnChunk *out)
{
    for (const int64_t *start = leaf->batch.starts + first; count-- > 0; start++) {
        const ParquetText *texts = take_texts(with, leaf, start[0], start[1] - start[0]);
        buffer_resize(&leaf->spelt, 0);
        for (int64_t i = 0; i < start[1] - start[0]; i++) {
            buffer_append(&leaf->spelt, LIST_SEPARATOR, i > 0);
            buffer_append(&leaf->spelt, texts[i].bytes, texts[i].length);
        }
        column_chunk_add_text(out, (Slice){leaf->spelt.bytes, leaf->spelt.length});
    }
}

static void add_texts(const Parquet *with, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out)
{
    ParquetLeaf *leaf = source_column->handle;
    Slice *cells = buffer_resize(&leaf->texts, count * (int64_t)sizeof(Slice));
    if (leaf->type == PARQUET_BOOLEAN) {
        spell_booleans(with, leaf, first, count, cells);
    } else if (leaf->type >= PARQUET_DATE) {
        spell_times(with, leaf, first, count, cells);
    } else {
        const ParquetText *texts = take_texts(with, leaf, first, count);
        for (int64_t i = 0; i < count; i++)
            cells[i] = (Slice){texts[i].bytes ? texts[i].bytes : "", texts[i].length};
    }
    column_chunk_add_texts(out, &(Slices){cells, count, 1});
}

bool parquet_read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                       ColumnChunk *out, Error *error)
{
    ParquetSource *source = (ParquetSource *)self;
    ParquetLeaf *leaf = source_column->handle;
    if (leaf->constant) {
        column_chunk_add_texts(out, &(Slices){(Slice[]){slice_of(leaf->constant)}, count, .stride = 0});
        return true;
    }
    for (int64_t row = first, taken; row < first + count; row += taken) {
        TRY(parquet_seek(source, source_column, row, parquet_exceeds_doubles(leaf->type), error));
        taken = min64(first + count, leaf->batch_start + leaf->batch.rows) - row;
        if (leaf->list_depth > 0)
            add_joined_lists(source->with, leaf, row - leaf->batch_start, taken, out);
        else
            add_texts(source->with, source_column, row - leaf->batch_start, taken, out);
    }
    return true;
}
