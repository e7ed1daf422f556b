/* Emits the random distortions of images, in training only. */
#include "engine/nodes/distort.h"

#include "engine/graph/lowering.h"

static void warp_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    if (!l->training) {
        define_value_as(l, out, tensor_of(l, in));
        return;
    }
    Warp warp = *(const Warp *)node->spec;
    warp.in = draw_view(l, in, tensor_of(l, in));
    warp.out = draw_view(l, out, define_value(l, out));
    warp.height = in->shape.sizes[0];
    warp.width = in->shape.sizes[1];
    warp.channels = in->shape.sizes[2];
    warp.draw = draw_of(l, in, warp.draw.stream);
    emit_op(l, &(Op){.kind = OP_WARP, .warp = warp});
}

static NodeTraits warp_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.moves_pixels = true};
}

const NodeType warp_node = {"warp", warp_forward, NULL, warp_describe};

static Tensor emit_channel_means(Lowering *l, const Value *image)
{
    const int64_t height = image->shape.sizes[0], width = image->shape.sizes[1];
    const Tensor means = new_temporary(l, l->examples, shape_last(image->shape));
    EMIT(l, POOL, pool, .in = tensor_of(l, image), .out = means, .average = true,
         .window = {l->examples, {height, 1, height, height, 1, 0}, {width, 1, width, width, 1, 0}});
    return means;
}

static void recolour_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    if (!l->training) {
        define_value_as(l, out, tensor_of(l, in));
        return;
    }
    Recolour recolour = *(const Recolour *)node->spec;
    if (recolour.contrast.low != 1 || recolour.contrast.high != 1)
        recolour.means = emit_channel_means(l, in);
    recolour.in = draw_view(l, in, tensor_of(l, in));
    recolour.out = draw_view(l, out, define_value(l, out));
    recolour.height = in->shape.sizes[0];
    recolour.width = in->shape.sizes[1];
    recolour.channels = in->shape.sizes[2];
    recolour.draw = draw_of(l, in, recolour.draw.stream);
    emit_op(l, &(Op){.kind = OP_RECOLOUR, .recolour = recolour});
}

const NodeType recolour_node = {"recolour", recolour_forward};
