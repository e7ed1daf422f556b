/* The transformer decoder's node, which runs its body on a whole target, or on one step of each beam. */
#include "engine/nodes/decoders.h"
#include "engine/nodes/nodes.h"
#include "engine/nodes/products.h"
#include "engine/nodes/transformer.h"

/* From features to logits, or `backwards` from the gradient of the second to that of the first. */
static Matmul logits_product(Lowering *l, const TransformerDecoderNode *spec, bool backwards)
{
    Matmul product = product_with(l, spec->kernel, backwards ? (Tensor){0} : weights_of(l, spec->bias));
    product.transpose_b = spec->tied != backwards;
    return product;
}

static void run_body(Lowering *l, const Node *node, Tensor tokens, Tensor logits)
{
    const TransformerDecoderNode *spec = node->spec;
    define_value_as(l, spec->body.frame, tokens);
    lower_forward(l, spec->body.nodes);
    emit_product(l, logits_product(l, spec, false), tensor_of(l, spec->body.result), logits);
}

static Ancestry ancestry_memory(Lowering *l, const BeamSearch *search)
{
    const int64_t beams = l->results.tokens.rows;
    const Tensor taken = program_temporary(l->program, TYPE_I32, beams, 1, true);
    return (Ancestry){taken, program_temporary(l->program, TYPE_I32, search->max_length, beams, true)};
}

static Tensor context_memory(Lowering *l, const Value *context)
{
    return search_memory(l, rows_of(l, context), shape_last(context->shape));
}

static void start_search(Lowering *l, const Node *node)
{
    const TransformerDecoderNode *spec = node->spec;
    emit_zeros(l, ancestry_memory(l, &spec->search).taken);
    for (int64_t i = DECODER_FIRST_CONTEXT; i < node->inputs.count; i++)
        emit_copy(l, tensor_of(l, node->inputs.items[i]), context_memory(l, node->inputs.items[i]));
    emit_beams_start(l, spec->search.beam_width);
}

static void step_search(Lowering *l, const Node *node)
{
    const TransformerDecoderNode *spec = node->spec;
    l->ancestry = ancestry_memory(l, &spec->search);
    for (int64_t i = DECODER_FIRST_CONTEXT; i < node->inputs.count; i++)
        define_value_as(l, node->inputs.items[i], context_memory(l, node->inputs.items[i]));

    /* To the body, each beam is an example of one step. */
    ProgramKey *key = region_copy(&l->region, l->key, sizeof *key);
    l->examples = key->extent.frames[spec->body.timeline] = l->results.tokens.rows;
    key->extent.steps[spec->body.timeline] = 1;
    l->key = key;

    const Tensor logits = new_exact_temporary(l, l->examples, shape_last(node->outputs.items[0]->shape));
    run_body(l, node, l->results.tokens, logits);
    emit_beams_step(l, logits, spec->search.beam_width);
}

static void decoder_forward(Lowering *l, const Node *node)
{
    if (l->key->purpose == PURPOSE_PREDICT)
        start_search(l, node);
    else
        run_body(l, node, tokens_before(l, tensor_of(l, node->inputs.items[DECODER_TOKENS])),
                 define_value(l, node->outputs.items[0]));
}

static void decoder_backward(Lowering *l, const Node *node)
{
    const TransformerDecoderNode *spec = node->spec;
    const Tensor features = tensor_of(l, spec->body.result), logits = gradient_of(l, node->outputs.items[0]);
    emit_bias_gradient(l, logits, spec->bias);
    const Tensor gradient = new_temporary_like(l, features);
    emit_product(l, logits_product(l, spec, true), logits, gradient);
    emit_kernel_gradient(l, spec->tied ? logits : features, spec->tied ? features : logits, spec->kernel);
    add_gradient(l, spec->body.result, gradient);
    lower_backward(l, spec->body.nodes);
}

static NodeTraits decoder_describe(const Node *node)
{
    const TransformerDecoderNode *spec = node->spec;
    return (NodeTraits){.mixes_steps = true,
                        .body = &spec->body,
                        .writes_tokens = true,
                        .search = &spec->search,
                        .logits_bias = spec->bias};
}

const NodeType transformer_decoder_node = {"transformer_decoder", decoder_forward, decoder_backward,
                                           decoder_describe, .step = step_search};
