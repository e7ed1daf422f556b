/* Both ends of the talk with the child that reads fragile columns. */
#include "data/table/isolated_read.h"

#define MOST_STORED_BYTES (16 * MIB) /* behind one request, so that a sound one never runs out of time */
#define MOST_SENT_BYTES MIB

/* The child is a copy of this process, so these pointers hold in both. */
typedef struct {
    SourceFile *file;
    const SourceColumn *source_column;
    int64_t first, count;
    NumberType type;
    Column *text_column; /* or NULL, for numbers */
    Form form;           /* of that column, which inference may have changed since the fork */
} Request;

static int64_t cell_bytes(const SourceColumn *source_column, NumberType type)
{
    return size_product(shape_count(source_column->shape), number_bytes(type));
}

static void serve_numbers(const Isolated *parent, const Request *request)
{
    Error error = {0};
    int64_t bytes = request->count * cell_bytes(request->source_column, request->type);
    void *values = allocate_large(bytes, "one row of the data", &error);
    bool read = values && request->file->read_numbers(request->file, request->source_column, request->first,
                                                      request->count, request->type, values, &error);
    isolated_send_outcome(parent, read, &error);
    if (read)
        isolated_send(parent, values, bytes);
    free(values);
}

static void serve_text(const Isolated *parent, const Request *request)
{
    Error error = {0};
    ColumnChunk chunk = {request->text_column, request->source_column};
    chunk.column->form = request->form;
    bool read = request->file->read_text(request->file, request->source_column, request->first,
                                         request->count, &chunk, &error);
    isolated_send_outcome(parent, read, &error);
    if (read) {
        isolated_send(parent, &chunk, sizeof chunk);
        isolated_send(parent, chunk.cells.bytes, chunk.cells.length);
        isolated_send(parent, chunk.heap.bytes, chunk.heap.length);
        isolated_send(parent, chunk.bad_cells.bytes, chunk.bad_cells.length);
    }
    column_chunk_free(&chunk);
}

static void serve(const Isolated *parent, void *context)
{
    (void)context;
    for (Request request, last = {0}; isolated_receive(parent, &request, sizeof request); last = request) {
        const SourceColumn *source_column = request.source_column;
        isolated_allow(source_column->unpack_bytes +
                       size_product(request.count, source_column->fragile_bytes));
        /* Resting frees the chunks that were unpacked for the last column. */
        if (last.file &&
            (last.file != request.file || (last.source_column != source_column && !last.file->record_bytes &&
                                           (last.source_column->chunk || last.source_column->unpack_bytes))))
            source_file_rest(last.file);
        if (request.text_column)
            serve_text(parent, &request);
        else
            serve_numbers(parent, &request);
    }
}

/*
 * While data loads, the model's share of memory_limit is idle, and it is no smaller than the table's. The
 * table's can be as little as a third of what the program leaves, which the advice allows for.
 */
static bool check_unpacking(const Table *table, const SourceColumn *source_column, Error *error)
{
    if (source_column->unpack_bytes <= table->memory_bytes)
        return true;
    return fail(
        error, STATUS_RESOURCE,
        "%s is stored in chunks that take %s to unpack, and there is room for %s; set memory_limit to "
        "%" PRId64 "MiB or more, or store it in chunks of fewer rows, as h5repack -l can",
        source_column->origin, format_bytes(source_column->unpack_bytes).text,
        format_bytes(table->memory_bytes).text,
        3 * divide_up(source_column->unpack_bytes, MIB) + 64 + table->threads);
}

bool isolated_read_start(Table *table, Error *error)
{
    bool fragile = false;
    for (int64_t i = 0; i < table->columns.count; i++) {
        for (int64_t file = 0; file < table->files.count; file++) {
            const SourceColumn *source_column = table->columns.items[i]->source_columns[file];
            TRY(check_unpacking(table, source_column, error));
            fragile |= source_column->fragile_bytes > 0;
        }
    }
    return !fragile || isolated_start(&table->isolated_reader, serve, NULL, error);
}

int64_t isolated_read_rows(const SourceColumn *source_column)
{
    return source_column->fragile_bytes ? max64(1, MOST_STORED_BYTES / source_column->fragile_bytes)
                                        : HUGE_SIZE;
}

static bool ask(Isolated *child, const Request *request, Error *error)
{
    isolated_send(child, request, sizeof *request);
    return isolated_receive_outcome(child, request->source_column->origin, error);
}

bool isolated_read_numbers(Table *table, SourceFile *file, const SourceColumn *source_column, int64_t first,
                           int64_t count, NumberType type, void *out, Error *error)
{
    if (!source_column->fragile_bytes)
        return file->read_numbers(file, source_column, first, count, type, out, error);
    Isolated *child = &table->isolated_reader;
    int64_t bytes = cell_bytes(source_column, type);
    int64_t step = min64(isolated_read_rows(source_column), max64(1, MOST_SENT_BYTES / bytes));
    for (int64_t done = 0; done < count; done += step) {
        Request request = {file, source_column, first + done, min64(step, count - done), type};
        TRY(ask(child, &request, error));
        if (!isolated_receive(child, (char *)out + done * bytes, request.count * bytes))
            return isolated_fail(child, source_column->origin, error);
    }
    return true;
}

static bool receive_buffer(const Isolated *child, Buffer *buffer, int64_t length)
{
    return isolated_receive(child, buffer_resize(buffer, length), length);
}

bool isolated_read_text(Table *table, SourceFile *file, int64_t first, int64_t count, ColumnChunk *chunk,
                        Error *error)
{
    const SourceColumn *source_column = chunk->source_column;
    if (!source_column->fragile_bytes)
        return file->read_text(file, source_column, first, count, chunk, error);
    Isolated *child = &table->isolated_reader;
    TRY(ask(child,
            &(Request){file, source_column, first, count, .text_column = chunk->column, chunk->column->form},
            error));
    ColumnChunk sent;
    if (!isolated_receive(child, &sent, sizeof sent) ||
        !receive_buffer(child, &chunk->cells, sent.cells.length) ||
        !receive_buffer(child, &chunk->heap, sent.heap.length) ||
        !receive_buffer(child, &chunk->bad_cells, sent.bad_cells.length)) {
        column_chunk_clear(chunk);
        return isolated_fail(child, source_column->origin, error);
    }
    chunk->rows = sent.rows;
    chunk->numerals = sent.numerals;
    chunk->others = sent.others;
    return true;
}

bool isolated_read_chunk(Table *table, SourceFile *file, int64_t first, int64_t count, ColumnChunk *chunk,
                         Buffer *scratch, Error *error)
{
    const SourceColumn *source_column = chunk->source_column;
    if (!source_column->has_numbers || (source_column->has_text && chunk->column->form == FORM_TEXT))
        return isolated_read_text(table, file, first, count, chunk, error);
    double *values = buffer_resize(scratch, count * (int64_t)sizeof(double));
    TRY(isolated_read_numbers(table, file, source_column, first, count, NUMBER_F64, values, error));
    column_chunk_add_numbers(chunk, scratch, source_column->type == NUMBER_F32);
    return true;
}
