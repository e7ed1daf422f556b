/* Reads what a pipe has, answers its whole rows, and waits for more. */
#include "engine/jobs/predict_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/utf8.h"
#include "engine/predict/rows_json.h"

enum { READ_BYTES = 64 << 10, MOST_ROW_BYTES = 16 << 20, MOST_ROWS = 4096, FAULTS_NAMED = 5 };

/* Input that ends within these, as that of `cat` mostly does, is read as a file is. */
enum { PAUSE_MILLISECONDS = 50, HEAD_BYTES = 4 << 20 };

typedef struct {
    TextSink text;
    Setup setup;
    const PredictRequest *request;
    RowReader *reader;
    Answering answering;

    Text input;
    size_t taken; /* of it */
    bool ended, is_json;
    CsvRows csv;
    int64_t json_lines, faults;
    bool *seen; /* by column: some JSON row has had it, or the user has been told */
} Pipe;

bool predict_is_piped(const PredictRequest *request)
{
    struct stat status;
    return text_equal(tree_text(request->source), "-") && !request->path && !request->explains &&
           !request->last_window && fstat(STDIN_FILENO, &status) == 0 && !S_ISREG(status.st_mode);
}

static bool read_more(Pipe *pipe, Error *error)
{
    Text *input = &pipe->input;
    char bytes[READ_BYTES];
    const ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
    if (got < 0)
        return fail(error, STATUS_DATA, "cannot read standard input: %s", strerror(errno));
    input->length -= pipe->taken;
    if (pipe->taken > 0)
        memmove(input->bytes, input->bytes + pipe->taken, input->length);
    pipe->taken = 0;
    pipe->ended = got == 0;
    text_append_bytes(input, bytes, (size_t)got);
    return true;
}

/* It waits for a first row, which in CSV is the second line. */
static bool read_head(Pipe *pipe, Error *error)
{
    for (bool has_row = false; !pipe->ended && pipe->input.length < HEAD_BYTES;) {
        if (has_row && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, PAUSE_MILLISECONDS) <= 0)
            break;
        TRY(read_more(pipe, error));
        const char *head = text_string(&pipe->input), *line_end = strchr(head, '\n');
        pipe->is_json = head[strspn(head, " \t\r\n")] == '{';
        has_row = line_end && (pipe->is_json || strchr(line_end + 1, '\n'));
    }
    return true;
}

static bool start_rows(const Pipe *pipe, Region *region, Rows *rows, Error *error)
{
    *rows = (Rows){.origin = "standard input", .is_piped = true};
    return rows_start(rows, pipe->reader, region, pipe->request->keep, error);
}

static bool lines_are_utf8(const Text *text)
{
    const char *at = text_string(text), *end = memrchr(at, '\n', text->length);
    for (int length = 1; end && at < end; at += length)
        TRY(*at && (length = utf8_decode(at, &(uint32_t){0})) > 0);
    return end != NULL;
}

/* As in what jq prints, the first line ends where an item is to follow. */
static bool json_spans_lines(const Text *input)
{
    const char *first = text_string(input) + strspn(text_string(input), " \t\r\n");
    const char *end = strchrnul(first, '\n');
    while (strchr(" \t\r", end[-1]))
        end--;
    return strchr("{[,:", end[-1]) != NULL;
}

/* Anything but JSON Lines, or plain text under a header, is left to the readers of files. */
static bool can_stream(Pipe *pipe, const Rows *rows)
{
    const char *first = text_string(&pipe->input), *at = first;
    if (pipe->is_json)
        return !json_spans_lines(&pipe->input);
    TRY(!pipe->ended && pipe->reader->has_plain_csv && lines_are_utf8(&pipe->input));
    TRY(csv_rows_read_header(&pipe->csv, rows, &at, first + pipe->input.length, &(Error){0}));
    pipe->taken = (size_t)(at - first);
    return true;
}

