/* Writes answers as JSON objects, with the fields and the digits that the CSV has. */
#include <math.h>

#include "engine/config/json_text.h"
#include "engine/predict/answer_table.h"

enum { FLUSH_BYTES = 64 << 10 };

typedef struct {
    AnswerWriter writer;
    AnswerTable table;
    Outlet outlet;
    Text pending;
    int64_t non_finite; /* as the answers had it before this example */
} Writer;

void answer_cell_append_json(AnswerCell cell, Text *out)
{
    if (cell.text)
        json_append_string(out, cell.text);
    else if (isnan(cell.number))
        text_append(out, "null");
    else
        number_append(out, cell.number, cell.digits);
}

void answer_table_append_json(const AnswerTable *table, int64_t step, const char *error, Text *out)
{
    int64_t column = 0;
    text_append(out, "{");
    for (; column < table->columns.count; column++) {
        if (error && table->columns.items[column].part >= ANSWER_TEXT)
            break;
        text_append(out, table->columns.items[column].key);
        answer_cell_append_json(answer_table_cell(table, column, step), out);
    }
    if (error) {
        text_append(out, column ? ", \"error\": " : "\"error\": ");
        json_append_string(out, error);
    }
    text_append(out, "}");
}

static bool flush(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    const size_t length = writer->pending.length;
    text_clear(&writer->pending);
    return length == 0 || writer->outlet.write(writer->outlet.context, writer->pending.bytes, length, error);
}

static bool write_rows(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    const Answers *answers = writer->table.answers;
    const char *why = answers->annotation.usable
                          ? NULL
                          : answers_why_unusable(answers, answers->non_finite > writer->non_finite);
    writer->non_finite = answers->non_finite;
    for (int64_t step = 0; step < writer->table.steps; step++) {
        answer_table_append_json(&writer->table, step, why, &writer->pending);
        text_append(&writer->pending, "\n");
    }
    return writer->pending.length < FLUSH_BYTES || flush(self, error);
}

static void close_writer(AnswerWriter *self)
{
    text_free(&((Writer *)self)->pending);
}

AnswerWriter *answers_to_json_lines(const Answers *answers, Outlet outlet)
{
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_rows, flush, close_writer}, answer_table_of(answers), outlet};
    return &writer->writer;
}
