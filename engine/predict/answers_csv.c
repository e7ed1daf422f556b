/* Writes answers as CSV. */
#include <math.h>

#include "engine/predict/answer_table.h"

typedef struct {
    AnswerWriter writer;
    AnswerTable table;
    CsvWriter csv;
    Reporter *reporter;
} Writer;

bool answer_table_put_header(const AnswerTable *table, CsvWriter *csv, Error *error)
{
    for (int64_t column = 0; column < table->columns.count; column++)
        csv_put_text(csv, table->columns.items[column].name);
    return csv_end_row(csv, error);
}

bool answer_table_put_rows(const AnswerTable *table, CsvWriter *csv, Error *error)
{
    for (int64_t step = 0; step < table->steps; step++) {
        for (int64_t column = 0; column < table->columns.count; column++) {
            const AnswerCell cell = answer_table_cell(table, column, step);
            if (cell.text || isnan(cell.number))
                csv_put_text(csv, cell.text ? cell.text : "");
            else
                csv_put_number(csv, cell.number, cell.digits);
        }
        TRY(csv_end_row(csv, error));
    }
    return true;
}

static bool write_rows(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    return answer_table_put_rows(&writer->table, &writer->csv, error);
}

static bool finish(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    TRY(csv_flush(&writer->csv, error));
    csv_report_guarded(&writer->csv, writer->reporter);
    return true;
}

static void close_writer(AnswerWriter *self)
{
    text_free(&((Writer *)self)->csv.pending);
}

AnswerWriter *answers_to_csv(const Answers *answers, CsvWriter csv, Reporter *reporter, Error *error)
{
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_rows, finish, close_writer}, answer_table_of(answers), csv, reporter};
    if (answer_table_put_header(&writer->table, &writer->csv, error))
        return &writer->writer;
    close_writer(&writer->writer);
    return NULL;
}
