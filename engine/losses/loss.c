/* Every loss that a config can name, and the one that a target gets when it names none. */
#include "engine/losses/loss.h"

typedef struct {
    double delta;
} Huber;

typedef struct {
    double label_smoothing;
} CrossEntropy;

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

static void set_delta(const void *spec, LossRule *rule)
{
    rule->delta = (float)((const Huber *)spec)->delta;
}

static void set_smoothing(const void *spec, LossRule *rule)
{
    rule->smoothing = (float)((const CrossEntropy *)spec)->label_smoothing;
}

static const char *refuses_text(const Field *target)
{
    return target->kind == FIELD_TOKENS ? "a text target is trained with categorical_crossentropy" : NULL;
}

#define LOSS(...)                   \
    (const Kind *)&(const LossType) \
    {                               \
        __VA_ARGS__                 \
    }

/* clang-format off */
const Kind *const loss_kinds[] = {
    LOSS({"mse", "Mean squared error."},
         LOSS_MSE, .unmet_need = refuses_text),
    LOSS({"mae", "Mean absolute error."},
         LOSS_MAE, .unmet_need = refuses_text),
    LOSS({"huber", "Squared for small errors, absolute for large ones.", huber_options, sizeof(Huber)},
         LOSS_HUBER, .set_parameters = set_delta, .unmet_need = refuses_text),
    LOSS({"binary_crossentropy", "For yes-or-no outputs, each on its own.", crossentropy_options,
          sizeof(CrossEntropy)},
         LOSS_BINARY_CROSSENTROPY, ACTIVATION_SIGMOID, set_smoothing, .unmet_need = refuses_text),
    LOSS({"categorical_crossentropy", "For one class out of several.", crossentropy_options,
          sizeof(CrossEntropy)},
         LOSS_CATEGORICAL_CROSSENTROPY, ACTIVATION_SOFTMAX, set_smoothing),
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

Shape loss_output_shape(const Choice *loss, const Field *target)
{
    if (loss_type(loss)->output_shape)
        return loss_type(loss)->output_shape(loss->spec, target);
    return target->kind == FIELD_CLASS ? SHAPE(target->classes.count) : target->shape;
}

Choice loss_default(Region *region, const Field *target, int64_t width, ActivationKind closing)
{
    const char *name = "categorical_crossentropy";
    if (target->kind == FIELD_NUMBERS && closing != ACTIVATION_SOFTMAX)
        name = "mse";
    else if (target->kind != FIELD_NUMBERS && (width == 1 || closing == ACTIVATION_SIGMOID))
        name = "binary_crossentropy";
    Choice loss = {0};
    choice_read(region, loss_kinds, tree_new_plain(region, name), "loss", &loss, &(Error){0});
    return loss;
}
