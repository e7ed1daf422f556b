/* Puts a program together: the forward pass, predictions, losses, the backward pass and the update. */
#include "engine/compile/compile.h"

#include "engine/compile/objectives.h"
#include "engine/compile/update.h"
#include "engine/core/separable.h"

static void lower_penalty(Lowering *l)
{
    const Graph *graph = l->graph;
    bool started = false;
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        if (parameter->l2 == 0)
            continue;
        l->layer = parameter->layer;
        EMIT(l, SQUARE_SUM, square_sum, .in = weights_of(l, parameter), .out = l->results.penalty,
             .scale = parameter->l2, .accumulate = started);
        started = true;
    }
}

static void lower_pass(Lowering *l, const Model *model)
{
    bool scores = l->key->purpose != PURPOSE_PREDICT;
    lower_forward(l, model->graph.nodes);
    for (int i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        l->layer = "loss";
        if (tensor_present(l->results.objectives[i].predictions))
            lower_prediction(l, objective, l->results.objectives[i].predictions);
        if (scores && !model->model_spec.output_layer)
            lower_loss(l, objective, i);
    }
    if (scores)
        lower_penalty(l);
    lower_backward(l, model->graph.nodes);
}

static void keep_until(Program *program, Tensor tensor, const Op *op)
{
    Buffer *buffer = tensor.buffer ? &program->buffers.items[tensor.buffer - 1] : NULL;
    if (buffer)
        buffer->last_use = max64(buffer->last_use, op - program->ops);
}

/* A block that runs as one still reads its input and all its weights while it writes its output. */
static void keep_operands_of_separable_blocks(Program *program)
{
    for (int64_t i = 0; i < program->count; i++) {
        Separable block;
        if (!separable_find(program->ops + i, program->count - i, &block))
            continue;
        keep_until(program, block.first->conv.in, block.last);
        for (const Op *op = block.first; op < block.last; op++) {
            if (op->kind == OP_CONV) {
                keep_until(program, op->conv.kernel, block.last);
                keep_until(program, op->conv.bias, block.last);
            }
        }
        i = block.last - program->ops;
    }
}

Program compile_program(const Compiler *compiler, const ProgramKey *key)
{
    const Graph *graph = &compiler->model->graph;
    const bool only_updates = key->purpose == PURPOSE_NORMS || key->purpose == PURPOSE_UPDATE;
    Addresses addresses = compiler->addresses;
    if (addresses.averages && !only_updates && key->purpose != PURPOSE_GRADIENT)
        addresses.weights = addresses.averages;
    Program program = {0};
    Lowering l = {
        .graph = graph,
        .backend = compiler->backend,
        .addresses = &addresses,
        .chunk_frames = compiler->chunk_frames,
        .resident_examples = compiler->resident_examples,
        .key = key,
        .program = &program,
        .training = key->purpose == PURPOSE_GRADIENT,
        .examples = key->extent.rows,
    };
    l.bindings = NEW_ARRAY(&l.region, Binding, graph->value_count);
    l.saved = NEW_ARRAY(&l.region, void *, graph->node_count);
    l.parameters = NEW_ARRAY(&l.region, ParameterState, graph->parameters.count);
    inputs_lay_out(&l.inputs, compiler->model, &key->extent, key->resident, key->inputs);
    results_lay_out(&l.results, compiler->model, &key->extent, key->results);

    if (key->purpose == PURPOSE_SEARCH)
        graph->decoder->type->step(&l, graph->decoder);
    else if (!only_updates)
        lower_pass(&l, compiler->model);
    if (addresses.averages && l.training && !key->accumulates)
        update_take_batch_statistics(&program);
    if (only_updates || key->updates)
        lower_update(&l, compiler->optimizer, compiler->share);

    region_free(&l.region);
    if (!compiler->backend->remote)
        keep_operands_of_separable_blocks(&program);
    program_plan(&program);
    if (compiler->backend->remote)
        program_space_out(&program);
    return program;
}
