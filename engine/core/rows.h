/*
 * Rows that a caller holds in memory, as a request or a pipe brought them, and the reader that makes tables
 * of them for a model. data/ defines the functions.
 *
 * Nothing is inferred from such rows. Without a window, each is read as if it stood alone, in the formats
 * that the model was trained on.
 */
#pragma once

#include "engine/core/dataset.h"

/* Cells and the elements of arrays, together. */
enum { MOST_GIVEN_VALUES = 1 << 23, MOST_KEPT_COLUMNS = 64 };

typedef enum {
    INPUT_NUMBER,
    INPUT_TEXT,
    INPUT_ARRAY,
    INPUT_FILES, /* an image, a video or a list of frames: their bytes, in base64 or as they are */
} InputKind;

/* A column that a model reads. */
typedef struct {
    const char *name;
    InputKind kind;
    const char *encoder;           /* of the first input that is this column alone; or NULL */
    Shape shape;                   /* of an array, as in training */
    bool takes_bytes;              /* an array that the model takes as bytes */
    TextList classes;              /* of a category */
    const char *flag_spellings[2]; /* those among them that stand for false and true, or NULL */
    int64_t twin;                  /* another column whose name differs in letter case alone, or -1 */
} InputColumn;

typedef LIST(InputColumn) InputColumns;

/* Nothing changes it once it is open, so any number of threads may share it. */
typedef struct {
    InputColumns columns;
    PreprocessorList preprocessors;
    bool windowed;
    bool reads_neighbours; /* in a file, a row's answer may depend on the rows around it */
    bool has_plain_csv;    /* the settings name no encoding, and no columns for a file without a header */
} RowReader;

/* It adds lookup tables to the preprocessors, which must outlive it. `settings` is as in a DataRequest. */
RowReader *row_reader_open(PreprocessorList preprocessors, const Tree *settings, Error *error);
void row_reader_close(RowReader *reader); /* accepts NULL */

typedef enum { GIVEN_ABSENT, GIVEN_NULL, GIVEN_NUMBER, GIVEN_TEXT, GIVEN_ARRAY, GIVEN_LIST } GivenKind;

typedef struct {
    Shape shape;
    double *values;
} CellArray;

typedef struct RowCell RowCell;
struct RowCell {
    GivenKind kind;
    int32_t length; /* of the text or the list */
    const char
        *text; /* not terminated. A number has one if it was spelt, since an id may be too long a number */
    union {
        double number;
        const CellArray *array;
        const RowCell *list; /* of texts */
    };
};

typedef struct {
    const RowReader *reader;
    Region *region;
    InputColumns columns; /* the reader's, and then the kept ones that are not among them */
    TextList keep;
    const char *origin; /* for messages */
    bool is_piped;      /* by the user, so `lines` are lines, and a cell may name a file */
    bool decimal_comma; /* in numbers that come as text */

    int64_t count, values;
    RowCell *cells;      /* row by row */
    int64_t *lines;      /* each row's number */
    const char **faults; /* why each cannot be used, or NULL. Without a window, a table adds those it finds */
} Rows;

/* Set `origin` and `is_piped` first. */
bool rows_start(Rows *rows, const RowReader *reader, Region *region, TextList keep, Error *error);

/* These only make room, and fail with STATUS_RESOURCE past MOST_GIVEN_VALUES. */
bool rows_reserve(Rows *rows, int64_t count, Error *error);
CellArray *rows_new_array(Rows *rows, Shape shape, Error *error);
RowCell *rows_new_list(Rows *rows, int64_t count, Error *error);

/* The column of this name, or else of this name in another letter case; or -1. */
int64_t rows_find_column(const Rows *rows, const char *name, int64_t length, bool *exact);

static inline RowCell *rows_cell(const Rows *rows, int64_t row, int64_t column)
{
    return &rows->cells[row * rows->columns.count + column];
}

/* Records why a row cannot be used, unless it has a fault already. */
void rows_fault(const Rows *rows, int64_t row, const char *format, ...) PRINTF_LIKE(3);

/* Once the cells are set: fills absent ones from their twins, and gives a column that no row has, or -1. */
int64_t rows_find_absent(const Rows *rows);

static inline Rows rows_slice(Rows rows, int64_t first, int64_t count)
{
    rows.cells += first * rows.columns.count;
    rows.lines += first;
    rows.faults += first;
    rows.count = count;
    return rows;
}

/*
 * Holds one table after another, of rows from one reader and origin. Setting up the columns takes longer than
 * reading a few rows, so it keeps them where it can. A zeroed one is empty.
 */
typedef struct {
    Table *table;
    struct Snapshot *unloaded; /* the table as it was before any rows, if it can take others */
} RowTable;

/*
 * Of `request`, set `last_window`, the reporter, and the memory, which must be the same each time. The table
 * spills nothing. Where a row could be read only by looking at the others, it fails: try fewer.
 */
bool row_table_load(RowTable *holder, const Rows *rows, DataRequest request, Error *error);
void row_table_unload(RowTable *holder); /* after each load, even one that failed, and while the rows last */
void row_table_close(RowTable *holder);

/* Reads delimited text with a header. A zeroed one stands before the header. */
typedef struct {
    Region region;
    char delimiter;
    TextList header;
    IntegerList columns; /* for each cell of a row, among those of the Rows; or -1 */
    int64_t lines;       /* that it has taken */
    bool has_decimal_mark, decimal_comma;
} CsvRows;

/* Both move `*text` past what they take. Without `ended`, the second leaves a row that may not be whole. */
bool csv_rows_read_header(CsvRows *csv, const Rows *rows, const char **text, const char *end, Error *error);
bool csv_rows_read(CsvRows *csv, Rows *rows, const char **text, const char *end, bool ended,
                   int64_t most_rows, Error *error);
