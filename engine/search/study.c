/* Keeps the trials, and judges them by the median rule. */
#include "engine/search/study.h"

#include <math.h>
#include <stdlib.h>

#include "engine/search/tpe.h"

enum { FEWEST_RIVALS = 4 };

const char *const trial_status_names[] = {"running", "finished", "stopped", "failed", NULL};

static const Option trial_options[] = {
    OPTION(SearchTrial, number, INTEGER, "from 1", .required = true, .min = 1, .max = MAX_TRIALS),
    OPTION(SearchTrial, status, WORD, "how it ended", .required = true, .words = trial_status_names),
    OPTION(SearchTrial, point, NUMBERS, "a place on each axis", .required = true, .max = 1),
    OPTION(SearchTrial, rungs, NUMBERS, "its scores on the way", ANY_SIGN),
    OPTION(SearchTrial, metrics, TREE, "at its end"),
    OPTION(SearchTrial, commits, TREE, "that its backbones came from"),
    OPTION(SearchTrial, failure, TEXT, "why it failed"),
    OPTION(SearchTrial, seconds, NUMBER, "that it took", .fallback = "0"),
    {0},
};

double trial_score(const SearchTrial *trial)
{
    return trial->rungs.count > 0 && trial->status != TRIAL_FAILED
               ? trial->rungs.items[trial->rungs.count - 1]
               : NAN;
}

static double cost_of(const Study *study, double score)
{
    return study->higher_is_better ? -score : score;
}

SearchTrial *study_propose(Study *study)
{
    const SearchAxes axes = study->tuning->axes;
    const int64_t count = study->trials.count;
    Observation *seen = allocate((size_t)count * sizeof *seen);
    for (int64_t i = 0; i < count; i++) {
        const SearchTrial *trial = &study->trials.items[i];
        seen[i] =
            (Observation){trial->point.items,
                          trial->status == TRIAL_FINISHED ? cost_of(study, trial_score(trial)) : INFINITY};
    }
    const NumberList point = {NEW_ARRAY(&study->region, double, axes.count), axes.count};
    tpe_propose(axes, seen, count, study->seed, count, point.items);
    free(seen);
    APPEND(&study->region, study->trials, (SearchTrial){count + 1, TRIAL_RUNNING, point});
    return &study->trials.items[count];
}

static NumberList copy_numbers(Region *region, NumberList numbers)
{
    NumberList copy = {0};
    for (int64_t i = 0; i < numbers.count; i++)
        APPEND(region, copy, numbers.items[i]);
    return copy;
}

void study_record(Study *study, const SearchTrial *trial)
{
    Region *region = &study->region;
    SearchTrial copy = *trial;
    copy.point = copy_numbers(region, trial->point);
    copy.rungs = copy_numbers(region, trial->rungs);
    copy.metrics = trial->metrics ? tree_copy(region, trial->metrics) : NULL;
    copy.commits = trial->commits ? tree_copy(region, trial->commits) : NULL;
    copy.failure = trial->failure ? region_text(region, trial->failure) : NULL;
    if (trial->number > study->trials.count)
        APPEND(region, study->trials, copy);
    else
        study->trials.items[trial->number - 1] = copy;
}

/* At the first rung, where a slow starter may yet win, a trial must be behind three quarters of the others.
 */
bool study_should_stop(const Study *study, NumberList rungs)
{
    const int64_t rung = rungs.count - 1;
    double rivals = 0, ahead = 0;
    for (int64_t i = 0; i < study->trials.count; i++) {
        const SearchTrial *rival = &study->trials.items[i];
        if (rival->status != TRIAL_FINISHED || rival->rungs.count <= rung)
            continue;
        rivals++;
        ahead += cost_of(study, rival->rungs.items[rung]) < cost_of(study, rungs.items[rung]);
    }
    return rivals >= FEWEST_RIVALS && ahead > rivals * (rung == 0 ? 0.75 : 0.5);
}

const SearchTrial *study_best(const Study *study)
{
    const SearchTrial *best = NULL;
    for (int64_t i = 0; i < study->trials.count; i++) {
        const SearchTrial *trial = &study->trials.items[i];
        if (trial->status == TRIAL_FINISHED &&
            (!best || cost_of(study, trial_score(trial)) < cost_of(study, trial_score(best))))
            best = trial;
    }
    return best;
}

Tree *trial_settings(Region *region, const Study *study, const SearchTrial *trial)
{
    const SearchAxes axes = study->tuning->axes;
    Tree *settings = tree_new(region, TREE_MAP);
    for (int64_t i = 0; i < axes.count; i++)
        tree_set(region, settings, axes.items[i].path,
                 axis_value(region, &axes.items[i], trial->point.items[i]));
    return settings;
}

Tree *trial_write(Region *region, const SearchTrial *trial)
{
    return options_write(region, trial_options, trial);
}

bool trial_read(Region *region, const Study *study, const Tree *tree, SearchTrial *trial, Error *error)
{
    *trial = (SearchTrial){0};
    TRY(options_read(region, trial_options, tree, "a trial", trial, error));
    return (trial->point.count == study->tuning->axes.count && trial->number <= study->trials.count + 1 &&
            (trial->status != TRIAL_FINISHED || (trial->rungs.count > 0 && trial->metrics))) ||
           fail(error, STATUS_DATA, "trial %" PRId64 " does not fit the search", trial->number);
}
