/* Results for people, on stdout: styled lines and aligned tables in which users' text stays text. */
#pragma once

#include <stdarg.h>

#include "cmd/cli/screen.h"
#include "engine/base/figures.h"
#include "engine/base/options.h"

/* Both escape control characters, line breaks too. A failed write is reported once the command returns. */
void print_part(Style style, const char *format, ...) PRINTF_LIKE(2);
void print_line(Style style, const char *format, ...) PRINTF_LIKE(2);
void print_blank_line(void);

/* For functions that take a format as those do. */
char *format_in(Region *region, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

/* Breaks `text` between words to fit the terminal; its own line breaks separate paragraphs. */
void print_wrapped(int indent, const char *text);

/* For CSV, YAML and the like: exactly these bytes, except that a terminal gets control characters escaped. */
bool print_bytes(const char *bytes, size_t length, Error *error);
bool print_config(const Tree *config, Error *error);
bool print_flush(Error *error); /* fails if anything could not be written */
bool print_reader_left(void);   /* a write failed because nothing reads the pipe any more */

typedef struct {
    const char *text;
    Style style;
} TableCell;

/*
 * Start with {.layout = "lrl"}: a letter a column, aligned left or right, or `w` for a last one that wraps.
 */
typedef struct {
    const char *layout;
    int indent;
    Region region;
    LIST(TableCell) cells; /* row by row */
} TextTable;

void table_add(TextTable *table, Style style, const char *format, ...) PRINTF_LIKE(3);
void table_add_headings(TextTable *table, const char *const *headings); /* one a column */
void table_print(TextTable *table);                                     /* and frees it */