/* Puts all of the input in a file with no name, which takes the place of the pipe. */
static bool put_back(Pipe *pipe, Error *error)
{
    const char *folder = getenv("TMPDIR");
    char *path = region_format(&pipe->setup.region, "%s/stdin-XXXXXX", folder && *folder ? folder : "/tmp");
    const int descriptor = mkostemp(path, O_CLOEXEC);
    FILE *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w") : NULL;
    bool kept = file != NULL, going = true;
    while (kept && going) {
        pipe->taken = pipe->input.length;
        kept = fwrite(text_string(&pipe->input), 1, pipe->taken, file) == pipe->taken;
        if (!kept || pipe->ended)
            break;
        going = read_more(pipe, error);
    }
    kept = kept && fseek(file, 0, SEEK_SET) == 0 && dup2(descriptor, STDIN_FILENO) >= 0;
    if (!kept)
        error_set(error, STATUS_RESOURCE,
                  "cannot keep standard input in %s: %s; set TMPDIR to another folder", path,
                  strerror(errno));
    if (file)
        fclose(file);
    return kept && going;
}

/* As in a file of JSON Lines, a key that is left out is a gap. One that never comes may be misspelt. */
static void warn_of_absent_keys(Pipe *pipe, const Rows *rows)
{
    rows_find_absent(rows);
    for (int64_t row = 0; row < rows->count; row++)
        for (int64_t column = 0; column < rows->columns.count; column++)
            pipe->seen[column] |= rows_cell(rows, row, column)->kind != GIVEN_ABSENT;
    for (int64_t column = 0; rows->count > 0 && column < rows->columns.count; column++) {
        if (!pipe->seen[column])
            report_warning(pipe->setup.environment->reporter,
                           "standard input has no key '%s' so far, which is read as no value",
                           rows->columns.items[column].name);
        pipe->seen[column] = true;
    }
}

/* Such an object is something else, such as a wrapper of rows, and its answer would rest on nothing. */
static void refuse_if_foreign(const Rows *rows, int64_t row)
{
    for (int64_t column = 0; column < rows->reader->columns.count; column++)
        if (rows_cell(rows, row, column)->kind != GIVEN_ABSENT)
            return;
    rows_fault(rows, row, "the row has none of the model's columns, such as '%s'; null stands for no value",
               rows->columns.items[0].name);
}

static bool read_json_lines(Pipe *pipe, Rows *rows, int64_t most_rows, Error *error)
{
    TRY(rows_reserve(rows, most_rows, error));
    char *const end = pipe->input.bytes + pipe->input.length;
    for (char *line; (line = pipe->input.bytes + pipe->taken) < end && rows->count < most_rows;) {
        char *line_end = memchr(line, '\n', (size_t)(end - line));
        if (!line_end && !pipe->ended)
            break;
        const size_t length = (size_t)((line_end ? line_end : end) - line);
        line[length] = '\0';
        pipe->taken += length + (line_end != NULL);
        pipe->json_lines++;
        if (strspn(line, " \t\r") == length)
            continue;
        const int64_t row = rows->count++;
        rows->lines[row] = pipe->json_lines;
        JsonValue object;
        if (json_check(line, (int64_t)length, &object, error))
            TRY(rows_json_set_row(rows, row, object, error));
        else
            rows_fault(rows, row, "%s", error->message);
        refuse_if_foreign(rows, row);
    }
    warn_of_absent_keys(pipe, rows);
    return true;
}

static bool read_rows(Pipe *pipe, Rows *rows, Error *error)
{
    const int64_t waiting = (int64_t)(pipe->input.length - pipe->taken);
    const int64_t most_rows =
        max64(1, min64(min64(MOST_ROWS, waiting), MOST_GIVEN_VALUES / 2 / rows->columns.count));
    if (pipe->is_json)
        return read_json_lines(pipe, rows, most_rows, error);
    const char *first = pipe->input.bytes, *at = first + pipe->taken;
    TRY(csv_rows_read(&pipe->csv, rows, &at, at + waiting, pipe->ended, most_rows, error));
    pipe->taken = (size_t)(at - first);
    return true;
}

static bool answer_waiting(Pipe *pipe, Error *error)
{
    const Environment *environment = pipe->setup.environment;
    Region region = {0};
    Rows rows;
    const bool answered = start_rows(pipe, &region, &rows, error) && read_rows(pipe, &rows, error) &&
                          (rows.count == 0 || answer_rows(&pipe->answering, &rows, error));
    region_free(&region);
    return answered && environment->check_warnings(environment, error) && csv_flush(&pipe->text.csv, error);
}

