/* Reads the loss, metrics and weights that the config gives for each target. */
#include "engine/model/objective_options.h"

#include "engine/metrics/metric.h"

typedef struct {
    double delta, label_smoothing;
} LossSpec;

static const Option huber_options[] = {
    OPTION(LossSpec, delta, NUMBER, "the error at which it turns from squared to linear", .fallback = "1",
           POSITIVE),
    {0},
};

static const Option crossentropy_options[] = {
    OPTION(LossSpec, label_smoothing, NUMBER, "the share of the target to spread over all classes",
           .fallback = "0", .max = 1),
    {0},
};

static const Kind losses[] = {
    [LOSS_MSE] = {"mse", "Mean squared error.", NULL, sizeof(LossSpec)},
    [LOSS_MAE] = {"mae", "Mean absolute error.", NULL, sizeof(LossSpec)},
    [LOSS_HUBER] = {"huber", "Squared for small errors, absolute for large ones.", huber_options,
                    sizeof(LossSpec)},
    [LOSS_BINARY_CROSSENTROPY] = {"binary_crossentropy", "For yes-or-no outputs, each on its own.",
                                  crossentropy_options, sizeof(LossSpec)},
    [LOSS_CATEGORICAL_CROSSENTROPY] = {"categorical_crossentropy", "For one class out of several.",
                                       crossentropy_options, sizeof(LossSpec)},
};

const Kind *const loss_kinds[] = {&losses[0], &losses[1], &losses[2], &losses[3], &losses[4], NULL};

const Option objective_option_table[] = {
    OPTION(ObjectiveOptions, loss, TREE,
           "what training minimises, or a mapping by target; by default what suits the target",
           .kinds = loss_kinds),
    OPTION(ObjectiveOptions, loss_weights, TREE,
           "with several targets, a mapping of each to its loss's factor"),
    OPTION(ObjectiveOptions, metrics, TREE, "a list of what to report, or a mapping of such lists by target",
           .kinds = metric_kinds),
    OPTION(ObjectiveOptions, class_weight, TREE,
           "balanced, or a mapping of classes to factors; for the training loss only"),
    {0},
};

LossRule loss_rule(const Choice *loss)
{
    const LossSpec *spec = loss->spec;
    return (LossRule){(LossKind)(loss->kind - losses), (float)spec->delta, (float)spec->label_smoothing};
}

Choice loss_with_defaults(Region *region, LossKind kind)
{
    Choice loss = {0};
    Error error;
    choice_read(region, loss_kinds, tree_new_plain(region, losses[kind].name), "loss", &loss, &error);
    return loss;
}

/* A mapping is by target unless its one key names a kind, or nearly does while its value names none. */
static bool is_by_target(const Tree *tree, const Kind *const *kinds)
{
    if (!tree_is(tree, TREE_MAP) || tree_count(tree) != 1)
        return tree_is(tree, TREE_MAP);
    const Tree *entry = tree_item(tree, 0), *inner = tree_item(entry, 0);
    if (tree_is(entry, TREE_LIST) || kind_find(kinds, tree_text(entry)) ||
        (inner && kind_find(kinds, inner->key)))
        return true;
    Suggestion suggestion = {.wanted = entry->key};
    for (; *kinds; kinds++)
        suggestion_offer(&suggestion, (*kinds)->name);
    return !suggestion.best;
}

static const Tree *for_target(const Tree *tree, const Kind *const *kinds, const char *target)
{
    if (!is_by_target(tree, kinds))
        return tree;
    return target ? tree_get(tree, target) : tree_count(tree) == 1 ? tree_item(tree, 0) : NULL;
}

bool objective_options_loss(Region *region, const ObjectiveOptions *objective_options, const char *target,
                            Choice *loss, Error *error)
{
    const Tree *tree = for_target(objective_options->loss, loss_kinds, target);
    *loss = (Choice){0};
    return tree_is(tree, TREE_NULL) || choice_read(region, loss_kinds, tree, "loss", loss, error);
}

