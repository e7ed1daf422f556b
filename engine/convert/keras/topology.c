/* Walks sequential and functional models, those within them too, and names and connects their layers. */
#include <string.h>

#include "engine/convert/keras/scope.h"

enum { MAX_ENTRIES = 1100 /* the limit on layers, and room for inputs */, MAX_CALLS = 2 * MAX_ENTRIES };

static const Tree *translate_entry(const Scope *scope, int64_t index, int64_t number, TextList from);

static bool is_sequential(const Tree *entry)
{
    return text_equal(entry_class(entry), "Sequential");
}

static bool is_model(const Tree *entry)
{
    return is_sequential(entry) || text_equal(entry_class(entry), "Functional") ||
           text_equal(entry_class(entry), "Model");
}

static bool is_input(const Tree *entry)
{
    return text_equal(entry_class(entry), "InputLayer");
}

static const Tree *entries_of(const Tree *model)
{
    const Tree *config = tree_get(model, "config");
    /* Before Keras 2.2.3 a sequential model's config was the list of layers itself. */
    return tree_is(config, TREE_LIST) ? config : tree_get(config, "layers");
}

/* One for each time that a functional model calls the layer. */
static const Tree *nodes_of(const Tree *entry)
{
    return tree_get(entry, "inbound_nodes");
}

/* Keras's names are unique only within a model, and before Keras 3 they could hold slashes. */
static const char *take_name(const Call *outer, const char *given)
{
    KerasModel *model = outer->model;
    char *name = region_text(model->region, given);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    const char *stem = name;
    const bool reserved =
        outer->depth == 0 && text_equal(name, given) && tree_is(tree_get(model->names, name), TREE_NULL);
    for (int number = 2; !reserved && tree_get(model->names, name); number++)
        name = region_format(model->region, "%s_%d", stem, number);
    if (!text_equal(name, given))
        report_note(model->reporter, "layer '%s' of '%s' is named '%s' here", given, outer->origin.name,
                    name);
    tree_set(model->region, model->names, name, tree_new_flag(model->region, true));
    return name;
}

static bool is_frozen(const Tree *entry)
{
    bool trainable = true;
    tree_flag(entry_option(entry, "trainable"), &trainable);
    return !trainable;
}

Call call_within(const Call *outer, const Tree *entry, const char *folder)
{
    /* Keras 3 lists all weights of a frozen outermost layer as frozen, whatever those within it say. */
    const bool inherits = outer->depth > 0 && keras_file_is_from_keras_3(outer->model->file);
    const Origin origin = {
        .name = is_model(entry) ? entry_name(entry) : take_name(outer, entry_name(entry)),
        .class_name = entry_class(entry),
        .entry = entry,
        .folder = region_format(outer->model->region, "%s%s/", outer->origin.folder, folder),
        .group = outer->depth == 0 ? entry_name(entry) : outer->origin.group,
        .place = outer->origin.place,
        .frozen = is_frozen(entry) || (inherits && outer->origin.frozen),
        .axis = -1,
    };
    return (Call){outer->model, entry, origin, .layers = outer->layers, .depth = outer->depth + 1};
}

static const char *call_key(const Scope *scope, const char *name, int64_t number)
{
    return region_format(scope->call->model->region, "%" PRId64 " %s", number, name);
}

static const Tree *record_results(const Scope *scope, const char *name, int64_t number, TextList results)
{
    Region *region = scope->call->model->region;
    Tree *list = tree_set(region, scope->results, call_key(scope, name, number), tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < results.count; i++)
        tree_append(region, list, tree_new_text(region, results.items[i]));
    return list;
}

/* The index of the first entry of that name, or the count of entries. */
static int64_t find_entry(const Scope *scope, const char *name)
{
    int64_t index = 0;
    while (index < tree_count(scope->entries) &&
           !text_equal(entry_name(tree_item(scope->entries, index)), name))
        index++;
    return index;
}

