/* What is known of a list of layers before it is built: names, nesting and the closing activation. */
#include <string.h>

#include "engine/layers/block.h"
#include "engine/layers/wiring.h"

enum { MAX_NAME_BYTES = 200 };

typedef LIST(Choice *) LayerPointers;

static void *option_field(const Choice *layer, const char *key)
{
    const Option *option = option_find(layer->kind->options, key);
    return option ? (char *)layer->spec + option->offset : NULL;
}

const char *layer_name(const Choice *layer)
{
    return ((const LayerCommon *)layer->spec)->name;
}

ChoiceList *layer_nested(const Choice *layer)
{
    const Option *option = option_find(layer->kind->options, "layers");
    return option && option->type == OPTION_KINDS ? option_field(layer, "layers") : NULL;
}

bool layer_holds(const Choice *outer, const char *name)
{
    const ChoiceList *nested = layer_nested(outer);
    for (int64_t i = 0; nested && i < nested->count; i++)
        if (text_equal(layer_name(&nested->items[i]), name) || layer_holds(&nested->items[i], name))
            return true;
    return false;
}

/* Of the layers that are an activation, and so have no option for one. */
static ActivationKind named_activation(const Choice *layer)
{
    const char *kind = layer->kind->name;
    if (text_equal(kind, "softmax") && *(const int64_t *)option_field(layer, "axis") == -1)
        return ACTIVATION_SOFTMAX;
    if (text_equal(kind, "relu"))
        return ACTIVATION_RELU;
    if (text_equal(kind, "elu"))
        return ACTIVATION_ELU;
    const bool leaks = text_equal(kind, "leaky_relu") || text_equal(kind, "prelu");
    return leaks ? ACTIVATION_LEAKY_RELU : ACTIVATION_LINEAR;
}

ActivationKind layers_last_activation(ChoiceList layers, int64_t index)
{
    if (index < 0)
        return ACTIVATION_LINEAR;
    const Choice *layer = &layers.items[index];
    const ChoiceList *nested = layer_nested(layer);
    const ActivationKind *activation = option_field(layer, "activation");
    const TextList from = ((const LayerCommon *)layer->spec)->from;
    const BlockLayer *block = layer_as_block(layer);
    if (block && (block->residual || block->activation != ACTIVATION_LINEAR))
        return block->activation;
    if (nested)
        return layers_last_activation(*nested, nested->count - 1);
    if (activation && !((const LayerType *)layer->kind)->inner_activation)
        return *activation;
    if (!((const LayerType *)layer->kind)->transparent)
        return named_activation(layer);
    do
        index--;
    while (from.count && index >= 0 && !text_equal(layer_name(&layers.items[index]), from.items[0]));
    return layers_last_activation(layers, index);
}

static ChoiceList copy_layers(Region *region, ChoiceList layers)
{
    layers.items = region_copy(region, layers.items, (size_t)layers.count * sizeof(Choice));
    layers.capacity = layers.count;
    for (Choice *layer = layers.items; layer < layers.items + layers.count; layer++) {
        layer->spec = region_copy(region, layer->spec, layer->kind->size);
        ChoiceList *nested = layer_nested(layer);
        if (nested)
            *nested = copy_layers(region, *nested);
    }
    return layers;
}

static void list_layers(Region *region, ChoiceList layers, LayerPointers *all)
{
    for (Choice *layer = layers.items; layer < layers.items + layers.count; layer++) {
        APPEND(region, *all, layer);
        if (layer_nested(layer))
            list_layers(region, *layer_nested(layer), all);
    }
}

static bool is_taken(LayerPointers layers, int64_t count, const char *name)
{
    for (int64_t i = 0; i < count; i++)
        if (text_equal(layer_name(layers.items[i]), name))
            return true;
    return false;
}

/* A name becomes an HDF5 group in the model file, so it must be valid as one. */
static bool check_name(LayerPointers layers, int64_t index, Error *error)
{
    const char *name = layer_name(layers.items[index]);
    Place place = option_place(layers.items[index]->written, "name");
    if (!*name || strchr(name, '/') || text_equal(name, ".") || strlen(name) > MAX_NAME_BYTES)
        return fail_at(error, place, "a layer's name must be from 1 to %d bytes, have no '/' and not be '.'",
                       MAX_NAME_BYTES);
    if (is_taken(layers, index, name))
        return fail_at(error, place, "two layers are named '%s'", name);
    return true;
}

/* KIND_N for the Nth layer of its kind that has no name, unless the user took that one. */
static void give_name(Region *region, LayerPointers layers, Choice *layer, int64_t *last_number)
{
    const char *name;
    do
        name = region_format(region, "%s_%" PRId64, layer->kind->name, ++*last_number);
    while (is_taken(layers, layers.count, name));
    ((LayerCommon *)layer->spec)->name = name;
}

bool layers_check_names(Region *region, ChoiceList layers, Error *error)
{
    LayerPointers all = {0};
    list_layers(region, layers, &all);
    if (all.count > MAX_LAYERS)
        return fail_at(error, all.items[MAX_LAYERS]->place, "the model has more than %d layers, the limit",
                       MAX_LAYERS);
    for (int64_t i = 0; i < all.count; i++)
        if (layer_name(all.items[i]))
            TRY(check_name(all, i, error));
    return true;
}

bool layers_name(Region *region, ChoiceList layers, ChoiceList *named, Error *error)
{
    TRY(layers_check_names(region, layers, error));
    LayerPointers all = {0};
    *named = copy_layers(region, layers);
    list_layers(region, *named, &all);
    for (const Kind *const *kind = layer_kinds; *kind; kind++)
        for (int64_t i = 0, number = 0; i < all.count; i++)
            if (all.items[i]->kind == *kind && !layer_name(all.items[i]))
                give_name(region, all, all.items[i], &number);
    return true;
}
