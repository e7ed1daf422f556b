/* Every loss that a config can name, and the one that a target gets when it names none. */
#include "engine/losses/loss.h"

typedef struct {
    double delta;
} Huber;

typedef struct {
    double label_smoothing;
} CrossEntropy;

typedef struct {
    double power;
} Tweedie;

typedef struct {
    NumberList levels;
} Quantile;

typedef struct {
    double gamma, alpha;
    bool apply_class_balancing;
    CrossEntropy crossentropy;
} Focal;

typedef struct {
    bool pooled;
} DiceOptions;

static const Option tweedie_options[] = {
    OPTION(Tweedie, power, NUMBER, "from near 1, as for counts, to near 2, as for positive amounts",
           .fallback = "1.5", .min = 1.01, .max = 1.99),
    {0},
};

static const Option quantile_options[] = {
    OPTION(Quantile, levels, NUMBERS, "such as [0.1, 0.5, 0.9]; the last layer gives a value for each",
           .fallback = "0.5", POSITIVE, FRACTION),
    {0},
};

static const Option huber_options[] = {
    OPTION(Huber, delta, NUMBER, "the error at which it turns from squared to linear", .fallback = "1",
           POSITIVE),
    {0},
};

static const Option crossentropy_options[] = {
    OPTION(CrossEntropy, label_smoothing, NUMBER, "the share of the target to spread over all classes",
           .fallback = "0", .max = 1),
    {0},
};

static const Option focal_options[] = {
    OPTION(Focal, gamma, NUMBER, "how much less the answers that are nearly right count", .fallback = "2",
           .max = 100),
    OPTION(Focal, alpha, NUMBER, "multiplies the loss of a softmax; under a sigmoid, the weight of a yes",
           .fallback = "0.25", POSITIVE, .max = 1),
    OPTION(Focal, apply_class_balancing, FLAG,
           "under a sigmoid, weighs a yes by alpha and a no by 1 - alpha"),
    INCLUDE_OPTIONS(Focal, crossentropy, crossentropy_options),
    {0},
};

static const Option dice_options[] = {
    OPTION(DiceOptions, pooled, FLAG,
           "one overlap for all of an image's classes, and not the mean of each one's"),
    {0},
};

static void set_delta(const void *spec, LossRule *rule)
{
    rule->parameter = (float)((const Huber *)spec)->delta;
}

static void set_power(const void *spec, LossRule *rule)
{
    rule->parameter = (float)((const Tweedie *)spec)->power;
}

static NumberList levels_of(const void *spec)
{
    return ((const Quantile *)spec)->levels;
}

static bool check_levels(const Choice *loss, Error *error)
{
    const NumberList levels = levels_of(loss->spec);
    bool rising = levels.count >= 1 && levels.count <= MAX_LEVELS;
    for (int64_t i = 1; i < levels.count; i++)
        rising &= levels.items[i] > levels.items[i - 1];
    return rising ||
           fail_at(error, loss->place, "'quantile' takes from 1 to %d levels, in rising order", MAX_LEVELS);
}

static const char *needs_numbers(const Field *target)
{
    return target->kind == FIELD_NUMBERS ? NULL : "this loss is for a target of numbers";
}

static void set_smoothing(const void *spec, LossRule *rule)
{
    rule->smoothing = (float)((const CrossEntropy *)spec)->label_smoothing;
}

static void set_focus(const void *spec, LossRule *rule)
{
    const Focal *focal = spec;
    set_smoothing(&focal->crossentropy, rule);
    rule->parameter = (float)focal->gamma;
    rule->alpha =
        rule->kind == LOSS_CATEGORICAL_FOCAL || focal->apply_class_balancing ? (float)focal->alpha : 0;
}

static const char *refuses_text(const Field *target)
{
    return target->kind == FIELD_TOKENS ? "a text target is trained with categorical_crossentropy or ctc"
                                        : NULL;
}

static const char *needs_pixels(const Field *target)
{
    if (target->timeline || target->shape.rank < 2 || target->forecast)
        return "dice is for a target whose column is of type 'mask', or an array with several axes";
    return field_is_mask(target) || shape_last(target->shape) <= MAX_DICE_CLASSES
               ? NULL
               : "dice takes at most 256 classes along the target's last axis";
}

static const char *needs_text(const Field *target)
{
    return target->kind == FIELD_TOKENS ? NULL
                                        : "ctc is for a target whose column is of type 'text', and not "
                                          "'aligned'; with several targets, "
                                          "give each its loss, as in 'loss: {TARGET: ctc}'";
}

#define LOSS(...)                   \
    (const Kind *)&(const LossType) \
    {                               \
        __VA_ARGS__                 \
    }

