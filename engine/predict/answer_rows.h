/* Answers rows that are in memory. Without a window, a row that cannot be used costs the others nothing. */
#pragma once

#include "engine/core/rows.h"
#include "engine/predict/answer_table.h"
#include "engine/predict/predictor.h"

typedef struct AnswerSink AnswerSink;

struct AnswerSink {
    /* Many rows go through in several tables. This comes before the examples of each, even if there are none.
     */
    bool (*start)(AnswerSink *self, const AnswerTable *table, Error *error);
    /* Each example in order. `fault` says why it has no answer, or is NULL; `line` is 0 for a window. */
    bool (*take)(AnswerSink *self, const AnswerTable *table, const char *fault, int64_t line, Error *error);
};

typedef struct {
    Predictor *predictor; /* it keeps its programs, and its members are those of the rows' reader */
    DataRequest data;     /* as for row_table_load */
    AnswerSink *sink;
    /* Gets each table that has been answered, with `context`. It may be NULL. */
    void (*observe)(void *context, const Table *table, int64_t rows);
    void *context;
    int64_t answered, unusable; /* examples, so far */
} Answering;

bool answer_rows(Answering *answering, const Rows *rows, Error *error);

typedef enum { ROWS_AS_CSV, ROWS_AS_JSON_LINES, ROWS_AS_JSON_ITEMS } RowFormat;

/* Start with {text_sink_methods, format, csv}. What is written is csv.pending, until csv_flush. */
typedef struct {
    AnswerSink sink;
    RowFormat format;
    CsvWriter csv;
    int64_t columns, rows;
} TextSink;

extern const AnswerSink text_sink_methods;

/* For a sink of fixed columns: fails if this table has another number of them than an earlier one. */
bool answer_sink_check_columns(const AnswerTable *table, int64_t earlier, Error *error);
