/* A text file as one column, a line to a row. */
#include "data/sources/kinds.h"
#include "data/sources/text_file.h"
#include "data/table/column_chunk.h"

enum { READ_BYTES = 256 << 10, SAMPLE_LINES = 1000 };

typedef struct {
    SourceFile base;
    TextFile file;
    Buffer text;
    Slice ready; /* whole lines at the front of `text` that have not been taken */
    int64_t number;
    bool ends_in_lf;  /* as most of its lines do */
    bool keeps_cr;    /* a CR alone is then part of its line */
    int64_t first_cr; /* the first line with such a CR inside it, or 0 */
} Lines;

static Slice take_line(Lines *lines)
{
    Slice *ready = &lines->ready, line = line_take(ready);
    while (lines->ends_in_lf && ready->length > 0 && ready->bytes[-1] == '\r') {
        if (!lines->first_cr && *ready->bytes != '\r')
            lines->first_cr = lines->number;
        if (!lines->keeps_cr)
            break;
        Slice more = line_take(ready);
        line.length = more.length > 0 ? more.bytes + more.length - line.bytes : line.length;
    }
    return slice_trim(line);
}

/* At the end of the file, `line` has no bytes. */
static bool next_line(Lines *lines, Slice *line, Error *error)
{
    Buffer *text = &lines->text;
    while (lines->ready.length == 0) {
        if (lines->ready.bytes)
            buffer_drop_front(text, lines->ready.bytes - text->bytes);
        if (text->length > MAX_ROW_BYTES)
            return fail(error, STATUS_DATA, "%s:%" PRId64 ": the line is beyond the limit of 16 MiB",
                        lines->base.name, lines->number + 1);
        if (!text_file_read(&lines->file, text, text->length + READ_BYTES, error))
            return false;
        lines->ready = (Slice){text->bytes, text->length};
        if (lines->number == 0)
            lines->ends_in_lf = lines_end_in_lf(lines->ready);
        if (lines->file.ended)
            break;
        lines->ready.length = lines_length(lines->ready);
        while (lines->ends_in_lf && lines->keeps_cr && lines->ready.length > 0 &&
               text->bytes[lines->ready.length - 1] != '\n')
            lines->ready.length--;
    }
    lines->number++;
    *line = lines->ready.length > 0 ? take_line(lines) : (Slice){0};
    return true;
}

static void rest(SourceFile *self)
{
    Lines *lines = (Lines *)self;
    text_file_rewind(&lines->file);
    buffer_free(&lines->text);
    lines->ready = (Slice){0};
    lines->number = 0;
}

static bool read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    (void)source_column;
    if (first == 0)
        rest(self);
    for (int64_t i = 0; i < count; i++) {
        Slice line;
        if (!next_line((Lines *)self, &line, error))
            return false;
        if (!line.bytes)
            return file_fail_as_changed(self->name, error);
        column_chunk_add_text(out, line);
    }
    return true;
}

/* Counts the lines, less the empty ones at the end, and sees whether they are numbers or sentences. */
static bool study(Lines *lines, SourceColumn *source_column, Error *error)
{
    int64_t sampled = 0, numerals = 0, sentences = 0, commas = 0;
    for (;;) {
        Slice line;
        if (!next_line(lines, &line, error))
            return false;
        if (!line.bytes)
            break;
        source_column->rows = line.length > 0 ? lines->number : source_column->rows;
        if (line.length == 0 || sampled == SAMPLE_LINES)
            continue;
        double value;
        const char *space = memchr(line.bytes, ' ', (size_t)line.length);
        sampled++;
        numerals += numeral_read(line, DECIMAL_EITHER, &value) != NUMERAL_NONE;
        commas += memchr(line.bytes, ',', (size_t)line.length) != NULL;
        sentences += space && space != memrchr(line.bytes, ' ', (size_t)line.length);
    }
    source_column->looks_textual = 10 * numerals < 9 * sampled;
    source_column->decimal = commas > 0 ? DECIMAL_EITHER : DECIMAL_POINT;
    source_column->usual_encoder = 2 * sentences > sampled ? "text" : NULL;
    return true;
}

static bool verify(SourceFile *self, Error *error)
{
    return byte_stream_verify(&((Lines *)self)->file.stream, error);
}

static void close_file(SourceFile *self)
{
    text_file_close(&((Lines *)self)->file);
}

static bool open_file(SourceFile *source_file, const Location *location, const SourceContext *context,
                      Error *error)
{
    Lines *lines = (Lines *)source_file;
    source_file->read_text = read_text;
    source_file->rest = rest;
    source_file->verify = verify;
    source_file->close = close_file;
    lines->keeps_cr = context->version >= PREPROCESSING_V2;
    const char *encoding = context->csv->encoding ? context->csv->encoding : "UTF-8";
    SourceColumn source_column = {"line", source_file->name, path_folder(context->region, location->path),
                                  .numbered_by_line = true, .is_lines = true};
    if (!text_file_open_location(&lines->file, location, source_file->name, encoding, context->storage,
                                 error) ||
        !study(lines, &source_column, error))
        return false;
    if (lines->first_cr)
        (lines->keeps_cr ? report_note : report_warning)(
            context->reporter,
            "%s:%" PRId64 ": a carriage return (CR) stands inside this line, and is taken for %s",
            source_file->name, lines->first_cr, lines->keeps_cr ? "part of it" : "its end");
    if (context->csv->decimal >= 0)
        source_column.decimal = (DecimalMark)context->csv->decimal;
    source_file_add_column(source_file, context->region, source_column);
    return true;
}

static bool claims(const Location *location)
{
    return location->is_entry;
}

const SourceKind lines_source = {claims, open_file, sizeof(Lines), .has_parts = true};
