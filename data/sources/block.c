/* Cuts a few rows and then converts them column by column, which keeps each loop short and predictable. */
#include "data/sources/block.h"

#include "data/parse/numeral_lanes.h"
#include "data/sources/odd_rows.h"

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
    block->waiting = row_cutter_make_room(&block->cutter, width * block->batch);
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

static inline bool is_plainly_data(const Block *block, Slice text)
{
    const RowCutter *cutter = &block->cutter;
    return cutter->count == block->dialect->columns.count && cutter->cells[0].length > 0 &&
           !headings_may_start(&block->dialect->headings, cutter->cells[0]) && cutter->lines == 1 &&
           text.length <= MAX_CELL_BYTES && text.bytes[text.length - 1] == '\n';
}

static void set_aside(Block *block, bool empty)
{
    const int64_t width = block->dialect->columns.count;
    for (int64_t i = 0; empty && i < width; i++)
        block->cutter.cells[i] = slice_of("");
    block->cutter.cells += width;
}

static void convert_waiting(Block *block, int64_t rows)
{
    Slices cells = {NULL, rows, block->dialect->columns.count, block->text};
    for (int64_t i = 0; i < block->column_count; i++) {
        cells.first = block->waiting + block->positions[i];
        column_chunk_add_texts(&block->chunks[i], cells);
    }
    block->cutter.cells = block->waiting;
}

void block_parse(Block *block, int64_t most_rows)
{
    RowCutter *cutter = &block->cutter;
    Slice rest = block->text;
    int64_t waiting = 0;
    block->taken_lines = block->lines.length = block->faults.length = 0;
    memset(block->oddities, 0, sizeof block->oddities);
    for (int64_t i = 0; i < block->column_count; i++)
        column_chunk_clear(&block->chunks[i]);
    for (int64_t rows = 0; rest.length > 0 && rows < most_rows;) {
        const char *start = rest.bytes;
        RowOutcome outcome = row_cut(cutter, &rest);
        if (outcome == ROW_UNFINISHED)
            break;
        Slice text = {start, rest.bytes - start};
        Verdict verdict = outcome == ROW_READ && is_plainly_data(block, text)
                              ? VERDICT_READ
                              : odd_row_judge(block, outcome, text);
        int64_t line = block->taken_lines + 1;
        block->taken_lines += cutter->lines;
        if (verdict == VERDICT_PASSED_OVER)
            continue;
        BUFFER_PUSH(&block->lines, int64_t, line);
        rows++;
        set_aside(block, verdict == VERDICT_EMPTY);
        if (++waiting == block->batch || cutter->copied) {
            convert_waiting(block, waiting);
            waiting = 0;
        }
    }
    convert_waiting(block, waiting);
    block->taken_bytes = block->text.length - rest.length;
}
