/* The decoder layer, which writes a text target from a sequence. */
#include "engine/layers/layer.h"

typedef enum { CELL_GRU, CELL_LSTM } CellKind;
typedef enum { ATTENTION_LUONG, ATTENTION_BAHDANAU, ATTENTION_NONE } AttentionKind;

typedef struct {
    LayerCommon common;
    int64_t units, layers, embedding_units;
    CellKind cell;
    AttentionKind attention;
    bool residual, input_feeding;
    double dropout;
    BeamSearch search;
    Weighted weighted;
} Decoder;

static const char *const cells[] = {"gru", "lstm", NULL};
static const char *const attentions[] = {"luong", "bahdanau", "none", NULL};

const Option search_options[] = {
    OPTION(BeamSearch, beam_width, INTEGER, "sentences kept while searching; 1 is greedy", .fallback = "3",
           .min = 1, .max = 64),
    OPTION(BeamSearch, length_penalty, NUMBER,
           "a finished score is divided by ((5 + length) / 6) to this power", .fallback = "1", .max = 100),
    OPTION(BeamSearch, max_length, INTEGER, "the most tokens to write", .fallback = "100", .min = 1,
           .max = MAX_SEARCH_LENGTH),
    {0},
};

static const Option options[] = {
    OPTION(Decoder, units, INTEGER, "width of the state", .required = true, .min = 1, .max = MAX_SIDE >> 3),
    OPTION(Decoder, cell, WORD, "the recurrent cell", .fallback = "gru", .words = cells),
    OPTION(Decoder, layers, INTEGER, "how many cells to stack", .fallback = "1", .min = 1, .max = 64),
    OPTION(Decoder, residual, FLAG, "from the second cell on, adds its input to its output",
           .fallback = "false"),
    OPTION(Decoder, dropout, NUMBER, "on the input of each cell and of the output product", .fallback = "0",
           FRACTION),
    OPTION(Decoder, embedding_units, INTEGER, "width of a token's vector; by default units", .min = 1,
           .max = MAX_SIDE >> 1),
    OPTION(Decoder, attention, WORD, "how source steps are scored: by a dot product, or by a small network",
           .fallback = "luong", .words = attentions),
    OPTION(Decoder, input_feeding, FLAG, "feeds each step's attention output to the next",
           .fallback = "true"),
    INCLUDE_OPTIONS(Decoder, search, search_options),
    INCLUDE_OPTIONS(Decoder, weighted, weighted_options),
    LAYER_OPTIONS(Decoder),
    {0},
};

static Parameter *add_matrix(Builder *b, const Decoder *decoder, const char *name, int64_t inputs,
                             int64_t outputs)
{
    return add_kernel(b, name, SHAPE(inputs, outputs), decoder->weighted.kernel_initializer,
                      decoder->weighted.l2);
}

/* A cell's initial state: the encoder's own if that fits, else a learned projection of it. */
static Value *start_state(Builder *b, const Decoder *decoder, Value *from, bool fits, const char *scope)
{
    if (fits && shape_last(from->shape) == decoder->units)
        return from;
    scope_push(b, scope);
    const Parameter *kernel = add_matrix(b, decoder, "kernel", shape_last(from->shape), decoder->units);
    const Parameter *bias = add_parameter(b, "bias", SHAPE(decoder->units), INIT_ZEROS);
    scope_pop(b);
    return add_linear(b, from, kernel, bias, (Activation){ACTIVATION_TANH});
}

/*
 * The encoder's final states. Without attention the decoder sees nothing else, so they serve only if the
 * recurrent layer comes directly before it: otherwise the layers and inputs in between would be ignored.
 */
static StateList encoder_states(const Decoder *decoder, const Value *source)
{
    const StateList states = source->states;
    bool is_direct = states.count && states.items[0].hidden->producer->layer == source->producer->layer;
    return is_direct || decoder->attention != ATTENTION_NONE ? states : (StateList){0};
}

/* The mean over the steps, which an encoder without final states gives in their place. */
static Value *mean_of_steps(Builder *b, Value *source)
{
    PoolNode mean = {.average = true, .global = true};
    if (source->shape.rank == 1)
        return source;
    return UNARY(b, pool_node, mean, source, new_value(b, SHAPE(shape_last(source->shape)), NO_TIMELINE));
}

/*
 * The decoder's last cell starts from the encoder's last layer, and so on downwards. Cells that are left over
 * start from a projection of the encoder's first layer.
 */
static void add_cells(Builder *b, const Decoder *decoder, Value *source, DecoderNode *node)
{
    const CellSpec cell = {decoder->cell == CELL_LSTM, decoder->units, {ACTIVATION_TANH}};
    const StateList states = encoder_states(decoder, source);
    const State summary = {states.count ? NULL : mean_of_steps(b, source)};
    for (int64_t n = 0; n < decoder->layers; n++) {
        scope_push(b, stacked_cell_scope(b, n));
        const int64_t level = n + states.count - decoder->layers;
        const State from = states.count ? states.items[max64(level, 0)] : summary;
        State start = {start_state(b, decoder, from.hidden, level >= 0, "start_hidden")};
        if (cell.lstm)
            start.memory = start_state(b, decoder, from.memory ? from.memory : from.hidden,
                                       level >= 0 && from.memory, "start_memory");
        int64_t inputs =
            n > 0 ? cell.units : decoder->embedding_units + (node->input_feeding ? cell.units : 0);
        APPEND(b->region, node->initial, start);
        APPEND(b->region, node->cells, add_cell(b, cell, inputs, &decoder->weighted));
        scope_pop(b);
    }
}