/*
 * The number of a layer's first call. A model that has inputs of its own counts those as its call 0, though
 * Keras 3 does so only for a functional one, and only among the outer model's outputs. Since something refers
 * to every call, a wrong answer here ends in a refusal.
 */
static int64_t first_call(const Scope *scope, const Call *referrer, const Tree *entry)
{
    const bool keras_3 = tree_get(tree_item(nodes_of(entry), 0), "args");
    if (keras_3)
        return is_model(entry) && !is_sequential(entry) && referrer->entry == scope->call->entry;
    return is_model(entry) && is_input(tree_item(entries_of(entry), 0));
}

const char *scope_find_tensor(const Scope *scope, const Call *referrer, const Tree *reference, int64_t result)
{
    const char *source = tree_item(reference, 0)->text;
    const int64_t index = find_entry(scope, source);
    const Tree *entry = tree_item(scope->entries, index);
    const int64_t calls = tree_count(nodes_of(entry));
    int64_t number = 0;
    if (calls > 1 && tree_integer(tree_item(reference, 1), &number) && number >= 0)
        number -= first_call(scope, referrer, entry);
    const Tree *results = tree_get(scope->results, call_key(scope, source, number));
    if (!results && number >= 0 && number < calls)
        results = translate_entry(scope, index, number, (TextList){0});
    return tree_text(tree_item(results, result));
}

/* Whether one of our layers, from `first` on, computes otherwise in training. */
static bool differs_in_training(const Tree *layers, int64_t first)
{
    bool differs = false;
    for (int64_t i = first; i < tree_count(layers); i++) {
        const Tree *layer = tree_item(tree_item(layers, i), 0);
        bool trainable = true;
        tree_flag(tree_get(layer, "trainable"), &trainable);
        differs |= (trainable && text_equal(layer->key, "batch_norm")) || strstr(layer->key, "dropout") ||
                   strstr(layer->key, "random_") || number_of(tree_get(layer, "dropout")) > 0 ||
                   differs_in_training(tree_get(layer, "layers"), 0);
    }
    return differs;
}

/* Keras 2 holds to a call's training=False while the model trains. Keras 3 overrules it, as we do. */
static void warn_of_inference(const Call *call, int64_t first_layer)
{
    const KerasModel *model = call->model;
    if (call->infers && !keras_file_is_from_keras_3(model->file) &&
        differs_in_training(call->layers, first_layer))
        report_warning(
            model->reporter,
            "%s: layer '%s' (%s) is called with training=False, which is left out; to train further "
            "as Keras does, remove its dropout and random layers, and freeze its batch_norm layers",
            model->file->path, call->origin.name, entry_class(call->entry));
}

/* Translates one call of a layer, and gives its results. In a sequential model it reads `from`. */
static const Tree *translate_entry(const Scope *scope, int64_t index, int64_t number, TextList from)
{
    KerasModel *model = scope->call->model;
    if (++model->calls > MAX_CALLS) {
        call_refuse(scope->call, "goes past the limit of 1,000 layers");
        return NULL;
    }
    const Tree *entry = tree_item(scope->entries, index);
    TextList results = {0};
    record_results(scope, entry_name(entry), number, results); /* so that a cycle ends here */
    Call call = call_within(scope->call, entry, scope->folders.items[index]);
    call.origin.place = region_format(model->region, "%s%05" PRId64, call.origin.place, index);
    call.from = from;
    if (find_entry(scope, entry_name(entry)) != index)
        call_refuse(&call, "is listed twice; only a functional model can call a layer again");
    if (!is_sequential(scope->call->entry))
        scope_gather_arguments(scope, &call, tree_item(nodes_of(entry), number));
    const int64_t first_layer = tree_count(call.layers);
    keras_translate_call(call, &results);
    warn_of_inference(&call, first_layer);
    return record_results(scope, entry_name(entry), number, results);
}

