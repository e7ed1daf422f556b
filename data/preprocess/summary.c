/* Describes, fingerprints and counts what was loaded. */
#include "data/preprocess/summary.h"

#include "engine/core/random.h"

typedef struct {
    Region *region;
    Tree *map;
    Dictionary names; /* by index in the map, which may be long */
} Listing;

/* NULL if the column is listed already. */
static Tree *add_entry(Listing *listing, const char *name, const char *role, const char *type, int64_t width,
                       const char *detail)
{
    Region *region = listing->region;
    if (dictionary_add(&listing->names, slice_of(name)) < tree_count(listing->map))
        return NULL;
    Tree *entry = tree_append(region, listing->map, tree_new(region, TREE_MAP));
    entry->key = name;
    tree_set(region, entry, "role", tree_new_text(region, role));
    tree_set(region, entry, "type", tree_new_text(region, type));
    tree_set(region, entry, "width", tree_new_integer(region, width));
    tree_set(region, entry, "detail", tree_new_text(region, detail));
    return entry;
}

static void add_feature(Listing *listing, const Feature *feature)
{
    const Field *field = &feature->field;
    int64_t width = field->kind == FIELD_CLASS ? field->classes.count : shape_count(field->shape);
    if (add_entry(listing, feature->name, feature->is_target ? "target" : "input", feature->choice.kind->name,
                  width, feature->detail))
        return;
    Tree *entry = tree_item(listing->map, dictionary_find(&listing->names, slice_of(feature->name)));
    if (feature->is_target && text_equal(tree_text(tree_get(entry, "role")), "input"))
        tree_set(listing->region, entry, "role", tree_new_text(listing->region, "input, target"));
}

Tree *plan_describe(const Plan *plan)
{
    Listing listing = {plan->region, tree_new(plan->region, TREE_MAP)};
    for (int64_t i = 0; i < plan->features.count; i++)
        add_feature(&listing, plan->features.items[i]);
    for (int64_t i = 0; i < plan->series.count; i++)
        add_entry(&listing, plan->series.items[i]->name, "key", "", 0, "tells series apart");
    for (int64_t i = 0; i < plan->order.count; i++)
        add_entry(&listing, plan->order.items[i]->name, "key", "", 0, "orders the rows");
    if (plan->split_key)
        add_entry(&listing, plan->split_key->name, "key", "", 0, "decides the split");
    if (plan->weight)
        add_entry(&listing, plan->weight->name, "key", "", 0, "weighs the rows");
    for (int64_t i = 0; i < plan->left_out.count; i++)
        add_entry(&listing, plan->left_out.items[i].name, "ignored", "", 0, plan->left_out.items[i].reason);
    dictionary_free(&listing.names);
    return listing.map;
}

static uint64_t mix_column(uint64_t hash, const Column *column)
{
    return column && column->source_columns ? random_mix(hash, column->fingerprint) : hash;
}

uint64_t plan_fingerprint(const Plan *plan)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < plan->series.count; i++)
        hash = mix_column(hash, plan->series.items[i]);
    for (int64_t i = 0; i < plan->order.count; i++)
        hash = mix_column(hash, plan->order.items[i]);
    hash = mix_column(mix_column(hash, plan->split_key), plan->weight);
    for (int source = 0; source < SPLIT_COUNT; source++)
        hash = random_mix(hash, (uint64_t)plan->table->sources[source].rows);
    for (int64_t i = 0; i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];

        hash =
            random_mix(mix_column(mix_column(hash, feature->column), feature->companion), feature->content);
        for (int64_t k = 0; k < feature->operands.count; k++)
            hash = mix_column(hash, feature->operands.items[k]);
    }
    return hash;
}
