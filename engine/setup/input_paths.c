/* Follows the layers of a config from its inputs. */
#include "engine/setup/input_paths.h"

#include <string.h>

#include "engine/layers/block.h"
#include "engine/layers/pretrained.h"
#include "engine/layers/wiring.h"

/* Something that `from` can name. */
typedef struct {
    const char *name;
    InputPath path;
} Source;

typedef struct {
    Region *region;
    LIST(Source) sources;
    PlacedLayers placed;
} Walk;

static InputPath path_to(const Walk *walk, const char *name)
{
    for (int64_t i = walk->sources.count - 1; i >= 0; i--)
        if (text_equal(walk->sources.items[i].name, name))
            return walk->sources.items[i].path;
    return (InputPath){name};
}

static InputPath path_through(const Choice *layer, InputPath path)
{
    static const char *const keep_pixels[] = {"resizing",      "cropping2d", "zero_padding2d",
                                              "up_sampling2d", "dropout",    "spatial_dropout"};
    const char *kind = layer->kind->name;
    const bool scales = text_equal(kind, "rescaling") || text_equal(kind, "normalization");
    bool keeps = scales || text_starts_with(kind, "random_");
    for (int64_t i = 0; i < COUNT_OF(keep_pixels); i++)
        keeps |= text_equal(kind, keep_pixels[i]);
    path.scaled |= scales;
    path.transformed |= !keeps;
    return path;
}

/* Returns the way to the last layer's output. */
static InputPath walk_list(Walk *walk, ChoiceList layers, PlacedLayer around)
{
    InputPath path = around.path;
    for (const Choice *layer = layers.items; layer < layers.items + layers.count; layer++) {
        const LayerCommon *common = layer->spec;
        const BlockLayer *block = layer_as_block(layer);
        PlacedLayer placed = {layer, common->from.count ? path_to(walk, common->from.items[0]) : path,
                              around.repeated || (block && block->repeat > 1)};
        APPEND(walk->region, walk->placed, placed);
        if (layer_nested(layer) && !layer_as_pretrained(layer)) {
            placed.path.framed |= !block;
            APPEND(walk->region, walk->sources, (Source){common->name, placed.path});
            path = walk_list(walk, *layer_nested(layer), placed);
            path.transformed |= block && (block->residual || block->activation != ACTIVATION_LINEAR);
        } else {
            path = path_through(layer, placed.path);
        }
        APPEND(walk->region, walk->sources, (Source){common->name, path});
    }
    return path;
}

PlacedLayers layers_place(Region *region, ChoiceList layers)
{
    Walk walk = {region};
    if (layers.count > 0)
        walk_list(&walk, layers, (PlacedLayer){0});
    return walk.placed;
}
