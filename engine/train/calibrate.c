/* Fits a factor and shifts to held-out logits, by damped Newton steps on the cross-entropy. */
#include "engine/train/calibrate.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 1 << 19, MOST_STEPS = 200 };

/* A prior of about one row holds the fit near "no change", as where a class is absent or always right. */
static const double PRIOR = 1, LEAST_FACTOR = 0.02, SETTLED = 1e-5;

/* Some validation rows. Each is its weight, its class and then a logit for each class. */
typedef struct {
    const Objective *objective;
    int64_t index, classes;
    int64_t stride; /* every so-manyth example is taken */
    float *rows;
    int64_t count;
    int64_t seen; /* examples so far, of folds that come one after another; else -1 */
} Logits;

enum { WEIGHT, CLASS, FIRST_LOGIT };

/* A calibrated logit is factor * (logit - centre) + shift. Centring keeps the two kinds of step apart. */
typedef struct {
    double factor, *centres, *shifts;
} Calibration;

static bool is_calibrated(const Objective *objective)
{
    return objective->target->kind == FIELD_CLASS;
}

bool calibration_check(const Model *model, const Dataset *dataset, Place place, Error *error)
{
    bool any = false;
    for (const Objective *o = model->objectives.items; o < model->objectives.items + model->objectives.count;
         o++) {
        any |= is_calibrated(o);
        if (is_calibrated(o) && (o->target->timeline || field_is_mask(o->target)))
            return fail_at(error, place, "'calibrate' is for one class a row, but '%s' has one for each %s",
                           o->target->name, o->target->timeline ? "token" : "pixel");
        if (is_calibrated(o) && (!loss_reads_logits(&o->loss) || !objective_last_affine(o).bias))
            return fail_at(error, place,
                           "'calibrate' needs '%s' to be trained with a cross-entropy, and predicted by a "
                           "dense layer of its own that has a bias",
                           o->target->name);
    }
    if (!any)
        return fail_at(error, place, "'calibrate' is for the probabilities of a target with classes");
    return dataset->examples[SPLIT_VALIDATION] > 0 ||
           fail_at(error, place, "'calibrate' needs held-out rows; set data.validation or training.folds");
}

static float *row_at(const Logits *logits, int64_t index)
{
    return logits->rows + index * (FIRST_LOGIT + logits->classes);
}

static bool take_outcome(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    Logits *logits = context;
    const TargetOutcome *target = &outcome->targets[logits->index];
    for (int64_t i = 0; i < outcome->count; i++) {
        const int64_t example = logits->seen < 0 ? outcome->examples[i] : logits->seen++;
        if (example % logits->stride != 0)
            continue;
        const float *predictions = target->predictions + i * objective_width(logits->objective);
        float *row = row_at(logits, example / logits->stride);
        row[WEIGHT] = outcome->weights ? outcome->weights[i] : 1;
        row[CLASS] = (float)((const int32_t *)target->targets)[i];
        for (int64_t c = 0; c < logits->classes; c++)
            row[FIRST_LOGIT + c] =
                logf(fmaxf(objective_probability(logits->objective, predictions, c), FLT_MIN));
    }
    return true;
}

/* Each rank has scored rows of its own, and left the others at zero. */
static bool take_ranks_rows(void *context, int rank __attribute__((unused)), const void *block,
                            int64_t bytes __attribute__((unused)), Error *error __attribute__((unused)))
{
    const Logits *logits = context, theirs = {.classes = logits->classes, .rows = (float *)block};
    for (int64_t i = 0; i < logits->count; i++)
        if (row_at(&theirs, i)[WEIGHT] > 0)
            memmove(row_at(logits, i), row_at(&theirs, i),
                    (size_t)(FIRST_LOGIT + logits->classes) * sizeof(float));
    return true;
}

static int64_t logits_bytes(const Logits *logits)
{
    return logits->count * (FIRST_LOGIT + logits->classes) * (int64_t)sizeof(float);
}

