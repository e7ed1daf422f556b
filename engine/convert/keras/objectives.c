/* Chooses the loss and the metrics of each output: what Keras was compiled with, or else what suits it. */
#include "engine/convert/keras/translation.h"

static const struct {
    const char *ours, *theirs[6];
} losses[] = {
    {"mse", {"mse", "MSE", "mean_squared_error", "MeanSquaredError"}},
    {"mae", {"mae", "MAE", "mean_absolute_error", "MeanAbsoluteError"}},
    {"huber", {"huber", "huber_loss", "Huber"}},
    {"binary_crossentropy", {"binary_crossentropy", "bce", "BCE", "BinaryCrossentropy"}},
    {"categorical_crossentropy",
     {"categorical_crossentropy", "CategoricalCrossentropy", "sparse_categorical_crossentropy",
      "SparseCategoricalCrossentropy"}},
};

/* NULL if we do not have it. */
static const char *our_loss(const char *name)
{
    for (int64_t i = 0; i < COUNT_OF(losses); i++)
        for (const char *const *theirs = losses[i].theirs; *theirs; theirs++)
            if (text_equal(name, *theirs))
                return losses[i].ours;
    return NULL;
}

/* A loss is a name, a function with its name as its config, or an object. */
static const char *loss_name(const Tree *loss)
{
    const char *name = tree_text(tree_is(loss, TREE_MAP) ? tree_get(loss, "config") : loss);
    return name ? name : entry_class(loss);
}

static const char *suited_loss(const Layer *output)
{
    const ActivationKind closing = value_closing_activation(output->output).kind;
    return closing == ACTIVATION_SOFTMAX   ? "categorical_crossentropy"
           : closing == ACTIVATION_SIGMOID ? "binary_crossentropy"
                                           : "mse";
}

static bool is_crossentropy(const char *loss)
{
    return text_equal(loss, "categorical_crossentropy") || text_equal(loss, "binary_crossentropy");
}

/* compile() takes one value for all outputs, a list of them, or a mapping by name. */
static const Tree *compiled_for(const KerasModel *model, const char *key, int64_t output)
{
    const Tree *given = tree_get(model->file->compiled, key);
    const Tree *dict_key = tree_item(entry_option(model->file->model, "output_layers"), output);
    if (tree_is(given, TREE_LIST))
        return tree_item(given, output);
    if (!tree_is(given, TREE_MAP) || *entry_class(given))
        return given;
    return tree_get(given, dict_key && dict_key->key ? dict_key->key : model->outputs.items[output]);
}

static Tree *with_options(Region *region, const char *ours, const Tree *theirs)
{
    Tree *loss = tree_new(region, TREE_MAP),
         *options = tree_set(region, loss, ours, tree_new(region, TREE_MAP));
    for (const Option *option = kind_find(loss_kinds, ours)->options; option && option->name; option++)
        if (entry_option(theirs, option->name))
            tree_set(region, options, option->name, tree_copy(region, entry_option(theirs, option->name)));
    return loss;
}

/* Our cross-entropy needs logits: the output itself, or what its closing softmax or sigmoid was given. */
static Tree *choose_loss(const KerasModel *model, int64_t index, const Layer *output)
{
    const Tree *theirs = compiled_for(model, "loss", index);
    const char *ours = our_loss(loss_name(theirs)), *suited = suited_loss(output);
    bool from_logits = false;
    tree_flag(entry_option(theirs, "from_logits"), &from_logits);
    if (ours &&
        (!is_crossentropy(ours) || text_equal(ours, suited) || (from_logits && !is_crossentropy(suited))))
        return with_options(model->region, ours, theirs);
    if (!tree_is(theirs, TREE_NULL))
        report_warning(model->reporter,
                       "%s: trainer cannot compute the loss %.100s on the output '%s', and reports %s "
                       "instead; --loss chooses another",
                       model->file->path, loss_name(theirs), output->name, suited);
    return with_options(model->region, suited, NULL);
}

static Tree *regression_metrics(Region *region)
{
    static const char *const names[] = {"mse", "rmse", "mae"};
    Tree *list = tree_new(region, TREE_LIST);
    for (int i = 0; i < COUNT_OF(names); i++)
        tree_append(region, list, tree_new_plain(region, names[i]));
    return list;
}

Tree *keras_translate_objectives(const KerasModel *model, const Schema *schema, const Layer *const *outputs,
                                 const Tree *loss)
{
    Region *region = model->region;
    Tree *objective_options = tree_new(region, TREE_MAP),
         *by_target = tree_set(region, objective_options, "loss", tree_new(region, TREE_MAP));
    Tree *weights = tree_set(region, objective_options, "loss_weights", tree_new(region, TREE_MAP));
    Tree *metrics = tree_set(region, objective_options, "metrics", tree_new(region, TREE_MAP));
    const char *given = our_loss(tree_text(loss));
    for (int64_t i = 0; i < model->outputs.count; i++) {
        const char *target = schema->fields.items[schema->input_count + i].name;
        const Tree *weight = compiled_for(model, "loss_weights", i);
        Tree *chosen = given  ? with_options(region, given, NULL)
                       : loss ? tree_copy(region, loss)
                              : choose_loss(model, i, outputs[i]);
        tree_set(region, by_target, target, chosen);
        if (tree_text(weight))
            tree_set(region, weights, target, tree_copy(region, weight));
        if (!objective_options_want_classes(&(ObjectiveOptions){by_target}, target) &&
            !text_equal(suited_loss(outputs[i]), "categorical_crossentropy"))
            tree_set(region, metrics, target, regression_metrics(region));
    }
    return objective_options;
}
