/* A source written as a mapping: each column comes from a file of its own, row by row. */
#include "data/sources/kinds.h"

/* What a source column of the zipped file stands for. */
typedef struct {
    SourceFile *file;
    const SourceColumn *column;
} Entry;

static bool read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                         NumberType type, void *out, Error *error)
{
    (void)self;
    const Entry *entry = source_column->handle;
    return entry->file->read_numbers(entry->file, entry->column, first, count, type, out, error);
}

static bool read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    (void)self;
    const Entry *entry = source_column->handle;
    return entry->file->read_text(entry->file, entry->column, first, count, out, error);
}

static void rest(SourceFile *self)
{
    const SourceFileList *entries = self->handle;
    for (int64_t i = 0; i < entries->count; i++)
        source_file_rest(entries->items[i]);
}

static bool verify(SourceFile *self, Error *error)
{
    const SourceFileList *entries = self->handle;
    for (int64_t i = 0; i < entries->count; i++)
        if (entries->items[i]->verify && !entries->items[i]->verify(entries->items[i], error))
            return false;
    return true;
}

static void close_entries(SourceFile *self)
{
    const SourceFileList *entries = self->handle;
    for (int64_t i = 0; i < entries->count; i++)
        source_file_close(entries->items[i]);
}

/* The number of rows that all the entries have; 0 if they differ. */
static int64_t common_rows(const Entry *entries, int64_t count, bool as_stored)
{
    int64_t rows = 0;
    for (int64_t i = 0; i < count; i++) {
        const SourceColumn *column = entries[i].column;
        if (as_stored && column->as_stored)
            column = column->as_stored;
        if (i > 0 && column->rows != rows)
            return 0;
        rows = column->rows;
    }
    return rows;
}

bool zipped_file_start(SourceFile *zipped, Region *region, TextList names, SourceFileList entries,
                       Error *error)
{
    zipped->read_numbers = read_numbers;
    zipped->read_text = read_text;
    zipped->rest = rest;
    zipped->verify = verify;
    zipped->close = close_entries;
    zipped->handle = region_copy(region, &entries, sizeof entries);
    Entry *found = NEW_ARRAY(region, Entry, entries.count);
    for (int64_t i = 0; i < entries.count; i++) {
        SourceFile *file = entries.items[i];
        found[i] = (Entry){file, file->columns.count == 1 ? file->columns.items
                                                          : source_file_find(file, names.items[i])};
        if (!found[i].column)
            return source_file_fail_to_find(file, names.items[i], STATUS_DATA, error);
        if (file->read_rows && !file->read_text)
            return fail(error, STATUS_DATA,
                        "%s is a table, which a mapping of names to files cannot take; name it alone",
                        file->name);
    }
    /* A MATLAB matrix may have its examples on either axis, and the other entries show which. */
    bool as_stored = entries.count > 1 &&
                     common_rows(found, entries.count, true) > common_rows(found, entries.count, false);
    for (int64_t i = 0; i < entries.count; i++) {
        if (as_stored && found[i].column->as_stored)
            found[i].column = found[i].column->as_stored;
        SourceColumn source_column = *found[i].column;
        source_column.name = names.items[i];
        source_column.handle = &found[i];
        source_file_add_column(zipped, region, source_column);
    }
    return true;
}

SourceFile *zipped_file_new(Region *region, TextList names, SourceFileList entries, Error *error)
{
    SourceFile *zipped = NEW(region, SourceFile);
    zipped->name = region_format(region, "{%s: %s, ...}", names.items[0], entries.items[0]->name);
    zipped->decimal = DECIMAL_EITHER;
    return zipped_file_start(zipped, region, names, entries, error) ? zipped : NULL;
}
