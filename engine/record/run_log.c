/* Appends to a run's logs, and cuts them back to a checkpoint. */
#include "engine/record/run_log.h"

#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/config/json.h"
#include "engine/record/output_folder.h"
#include "engine/store/atomic_file.h"

static bool is_decision(const char *line, size_t length)
{
    Region region = {0};
    Error ignored;
    const Tree *event = json_parse(&region, line, length, "", &ignored);
    bool decision = !event || tree_get(event, "monitor");
    region_free(&region);
    return decision;
}

/* The whole lines within the first `committed` bytes, and those after them that are not `redone`. */
static void select_lines(const Text *old, int64_t committed, bool (*redone)(const char *, size_t), Text *kept)
{
    const char *start = text_string(old), *limit = start + old->length;
    for (const char *line = start, *end; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1)
        if (end - start < committed || (redone && !redone(line, (size_t)(end - line))))
            text_append_bytes(kept, line, (size_t)(end + 1 - line));
}

static bool log_open(LogFile *file, const char *path, int64_t committed, bool (*redone)(const char *, size_t),
                     Error *error)
{
    Text old = {0}, kept = {0};
    bool opened = file_read_if_present(path, &old, error);
    select_lines(&old, committed, redone, &kept);
    opened = opened && (kept.length == old.length || atomic_file_save(path, kept.bytes, kept.length, error));
    int descriptor = opened ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (descriptor >= 0)
        *file = (LogFile){path, descriptor, (int64_t)kept.length, .unsynced = true};
    else if (opened)
        file_fail_to_write(error, path, errno);
    text_free(&old);
    text_free(&kept);
    return descriptor >= 0;
}

/* Ends the line, writes it and frees it. A partly written line is cut off, as later lines may still follow.
 */
static bool log_append(LogFile *file, Text *line, Error *error)
{
    text_append(line, "\n");
    bool written = file_write_fully(file->descriptor, line->bytes, line->length) ||
                   file_fail_to_write(error, file->path, errno);
    if (written)
        file->length += (int64_t)line->length;
    else
        (void)!ftruncate(file->descriptor, file->length);
    file->unsynced = true;
    text_free(line);
    return written;
}

/* A score's name may contain a target's, so it may need quotes, or an apostrophe against spreadsheet
 * formulas. */
static void append_heading(Text *line, const char *name)
{
    Text cell = {0};
    text_format(&cell, "%s%s", strchr("=+-@\t\r", *name) ? "'" : "", name);
    size_t size = csv_write(NULL, 0, cell.bytes, cell.length);
    char *quoted = allocate(size + 1);
    csv_write(quoted, size, cell.bytes, cell.length);
    text_format(line, "%s,", strpbrk(name, ",\"\r\n") ? quoted : cell.bytes);
    free(quoted);
    text_free(&cell);
}

static bool write_headings(LogFile *history, Scores names, Error *error)
{
    Text line = {0};
    text_append(&line, "epoch,step,learning_rate,");
    for (int64_t i = 0; i < names.count; i++)
        append_heading(&line, names.items[i].name);
    text_append(&line, "seconds");
    return log_append(history, &line, error);
}

bool run_log_open(RunLog *log, const char *history, const char *events, LogLengths committed, Scores names,
                  Error *error)
{
    *log = (RunLog){0};
    TRY(log_open(&log->events, events, committed.events, is_decision, error));
    TRY(log_open(&log->history, history, committed.history, NULL, error));
    return log->history.length > 0 || write_headings(&log->history, names, error);
}

void run_log_close(RunLog *log)
{
    if (log->history.path)
        close(log->history.descriptor);
    if (log->events.path)
        close(log->events.descriptor);
    *log = (RunLog){0};
}

bool run_log_row(RunLog *log, const HistoryRow *row, Error *error)
{
    Text line = {0};
    text_format(&line, "%" PRId64 ",%" PRId64 ",%.10g,", row->epoch, row->step, row->learning_rate);
    for (int64_t i = 0; i < row->scores.count; i++) {
        double value = row->scores.items[i].value;
        text_format(&line, "%s,", isnan(value) ? "nan" : format_double(value).text);
    }
    text_format(&line, "%.3f", row->seconds);
    return log_append(&log->history, &line, error);
}

static Label format_now(void)
{
    Label label;
    struct tm parts;
    time_t now = time(NULL);
    strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    return label;
}

bool run_log_event(RunLog *log, const char *name, int64_t epoch, int64_t step, const Tree *details,
                   Error *error)
{
    Region region = {0};
    Tree *event = tree_new(&region, TREE_MAP);
    tree_set(&region, event, "event", tree_new_text(&region, name));
    tree_set(&region, event, "time", tree_new_text(&region, format_now().text));
    tree_set(&region, event, "epoch", tree_new_integer(&region, epoch));
    tree_set(&region, event, "step", tree_new_integer(&region, step));
    for (int64_t i = 0; i < tree_count(details); i++)
        tree_append(&region, event, tree_item(details, i));
    Text line = {0};
    json_write(event, JSON_ONE_LINE, &line);
    region_free(&region);
    return log_append(&log->events, &line, error);
}

static bool log_sync(LogFile *file, Error *error)
{
    if (file->unsynced && fdatasync(file->descriptor) != 0)
        return file_fail_to_write(error, file->path, errno);
    file->unsynced = false;
    return true;
}

bool run_log_sync(RunLog *log, LogLengths *lengths, Error *error)
{
    *lengths = (LogLengths){log->history.length, log->events.length};
    TRY(log_sync(&log->history, error));
    return log_sync(&log->events, error);
}

const Tree *run_log_first_event(Region *region, const char *run)
{
    Text events = {0};
    Error ignored;
    file_read_if_present(path_in(region, run, EVENTS_FILE), &events, &ignored);
    const char *start = text_string(&events), *end = strchr(start, '\n');
    const Tree *event = end ? json_parse(region, start, (size_t)(end - start), EVENTS_FILE, &ignored) : NULL;
    text_free(&events);
    return event;
}
