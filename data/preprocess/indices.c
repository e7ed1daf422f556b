/* Keeps the indices of an input's categories apart. */
#include "data/preprocess/indices.h"

#include "data/encoders/category.h"

static bool is_indexed_category(const Feature *feature)
{
    return feature_encoder(feature) == &category_encoder && feature->field.index_count > 0;
}

/* Arrays are as they were stored, so the categories come after the highest of their indices. */
static int64_t first_free_index(const Group *group)
{
    int64_t first = 0;
    for (int64_t i = 0; i < group->features.count; i++)
        if (!is_indexed_category(group->features.items[i]))
            first = max64(first, group->features.items[i]->field.index_count);
    return first;
}

/* A size that is just right is that of a run's own config.yaml, which must train the same model again. */
static bool has_room(const Group *group, EmbeddingHints hints)
{
    int64_t total = first_free_index(group);
    for (int64_t i = 0; i < group->features.count; i++)
        if (is_indexed_category(group->features.items[i]))
            total += group->features.items[i]->field.index_count;
    bool embedded = false;
    for (int64_t i = 0; i < hints.count; i++) {
        const EmbeddingHint hint = hints.items[i];
        if (hint.input && !text_equal(hint.input, group->name))
            continue;
        if (hint.size && hint.size != total)
            return false;
        embedded = true;
    }
    return embedded && total <= MAX_SEPARATE_INDICES;
}

void indices_separate(Plan *plan, EmbeddingHints hints)
{
    if (plan->table->version < PREPROCESSING_V2)
        return;
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        if (group->is_target || !has_room(group, hints))
            continue;
        int64_t next = first_free_index(group);
        for (int64_t i = 0; i < group->features.count; i++) {
            Feature *feature = group->features.items[i];
            if (!is_indexed_category(feature))
                continue;
            category_set_first_index(feature, next);
            next = feature->field.index_count;
        }
    }
}

bool group_shares_indices(const Group *group)
{
    int64_t next = first_free_index(group);
    for (int64_t i = 0; i < group->features.count; i++) {
        const Feature *feature = group->features.items[i];
        if (!is_indexed_category(feature))
            continue;
        if (category_first_index(feature) < next)
            return true;
        next = feature->field.index_count;
    }
    return false;
}
