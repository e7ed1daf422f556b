/* Finds masks, and moves the steps of sequences by them. */
#include "engine/nodes/masking.h"

static void mark_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0];
    EMIT(l, MARK, mark, .in = tensor_of(l, in), .flags = define_value(l, node->outputs.items[0]),
         .value = *(const float *)node->spec, .mask = mask_of(l, in));
}

const NodeType mark_node = {"mark", mark_forward};

/* Completes `sift` for the steps of `sequence`, and emits it. */
static Sift emit_sift(Lowering *l, const Value *sequence, Sift sift)
{
    sift.mask = (Mask){mask_of(l, sequence).lengths, shape_of(l, sequence).sizes[0]};
    sift.places = program_temporary(l->program, TYPE_I32, l->examples * sift.mask.steps, 1, false);
    sift.indices = program_temporary(l->program, TYPE_I32, sift.places.rows, 1, false);
    sift.counts = program_temporary(l->program, TYPE_I32, l->examples, 1, false);
    emit_op(l, &(Op){.kind = OP_SIFT, .sift = sift});
    return sift;
}

static Tensor by_step(Tensor sequences, Tensor rows)
{
    assert(rows.rows > 0);
    return tensor_in_rows(sequences, rows.rows);
}

static void move_forward(Lowering *l, const Node *node, Tensor rows)
{
    define_value_as(l, node->outputs.items[0],
                    emit_gather(l, by_step(tensor_of(l, node->inputs.items[0]), rows), rows));
}

static void move_backward(Lowering *l, const Node *node, Tensor rows)
{
    add_gradient(l, node->inputs.items[0],
                 emit_gather(l, by_step(gradient_of(l, node->outputs.items[0]), rows), rows));
}

static NodeTraits moving_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.mixes_steps = true};
}

/* The host's lengths for the new timeline are only a bound, and the counts take their place. */
static void sift_forward(Lowering *l, const Node *node)
{
    const Value *mask = node->inputs.items[1];
    Sift *sift = SAVE(l, node, Sift);
    *sift = emit_sift(l, mask, (Sift){.flags = tensor_of(l, mask)});
    l->inputs.timelines[node->outputs.items[0]->timeline].lengths = sift->counts;
    move_forward(l, node, sift->places);
}

static void sift_backward(Lowering *l, const Node *node)
{
    move_backward(l, node, SAVED(l, node, Sift)->indices);
}

const NodeType sift_node = {"sift", sift_forward, sift_backward, moving_describe};

static void unsift_forward(Lowering *l, const Node *node)
{
    const Value *mask = node->inputs.items[1];
    Sift *sift = SAVE(l, node, Sift);
    *sift = emit_sift(l, mask,
                      (Sift){.flags = tensor_of(l, mask), .holds = ((const UnsiftNode *)node->spec)->holds});
    move_forward(l, node, sift->indices);
}

/* A step that is held stands in several places, whose gradients add up. */
static void unsift_backward(Lowering *l, const Node *node)
{
    const Sift *sift = SAVED(l, node, Sift);
    if (!sift->holds) {
        move_backward(l, node, sift->places);
        return;
    }
    const Tensor rows = by_step(gradient_of(l, node->outputs.items[0]), sift->indices);
    const Tensor sums = new_exact_temporary(l, rows.rows, rows.columns);
    emit_zeros(l, sums);
    EMIT(l, SCATTER, lookup, .table = sums, .rows = rows, .indices = sift->indices);
    add_gradient(l, node->inputs.items[0], sums);
}

const NodeType unsift_node = {"unsift", unsift_forward, unsift_backward, moving_describe};

static void flip_forward(Lowering *l, const Node *node)
{
    Sift *sift = SAVE(l, node, Sift);
    *sift = emit_sift(l, node->inputs.items[0], (Sift){.reverse = true});
    move_forward(l, node, sift->places);
}

const NodeType flip_node = {"flip", flip_forward, sift_backward, moving_describe};

Mask emit_row_mask(Lowering *l, const Value *mask)
{
    const Tensor lengths = program_temporary(l->program, TYPE_I32, rows_of(l, mask), 1, false);
    EMIT(l, CONVERT, convert, .in = tensor_of(l, mask), .out = lengths);
    return (Mask){lengths, 1};
}

Tensor emit_mask_weights(Lowering *l, const Value *mask)
{
    const Sift sift = {.flags = tensor_of(l, mask), .weights = new_exact_temporary(l, rows_of(l, mask), 1)};
    return emit_sift(l, mask, sift).weights;
}
