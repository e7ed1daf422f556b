/* Drives beam search: the backend scores and picks, and the host keeps the trail that sentences are read
 * from. */
#include "engine/nodes/nodes.h"
#include "engine/run/state.h"

/* For each step taken, every beam's token and the beam that it grew from. */
typedef struct {
    int32_t **tokens, **parents;
    int64_t steps;
} Trail;

static bool all_ended(const int32_t *tokens, int64_t beams)
{
    for (int64_t beam = 0; beam < beams; beam++)
        if (tokens[beam] != TOKEN_END)
            return false;
    return true;
}

static Sentence read_back(const Trail *trail, int64_t beam, int32_t *tokens)
{
    int64_t count = 0;
    for (int64_t step = trail->steps - 1; step >= 0; step--) {
        tokens[step] = trail->tokens[step][beam];
        count += tokens[step] != TOKEN_END;
        beam = trail->parents[step][beam];
    }
    return (Sentence){tokens, count};
}

static Sentence best_sentence(Region *region, const DecoderNode *spec, const Trail *trail,
                              const float *scores, int64_t source)
{
    int32_t *tokens = NEW_ARRAY(region, int32_t, trail->steps);
    int64_t best = source * spec->beam_width;
    double best_score = -INFINITY;
    for (int64_t beam = best; beam < (source + 1) * spec->beam_width; beam++) {
        double length = (double)read_back(trail, beam, tokens).count;
        double score = scores[beam] / pow((5 + length) / 6, spec->length_penalty);
        if (score > best_score) {
            best_score = score;
            best = beam;
        }
    }
    return read_back(trail, best, tokens);
}

Sentence *search_sentences(Runner *runner, Region *region, const Slot *slot, Error *error)
{
    const DecoderNode *spec = runner->request.model->graph.decoder->spec;
    const ProgramKey start = micro_batch_key(slot, PURPOSE_PREDICT),
                     step = micro_batch_key(slot, PURPOSE_SEARCH);
    Results results;
    results_lay_out(&results, runner->request.model, &slot->extent, slot->host_results);
    const int64_t beams = results.tokens.rows;
    Trail trail = {NEW_ARRAY(region, int32_t *, spec->max_length),
                   NEW_ARRAY(region, int32_t *, spec->max_length)};

    /*
     * The step's program comes first: getting it may move the arena, and so lose what the start leaves there.
     */
    if (!programs_get(&runner->programs, &step, error) || !micro_batch_run(runner, &start, error))
        return NULL;
    do {
        if (!micro_batch_run(runner, &step, error) || !micro_batch_download(runner, slot, error) ||
            !backend_finish(runner->request.backend, error))
            return NULL;
        trail.tokens[trail.steps] = region_copy(region, results.tokens.data, (size_t)beams * sizeof(int32_t));
        trail.parents[trail.steps++] =
            region_copy(region, results.parents.data, (size_t)beams * sizeof(int32_t));
    } while (trail.steps < spec->max_length && !all_ended(results.tokens.data, beams));

    Sentence *sentences = NEW_ARRAY(region, Sentence, slot->extent.rows);
    for (int64_t source = 0; source < slot->extent.rows; source++)
        sentences[source] = best_sentence(region, spec, &trail, results.scores.data, source);
    return sentences;
}
