/* Moves a scan's window. */
#include "data/table/scan.h"

enum { WINDOW_BYTES = 32 << 10, WINDOW_BYTES_AFTER_JUMP = 256 };

Scan scan_start_in_place(Cells *cells)
{
    if (!cells || !cells->memory || cells->count == 0)
        return (Scan){cells};
    return (Scan){cells, {cells->memory}, 0, cells->count, .in_place = true};
}

static void write_back(Scan *scan)
{
    if (scan->edited && scan->window.bytes != scan->cells->memory)
        cells_write(scan->cells, scan->first, scan->count, scan->window.bytes);
    scan->edited = false;
}

void scan_move(Scan *scan, int64_t first, int64_t count)
{
    const Cells *cells = scan->cells;
    assert(!scan->in_place || cells->storage->never_spills); /* only those in a region may have grown */
    if (scan->in_place)
        scan_finish(scan);
    if (cells->in_region && first + count <= cells->count && !scan->window.bytes) {
        scan->window.bytes = cells->memory;
        scan->count = cells->count;
        scan->in_place = true;
        return;
    }
    write_back(scan);
    bool onwards = first >= scan->first && first <= scan->first + 2 * scan->count;
    int64_t wanted = max64((onwards ? WINDOW_BYTES : WINDOW_BYTES_AFTER_JUMP) / cells->cell_bytes, 1);
    if (cells->chunk > 1)
        wanted = round_up(first + wanted, cells->chunk) - first;
    scan->first = first;
    scan->count = max64(count, min64(wanted, cells->count - first));
    cells_get(cells, first, scan->count, buffer_resize(&scan->window, scan->count * cells->cell_bytes));
}

void scan_finish(Scan *scan)
{
    write_back(scan);
    if (!scan->in_place)
        buffer_free(&scan->window);
    *scan = (Scan){scan->cells};
}
