/* Writes delimited text a cell at a time, and keeps spreadsheets from running a text cell as a formula. */
#pragma once

#include "engine/base/reporter.h"
#include "engine/core/shape.h"

/* Where bytes go. */
typedef struct {
    bool (*write)(void *context, const char *bytes, size_t length, Error *error);
    void *context;
} Outlet;

/* Start with the first three set, and end with text_free(&pending). */
typedef struct {
    Outlet outlet;
    char delimiter;
    bool verbatim;   /* otherwise text that a spreadsheet would run gets a leading apostrophe */
    int64_t guarded; /* how many cells got one */
    int64_t cells;   /* in this row so far */
    size_t row_start;
    Text pending;
} CsvWriter;

void csv_put_text(CsvWriter *writer, const char *text);
void csv_put_integer(CsvWriter *writer, int64_t value);
void csv_put_number(CsvWriter *writer, double value, int digits); /* as %.*g would, for up to 15 digits */
bool csv_end_row(CsvWriter *writer, Error *error);
bool csv_flush(CsvWriter *writer, Error *error);
void csv_report_guarded(const CsvWriter *writer, Reporter *reporter);

/* Appends a number as csv_put_number spells it. */
void number_append(Text *out, double value, int digits);

/* Appends the heading of one element of an array: NAME.2.0, or NAME if it is the only one. */
void csv_name_element(Text *out, const char *name, Shape shape, int64_t element);
