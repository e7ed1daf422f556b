/* Cuts a few rows and then converts them column by column, which keeps each loop short and predictable. */
#include "data/sources/block.h"

#include "data/parse/numeral_lanes.h"
#include "data/sources/odd_rows.h"
#include "data/sources/regular_rows.h"

enum { MOST_WAITING_ROWS = 64, MOST_WAITING_CELLS = 1024 };

void block_start(Block *block, const RowSink *sink, const Dialect *dialect)
{
    int64_t count = sink->table->columns.count, width = dialect->columns.count;
    *block = (Block){
        .dialect = dialect,
        .column_count = count,
        .keeps_empty_rows = sink->table->predicting && !sink->table->windowed,
        .batch = min64(MOST_WAITING_ROWS, round_up(divide_up(MOST_WAITING_CELLS, width), NUMERAL_LANES))};
    row_cutter_start(&block->cutter, dialect->delimiter, dialect->options);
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

static void set_aside(Block *block, bool empty)
{
    const int64_t width = block->dialect->columns.count;
    for (int64_t i = 0; empty && i < width; i++)
        block->cutter.cells[i] = block_empty_cell();
    block->cutter.cells += width;
}

static void convert_waiting(Block *block, int64_t rows, bool has_margin)
{
    Slices cells = {NULL, rows, block->dialect->columns.count, has_margin};
    for (int64_t i = 0; i < block->column_count; i++) {
        cells.first = block->waiting + block->positions[i];
        column_chunk_add_texts(&block->chunks[i], cells);
    }
    block->cutter.cells = block->waiting;
}

/* These two take up to `most_rows` off the front of the text, and say whether they took any. */
static bool take_regular_rows(Block *block, Slice *text, int64_t most_rows)
{
    const int64_t width = block->dialect->columns.count;
    const Slice start = {text->bytes, min64(text->length, MAX_CELL_BYTES)};
    const int64_t cut = regular_rows_cut(&block->cutter, start, width, most_rows, block->waiting);
    int64_t rows = 0;
    while (rows < cut && starts_as_data(block, block->waiting[rows * width]))
        rows++;
    TRY(rows > 0);
    int64_t *lines = buffer_extend(&block->lines, rows * (int64_t)sizeof *lines);
    for (int64_t i = 0; i < rows; i++)
        lines[i] = block->taken_lines + i + 1;
    block->taken_lines += rows;
    *text = slice_from(*text, regular_row_end(block->waiting[rows * width - 1]) - text->bytes);
    convert_waiting(block, rows, text->length >= SLICE_MARGIN);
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
        set_aside(block, verdict == VERDICT_EMPTY);
        if (cutter->copied) {
            convert_waiting(block, waiting, false);
            waiting = 0;
        }
    }
    convert_waiting(block, waiting, text->length >= SLICE_MARGIN);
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
