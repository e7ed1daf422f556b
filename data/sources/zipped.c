/* A source written as a mapping: each column comes from a file of its own, row by row. */
#include "data/sources/kinds.h"

typedef struct {
    SourceFile base;
    SourceFileList entries;
} Zipped;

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
    const SourceFileList *entries = &((Zipped *)self)->entries;
    for (int64_t i = 0; i < entries->count; i++)
        source_file_rest(entries->items[i]);
}

static bool verify(SourceFile *self, Error *error)
{
    const SourceFileList *entries = &((Zipped *)self)->entries;
    for (int64_t i = 0; i < entries->count; i++)
        if (entries->items[i]->verify && !entries->items[i]->verify(entries->items[i], error))
            return false;
    return true;
}

static void close_entries(SourceFile *self)
{
    const SourceFileList *entries = &((Zipped *)self)->entries;
    for (int64_t i = 0; i < entries->count; i++)
        source_file_close(entries->items[i]);
}

SourceFile *zipped_file_new(Region *region, TextList names, SourceFileList entries, Error *error)
{
    Zipped *zipped = NEW(region, Zipped);
    zipped->base =
        (SourceFile){.name = region_format(region, "{%s: %s, ...}", names.items[0], entries.items[0]->name),
                     .decimal = DECIMAL_EITHER,
                     .read_numbers = read_numbers,
                     .read_text = read_text,
                     .rest = rest,
                     .verify = verify,
                     .close = close_entries};
    zipped->entries = entries;
    for (int64_t i = 0; i < entries.count; i++) {
        Entry *entry = NEW(region, Entry);
        entry->file = entries.items[i];
        entry->column = entry->file->columns.count == 1 ? entry->file->columns.items
                                                        : source_file_find(entry->file, names.items[i]);
        if (!entry->column) {
            source_file_fail_to_find(entry->file, names.items[i], STATUS_DATA, error);
            dictionary_free(&zipped->base.names);
            return NULL;
        }
        SourceColumn source_column = *entry->column;
        source_column.name = names.items[i];
        source_column.handle = entry;
        source_file_add_column(&zipped->base, region, source_column);
    }
    return &zipped->base;
}
