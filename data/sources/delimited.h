/* Delimited text as a source, for the readers that turn another format into it. */
#pragma once

#include "data/sources/dialect.h"
#include "data/sources/text_file.h"

typedef struct {
    SourceFile base;
    TextFile file;
    Dialect dialect;
} Delimited;

/* Once `file` is open. Paths in its cells are relative to `folder`. */
bool delimited_start(Delimited *source, const char *folder, const SourceContext *context, Error *error);

/*
 * footer.c: takes the notes or totals that stand under the table off `text`, the last rows of a file that has
 * ended. It may read the `passed` bytes before them again.
 */
bool footer_trim(Delimited *source, int64_t passed, bool predicting, Slice *text, Error *error);

/* delimited_rounds.c: its read_rows. */
bool delimited_read_rows(SourceFile *self, RowSink *sink, Error *error);
