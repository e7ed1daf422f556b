/* Both ends of the talk with the child that reads fragile columns. */
#include "data/table/first_read.h"

#define MOST_STORED_BYTES (16 * MIB) /* behind one request, so that a sound one never runs out of time */
#define MOST_SENT_BYTES MIB

/* The child is a copy of this process, so these pointers hold in both. */
typedef struct {
    SourceFile *part;
    const SourceColumn *offer;
    int64_t first, count;
    NumberType type;
    Column *text_column; /* or NULL, for numbers */
    Form form;           /* of that column, which inference may have changed since the fork */
} Request;

static int64_t cell_bytes(const SourceColumn *offer, NumberType type)
{
    return size_product(shape_count(offer->shape), number_bytes(type));
}

static void serve_numbers(const Isolated *parent, const Request *request)
{
    Error error = {0};
    int64_t bytes = request->count * cell_bytes(request->offer, request->type);
    void *values = allocate_large(bytes, "one row of the data", &error);
    bool read = values && request->part->read_numbers(request->part, request->offer, request->first,
                                                      request->count, request->type, values, &error);
    isolated_send_outcome(parent, read, &error);
    if (read)
        isolated_send(parent, values, bytes);
    free(values);
}

static void serve_text(const Isolated *parent, const Request *request)
{
    Error error = {0};
    ColumnChunk piece = {request->text_column, request->offer};
    piece.column->form = request->form;
    bool read = request->part->read_text(request->part, request->offer, request->first, request->count,
                                         &piece, &error);
    isolated_send_outcome(parent, read, &error);
    if (read) {
        isolated_send(parent, &piece, sizeof piece);
        isolated_send(parent, piece.cells.bytes, piece.cells.length);
        isolated_send(parent, piece.heap.bytes, piece.heap.length);
        isolated_send(parent, piece.bad_cells.bytes, piece.bad_cells.length);
    }
    column_chunk_free(&piece);
}

static void serve(const Isolated *parent, void *context)
{
    (void)context;
    for (Request request, last = {0}; isolated_receive(parent, &request, sizeof request); last = request) {
        const SourceColumn *offer = request.offer;
        isolated_allow(offer->unpack_bytes + size_product(request.count, offer->fragile_bytes));
        /* Resting frees the chunks that were unpacked for the last column. */
        if (last.part && (last.part != request.part || (last.offer != offer && !last.part->record_bytes &&
                                                        (last.offer->chunk || last.offer->unpack_bytes))))
            source_file_rest(last.part);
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
static bool check_unpacking(const Table *table, const SourceColumn *offer, Error *error)
{
    if (offer->unpack_bytes <= table->memory_bytes)
        return true;
    return fail(
        error, STATUS_RESOURCE,
        "%s is stored in chunks that take %s to unpack, and there is room for %s; set memory_limit to "
        "%" PRId64 "MiB or more, or store it in chunks of fewer rows, as h5repack -l can",
        offer->origin, format_bytes(offer->unpack_bytes).text, format_bytes(table->memory_bytes).text,
        3 * divide_up(offer->unpack_bytes, MIB) + 64 + table->threads);
}

bool first_read_start(Table *table, Error *error)
{
    bool fragile = false;
    for (int64_t i = 0; i < table->columns.count; i++) {
        for (int64_t part = 0; part < table->parts.count; part++) {
            const SourceColumn *offer = table->columns.items[i]->offers[part];
            TRY(check_unpacking(table, offer, error));
            fragile |= offer->fragile_bytes > 0;
        }
    }
    return !fragile || isolated_start(&table->first_reader, serve, NULL, error);
}

int64_t first_read_rows(const SourceColumn *offer)
{
    return offer->fragile_bytes ? max64(1, MOST_STORED_BYTES / offer->fragile_bytes) : HUGE_SIZE;
}

static bool ask(Isolated *child, const Request *request, Error *error)
{
    isolated_send(child, request, sizeof *request);
    return isolated_receive_outcome(child, request->offer->origin, error);
}

bool first_read_numbers(Table *table, SourceFile *part, const SourceColumn *offer, int64_t first,
                        int64_t count, NumberType type, void *out, Error *error)
{
    if (!offer->fragile_bytes)
        return part->read_numbers(part, offer, first, count, type, out, error);
    Isolated *child = &table->first_reader;
    int64_t bytes = cell_bytes(offer, type);
    int64_t step = min64(first_read_rows(offer), max64(1, MOST_SENT_BYTES / bytes));
    for (int64_t done = 0; done < count; done += step) {
        Request request = {part, offer, first + done, min64(step, count - done), type};
        TRY(ask(child, &request, error));
        if (!isolated_receive(child, (char *)out + done * bytes, request.count * bytes))
            return isolated_fail(child, offer->origin, error);
    }
    return true;
}

static bool receive_buffer(const Isolated *child, Buffer *buffer, int64_t length)
{
    return isolated_receive(child, buffer_resize(buffer, length), length);
}

bool first_read_text(Table *table, SourceFile *part, int64_t first, int64_t count, ColumnChunk *piece,
                     Error *error)
{
    const SourceColumn *offer = piece->offer;
    if (!offer->fragile_bytes)
        return part->read_text(part, offer, first, count, piece, error);
    Isolated *child = &table->first_reader;
    TRY(ask(child, &(Request){part, offer, first, count, .text_column = piece->column, piece->column->form},
            error));
    ColumnChunk sent;
    if (!isolated_receive(child, &sent, sizeof sent) ||
        !receive_buffer(child, &piece->cells, sent.cells.length) ||
        !receive_buffer(child, &piece->heap, sent.heap.length) ||
        !receive_buffer(child, &piece->bad_cells, sent.bad_cells.length)) {
        column_chunk_clear(piece);
        return isolated_fail(child, offer->origin, error);
    }
    piece->rows = sent.rows;
    piece->numerals = sent.numerals;
    piece->others = sent.others;
    return true;
}
