/*
 * Most of the cost comes late: each column and class is a few nodes in the model file's tree, of which a job
 * holds several copies as it writes the file and reads it back. tests/cli/wide.bats checks the figures.
 */
#include "data/preprocess/overhead.h"

enum { COLUMN_BYTES = 13 << 10, CLASS_BYTES = 768, COPIES_OF_A_NAME = 12 };

static int64_t column_bytes(const char *name)
{
    return COLUMN_BYTES + COPIES_OF_A_NAME * (int64_t)strlen(name);
}

bool overhead_add_columns(const Plan *plan, Error *error)
{
    const DataSettings *settings = plan->settings;
    const SourceFile *file = plan->table->files.items[0];
    int64_t bytes = 0;
    if (plan->features.count > 0) { /* of a stored model */
        for (int64_t i = 0; i < plan->features.count; i++)
            bytes += column_bytes(plan->features.items[i]->name);
    } else if (settings->inputs.count > 0) {
        TextList names = settings_named_columns(plan->region, settings);
        for (int64_t i = 0; i < names.count; i++)
            bytes += column_bytes(names.items[i]);
    } else {
        for (int64_t i = 0; i < file->columns.count; i++)
            bytes += column_bytes(file->columns.items[i].name);
        bytes -= min64(settings->ignored.columns.count, file->columns.count) * COLUMN_BYTES;
    }
    return storage_add_overhead(&plan->table->storage, bytes, error);
}

bool overhead_add_dictionaries(Table *table, int64_t first, Error *error)
{
    int64_t bytes = 0;
    for (int64_t i = first; i < table->dictionaries.count; i++)
        bytes += dictionary_bytes(table->dictionaries.items[i]);
    return storage_add_overhead(&table->storage, bytes, error);
}

bool overhead_add_texts(Table *table, TextList texts, Error *error)
{
    int64_t bytes = 0;
    for (int64_t i = 0; i < texts.count; i++)
        bytes += CLASS_BYTES + COPIES_OF_A_NAME * (int64_t)strlen(texts.items[i]);
    return storage_add_overhead(&table->storage, bytes, error);
}

bool overhead_add_learned(const Feature *feature, Error *error)
{
    const Encoder *encoder = feature_encoder(feature);
    for (const Option *option = encoder ? encoder->learned : NULL; option && option->name; option++)
        if (option->type == OPTION_TEXTS)
            TRY(overhead_add_texts(
                feature->table, *(const TextList *)((const char *)feature->learned + option->offset), error));
    return true;
}
