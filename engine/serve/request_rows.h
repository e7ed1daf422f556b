/* What the routes that predict share: taking a request's rows, and answering them. */
#pragma once

#include "engine/serve/exchange.h"

/* Checks the arguments, and adds the columns that `?keep=` names. */
bool request_start_rows(Exchange *exchange, Rows *rows, Error *error);

/* Makes room for this many rows, and counts them. */
bool request_add_rows(Exchange *exchange, Rows *rows, int64_t count, Error *error);

bool request_is_csv(const Exchange *exchange);
bool request_read_csv(Exchange *exchange, Rows *rows, Error *error);
bool request_read_json(const Exchange *exchange, JsonValue *document, Error *error);
bool request_read_objects(Exchange *exchange, Rows *rows, JsonValue list, Error *error);

bool request_answer(Exchange *exchange, Rows *rows, AnswerSink *sink, Error *error);

/* Appends the answers to the reply. Without `allows_faults`, a row that cannot be used fails the request. */
bool request_answer_as_text(Exchange *exchange, Rows *rows, RowFormat format, bool allows_faults,
                            Error *error);

/* For the protocols that have no place for one row's error. */
bool request_fail_for_row(const char *fault, int64_t line, Error *error);

/* Fails if the reply would pass its limit. */
bool request_check_reply(Exchange *exchange, int64_t bytes, Error *error);

/* Appends `, "warnings": [...]` if there are any. */
void request_append_warnings(Exchange *exchange);
