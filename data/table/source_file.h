/* What a table needs of one file of a source: named columns, and a way to read their cells. */
#pragma once

#include "data/parse/numeral.h"
#include "data/table/dictionary.h"
#include "engine/core/dataset.h"
#include "engine/core/parquet.h"

/* The forms in which numbers are held: the narrowest that keeps every value of the stored type. */
typedef enum { NUMBER_U8, NUMBER_I32, NUMBER_F32, NUMBER_F64 } NumberType;

static inline int64_t number_bytes(NumberType type)
{
    return type == NUMBER_U8 ? 1 : type == NUMBER_F64 ? 8 : 4;
}

static inline double number_at(const void *values, NumberType type, int64_t index)
{
    return type == NUMBER_U8    ? ((const uint8_t *)values)[index]
           : type == NUMBER_I32 ? ((const int32_t *)values)[index]
           : type == NUMBER_F32 ? (double)((const float *)values)[index]
                                : ((const double *)values)[index];
}

enum { UNKNOWN_ROWS = -1 };

/* A column of one file. */
typedef struct SourceColumn {
    const char *name;
    const char *origin;  /* the file, and the dataset in it, for messages */
    const char *folder;  /* what paths in its cells are relative to */
    const char *refusal; /* why it cannot be read, if so */
    int64_t rows;        /* or UNKNOWN_ROWS */
    bool numbered_by_line, is_lines;
    bool heads_rows;           /* it is named as a data frame's saved index is */
    const char *usual_encoder; /* where the source knows better than inference */

    bool has_numbers; /* else text */
    bool whole;       /* of an integer type */
    NumberType type;
    Shape shape;   /* of a cell; rank 0 for a single value */
    int64_t chunk; /* rows that are stored together, or 0 */

    int64_t unpack_bytes; /* the memory that reading takes, where chunks are too large to go uncounted */
    int64_t
        fragile_bytes; /* if damage could crash or hang its reader, about what a row takes to store; else 0 */
    bool only_by_name; /* it is no input unless the config names it */
    bool spells_dates; /* its text is ISO 8601, made from the numbers that are stored */
    bool states_text;  /* its type says that it holds no numbers, whatever the cells look like */
    bool spells_booleans; /* its True and False stand for stored values, so they match a class in any case */
    bool is_read_once;    /* its arrays are copied to the table, never read in place */

    bool has_text;      /* with has_numbers, it spells them better than a double can */
    bool looks_textual; /* from a sample, which saves reading the source twice */
    DecimalMark decimal;
    ParquetType kept_as; /* what its text is written as, where predictions have types */

    const struct SourceColumn
        *as_stored; /* if its axes are reversed, as MATLAB's are: the same without that */
    void *handle;   /* the source's own */
} SourceColumn;

typedef struct SourceFile SourceFile;
typedef struct ColumnChunk ColumnChunk;
typedef struct RowSink RowSink;

/* A source reads either a row at a time, with read_rows, or a column at a time. */
struct SourceFile {
    const char *name;
    LIST(SourceColumn) columns;
    Dictionary names;
    DecimalMark decimal;   /* if the file settled a mark that its delimiter leaves open */
    const char *advice;    /* for someone who named a column that is not there */
    TextList linked_files; /* those that it reads besides its own, as `open` finds them */
    int64_t
        record_bytes; /* of a row, if the columns are stored side by side and best read together; else 0 */

    bool (*read_rows)(SourceFile *self, RowSink *sink, Error *error);
    bool (*read_numbers)(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                         NumberType type, void *out, Error *error);
    /* Rows are asked for in order, from 0. */
    bool (*read_text)(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error);

    /* For a file that fetches only the columns in use: called once they are known, before any is read. */
    bool (*prepare)(SourceFile *self, const Table *table, int64_t file, Error *error);
    /* For a file whose columns can be read on a thread each: frees what reading one took. */
    void (*finish_column)(SourceFile *self, const SourceColumn *source_column);

    /* These three may be NULL. A file that rests holds no file open until it is read again. */
    void (*rest)(SourceFile *self);
    bool (*verify)(SourceFile *self, Error *error);
    void (*close)(SourceFile *self);

    void *handle; /* the source's own */
};

typedef LIST(SourceFile *) SourceFileList;

/* What sources with types make of those that a CSV file lacks. */
#define LIST_SEPARATOR ";" /* between the items of a list of text */
#define RAGGED_LISTS                                                                                       \
    "its lists differ in length; pad them, and give their true lengths in a column for 'lengths', or add " \
    "it "                                                                                                  \
    "to data.ignore"

static inline const char *boolean_spelling(bool value)
{
    return value ? "True" : "False";
}

/* For sources. A second column of the same name makes both unusable. */
void source_file_add_column(SourceFile *file, Region *region, SourceColumn source_column);

/* By its exact name, or else the only one that differs in letter case alone. NULL if there is none. */
const SourceColumn *source_file_find(const SourceFile *file, const char *name);
bool source_file_fail_to_find(const SourceFile *file, const char *name, int status, Error *error);

void source_file_rest(SourceFile *file);
void source_file_close(SourceFile *file);
