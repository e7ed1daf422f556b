/* How a snapshot holds its cells, for the halves that fill it and read it. */
#pragma once

#include "data/sources/snapshot.h"
#include "data/table/scan.h"

/* A cell's first byte. What follows is text, a double, a byte, or doubles. A null has no bytes at all. */
typedef enum { CELL_TEXT, CELL_NUMBER, CELL_BOOLEAN, CELL_ARRAY, CELL_KINDS } CellKind;

typedef struct {
    const char *name, *refusal;
    bool states_text;
    Shape shape; /* of its arrays */
    int64_t counts[CELL_KINDS];
    int64_t words; /* texts that are no numerals */
    int64_t with_point, with_comma,
        ambiguous; /* numerals that read with that decimal mark alone, or both ways */

    Cells *spans, *heap; /* the spans end at the last row that is not null */
    Buffer pending_spans, pending_heap;
    int64_t first_pending;
} SnapshotColumn;

struct Snapshot {
    Region *region;
    Storage *storage;
    const char *name;
    LIST(SnapshotColumn *) columns;
    Dictionary names;
    SnapshotColumn lines, faults;
    int64_t rows, pending_bytes;
};
