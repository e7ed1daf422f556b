/* The nodes that rest on the Resample op: resizing, broadcasting, and dropping whole channels. */
#include "engine/nodes/resample.h"

#include "engine/graph/lowering.h"
#include "engine/nodes/nodes.h"

static void resample_forward(Lowering *l, const Node *node)
{
    const ResampleNode *spec = node->spec;
    EMIT(l, RESAMPLE, resample, tensor_of(l, node->inputs.items[0]), define_value(l, node->outputs.items[0]),
         l->examples, spec->height, spec->width, spec->bilinear);
}

static void resample_backward(Lowering *l, const Node *node)
{
    const ResampleNode *spec = node->spec;
    const Tensor in_gradient = new_temporary_like(l, tensor_of(l, node->inputs.items[0]));
    EMIT(l, RESAMPLE_GRADIENT, resample, in_gradient, gradient_of(l, node->outputs.items[0]), l->examples,
         spec->height, spec->width, spec->bilinear);
    add_gradient(l, node->inputs.items[0], in_gradient);
}

static NodeTraits resample_describe(const Node *node)
{
    const ResampleNode *spec = node->spec;
    const bool stays_inside = spec->height.count <= spec->height.in && spec->width.count <= spec->width.in;
    return (NodeTraits){
        .mixes_steps = true, .keeps_range = stays_inside, .down = &spec->height, .across = &spec->width};
}

const NodeType resample_node = {"resample", resample_forward, resample_backward, resample_describe};

static bool only_pads(Stretch axis)
{
    return axis.count == axis.out && axis.first <= 0 && axis.first + axis.count >= axis.in;
}

const ResampleNode *value_padding(const Value *value)
{
    const Node *node = value->producer;
    const ResampleNode *spec = node && node->type == &resample_node ? node->spec : NULL;
    return spec && only_pads(spec->height) && only_pads(spec->width) ? spec : NULL;
}

/* Views `few` as `outer` rows, each of which stands `times` times in a row in `many`. */
static Resample repetition(Tensor few, Tensor many, int64_t outer, int64_t times)
{
    const int64_t inner = tensor_count(few) / outer;
    return (Resample){tensor_reshaped(few, outer, inner), tensor_reshaped(many, outer * times, inner), outer,
                      .height = {1, times, 0, 1}, .width = {1, 1, 0, 1}};
}

/* Neighbouring axes are repeated together, by one op. */
typedef struct {
    Resample ops[MAX_RANK];
    int count;
} Repetitions;

static void broadcast_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    const Shape from = shape_of(l, in), to = shape_of(l, out);
    Repetitions *repetitions = SAVE(l, node, Repetitions);
    Tensor tensor = tensor_of(l, in);
    int64_t outer = l->examples;
    for (int axis = 0; axis < to.rank; axis++) {
        int64_t times = 1;
        for (; axis < to.rank && from.sizes[axis] == 1; axis++)
            times *= to.sizes[axis];
        if (times > 1) {
            const Tensor many = new_temporary(l, outer * times, tensor_count(tensor) / outer);
            const Resample op = repetitions->ops[repetitions->count++] =
                repetition(tensor, many, outer, times);
            emit_op(l, &(Op){.kind = OP_RESAMPLE, .resample = op});
            tensor = many;
        }
        outer *= times * (axis < to.rank ? to.sizes[axis] : 1);
    }
    define_value_as(l, out, tensor);
}

/* Padded steps arrive with a zero gradient, so the sums need no mask. */
static void broadcast_backward(Lowering *l, const Node *node)
{
    const Repetitions *repetitions = SAVED(l, node, Repetitions);
    Tensor gradient = gradient_of(l, node->outputs.items[0]);
    for (int i = repetitions->count - 1; i >= 0; i--) {
        Resample op = repetitions->ops[i];
        op.out = tensor_reshaped(gradient, op.out.rows, op.out.columns);
        gradient = op.in = new_temporary_like(l, op.in);
        emit_op(l, &(Op){.kind = OP_RESAMPLE_GRADIENT, .resample = op});
    }
    (repetitions->count ? add_gradient : share_gradient)(l, node->inputs.items[0], gradient);
}

static NodeTraits broadcast_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.mixes_steps = true, .keeps_range = true};
}

const NodeType broadcast_node = {"broadcast", broadcast_forward, broadcast_backward, broadcast_describe};

/* The factors are drawn again for the gradient, which spares keeping an image of them. */
static void emit_channel_dropout(Lowering *l, const Node *node, Tensor in, Tensor out)
{
    const DropoutNode *spec = node->spec;
    const Tensor factors = new_exact_temporary(l, l->examples, in.columns);
    const Tensor everywhere = new_exact_temporary(l, in.rows, in.columns);
    EMIT(l, FILL, fill, .out = factors, .value = 1);
    EMIT(l, DROPOUT, dropout, .in = factors, .out = factors, .rate = spec->rate,
         .draw = draw_of_examples(l, spec->stream));
    emit_op(l, &(Op){.kind = OP_RESAMPLE,
                     .resample = repetition(factors, everywhere, l->examples, in.rows / l->examples)});
    EMIT(l, COMBINE, combine, .a = in, .b = everywhere, .out = out, .multiply = true);
}

static void channel_dropout_forward(Lowering *l, const Node *node)
{
    const Tensor in = tensor_of(l, node->inputs.items[0]);
    if (l->training)
        emit_channel_dropout(l, node, in, define_value(l, node->outputs.items[0]));
    else
        define_value_as(l, node->outputs.items[0], in);
}

static void channel_dropout_backward(Lowering *l, const Node *node)
{
    const Tensor in_gradient = gradient_room(l, node->outputs.items[0]);
    emit_channel_dropout(l, node, gradient_of(l, node->outputs.items[0]), in_gradient);
    add_gradient(l, node->inputs.items[0], in_gradient);
}

static NodeTraits channel_dropout_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.only_moves_values = true};
}

const NodeType channel_dropout_node = {"channel_dropout", channel_dropout_forward, channel_dropout_backward,
                                       channel_dropout_describe};