bool objective_options_metrics(Region *region, const ObjectiveOptions *objective_options, const char *target,
                               ChoiceList *metrics, bool *given, Error *error)
{
    const Tree *tree = for_target(objective_options->metrics, metric_kinds, target);
    *given = !tree_is(tree, TREE_NULL);
    *metrics = (ChoiceList){0};
    for (int64_t i = 0; *given && i < (tree_is(tree, TREE_LIST) ? tree_count(tree) : 1); i++) {
        Choice metric;
        if (!choice_read(region, metric_kinds, tree_is(tree, TREE_LIST) ? tree_item(tree, i) : tree, "metric",
                         &metric, error))
            return false;
        for (int64_t earlier = 0; earlier < i; earlier++)
            if (metrics->items[earlier].kind == metric.kind)
                return fail_at(error, metric.place, "the metric '%s' is listed twice", metric.kind->name);
        APPEND(region, *metrics, metric);
    }
    return true;
}

double objective_options_loss_weight(const ObjectiveOptions *objective_options, const char *target)
{
    double weight;
    return tree_number(tree_get(objective_options->loss_weights, target), &weight) ? weight : 1;
}

bool objective_options_want_classes(const ObjectiveOptions *objective_options, const char *target)
{
    Region region = {0};
    Choice loss;
    Error error;
    bool wants = objective_options_loss(&region, objective_options, target, &loss, &error) && loss.kind &&
                 loss_rule(&loss).kind >= LOSS_BINARY_CROSSENTROPY;
    region_free(&region);
    return wants;
}

static bool check_factor(const Tree *tree, const char *what, Error *error)
{
    double factor;
    if (tree_number(tree, &factor) && factor >= 0 && factor < 1e30)
        return true;
    return fail_at(error, tree->place, "the %s of '%s' must be a number, at least 0", what, tree->key);
}

static bool is_balanced(const Tree *class_weight)
{
    return text_equal(tree_text(class_weight), "balanced");
}

static bool class_weights_by_target(const Tree *class_weight)
{
    const Tree *first = tree_item(class_weight, 0);
    return tree_is(class_weight, TREE_MAP) && (tree_is(first, TREE_MAP) || is_balanced(first));
}

static bool check_class_weight(const Tree *tree, bool may_nest, Error *error)
{
    if (tree_is(tree, TREE_NULL) || is_balanced(tree))
        return true;
    if (!tree_is(tree, TREE_MAP))
        return fail_at(error, tree->place,
                       "class_weight must be 'balanced' or a mapping of classes to numbers");
    for (int64_t i = 0; i < tree_count(tree); i++)
        if (may_nest && class_weights_by_target(tree)
                ? !check_class_weight(tree_item(tree, i), false, error)
                : !check_factor(tree_item(tree, i), "class weight", error))
            return false;
    return true;
}

bool objective_options_check(const ObjectiveOptions *objective_options, Error *error)
{
    if (objective_options->loss_weights && !tree_is(objective_options->loss_weights, TREE_MAP))
        return fail_at(error, objective_options->loss_weights->place,
                       "loss_weights must be a mapping of targets to numbers");
    Region region = {0};
    Choice loss;
    ChoiceList metrics;
    bool given, good = check_class_weight(objective_options->class_weight, true, error);
    for (int64_t i = 0; good && i < tree_count(objective_options->loss_weights); i++)
        good = check_factor(tree_item(objective_options->loss_weights, i), "loss weight", error);
    for (int64_t i = 0; good && i < max64(1, tree_count(objective_options->loss)); i++)
        good = objective_options_loss(
            &region, objective_options,
            tree_count(objective_options->loss) ? tree_item(objective_options->loss, i)->key : NULL, &loss,
            error);
    for (int64_t i = 0; good && i < max64(1, tree_count(objective_options->metrics)); i++)
        good = objective_options_metrics(
            &region, objective_options,
            tree_count(objective_options->metrics) ? tree_item(objective_options->metrics, i)->key : NULL,
            &metrics, &given, error);
    region_free(&region);
    return good;
}