static bool take(AnswerSink *self, const AnswerTable *table, const char *fault, int64_t line, Error *error)
{
    Pipe *pipe = (Pipe *)self;
    if (fault && pipe->faults++ < FAULTS_NAMED)
        report_warning(pipe->setup.environment->reporter,
                       "standard input:%" PRId64 ": %s (it gets no prediction)", line, fault);
    return text_sink_methods.take(self, table, fault, line, error);
}

static bool stream(Pipe *pipe, Error *error)
{
    Reporter *reporter = pipe->setup.environment->reporter;
    while (!pipe->ended || pipe->taken < pipe->input.length) {
        const size_t before = pipe->taken;
        TRY(answer_waiting(pipe, error));
        TRY(report_progress(reporter, "predicting", 0, 0, "rows", error));
        if (pipe->taken > before)
            continue;
        if (pipe->input.length - pipe->taken > MOST_ROW_BYTES)
            return fail(
                error, STATUS_DATA,
                "standard input has a row beyond the limit of 16 MiB, or a quote that is never closed");
        TRY(read_more(pipe, error));
    }
    if (pipe->faults > FAULTS_NAMED)
        report_warning(reporter, "%s bad rows in all get no prediction", format_count(pipe->faults).text);
    csv_report_guarded(&pipe->text.csv, reporter);
    return pipe->answering.answered > 0 || pipe->faults == 0 ||
           fail(error, STATUS_DATA, "no row could be answered, for the reasons in the warnings");
}

static bool open_predictor(Pipe *pipe, Error *error)
{
    Setup *setup = &pipe->setup;
    const MemberList members = setup->ensemble.members;
    setup_batch_as_trained(pipe->request->file, &setup->request);
    TRY(setup_open_backend(setup, error));
    TRY(setup_complete_data_request(setup, &pipe->answering.data, error));
    TRY(members_read_weights(pipe->request->file, members, error));
    predict_set_threshold(members.items[0].model, pipe->request->threshold);
    PredictorRequest request = setup_predictor_request(setup);
    request.keeps_programs = true;
    request.reporter = NULL;
    pipe->answering.predictor = setup->predictor = predictor_open(&request);
    pipe->answering.sink = &pipe->text.sink;
    pipe->text.sink.take = take;
    return true;
}

/* A header must name the steps of the longest row, which may be the last. */
static bool header_needs_all_rows(const Pipe *pipe, const Model *model)
{
    for (int64_t i = 0; pipe->text.format == ROWS_AS_CSV && i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        if (objective->target->kind == FIELD_NUMBERS && objective->output->timeline != NO_TIMELINE)
            return true;
    }
    return false;
}

static bool run(Pipe *pipe, bool *whole, Error *error)
{
    Region *region = &pipe->setup.region;
    MemberList *members = &pipe->setup.ensemble.members;
    TRY(members_read(region, pipe->request->file, members, error));
    pipe->reader = row_reader_open(members_preprocessors(region, *members), pipe->request->data, error);
    TRY(pipe->reader);
    *whole = pipe->reader->reads_neighbours || header_needs_all_rows(pipe, members->items[0].model);
    if (*whole)
        return true;
    Rows rows;
    TRY(start_rows(pipe, region, &rows, error));
    pipe->seen = NEW_ARRAY(region, bool, rows.columns.count);
    TRY(read_head(pipe, error));
    *whole = !can_stream(pipe, &rows);
    return *whole ? put_back(pipe, error) : open_predictor(pipe, error) && stream(pipe, error);
}

bool predict_pipe(const Setup *setup, const PredictRequest *request, TextSink sink, PredictCounts *counts,
                  bool *whole, Error *error)
{
    Pipe pipe = {sink, .request = request};
    setup_begin(&pipe.setup, setup->environment, &setup->resources);
    pipe.setup.request = setup->request;
    *whole = false;
    const bool done = run(&pipe, whole, error);
    *counts = (PredictCounts){pipe.answering.answered + pipe.answering.unusable, pipe.answering.unusable};
    row_reader_close(pipe.reader);
    setup_close(&pipe.setup);
    region_free(&pipe.csv.region);
    text_free(&pipe.input);
    text_free(&pipe.text.csv.pending);
    return done;
}
