/*
 * A sheet of an .xlsx workbook as a source. It is read as delimited text, since people lay out sheets and CSV
 * files alike: with titles above the header, units under it and totals at the end.
 */
#include "data/sources/delimited.h"
#include "data/sources/kinds.h"
#include "data/sources/xlsx/workbook.h"

typedef struct {
    Delimited text;
    const char *path;
    Stamp stamp;
    CsvOptions options;
} Xlsx;

static bool verify(SourceFile *self, Error *error)
{
    const Xlsx *xlsx = (const Xlsx *)self;
    return stamp_check(xlsx->path, &xlsx->stamp, error);
}

static void close_file(SourceFile *self)
{
    text_file_close(&((Delimited *)self)->file);
}

static bool convert(Xlsx *xlsx, SheetText *text, const Location *location, const SourceContext *context,
                    Error *error)
{
    ByteStream *copy = &xlsx->text.file.stream;
    Workbook workbook;
    const Sheet *sheet = workbook_open(&workbook, location->path, context, error)
                             ? workbook_find_sheet(&workbook, location->inside, error)
                             : NULL;
    if (sheet && workbook.sheets.count > 1)
        copy->name = xlsx->text.base.name =
            region_format(context->region, "%s:%s", location->path, sheet->name);
    const bool converted = sheet &&
                           (text->file = copy->file = storage_scratch_file(context->storage, error)) >= 0 &&
                           sheet_write_text(&workbook, sheet, text, error);
    copy->stamp.bytes = text->bytes;
    workbook_close(&workbook);
    return converted;
}

/* Numbers that were typed as text may have a comma, in a column where no number has a point. */
static void amend_columns(Delimited *source, const SheetText *text, const CsvOptions *stated)
{
    for (int64_t i = 0; i < source->base.columns.count; i++) {
        SourceColumn *column = &source->base.columns.items[i];
        const int64_t position = (const DialectColumn *)column->handle - source->dialect.columns.items;
        if (stated->decimal < 0 && position < SHEET_COLUMNS && text->marks[position] == 1 << DECIMAL_COMMA)
            column->decimal = DECIMAL_COMMA;
        column->spells_booleans = true;
    }
}

static bool open_file(SourceFile *file, const Location *location, const SourceContext *context, Error *error)
{
    Xlsx *xlsx = (Xlsx *)file;
    xlsx->path = location->path;
    xlsx->options = *context->csv;
    xlsx->options.delimiter = ",";
    xlsx->options.literal_quotes = false;
    xlsx->options.counts_rows = true;
    xlsx->options.decimal = context->csv->decimal == DECIMAL_COMMA ? DECIMAL_COMMA : DECIMAL_POINT;
    xlsx->text.file = (TextFile){{location->path, file->name, .file = -1, .is_copy = true}, "utf-8"};
    file->close = close_file;
    SourceContext own = *context;
    own.csv = &xlsx->options;
    TRY(stamp_take(location->path, &xlsx->stamp, error));
    SheetText text = {.decimal = (DecimalMark)xlsx->options.decimal};
    TRY(convert(xlsx, &text, location, context, error));
    TRY(delimited_start(&xlsx->text, path_folder(context->region, location->path), &own, error));
    amend_columns(&xlsx->text, &text, context->csv);
    file->verify = verify;
    file->advice = "another sheet is named as in book.xlsx:Sheet2, and data.csv.skip_rows passes over rows";
    return true;
}

static bool claims(const Location *location)
{
    Unzip unzip = {0};
    const bool is_workbook = unzip_is_head(location->head) &&
                             unzip_open(&unzip, location->path, &(Error){0}) &&
                             unzip_has(&unzip, WORKBOOK_PART);
    unzip_close(&unzip);
    return is_workbook;
}

const SourceKind xlsx_source = {claims, open_file, sizeof(Xlsx), .has_parts = true};
