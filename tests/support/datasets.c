/* Opens and digests datasets. */
#include "tests/support/datasets.h"

#include <stdlib.h>
#include <xxhash.h>

#include "engine/config/config.h"
#include "engine/core/random.h"

Dataset *dataset_from_yaml(Region *region, const char *yaml, DataRequest request, Error *error)
{
    if (yaml && !(request.settings = config_parse_text(region, yaml, "data.yaml", error)))
        return NULL;
    return dataset_open(&request, error);
}

/* Reads into a block of the exact size, so that a sanitizer sees any write beyond it. */
static bool hash_field(const Field *field, int index, Cursor *cursor, const Batch *batch, int64_t row,
                       uint64_t *hash, Error *error)
{
    int64_t steps = field->timeline ? batch->lengths[index][row] : field->shape.sizes[0];
    int64_t bytes = shape_count(field->shape) / field->shape.sizes[0] * steps * element_bytes(field->type);
    Destination destinations[MAX_FIELDS] = {{0}};
    destinations[index] = (Destination){allocate((size_t)bytes), steps};
    bool read = cursor->read(cursor, row, 1, destinations, error);
    *hash = XXH3_64bits_withSeed(destinations[index].data, (size_t)bytes, *hash);
    free(destinations[index].data);
    return read;
}

static bool digest_batch(const Schema *schema, Cursor *cursor, const Batch *batch, Digest *digest,
                         Error *error)
{
    for (int64_t row = 0; row < batch->rows; row++) {
        uint64_t hash = (uint64_t)batch->examples[row];
        for (int i = 0; i < schema->fields.count; i++)
            if (!hash_field(&schema->fields.items[i], i, cursor, batch, row, &hash, error))
                return false;
        *digest = (Digest){digest->count + 1, random_mix(digest->ordered, hash), digest->unordered + hash};
    }
    return true;
}

bool dataset_digest(Dataset *dataset, Pass pass, Digest *digest, Error *error)
{
    Cursor *cursor = dataset->start(dataset, &pass, error);
    if (!cursor)
        return false;
    *digest = (Digest){0};
    Batch batch;
    bool read;
    do
        read = cursor->next(cursor, &batch, error) &&
               digest_batch(&dataset->schema, cursor, &batch, digest, error);
    while (read && batch.rows > 0);
    cursor->close(cursor);
    return read;
}
