/* The Open Inference Protocol: a model's metadata, and inference with a tensor for each field of the answer.
 */
#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/serve/input_tensors.h"
#include "engine/serve/request_rows.h"

enum { MOST_NAMED_OUTPUTS = 4096 };

typedef struct {
    const char *name;
    int64_t column;
    bool holds_texts, binary;
    Text data;
} OutputTensor;

typedef struct {
    AnswerSink sink;
    Exchange *exchange;
    JsonValue document;
    LIST(OutputTensor) outputs;
    int64_t columns, rows, bytes;
    Text digits;
} TensorSink;

static bool holds_texts(const AnswerColumn *column)
{
    return column->part == ANSWER_LABEL || column->part == ANSWER_TEXT;
}

/* Leaves the shape open, after its first axis. */
static void start_tensor(Text *out, bool is_first, const char *name, const char *datatype, int64_t rows)
{
    text_append(out, is_first ? "{\"name\": " : ", {\"name\": ");
    json_append_string(out, name);
    text_format(out, ", \"datatype\": \"%s\", \"shape\": [%" PRId64, datatype, rows);
}

bool route_model_metadata(Exchange *exchange, Error *error)
{
    (void)error;
    const ServedModel *model = exchange->model;
    Text *out = &exchange->reply;
    text_format(out, "{\"name\": \"%s\", \"versions\": [\"%s\"], \"platform\": \"trainer\", \"inputs\": [",
                exchange->service->name, model->id.text);
    for (int64_t i = 0; i < model->reader->columns.count; i++) {
        const InputColumn *column = &model->reader->columns.items[i];
        const Shape shape = column->kind == INPUT_ARRAY ? column->shape : SHAPE(1);
        start_tensor(out, i == 0, column->name,
                     column->kind == INPUT_NUMBER || column->kind == INPUT_ARRAY ? "FP64" : "BYTES", -1);
        for (int axis = 0; axis < shape.rank; axis++)
            text_format(out, ", %" PRId64, shape.sizes[axis]);
        text_append(out, "]}");
    }
    text_append(out, "], \"outputs\": [");
    for (int64_t i = 0; i < model->fields.count; i++) {
        start_tensor(out, i == 0, model->fields.items[i].name,
                     holds_texts(&model->fields.items[i]) ? "BYTES" : "FP64", -1);
        text_append(out, ", 1]}");
    }
    text_append(out, "]}\n");
    return true;
}

static void add_output(TensorSink *sink, const AnswerTable *table, int64_t column, bool binary)
{
    Region *region = &sink->exchange->region;
    const AnswerColumn *field = &table->columns.items[column];
    APPEND(region, sink->outputs,
           (OutputTensor){region_text(region, field->name), column, holds_texts(field), binary});
}

static bool add_named_output(TensorSink *sink, const AnswerTable *table, JsonValue output, bool binary,
                             Error *error)
{
    Region *region = &sink->exchange->region;
    const JsonValue quoted = json_member(output, "name"), parameters = json_member(output, "parameters"),
                    own = json_member(parameters, "binary_data");
    if (quoted.kind != JSON_IS_STRING || sink->outputs.count == MOST_NAMED_OUTPUTS)
        return fail(error, STATUS_DATA, "each output needs a name, and at most 4,096 can be named");
    if (json_count(parameters) > (own.kind != JSON_IS_ABSENT))
        return fail(error, STATUS_DATA, "an output takes no parameter but 'binary_data'");
    const JsonValue content = json_unquote(region, quoted);
    const char *name = region_format(region, "%.*s", (int)content.length, content.bytes);
    for (int64_t column = 0; column < table->columns.count; column++) {
        if (text_equal(table->columns.items[column].name, name)) {
            add_output(sink, table, column, own.kind == JSON_IS_ABSENT ? binary : json_spells(own, "true"));
            return true;
        }
    }
    return fail(error, STATUS_DATA, "the model has no output '%.100s'; GET /v2/models/%s lists them", name,
                sink->exchange->service->name);
}

static bool start(AnswerSink *self, const AnswerTable *table, Error *error)
{
    TensorSink *sink = (TensorSink *)self;
    if (sink->columns)
        return answer_sink_check_columns(table, sink->columns, error);
    sink->columns = table->columns.count;
    const bool binary =
        json_spells(json_member(json_member(sink->document, "parameters"), "binary_data_output"), "true");
    for (JsonWalk walk = {json_member(sink->document, "outputs")}; json_next(&walk);)
        TRY(add_named_output(sink, table, walk.value, binary, error));
    for (int64_t column = 0, named = sink->outputs.count; !named && column < table->columns.count; column++)
        add_output(sink, table, column, binary);
    return true;
}