/* Free its rows. */
static Logits logits_new(const Model *model, int64_t index, int64_t examples)
{
    const Objective *objective = &model->objectives.items[index];
    Logits logits = {objective, index, objective->target->classes.count, .seen = -1};
    logits.stride = divide_up(examples, max64(1, MOST_VALUES / (FIRST_LOGIT + logits.classes)));
    logits.count = divide_up(examples, logits.stride);
    logits.rows = allocate((size_t)logits_bytes(&logits));
    return logits;
}

static bool gather_logits(const Loop *loop, Logits *logits, Error *error)
{
    Scorer *scorer = scorer_new(loop->model->objectives, loop->dataset, SPLIT_VALIDATION, false);
    const bool scored =
        runner_evaluate_watched(loop->runner, SPLIT_VALIDATION, scorer, take_outcome, logits, error);
    scorer_free(scorer);
    return scored && (!loop->team || team_gather(loop->team, logits->rows, logits_bytes(logits),
                                                 take_ranks_rows, logits, error));
}

/* The slope and the curvature of the loss along one parameter. */
typedef struct {
    double slope, curvature;
} Derivatives;

/* `by_shift` is by class; `shares` is room for a row's probabilities. */
static void add_row(const Logits *logits, const float *row, const Calibration *fit, double *shares,
                    Derivatives *by_factor, Derivatives *by_shift)
{
    double largest = -INFINITY, sum = 0, mean = 0, square = 0;
    for (int64_t c = 0; c < logits->classes; c++) {
        shares[c] = fit->factor * (row[FIRST_LOGIT + c] - fit->centres[c]) + fit->shifts[c];
        largest = fmax(largest, shares[c]);
    }
    for (int64_t c = 0; c < logits->classes; c++)
        sum += shares[c] = exp(shares[c] - largest);
    for (int64_t c = 0; c < logits->classes; c++) {
        const double share = shares[c] / sum, centred = row[FIRST_LOGIT + c] - fit->centres[c];
        const double excess = share - (c == (int64_t)row[CLASS]);
        mean += share * centred;
        square += share * centred * centred;
        by_factor->slope += row[WEIGHT] * excess * centred;
        by_shift[c].slope += row[WEIGHT] * excess;
        by_shift[c].curvature += row[WEIGHT] * share * (1 - share);
    }
    by_factor->curvature += row[WEIGHT] * (square - mean * mean);
}

/* Half a Newton step, since all parameters move at once, and no more than `limit`. */
static double step_by(Derivatives derivatives, double limit)
{
    return fmax(-limit, fmin(-0.5 * derivatives.slope / derivatives.curvature, limit));
}

static Calibration fit_calibration(Region *region, const Logits *logits)
{
    const int64_t classes = logits->classes;
    Calibration fit = {1, NEW_ARRAY(region, double, classes), NEW_ARRAY(region, double, classes)};
    for (int64_t i = 0; i < logits->count; i++)
        for (int64_t c = 0; c < classes; c++)
            fit.shifts[c] = fit.centres[c] += row_at(logits, i)[FIRST_LOGIT + c] / (double)logits->count;
    double *shares = NEW_ARRAY(region, double, classes), moved = INFINITY;
    Derivatives *by_shift = NEW_ARRAY(region, Derivatives, classes);
    for (int step = 0; step < MOST_STEPS && moved > SETTLED; step++) {
        Derivatives by_factor = {PRIOR * (fit.factor - 1), PRIOR};
        for (int64_t c = 0; c < classes; c++)
            by_shift[c] = (Derivatives){PRIOR * (fit.shifts[c] - fit.factor * fit.centres[c]), PRIOR};
        for (int64_t i = 0; i < logits->count; i++)
            add_row(logits, row_at(logits, i), &fit, shares, &by_factor, by_shift);
        const double factor = fmax(fit.factor + step_by(by_factor, fit.factor / 2), LEAST_FACTOR);
        moved = fabs(factor - fit.factor);
        fit.factor = factor;
        for (int64_t c = 0; c < classes; c++) {
            fit.shifts[c] += step_by(by_shift[c], 1);
            moved = fmax(moved, fabs(step_by(by_shift[c], 1)));
        }
    }
    return fit;
}

