/* Rows of floats for each example of each split, in memory or in a file that has no name. */
#pragma once

#include "engine/core/dataset.h"

typedef struct {
    int64_t *starts[SPLIT_COUNT]; /* in bytes, by example, and one more for the end */
    int64_t bytes, index_bytes;   /* of the values, and of `starts` */
    char *memory;                 /* NULL if they are in the file */
    const char *folder;
    int descriptor;
} FeatureStore;

/* Works out where each example goes, from the field's shape and lengths. However it ends, close the store. */
bool feature_store_lay_out(FeatureStore *store, Dataset *dataset, int field, Error *error);

/* In a file in `folder` or, if that is NULL, in memory. */
bool feature_store_open(FeatureStore *store, const char *folder, Error *error);
void feature_store_close(FeatureStore *store); /* accepts a zeroed one */

static inline int64_t feature_store_example_bytes(const FeatureStore *store, Split split, int64_t example)
{
    return store->starts[split][example + 1] - store->starts[split][example];
}

bool feature_store_write(FeatureStore *store, Split split, int64_t example, const void *values, Error *error);
bool feature_store_read(const FeatureStore *store, Split split, int64_t example, void *out, Error *error);
