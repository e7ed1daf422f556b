/* Keeps each example's features at a known place. */
#include "engine/train/feature_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/store/atomic_file.h"
#include "engine/store/files.h"

enum { SCAN_ROWS = 256 };

static bool lay_out_split(FeatureStore *store, Dataset *dataset, Split split, int field, Error *error)
{
    const Field *features = &dataset->schema.fields.items[field];
    const int64_t whole = shape_count(features->shape) * (int64_t)sizeof(float);
    const int64_t step = whole / features->shape.sizes[0];
    Cursor *cursor =
        dataset->start(dataset, &(Pass){split, SCAN_ROWS, .shuffle_bytes = dataset->shuffle_bytes}, error);
    TRY(cursor);
    int64_t *start = store->starts[split];
    Batch batch;
    bool good;
    while ((good = cursor->next(cursor, &batch, error)) && batch.rows > 0) {
        for (int64_t row = 0; row < batch.rows; row++) {
            store->bytes = min64(
                HUGE_SIZE, store->bytes + (features->timeline ? batch.lengths[field][row] * step : whole));
            *++start = store->bytes;
        }
    }
    cursor->close(cursor);
    return good;
}

bool feature_store_lay_out(FeatureStore *store, Dataset *dataset, int field, Error *error)
{
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        const int64_t bytes = (dataset->examples[split] + 1) * (int64_t)sizeof(int64_t);
        TRY(store->starts[split] = allocate_large(bytes, "the places of kept features", error));
        store->index_bytes += bytes;
        store->starts[split][0] = store->bytes;
        if (dataset->examples[split] > 0)
            TRY(lay_out_split(store, dataset, split, field, error));
    }
    return true;
}

static bool fail_on_disk(const FeatureStore *store, int number, Error *error)
{
    return fail(
        error, STATUS_RESOURCE,
        "cannot keep %s of a frozen backbone's features in %s: %s; free some room there, set 'cache' to "
        "another folder, or raise memory_limit",
        format_bytes(store->bytes).text, store->folder, strerror(number));
}

/* The room is taken at once, so that a full disk shows before anything is computed. */
static bool open_file(FeatureStore *store, Region *region, const char *folder, Error *error)
{
    TextList made = {0};
    TRY(folders_make(region, folder, &made, error));
    char *path = region_text(region, path_in(region, folder, ".features-XXXXXX"));
    store->folder = folder;
    store->descriptor = mkostemp(path, O_CLOEXEC);
    if (store->descriptor < 0)
        return fail_on_disk(store, errno, error);
    unlink(path);
    const int failure = posix_fallocate(store->descriptor, 0, max64(store->bytes, 1));
    return !failure || fail_on_disk(store, failure, error);
}

bool feature_store_open(FeatureStore *store, const char *folder, Error *error)
{
    if (!folder)
        return (store->memory =
                    allocate_large(max64(store->bytes, 1), "a frozen backbone's features", error));
    Region region = {0};
    const bool opened = open_file(store, &region, folder, error);
    region_free(&region);
    return opened;
}

void feature_store_close(FeatureStore *store)
{
    for (Split split = 0; split < SPLIT_COUNT; split++)
        free(store->starts[split]);
    free(store->memory);
    if (store->folder && store->descriptor >= 0)
        close(store->descriptor);
    *store = (FeatureStore){0};
}

bool feature_store_write(FeatureStore *store, Split split, int64_t example, const void *values, Error *error)
{
    const int64_t start = store->starts[split][example];
    const size_t bytes = (size_t)feature_store_example_bytes(store, split, example);
    if (store->memory) {
        memcpy(store->memory + start, values, bytes);
        return true;
    }
    return (lseek(store->descriptor, start, SEEK_SET) == start &&
            file_write_fully(store->descriptor, values, bytes)) ||
           fail_on_disk(store, errno, error);
}

bool feature_store_read(const FeatureStore *store, Split split, int64_t example, void *out, Error *error)
{
    const int64_t start = store->starts[split][example],
                  bytes = feature_store_example_bytes(store, split, example);
    if (store->memory) {
        memcpy(out, store->memory + start, (size_t)bytes);
        return true;
    }
    return file_read_fully(store->descriptor, start, bytes, out) ||
           fail_on_disk(store, errno ? errno : EIO, error);
}
