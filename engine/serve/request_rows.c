/* Reads a request's rows within the limits, and takes them through its lane. */
#include "engine/serve/request_rows.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "engine/predict/rows_json.h"

enum { MOST_WARNINGS = 20 };

static HeaderText header_text(const char *message)
{
    HeaderText header = {{0}};
    for (size_t i = 0; i + 1 < sizeof header.text && message[i]; i++)
        header.text[i] = isprint((uint8_t)message[i]) ? message[i] : '?';
    return header;
}

static void add_warning(Exchange *exchange, const char *message)
{
    if (exchange->warnings.count == 0)
        exchange->first_warning = header_text(message);
    if (exchange->warnings.count < MOST_WARNINGS && !texts_contain(exchange->warnings, message))
        APPEND(&exchange->region, exchange->warnings, region_text(&exchange->region, message));
}

/* Other protocols' clients and gateways may add arguments of their own, so those only get a warning. */
static bool check_arguments(Exchange *exchange, Error *error)
{
    const Arguments *arguments = &exchange->arguments;
    if (arguments->repeated)
        return fail(error, STATUS_USAGE, "?%s is given twice%s", arguments->repeated,
                    text_equal(arguments->repeated, "keep") ? "; put commas between its columns" : "");
    if (arguments_check_known(arguments, route_arguments(exchange->route), error))
        return true;
    TRY(exchange->route->kind != ROUTE_PREDICT);
    add_warning(exchange, error->message);
    return true;
}

bool request_start_rows(Exchange *exchange, Rows *rows, Error *error)
{
    TRY(check_arguments(exchange, error));
    const char *names = exchange->arguments.values[ARGUMENT_KEEP];
    TextList keep = {0};
    for (char *rest = names ? region_text(&exchange->region, names) : NULL, *name;
         (name = strsep(&rest, ","));)
        if (*name)
            APPEND(&exchange->region, keep, name);
    *rows = (Rows){.origin = "the request"};
    return rows_start(rows, exchange->model->reader, &exchange->region, keep, error);
}

static bool check_count(const Exchange *exchange, int64_t count, Error *error)
{
    return count <= exchange->service->max_rows ||
           fail(error, STATUS_RESOURCE, "the request has more rows than the limit of %s (--max-rows)",
                format_count(exchange->service->max_rows).text);
}

bool request_add_rows(Exchange *exchange, Rows *rows, int64_t count, Error *error)
{
    TRY(check_count(exchange, count, error));
    TRY(rows_reserve(rows, count, error));
    rows->count = count;
    return true;
}

bool request_is_csv(const Exchange *exchange)
{
    const char *type = exchange->header(exchange, "Content-Type");
    return type && strncasecmp(type, "text/csv", strlen("text/csv")) == 0;
}

bool request_read_csv(Exchange *exchange, Rows *rows, Error *error)
{
    const char *at = text_string(&exchange->body), *end = at + exchange->body.length;
    CsvRows csv = {0};
    const bool read = csv_rows_read_header(&csv, rows, &at, end, error) &&
                      csv_rows_read(&csv, rows, &at, end, true, exchange->service->max_rows + 1, error);
    region_free(&csv.region);
    return read && check_count(exchange, rows->count, error);
}

bool request_read_json(const Exchange *exchange, JsonValue *document, Error *error)
{
    const char *body = text_string(&exchange->body);
    if (json_check(body, (int64_t)exchange->body.length, document, error))
        return true;
    if (document->kind < JSON_IS_LIST)
        error_append(error, "; CSV needs the header 'Content-Type: text/csv'");
    return false;
}

bool request_read_objects(Exchange *exchange, Rows *rows, JsonValue list, Error *error)
{
    TRY(request_add_rows(exchange, rows, json_count(list), error));
    JsonWalk walk = {list};
    for (int64_t row = 0; json_next(&walk); row++) {
        if (walk.value.kind != JSON_IS_OBJECT && row == 0)
            return fail(error, STATUS_DATA, "each row must be an object, as in {\"%s\": ...}",
                        rows->columns.items[0].name);
        TRY(rows_json_set_row(rows, row, walk.value, error));
    }
    return true;
}

/* A misspelt key must not pass for a gap. But the rows after a series' end leave out all that is not known
 * ahead. */
static bool check_columns(const Rows *rows, Error *error)
{
    static const char advice[] = "null stands for no value";
    const int64_t absent = rows_find_absent(rows);
    if (absent >= 0)
        return fail(error, STATUS_DATA, "the request has no column '%s'; %s",
                    rows->columns.items[absent].name, advice);
    for (int64_t row = 0; !rows->reader->windowed && row < rows->count; row++)
        for (int64_t column = 0; column < rows->reader->columns.count; column++)
            if (rows_cell(rows, row, column)->kind == GIVEN_ABSENT)
                rows_fault(rows, row, "the row has no column '%s'; %s", rows->columns.items[column].name,
                           advice);
    return true;
}

