/*
 * Reads delimited text in rounds, each of which cuts it into blocks at line ends and parses them side by
 * side. A cut may fall inside quotes: that block then stops short, and those after it are parsed again.
 */
#include "data/sources/delimited.h"
#include "data/sources/odd_rows.h"
#include "data/sources/totals.h"
#include "data/table/column_chunk.h"
#include "engine/base/workers.h"

enum {
    FOOTER_BYTES = 16 << 10,
    BLOCKS_PER_WORKER = 4, /* so that one who is held up does not leave the others idle */
    MOST_BLOCKS = 2 * MAX_WORKERS,
    BLOCK_BYTES = 256 << 10,
    BLOCK_BYTES_A_COLUMN = 256, /* each column of each block has its overhead */
    SMALLEST_BLOCK = 32 << 10
};

typedef struct {
    Delimited *source;
    RowSink *sink;
    Crew *crew;
    Block blocks[MOST_BLOCKS];
    int workers, most_blocks;
    int round_blocks; /* fewer while cuts fall inside quotes, as the blocks after those are parsed in vain */
    int sound_blocks; /* of this round: those that started at a row, and whose rows are wanted */
    int64_t block_bytes;
    Buffer text; /* starts at a row */
    int64_t lines_before, bytes_before;
    int64_t taken;  /* bytes of it, in this round */
    int64_t offset; /* in the file, of the end of this round's text */
    bool trimmed, stalled, spilling;
    bool quotes_lines; /* a cut has fallen inside quotes, so from now on they are counted */
    Oddity oddities[ODDITY_KINDS];
    Label footer;  /* how it starts; empty if there is none */
    Error failure; /* of reading ahead */
} Reading;

static bool add_rows(Reading *reading, Block *block, const char *advice, Error *error)
{
    int64_t first_row = reading->sink->table->rows, rows = BUFFER_COUNT(&block->lines, int64_t);
    int64_t *lines = (int64_t *)block->lines.bytes;
    for (int64_t i = 0; i < rows; i++)
        lines[i] += reading->lines_before;
    row_sink_add(reading->sink, lines, rows);
    for (int kind = 0; kind < ODDITY_KINDS; kind++) {
        Oddity *all = &reading->oddities[kind];
        if (all->count == 0)
            all->first_line = reading->lines_before + block->oddities[kind].first_line;
        all->count += block->oddities[kind].count;
    }
    reading->lines_before += block->taken_lines;
    return odd_rows_reject(block, reading->sink->table, first_row, advice, error);
}

/* Not at a lone CR if that can be helped, since the rows on both sides of one are judged by it. */
static int64_t last_line_end(const Reading *reading, Slice text)
{
    const char *feed = reading->source->dialect.ends_lines_in_lf && text.length > 0
                           ? memrchr(text.bytes, '\n', (size_t)text.length)
                           : NULL;
    return feed ? feed + 1 - text.bytes : lines_length(text);
}

/* Where a block had best end: at a line's end with no quote open, though stray quotes may hide that. */
static int64_t last_row_end(const Reading *reading, Slice text)
{
    const int64_t whole = last_line_end(reading, text);
    int64_t quotes = reading->quotes_lines ? slice_count((Slice){text.bytes, whole}, '"') : 0, length = whole;
    while (quotes % 2 != 0 && length > whole / 2) {
        const int64_t shorter = lines_length((Slice){text.bytes, length - 1});
        quotes -= slice_count((Slice){text.bytes + shorter, length - shorter}, '"');
        length = shorter;
    }
    return quotes % 2 == 0 ? last_line_end(reading, (Slice){text.bytes, length}) : whole;
}

static int cut_blocks(Reading *reading, Slice text)
{
    int count = reading->stalled ? 1 : (int)min64(reading->round_blocks, 1 + text.length / SMALLEST_BLOCK);
    for (int i = 0; i < count; i++) {
        Block *block = &reading->blocks[i];
        if (!block->dialect)
            block_start(block, reading->sink, &reading->source->dialect);
        const Slice share = {text.bytes, text.length / (count - i)};
        block->text = (Slice){text.bytes, i + 1 < count ? last_row_end(reading, share) : share.length};
        text = slice_from(text, block->text.length);
    }
    return count;
}

static int count_sound_blocks(const Reading *reading, int count)
{
    int64_t room = reading->sink->room;
    for (int i = 0; i < count; i++) {
        const Block *block = &reading->blocks[i];
        if ((room -= BUFFER_COUNT(&block->lines, int64_t)) < 0)
            return i;
        if (block->taken_bytes < block->text.length)
            return i + 1;
    }
    return count;
}

