/*
 * Tries every layer in int8. Failing that, it ranks the layers by harm, returns them to float from the worst
 * on until the budget is met, and then takes back each that was not needed after all.
 */
#include "engine/convert/int8/search.h"

#include <stdlib.h>
#include <string.h>

#include "engine/convert/int8/lookup.h"

/* Slack for rounding errors, so that a harm of 1 - 0.99 is within an allowance of 0.01. */
static const double ROUNDING = 1e-9;

bool search_accepts(const Search *search, const Trial *trial)
{
    return trial->harm.metric <= search->allowance * (1 + ROUNDING);
}

static int64_t trials_left(const Search *search)
{
    return search->max_trials - search->trials.count;
}

static const Trial *find_trial(const Search *search, TextList layers)
{
    for (const Trial *trial = search->trials.items; trial < search->trials.items + search->trials.count;
         trial++) {
        bool same = trial->layers.count == layers.count;
        for (int64_t i = 0; same && i < layers.count; i++)
            same = texts_contain(trial->layers, layers.items[i]);
        if (same)
            return trial;
    }
    return NULL;
}

/* Measures a set of layers unless it has been. Once the trials have run out, a new set is not accepted. */
static bool try_layers(Search *search, TextList layers, bool *accepted, Error *error)
{
    if (!find_trial(search, layers) && trials_left(search) > 0) {
        Trial trial = {layers};
        TRY(search->measure(search->context, layers, &trial.harm, error));
        APPEND(search->region, search->trials, trial);
    }
    const Trial *trial = find_trial(search, layers);
    *accepted = trial && search_accepts(search, trial);
    return true;
}

static TextList candidates_between(const Search *search, int64_t first, int64_t end)
{
    TextList layers = {0};
    for (int64_t i = first; i < end; i++)
        APPEND(search->region, layers, search->candidates.items[i].layer);
    return layers;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int compare_harm(const void *first, const void *second)
{
    const Candidate *a = first, *b = second;
    int order = descending(a->harm.metric, b->harm.metric);
    order = order ? order : descending(a->harm.loss, b->harm.loss);
    order = order ? order : descending(a->noise, b->noise);
    return order ? order : strcmp(a->layer, b->layer);
}

static bool rank(Search *search, Error *error)
{
    const int64_t count = search->candidates.count;
    const bool affordable = trials_left(search) > count;
    for (int64_t i = 0; affordable && i < count; i++) {
        const TextList alone = candidates_between(search, i, i + 1);
        bool accepted;
        TRY(try_layers(search, alone, &accepted, error));
        search->candidates.items[i].harm = find_trial(search, alone)->harm;
        search->candidates.items[i].measured = true;
    }
    qsort(search->candidates.items, (size_t)count, sizeof(Candidate), compare_harm);
    return true;
}

/* The model is accepted with the first `returned` candidates in float. Tries each of them in int8 again. */
static bool take_back(Search *search, int64_t returned, Error *error)
{
    TextList kept = candidates_between(search, returned, search->candidates.count);
    for (int64_t i = returned - 1; i >= 0; i--) {
        TextList more = candidates_between(search, i, i + 1);
        for (int64_t n = 0; n < kept.count; n++)
            APPEND(search->region, more, kept.items[n]);
        bool accepted;
        TRY(try_layers(search, more, &accepted, error));
        kept = accepted ? more : kept;
    }
    return true;
}

bool search_run(Search *search, Error *error)
{
    const int64_t count = search->candidates.count;
    bool accepted;
    TRY(try_layers(search, candidates_between(search, 0, count), &accepted, error));
    if (accepted)
        return true;
    TRY(rank(search, error));
    /* One more layer each time, or as many as it takes to get to the last with the trials that are left. */
    for (int64_t returned = 0; returned < count - 1 && trials_left(search) > 0;) {
        returned += divide_up(count - 1 - returned, trials_left(search));
        TRY(try_layers(search, candidates_between(search, returned, count), &accepted, error));
        if (accepted)
            return take_back(search, returned, error);
    }
    return true;
}

static bool is_better(const Search *search, const Trial *trial, const Trial *other)
{
    const bool accepted = search_accepts(search, trial);
    if (accepted != search_accepts(search, other))
        return accepted;
    if (accepted && trial->layers.count != other->layers.count)
        return trial->layers.count > other->layers.count;
    return trial->harm.metric < other->harm.metric;
}

const Trial *search_best(const Search *search)
{
    const Trial *best = search->trials.items;
    for (const Trial *trial = best + 1; trial < search->trials.items + search->trials.count; trial++)
        best = is_better(search, trial, best) ? trial : best;
    return best;
}
