/* Chooses each member's weights by the other members' folds. */
#include "engine/train/cross_stopping.h"

#include <stdlib.h>

bool cross_stopping_applies(const Training *training, const Dataset *dataset)
{
    return training->folds > 1 && loop_delivers_best(training, dataset);
}

/* A member that has stopped keeps its last cost. */
static double mean_cost(const TrainResult *results, int64_t count, int64_t left_out, int64_t validation)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        if (i != left_out)
            sum += results[i].costs.items[min64(validation, results[i].costs.count) - 1];
    return sum / (double)(count - (left_out >= 0));
}

/* By the rule of early stopping. Where no validation has a score, it is the last. */
static int64_t best_validation(const TrainResult *results, int64_t count, int64_t left_out, double min_delta)
{
    int64_t last = 0;
    for (int64_t i = 0; i < count; i++)
        last = max64(last, i == left_out ? 0 : results[i].costs.count);
    int64_t best = last;
    double least = NO_COST / (2 * MAX_FOLDS);
    for (int64_t validation = 1; validation <= last; validation++) {
        const double cost = mean_cost(results, count, left_out, validation);
        if (cost + min_delta < least) {
            least = cost;
            best = validation;
        }
    }
    return best;
}

int64_t cross_stopping_choose(const Training *training, const TrainResult *results, int64_t count,
                              int64_t index)
{
    const double min_delta = training->early_stopping.monitor.min_delta;
    const int64_t chosen = best_validation(results, count, index, min_delta);
    return chosen == best_validation(&results[index], 1, -1, min_delta) ? 0 : chosen;
}

bool cross_stopping_train(TrainRequest request, int64_t validation, Dataset *dataset, Recorder *recorder,
                          Member *member, TrainResult *result, Error *error)
{
    Training training = *request.training;
    training.deliver = DELIVER_LAST;
    training.early_stopping.enabled = false;
    request.training = &training;
    request.last_validation = validation;
    free(member->weights);
    TrainResult again;
    TRY(train_once(&request, dataset, recorder, member, &again, error));
    result->delivered_step = again.delivered_step;
    result->scores = again.scores;
    result->progress.step = max64(result->progress.step, again.progress.step);
    return true;
}