static void add_attention(Builder *b, const Decoder *decoder, Value *source, DecoderNode *node)
{
    const int64_t units = decoder->units, width = shape_last(source->shape);
    scope_push(b, "attention");
    node->keys = add_linear(b, source, add_matrix(b, decoder, "keys", width, units), NULL, (Activation){0});
    if (decoder->attention == ATTENTION_BAHDANAU) {
        node->query = add_matrix(b, decoder, "query", units, units);
        node->vector = add_parameter(b, "vector", SHAPE(units), INIT_GLOROT_UNIFORM);
    }
    node->mix = add_matrix(b, decoder, "mix", units + width, units);
    scope_pop(b);
}

static Value *add_decoder_node(Builder *b, const DecoderNode *spec, Value *tokens, Value *source)
{
    Node *node = append_node(b, &decoder_node, spec, sizeof *spec);
    add_input(b, node, tokens);
    add_input(b, node, source);
    if (spec->keys)
        add_input(b, node, spec->keys);
    for (int64_t n = 0; n < spec->initial.count; n++) {
        add_input(b, node, spec->initial.items[n].hidden);
        if (spec->initial.items[n].memory)
            add_input(b, node, spec->initial.items[n].memory);
    }
    add_weights(b, node,
                WEIGHTS(spec->embeddings, spec->query, spec->vector, spec->mix, spec->kernel, spec->bias));
    for (const CellSpec *cell = spec->cells.items; cell < spec->cells.items + spec->cells.count; cell++)
        add_weights(b, node, WEIGHTS(cell->kernel, cell->recurrent_kernel, cell->bias));
    b->graph->decoder = node;
    Shape logits = SHAPE(tokens->shape.sizes[0], b->target->classes.count);
    return add_output(b, node, new_value(b, logits, tokens->timeline));
}

Value *decoder_target(Builder *b)
{
    if (b->depth > 0)
        return layer_refuse(b, NULL,
                            "cannot stand inside another layer; put it last in the model's own list");
    if (!b->target || b->target->kind != FIELD_TOKENS)
        return layer_refuse(
            b, NULL,
            "must be the layer of a text target; set data.columns.TARGET to 'text', without 'aligned'");
    if (b->masks.items[0])
        return layer_refuse(b, NULL,
                            "cannot skip the masked steps of its input; give that input's 'lengths' instead");
    if (b->graph->decoder)
        return layer_refuse(b, NULL, "is a second decoder; a model can have only one");
    return b->fields.items[b->target - b->schema->fields.items];
}

/* [steps, features] -> logits [target steps, vocabulary] */
static Value *build(Builder *b, void *spec, ValueList inputs)
{
    Decoder *decoder = spec;
    Value *source = inputs.items[0];
    const bool attends = decoder->attention != ATTENTION_NONE;
    Value *tokens = decoder_target(b);
    if (!tokens)
        return NULL;
    if (source->shape.rank > 2 || (attends && source->shape.rank != 2))
        return layer_refuse(b, NULL, "needs [steps, features], but gets %s; %s",
                            describe_shape(source->shape, source->timeline).text,
                            source->shape.rank == 1
                                ? "set 'return_sequences: true' before it, or 'attention: none'"
                                : "put 'time_distributed: [flatten]' first");
    if (!decoder->embedding_units)
        decoder->embedding_units = decoder->units;

    const int64_t vocabulary = b->target->classes.count;
    DecoderNode node = {
        .embeddings =
            add_parameter(b, "embeddings", SHAPE(vocabulary, decoder->embedding_units), INIT_RANDOM_UNIFORM),
        .residual = decoder->residual,
        .input_feeding = decoder->input_feeding && attends,
        .dropout = (float)decoder->dropout,
        .first_stream = b->streams,
        .search = decoder->search,
    };
    b->streams += 2 + (uint32_t)decoder->layers;
    add_cells(b, decoder, source, &node);
    if (attends)
        add_attention(b, decoder, source, &node);
    scope_push(b, "output");
    node.kernel = add_matrix(b, decoder, "kernel", decoder->units, vocabulary);
    node.bias = decoder->weighted.use_bias ? add_parameter(b, "bias", SHAPE(vocabulary), INIT_ZEROS) : NULL;
    scope_pop(b);
    return add_decoder_node(b, &node, tokens, source);
}

const LayerType decoder_layer = {
    {"decoder", "Writes a text target token by token, attending to a sequence.", options, sizeof(Decoder)},
    build,
};
