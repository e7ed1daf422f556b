/* Reads the loss, metrics and weights that the config gives for each target. */
#include "engine/model/objective_options.h"

#include "engine/metrics/metric.h"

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

/*
 * Tells {TARGET: kind} from {kind: options}. A mapping of one key is the latter if that key is a kind's name,
 * or a misspelling of one, and its value names no kind.
 */
static bool is_by_target(const Tree *tree, const Kind *const *kinds)
{
    if (!tree_is(tree, TREE_MAP) || tree_count(tree) != 1)
        return tree_is(tree, TREE_MAP);
    const Tree *entry = tree_item(tree, 0), *inner = tree_item(entry, 0);
    if (tree_number(inner, &(double){0}) && kind_find(kinds, entry->key)) /* {quantile: [0.1, 0.9]} */
        return false;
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

bool objective_options_loss(Region *region, const ObjectiveOptions *options, const char *target, Choice *loss,
                            Error *error)
{
    const Tree *tree = for_target(options->loss, loss_kinds, target);
    *loss = (Choice){0};
    if (tree_is(tree, TREE_NULL))
        return true;
    TRY(choice_read(region, loss_kinds, tree, "loss", loss, error));
    return !loss_type(loss)->check || loss_type(loss)->check(loss, error);
}

bool objective_options_metrics(Region *region, const ObjectiveOptions *options, const char *target,
                               ChoiceList *metrics, bool *given, Error *error)
{
    const Tree *tree = for_target(options->metrics, metric_kinds, target);
    *given = !tree_is(tree, TREE_NULL);
    *metrics = (ChoiceList){0};
    for (int64_t i = 0; *given && i < (tree_is(tree, TREE_LIST) ? tree_count(tree) : 1); i++) {
        Choice metric;
        const Tree *item = tree_is(tree, TREE_LIST) ? tree_item(tree, i) : tree;
        TRY(choice_read(region, metric_kinds, item, "metric", &metric, error));
        for (int64_t earlier = 0; earlier < i; earlier++)
            if (metrics->items[earlier].kind == metric.kind)
                return fail_at(error, metric.place, "the metric '%s' is listed twice", metric.kind->name);
        APPEND(region, *metrics, metric);
    }
    return true;
}

double objective_options_loss_weight(const ObjectiveOptions *options, const char *target)
{
    double weight;
    return tree_number(tree_get(options->loss_weights, target), &weight) ? weight : 1;
}

const LossType *objective_options_named_loss(const ObjectiveOptions *options, const char *target)
{
    Region region = {0};
    Choice loss;
    const bool read = objective_options_loss(&region, options, target, &loss, &(Error){0});
    region_free(&region);
    return read ? loss_type(&loss) : NULL;
}

bool objective_options_want_classes(const ObjectiveOptions *options, const char *target)
{
    const LossType *loss = objective_options_named_loss(options, target);
    return loss && activation_gives_probabilities(loss->link);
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
    for (int64_t i = 0; i < tree_count(tree); i++) {
        if (may_nest && class_weights_by_target(tree))
            TRY(check_class_weight(tree_item(tree, i), false, error));
        else
            TRY(check_factor(tree_item(tree, i), "class weight", error));
    }
    return true;
}

/* Reads the loss and the metrics under each key that may name a target, or once if there is no key. */
static bool check_choices(Region *scratch, const ObjectiveOptions *options, Error *error)
{
    Choice loss;
    for (int64_t i = 0; i < max64(1, tree_count(options->loss)); i++) {
        const Tree *entry = tree_item(options->loss, i);
        TRY(objective_options_loss(scratch, options, entry ? entry->key : NULL, &loss, error));
    }
    ChoiceList metrics;
    bool given;
    for (int64_t i = 0; i < max64(1, tree_count(options->metrics)); i++) {
        const Tree *entry = tree_item(options->metrics, i);
        TRY(objective_options_metrics(scratch, options, entry ? entry->key : NULL, &metrics, &given, error));
    }
    return true;
}

bool objective_options_check(const ObjectiveOptions *options, Error *error)
{
    const Tree *weights = options->loss_weights;
    if (weights && !tree_is(weights, TREE_MAP))
        return fail_at(error, weights->place, "loss_weights must be a mapping of targets to numbers");
    TRY(check_class_weight(options->class_weight, true, error));
    for (int64_t i = 0; i < tree_count(weights); i++)
        TRY(check_factor(tree_item(weights, i), "loss weight", error));
    Region scratch = {0};
    const bool good = check_choices(&scratch, options, error);
    region_free(&scratch);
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

bool objective_options_check_targets(const ObjectiveOptions *options, const Schema *schema, Error *error)
{
    bool any_classes = false;
    for (int64_t field = schema->input_count; field < schema->fields.count; field++)
        any_classes |= schema->fields.items[field].kind == FIELD_CLASS;
    if (options->class_weight && !any_classes)
        return fail_at(error, options->class_weight->place, "class_weight needs a target that is a category");
    TRY(check_target_keys(options->loss_weights, "loss_weights", schema, error));
    if (is_by_target(options->loss, loss_kinds))
        TRY(check_target_keys(options->loss, "loss", schema, error));
    if (is_by_target(options->metrics, metric_kinds))
        TRY(check_target_keys(options->metrics, "metrics", schema, error));
    if (class_weights_by_target(options->class_weight))
        TRY(check_target_keys(options->class_weight, "class_weight", schema, error));
    return true;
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

bool objective_options_class_weights(Region *region, const ObjectiveOptions *options, const Field *target,
                                     const int64_t *class_counts, const float **weights, Error *error)
{
    const Tree *tree = options->class_weight;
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
        TRY(set_class_weight(region, target, tree_item(tree, i), factors, error));
    *weights = factors;
    return true;
}
