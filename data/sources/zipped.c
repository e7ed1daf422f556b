/* A source written as a mapping: each column comes from a file of its own, row by row. */
#include "data/sources/kinds.h"

typedef struct {
    SourceFile part;
    SourceFileList entries;
} Zipped;

/* What an offer of the zipped part stands for. */
typedef struct {
    SourceFile *part;
    const SourceColumn *offer;
} Entry;

static bool read_numbers(SourceFile *self, const SourceColumn *offer, int64_t first, int64_t count,
                         NumberType type, void *out, Error *error)
{
    (void)self;
    const Entry *entry = offer->handle;
    return entry->part->read_numbers(entry->part, entry->offer, first, count, type, out, error);
}

static bool read_text(SourceFile *self, const SourceColumn *offer, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    (void)self;
    const Entry *entry = offer->handle;
    return entry->part->read_text(entry->part, entry->offer, first, count, out, error);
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

SourceFile *zipped_part_new(Region *region, TextList names, SourceFileList entries, Error *error)
{
    Zipped *zipped = NEW(region, Zipped);
    zipped->part =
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
        entry->part = entries.items[i];
        entry->offer = entry->part->offers.count == 1 ? entry->part->offers.items
                                                      : source_file_find(entry->part, names.items[i]);
        if (!entry->offer) {
            source_file_fail_to_find(entry->part, names.items[i], STATUS_DATA, error);
            dictionary_free(&zipped->part.names);
            return NULL;
        }
        SourceColumn offer = *entry->offer;
        offer.name = names.items[i];
        offer.handle = entry;
        source_file_add_column(&zipped->part, region, offer);
    }
    return &zipped->part;
}
