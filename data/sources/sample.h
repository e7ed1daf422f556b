/* The first rows of a delimited file, cut and classified, from which its dialect is worked out. */
#pragma once

#include "data/parse/missing.h"
#include "data/sources/rows.h"
#include "data/sources/source.h"

typedef struct {
    Slice *cells;
    int64_t count, filled;
    int64_t start, end; /* in bytes */
    int64_t lines_before, lines_through;
    bool after_gap; /* blank rows are not kept */
} SampleRow;

typedef struct {
    Slice text; /* that it was cut from */
    char delimiter;
    LIST(SampleRow) rows;
    int64_t usual_count, usual_rows; /* the commonest number of cells above one, and how many rows have it */
    const Missing *missing;
} Sample;

/* Cuts up to `most_rows` from `text`, from byte `start` on, before which there are `lines_before` lines. */
typedef struct {
    Slice text;
    int64_t start, lines_before;
    const SourceContext *context;
} SampleText;

Sample sample_cut(Region *region, const SampleText *text, char delimiter, int64_t most_rows);

/* What the cells of one column look like, over some rows. */
typedef struct {
    int64_t filled, numerals, others;
    int64_t figures;                /* numerals, and what else starts with a digit, as dates do */
    int64_t with_point, with_comma; /* numerals that read with that decimal mark alone */
    int64_t ambiguous_commas;       /* such as 1,234 */
} Census;

Census sample_census(const Sample *sample, int64_t column, int64_t first_row);

/* How many of the names stand in the row as cells. */
int64_t sample_row_matches(const SampleRow *row, TextList names);

SampleRow sample_row_copy(Region *region, const Slice *cells, int64_t count);

bool cell_is_numeral(Slice cell);
int64_t cells_numerals(const Slice *cells, int64_t count);

/* Whether the config names the columns by position or in csv.names, so that the file need have no header. */
bool config_expects_no_header(const SourceContext *context);
