/* The metrics of classification. */
#include "engine/metrics/classes.h"

int64_t sample_answer_count(const Sample *sample)
{
    return sample->rows * (objective_has_flags(sample->objective) ? sample->width : 1);
}

static inline ClassAnswer answer_at(const Sample *sample, bool has_flags, int64_t index)
{
    if (has_flags)
        return (ClassAnswer){objective_flag(sample->objective, sample->predictions[index]),
                             sample->numbers[index] > 0.5f};
    const float *row = sample->predictions + index * sample->width;
    if (sample->classes)
        return (ClassAnswer){objective_class(sample->objective, row), sample->classes[index]};
    return (ClassAnswer){largest_at(row, sample->width),
                         largest_at(sample->numbers + index * sample->width, sample->width)};
}

ClassAnswer sample_answer(const Sample *sample, int64_t index)
{
    return answer_at(sample, objective_has_flags(sample->objective), index);
}

static const char *needs_classes(const Objective *objective)
{
    return objective_classifies(objective) ? NULL : "a category";
}

static double share(const Tally *tally)
{
    return tally->sums[0] / tally->sums[1];
}

static void add_accuracy(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    int64_t count = sample_answer_count(sample), right = 0;
    const bool has_flags = objective_has_flags(sample->objective);
    for (int64_t i = 0; i < count; i++) {
        ClassAnswer answer = answer_at(sample, has_flags, i);
        right += answer.given == answer.truth;
    }
    sums[0] += (double)right;
    sums[1] += (double)count;
}

const Metric accuracy_metric = {
    {"accuracy", "The share of answers that are right."},
    needs_classes,
    add_accuracy,
    share,
    .sums = 2,
    .best = 1,
    .higher_is_better = true,
};

typedef struct {
    int64_t k;
} TopK;

static const Option top_k_options[] = {
    OPTION(TopK, k, INTEGER, "how many of the likeliest classes count", .fallback = "5", .min = 1),
    {0},
};

static const char *needs_a_score_a_class(const Objective *objective)
{
    bool suits =
        objective_classifies(objective) && !objective_has_flags(objective) && objective_width(objective) > 1;
    return suits ? NULL : "a category with an output for each class";
}

static void add_top_k(const void *spec, const Sample *sample, double *sums)
{
    for (int64_t i = 0; i < sample->rows; i++) {
        const float *row = sample->predictions + i * sample->width;
        int64_t truth = sample_answer(sample, i).truth, ahead = 0;
        for (int64_t column = 0; column < sample->width; column++)
            ahead += !(row[column] <= row[truth]) || (row[column] == row[truth] && column < truth);
        sums[0] += ahead < ((const TopK *)spec)->k;
    }
    sums[1] += (double)sample->rows;
}

const Metric top_k_accuracy_metric = {
    {"top_k_accuracy", "The share of examples whose class is among the k likeliest.", top_k_options,
     sizeof(TopK)},
    needs_a_score_a_class,
    add_top_k,
    share,
    .sums = 2,
    .best = 1,
    .higher_is_better = true,
};

enum { RIGHT, GIVEN, TRUTH, CLASS_SUMS };

static void add_by_class(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    for (int64_t i = 0; i < sample_answer_count(sample); i++) {
        ClassAnswer answer = sample_answer(sample, i);
        sums[answer.given * CLASS_SUMS + RIGHT] += answer.given == answer.truth;
        sums[answer.given * CLASS_SUMS + GIVEN]++;
        sums[answer.truth * CLASS_SUMS + TRUTH]++;
    }
}

/*
 * Right answers over a blend of the given and the true ones: precision when `given_share` is 1, recall at 0,
 * and F1 at 0.5. Of two classes it is the positive one's; of more, the mean over those that occur.
 */
static double class_ratio(const Tally *tally, double given_share)
{
    const bool binary = objective_is_binary(tally->objective);
    const int64_t classes = binary ? 2 : objective_width(tally->objective);
    double total = 0, counted = 0, answers = 0;
    for (int64_t i = 0; i < classes; i++) {
        const double *sums = tally->sums + i * CLASS_SUMS;
        answers += sums[TRUTH];
        if (binary ? i == 0 : sums[GIVEN] + sums[TRUTH] == 0)
            continue;
        if (sums[RIGHT] > 0)
            total += sums[RIGHT] / (given_share * sums[GIVEN] + (1 - given_share) * sums[TRUTH]);
        counted++;
    }
    return answers > 0 ? total / counted : NAN;
}

