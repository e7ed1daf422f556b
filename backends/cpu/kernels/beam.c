/* One step of beam search. */
#include "backends/cpu/kernels/kernels.h"

enum { TOKENS_AT_ONCE = 96 }; /* are passed over if their best is not good enough */

typedef struct {
    float score;
    int32_t token, parent;
} Candidate;

/* The best candidates so far, best first. */
typedef struct {
    Candidate *candidates;
    int64_t count, width;
} Beam;

/* Candidates come in the order that breaks ties, so a later one must be strictly better. */
INLINE bool is_kept(const Beam *beam, float score)
{
    return beam->count < beam->width || score > beam->candidates[beam->width - 1].score;
}

INLINE void consider(Beam *beam, Candidate candidate)
{
    if (!is_kept(beam, candidate.score))
        return;
    beam->count = min64(beam->count + 1, beam->width);
    int64_t place = beam->count - 1;
    for (; place > 0 && candidate.score > beam->candidates[place - 1].score; place--)
        beam->candidates[place] = beam->candidates[place - 1];
    beam->candidates[place] = candidate;
}

static void offer_row(const BeamStep *step, int64_t row, Beam *beam)
{
    float score = *floats_at(step->scores, row, 0);
    if (*integers_at(step->tokens, row, 0) == TOKEN_END) {
        consider(beam, (Candidate){score, TOKEN_END, (int32_t)row});
        return;
    }
    if (!is_kept(beam, score)) /* which a token can only lower */
        return;
    const int64_t tokens = step->logits.columns;
    const float *logits = floats_at(step->logits, row, 0), maximum = row_maximum(logits, tokens);
    const float log_sum = logf(shifted_exp_sum(logits, maximum, tokens, NULL));
    for (int32_t first = 0; first < tokens; first += TOKENS_AT_ONCE) {
        const int64_t count = min64(TOKENS_AT_ONCE, tokens - first);
        if (!is_kept(beam, score + (row_maximum(logits + first, count) - maximum - log_sum)))
            continue;
        for (int32_t token = first; token < first + count; token++)
            if (token != TOKEN_PAD && token != TOKEN_START)
                consider(beam, (Candidate){score + (logits[token] - maximum - log_sum), token, (int32_t)row});
    }
}

/* A row here is a source. */
static void beam_block(const void *job, Block block)
{
    const Op *op = job;
    const BeamStep *step = &op->beam_step;
    for (int64_t first = block.first_row * step->width; first < block.end_row * step->width;
         first += step->width) {
        Beam beam = {(Candidate *)op->workspace.data + first, 0, step->width};
        for (int64_t i = 0; i < step->width; i++)
            offer_row(step, first + i, &beam);
        for (int64_t i = 0; i < step->width; i++) {
            *floats_at(step->scores, first + i, 0) = beam.candidates[i].score;
            *integers_at(step->tokens, first + i, 0) = beam.candidates[i].token;
            *integers_at(step->parents, first + i, 0) = beam.candidates[i].parent;
            if (tensor_present(step->ancestry.taken))
                *integers_at(step->ancestry.parents, (*integers_at(step->ancestry.taken, first + i, 0))++,
                             first + i) = beam.candidates[i].parent;
        }
    }
}

int64_t beam_step_workspace(const Op *op)
{
    return op->beam_step.logits.rows * (int64_t)sizeof(Candidate);
}

void run_beam_step(const Cpu *cpu, const Op *op)
{
    const BeamStep *step = &op->beam_step;
    run_blocks(
        cpu,
        split_rows(step->logits.rows / step->width, step->width * step->logits.columns, COST_EXPONENTIAL),
        beam_block, op);
}
