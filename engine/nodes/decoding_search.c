/*
 * The decoder's two programs for beam search: one that encodes and starts the beams, and one that steps them.
 */
#include "engine/nodes/decoding.h"

/* What lasts from one program of a search to the next. */
typedef struct {
    Tensor source, keys; /* for each source */
    Tensor feed;         /* for each beam, like the states */
    CellState *states;
} SearchState;

static SearchState search_state(Lowering *l, const Node *node)
{
    const DecoderNode *spec = node->spec;
    const int64_t beams = l->examples * spec->search.beam_width, units = spec->cells.items[0].units;
    SearchState search = {.states = NEW_ARRAY(&l->region, CellState, spec->cells.count)};
    if (spec->keys) {
        Shape source = shape_of(l, node->inputs.items[DECODER_SOURCE]);
        search.source = search_memory(l, l->examples * source.sizes[0], source.sizes[1]);
        search.keys = search_memory(l, search.source.rows, units);
    }
    if (spec->input_feeding)
        search.feed = search_memory(l, beams, units);
    for (int64_t n = 0; n < spec->cells.count; n++) {
        search.states[n].hidden = search_memory(l, beams, units);
        search.states[n].memory = spec->cells.items[n].lstm ? search_memory(l, beams, units) : (Tensor){0};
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
    emit_beams_start(l, spec->search.beam_width);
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
    emit_beams_step(l, logits, spec->search.beam_width);
    follow_parents(l, d.feeds, search.feed);
    for (int64_t n = 0; n < spec->cells.count; n++) {
        follow_parents(l, d.cells[n].unrolled.last.hidden, search.states[n].hidden);
        follow_parents(l, d.cells[n].unrolled.last.memory, search.states[n].memory);
    }
}
