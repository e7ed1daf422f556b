/* Emits the ops that every decoder has. */
#include "engine/nodes/decoders.h"

/* Far below any real score, but finite, so that sums with it do not become NaN. */
static const float unused_beam_score = -1e30f;

Tensor tokens_before(Lowering *l, Tensor target)
{
    const int64_t steps = target.columns;
    Tensor tokens = program_temporary(l->program, TYPE_I32, target.rows, steps, false);
    EMIT(l, FILL, fill, .out = tensor_columns(tokens, 0, 1), .value = TOKEN_START);
    if (steps > 1)
        emit_copy(l, tensor_columns(target, 0, steps - 1), tensor_columns(tokens, 1, steps - 1));
    return tensor_reshaped(tokens, tensor_count(tokens), 1);
}

Tensor search_memory(Lowering *l, int64_t rows, int64_t columns)
{
    return program_temporary(l->program, TYPE_F32, rows, columns, true);
}

/* Only a source's first beam is alive at the start, or all of them would pick the same token. */
void emit_beams_start(Lowering *l, int64_t width)
{
    EMIT(l, FILL, fill, .out = l->results.tokens, .value = TOKEN_START);
    EMIT(l, FILL, fill, .out = l->results.scores, .value = unused_beam_score);
    emit_zeros(l, tensor_step(l->results.scores, 0, width));
}

void emit_beams_step(Lowering *l, Tensor logits, int64_t width)
{
    EMIT(l, BEAM_STEP, beam_step, .logits = logits, .scores = l->results.scores, .tokens = l->results.tokens,
         .parents = l->results.parents, .width = width, .ancestry = l->ancestry);
}
