/* A run's two logs, history.csv and events.jsonl. Lines go out at once; they are synced only when asked. */
#pragma once

#include "engine/train/loop.h"

typedef struct {
    int64_t history, events;
} LogLengths;

typedef struct {
    const char *path; /* NULL while it is closed */
    int descriptor;
    int64_t length;
    bool unsynced;
} LogFile;

typedef struct {
    LogFile history, events;
} RunLog;

/*
 * Opens the logs, whose paths must outlive them. Of what was logged past `committed`, it drops the rows and
 * decisions, which will be made again, and keeps the starts and stops. `names` are the scores of a row.
 * However it ends, close it.
 */
bool run_log_open(RunLog *log, const char *history, const char *events, LogLengths committed, Scores names,
                  Error *error);
void run_log_close(RunLog *log); /* accepts a zeroed one */

bool run_log_row(RunLog *log, const HistoryRow *row, Error *error);

/* One line: the event's name, the time, the epoch and step, then `details` (a mapping, or NULL). */
bool run_log_event(RunLog *log, const char *name, int64_t epoch, int64_t step, const Tree *details,
                   Error *error);

bool run_log_sync(RunLog *log, LogLengths *lengths, Error *error);

/* A run's first event, or NULL if it never logged one. */
const Tree *run_log_first_event(Region *region, const char *run);
