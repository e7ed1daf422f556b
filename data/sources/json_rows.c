/* Finds where each row ends, so that Jansson is given one at a time and memory does not grow with the file.
 */
#include "data/sources/json_rows.h"

#include <ctype.h>

#include "data/sources/json_cells.h"

enum { STEP_BYTES = 256 << 10 };

#define RECORDS_ADVICE "each row must be an object, as in [{\"x\": 1}, {\"x\": 2}]"

typedef struct {
    TextFile *file;
    const char *name, *task;
    Reporter *reporter;
    Snapshot *snapshot;
    Buffer text;
    Slice rest;   /* of the text */
    int64_t line; /* that the rest starts on */
    bool in_array, by_lines;
} Reading;

static Slice without_spaces(Slice text)
{
    while (text.length > 0 && isspace((uint8_t)*text.bytes))
        text = slice_from(text, 1);
    return text;
}

static bool take(Slice *text, const char *mark)
{
    *text = without_spaces(*text);
    return slice_take_prefix(text, mark);
}

bool json_rows_start(Slice head, const char *name, bool needs_name)
{
    const bool is_named_so = strcasestr(basename(name), ".json") || strcasestr(basename(name), ".ndjson");
    const bool has_remark =
        take(&head, "//") || take(&head, "/*") || take(&head, "```"); /* to be refused as JSON */
    const bool is_array = take(&head, "["), has_object = take(&head, "{");
    return is_named_so ? has_remark || is_array || has_object
                       : !has_remark && !needs_name && has_object && take(&head, "\"");
}

static void advance(Reading *reading, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        reading->line += reading->rest.bytes[i] == '\n';
    reading->rest = slice_from(reading->rest, length);
}

static bool read_more(Reading *reading, Error *error)
{
    if (reading->rest.length > MAX_ROW_BYTES)
        return fail(error, STATUS_DATA,
                    "%s:%" PRId64 ": the row is beyond the limit of 16 MiB; " RECORDS_ADVICE, reading->name,
                    reading->line);
    buffer_drop_front(&reading->text, reading->text.length - reading->rest.length);
    TRY(text_file_read(reading->file, &reading->text,
                       min64(2 * reading->text.length, MAX_ROW_BYTES) + STEP_BYTES, error));
    reading->rest = (Slice){reading->text.bytes, reading->text.length};
    const ByteStream *stream = &reading->file->stream;
    const int64_t done =
        reading->file->ended ? stream->stamp.bytes : min64(stream->offset, stream->stamp.bytes - 1);
    return report_progress(reading->reporter, reading->task, done, stream->stamp.bytes, "bytes", error);
}

/* Afterwards the rest is empty only at the end of the file. */
static bool skip_spaces(Reading *reading, Error *error)
{
    for (;;) {
        advance(reading, reading->rest.length - without_spaces(reading->rest).length);
        if (reading->rest.length > 0 || reading->file->ended)
            return true;
        TRY(read_more(reading, error));
    }
}

/* Of the value that the text starts with; 0 if it goes on. */
static int64_t value_length(Slice text)
{
    for (int64_t at = 0, depth = 0; at < text.length;) {
        const char mark = text.bytes[at];
        const int64_t length = mark == '"' ? json_quoted_length(slice_from(text, at)) : 1;
        if (length == 0)
            return 0;
        at += length;
        depth += (mark == '{' || mark == '[') - (mark == '}' || mark == ']');
        if (depth <= 0)
            return at;
    }
    return 0;
}

static bool find_row(Reading *reading, Slice *row, Error *error)
{
    for (;;) {
        *row = reading->rest;
        const char *end = reading->by_lines ? memchr(row->bytes, '\n', (size_t)row->length) : NULL;
        const int64_t length = end ? end - row->bytes : reading->by_lines ? 0 : value_length(*row);
        row->length = length ? length : row->length;
        if (length || reading->file->ended)
            return true;
        TRY(read_more(reading, error));
    }
}

/* A whole table in one object, as pandas writes by default, or as an API wraps its records. */
static bool is_packed_table(json_t *object)
{
    size_t containers = 0;
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const json_t *value = json_object_iter_value(member);
        if (json_is_object(json_array_get(value, 0)))
            return true;
        containers += json_is_object(value) || json_is_array(value);
    }
    return containers > 1 && containers == json_object_size(object);
}

