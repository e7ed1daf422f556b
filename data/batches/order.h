/*
 * The order of a pass. The rows are cut into blocks, and the pass takes them a load at a time, shuffling each
 * load whole. Data within the shuffle buffer is one block. Otherwise the blocks form as many equal stretches
 * as the buffer holds blocks, and a load draws one from every stretch, so that sorted data comes out mixed.
 * None of this depends on where the data is held.
 */
#pragma once

#include "data/batches/examples.h"

/* What an order is worked out from. */
typedef struct {
    const Examples *examples;
    int64_t row_bytes;   /* as stored */
    int64_t chunk;       /* rows that a source unpacks together, or 0 */
    int64_t plain_bytes; /* the most that an unshuffled pass, whose order is fixed anyway, reads at once */
    LIST(const Cells *) lengths; /* of the fields with a timeline */
} RowLayout;

typedef struct {
    int64_t first_row, block_rows, blocks;
    int64_t stretches, loads; /* a stretch has a block for each load */
} Blocking;

Blocking blocking_of(const RowLayout *layout, const Pass *pass);

typedef struct {
    int64_t example, anchor;
} Entry;

typedef struct {
    const RowLayout *layout;
    Pass pass;
    Blocking blocking;
    int64_t *block_starts; /* the first example of each block, and the end of the last */
    int64_t load;          /* the one in `entries`; -1 before the first */
    int64_t earlier;       /* examples in the loads before it */
    Entry *entries;
    int64_t count, taken;
} Order;

bool order_start(Order *order, const RowLayout *layout, const Pass *pass, Error *error);
void order_free(Order *order);

/* Moves on to a load with entries that are not yet taken. There are none once the pass is over. */
bool order_refill(Order *order, Error *error);

/* The block that the load draws from a stretch, or -1 if it has no examples. */
int64_t order_block(const Order *order, int64_t stretch);

/* The most memory that an order holds. */
int64_t order_bytes(const RowLayout *layout, const Pass *pass);
