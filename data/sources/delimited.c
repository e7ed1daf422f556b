/* Opens delimited text as a source: finds its dialect from a sample, and lists its columns. */
#include "data/sources/delimited.h"

#include "data/sources/formats.h"
#include "data/sources/json_rows.h"
#include "data/sources/kinds.h"

enum { SAMPLE_BYTES = 256 << 10 };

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
    source_file->read_rows = delimited_read_rows;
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