static bool refuse_packed_table(Reading *reading, json_t *row, Error *error)
{
    const bool is_alone =
        snapshot_rows(reading->snapshot) == 0 && !reading->in_array && reading->rest.length == 0;
    return !is_alone || !strcasestr(reading->name, ".json") || strcasestr(reading->name, ".jsonl") ||
           !is_packed_table(row) ||
           fail(error, STATUS_DATA,
                "%s is one object that holds a table; " RECORDS_ADVICE
                ", which pandas writes with orient='records', and jq .KEY takes out of a wrapper",
                reading->name);
}

/* Only where each line is a row can the next one be found after a broken one. */
static bool put_fault(Reading *reading, int64_t line, const char *reason, Error *error)
{
    if (!reading->by_lines)
        return fail(error, STATUS_DATA, "%s:%" PRId64 ": %s", reading->name, line, reason);
    snapshot_put_fault(reading->snapshot, reason);
    return true;
}

static bool put_row(Reading *reading, json_t *row, int64_t line, const json_error_t *problem, Error *error)
{
    if (json_is_object(row)) {
        TRY(refuse_packed_table(reading, row, error));
        json_cells_put_row(reading->snapshot, row);
        return true;
    }
    if (row || (problem->position <= 1 && reading->in_array))
        return put_fault(reading, line, RECORDS_ADVICE, error);
    char reason[2 * sizeof(Label)];
    snprintf(reason, sizeof reason, "the JSON is damaged or cut short (%s)",
             slice_excerpt(slice_of(problem->text)).text);
    return put_fault(reading, line + max64(problem->line - 1, 0), reason, error);
}

static bool read_row(Reading *reading, Error *error)
{
    Slice text;
    TRY(find_row(reading, &text, error));
    const int64_t line = reading->line;
    json_error_t problem;
    json_t *row = json_cells_parse(text, &problem);
    advance(reading, text.length);
    const bool is_one_line = reading->line == line;
    const bool read = skip_spaces(reading, error) && put_row(reading, row, line, &problem, error);
    json_decref(row);
    if (snapshot_rows(reading->snapshot) == 0 && !reading->in_array)
        reading->by_lines = is_one_line && reading->line > line;
    return read && snapshot_end_row(reading->snapshot, reading->in_array ? 0 : line, error);
}

static bool read_array(Reading *reading, Error *error)
{
    TRY(skip_spaces(reading, error));
    for (bool is_first = true; !slice_take_prefix(&reading->rest, "]"); is_first = false) {
        const bool goes_on = is_first || slice_take_prefix(&reading->rest, ",");
        TRY(skip_spaces(reading, error));
        if (!goes_on || reading->rest.length == 0)
            return fail(error, STATUS_DATA,
                        "%s:%" PRId64 ": the JSON is damaged or cut short (',' or ']' expected)",
                        reading->name, reading->line);
        TRY(read_row(reading, error));
    }
    TRY(skip_spaces(reading, error));
    return reading->rest.length == 0 ||
           fail(error, STATUS_DATA,
                "%s:%" PRId64 ": text follows the array of rows; name several files in a list", reading->name,
                reading->line);
}

static bool read_all(Reading *reading, Error *error)
{
    TRY(skip_spaces(reading, error));
    if ((reading->in_array = slice_take_prefix(&reading->rest, "[")))
        return read_array(reading, error);
    while (reading->rest.length > 0)
        TRY(read_row(reading, error));
    return true;
}

bool json_rows_read(SourceFile *file, TextFile *text, const char *folder, const SourceContext *context,
                    Error *error)
{
    Reading reading = {text,
                       file->name,
                       region_format(context->region, "reading %s", file->name),
                       context->reporter,
                       snapshot_new(context->region, context->storage, file->name),
                       .rest = slice_of(""),
                       .line = 1};
    const bool read = read_all(&reading, error);
    buffer_free(&reading.text);
    text_file_report(text, context->reporter);
    TRY(snapshot_finish(reading.snapshot, read ? error : &(Error){0}) && read);
    snapshot_offer(reading.snapshot, file, folder, context);
    return file->columns.count > 0 || fail(error, STATUS_DATA, "%s has no rows", file->name);
}