/* A number has the digits that it has in text, so that every route gives the same. */
static void append_binary(TensorSink *sink, AnswerCell cell, Text *out)
{
    if (cell.text) {
        const uint32_t length = htole32((uint32_t)strlen(cell.text));
        text_append_bytes(out, (const char *)&length, sizeof length);
        text_append(out, cell.text);
        return;
    }
    if (!isnan(cell.number)) {
        text_clear(&sink->digits);
        number_append(&sink->digits, cell.number, cell.digits);
        cell.number = strtod(sink->digits.bytes, NULL);
    }
    uint64_t bits;
    memcpy(&bits, &cell.number, sizeof bits);
    bits = htole64(bits);
    text_append_bytes(out, (const char *)&bits, sizeof bits);
}

static bool take(AnswerSink *self, const AnswerTable *table, const char *fault, int64_t line, Error *error)
{
    TensorSink *sink = (TensorSink *)self;
    if (fault)
        return request_fail_for_row(fault, line, error);
    for (int64_t step = 0; step < table->steps; step++, sink->rows++) {
        for (int64_t i = 0; i < sink->outputs.count; i++) {
            OutputTensor *output = &sink->outputs.items[i];
            const AnswerCell cell = answer_table_cell(table, output->column, step);
            const size_t before = output->data.length;
            if (output->binary) {
                append_binary(sink, cell, &output->data);
            } else {
                text_append(&output->data, sink->rows ? ", " : "");
                answer_cell_append_json(cell, &output->data);
            }
            sink->bytes += (int64_t)(output->data.length - before);
            TRY(request_check_reply(sink->exchange, sink->bytes, error));
        }
    }
    return true;
}

static void write_output(const TensorSink *sink, int64_t index, Text *out)
{
    const OutputTensor *output = &sink->outputs.items[index];
    start_tensor(out, index == 0, output->name, output->holds_texts ? "BYTES" : "FP64", sink->rows);
    if (output->binary)
        text_format(out, ", 1], \"parameters\": {\"binary_data_size\": %zu}}", output->data.length);
    else
        text_format(out, ", 1], \"data\": [%s]}", text_string(&output->data));
}

static void write_reply(const TensorSink *sink)
{
    Exchange *exchange = sink->exchange;
    Text *out = &exchange->reply;
    const JsonValue id = json_member(sink->document, "id");
    text_format(out, "{\"model_name\": \"%s\", \"model_version\": \"%s\"", exchange->service->name,
                exchange->model->id.text);
    if (id.kind == JSON_IS_STRING) {
        const JsonValue content = json_unquote(&exchange->region, id);
        text_append(out, ", \"id\": ");
        json_append_string(out, region_format(&exchange->region, "%.*s", (int)content.length, content.bytes));
    }
    for (int64_t i = 0; i < exchange->warnings.count; i++) { /* the protocol's parameters cannot be lists */
        text_format(out, ", %s\"warning_%" PRId64 "\": ", i ? "" : "\"parameters\": {", i + 1);
        json_append_string(out, exchange->warnings.items[i]);
    }
    text_append(out, exchange->warnings.count ? "}, \"outputs\": [" : ", \"outputs\": [");
    for (int64_t i = 0; i < sink->outputs.count; i++)
        write_output(sink, i, out);
    text_append(out, "]}");
    const int64_t json_length = (int64_t)out->length;
    for (int64_t i = 0; i < sink->outputs.count; i++) {
        const OutputTensor *output = &sink->outputs.items[i];
        if (!output->binary)
            continue;
        text_append_bytes(out, output->data.bytes, output->data.length);
        exchange->json_length = json_length;
        exchange->type = "application/octet-stream";
    }
}

static bool read_request(Exchange *exchange, Rows *rows, JsonValue *document, Error *error)
{
    const char *stated = exchange->header(exchange, "Inference-Header-Content-Length"),
               *body = text_string(&exchange->body), *json = body;
    const int64_t bytes = (int64_t)exchange->body.length;
    int64_t length = bytes;
    if (stated) {
        char *end;
        length = strtoll(stated, &end, 10);
        if (*end || length <= 0 || length > bytes)
            return fail(error, STATUS_DATA,
                        "Inference-Header-Content-Length must be the length of the body's JSON");
        json = memcpy(region_allocate(&exchange->region, (size_t)length + 1), body, (size_t)length);
    }
    TRY(json_check(json, length, document, error));
    const JsonValue inputs = json_member(*document, "inputs");
    if (inputs.kind != JSON_IS_LIST)
        return fail(error, STATUS_DATA, "the body must have a list of 'inputs'");
    return input_tensors_read(exchange, rows, inputs, body + length, bytes - length, error);
}

bool route_infer(Exchange *exchange, Error *error)
{
    Rows rows;
    TensorSink sink = {{start, take}, exchange};
    TRY(request_start_rows(exchange, &rows, error));
    TRY(read_request(exchange, &rows, &sink.document, error));
    const bool answered = request_answer(exchange, &rows, &sink.sink, error);
    if (answered)
        write_reply(&sink);
    for (int64_t i = 0; i < sink.outputs.count; i++)
        text_free(&sink.outputs.items[i].data);
    text_free(&sink.digits);
    return answered;
}
