/* Decides on early stopping as Keras does, except that a NaN is never the best. */
#include "engine/train/stopping.h"

#include <math.h>

const char *const monitor_modes[] = {"auto", "min", "max", NULL};

const Option early_stopping_options[] = {
    NAMED_OPTION("monitor", EarlyStopping, monitor.metric, TEXT, "the metric to watch",
                 .fallback = "val_loss"),
    NAMED_OPTION("patience", EarlyStopping, monitor.patience, INTEGER,
                 "stop once this many validations in a row were not better", .fallback = "0"),
    NAMED_OPTION("min_delta", EarlyStopping, monitor.min_delta, NUMBER, "better means by more than this",
                 .fallback = "0"),
    NAMED_OPTION("mode", EarlyStopping, monitor.mode, WORD, "which way is better", .fallback = "auto",
                 .words = monitor_modes),
    OPTION(EarlyStopping, baseline, NUMBER, "patience is renewed only by values better than this", ANY_SIGN),
    OPTION(EarlyStopping, start_from_epoch, INTEGER, "epochs at the start that are not judged",
           .fallback = "0"),
    {0},
};

bool monitor_prefers_higher(const Monitor *monitor, const Score *score)
{
    return monitor->mode == MODE_AUTO ? score->higher_is_better : monitor->mode == MODE_MAX;
}

bool monitor_improves(const Monitor *monitor, const Score *score, double best)
{
    bool higher = monitor_prefers_higher(monitor, score);
    if (!isfinite(score->value) || isnan(best))
        return isfinite(score->value);
    return higher ? score->value - monitor->min_delta > best : score->value + monitor->min_delta < best;
}

Decision stopping_observe(Stopping *stopping, const EarlyStopping *rule, const Score *score, int64_t epoch,
                          int64_t step)
{
    if (epoch <= rule->start_from_epoch)
        return DECISION_WARMING_UP;
    stopping->wait++;
    if (!monitor_improves(&rule->monitor, score, stopping->best))
        return rule->enabled && stopping->wait >= rule->monitor.patience ? DECISION_STOP : DECISION_WAIT;
    stopping->best = score->value;
    stopping->best_step = step;
    if (monitor_improves(&rule->monitor, score, rule->baseline))
        stopping->wait = 0;
    return DECISION_IMPROVED;
}
