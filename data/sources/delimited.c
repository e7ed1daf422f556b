/*
 * Delimited text as a source. Each round cuts the text into blocks at line ends and parses them side by side.
 * A cut may fall inside quotes: that block then stops short, and those after it are parsed again.
 */
#include "data/sources/delimited.h"

#include "data/sources/formats.h"
#include "data/sources/json_rows.h"
#include "data/sources/kinds.h"
#include "data/sources/odd_rows.h"
#include "data/sources/totals.h"
#include "data/table/column_chunk.h"
#include "engine/base/workers.h"

enum {
    SAMPLE_BYTES = 256 << 10,
    FOOTER_BYTES = 16 << 10,
    BLOCKS_PER_WORKER = 4, /* so that one who is held up does not leave the others idle */
    MOST_BLOCKS = 2 * MAX_WORKERS,
    BLOCK_BYTES = 256 << 10,
    SMALLEST_BLOCK = 32 << 10
};

typedef struct {
    Delimited *source;
    RowSink *sink;
    Crew *crew;
    Block blocks[MOST_BLOCKS];
    int workers, most_blocks, started_blocks;
    int round_blocks; /* fewer while cuts fall inside quotes, as the blocks after those are parsed in vain */
    int sound_blocks; /* of this round: those that started at a row, and whose rows are wanted */
    int64_t block_bytes;
    Buffer text; /* starts at a row */
    int64_t lines_before;
    int64_t taken;  /* bytes of it, in this round */
    int64_t offset; /* in the file, of the end of this round's text */
    bool trimmed, stalled, spilling;
    Oddity oddities[ODDITY_KINDS];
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

static int cut_blocks(Reading *reading, Slice text)
{
    int count = reading->stalled ? 1 : (int)min64(reading->round_blocks, 1 + text.length / SMALLEST_BLOCK);
    for (int i = 0; i < count; i++) {
        Block *block = &reading->blocks[i];
        if (i == reading->started_blocks)
            block_start(&reading->blocks[reading->started_blocks++], reading->sink,
                        &reading->source->dialect);
        int64_t share = text.length / (count - i);
        block->text = (Slice){text.bytes, i + 1 < count ? lines_length((Slice){text.bytes, share}) : share};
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

static void trim_footer(Reading *reading)
{
    const Table *table = reading->sink->table;
    Slice text = {reading->text.bytes, reading->text.length};
    slice_take_suffix(&text, "\x1a"); /* the end-of-file mark of DOS */
    reading->text.length = footer_start(text, &reading->source->dialect, table->predicting);
    reading->trimmed = true;
    RowCutter *cutter = &reading->blocks[0].cutter;
    for (Slice footer = slice_from(text, reading->text.length); footer.length > 0 && !table->rereading;) {
        Slice line = line_take(&footer);
        if (row_cut(cutter, &(Slice){line.bytes, line.length}) == ROW_COMMENT || row_is_blank(cutter))
            continue;
        report_warning(table->reporter, "%s: the last lines, from '%s', are taken for a footer and not read",
                       reading->source->base.name, slice_excerpt(line).text);
        break;
    }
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
        trim_footer(reading);
    int64_t ready =
        file->ended ? text->length : lines_length((Slice){text->bytes, text->length - FOOTER_BYTES});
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
    const int64_t affordable = max64(1, min64(MOST_BLOCKS, room / SMALLEST_BLOCK));
    reading->workers = (int)min64(min64(table->threads, MAX_WORKERS), affordable);
    reading->most_blocks = (int)min64(BLOCKS_PER_WORKER * (int64_t)reading->workers, affordable);
    reading->round_blocks = (int)min64(2 * (int64_t)reading->workers, affordable);
    reading->block_bytes = max64(SMALLEST_BLOCK, min64(BLOCK_BYTES, room / reading->most_blocks));
    reading->lines_before = reading->source->dialect.lines_before;
    block_start(&reading->blocks[reading->started_blocks++], reading->sink, &reading->source->dialect);
}

static bool read_rows(SourceFile *self, RowSink *sink, Error *error)
{
    Reading reading = {.source = (Delimited *)self, .sink = sink, .crew = crew_new()};
    start_reading(&reading);
    const int64_t first_row = sink->table->rows;
    bool read = read_all(&reading, error);
    crew_free(reading.crew);
    Reporter *reporter = sink->table->rereading ? NULL : sink->table->reporter;
    text_file_report(&reading.source->file, reporter);
    odd_rows_report(reading.oddities, &reading.source->dialect, self->name, reporter);
    if (read && !sink->table->predicting)
        totals_warn(sink->table, first_row, reporter);
    for (int i = 0; i < reading.started_blocks; i++)
        block_free(&reading.blocks[i]);
    buffer_free(&reading.text);
    return read;
}

static bool has_lines(Slice text, int64_t wanted)
{
    for (; wanted > 0 && text.length > 0; wanted--)
        line_take(&text);
    return wanted == 0 && text.length > 0;
}

static bool study_start(Delimited *source, const SourceContext *context, Error *error)
{
    enum { FEWEST_LINES = 8 };
    TextFile *file = &source->file;
    Buffer text = {0};
    int64_t skipped = 0;
    tree_integer(context->csv->skip_rows, &skipped);
    bool read = text_file_read(file, &text, SAMPLE_BYTES, error);
    while (read && !file->ended && text.length <= MAX_ROW_BYTES &&
           !has_lines((Slice){text.bytes, text.length}, min64(skipped, HUGE_SIZE) + FEWEST_LINES))
        read = text_file_read(file, &text, min64(2 * text.length, MAX_ROW_BYTES + 1), error);
    if (read)
        text_file_report(file, context->reporter);
    Slice lines = {text.bytes, text.length};
    lines.length = file->ended ? text.length : lines_length(lines);
    if (read && lines.length == 0 && text.length > 0)
        read = fail(error, STATUS_DATA, "%s:1: the row is beyond the limit of 16 MiB", file->stream.name);
    read = read && dialect_detect(lines, file->stream.name, context, &source->dialect, error);
    buffer_free(&text);
    return read;
}

static void rest(SourceFile *self)
{
    text_file_rewind(&((Delimited *)self)->file);
}

static bool verify(SourceFile *self, Error *error)
{
    return byte_stream_verify(&((Delimited *)self)->file.stream, error);
}

static void close_file(SourceFile *self)
{
    text_file_close(&((Delimited *)self)->file);
}

bool delimited_start(Delimited *source, const char *folder, const SourceContext *context, Error *error)
{
    SourceFile *source_file = &source->base;
    source_file->read_rows = read_rows;
    source_file->rest = rest;
    TRY(study_start(source, context, error));
    source_file->advice = source->dialect.has_header || context->csv->names.count
                              ? "if the file was misread, set delimiter, skip_rows or names under data.csv"
                              : "it seems to have no header, so name its columns in data.csv.names";
    source_file->decimal = source->dialect.delimiter == ',' ? DECIMAL_EITHER : source->dialect.decimal;
    for (int64_t i = 0; i < source->dialect.columns.count; i++) {
        DialectColumn *column = &source->dialect.columns.items[i];
        if (column->name)
            source_file_add_column(source_file, context->region,
                                   (SourceColumn){column->name, source_file->name, folder,
                                                  .rows = UNKNOWN_ROWS, .numbered_by_line = true,
                                                  .heads_rows = column->heads_rows,
                                                  .looks_textual = column->looks_textual,
                                                  .decimal = column->decimal, .handle = column});
    }
    return source_file->columns.count > 0 || fail(error, STATUS_DATA, "%s has no columns", source_file->name);
}

/* Compression and encodings hide JSON until the text is read. Options for another file do not overrule a
 * name. */
static bool look_for_json(TextFile *file, const CsvOptions *options, bool *is_json, Error *error)
{
    Buffer head = {0};
    const bool read = text_file_read(file, &head, FORMAT_HEAD_BYTES, error);
    const bool is_laid_out = options->delimiter || options->header || options->names.count > 0;
    *is_json = read && json_rows_start((Slice){head.bytes, head.length}, file->stream.name, is_laid_out);
    buffer_free(&head);
    text_file_rewind(file);
    return read;
}

static bool open_file(SourceFile *source_file, const Location *location, const SourceContext *context,
                      Error *error)
{
    Delimited *source = (Delimited *)source_file;
    source_file->rest = rest;
    source_file->verify = verify;
    source_file->close = close_file;
    bool is_json;
    TRY(text_file_open_location(&source->file, location, source_file->name, context->csv->encoding,
                                context->storage, error));
    TRY(look_for_json(&source->file, context->csv, &is_json, error));
    const char *folder = path_folder(context->region, source->file.stream.is_copy ? "" : location->path);
    return is_json ? json_rows_read(source_file, &source->file, folder, context, error)
                   : delimited_start(source, folder, context, error);
}

static bool claims(const Location *location)
{
    (void)location;
    return true;
}

const SourceKind delimited_source = {claims, open_file, sizeof(Delimited), .has_parts = true};
