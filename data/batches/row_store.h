/* What every cursor of a dataset reads, and how it gets at the rows. */
#pragma once

#include "data/batches/order.h"
#include "data/batches/series_columns.h"

typedef struct {
    const Plan *plan;
    RowLayout layout;
    const SeriesColumns *series;
    int64_t span;                /* the rows of one example */
    LIST(const Cells *) columns; /* each group's packed rows, or else its features' cells */
    int64_t first_column[MAX_FIELDS + 1];
    bool resident;        /* all of the columns */
    int64_t buffer_limit; /* the most that a cursor may take to hold a load */
} RowStore;

/* The first comes before the groups are packed, so that packing changes no order; the second after. */
void row_store_measure(RowStore *store, const Plan *plan, const Examples *examples,
                       const SeriesColumns *series);
void row_store_gather(RowStore *store);

typedef enum {
    IN_MEMORY, /* rows are read where they lie */
    BUFFERED,  /* a load's blocks are read into a buffer, and each batch's rows are staged from that */
    DIRECT,    /* each example is staged from its file: its rows are large, or the buffer does not fit */
} Access;

/* One cursor's hold on the columns. An example's slot is where its anchor's row lies in `views`. */
typedef struct {
    const RowStore *store;
    Access access;
    char **views, **buffers; /* by column */
    char *memory;
    int64_t buffered_load;
} BatchReader;

int64_t batch_reader_bytes(const RowStore *store, const Pass *pass);
bool batch_reader_open(BatchReader *reader, const RowStore *store, const Pass *pass, Error *error);
void batch_reader_close(BatchReader *reader);

/* BUFFERED: stages examples first..first + count - 1 of a batch, whose `slots` come in as rows. */
bool batch_reader_from_load(BatchReader *reader, const Order *order, int64_t first, int64_t count,
                            int64_t *slots, Error *error);

/* DIRECT: stages one group of one example, in place of the last. */
bool batch_reader_from_file(BatchReader *reader, int64_t group, int64_t row, int64_t *slot, Error *error);

/* Copies `span` consecutive rows from each of `rows`. */
void rows_gather(const char *from, const int64_t *rows, int64_t count, int64_t row_bytes, int64_t span,
                 char *out);
