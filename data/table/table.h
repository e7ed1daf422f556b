/* The table: the columns in use, with the rows of every source one after another, and what is known of each
 * row. */
#pragma once

#include <pthread.h>

#include "data/parse/missing.h"
#include "data/table/scan.h"
#include "data/table/source_file.h"
#include "engine/base/isolated.h"
#include "engine/core/rows.h"

typedef enum {
    FORM_NUMBER,   /* a double; NAN when missing */
    FORM_TEXT,     /* a Span of the heap */
    FORM_ARRAY,    /* shape_count(shape) values of `type` */
    FORM_INFERRED, /* only asked for: loading settles on one of the above */
} Form;

/* A cell that the column's form cannot hold. */
typedef enum {
    FLAW_NONE,
    FLAW_NOT_A_NUMBER,
    FLAW_AMBIGUOUS,
    FLAW_NOT_TEXT,
    FLAW_ZERO_BYTE,
    FLAW_TOO_LONG
} Flaw;

typedef struct {
    int64_t row;
    Flaw flaw;
    char text[72];
} BadCell;

typedef struct Column {
    Table *table;
    const char *name;
    Form form;
    bool inferred;
    const Missing *missing;              /* loading applies it to numbers; text is held as it was written */
    const SourceColumn **source_columns; /* by file; NULL for a computed column */
    const char *if_absent;               /* advice for a file that lacks it, or NULL */
    struct Column *sibling;              /* the same source column, in another form */

    Cells *cells, *heap;
    Cells *moments; /* of the first column of a window's order_by under `every`: each row's whole time */
    NumberType type;
    Shape shape;
    DecimalMark decimal;

    int64_t numerals, others; /* of the cells that came as text and are not missing */
    Cells *bad_cells;
    bool fits_floats;   /* loading has shown that a float can hold each of its numbers */
    bool has_gaps;      /* if it has: some row has no number */
    double least, most; /* of an array's finite values */
    bool fractional, non_finite;
    void *hasher;         /* while the table loads */
    uint64_t fingerprint; /* of its content; computed columns have none */
} Column;

/* A row's marks: its Split in the lowest bits, and these. */
enum {
    ROW_SPLIT = 3,
    ROW_BAD = 4,
    ROW_NO_TARGET = 8,
    ROW_INCOMPLETE = 16, /* lacks an input that is not to be filled */
    ROW_STARTS_SERIES = 32,
    ROW_TOO_LONG = 64,    /* a training target beyond its max_length */
    ROW_AFTER_HOLE = 128, /* rows are missing from its series just before it */
};

/* One source's stretch of the table. Sources that are not given have none. */
typedef struct {
    int64_t first_file, file_count;
    int64_t first_row, rows;
} SourceRange;

/*
 * An overlay is a Table that shares the cells of an open one, its base, and never writes to them. It has its
 * own storage and count of bad rows, and its own marks once table_own_marks has copied them. Each fit and
 * each shared view works on one.
 */
struct Table {
    const Table *base; /* NULL unless this is an overlay */
    Region *region;
    Storage storage;
    Reporter *reporter;
    int threads;
    int64_t memory_bytes;
    int64_t working_bytes; /* for scratch buffers, besides the storage's limit */
    PreprocessingVersion version;
    bool predicting, skips_bad_rows;
    bool windowed; /* a row with no target then still serves as history */

    const Rows *given; /* if its only source is rows in memory */
    SourceFileList files;
    SourceRange sources[SPLIT_COUNT];
    pthread_mutex_t *source_lock; /* cursors on several threads may read the same source in place */
    Isolated isolated_reader;     /* while the table loads: see isolated_read.h */

    LIST(Column *) columns;
    Dictionary column_names;
    LIST(Column *) by_name;
    LIST(Dictionary *) dictionaries;

    int64_t rows;
    Cells *places;   /* int64_t: the file, and the line or row in it */
    Scan marks;      /* uint8_t */
    bool reassigned; /* a RowSplits has replaced the config's split */
    bool rereading;  /* what there is to warn of has been said */
    int64_t bad_rows;
    const char *first_bad_row; /* what was wrong with it */
};

enum { PLACE_LINE_BITS = 44 };

void table_start(Table *table, Region *region, const DataRequest *request);
void table_start_overlay(Table *overlay, const Table *base, Region *region, const ViewOptions *options);
void table_finish(Table *table);     /* for both */
void table_drop_cells(Table *table); /* the part of that which frees what loading took, outside the region */

/* Call before marking or rejecting a row of an overlay. */
void table_own_marks(Table *table);

/* Fails with STATUS_DATA if a source's file has changed since it was opened. */
bool table_verify_files(const Table *table, Error *error);

/* Whether each row must be read as if there were no others: see engine/core/rows.h. */
static inline bool table_rows_stand_alone(const Table *table)
{
    return table->given && !table->windowed;
}

