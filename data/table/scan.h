/* Walks over Cells one at a time, wherever they are kept, through a small window onto them. */
#pragma once

#include "data/parse/buffer.h"
#include "data/table/cells.h"

/* Start with {cells}; scan_finish writes edits back. Walking forwards is fastest. */
typedef struct {
    Cells *cells;
    Buffer window;
    int64_t first, count;
    bool edited;
    bool in_place; /* the window is the cells' own memory */
} Scan;

/*
 * Only for reading, and only while no cells of the storage are added or grow, as in a task of table_for_runs:
 * that could spill these. It saves copying them if they are resident. Any scan treats cells in a region so.
 */
Scan scan_start_in_place(Cells *cells);

/* Brings at least these cells into the window. */
void scan_move(Scan *scan, int64_t first, int64_t count);
void scan_finish(Scan *scan);

/* Valid until the next call. */
static inline void *scan_run(Scan *scan, int64_t first, int64_t count)
{
    if (first < scan->first || first + count > scan->first + scan->count || scan->count == 0)
        scan_move(scan, first, count);
    return scan->window.bytes + (first - scan->first) * scan->cells->cell_bytes;
}

static inline void *scan_edit(Scan *scan, int64_t index)
{
    void *cell = scan_run(scan, index, 1);
    scan->edited = true;
    return cell;
}

#define SCAN_GET(scan, Type, index) (*(const Type *)scan_run(scan, index, 1))
#define SCAN_SET(scan, Type, index, ...) (*(Type *)scan_edit(scan, index) = (__VA_ARGS__))

/* Where a row's run of varying length lies in a second array, its heap. */
typedef uint64_t Span;

enum { SPAN_LENGTH_BITS = 22, LONGEST_SPAN = (1 << SPAN_LENGTH_BITS) - 1 };

static inline Span span_new(int64_t first, int64_t length)
{
    return (uint64_t)first << SPAN_LENGTH_BITS | (uint64_t)length;
}

static inline int64_t span_first(Span span)
{
    return (int64_t)(span >> SPAN_LENGTH_BITS);
}

static inline int64_t span_length(Span span)
{
    return (int64_t)(span & LONGEST_SPAN);
}
