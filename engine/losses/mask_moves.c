/* Traces an output back to its image, and lists what moved that on the way. */
#include "engine/losses/mask_moves.h"

/* Where a value's pixels lie. */
typedef struct {
    bool traced;
    bool pictorial;   /* it comes of an input of [height, width, channels] */
    const Node *move; /* the last that moved them, or NULL */
} Placement;

typedef struct {
    const Graph *graph;
    const Field *mask;
    Placement *placements; /* by value */
    Error *error;
} Tracing;

/* The second half of a random crop, which shifts an image and then takes its middle. */
static bool ends_crop(const Node *node)
{
    if (!node_traits(node).down)
        return false;
    const Node *before = node->inputs.items[0]->producer;
    return before->layer == node->layer && node_traits(before).moves_pixels;
}

static Place place_of(const Tracing *tracing, const Node *node)
{
    const Layer *layer = graph_find_layer(tracing->graph, node->layer);
    return layer ? layer->choice->place : (Place){0};
}

static bool trace(const Tracing *tracing, const Value *value)
{
    Placement *own = &tracing->placements[value->index];
    const Node *node = value->producer;
    if (own->traced)
        return true;
    *own = (Placement){true, value->field && value->shape.rank == 3};
    for (int64_t i = 0; i < node->inputs.count; i++) {
        TRY(trace(tracing, node->inputs.items[i]));
        const Placement *in = &tracing->placements[node->inputs.items[i]->index];
        if (in->pictorial && own->pictorial && in->move != own->move)
            return fail_at(
                tracing->error, place_of(tracing, node),
                "layer '%s' joins an image that '%s' has moved with one that it has not, so no mask of "
                "'%s' fits both; augment once, before the model branches, and read from that layer",
                node->layer, (own->move ? own->move : in->move)->layer, tracing->mask->name);
        if (in->pictorial)
            *own = *in;
    }
    if (node_traits(node).moves_pixels || ends_crop(node))
        *own = (Placement){true, true, node};
    return true;
}

static bool is_same_size(Shape image, Shape other)
{
    return image.rank == 3 && image.sizes[0] == other.sizes[0] && image.sizes[1] == other.sizes[1];
}

static bool is_whole(Stretch axis)
{
    return axis.first == 0 && axis.count == axis.in;
}

static void add_resizing(Region *region, MaskMoves *moves, Shape from, Shape to)
{
    if (from.sizes[0] != to.sizes[0] || from.sizes[1] != to.sizes[1])
        APPEND(region, moves->steps,
               (MaskMove){NULL,
                          {from.sizes[0], to.sizes[0], 0, from.sizes[0]},
                          {from.sizes[1], to.sizes[1], 0, from.sizes[1]}});
}

static void narrow(ImagePart *part, Stretch axis)
{
    part->start += part->length * (double)axis.first / (double)axis.in;
    part->length *= (double)axis.count / (double)axis.in;
}

/* What comes between a node and the last move. */
typedef struct {
    const Node *last;
    bool crop, resizing;
} Later;

static bool refuse_order(const Tracing *tracing, const Node *node, const Node *last)
{
    return fail_at(
        tracing->error, place_of(tracing, node),
        "the mask '%s' cannot follow its image through '%s' and then '%s'; put the random layers first",
        tracing->mask->name, node->layer, last->layer);
}

/*
 * Lists the steps that take the mask to where `value` has its pixels. Fixed crops and padding are followed
 * only into a random crop, since a model must need the same mask once its other random layers are dropped.
 */
static bool add_steps(Region *region, const Tracing *tracing, const Value *value, Later later,
                      MaskMoves *moves)
{
    const Node *node = value->producer;
    const NodeTraits traits = node_traits(node);
    const Value *in = node->inputs.count > 0 ? node->inputs.items[0] : NULL;
    if (!in || !(traits.down || is_same_size(in->shape, value->shape))) {
        add_resizing(region, moves, tracing->mask->shape, value->shape);
        return !tracing->placements[value->index].move || refuse_order(tracing, node, later.last);
    }
    if (ends_crop(node)) {
        if (later.resizing)
            return refuse_order(tracing, node, later.last);
        moves->crops = later.crop = true;
    } else if (traits.down && !later.crop) {
        if (!is_whole(*traits.down) || !is_whole(*traits.across))
            return refuse_order(tracing, node, later.last);
        later.resizing = true;
    }
    TRY(add_steps(region, tracing, in, later, moves));
    if (traits.moves_pixels)
        APPEND(region, moves->steps, (MaskMove){node});
    if (traits.down) {
        APPEND(region, moves->steps, (MaskMove){NULL, *traits.down, *traits.across});
        narrow(&moves->down, *traits.down);
        narrow(&moves->across, *traits.across);
    }
    return true;
}

bool mask_moves_find(Region *region, const Graph *graph, const Layer *layer, const Field *mask,
                     MaskMoves *moves, Error *error)
{
    const Tracing tracing = {graph, mask, NEW_ARRAY(region, Placement, graph->value_count), error};
    const Value *output = layer->output;
    *moves = (MaskMoves){.down = {0, 1}, .across = {0, 1}};
    TRY(trace(&tracing, output));
    const Node *last = tracing.placements[output->index].move;
    const Value *moved = last ? last->outputs.items[0] : NULL;
    if (moved)
        TRY(add_steps(region, &tracing, moved, (Later){last}, moves));
    const Shape wanted = moved && moves->crops ? moved->shape : mask->shape;
    if (moved)
        add_resizing(region, moves, moved->shape, wanted);
    if (is_same_size(output->shape, wanted) && output->timeline == NO_TIMELINE)
        return true;
    return fail_at(
        error, layer->choice->place,
        "layer '%s' gives %s, but the mask '%s' needs [%" PRId64 ", %" PRId64
        ", classes]; keep the size with 'padding: same', and undo each halving with up_sampling2d or "
        "conv2d_transpose",
        layer->name, format_shape(output->shape).text, mask->name, wanted.sizes[0], wanted.sizes[1]);
}

int64_t image_part_place(ImagePart part, int64_t count, int64_t pixel, int64_t size)
{
    const double along = (((double)pixel + 0.5) / (double)size - part.start) / part.length;
    return along >= 0 && along < 1 ? (int64_t)(along * (double)count) : -1;
}

void mask_moves_clear_unseen(const MaskMoves *moves, const Field *mask, int32_t *classes)
{
    const int64_t height = mask->shape.sizes[0], width = mask->shape.sizes[1];
    for (int64_t at = 0; at < height * width; at++)
        if (image_part_place(moves->down, 1, at / width, height) < 0 ||
            image_part_place(moves->across, 1, at % width, width) < 0)
            classes[at] = NO_CLASS;
}