/* clang-format off */
static const LossType binary_focal = {{"focal", "", focal_options, sizeof(Focal)},
    LOSS_BINARY_FOCAL, ACTIVATION_SIGMOID, set_focus, .unmet_need = refuses_text};
static const LossType binary_dice = {{"dice", "", dice_options, sizeof(DiceOptions)},
    .link = ACTIVATION_SIGMOID, .unmet_need = needs_pixels, .is_dice = true};

const Kind *const loss_kinds[] = {
    LOSS({"mse", "Mean squared error."},
         LOSS_MSE, .unmet_need = refuses_text),
    LOSS({"mae", "Mean absolute error."},
         LOSS_MAE, .unmet_need = refuses_text),
    LOSS({"huber", "Squared for small errors, absolute for large ones.", huber_options, sizeof(Huber)},
         LOSS_HUBER, .set_parameters = set_delta, .unmet_need = refuses_text),
    LOSS({"quantile", "Pinball loss: predicts quantiles, which never cross.", quantile_options, sizeof(Quantile)},
         LOSS_QUANTILE, .unmet_need = needs_numbers, .levels = levels_of, .check = check_levels),
    LOSS({"poisson", "For counts and rates. The last layer gives the logarithm of the mean."},
         LOSS_POISSON, ACTIVATION_EXPONENTIAL, .unmet_need = needs_numbers),
    LOSS({"tweedie", "The deviance, for amounts that are often 0; likewise from a logarithm.", tweedie_options,
          sizeof(Tweedie)},
         LOSS_TWEEDIE, ACTIVATION_EXPONENTIAL, set_power, .unmet_need = needs_numbers),
    LOSS({"binary_crossentropy", "For yes-or-no outputs, each on its own.", crossentropy_options,
          sizeof(CrossEntropy)},
         LOSS_BINARY_CROSSENTROPY, ACTIVATION_SIGMOID, set_smoothing, .unmet_need = refuses_text),
    LOSS({"categorical_crossentropy", "For one class out of several.", crossentropy_options,
          sizeof(CrossEntropy)},
         LOSS_CATEGORICAL_CROSSENTROPY, ACTIVATION_SOFTMAX, set_smoothing),
    LOSS({"focal", "Cross-entropy that dwells on the hard cases; binary after a sigmoid or one unit.", focal_options,
          sizeof(Focal)},
         LOSS_CATEGORICAL_FOCAL, ACTIVATION_SOFTMAX, set_focus, .unmet_need = refuses_text,
         .binary_form = &binary_focal),
    LOSS({"dice", "For masks: 1 less the overlap of the predicted and the true one, image by image.", dice_options,
          sizeof(DiceOptions)},
         .link = ACTIVATION_SOFTMAX, .unmet_need = needs_pixels, .is_dice = true, .binary_form = &binary_dice),
    LOSS({"ctc", "For a text whose tokens come in the order of the model's steps, at unknown ones."},
         .link = ACTIVATION_SOFTMAX, .unmet_need = needs_text, .is_ctc = true),
    NULL,
};
/* clang-format on */

LossRule loss_rule(const Choice *loss)
{
    const LossType *type = loss_type(loss);
    LossRule rule = {type->formula};
    if (type->set_parameters)
        type->set_parameters(loss->spec, &rule);
    return rule;
}

NumberList loss_levels(const Choice *loss)
{
    return loss->kind && loss_type(loss)->levels ? loss_type(loss)->levels(loss->spec) : (NumberList){0};
}

Shape loss_output_shape(const Choice *loss, const Field *target)
{
    Shape shape = target->kind == FIELD_CLASS ? SHAPE(target->classes.count) : target->shape;
    shape.sizes[shape.rank - 1] *= max64(1, loss_levels(loss).count);
    return shape;
}

static bool is_binary(const Field *target, int64_t width, ActivationKind closing)
{
    if (target->kind == FIELD_NUMBERS)
        return target->separator || closing != ACTIVATION_SOFTMAX;
    return width == 1 || closing == ACTIVATION_SIGMOID;
}

Choice loss_default(Region *region, const Field *target, int64_t width, ActivationKind closing)
{
    const char *name = "categorical_crossentropy";
    if (is_binary(target, width, closing))
        name = target->kind == FIELD_NUMBERS && !target->separator ? "mse" : "binary_crossentropy";
    Choice loss = {0};
    choice_read(region, loss_kinds, tree_new_plain(region, name), "loss", &loss, &(Error){0});
    return loss;
}

void loss_choose_form(Choice *loss, const Field *target, int64_t width, ActivationKind closing)
{
    if (loss_type(loss)->binary_form && is_binary(target, width, closing))
        loss->kind = &loss_type(loss)->binary_form->kind;
}

bool loss_pools_classes(const Choice *dice)
{
    return ((const DiceOptions *)dice->spec)->pooled;
}
