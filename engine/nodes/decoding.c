/* Emits a decoder's steps, and with them the node's teacher-forced forward pass. */
#include "engine/nodes/decoding.h"

static bool drops(const Lowering *l, const Decoding *d)
{
    return l->training && d->spec->dropout > 0;
}

void decoding_dropout(Lowering *l, const Decoding *d, uint32_t stream, int64_t step, Tensor in, Tensor out)
{
    Draw draw = {.state = l->inputs.state, .stream = d->spec->first_stream + stream};
    draw.steps = step == ALL_STEPS ? d->steps : 1;
    draw.first_step = step == ALL_STEPS ? 0 : step;
    if (drops(l, d))
        EMIT(l, DROPOUT, dropout, .in = in, .out = out, .rate = d->spec->dropout, .draw = draw);
    else if (in.buffer != out.buffer)
        emit_copy(l, in, out);
}

/*
 * The first cell's kernel has rows for the words and then rows for the feed. The words depend on no earlier
 * step, so one product serves all steps.
 */
static void begin_first_cell(Lowering *l, Decoding *d, Matmul product)
{
    DecoderCell *cell = &d->cells[0];
    const int64_t word_units = shape_last(d->spec->embeddings->shape);
    d->words = new_temporary(l, d->rows * d->steps, word_units);
    EMIT(l, GATHER, lookup, .table = weights_of(l, d->spec->embeddings), .rows = d->words,
         .indices = d->tokens);
    decoding_dropout(l, d, STREAM_WORDS, ALL_STEPS, d->words, d->words);
    emit_product(l, product_part(product, 0, word_units), d->words, cell->unrolled.gates);
    if (!d->spec->input_feeding)
        return;
    product.bias = (Tensor){0};
    cell->inputs = new_temporary_like(l, cell->outputs);
    cell->product =
        product_repeated(l, product_part(product, word_units, cell->inputs.columns), d->rows, d->steps);
}

static void begin_attention(Lowering *l, Decoding *d, Tensor outputs)
{
    const DecoderNode *spec = d->spec;
    const int64_t sources = l->key->extent.rows;
    d->weights = new_exact_temporary(l, outputs.rows, d->keys.rows / sources);
    d->queries = spec->query ? new_temporary_like(l, outputs) : outputs;
    if (spec->query)
        d->query_product = product_repeated(l, product_with(l, spec->query, (Tensor){0}), d->rows, d->steps);
    d->feeds = new_temporary_like(l, outputs);
    d->mix_product = product_repeated(l, product_with(l, spec->mix, (Tensor){0}), d->rows, d->steps);
    d->mix_product.activation.kind = ACTIVATION_TANH;
}

void decoding_begin(Lowering *l, Decoding *d, const CellState *initial)
{
    const DecoderNode *spec = d->spec;
    const int64_t count = spec->cells.count, units = spec->cells.items[0].units, rows = d->rows * d->steps;
    d->joined = new_temporary(l, rows, units + (spec->keys ? d->source.columns : 0));
    d->cells = NEW_ARRAY(&l->region, DecoderCell, count);
    for (int64_t n = 0; n < count; n++) {
        DecoderCell *cell = &d->cells[n];
        cell->unrolled = (Unrolled){&spec->cells.items[n], d->rows, d->steps};
        cell->outputs = n == count - 1 ? tensor_columns(d->joined, 0, units) : new_temporary(l, rows, units);
        unrolled_begin(l, &cell->unrolled, initial[n]);
        Matmul product = unrolled_input_product(l, cell->unrolled.cell);
        if (n == 0) {
            begin_first_cell(l, d, product);
            continue;
        }
        cell->inputs = drops(l, d) ? new_temporary(l, rows, units) : d->cells[n - 1].outputs;
        cell->product = product_repeated(l, product, d->rows, d->steps);
    }
    d->feeds = d->cells[count - 1].outputs;
    if (spec->keys)
        begin_attention(l, d, d->feeds);
}

