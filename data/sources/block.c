/* Cuts a few rows and then converts them column by column, which keeps each loop short and predictable. */
#include "data/sources/block.h"

#include "data/parse/numeral_lanes.h"
#include "data/sources/odd_rows.h"
#include "data/sources/regular_rows.h"

enum { FEWEST_WAITING_ROWS = 32, MOST_WAITING_ROWS = 128, WAITING_CELLS = 2048, COPIED_BYTES = 32 << 10 };

void block_start(Block *block, const RowSink *sink, const Dialect *dialect)
{
    int64_t count = sink->table->columns.count, width = dialect->columns.count;
    *block =
        (Block){.dialect = dialect,
                .column_count = count,
                .keeps_empty_rows = sink->table->predicting && !sink->table->windowed,
                .batch = max64(FEWEST_WAITING_ROWS,
                               min64(MOST_WAITING_ROWS, round_up(WAITING_CELLS / width, NUMERAL_LANES)))};
    row_cutter_start(&block->cutter, dialect->delimiter, dialect->options);
    buffer_reserve(&block->copies, COPIED_BYTES + SLICE_MARGIN); /* so that it never moves */
    block->positions = allocate((size_t)count * sizeof(int64_t));
    block->waiting = row_cutter_make_room(&block->cutter, width * block->batch + REGULAR_ROWS_SLACK);
    block->chunks =
        allocate((size_t)(count + 1) * sizeof(ColumnChunk)); /* one spare: threads share no cache line */
    for (int64_t i = 0; i < count; i++) {
        Column *column = sink->table->columns.items[i];
        block->chunks[i] = (ColumnChunk){column, column->source_columns[sink->file]};
        block->positions[i] =
            (const DialectColumn *)block->chunks[i].source_column->handle - dialect->columns.items;
    }
}

void block_free(Block *block)
{
    for (int64_t i = 0; i < block->column_count; i++)
        column_chunk_free(&block->chunks[i]);
    free(block->chunks);
    free(block->positions);
    row_cutter_free(&block->cutter);
    buffer_free(&block->copies);
    buffer_free(&block->lines);
    buffer_free(&block->faults);
}

static inline bool starts_as_data(const Block *block, Slice first_cell)
{
    return first_cell.length > 0 && !headings_may_start(&block->dialect->headings, first_cell);
}

static inline bool is_plainly_data(const Block *block, Slice text)
{
    const RowCutter *cutter = &block->cutter;
    return cutter->count == block->dialect->columns.count && starts_as_data(block, cutter->cells[0]) &&
           cutter->lines == 1 && text.length <= MAX_CELL_BYTES && text.bytes[text.length - 1] == '\n';
}

/* A gap in the first column is common, and needs only a closer look at the cells. */
static bool is_regular_data(const Block *block, const Slice *cells)
{
    const Dialect *dialect = block->dialect;
    return starts_as_data(block, cells[0]) ||
           (cells[0].length == 0 && cells_filled(cells, dialect->columns.count) > 0 &&
            headings_match(&dialect->headings, cells, dialect->columns.count) == HEADING_NONE);
}

static void set_aside(Block *block, bool empty)
{
    const int64_t width = block->dialect->columns.count;
    for (int64_t i = 0; empty && i < width; i++)
        block->cutter.cells[i] = block_empty_cell();
    block->cutter.cells += width;
}

/* Moves a row's cells from the cutter's room, which the next row overwrites. False if there are too many. */
static bool keep_copied_cells(Block *block, Slice *cells)
{
    const Buffer *unquoted = &block->cutter.unquoted;
    TRY(block->copies.length + unquoted->length <= COPIED_BYTES);
    const char *kept =
        memcpy(buffer_extend(&block->copies, unquoted->length), unquoted->bytes, (size_t)unquoted->length);
    for (Slice *cell = cells; cell < cells + block->dialect->columns.count; cell++)
        cell->bytes = cell->length > 0 ? kept + (cell->bytes - unquoted->bytes) : kept;
    return true;
}

static void convert_waiting(Block *block, int64_t rows, bool has_margin)
{
    Slices cells = {NULL, rows, block->dialect->columns.count, has_margin};
    for (int64_t i = 0; rows > 0 && i < block->column_count; i++) {
        cells.first = block->waiting + block->positions[i];
        column_chunk_add_texts(&block->chunks[i], &cells);
    }
    block->cutter.cells = block->waiting;
    block->copies.length = 0;
}

/* These two take up to `most_rows` off the front of the text, and say whether they took any. */
static bool take_regular_rows(Block *block, Slice *text, int64_t most_rows)
{
    const int64_t width = block->dialect->columns.count;
    const Slice start = {text->bytes, min64(text->length, MAX_CELL_BYTES)};
    const int64_t cut = regular_rows_cut(&block->cutter, start, width, most_rows, block->waiting);
    int64_t rows = 0;
    while (rows < cut && is_regular_data(block, block->waiting + rows * width))
        rows++;
    TRY(rows > 0);
    int64_t *lines = buffer_extend(&block->lines, rows * (int64_t)sizeof *lines);
    for (int64_t i = 0; i < rows; i++)
        lines[i] = block->taken_lines + i + 1;
    block->taken_lines += rows;
    *text = slice_from(*text, regular_row_end(block->waiting[rows * width - 1]) - text->bytes);
    convert_waiting(block, rows, true);
    return true;
}

static bool take_rows_one_by_one(Block *block, Slice *text, int64_t most_rows)
{
    RowCutter *cutter = &block->cutter;
    const int64_t length = text->length;
    int64_t waiting = 0;
    for (int64_t rows = 0; text->length > 0 && rows < most_rows;) {
        const char *start = text->bytes;
        RowOutcome outcome = row_cut(cutter, text);
        if (outcome == ROW_UNFINISHED)
            break;
        Slice row = {start, text->bytes - start};
        Verdict verdict = outcome == ROW_READ && is_plainly_data(block, row)
                              ? VERDICT_READ
                              : odd_row_judge(block, outcome, row);
        int64_t line = block->taken_lines + 1;
        block->taken_lines += cutter->lines;
        if (verdict == VERDICT_PASSED_OVER)
            continue;
        BUFFER_PUSH(&block->lines, int64_t, line);
        rows++;
        waiting++;
        Slice *cells = cutter->cells;
        set_aside(block, verdict == VERDICT_EMPTY);
        if (cutter->copied && !keep_copied_cells(block, cells)) {
            convert_waiting(block, waiting, false);
            waiting = 0;
        }
    }
    convert_waiting(block, waiting, true);
    return text->length < length;
}

void block_parse(Block *block, int64_t most_rows)
{
    Slice rest = block->text;
    block->taken_lines = block->lines.length = block->faults.length = 0;
    memset(block->oddities, 0, sizeof block->oddities);
    for (int64_t i = 0; i < block->column_count; i++)
        column_chunk_clear(&block->chunks[i]);
    for (bool going = true; going;) {
        const int64_t rows = min64(block->batch, most_rows - BUFFER_COUNT(&block->lines, int64_t));
        going = take_regular_rows(block, &rest, rows) || take_rows_one_by_one(block, &rest, rows);
    }
    block->taken_bytes = block->text.length - rest.length;
}