static void parse_block(void *context, int64_t index)
{
    Reading *reading = context;
    block_parse(&reading->blocks[index], reading->sink->room);
}

static void deliver_column(const Reading *reading, int64_t column)
{
    for (int i = 0; i < reading->sound_blocks; i++)
        column_chunk_deliver(&reading->blocks[i].chunks[column]);
}

static void read_ahead(Reading *reading)
{
    buffer_drop_front(&reading->text, reading->taken);
    reading->bytes_before += reading->taken;
    if (reading->taken > 0)
        text_file_read(&reading->source->file, &reading->text, reading->round_blocks * reading->block_bytes,
                       &reading->failure);
}

/* The first task reads on. The others deliver a column each, or one delivers all to the spill file. */
static void run_chore(void *context, int64_t task)
{
    Reading *reading = context;
    if (task == 0)
        read_ahead(reading);
    else if (!reading->spilling)
        deliver_column(reading, task - 1);
    else
        for (int64_t column = 0; column < reading->sink->table->columns.count; column++)
            deliver_column(reading, column);
}

/* Reading and touching new memory take about as long as parsing, so they are shared out too. */
static void run_chores(Reading *reading, int threads)
{
    const Table *table = reading->sink->table;
    for (int64_t column = 0; column < table->columns.count; column++) {
        ColumnChunk *chunks[MOST_BLOCKS];
        for (int i = 0; i < reading->sound_blocks; i++)
            chunks[i] = &reading->blocks[i].chunks[column];
        column_chunks_make_room(table->columns.items[column], chunks, reading->sound_blocks);
    }
    reading->spilling = table->storage.overflowed;
    crew_run(reading->crew, threads, 1 + (reading->spilling ? 1 : table->columns.count), run_chore, reading);
}

static bool parse_round(Reading *reading, Slice text, Error *error)
{
    int count = cut_blocks(reading, text);
    const int threads = (int)min64(reading->workers, count);
    crew_run(reading->crew, threads, count, parse_block, reading);
    reading->sound_blocks = count_sound_blocks(reading, count);
    reading->round_blocks =
        (int)max64(reading->workers, min64(reading->sound_blocks + 1, reading->most_blocks));
    reading->quotes_lines |= reading->sound_blocks < count;
    reading->taken = 0;
    int64_t rows = reading->sink->table->rows, faults = 0;
    for (int i = 0; i < reading->sound_blocks; i++) {
        reading->taken += reading->blocks[i].taken_bytes;
        rows += BUFFER_COUNT(&reading->blocks[i].lines, int64_t);
        faults += BUFFER_COUNT(&reading->blocks[i].faults, Fault);
    }
    run_chores(reading, threads);
    const char *advice = table_advise_skipping(reading->sink->table, faults, rows);
    for (int i = 0; i < reading->sound_blocks; i++)
        TRY(add_rows(reading, &reading->blocks[i], advice, error));
    if (reading->failure.status)
        *error = reading->failure;
    return !reading->failure.status;
}

static bool trim_footer(Reading *reading, Error *error)
{
    const Table *table = reading->sink->table;
    Slice text = {reading->text.bytes, reading->text.length};
    slice_take_suffix(&text, "\x1a"); /* the end-of-file mark of DOS */
    Slice rows = text;
    TRY(footer_trim(reading->source, reading->bytes_before, table->predicting, &rows, error));
    reading->text.length = rows.length;
    reading->trimmed = true;
    RowCutter *cutter = &reading->blocks[0].cutter;
    for (Slice footer = slice_from(text, reading->text.length); footer.length > 0;) {
        Slice line = line_take(&footer);
        if (row_cut(cutter, &(Slice){line.bytes, line.length}) == ROW_COMMENT || row_is_blank(cutter))
            continue;
        reading->footer = slice_excerpt(line);
        break;
    }
    return true;
}

static bool fail_on_endless_row(const Reading *reading, Error *error)
{
    bool quoted = lines_length((Slice){reading->text.bytes, reading->text.length}) > 0 || reading->trimmed;
    return fail(error, STATUS_DATA, "%s:%" PRId64 ": %s", reading->source->base.name,
                reading->lines_before + 1,
                quoted ? "a quote opens in this row and is never closed; close it, or if no cell is quoted "
                         "set data.csv.literal_quotes to true"
                       : "the row is beyond the limit of 16 MiB");
}

