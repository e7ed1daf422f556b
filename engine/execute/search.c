/* Drives beam search: the backend scores and picks beams, and the host keeps their history to read back. */
#include <math.h>

#include "engine/execute/state.h"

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

static Sentence best_sentence(Region *region, const BeamSearch *search, const Trail *trail,
                              const float *scores, int64_t source)
{
    int32_t *tokens = NEW_ARRAY(region, int32_t, trail->steps);
    int64_t best = source * search->beam_width;
    double best_score = -INFINITY;
    for (int64_t beam = best; beam < (source + 1) * search->beam_width; beam++) {
        double length = (double)read_back(trail, beam, tokens).count;
        double score = scores[beam] / pow((5 + length) / 6, search->length_penalty);
        if (score > best_score) {
            best_score = score;
            best = beam;
        }
    }
    return read_back(trail, best, tokens);
}

bool executor_search(Executor *executor, const Slot *slot, Error *error)
{
    const Model *model = executor->spec.model;
    const Extent *extent = &slot->micro_batch.extent;
    Region *region = &executor->sentence_region;
    region_free(region);
    const BeamSearch *search = graph_search(&model->graph);
    const ProgramKey start = slot_program_key(slot, PURPOSE_PREDICT),
                     step = slot_program_key(slot, PURPOSE_SEARCH);
    Results results;
    results_lay_out(&results, model, extent, slot->host_results);
    const int64_t beams = results.tokens.rows;
    Trail trail = {NEW_ARRAY(region, int32_t *, search->max_length),
                   NEW_ARRAY(region, int32_t *, search->max_length)};

    /* Compiling the step may move the arena, so do it before the start leaves its state there. */
    TRY(programs_get(&executor->programs, &step, error));
    TRY(executor_run_program(executor, &start, error));
    do {
        TRY(executor_run_program(executor, &step, error));
        TRY(slot_download(executor, slot, error));
        TRY(backend_finish(executor->spec.backend, error));
        trail.tokens[trail.steps] = region_copy(region, results.tokens.data, (size_t)beams * sizeof(int32_t));
        trail.parents[trail.steps++] =
            region_copy(region, results.parents.data, (size_t)beams * sizeof(int32_t));
    } while (trail.steps < search->max_length && !all_ended(results.tokens.data, beams));

    executor->sentences = NEW_ARRAY(region, Sentence, extent->rows);
    for (int64_t source = 0; source < extent->rows; source++)
        executor->sentences[source] = best_sentence(region, search, &trail, results.scores.data, source);
    return true;
}
