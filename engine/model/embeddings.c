/* Follows each embedding layer back to its input. */
#include "engine/model/embeddings.h"

#include "engine/layers/block.h"

/* The input that feeds layers[index], by each layer's first `from`; NULL for the model's only input. */
static const char *input_of(ChoiceList layers, int64_t index)
{
    const char *wanted = NULL;
    for (; index >= 0; index--) {
        if (wanted && !text_equal(wanted, layer_name(&layers.items[index])))
            continue;
        const TextList from = ((const LayerCommon *)layers.items[index].spec)->from;
        wanted = from.count > 0 ? from.items[0] : NULL;
    }
    return wanted;
}

/* Lists the layers in running order, each block before those in it, which read its input by its name. */
static void open_blocks(Region *region, ChoiceList layers, ChoiceList *all)
{
    for (int64_t i = 0; i < layers.count; i++) {
        APPEND(region, *all, layers.items[i]);
        if (layer_as_block(&layers.items[i]))
            open_blocks(region, layer_as_block(&layers.items[i])->layers, all);
    }
}

EmbeddingHints embedding_hints(Region *region, ChoiceList layers)
{
    EmbeddingHints hints = {0};
    ChoiceList named, all = {0};
    if (!layers_name(region, layers, &named, &(Error){0})) /* building the model will say why */
        return hints;
    open_blocks(region, named, &all);
    for (int64_t i = 0; i < all.count; i++) {
        if (!text_equal(all.items[i].kind->name, "embedding"))
            continue;
        EmbeddingHint hint = {input_of(all, i)};
        const Tree *options = options_write(region, all.items[i].kind->options, all.items[i].spec);
        tree_integer(tree_get(options, "vocabulary_size"), &hint.size);
        APPEND(region, hints, hint);
    }
    return hints;
}

void embeddings_warn_of_shared_rows(ChoiceList layers, const Schema *schema, Reporter *reporter)
{
    Region region = {0};
    const EmbeddingHints hints = embedding_hints(&region, layers);
    for (int64_t i = 0; i < hints.count; i++) {
        for (const Field *field = schema->fields.items; field < schema->fields.items + schema->input_count;
             field++)
            if (field->shares_indices &&
                (!hints.items[i].input || text_equal(hints.items[i].input, field->name)))
                report_warning(
                    reporter,
                    "the index columns of '%s' share their embedding's rows, so it cannot tell one column's "
                    "classes from another's; each gets rows of its own in a model that is trained anew, "
                    "with no vocabulary_size and no training.init",
                    field->name);
    }
    region_free(&region);
}