static TextList translate_sequence(const Scope *scope, TextList tensors)
{
    for (int64_t i = 0; i < tree_count(scope->entries); i++) {
        if (is_input(tree_item(scope->entries, i)))
            continue;
        const Tree *results = translate_entry(scope, i, 0, tensors);
        if (tree_count(results) == 0) /* refused: the next layer is tried on the same tensors */
            continue;
        tensors = (TextList){0};
        for (int64_t k = 0; k < tree_count(results); k++)
            APPEND(scope->call->model->region, tensors, tree_item(results, k)->text);
    }
    return tensors;
}

static void translate_calls(const Scope *scope)
{
    for (int64_t i = 0; i < tree_count(scope->entries); i++) {
        const Tree *entry = tree_item(scope->entries, i);
        const bool repeated = find_entry(scope, entry_name(entry)) != i;
        for (int64_t number = 0; !is_input(entry) && number < max64(1, tree_count(nodes_of(entry))); number++)
            if (repeated || !tree_get(scope->results, call_key(scope, entry_name(entry), number)))
                translate_entry(scope, i, number, (TextList){0});
    }
}

static Scope new_scope(const Call *call)
{
    const Tree *entries = entries_of(call->entry);
    return (Scope){call, entries, keras_layer_folders(call->model->file, call->origin.folder, entries),
                   tree_new(call->model->region, TREE_MAP)};
}

/* The Keras names of a functional model's inputs, in the order in which it takes them. */
static bool list_inputs(Call *call, TextList *names)
{
    const Scope inputs = {call, .results = tree_new(call->model->region, TREE_MAP)};
    const Tree *entries = entries_of(call->entry);
    for (int64_t i = 0; i < tree_count(entries); i++) {
        const char *name = entry_name(tree_item(entries, i));
        if (is_input(tree_item(entries, i)))
            record_results(&inputs, name, 0, (TextList){&name, 1});
    }
    return scope_gather_tensors(&inputs, call, entry_option(call->entry, "input_layers"), names);
}

static bool has_named_tensors(const Call *call, const char *key)
{
    const Tree *tensors = entry_option(call->entry, key);
    return tree_is(tensors, TREE_MAP) && tree_count(tensors) > 1;
}

static bool translate_functional(Call *call, TextList *results)
{
    const Scope scope = new_scope(call);
    TextList inputs = {0};
    if (call->depth > 0 &&
        (has_named_tensors(call, "input_layers") || has_named_tensors(call, "output_layers")))
        return refuse_call(call, "takes or gives a dict of tensors within another model; use a list");
    TRY(list_inputs(call, &inputs));
    if (inputs.count != call->from.count)
        return refuse_call(call, "has %" PRId64 " inputs, but is given %" PRId64, inputs.count,
                           call->from.count);
    for (int64_t i = 0; i < inputs.count; i++)
        record_results(&scope, inputs.items[i], 0, (TextList){&call->from.items[i], 1});
    translate_calls(&scope);
    return scope_gather_tensors(&scope, call, entry_option(call->entry, "output_layers"), results);
}

bool keras_translate_call(Call call, TextList *results)
{
    if (tree_count(call.model->names) + tree_count(entries_of(call.entry)) > MAX_CALLS)
        return refuse_call(&call, "goes past the limit of 1,000 layers");
    if (keras_translate_mask_operation(&call, results))
        return true;
    TRY(keras_apply_given_masks(&call));
    if (!is_model(call.entry))
        return keras_translate_layer(&call, results);
    TRY(call_check_plain(&call));
    if (!is_sequential(call.entry))
        return translate_functional(&call, results);
    const Scope scope = new_scope(&call);
    *results = translate_sequence(&scope, call.from);
    return true;
}

static const Tree *batch_shape_of(const Tree *entry)
{
    const Tree *shape = entry_option(entry, "batch_shape");
    return shape ? shape : entry_option(entry, "batch_input_shape");
}

