/* Answers as a flat table, for every writer of one: a row an example, or for windows a row a window and step.
 */
#pragma once

#include "engine/predict/answers.h"

typedef enum { ANSWER_LABEL, ANSWER_STEP, ANSWER_TEXT, ANSWER_NUMBER } AnswerPart;

typedef struct {
    const char *name;
    AnswerPart part; /* a label and a text are text; a step is a whole number */
    int64_t index;   /* of the label, or of the answer */
    int64_t element; /* of a number, among those of the answer in one row */
    const char *key; /* the name in JSON, with the comma before it if it needs one, and the colon */
} AnswerColumn;

typedef struct {
    const Answers *answers;
    LIST(AnswerColumn) columns;
    int64_t steps; /* rows an example */
} AnswerTable;

typedef struct {
    const char *text; /* NULL for a number */
    double number;    /* NAN where there is none */
    int digits;       /* that are worth writing */
} AnswerCell;

/* It lives in the answers' region. */
AnswerTable answer_table_of(const Answers *answers);

/* Of the example that was taken last. */
AnswerCell answer_table_cell(const AnswerTable *table, int64_t column, int64_t step);

/* The parts of answers_to_csv and answers_to_json_lines, for those who frame the rows themselves. */
bool answer_table_put_header(const AnswerTable *table, CsvWriter *csv, Error *error);
bool answer_table_put_rows(const AnswerTable *table, CsvWriter *csv, Error *error);

/* Appends one row as a JSON object, with null for an empty number. With an `error`, that replaces the
 * answers. */
void answer_table_append_json(const AnswerTable *table, int64_t step, const char *error, Text *out);
void answer_cell_append_json(AnswerCell cell, Text *out);

/* Why the example that was taken last has no answer, in general words. */
const char *answers_why_unusable(const Answers *answers, bool was_not_finite);

/* A JSON object a row. */
AnswerWriter *answers_to_json_lines(const Answers *answers, Outlet outlet);