static double offset_of(const Calibration *fit, int64_t class_index)
{
    return fit->shifts[class_index] - fit->factor * fit->centres[class_index];
}

/* A single output is the second class's logit less the first's. */
static void apply(const Objective *objective, const Calibration *fit, char *weights)
{
    const Affine last = objective_last_affine(objective);
    float *kernel = (float *)(weights + last.kernel->offset), *bias = (float *)(weights + last.bias->offset);
    const int64_t width = objective_width(objective);
    for (int64_t i = 0; i < shape_count(last.kernel->shape); i++)
        kernel[i] *= (float)fit->factor;
    for (int64_t c = 0; c < width; c++)
        bias[c] = (float)(fit->factor * bias[c] +
                          (width > 1 ? offset_of(fit, c) : offset_of(fit, 1) - offset_of(fit, 0)));
}

static bool calibrate_objective(const Loop *loop, Logits *logits, Error *error)
{
    TRY(gather_logits(loop, logits, error));
    void *weights = runner_borrow(loop->runner, BLOCK_WEIGHTS, error);
    TRY(weights);
    Region region = {0};
    const Calibration fit = fit_calibration(&region, logits);
    apply(logits->objective, &fit, weights);
    region_free(&region);
    return runner_return(loop->runner, BLOCK_WEIGHTS, error);
}

bool calibrate_probabilities(const Loop *loop, Error *error)
{
    for (int64_t i = 0; i < loop->model->objectives.count; i++) {
        if (!is_calibrated(&loop->model->objectives.items[i]))
            continue;
        Logits logits = logits_new(loop->model, i, loop->dataset->examples[SPLIT_VALIDATION]);
        const bool calibrated = calibrate_objective(loop, &logits, error);
        free(logits.rows);
        TRY(calibrated);
    }
    return true;
}

/* The member's own examples are those from `first` to `end`. */
static void calibrate_member(const Member *member, const Logits *all, int64_t first, int64_t end)
{
    Region region = {0};
    Logits others = *all;
    others.rows = region_copy(&region, all->rows, (size_t)logits_bytes(all));
    for (int64_t i = divide_up(first, all->stride); i < divide_up(end, all->stride); i++)
        row_at(&others, i)[WEIGHT] = 0;
    const Calibration fit = fit_calibration(&region, &others);
    apply(&member->model->objectives.items[all->index], &fit, member->weights);
    region_free(&region);
}

static bool calibrate_folds(Predictor *predictor, MemberList members, Logits *logits, Error *error)
{
    const DatasetList views = predictor_views(predictor);
    Scorer *scorer = scorer_new(members.items[0].model->objectives, views.items[0], SPLIT_VALIDATION, false);
    logits->seen = 0;
    const bool scored = predictor_score(predictor, SPLIT_VALIDATION, scorer, take_outcome, logits, error);
    scorer_free(scorer);
    TRY(scored);
    predictor_close_runners(predictor);
    for (int64_t i = 0, first = 0; i < members.count; i++) {
        const int64_t end = first + views.items[i]->examples[SPLIT_VALIDATION];
        calibrate_member(&members.items[i], logits, first, end);
        first = end;
    }
    return true;
}

bool calibrate_members(Predictor *predictor, MemberList members, Error *error)
{
    const Model *model = members.items[0].model;
    const int64_t examples = views_count_examples(predictor_views(predictor), SPLIT_VALIDATION);
    for (int64_t i = 0; i < model->objectives.count; i++) {
        if (!is_calibrated(&model->objectives.items[i]))
            continue;
        Logits logits = logits_new(model, i, examples);
        const bool calibrated = calibrate_folds(predictor, members, &logits, error);
        free(logits.rows);
        TRY(calibrated);
    }
    return true;
}
