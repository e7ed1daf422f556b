/* Writes out the repeats of blocks, so that every layer that is built has a spec and a name of its own. */
#include "engine/layers/block.h"
#include "engine/layers/wiring.h"

/* What turns the layers of a block into those of one of its repeats. */
typedef struct {
    Region *region;
    const Choice *block;
    const char *name; /* of the repeat: "BLOCK.2" */
} Repeat;

static Choice copy_layer(Region *region, const Choice *layer)
{
    Choice copy = *layer;
    copy.spec = region_copy(region, layer->spec, layer->kind->size);
    return copy;
}

/* Within a repeat, the block's name means that repeat, and the name of one of its layers that repeat's. */
static const char *name_within(const Repeat *repeat, const char *name)
{
    if (text_equal(name, layer_name(repeat->block)))
        return repeat->name;
    return layer_holds(repeat->block, name) ? region_format(repeat->region, "%s.%s", repeat->name, name)
                                            : name;
}

static ChoiceList layers_within(const Repeat *repeat, ChoiceList layers)
{
    ChoiceList copies = {0};
    for (int64_t i = 0; i < layers.count; i++) {
        const Choice copy = copy_layer(repeat->region, &layers.items[i]);
        LayerCommon *common = copy.spec;
        const TextList from = common->from;
        common->name = name_within(repeat, common->name);
        common->shares = name_within(repeat, common->shares);
        common->from = (TextList){0};
        for (int64_t n = 0; n < from.count; n++)
            APPEND(repeat->region, common->from, name_within(repeat, from.items[n]));
        ChoiceList *nested = layer_nested(&copy);
        if (nested)
            *nested = layers_within(repeat, *nested);
        APPEND(repeat->region, copies, copy);
    }
    return copies;
}

/* Summaries show a layer's options as they were written, so each is left only where it applies. */
static const Tree *written_without(Region *region, const Choice *layer, const char *first, const char *second)
{
    Tree *written = tree_new(region, TREE_MAP);
    for (int64_t i = 0; i < tree_count(layer->written); i++) {
        Tree *option = tree_item(layer->written, i);
        if (!text_equal(option->key, first) && !text_equal(option->key, second))
            APPEND(region, written->children, option);
    }
    return written;
}

/* Makes a block that repeats into a plain list of blocks that do not, which take its residual and activation.
 */
static void unroll_block(Region *region, Choice *layer)
{
    BlockLayer *block = layer->spec;
    ChoiceList repeats = {0};
    for (int64_t number = 1; number <= block->repeat; number++) {
        const Repeat repeat = {region, layer,
                               region_format(region, "%s.%" PRId64, block->common.name, number)};
        Choice copy = copy_layer(region, layer);
        copy.written = written_without(region, layer, "repeat", "shares");
        BlockLayer *one = copy.spec;
        one->common = (LayerCommon){.name = repeat.name, .trainable = true, .learning_rate_factor = 1};
        one->layers = layers_within(&repeat, block->layers);
        one->repeat = 1;
        APPEND(region, repeats, copy);
    }
    layer->written = written_without(region, layer, "residual", "activation");
    *block = (BlockLayer){block->common, repeats, .repeat = 1, .activation = ACTIVATION_LINEAR};
}

/*
 * What a build fills into a spec reaches the model file unless the spec was copied here: that of a layer that
 * holds others, or of one in a repeat. So nothing may be filled in that a later build would find otherwise.
 */
static ChoiceList unroll_list(Region *region, ChoiceList layers)
{
    ChoiceList unrolled = {0};
    for (int64_t i = 0; i < layers.count; i++) {
        Choice layer = layers.items[i];
        if (layer_nested(&layer)) {
            layer = copy_layer(region, &layer);
            *layer_nested(&layer) = unroll_list(region, *layer_nested(&layer));
        }
        if (layer_as_block(&layer) && layer_as_block(&layer)->repeat > 1)
            unroll_block(region, &layer);
        APPEND(region, unrolled, layer);
    }
    return unrolled;
}

/* How many layers one becomes, itself included. It stops counting soon after the limit. */
static int64_t unrolled_count(const Choice *layer)
{
    const ChoiceList *nested = layer_nested(layer);
    const BlockLayer *block = layer_as_block(layer);
    int64_t count = 1;
    for (int64_t i = 0; nested && i < nested->count && count <= MAX_LAYERS; i++)
        count += unrolled_count(&nested->items[i]);
    return min64(MAX_LAYERS + 1, block && block->repeat > 1 ? 1 + block->repeat * count : count);
}

bool layers_unroll(Region *region, ChoiceList named, ChoiceList *unrolled, Error *error)
{
    for (int64_t i = 0, count = 0; i < named.count; i++) {
        count += unrolled_count(&named.items[i]);
        if (count > MAX_LAYERS)
            return fail_at(error, named.items[i].place,
                           "with its repeats the model has more than %d layers, the limit", MAX_LAYERS);
    }
    *unrolled = unroll_list(region, named);
    return layers_check_names(region, *unrolled, error);
}
