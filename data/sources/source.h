/* Opens a SOURCE in a config as one SourceFile for each of its files. source.c lists the readers. */
#pragma once

#include "data/sources/location.h"
#include "data/table/cells.h"
#include "data/table/source_file.h"

/* The `csv` section. What is not set is detected. */
typedef struct {
    const char *delimiter, *encoding, *comment;
    int decimal;
    const Tree *header, *skip_rows;
    TextList names, missing;
    bool literal_quotes;
    bool counts_rows; /* no option: a line break within a cell starts no line, as in a spreadsheet */
} CsvOptions;

extern const Option csv_options[];
bool csv_options_check(const CsvOptions *options, const Tree *written, Error *error);

/* What depends on the order of a source's rows, which a query may leave open. */
typedef enum {
    ROW_ORDER_UNUSED,
    ROW_ORDER_SHUFFLES, /* only the order of the training examples */
    ROW_ORDER_SPLITS,   /* also which rows are held out */
    ROW_ORDER_MEANT,    /* it is taken for time, or says which rows are used */
} RowOrder;

typedef struct {
    Region *region;
    Storage *storage;
    Reporter *reporter;
    const CsvOptions *csv;
    TextList named;    /* columns that the config names, which tell a header from other rows */
    TextList optional; /* columns that may be left out of a file with no header: targets, when predicting */
    DecimalMark usual_decimal; /* of the training data, for a file that does not show its own */
    PreprocessingVersion version;
    bool is_isolated;     /* this is the child process that opens a fragile file first */
    const Tree *database; /* what queries run on, or NULL */
    RowOrder row_order;
} SourceContext;

typedef struct {
    bool (*claims)(const Location *location);
    /* The file starts zeroed but for its name, and is closed even if this fails. */
    bool (*open)(SourceFile *source_file, const Location *location, const SourceContext *context,
                 Error *error);
    size_t file_size; /* of a struct that starts with a SourceFile */
    bool is_fragile;  /* a damaged file can crash or hang `open`, so a child process tries that first */
    bool has_parts;   /* such as sheets, of which "file:name" picks one */
} SourceKind;

/* Checks the form of a SOURCE, and writes it again with absolute paths. */
bool source_check(const Tree *source, Error *error);
Tree *source_absolute(Region *region, const Tree *source);

/* Appends its files, which the caller closes whatever the outcome. */
bool source_open(const Tree *source, const SourceContext *context, SourceFileList *files, Error *error);

/*
 * Whether reading the SOURCE would read this file, under any of its names: by a pattern, as standard input,
 * or as one of an HDF5 file's linked_files. It takes nothing from a pipe. Images are not counted.
 */
bool source_reads_file(const Tree *source, const char *path);

/* Whether the SOURCE has a pipe, whose file cannot be told, or a file of this one's name in any folder. */
bool source_may_copy_file(const Tree *source, const char *path);

/* How many of the names are columns of a regular file; 0 if it is no table. */
int64_t source_count_columns(const char *path, TextList names);
