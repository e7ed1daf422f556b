/* The decoder's backward pass: its steps in reverse, then each kernel's gradient over all steps at once. */
#include "engine/nodes/decoding.h"

typedef struct {
    /* [rows * steps, units]. With attention, a step overwrites its rows with the gradient before tanh. */
    Tensor feeds;
    Tensor queries; /* Bahdanau's: for every step. Luong's: for one */
    Tensor keys, source, vectors;
    Tensor joined, input; /* for one step */
} Gradients;

static Tensor zeros(Lowering *l, int64_t rows, int64_t columns)
{
    Tensor tensor = new_exact_temporary(l, rows, columns);
    emit_zeros(l, tensor);
    return tensor;
}

static void reverse_product(Lowering *l, const Decoding *d, Matmul *product)
{
    if (tensor_present(product->b))
        *product = product_repeated(l, product_backwards(*product), d->rows, d->steps);
}

static Gradients begin_backward(Lowering *l, Decoding *d, const Value *logits)
{
    const DecoderNode *spec = d->spec;
    const int64_t units = d->feeds.columns;
    Gradients g = {.feeds = new_temporary_like(l, d->feeds), .input = new_temporary(l, d->rows, units)};
    Tensor logits_gradient = emit_sum_gradient(l, logits, (Activation){ACTIVATION_LINEAR}, spec->bias);
    emit_product(l, product_backwards(product_with(l, spec->kernel, (Tensor){0})), logits_gradient, g.feeds);
    emit_kernel_gradient(l, d->features, logits_gradient, spec->kernel);
    decoding_dropout(l, d, STREAM_FEATURES, ALL_STEPS, g.feeds, g.feeds);

    for (int64_t n = 0; n < spec->cells.count; n++) {
        unrolled_begin_backward(l, &d->cells[n].unrolled, (CellState){0});
        reverse_product(l, d, &d->cells[n].product);
    }
    reverse_product(l, d, &d->query_product);
    reverse_product(l, d, &d->mix_product);
    if (spec->keys) {
        g.joined = new_temporary(l, d->rows, d->joined.columns);
        g.queries = new_temporary(l, spec->query ? d->rows * d->steps : d->rows, units);
        g.keys = zeros(l, d->keys.rows, d->keys.columns);
        g.source = zeros(l, d->source.rows, d->source.columns);
        g.vectors = spec->vector ? zeros(l, d->rows, units) : (Tensor){0};
    }
    return g;
}

/* From the gradient of a step's feed to that of its last cell's output. */
static Tensor attention_backward(Lowering *l, const Decoding *d, const Gradients *g, int64_t step)
{
    const int64_t units = d->feeds.columns;
    Tensor feed = decoding_at(d, g->feeds, step), x = tensor_columns(g->joined, 0, units);
    Tensor query = d->spec->query ? decoding_at(d, g->queries, step) : g->queries;
    EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .saved = decoding_at(d, d->feeds, step),
         .out_gradient = feed, .in_gradient = feed, .activation = {ACTIVATION_TANH});
    emit_product(l, d->mix_product, feed, g->joined);
    EMIT(l, ATTENTION_GRADIENT, attention_gradient, .query = decoding_at(d, d->queries, step),
         .keys = d->keys, .values = d->source, .vector = weights_of(l, d->spec->vector),
         .lengths = d->lengths, .weights = decoding_at(d, d->weights, step),
         .context_gradient = tensor_columns(g->joined, units, d->source.columns), .query_gradient = query,
         .keys_gradient = g->keys, .values_gradient = g->source, .vector_gradients = g->vectors);
    if (d->spec->query)
        emit_added_product(l, d->query_product, query, x);
    else
        emit_sum(l, x, query, x);
    return x;
}

