/* Any bytes as the body of a request. The first byte picks the route and its headers. */
#include <stdlib.h>
#include <string.h>

#include "engine/config/json.h"
#include "engine/serve/exchange.h"
#include "tests/fuzz/harness.h"

static const char *const paths[] = {"/predict", "/invocations", "/v2/models/model/infer"};

typedef struct {
    Exchange exchange;
    bool is_csv;
    Label json_length; /* empty for no header */
} Request;

static const char *header_of(const Exchange *exchange, const char *name)
{
    const Request *request = (const Request *)exchange;
    if (text_equal(name, "Content-Type"))
        return request->is_csv ? "text/csv" : NULL;
    return *request->json_length.text ? request->json_length.text : NULL;
}

/* These three stand in for the model, which would only slow the build: the rows are encoded, and echoed. */
const char *answers_label(const Answers *answers, int64_t label, int64_t step)
{
    (void)step;
    return answers->annotation.labels.items[label];
}

int answer_digits(const Answer *answer, int64_t element)
{
    (void)answer, (void)element;
    return 1;
}

static bool echo_rows(AnswerSink *sink, const Rows *rows, Dataset *view, Error *error)
{
    Answers answers = {rows->region, view, .label_names = view->label_names};
    const AnswerTable table = answer_table_of(&answers);
    require(view->examples[SPLIT_TEST] == rows->count);
    TRY(sink->start(sink, &table, error));
    for (int64_t row = 0; row < rows->count; row++) {
        require(view->annotate(view, SPLIT_TEST, row, &answers.annotation, error));
        require(answers.annotation.usable == !rows->faults[row]);
        TRY(sink->take(sink, &table, rows->faults[row], rows->lines[row], error));
    }
    return true;
}

bool lane_answer(Lane *lane, Answering *answering, const Rows *rows, Error *error)
{
    (void)lane;
    RowTable holder = {0};
    Dataset *view = row_table_load(&holder, rows, answering->data, error)
                        ? dataset_view(holder.table, rows->reader->preprocessors.items[0], NULL, NULL, error)
                        : NULL;
    const bool answered = view && echo_rows(answering->sink, rows, view, error);
    if (view)
        view->close(view);
    row_table_close(&holder);
    return answered;
}

static const ServedModel *open_model(void)
{
    static ServedModel model;
    static const Dataset *trained;
    static const Preprocessor *preprocessor;
    if (trained)
        return &model;
    Error error;
    const char *yaml =
        region_format(&model.region,
                      "{train: '%s', input: {flat: [x, day, city], words: words, values: values}, "
                      "target: y, columns: {words: text, values: array, day: datetime}}",
                      harness_table(&model.region));
    require((trained = dataset_from_yaml(&model.region, yaml, (DataRequest){DATA_TRAIN}, &error)));
    require((preprocessor = preprocessor_read(trained->fitted, &error)));
    require((model.reader = row_reader_open((PreprocessorList){&preprocessor, 1}, NULL, &error)));
    return &model;
}

/* What Jansson takes for JSON must pass our check too, unless it is nested too deeply. */
static void compare_with_jansson(const Text *body)
{
    Region region = {0};
    Error error;
    if (json_parse(&region, body->bytes, body->length, "the body", &error) &&
        strlen(body->bytes) == body->length)
        require(json_check(body->bytes, (int64_t)body->length, &(JsonValue){0}, &error) ||
                strstr(error.message, "nested"));
    region_free(&region);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static Service service = {"model", .max_rows = 100};
    if (length == 0)
        return 0;
    Request request = {{&service, .header = header_of}, bytes[0] & 4};
    Exchange *exchange = &request.exchange;
    exchange->route = route_find(&service, paths[(bytes[0] & 3) % COUNT_OF(paths)], &exchange->version);
    exchange->arguments.values[ARGUMENT_KEEP] = bytes[0] & 8 ? "id,city,a.b" : NULL;
    text_append_bytes(&exchange->body, (const char *)bytes + 1, length - 1);
    compare_with_jansson(&exchange->body);
    const char *line_end = strchr(exchange->body.bytes, '\n'); /* binary tensors follow the first line */
    if (line_end)
        request.json_length = format_double((double)(line_end + 1 - exchange->body.bytes));
    exchange_answer(exchange, &(Lane){.model = open_model()});

    require(exchange->status < HTTP_SERVER_ERROR);
    if (text_equal(exchange->type, JSON_TYPE)) {
        Region region = {0};
        require(json_parse(&region, exchange->reply.bytes, exchange->reply.length, "the reply", &(Error){0}));
        region_free(&region);
    }
    text_free(&exchange->reply);
    return 0;
}