static void step_cell(Lowering *l, Decoding *d, int64_t n, int64_t step, Tensor below)
{
    DecoderCell *cell = &d->cells[n];
    Tensor input = decoding_at(d, cell->inputs, step), output = decoding_at(d, cell->outputs, step);
    if (tensor_present(input) && !tensor_present(below)) {
        emit_zeros(l, input); /* the kernel's gradient reads it */
    } else if (tensor_present(input)) {
        decoding_dropout(l, d, STREAM_CELLS + (uint32_t)n, step, below, input);
        cell->product.accumulate = n == 0;
        emit_product(l, cell->product, input, decoding_at(d, cell->unrolled.gates, step));
    }
    unrolled_step(l, &cell->unrolled, step, output);
    if (n > 0 && d->spec->residual)
        emit_sum(l, output, below, output);
}

void decoding_step(Lowering *l, Decoding *d, int64_t step, Tensor feed)
{
    Tensor x = feed;
    for (int64_t n = 0; n < d->spec->cells.count; n++) {
        step_cell(l, d, n, step, x);
        x = decoding_at(d, d->cells[n].outputs, step);
    }
    if (!d->spec->keys)
        return;
    Tensor query = decoding_at(d, d->queries, step), joined = decoding_at(d, d->joined, step);
    if (d->spec->query)
        emit_product(l, d->query_product, x, query);
    EMIT(l, ATTENTION, attention, .query = query, .keys = d->keys, .values = d->source,
         .vector = weights_of(l, d->spec->vector), .lengths = d->lengths,
         .weights = decoding_at(d, d->weights, step),
         .context = tensor_columns(joined, x.columns, d->source.columns));
    emit_product(l, d->mix_product, joined, decoding_at(d, d->feeds, step));
}

void decoding_end(Lowering *l, Decoding *d, Tensor logits)
{
    d->features = drops(l, d) ? new_temporary_like(l, d->feeds) : d->feeds;
    decoding_dropout(l, d, STREAM_FEATURES, ALL_STEPS, d->feeds, d->features);
    emit_product(l, product_with(l, d->spec->kernel, weights_of(l, d->spec->bias)), d->features, logits);
}

static void decoder_forward(Lowering *l, const Node *node)
{
    if (l->key->purpose == PURPOSE_PREDICT) {
        decoder_prepare_search(l, node);
        return;
    }
    const DecoderNode *spec = node->spec;
    const Value *source = node->inputs.items[DECODER_SOURCE];
    Tensor target = tensor_of(l, node->inputs.items[DECODER_TOKENS]);
    Decoding *d = SAVE(l, node, Decoding);
    *d = (Decoding){spec, target.rows, target.columns, tokens_before(l, target), tensor_of(l, source)};
    d->keys = spec->keys ? tensor_of(l, spec->keys) : (Tensor){0};
    d->lengths = mask_of(l, source).lengths;

    CellState *initial = NEW_ARRAY(&l->region, CellState, spec->cells.count);
    for (int64_t n = 0; n < spec->cells.count; n++) {
        const State *state = &spec->initial.items[n];
        initial[n].hidden = tensor_of(l, state->hidden);
        initial[n].memory = state->memory ? tensor_of(l, state->memory) : (Tensor){0};
    }
    decoding_begin(l, d, initial);
    for (int64_t step = 0; step < d->steps; step++)
        decoding_step(l, d, step, step > 0 ? decoding_at(d, d->feeds, step - 1) : (Tensor){0});
    decoding_end(l, d, define_value(l, node->outputs.items[0]));
}

static NodeTraits decoder_describe(const Node *node)
{
    const DecoderNode *spec = node->spec;
    return (NodeTraits){
        .mixes_steps = true, .writes_tokens = true, .search = &spec->search, .logits_bias = spec->bias};
}

const NodeType decoder_node = {"decoder", decoder_forward, decoder_backward, decoder_describe,
                               .step = decoder_step};