static double precision(const Tally *tally)
{
    return class_ratio(tally, 1);
}

static double recall(const Tally *tally)
{
    return class_ratio(tally, 0);
}

static double f1(const Tally *tally)
{
    return class_ratio(tally, 0.5);
}

/* A single output stands for two classes, so there are sums for one class more than there are columns. */
#define BY_CLASS .sums = CLASS_SUMS, .sums_per_column = CLASS_SUMS, .best = 1, .higher_is_better = true

const Metric precision_metric = {
    {"precision", "The share of positive answers that are right; beyond two classes, the mean over classes."},
    needs_classes,
    add_by_class,
    precision,
    BY_CLASS,
};

const Metric recall_metric = {
    {"recall", "The share of positives that are found; beyond two classes, the mean over classes."},
    needs_classes,
    add_by_class,
    recall,
    BY_CLASS,
};

const Metric f1_metric = {
    {"f1", "The harmonic mean of precision and recall; beyond two classes, its mean over classes."},
    needs_classes,
    add_by_class,
    f1,
    BY_CLASS,
};

static double iou(const Tally *tally)
{
    double total = 0, counted = 0;
    for (int64_t i = 0; i < max64(2, objective_width(tally->objective)); i++) {
        const double *sums = tally->sums + i * CLASS_SUMS, either = sums[GIVEN] + sums[TRUTH] - sums[RIGHT];
        total += either > 0 ? sums[RIGHT] / either : 0;
        counted += either > 0;
    }
    return total / counted;
}

const Metric iou_metric = {
    {"iou",
     "Intersection over union of a class's predicted and true pixels; the mean over classes that occur."},
    needs_classes,
    add_by_class,
    iou,
    BY_CLASS,
};

static double balanced_accuracy(const Tally *tally)
{
    double total = 0, counted = 0;
    for (int64_t i = 0; i < max64(2, objective_width(tally->objective)); i++) {
        const double *sums = tally->sums + i * CLASS_SUMS;
        total += sums[TRUTH] > 0 ? sums[RIGHT] / sums[TRUTH] : 0;
        counted += sums[TRUTH] > 0;
    }
    return total / counted;
}

const Metric balanced_accuracy_metric = {
    {"balanced_accuracy", "The mean of the recalls of the classes that occur."},
    needs_classes,
    add_by_class,
    balanced_accuracy,
    BY_CLASS,
};

static void add_brier(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    const bool binary = objective_is_binary(sample->objective);
    const int64_t width = objective_has_flags(sample->objective) ? 1 : sample->width;
    for (int64_t i = 0; i < sample_answer_count(sample); i++) {
        const int64_t truth = sample_answer(sample, i).truth;
        for (int64_t c = binary ? width - 1 : 0; c < width; c++) {
            const double miss = (double)sample->predictions[i * width + c] - (truth == (binary ? 1 : c));
            sums[0] += miss * miss;
        }
        sums[1]++;
    }
}

const Metric brier_metric = {
    {"brier",
     "The mean squared error of the positive class's probability; beyond two classes, summed over all."},
    needs_classes,
    add_brier,
    share,
    .sums = 2,
};

static const char *needs_two_classes(const Objective *objective)
{
    return objective_is_binary(objective) ? NULL : "a category of two classes";
}

static double auc(const Tally *tally)
{
    return ranking_area(tally->ranking);
}

const Metric auc_metric = {
    {"auc", "The exact area under the ROC curve."},
    needs_two_classes,
    .value = auc,
    .best = 1,
    .higher_is_better = true,
    .ranks = true,
};

static double average_precision(const Tally *tally)
{
    return ranking_average_precision(tally->ranking);
}

const Metric average_precision_metric = {
    {"average_precision", "The area under the precision-recall curve, taken in steps."},
    needs_two_classes,
    .value = average_precision,
    .best = 1,
    .higher_is_better = true,
    .ranks = true,
};

bool ranking_add(Ranking *ranking, const Sample *sample, float weight, Error *error)
{
    const int64_t count = sample_answer_count(sample),
                  width = objective_has_flags(sample->objective) ? 1 : sample->width;
    TRY(ranking_reserve(ranking, count, error));
    for (int64_t i = 0; i < count; i++)
        ranking_push(ranking, sample->predictions[i * width + width - 1], sample_answer(sample, i).truth == 1,
                     weight);
    return true;
}
