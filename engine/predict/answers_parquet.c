/* Keeps the rows as CSV in a file with no name, which the Parquet module converts at the end. */
#include "engine/predict/answers_parquet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "engine/core/parquet.h"
#include "engine/predict/answer_table.h"

typedef struct {
    AnswerWriter writer;
    AnswerTable table;
    AtomicFile *file;
    const char *path;
    const Parquet *with;
    int rows, converted; /* files with no name */
    CsvWriter csv;
} Writer;

static bool keep_bytes(void *context, const char *bytes, size_t length, Error *error)
{
    const Writer *writer = context;
    return file_write_fully(writer->rows, bytes, length) || file_fail_to_write(error, writer->path, errno);
}

static bool write_rows(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    return answer_table_put_rows(&writer->table, &writer->csv, error);
}

/* DuckDB insists on locking what it writes, and the file that is to be published is locked already. */
static bool copy_converted(Writer *writer, Error *error)
{
    char bytes[32 << 10];
    for (ssize_t got; (got = read(writer->converted, bytes, sizeof bytes)) != 0;)
        TRY(got > 0 ? atomic_file_write(writer->file, bytes, (size_t)got, error)
                    : file_fail_to_write(error, writer->path, errno));
    return true;
}

static ParquetType type_of(const AnswerTable *table, const AnswerColumn *column)
{
    if (column->part == ANSWER_LABEL)
        return (ParquetType)table->answers->dataset->label_types.items[column->index];
    return column->part == ANSWER_TEXT   ? PARQUET_TEXT
           : column->part == ANSWER_STEP ? PARQUET_INT64
                                         : PARQUET_DOUBLE;
}

static bool finish(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    const AnswerTable *table = &writer->table;
    ParquetColumn *columns = NEW_ARRAY(table->answers->region, ParquetColumn, table->columns.count);
    for (int64_t i = 0; i < table->columns.count; i++)
        columns[i] = (ParquetColumn){table->columns.items[i].name, type_of(table, &table->columns.items[i])};
    TRY(csv_flush(&writer->csv, error));
    if (writer->with->write(writer->rows, columns, (int)table->columns.count, writer->converted, error))
        return copy_converted(writer, error);
    error_prepend(error, "cannot write %s: ", writer->path);
    return false;
}

static void close_writer(AnswerWriter *self)
{
    Writer *writer = (Writer *)self;
    text_free(&writer->csv.pending);
    if (writer->rows >= 0)
        close(writer->rows);
    if (writer->converted >= 0)
        close(writer->converted);
}

static bool open_nameless(const Writer *writer, int *file, Error *error)
{
    char *name = region_format(writer->table.answers->region, "%sXXXXXX", writer->file->temporary);
    if ((*file = mkostemp(name, O_CLOEXEC)) < 0)
        return file_fail_to_write(error, writer->path, errno);
    unlink(name);
    return true;
}

static int compare_names(const void *one, const void *other)
{
    return strcasecmp(((const AnswerColumn *)one)->name, ((const AnswerColumn *)other)->name);
}

/* DuckDB would rename one of the two, and say nothing. */
static bool check_names(const Writer *writer, Error *error)
{
    const AnswerTable *table = &writer->table;
    const size_t count = (size_t)table->columns.count;
    AnswerColumn *sorted = region_copy(table->answers->region, table->columns.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return fail(error, STATUS_USAGE,
                        "%s cannot have both '%.100s' and '%.100s', which differ only in letter case; write "
                        ".csv or .jsonl",
                        writer->path, sorted[i - 1].name, sorted[i].name);
    return true;
}

static bool start(Writer *writer, Error *error)
{
    if (writer->file->direct)
        return fail(error, STATUS_USAGE, "%s is not a regular file, which Parquet needs", writer->path);
    TRY(check_names(writer, error));
    TRY(writer->with = parquet_load(writer->path, error));
    writer->csv = (CsvWriter){{keep_bytes, writer}, ',', .verbatim = true};
    return open_nameless(writer, &writer->rows, error) && open_nameless(writer, &writer->converted, error);
}

AnswerWriter *answers_to_parquet(const Answers *answers, AtomicFile *file, const char *path, Error *error)
{
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_rows, finish, close_writer},
                       answer_table_of(answers),
                       file,
                       path,
                       .rows = -1,
                       .converted = -1};
    if (start(writer, error))
        return &writer->writer;
    close_writer(&writer->writer);
    return NULL;
}