static bool read_round(Reading *reading, Error *error)
{
    TextFile *file = &reading->source->file;
    Buffer *text = &reading->text;
    int64_t wanted = reading->round_blocks * reading->block_bytes + (reading->stalled ? 2 * text->length : 0);
    if (!text_file_read(file, text, min64(wanted, MAX_ROW_BYTES + 2 * FOOTER_BYTES), error))
        return false;
    if (file->ended && !reading->trimmed)
        TRY(trim_footer(reading, error));
    buffer_reserve(text, SLICE_MARGIN);
    int64_t ready = file->ended ? text->length
                                : last_line_end(reading, (Slice){text->bytes, text->length - FOOTER_BYTES});
    reading->offset = file->stream.offset;
    if (!parse_round(reading, (Slice){text->bytes, ready}, error))
        return false;
    bool stuck = reading->taken == 0 && text->length > 0;
    if (stuck && reading->stalled && (file->ended || text->length > MAX_ROW_BYTES + FOOTER_BYTES))
        return fail_on_endless_row(reading, error);
    reading->stalled = stuck;
    return true;
}

static bool read_all(Reading *reading, Error *error)
{
    TextFile *file = &reading->source->file;
    Table *table = reading->sink->table;
    int64_t first_row = table->rows, bytes = file->stream.stamp.bytes;
    const char *task = region_format(table->region, "reading %s", file->stream.name);
    if (!text_file_read(file, &reading->text, reading->source->dialect.start, error))
        return false;
    if (reading->text.length < reading->source->dialect.start)
        return file_fail_as_changed(file->stream.name, error);
    buffer_drop_front(&reading->text, reading->source->dialect.start);
    for (bool done = false; !done;) {
        if (!read_round(reading, error) || !storage_check(&table->storage, error))
            return false;
        done = reading->sink->room == 0 || (file->ended && reading->text.length == 0);
        if (!done && table->rows > first_row)
            row_sink_expect(reading->sink, first_row, (double)reading->offset / (double)bytes);
        if (!report_progress(table->reporter, task, done ? bytes : min64(file->stream.offset, bytes - 1),
                             bytes, "bytes", error))
            return false;
    }
    return true;
}

static void start_reading(Reading *reading)
{
    enum { BYTES_PER_BYTE = 24 }; /* "1," becomes a double and a line number, in buffers that grow by half */
    const Table *table = reading->sink->table;
    int64_t room = table->working_bytes / BYTES_PER_BYTE;
    const int64_t workers = max64(1, min64(min64(table->threads, MAX_WORKERS), room / SMALLEST_BLOCK));
    const int64_t wanted = max64(BLOCK_BYTES, BLOCK_BYTES_A_COLUMN * reading->source->dialect.columns.count);
    reading->workers = (int)workers;
    reading->block_bytes = max64(SMALLEST_BLOCK, min64(wanted, room / workers));
    const int64_t affordable = max64(workers, min64(MOST_BLOCKS, room / reading->block_bytes));
    reading->most_blocks = (int)min64(BLOCKS_PER_WORKER * workers, affordable);
    reading->round_blocks = (int)min64(2 * workers, affordable);
    reading->lines_before = reading->source->dialect.lines_before;
    reading->bytes_before = reading->source->dialect.start;
    block_start(&reading->blocks[0], reading->sink, &reading->source->dialect);
}

bool delimited_read_rows(SourceFile *self, RowSink *sink, Error *error)
{
    Reading reading = {.source = (Delimited *)self, .sink = sink, .crew = crew_new()};
    start_reading(&reading);
    const int64_t first_row = sink->table->rows;
    bool read = read_all(&reading, error);
    crew_free(reading.crew);
    Reporter *reporter = sink->table->rereading ? NULL : sink->table->reporter;
    text_file_report(&reading.source->file, reporter);
    /* How far a round sees past the last row that is wanted depends on the threads. */
    if (read && *reading.footer.text && sink->room > 0)
        report_warning(reporter, "%s: the last lines, from '%s', are taken for a footer and not read",
                       self->name, reading.footer.text);
    odd_rows_report(reading.oddities, &reading.source->dialect, self->name, reporter);
    if (read && !sink->table->predicting)
        totals_warn(sink->table, first_row, reporter);
    for (int i = 0; i < reading.most_blocks && reading.blocks[i].dialect; i++)
        block_free(&reading.blocks[i]);
    buffer_free(&reading.text);
    return read;
}
