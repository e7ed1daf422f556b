/*
 * The decoder's two programs for beam search: one that encodes and starts the beams, and one that steps them.
 */
#include "engine/nodes/decoding.h"

/* Far below any real score, but finite, so that sums with it do not become NaN. */
static const float unused_beam_score = -1e30f;

/* The state of a search. It is pinned in the arena, so that it lasts from one program to the next. */
typedef struct {
    Tensor source, keys; /* for each source */
    Tensor feed;         /* for each beam, like the states */
    CellState *states;
} SearchState;

static Tensor pinned(Lowering *l, int64_t rows, int64_t columns)
{
    return program_temporary(l->program, TYPE_F32, rows, columns, true);
}

static SearchState search_state(Lowering *l, const Node *node)
{
    const DecoderNode *spec = node->spec;
    const int64_t beams = l->examples * spec->search.beam_width, units = spec->cells.items[0].units;
    SearchState search = {.states = NEW_ARRAY(&l->region, CellState, spec->cells.count)};
    if (spec->keys) {
        Shape source = shape_of(l, node->inputs.items[DECODER_SOURCE]);
        search.source = pinned(l, l->examples * source.sizes[0], source.sizes[1]);
        search.keys = pinned(l, search.source.rows, units);
    }
    if (spec->input_feeding)
        search.feed = pinned(l, beams, units);
    for (int64_t n = 0; n < spec->cells.count; n++) {
        search.states[n].hidden = pinned(l, beams, units);
        search.states[n].memory = spec->cells.items[n].lstm ? pinned(l, beams, units) : (Tensor){0};
    }
    return search;
}

static void copy_to_beams(Lowering *l, const Value *state, Tensor beams, int64_t width)
{
    for (int64_t beam = 0; state && beam < width; beam++)
        emit_copy(l, tensor_of(l, state), tensor_step(beams, beam, width));
}

void decoder_prepare_search(Lowering *l, const Node *node)
{
    const DecoderNode *spec = node->spec;
    const SearchState search = search_state(l, node);
    if (spec->keys) {
        emit_copy(l, tensor_of(l, node->inputs.items[DECODER_SOURCE]), search.source);
        emit_copy(l, tensor_of(l, spec->keys), search.keys);
    }
    if (spec->input_feeding)
        emit_zeros(l, search.feed);
    for (int64_t n = 0; n < spec->cells.count; n++) {
        copy_to_beams(l, spec->initial.items[n].hidden, search.states[n].hidden, spec->search.beam_width);
        copy_to_beams(l, spec->initial.items[n].memory, search.states[n].memory, spec->search.beam_width);
    }
    /* Only a source's first beam is alive at the start, or all of them would pick the same token. */
    EMIT(l, FILL, fill, .out = l->results.tokens, .value = TOKEN_START);
    EMIT(l, FILL, fill, .out = l->results.scores, .value = unused_beam_score);
    emit_zeros(l, tensor_step(l->results.scores, 0, spec->search.beam_width));
}

/* Gives each beam the new state of the beam that it grew from. */
static void follow_parents(Lowering *l, Tensor stepped, Tensor kept)
{
    if (tensor_present(kept))
        EMIT(l, GATHER, lookup, .table = stepped, .rows = kept, .indices = l->results.parents);
}

void decoder_step(Lowering *l, const Node *node)
{
    const DecoderNode *spec = node->spec;
    const SearchState search = search_state(l, node);
    const Results *results = &l->results;
    Decoding d = {spec, results->tokens.rows, 1, results->tokens, search.source, search.keys};
    d.lengths = mask_of(l, node->inputs.items[DECODER_SOURCE]).lengths;
    Tensor logits = new_exact_temporary(l, d.rows, shape_last(spec->kernel->shape));

    l->layer = node->layer;
    decoding_begin(l, &d, search.states);
    decoding_step(l, &d, 0, search.feed);
    decoding_end(l, &d, logits);
    EMIT(l, BEAM_STEP, beam_step, .logits = logits, .scores = results->scores, .tokens = results->tokens,
         .parents = results->parents, .width = spec->search.beam_width);
    follow_parents(l, d.feeds, search.feed);
    for (int64_t n = 0; n < spec->cells.count; n++) {
        follow_parents(l, d.cells[n].unrolled.last.hidden, search.states[n].hidden);
        follow_parents(l, d.cells[n].unrolled.last.memory, search.states[n].memory);
    }
}
