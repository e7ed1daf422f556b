/* Gives a layer the parameters of the one that it shares, and refuses every difference between the two. */
#include "engine/layers/sharing.h"

#include "engine/layers/wiring.h"

static const Layer *find_owner(Builder *b, const char *name)
{
    Suggestion suggestion = {.wanted = name};
    for (int64_t i = 0; i < b->graph->layers.count; i++) {
        const Layer *layer = &b->graph->layers.items[i];
        if (layer->output && text_equal(layer->name, name))
            return layer;
        if (layer->output) /* else it is this layer, or one around it */
            suggestion_offer(&suggestion, layer->name);
    }
    layer_refuse(b, "shares", "shares '%.200s', which is no earlier layer%s", name,
                 suggestion_phrase(&suggestion).text);
    return NULL;
}

bool sharing_begin(Builder *b, Sharing *sharing)
{
    const char *name = ((const LayerCommon *)b->choice->spec)->shares;
    if (!name)
        return true;
    const Layer *owner = find_owner(b, name);
    TRY(owner);
    if (owner->choice->kind != b->choice->kind)
        return layer_refuse(b, "shares", "cannot share '%s', which is of another kind, %s", name,
                            owner->choice->kind->name);
    if (owner->first_claim == owner->end_claim)
        return layer_refuse(b, "shares", "cannot share '%s', which has no weights", name);
    *sharing = (Sharing){b->choice, *owner, owner->first_claim, b->sharing};
    b->sharing = sharing;
    return true;
}

bool sharing_end(Builder *b, const Sharing *sharing)
{
    if (!sharing->sharer)
        return true;
    b->sharing = sharing->outer;
    if (sharing->next < sharing->owner.end_claim)
        return layer_refuse(b, "shares", "cannot share '%s', as it has no use for its weight '%s'",
                            sharing->owner.name, b->claims.items[sharing->next].parameter->path);
    return true;
}

const char *sharing_owner(const Builder *b, const Layer *layer)
{
    for (int64_t i = layer->first_claim; i < layer->end_claim; i++) {
        const Claim *claim = &b->claims.items[i];
        if (claim->layer == layer->name && claim->parameter->layer != layer->name)
            return claim->parameter->layer;
    }
    return ((const LayerCommon *)layer->choice->spec)->shares;
}

static bool states_plain_rate(const Choice *layer)
{
    double factor;
    return tree_number(tree_get(layer->written, "learning_rate_factor"), &factor) && factor == 1;
}

/* Why a claim of the owner's cannot answer the one that is wanted; NULL if it can. */
static const char *mismatch(const Builder *b, const Sharing *sharing, const Claim *wanted, Shape shape,
                            const Claim *offered)
{
    Region *region = b->region;
    const float rate_factor = b->graph->rate_factors.items[offered->parameter->rate_factor];
    const char *path = offered->parameter->path;
    if (wanted->kind != offered->kind || !text_equal(wanted->name, offered->name))
        return region_format(region, "%s '%s' needs a '%s' where that has '%s'", wanted->kind->name,
                             wanted->layer, wanted->name, path);
    if (wanted->tokens && offered->tokens && !texts_equal(wanted->tokens->classes, offered->tokens->classes))
        return region_format(
            region,
            "'%s' and '%s' number their tokens differently; give both columns one 'vocabulary' file, "
            "of words or characters",
            wanted->tokens->name, offered->tokens->name);
    if (!shape_equal(shape, offered->parameter->shape))
        return region_format(region, "'%s' is %s, but '%s' needs %s", path,
                             format_shape(offered->parameter->shape).text, wanted->layer,
                             format_shape(shape).text);
    if (wanted->trainable != offered->trainable)
        return region_format(region, "'%s' is frozen and '%s' is not; give both the same 'trainable'",
                             (wanted->trainable ? offered : wanted)->layer,
                             (wanted->trainable ? wanted : offered)->layer);
    const bool has_rate =
        b->rate_factor != 1 || states_plain_rate(b->choice) || states_plain_rate(sharing->sharer);
    if (has_rate && (float)b->rate_factor != rate_factor)
        return region_format(region, "'%s' has a learning_rate_factor of %g, not %g; set it there alone",
                             path, rate_factor, b->rate_factor);
    return NULL;
}

static Parameter *refuse(Builder *b, const Sharing *sharing, const char *why)
{
    Builder at_sharer = *b;
    at_sharer.choice = sharing->sharer;
    at_sharer.layer = layer_name(sharing->sharer);
    layer_refuse(&at_sharer, "shares", "cannot share '%s': %s", sharing->owner.name, why);
    b->refused = true;
    return NULL;
}

Parameter *sharing_take(Builder *b, const Claim *wanted, Shape shape)
{
    Parameter *shared = NULL;
    for (Sharing *sharing = b->sharing; sharing && !b->refused; sharing = sharing->outer) {
        if (sharing->next == sharing->owner.end_claim)
            return refuse(b, sharing,
                          region_format(b->region, "that has no '%s' for '%s'", wanted->name, wanted->layer));
        const Claim *offered = &b->claims.items[sharing->next++];
        const char *why = mismatch(b, sharing, wanted, shape, offered);
        if (!why && shared && shared != offered->parameter)
            why = region_format(b->region, "'%s' would use both '%s' and '%s'", wanted->layer, shared->path,
                                offered->parameter->path);
        if (why)
            return refuse(b, sharing, why);
        shared = offered->parameter;
    }
    return shared;
}
