/* Every metric that a config can name, and those that a target gets when it names none. */
#include "engine/metrics/metric.h"

#define METRICS(X)       \
    X(accuracy)          \
    X(balanced_accuracy) \
    X(top_k_accuracy)    \
    X(precision)         \
    X(recall)            \
    X(f1)                \
    X(iou)               \
    X(auc)               \
    X(average_precision) \
    X(brier)             \
    X(mse)               \
    X(rmse)              \
    X(mae)               \
    X(mape)              \
    X(smape)             \
    X(wape)              \
    X(mase)              \
    X(r2)                \
    X(scaled_mse)        \
    X(scaled_mae)        \
    X(poisson_deviance)  \
    X(pinball)           \
    X(coverage)          \
    X(perplexity)        \
    X(bleu)              \
    X(rouge_l)           \
    X(wer)

#define DECLARE(name) extern const Metric name##_metric;
#define ENTRY(name) &name##_metric.kind,

METRICS(DECLARE)

const Kind *const metric_kinds[] = {METRICS(ENTRY) NULL};

ChoiceList metrics_default(Region *region, const Objective *objective)
{
    ChoiceList metrics = {0};
    if (objective->target->kind == FIELD_TOKENS) {
        APPEND(region, metrics,
               (Choice){objective_is_ctc(objective) ? &wer_metric.kind : &perplexity_metric.kind});
    } else if (objective->target->separator) {
        APPEND(region, metrics, (Choice){&f1_metric.kind});
    } else if (objective_classifies(objective)) {
        if (field_is_mask(objective->target))
            APPEND(region, metrics, (Choice){&iou_metric.kind});
        APPEND(region, metrics, (Choice){&accuracy_metric.kind});
    } else if (objective->levels.count > 0) {
        APPEND(region, metrics, (Choice){&pinball_metric.kind});
        APPEND(region, metrics,
               (Choice){objective->levels.count > 1 ? &coverage_metric.kind : &mae_metric.kind});
    } else {
        APPEND(region, metrics, (Choice){&rmse_metric.kind});
        APPEND(region, metrics, (Choice){&mae_metric.kind});
    }
    if (objective->target->season > 0)
        APPEND(region, metrics, (Choice){&mase_metric.kind});
    return metrics;
}