typedef struct {
    Reporter reporter;
    Exchange *exchange;
} Collector;

static void collect_warning(Reporter *self, const char *message)
{
    add_warning(((Collector *)self)->exchange, message);
}

static void drop_note(Reporter *self, const char *message)
{
    (void)self, (void)message;
}

static void drop_progress(Reporter *self, const char *task, int64_t done, int64_t total, const char *unit)
{
    (void)self, (void)task, (void)done, (void)total, (void)unit;
}

static int never_stop(Reporter *self)
{
    (void)self;
    return 0;
}

static void tally(void *recent, const Table *table, int64_t rows)
{
    recent_rows_add(recent, table, rows);
}

bool request_answer(Exchange *exchange, Rows *rows, AnswerSink *sink, Error *error)
{
    Collector collector = {{collect_warning, drop_note, drop_progress, never_stop}, exchange};
    Answering answering = {.data = {.last_window = rows->reader->windowed, .reporter = &collector.reporter},
                           .sink = sink,
                           .observe = exchange->model->recent ? tally : NULL,
                           .context = exchange->model->recent};
    TRY(arguments_read_flag(&exchange->arguments, ARGUMENT_LAST, &answering.data.last_window, error));
    TRY(check_columns(rows, error));
    const bool answered = lane_answer(exchange->lane, &answering, rows, error);
    if (!answered && error->status == STATUS_RESOURCE && exchange->status == HTTP_OK)
        exchange->status = HTTP_UNAVAILABLE;
    Statistics *statistics = &exchange->service->statistics;
    statistics->answered += answered ? answering.answered : 0;
    statistics->unusable += exchange->unusable = answering.unusable;
    statistics->warned += exchange->warnings.count > 0;
    exchange->model_id = exchange->model->id;
    return answered;
}

bool request_check_reply(Exchange *exchange, int64_t bytes, Error *error)
{
    return bytes <= MOST_REPLY_BYTES ||
           refuse_as(exchange, HTTP_TOO_LARGE, error,
                     "the answers pass the limit of %s; send fewer rows at a time",
                     format_bytes(MOST_REPLY_BYTES).text);
}

static bool append_to_reply(void *context, const char *bytes, size_t length, Error *error)
{
    Exchange *exchange = context;
    TRY(request_check_reply(exchange, (int64_t)(exchange->reply.length + length), error));
    text_append_bytes(&exchange->reply, bytes, length);
    return true;
}

bool request_fail_for_row(const char *fault, int64_t line, Error *error)
{
    return line ? fail(error, STATUS_DATA, "row %" PRId64 ": %s", line, fault)
                : fail(error, STATUS_DATA, "%s", fault);
}

static bool take_unless_faulty(AnswerSink *self, const AnswerTable *table, const char *fault, int64_t line,
                               Error *error)
{
    return fault ? request_fail_for_row(fault, line, error)
                 : text_sink_methods.take(self, table, NULL, line, error);
}

static bool take_noting_fault(AnswerSink *self, const AnswerTable *table, const char *fault, int64_t line,
                              Error *error)
{
    Exchange *exchange = ((TextSink *)self)->csv.outlet.context;
    if (fault && !*exchange->first_fault.text) {
        request_fail_for_row(fault, line, error);
        exchange->first_fault = header_text(error->message);
    }
    return text_sink_methods.take(self, table, fault, line, error);
}

bool request_answer_as_text(Exchange *exchange, Rows *rows, RowFormat format, bool allows_faults,
                            Error *error)
{
    TextSink sink = {text_sink_methods, format, {{append_to_reply, exchange}, ','}};
    sink.sink.take = allows_faults ? take_noting_fault : take_unless_faulty;
    const bool answered =
        arguments_read_flag(&exchange->arguments, ARGUMENT_VERBATIM, &sink.csv.verbatim, error) &&
        request_answer(exchange, rows, &sink.sink, error) && csv_flush(&sink.csv, error);
    text_free(&sink.csv.pending);
    return answered;
}

void request_append_warnings(Exchange *exchange)
{
    for (int64_t i = 0; i < exchange->warnings.count; i++) {
        text_append(&exchange->reply, i ? ", " : ", \"warnings\": [");
        json_append_string(&exchange->reply, exchange->warnings.items[i]);
    }
    text_append(&exchange->reply, exchange->warnings.count ? "]" : "");
}