static bool add_input(Call *root, const Tree *entry, const char *name, const Tree *sizes)
{
    KerasModel *model = root->model;
    const Call call = {model, entry, {name}, .depth = 1};
    if (is_input(entry))
        call_check_options(&call, "batch_shape optional");
    if (text_equal(tree_text(entry_option(entry, "dtype")), "string"))
        call_refuse(&call, "takes strings, but an imported model reads arrays of numbers");
    if (tree_count(sizes) < 2 || tree_count(sizes) > MAX_RANK)
        return refuse_call(&call, "needs an input shape of 1 to %d axes besides the batch", MAX_RANK - 1);
    Shape shape = {(int)tree_count(sizes) - 1};
    for (int axis = 0; axis < shape.rank; axis++) {
        const Tree *size = tree_item(sizes, axis + 1);
        if (!tree_is(size, TREE_NULL) && !(tree_integer(size, &shape.sizes[axis]) && shape.sizes[axis] > 0 &&
                                           shape.sizes[axis] <= MAX_SIDE))
            return call_refuse_option(&call, "shape", sizes, "a size is from 1 to 2^31 - 1");
    }
    APPEND(model->region, model->inputs, (KerasInput){name, shape});
    APPEND(model->region, root->from, name);
    return true;
}

static bool add_sequential_input(Call *root)
{
    const Tree *first = tree_item(entries_of(root->entry), 0), *sizes = batch_shape_of(first);
    sizes = sizes ? sizes : entry_option(root->entry, "build_input_shape");
    sizes = sizes ? sizes : tree_get(tree_get(root->entry, "build_config"), "input_shape");
    for (const Tree *inner = first; !sizes && is_model(inner);) { /* as before Keras 2.4 */
        inner = tree_item(entries_of(inner), 0);
        sizes = batch_shape_of(inner);
    }
    if (tree_count(sizes) == 0)
        return refuse_call(root, "was saved before it was built, so it has no input shape and no weights");
    const char *name = is_input(first) ? entry_name(first)
                                       : region_format(root->model->region, "%s_input", entry_name(first));
    return add_input(root, first, name, sizes);
}

static bool add_functional_inputs(Call *root)
{
    const Tree *entries = entries_of(root->entry);
    TextList names = {0};
    TRY(list_inputs(root, &names));
    for (int64_t n = 0; n < min64(names.count, MAX_FIELDS); n++)
        for (int64_t i = 0; i < tree_count(entries); i++)
            if (text_equal(entry_name(tree_item(entries, i)), names.items[n]))
                TRY(add_input(root, tree_item(entries, i), names.items[n],
                              batch_shape_of(tree_item(entries, i))));
    return true;
}

static bool translate_root(KerasModel *model)
{
    Region *region = model->region;
    model->layers = tree_new(region, TREE_LIST);
    model->names = tree_new(region, TREE_MAP);
    model->mask_keys = tree_new(region, TREE_MAP);
    Call root = {model,
                 model->file->model,
                 {entry_name(model->file->model), .folder = "", .place = ""},
                 .layers = model->layers};
    const Tree *entries = entries_of(root.entry);
    if (!is_model(root.entry) || !tree_is(entries, TREE_LIST))
        return refuse_call(&root, "is neither sequential nor functional; a subclass's layers are Python "
                                  "code, which is not in the file");
    if (tree_count(entries) > MAX_ENTRIES)
        return refuse_call(&root, "goes past the limit of 1,000 layers");
    for (int64_t i = 0; i < tree_count(entries); i++) /* so that the outermost layers keep their names */
        tree_set(region, model->names, entry_name(tree_item(entries, i)), tree_new(region, TREE_NULL));
    if (!(is_sequential(root.entry) ? add_sequential_input(&root) : add_functional_inputs(&root)))
        return false;
    TRY(keras_translate_call(root, &model->outputs));
    keras_drop_unread_states(model->layers, model->outputs);
    keras_warn_of_masks(model);
    return model->inputs.count + model->outputs.count <= MAX_FIELDS ||
           refuse_call(&root, "goes past the limit of %d inputs and outputs", MAX_FIELDS);
}

bool keras_translate_model(KerasModel *model)
{
    const bool translated = translate_root(model);
    return keras_check_obstacles(model) && translated;
}
