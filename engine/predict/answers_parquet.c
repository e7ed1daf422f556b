/* Hands each cell of the answers' table to the Parquet module. An empty cell becomes a null. */
#include "engine/predict/answers_parquet.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "engine/core/parquet.h"
#include "engine/predict/answer_table.h"
#include "engine/store/atomic_file.h"

typedef struct {
    AnswerWriter writer;
    AnswerTable table;
    const char *path;
    const Parquet *with;
    ParquetWriter *file;
} Writer;

static bool name_file(const Writer *writer, Error *error)
{
    error_prepend(error, "cannot write %s: ", writer->path);
    return false;
}

static void put_cell(const Writer *writer, int64_t column, int64_t step)
{
    const AnswerCell cell = answer_table_cell(&writer->table, column, step);
    if (cell.text || isnan(cell.number))
        writer->with->put_text(writer->file, cell.text && *cell.text ? cell.text : NULL);
    else if (writer->table.columns.items[column].part == ANSWER_STEP)
        writer->with->put_integer(writer->file, (int64_t)cell.number);
    else
        writer->with->put_number(writer->file, cell.number);
}

static bool write_rows(AnswerWriter *self, Error *error)
{
    const Writer *writer = (Writer *)self;
    for (int64_t step = 0; step < writer->table.steps; step++) {
        for (int64_t column = 0; column < writer->table.columns.count; column++)
            put_cell(writer, column, step);
        if (!writer->with->end_row(writer->file, error))
            return name_file(writer, error);
    }
    return true;
}

static bool finish(AnswerWriter *self, Error *error)
{
    const Writer *writer = (Writer *)self;
    return writer->with->finish(writer->file, error) || name_file(writer, error);
}

static void close_writer(AnswerWriter *self)
{
    const Writer *writer = (Writer *)self;
    writer->with->destroy(writer->file);
}

static bool create(Writer *writer, int descriptor, Error *error)
{
    static const ParquetType types[] = {[ANSWER_LABEL] = PARQUET_TEXT,
                                        [ANSWER_STEP] = PARQUET_INT64,
                                        [ANSWER_TEXT] = PARQUET_TEXT,
                                        [ANSWER_NUMBER] = PARQUET_DOUBLE};
    const AnswerTable *table = &writer->table;
    ParquetColumn *columns = NEW_ARRAY(table->answers->region, ParquetColumn, table->columns.count);
    for (int64_t i = 0; i < table->columns.count; i++)
        columns[i] = (ParquetColumn){table->columns.items[i].name, types[table->columns.items[i].part]};
    TRY(writer->with = parquet_load(writer->path, error));
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return file_fail_to_write(error, writer->path, errno);
    writer->file = writer->with->create(copy, columns, (int)table->columns.count, error);
    return writer->file || name_file(writer, error);
}

AnswerWriter *answers_to_parquet(const Answers *answers, int descriptor, const char *path, Error *error)
{
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_rows, finish, close_writer}, answer_table_of(answers), path};
    return create(writer, descriptor, error) ? &writer->writer : NULL;
}
