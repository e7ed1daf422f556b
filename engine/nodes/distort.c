/* Emits the random distortions of images, in training only. */
#include "engine/nodes/distort.h"

#include "engine/graph/lowering.h"

/* Completes an Augment, a Warp or a Recolour, for tensors of the size of `image` that have any channels. */
#define SET_IMAGES(op, l, image, from, to)               \
    do {                                                 \
        (op).in = draw_view(l, image, from);             \
        (op).out = draw_view(l, image, to);              \
        (op).height = (image)->shape.sizes[0];           \
        (op).width = (image)->shape.sizes[1];            \
        (op).channels = (from).columns;                  \
        (op).draw = draw_of(l, image, (op).draw.stream); \
    } while (0)

static Tensor emit_channel_means(Lowering *l, const Value *image)
{
    const int64_t height = image->shape.sizes[0], width = image->shape.sizes[1];
    const Tensor means = new_temporary(l, l->examples, shape_last(image->shape));
    EMIT(l, POOL, pool, .in = tensor_of(l, image), .out = means, .average = true,
         .window = {l->examples, {height, 1, height, height, 1, 0}, {width, 1, width, width, 1, 0}});
    return means;
}

/* Random numbers are hashes of the node's stream, so a second op on the mask draws what the image's did. */
static void emit_distortion(Lowering *l, const Node *node, Tensor in, Tensor out, bool of_mask)
{
    const Value *image = node->inputs.items[0];
    Op op;
    if (node->type == &augment_node) {
        op = (Op){OP_AUGMENT, .augment = *(const Augment *)node->spec};
        op.augment.nearest = of_mask;
        SET_IMAGES(op.augment, l, image, in, out);
    } else if (node->type == &warp_node) {
        op = (Op){OP_WARP, .warp = *(const Warp *)node->spec};
        op.warp.nearest = of_mask;
        SET_IMAGES(op.warp, l, image, in, out);
    } else {
        op = (Op){OP_RECOLOUR, .recolour = *(const Recolour *)node->spec};
        if (op.recolour.contrast.low != 1 || op.recolour.contrast.high != 1)
            op.recolour.means = emit_channel_means(l, image);
        SET_IMAGES(op.recolour, l, image, in, out);
    }
    emit_op(l, &op);
}

static void distort_forward(Lowering *l, const Node *node)
{
    const Tensor in = tensor_of(l, node->inputs.items[0]);
    if (l->training)
        emit_distortion(l, node, in, define_value(l, node->outputs.items[0]), false);
    else
        define_value_as(l, node->outputs.items[0], in);
}

static void move_mask(Lowering *l, const Node *node, Tensor in, Tensor out)
{
    emit_distortion(l, node, in, out, true);
}

static NodeTraits augment_describe(const Node *node)
{
    const Augment *augment = node->spec;
    const bool flips = augment->flip_height || augment->flip_width;
    return (NodeTraits){.moves_pixels = flips || augment->shift_height > 0 || augment->shift_width > 0};
}

static NodeTraits warp_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.moves_pixels = true};
}

const NodeType augment_node = {"augment", distort_forward, NULL, augment_describe, .move_mask = move_mask};
const NodeType warp_node = {"warp", distort_forward, NULL, warp_describe, .move_mask = move_mask};
const NodeType recolour_node = {"recolour", distort_forward};