static bool check_target_keys(const Tree *map, const char *what, const Schema *schema, Error *error)
{
    for (int64_t i = 0; i < tree_count(map); i++) {
        const Tree *entry = tree_item(map, i);
        Suggestion suggestion = {.wanted = entry->key};
        bool found = false;
        for (int64_t field = schema->input_count; field < schema->fields.count; field++) {
            found |= text_equal(schema->fields.items[field].name, entry->key);
            suggestion_offer(&suggestion, schema->fields.items[field].name);
        }
        if (!found)
            return fail_at(error, entry->key_place, "%s names '%s', which is not a target%s", what,
                           entry->key, suggestion_phrase(&suggestion).text);
    }
    return true;
}

bool objective_options_check_targets(const ObjectiveOptions *objective_options, const Schema *schema,
                                     Error *error)
{
    bool any_classes = false;
    for (int64_t field = schema->input_count; field < schema->fields.count; field++)
        any_classes |= schema->fields.items[field].kind == FIELD_CLASS;
    if (objective_options->class_weight && !any_classes)
        return fail_at(error, objective_options->class_weight->place,
                       "class_weight needs a target that is a category");
    return check_target_keys(objective_options->loss_weights, "loss_weights", schema, error) &&
           (!is_by_target(objective_options->loss, loss_kinds) ||
            check_target_keys(objective_options->loss, "loss", schema, error)) &&
           (!is_by_target(objective_options->metrics, metric_kinds) ||
            check_target_keys(objective_options->metrics, "metrics", schema, error)) &&
           (!class_weights_by_target(objective_options->class_weight) ||
            check_target_keys(objective_options->class_weight, "class_weight", schema, error));
}

/* Numbers match by value, so that `1` finds a class that the file spells `1.0`. */
static bool set_class_weight(Region *region, const Field *target, const Tree *entry, float *weights,
                             Error *error)
{
    const Tree *key = tree_new_plain(region, entry->key);
    Suggestion suggestion = {.wanted = entry->key};
    double weight = 1;
    tree_number(entry, &weight);
    for (int64_t i = 0; i < target->classes.count; i++) {
        const Tree name = {.kind = TREE_SCALAR, .text = target->classes.items[i]};
        if (tree_equal(key, &name)) {
            weights[i] = (float)weight;
            return true;
        }
        suggestion_offer(&suggestion, name.text);
    }
    return fail_at(error, entry->key_place, "class_weight names '%s', which is not a class of '%s'%s",
                   entry->key, target->name, suggestion_phrase(&suggestion).text);
}

bool objective_options_class_weights(Region *region, const ObjectiveOptions *objective_options,
                                     const Field *target, const int64_t *class_counts, const float **weights,
                                     Error *error)
{
    const Tree *tree = objective_options->class_weight;
    if (class_weights_by_target(tree))
        tree = tree_get(tree, target->name);
    if (!tree || !class_counts || target->kind != FIELD_CLASS)
        return true;
    const int64_t classes = target->classes.count;
    float *factors = NEW_ARRAY(region, float, classes);
    double total = 0, present = 0;
    for (int64_t i = 0; i < classes; i++) {
        total += (double)class_counts[i];
        present += class_counts[i] > 0;
    }
    for (int64_t i = 0; i < classes; i++)
        factors[i] =
            is_balanced(tree) && class_counts[i] ? (float)(total / present / (double)class_counts[i]) : 1;
    for (int64_t i = 0; i < tree_count(tree); i++)
        if (!set_class_weight(region, target, tree_item(tree, i), factors, error))
            return false;
    *weights = factors;
    return true;
}