/* Asks for a column before loading. The same request gives the same column. */
Column *table_request(Table *table, const char *name, Form form, const Missing *missing);

/* Reads the requested columns of every source; of the first source at most `row_limit` rows, unless 0. */
bool table_load(Table *table, int64_t row_limit, Error *error);

/* Treats each cell that did not fit the column's form as table_reject does. */
bool table_reject_flaws(Table *table, const Column *column, Error *error);

/* The first source: the one that inference looks at. */
const SourceRange *table_main_source(const Table *table);

/*
 * Calls the task for every run of RUN_ROWS of these rows, side by side while nothing is spilled. A task may
 * read any cells of single values, and overwrite those of its run; it cannot mark or reject rows.
 */
enum { RUN_ROWS = 4096 };
typedef void RunTask(void *context, int64_t first, int64_t count);
void table_for_runs(Table *table, int64_t first, int64_t count, RunTask *task, void *context);

/* A column that is computed rather than read. */
Column *table_add_numbers(Table *table, const char *name);
Column *table_spell_numbers(Table *table, const Column *numbers);

int64_t table_dictionary_bytes(const Table *table);

/* A dictionary that lasts as long as the table, and the check that it has not outgrown memory. */
Dictionary *table_dictionary(Table *table);
bool table_check_dictionary(const Table *table, const Dictionary *dictionary, const char *column,
                            Error *error);

static inline uint8_t row_marks(Table *table, int64_t row)
{
    return SCAN_GET(&table->marks, uint8_t, row);
}

static inline Split row_split(Table *table, int64_t row)
{
    return row_marks(table, row) & ROW_SPLIT;
}

/* The row after the series that starts at `first`, or `limit` if that comes sooner. */
static inline int64_t series_end(Table *table, int64_t first, int64_t limit)
{
    int64_t end = first + 1;
    while (end < limit && !(row_marks(table, end) & ROW_STARTS_SERIES))
        end++;
    return end;
}

static inline void row_mark(Table *table, int64_t row, int marks)
{
    *(uint8_t *)scan_edit(&table->marks, row) |= (uint8_t)marks;
}

static inline void row_set_split(Table *table, int64_t row, Split split)
{
    uint8_t *marks = scan_edit(&table->marks, row);
    *marks = (uint8_t)((*marks & ~ROW_SPLIT) | split);
}

/* Whether statistics and vocabularies may learn from a row: from one that has none of these marks. */
static inline int marks_against_training(const Table *table)
{
    return ROW_SPLIT | ROW_BAD | ROW_INCOMPLETE | (table->windowed ? 0 : ROW_NO_TARGET);
}

static inline bool row_trains(Table *table, int64_t row)
{
    return (row_marks(table, row) & marks_against_training(table)) == 0;
}

int64_t table_count_training_rows(Table *table);

/* The source column that a row's cell came from; any of its file's if the column is computed or NULL. */
const SourceColumn *row_source_column(const Table *table, const Column *column, int64_t row);

/* Puts "file:line: " before the message. */
void row_blame(const Table *table, const Column *column, int64_t row, Error *error);

/* A row that cannot be used. That is an error, unless bad rows are skipped or every row is predicted. */
bool table_reject(Table *table, const Column *column, int64_t row, Error *error, const char *format, ...)
    PRINTF_LIKE(5);

/* ", or set data.bad_rows to skip" if that is not set and would let `bad` of `rows` pass; otherwise "". */
const char *table_advise_skipping(const Table *table, int64_t bad, int64_t rows);

/* Once all are known: warns of bad rows, or fails if they are too many. */
bool table_report_bad_rows(const Table *table, Error *error);

/* Reads a text column's cells. Each lasts until the next. */
typedef struct {
    Scan spans, heap;
    bool is_whole; /* both windows hold all the cells */
} TextScan;

static inline TextScan text_scan_start(const Column *column)
{
    return (TextScan){{column->cells}, {column->heap}};
}

/* On the terms of scan_start_in_place. */
static inline TextScan text_scan_start_in_place(const Column *column)
{
    const Scan spans = scan_start_in_place(column->cells), heap = scan_start_in_place(column->heap);
    return (TextScan){spans, heap, spans.in_place && heap.in_place};
}

static inline Slice text_scan_at(TextScan *scan, int64_t row)
{
    const Span span =
        scan->is_whole ? ((const Span *)scan->spans.window.bytes)[row] : SCAN_GET(&scan->spans, Span, row);
    const int64_t length = span_length(span);
    if (scan->is_whole)
        return (Slice){scan->heap.window.bytes + span_first(span), length};
    return (Slice){length ? scan_run(&scan->heap, span_first(span), length) : "", length};
}

/* Whether a cell of numbers or text has no value. */
bool column_is_blank(const Column *column, int64_t row);

static inline void text_scan_finish(TextScan *scan)
{
    scan_finish(&scan->spans);
    scan_finish(&scan->heap);
    scan->is_whole = false;
}
