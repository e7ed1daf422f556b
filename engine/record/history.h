/* Reads a run's history.csv back, a row at a time. */
#pragma once

#include "engine/train/loop.h"

typedef bool (*HistorySink)(void *context, const HistoryRow *row, Error *error);

/* `names` are the scores of a row, which lasts until the sink returns. */
bool history_read(const char *run, Scores names, HistorySink sink, void *context, Error *error);
