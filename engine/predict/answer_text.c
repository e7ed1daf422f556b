/* The sink that writes answers as CSV or JSON. */
#include "engine/predict/answer_rows.h"

enum { FLUSH_BYTES = 64 << 10 };

bool answer_sink_check_columns(const AnswerTable *table, int64_t earlier, Error *error)
{
    return earlier == 0 || earlier == table->columns.count ||
           fail(error, STATUS_DATA,
                "the answers differ in length from row to row, which only JSON objects allow");
}

static bool start(AnswerSink *self, const AnswerTable *table, Error *error)
{
    TextSink *sink = (TextSink *)self;
    const int64_t earlier = sink->columns;
    sink->columns = table->columns.count;
    if (sink->format != ROWS_AS_CSV)
        return true;
    return earlier ? answer_sink_check_columns(table, earlier, error)
                   : answer_table_put_header(table, &sink->csv, error);
}

static bool take(AnswerSink *self, const AnswerTable *table, const char *fault, int64_t line, Error *error)
{
    (void)line;
    TextSink *sink = (TextSink *)self;
    Text *pending = &sink->csv.pending;
    if (sink->format == ROWS_AS_CSV)
        return answer_table_put_rows(table, &sink->csv, error);
    for (int64_t step = 0; step < table->steps; step++) {
        if (sink->format == ROWS_AS_JSON_ITEMS && sink->rows++ > 0)
            text_append(pending, ", ");
        answer_table_append_json(table, step, fault, pending);
        if (sink->format == ROWS_AS_JSON_LINES)
            text_append(pending, "\n");
    }
    return pending->length < FLUSH_BYTES || csv_flush(&sink->csv, error);
}

const AnswerSink text_sink_methods = {start, take};
