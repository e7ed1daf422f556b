/* Keeps each watched file's stamp and path in the table's storage, which spills when they are many. */
#include "data/encoders/watch.h"

#include <limits.h>

typedef struct {
    Stamp stamp;
    int64_t path_bytes; /* they follow, with their terminator */
} Entry;

void feature_watch_file(Feature *feature, const char *path, const Stamp *stamp)
{
    Entry entry = {*stamp, (int64_t)strlen(path) + 1};
    assert(entry.path_bytes <= PATH_MAX); /* or it would not have opened */
    if (!feature->files)
        feature->files = cells_new(&feature->table->storage, 1, 0);
    cells_append(feature->files, sizeof entry, &entry);
    cells_append(feature->files, entry.path_bytes, path);
}

bool feature_verify_files(const Feature *feature, Error *error)
{
    Entry entry;
    char path[PATH_MAX];
    for (int64_t at = 0; feature->files && at < feature->files->count;
         at += (int64_t)sizeof entry + entry.path_bytes) {
        TRY(cells_read(feature->files, at, sizeof entry, &entry, error));
        TRY(cells_read(feature->files, at + (int64_t)sizeof entry, entry.path_bytes, path, error));
        TRY(stamp_check(path, &entry.stamp, error));
    }
    return true;
}
