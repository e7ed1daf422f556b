/* POST /predict, and MLflow's POST /invocations. */
#include "engine/predict/rows_json.h"
#include "engine/serve/request_rows.h"

static bool answer_as_json(Exchange *exchange, Rows *rows, bool allows_faults, Error *error)
{
    Text *reply = &exchange->reply;
    text_append(reply, "\"predictions\": [");
    TRY(request_answer_as_text(exchange, rows, ROWS_AS_JSON_ITEMS, allows_faults, error));
    text_append(reply, "]");
    request_append_warnings(exchange);
    text_append(reply, "}\n");
    return true;
}

static bool read_own_json(Exchange *exchange, Rows *rows, Error *error)
{
    JsonValue document;
    TRY(request_read_json(exchange, &document, error));
    const JsonValue list = json_member(document, "rows");
    if (list.kind != JSON_IS_LIST)
        return fail(error, STATUS_DATA,
                    "the body must have a list of rows, as in {\"rows\": [{\"%s\": ...}]}",
                    rows->columns.items[0].name);
    return request_read_objects(exchange, rows, list, error);
}

bool route_predict(Exchange *exchange, Error *error)
{
    const bool is_csv = request_is_csv(exchange);
    const char *format = exchange->arguments.values[ARGUMENT_FORMAT];
    if (format && !text_equal(format, "csv") && !text_equal(format, "json"))
        return fail(error, STATUS_USAGE, "?format must be csv or json");
    Rows rows;
    TRY(request_start_rows(exchange, &rows, error));
    TRY(is_csv ? request_read_csv(exchange, &rows, error) : read_own_json(exchange, &rows, error));
    if (format ? text_equal(format, "csv") : is_csv) {
        exchange->type = "text/csv; charset=utf-8";
        return request_answer_as_text(exchange, &rows, ROWS_AS_CSV, true, error);
    }
    text_append(&exchange->reply, "{\"model\": \"");
    text_append(&exchange->reply, exchange->model->id.text);
    text_append(&exchange->reply, "\", ");
    return answer_as_json(exchange, &rows, true, error);
}

/* For each of the rows' columns, its place among the names; or -1. */
static int64_t *place_columns(const Rows *rows, JsonValue names)
{
    int64_t *places = NEW_ARRAY(rows->region, int64_t, rows->columns.count), place = 0;
    for (int64_t column = 0; column < rows->columns.count; column++)
        places[column] = -1;
    for (JsonWalk walk = {names}; json_next(&walk); place++) {
        bool exact;
        const int64_t column =
            walk.value.kind == JSON_IS_STRING ? rows_json_find_column(rows, walk.value, &exact) : -1;
        if (column >= 0 && (exact || places[column] < 0))
            places[column] = place;
    }
    return places;
}

/* As pandas writes it: {"columns": [...], "data": [[...], ...]}. */
static bool read_split(Exchange *exchange, Rows *rows, JsonValue frame, Error *error)
{
    enum { MOST_COLUMNS = 65536 };
    const JsonValue names = json_member(frame, "columns"), data = json_member(frame, "data");
    const int64_t width = json_count(names);
    if (names.kind != JSON_IS_LIST || data.kind != JSON_IS_LIST || width > MOST_COLUMNS)
        return fail(error, STATUS_DATA,
                    "dataframe_split needs the lists 'columns', of at most 65,536, and 'data'");
    TRY(request_add_rows(exchange, rows, json_count(data), error));
    const int64_t *places = place_columns(rows, names);
    JsonValue *cells = NEW_ARRAY(rows->region, JsonValue, width);
    JsonWalk walk = {data};
    for (int64_t row = 0; json_next(&walk); row++) {
        if (walk.value.kind != JSON_IS_LIST || json_count(walk.value) != width)
            return fail(error, STATUS_DATA,
                        "row %" PRId64 " must be a list of %" PRId64 " values, as 'columns' is", row + 1,
                        width);
        JsonWalk items = {walk.value};
        for (int64_t place = 0; json_next(&items); place++)
            cells[place] = items.value;
        for (int64_t column = 0; column < rows->columns.count; column++)
            if (places[column] >= 0)
                TRY(rows_json_set_cell(rows, row, column, cells[places[column]], error));
    }
    return true;
}

static bool read_mlflow_json(Exchange *exchange, Rows *rows, Error *error)
{
    JsonValue document;
    TRY(request_read_json(exchange, &document, error));
    for (JsonWalk walk = {document}; json_next(&walk);) {
        if (json_spells(walk.key, "dataframe_split"))
            return read_split(exchange, rows, walk.value, error);
        if (walk.value.kind == JSON_IS_LIST &&
            (json_spells(walk.key, "dataframe_records") || json_spells(walk.key, "instances")))
            return request_read_objects(exchange, rows, walk.value, error);
    }
    return fail(error, STATUS_DATA, "the body must have 'dataframe_split', or a list of 'dataframe_records'");
}

bool route_invocations(Exchange *exchange, Error *error)
{
    Rows rows;
    TRY(request_start_rows(exchange, &rows, error));
    TRY(request_is_csv(exchange) ? request_read_csv(exchange, &rows, error)
                                 : read_mlflow_json(exchange, &rows, error));
    text_append(&exchange->reply, "{");
    return answer_as_json(exchange, &rows, false, error);
}
