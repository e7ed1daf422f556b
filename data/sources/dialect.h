/* How one delimited file is laid out. */
#pragma once

#include "data/sources/headings.h"

typedef struct {
    const char *name; /* NULL for an empty column with no name */
    DecimalMark decimal;
    bool looks_textual, heads_rows;
    bool has_figures; /* numbers or dates */
} DialectColumn;

typedef struct {
    char delimiter;
    const CsvOptions *options;
    PreprocessingVersion version;
    int64_t start, lines_before; /* of the first row of data */
    bool has_header, has_comments, ends_lines_in_lf;
    Headings headings;
    DecimalMark decimal;         /* of the columns that do not show their own */
    LIST(DialectColumn) columns; /* any more cells in a row are empty */
    int64_t fewest_cells;        /* a row may leave off the columns after these */
    bool tail_has_values;        /* some rows fill those */
} Dialect;

/* Works out what the options leave open from `text`, the first whole lines of the file `name`. */
bool dialect_detect(Slice text, const char *name, const SourceContext *context, Dialect *dialect,
                    Error *error);
