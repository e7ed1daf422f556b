/* Scores a sample again with each column shuffled in turn. */
#include "engine/explain/importance.h"

#include <stdlib.h>

#include "engine/core/random.h"
#include "engine/metrics/scores.h"

typedef struct {
    Mixing mixing;
    const Mixer *mixers;
    int64_t column, count; /* a count of 0 shuffles nothing */
} Shuffling;

static Mix mix_shuffled(const Mixing *self, int64_t member, int64_t example)
{
    const Shuffling *shuffling = (const Shuffling *)self;
    const int64_t rows = shuffling->mixers[member].rows.count;
    const int64_t donor = (int64_t)(random_mix(1, (uint64_t)example) % (uint64_t)rows);
    return (Mix){example % rows, donor, &shuffling->column, shuffling->count};
}

static bool score_pass(Explainer *explainer, const ExplanationRequest *request, Score *score, Error *error)
{
    Region scratch = {0};
    Scorer *scorer = scorer_new(explainer->model->objectives, NULL, request->split, false);
    const Scores names = scorer_scores(&scratch, scorer);
    const bool scored = scores_require(names, request->metric, "--metric", (Place){0}, error) &&
                        predictor_score(explainer->predictor, request->split, scorer, NULL, NULL, error);
    if (scored) {
        *score = *scores_find(scorer_scores(&scratch, scorer), request->metric);
        score->name = request->metric;
    }
    scorer_free(scorer);
    region_free(&scratch);
    return scored;
}

static int costliest_first(const void *left, const void *right)
{
    const Importance *a = left, *b = right;
    const int order = (a->cost < b->cost) - (a->cost > b->cost);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

bool explanation_make(Region *region, Explainer *explainer, const ExplanationRequest *request,
                      Explanation *explanation, Error *error)
{
    Shuffling shuffling = {{mix_shuffled}, explainer->mixers};
    *explanation = (Explanation){request->split};
    TRY(explainer_sample(explainer, request->split, request->rows, &explanation->rows, error));
    const int64_t repeats = max64(1, request->shuffles / explanation->rows);
    for (Mixer *mixer = explainer->mixers; mixer < explainer->mixers + explainer->views.count; mixer++)
        mixer_prepare_pass(mixer, &shuffling.mixing, mixer->rows.count * repeats);
    TRY(score_pass(explainer, request, &explanation->score, error));
    const TextList columns = explainer->columns;
    for (shuffling.count = 1; shuffling.column < columns.count; shuffling.column++) {
        Score shuffled;
        TRY(score_pass(explainer, request, &shuffled, error));
        const double rise = shuffled.value - explanation->score.value;
        APPEND(region, explanation->importances,
               (Importance){region_text(region, columns.items[shuffling.column]), shuffling.column,
                            shuffled.higher_is_better ? 0 - rise : rise});
        TRY(report_progress(request->reporter, "explaining", shuffling.column + 1, columns.count, "columns",
                            error));
    }
    if (columns.count > 1)
        qsort(explanation->importances.items, (size_t)columns.count, sizeof(Importance), costliest_first);
    if (request->effect_rows == 0 || !explainer_has_one_answer(explainer->model))
        return true;
    return explanation_add_effects(
        region, explainer, min64(explainer->mixers->rows.count, request->effect_rows), explanation, error);
}
