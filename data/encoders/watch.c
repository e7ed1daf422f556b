/* Keeps each watched file's stamp and path in the table's storage, which spills when they are many. */
#include "data/encoders/watch.h"

#include <limits.h>

typedef struct {
    Stamp stamp;
    int64_t path_bytes; /* they follow, with their terminator */
} Entry;

int64_t feature_watch_file(Feature *feature, const char *path, const Stamp *stamp)
{
    Entry entry = {*stamp, (int64_t)strlen(path) + 1};
    assert(entry.path_bytes <= PATH_MAX); /* or it would not have opened */
    if (!feature->files)
        feature->files = cells_new(&feature->table->storage, 1, 0);
    const int64_t place = feature->files->count;
    cells_append(feature->files, sizeof entry, &entry);
    cells_append(feature->files, entry.path_bytes, path);
    return place;
}

static bool read_entry(const Feature *feature, int64_t place, Entry *entry, char path[PATH_MAX], Error *error)
{
    TRY(cells_read(feature->files, place, sizeof *entry, entry, error));
    return cells_read(feature->files, place + (int64_t)sizeof *entry, entry->path_bytes, path, error);
}

const char *feature_watched_path(Region *region, const Feature *feature, int64_t place, Error *error)
{
    char path[PATH_MAX];
    return read_entry(feature, place, &(Entry){0}, path, error) ? region_text(region, path) : NULL;
}

bool feature_verify_files(const Feature *feature, Error *error)
{
    Entry entry;
    char path[PATH_MAX];
    for (int64_t at = 0; feature->files && at < feature->files->count;
         at += (int64_t)sizeof entry + entry.path_bytes) {
        TRY(read_entry(feature, at, &entry, path, error));
        TRY(stamp_check(path, &entry.stamp, error));
    }
    return true;
}
