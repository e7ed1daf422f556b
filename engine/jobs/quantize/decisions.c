/* Sorts out which layers a `quantize` job may make int8, and words the decision on each. */
#include <limits.h>

#include "engine/convert/int8/lookup.h"
#include "engine/jobs/quantize/state.h"

const char *const layer_treatment_names[] = {"unchanged", "int8", "float", "folded", "dropped"};

bool quantize_check_kept(const Model *model, const Budget *budget, Error *error)
{
    for (int64_t i = 0; i < budget->keep_float.count; i++) {
        Suggestion suggestion = {.wanted = budget->keep_float.items[i]};
        if (graph_find_layer(&model->graph, suggestion.wanted))
            continue;
        for (int64_t n = 0; n < model->graph.layers.count; n++)
            suggestion_offer(&suggestion, model->graph.layers.items[n].name);
        return fail_at(error, option_place(budget->section, "keep_float"),
                       "keep_float names '%.100s', which is no layer of the model%s", suggestion.wanted,
                       suggestion.best && *suggestion_phrase(&suggestion).text
                           ? suggestion_phrase(&suggestion).text
                           : "; 'trainer inspect' lists them");
    }
    return true;
}

/* The name of a block or time_distributed layer stands for all the layers in it, and that of a layer which
 * shares weights for their owner too. */
TextList quantize_kept_layers(Region *region, const Model *model, const Budget *budget)
{
    TextList kept = {0};
    int kept_depth = INT_MAX; /* of the outermost named layer that we are in */
    for (int64_t i = 0; i < model->graph.layers.count; i++) {
        const Layer *layer = &model->graph.layers.items[i];
        if (layer->depth <= kept_depth)
            kept_depth = texts_contain(budget->keep_float, layer->name) ? layer->depth : INT_MAX;
        if (layer->depth < kept_depth)
            continue;
        APPEND(region, kept, layer->name);
        if (layer->owner)
            APPEND(region, kept, layer->owner);
    }
    return kept;
}

static int64_t layer_bytes(const Model *model, const char *layer)
{
    int64_t bytes = 0;
    for (int64_t i = 0; i < model->graph.parameters.count; i++)
        if (text_equal(model->graph.parameters.items[i]->layer, layer))
            bytes += parameter_bytes(model->graph.parameters.items[i]);
    return bytes;
}

/* NULL if nothing speaks against it; then the candidate is filled in. */
static const char *why_not_int8(const Quantize *job, Candidate *candidate)
{
    bool multiplies = false;
    for (int64_t i = 0; i < job->members.count; i++) {
        const FloatMember *member = &job->members.items[i];
        for (const Site *site = member->sites.items; site < member->sites.items + member->sites.count;
             site++) {
            if (!text_equal(site->kernel->layer, candidate->layer))
                continue;
            if (site_can_overflow(site, member->plain_weights))
                return "it sums so many inputs that 32 bits could overflow";
            multiplies = true;
            candidate->noise += site->levels.noise;
        }
    }
    return multiplies ? NULL : "its weights are in no matrix product";
}

void quantize_find_candidates(Quantize *job)
{
    const Model *model = job->setup->model;
    const TextList kept = quantize_kept_layers(job->region, model, &job->request->budget);
    for (LayerDecision *decision = job->decisions.items;
         decision < job->decisions.items + job->decisions.count; decision++) {
        for (int64_t i = 0; i < job->members.count; i++) {
            decision->bytes_before += layer_bytes(job->members.items[i].model, decision->layer);
            decision->bytes_after += layer_bytes(job->members.items[i].plain, decision->layer);
        }
        job->report->before.weight_bytes += decision->bytes_before;
        if (decision->treatment != LAYER_UNCHANGED)
            continue;
        if (decision->bytes_before == 0) {
            const char *owner = graph_find_layer(&model->graph, decision->layer)->owner;
            decision->reason = owner ? region_format(job->region, "it shares the weights of %s", owner)
                                     : "it has no weights";
            continue;
        }
        Candidate candidate = {decision->layer};
        decision->treatment = LAYER_FLOAT;
        if (!decision->reason)
            decision->reason =
                texts_contain(kept, decision->layer) ? "keep_float names it" : why_not_int8(job, &candidate);
        if (!decision->reason)
            APPEND(job->region, job->search.candidates, candidate);
    }
}

static const char *why_returned(Quantize *job, const Candidate *candidate)
{
    if (!candidate->measured)
        return "returned for the budget: its input is among the hardest to round";
    const char *metric = job->report->metric;
    if (candidate->harm.metric <= 0)
        return region_format(job->region, "returned for the budget: it harms %s together with others",
                             metric);
    return region_format(job->region, "returned for the budget: alone in int8, it makes %s %.3g worse",
                         metric, candidate->harm.metric);
}

static const Candidate *find_candidate(const Search *search, const char *layer)
{
    for (int64_t i = 0; i < search->candidates.count; i++)
        if (text_equal(search->candidates.items[i].layer, layer))
            return &search->candidates.items[i];
    return NULL;
}

void quantize_settle_decisions(Quantize *job, const Trial *trial, Model *const *models)
{
    const char *why_int8 =
        search_accepts(&job->search, trial) ? "within the budget" : "still over the budget";
    for (LayerDecision *decision = job->decisions.items;
         decision < job->decisions.items + job->decisions.count; decision++) {
        decision->bytes_after = 0;
        for (int64_t i = 0; i < job->members.count; i++)
            decision->bytes_after += layer_bytes(models[i], decision->layer);
        job->report->after.weight_bytes += decision->bytes_after;
        const Candidate *candidate = find_candidate(&job->search, decision->layer);
        if (!candidate)
            continue;
        decision->treatment = texts_contain(trial->layers, decision->layer) ? LAYER_INT8 : LAYER_FLOAT;
        decision->reason = decision->treatment == LAYER_INT8 ? why_int8 : why_returned(job, candidate);
        decision->harm = candidate->measured ? candidate->harm.metric : NAN;
    }
}
