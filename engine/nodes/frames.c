/*
 * The time_distributed node. Real steps are packed into one run of frames, which the body takes as a batch.
 * When memory is short it takes them a chunk at a time, and runs each chunk again for its gradient.
 */
#include "engine/graph/lowering.h"
#include "engine/nodes/nodes.h"

static int64_t frame_count(const Lowering *l, const Body *spec)
{
    return l->key->extent.frames[spec->timeline];
}

static int64_t chunk_size(const Lowering *l, const Body *spec)
{
    int64_t frames = frame_count(l, spec), most = l->chunk_frames;
    return most ? divide_up(frames, divide_up(frames, most)) : frames;
}

static bool is_padded(const Node *node)
{
    return node->inputs.items[0]->timeline != NO_TIMELINE;
}

/* From padded sequences to frames first..first + count - 1, a row each. */
static Tensor pack(Lowering *l, const Node *node, Tensor sequences, int64_t first, int64_t count)
{
    const int timeline = ((const Body *)node->spec)->timeline;
    Tensor steps = tensor_in_rows(sequences, l->key->extent.rows * l->key->extent.steps[timeline]);
    if (!is_padded(node))
        return tensor_rows(steps, first, count);
    return emit_gather(l, steps, tensor_rows(l->inputs.timelines[timeline].places, first, count));
}

static Tensor unpack(Lowering *l, const Node *node, Tensor frames)
{
    const int timeline = ((const Body *)node->spec)->timeline;
    return is_padded(node) ? emit_gather(l, frames, l->inputs.timelines[timeline].indices) : frames;
}

static void enter_chunk(Lowering *l, const Node *node, int64_t first)
{
    const Body *spec = node->spec;
    l->examples = min64(chunk_size(l, spec), frame_count(l, spec) - first);
    l->frames.places = tensor_rows(l->inputs.timelines[spec->timeline].places, first, l->examples);
    l->frames.steps = l->key->extent.steps[spec->timeline];
    if (is_padded(node) && l->examples == frame_count(l, spec))
        l->frames.count = l->inputs.timelines[spec->timeline].count;
}

static void leave_chunk(Lowering *l, const Node *node)
{
    l->examples = l->key->extent.rows;
    l->frames = (FrameScope){0};
    l->layer = node->layer;
}

static void run_body(Lowering *l, const Node *node, int64_t first)
{
    const Body *spec = node->spec;
    define_value_as(l, spec->frame, pack(l, node, tensor_of(l, node->inputs.items[0]), first, l->examples));
    lower_forward(l, spec->nodes);
}

/* Copies the current chunk to its rows of `all`. If it is the only chunk, it becomes `all` without a copy. */
static void collect(Lowering *l, const Body *spec, Tensor chunk, int64_t first, Tensor *all)
{
    chunk = tensor_in_rows(chunk, l->examples);
    if (l->examples == frame_count(l, spec)) {
        *all = chunk;
        return;
    }
    if (first == 0)
        *all = new_temporary(l, frame_count(l, spec), chunk.columns);
    emit_copy(l, chunk, tensor_rows(*all, first, l->examples));
}

static void frames_forward(Lowering *l, const Node *node)
{
    const Body *spec = node->spec;
    Tensor results = {0};
    for (int64_t first = 0; first < frame_count(l, spec); first += chunk_size(l, spec)) {
        enter_chunk(l, node, first);
        run_body(l, node, first);
        collect(l, spec, tensor_of(l, spec->result), first, &results);
        leave_chunk(l, node);
    }
    define_value_as(l, node->outputs.items[0], unpack(l, node, results));
}

static void frames_backward(Lowering *l, const Node *node)
{
    const Body *spec = node->spec;
    Tensor frame_gradients = {0};
    for (int64_t first = 0; first < frame_count(l, spec); first += chunk_size(l, spec)) {
        enter_chunk(l, node, first);
        if (l->examples < frame_count(l, spec))
            run_body(l, node, first);
        share_gradient(l, spec->result,
                       pack(l, node, gradient_of(l, node->outputs.items[0]), first, l->examples));
        lower_backward(l, spec->nodes);
        if (spec->frame->needs_gradient)
            collect(l, spec, gradient_of(l, spec->frame), first, &frame_gradients);
        leave_chunk(l, node);
    }
    if (spec->frame->needs_gradient)
        share_gradient(l, node->inputs.items[0], unpack(l, node, frame_gradients));
}

static NodeTraits frames_describe(const Node *node)
{
    return (NodeTraits){.body = node->spec};
}

const NodeType frames_node = {"time_distributed", frames_forward, frames_backward, frames_describe};