static void step_backward(Lowering *l, Decoding *d, const Gradients *g, int64_t step)
{
    Tensor x = d->spec->keys ? attention_backward(l, d, g, step) : decoding_at(d, g->feeds, step);
    for (int64_t n = d->spec->cells.count - 1; n >= 0; n--) {
        DecoderCell *cell = &d->cells[n];
        unrolled_step_backward(l, &cell->unrolled, step, x);
        if (n == 0 && (step == 0 || !d->spec->input_feeding))
            break;
        bool adds = n == 0 || d->spec->residual;
        Tensor input = adds ? g->input : x, below = n > 0 ? x : decoding_at(d, g->feeds, step - 1);
        emit_product(l, cell->product, decoding_at(d, cell->unrolled.gates, step), input);
        decoding_dropout(l, d, STREAM_CELLS + (uint32_t)n, step, input, input);
        if (adds)
            emit_sum(l, below, input, below);
    }
}

/* The first cell's kernel has rows for the words and then for the feed, so its gradient has two parts. */
static void first_kernel_gradient(Lowering *l, const Decoding *d)
{
    const DecoderCell *cell = &d->cells[0];
    const Parameter *kernel = cell->unrolled.cell->kernel;
    if (!kernel->trainable)
        return;
    const Tensor gradient = weight_gradient_of(l, kernel);
    const bool accumulate = gradient_accumulates(l, kernel);
    if (tensor_present(cell->inputs))
        EMIT(l, MATMUL, matmul, .a = cell->inputs, .b = cell->unrolled.gates,
             .out = tensor_rows(gradient, d->words.columns, cell->inputs.columns), .transpose_a = true,
             .accumulate = accumulate);
    EMIT(l, MATMUL, matmul, .a = d->words, .b = cell->unrolled.gates,
         .out = tensor_rows(gradient, 0, d->words.columns), .transpose_a = true, .accumulate = accumulate);
}

static void end_cell(Lowering *l, const Decoding *d, int64_t n)
{
    const DecoderCell *cell = &d->cells[n];
    const State *initial = &d->spec->initial.items[n];
    unrolled_end_backward(l, &cell->unrolled);
    if (n == 0)
        first_kernel_gradient(l, d);
    else
        emit_kernel_gradient(l, cell->inputs, cell->unrolled.gates, cell->unrolled.cell->kernel);
    add_gradient(l, initial->hidden, cell->unrolled.gradient.hidden);
    if (initial->memory)
        add_gradient(l, initial->memory, cell->unrolled.gradient.memory);
}

/* The gradient of the embeddings. */
static void end_words(Lowering *l, const Decoding *d)
{
    const Unrolled *first = &d->cells[0].unrolled;
    const int64_t units = d->words.columns;
    if (!d->spec->embeddings->trainable)
        return;
    Tensor words = new_temporary_like(l, d->words);
    emit_product(l, product_backwards(product_part(unrolled_input_product(l, first->cell), 0, units)),
                 first->gates, words);
    decoding_dropout(l, d, STREAM_WORDS, ALL_STEPS, words, words);
    emit_table_gradient(l, d->spec->embeddings, d->tokens, words);
}

void decoder_backward(Lowering *l, const Node *node)
{
    const DecoderNode *spec = node->spec;
    Decoding *d = SAVED(l, node, Decoding);
    Gradients g = begin_backward(l, d, node->outputs.items[0]);
    for (int64_t step = d->steps - 1; step >= 0; step--)
        step_backward(l, d, &g, step);
    for (int64_t n = spec->cells.count - 1; n >= 0; n--)
        end_cell(l, d, n);
    end_words(l, d);
    if (!spec->keys)
        return;
    emit_kernel_gradient(l, d->joined, g.feeds, spec->mix);
    emit_kernel_gradient(l, d->cells[spec->cells.count - 1].outputs, g.queries, spec->query);
    emit_bias_gradient(l, g.vectors, spec->vector);
    add_gradient(l, spec->keys, g.keys);
    add_gradient(l, node->inputs.items[DECODER_SOURCE], g.source);
}
