/* Parses the rows of history.csv. */
#include "engine/record/history.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/record/output_folder.h"

/* A heading holds a target's name, so a line break may stand between its quotes. */
static void skip_headings(FILE *stream)
{
    bool quoted = false;
    for (int c; (c = getc(stream)) != EOF && (c != '\n' || quoted);)
        quoted ^= c == '"';
}

static bool take_number(char **at, char ending, double *value)
{
    const char *start = *at;
    *value = strtod(start, at);
    return *at > start && *(*at)++ == ending;
}

static bool parse_row(char *at, HistoryRow *row)
{
    double epoch = 0, step = 0;
    bool good = take_number(&at, ',', &epoch) && take_number(&at, ',', &step) &&
                take_number(&at, ',', &row->learning_rate);
    for (int64_t i = 0; good && i < row->scores.count; i++)
        good = take_number(&at, ',', &row->scores.items[i].value);
    if (!good || !take_number(&at, '\n', &row->seconds) ||
        !(0 <= epoch && epoch <= step && step <= HUGE_SIZE))
        return false;
    row->epoch = (int64_t)epoch;
    row->step = (int64_t)step;
    return true;
}

static bool read_rows(FILE *stream, HistoryRow *row, HistorySink sink, void *context, Error *error)
{
    char *line = NULL;
    size_t capacity = 0;
    bool taken = true;
    skip_headings(stream);
    while (taken && getline(&line, &capacity, stream) > 0)
        taken = !parse_row(line, row) || sink(context, row, error);
    free(line);
    return taken;
}

bool history_read(const char *run, Scores names, HistorySink sink, void *context, Error *error)
{
    Region region = {0};
    HistoryRow row = {0};
    for (int64_t i = 0; i < names.count; i++)
        APPEND(&region, row.scores, names.items[i]);
    const char *path = path_in(&region, run, HISTORY_FILE);
    FILE *stream = fopen(path, "rbe");
    bool read = !stream || read_rows(stream, &row, sink, context, error);
    if (read && (!stream || ferror(stream)))
        read = fail(error, STATUS_RESOURCE, "cannot read %s: %s", path, strerror(errno));
    if (stream)
        fclose(stream);
    region_free(&region);
    return read;
}
