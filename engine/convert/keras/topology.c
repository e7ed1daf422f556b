/* Walks sequential and functional models, those within them too, and names and connects their layers. */
#include <ctype.h>
#include <string.h>

#include "engine/convert/keras/translation.h"

enum { MAX_ENTRIES = 1100 /* the limit on layers, and room for inputs */ };

/* The layers of one Keras model. */
typedef struct {
    const Call *call;
    const Tree *entries;
    Tree *results; /* a layer's name in Keras -> the list of our names for what it gives */
    Tree *counts;  /* class -> a list with an item for each layer of it so far */
} Scope;

static const char *name_of(const Tree *entry)
{
    const char *name = tree_text(entry_option(entry, "name"));
    return name && *name ? name : "unnamed";
}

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

/* Keras's names are unique only within a model, and before Keras 3 they could hold slashes. */
static const char *take_name(const Call *outer, const char *given)
{
    KerasModel *model = outer->model;
    char *name = region_text(model->region, given);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    const char *stem = name;
    const bool reserved = outer->depth == 0 && text_equal(name, given);
    for (int number = 2; !reserved && tree_get(model->names, name); number++)
        name = region_format(model->region, "%s_%d", stem, number);
    if (!text_equal(name, given))
        report_note(model->reporter, "layer '%s' of '%s' is named '%s' here", given, outer->origin.name,
                    name);
    tree_set(model->region, model->names, name, tree_new(model->region, TREE_NULL));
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
    const KerasFile *file = outer->model->file;
    /* Keras 3 lists all weights of a frozen outermost layer as frozen, whatever those within it say. */
    const bool inherits = outer->depth > 0 && file->version && file->version[0] >= '3';
    const Origin origin = {
        .name = is_model(entry) ? name_of(entry) : take_name(outer, name_of(entry)),
        .class_name = entry_class(entry),
        .folder = region_format(outer->model->region, "%s%s/", outer->origin.folder, folder),
        .group = outer->depth == 0 ? name_of(entry) : outer->origin.group,
        .frozen = is_frozen(entry) || (inherits && outer->origin.frozen),
        .axis = -1,
    };
    return (Call){outer->model, entry, origin, .layers = outer->layers, .depth = outer->depth + 1};
}

/*
 * A .keras file keeps weights by class and count: layers/batch_normalization, layers/batch_normalization_1.
 */
static const char *next_folder(const Scope *scope, const Tree *entry)
{
    Region *region = scope->call->model->region;
    const char *class_name = entry_class(entry);
    char *snake = region_allocate(region, 2 * strlen(class_name) + 1), *end = snake;
    for (const unsigned char *at = (const unsigned char *)class_name; *at; at++) {
        if (end > snake && isupper(*at) && (islower(at[-1]) || islower(at[1])))
            *end++ = '_';
        *end++ = (char)tolower(*at);
    }
    Tree *seen = tree_get(scope->counts, snake);
    seen = seen ? seen : tree_set(region, scope->counts, snake, tree_new(region, TREE_LIST));
    tree_append(region, seen, tree_new(region, TREE_NULL));
    return tree_count(seen) == 1 ? region_format(region, "layers/%s", snake)
                                 : region_format(region, "layers/%s_%" PRId64, snake, tree_count(seen) - 1);
}

static void record_results(const Scope *scope, const char *name, TextList results)
{
    Region *region = scope->call->model->region;
    Tree *list = tree_set(region, scope->results, name, tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < results.count; i++)
        tree_append(region, list, tree_new_text(region, results.items[i]));
}

static bool refuse_shared(const Call *call)
{
    return refuse_call(call,
                       "is used more than once, and trainer does not share layers; give each use its own");
}

/* Arguments of a call besides its tensors are fine only while they say "no mask" and "not training". */
static bool check_keywords(const Call *call, const Tree *keywords)
{
    for (int64_t i = 0; i < tree_count(keywords); i++) {
        const Tree *keyword = tree_item(keywords, i);
        bool set = !tree_is(keyword, TREE_NULL);
        for (int64_t k = 0; k < tree_count(keyword); k++)
            set = (k > 0 && set) || !tree_is(tree_item(keyword, k), TREE_NULL);
        tree_flag(keyword, &set);
        if (set)
            return refuse_call(call, "is called with the argument '%.100s', which cannot be imported exactly",
                               keyword->key ? keyword->key : "");
    }
    return true;
}

/* Finds each [layer, call, result, keywords] in a nest of lists and mappings. */
static bool gather_tensors(const Scope *scope, const Call *call, const Tree *nest, TextList *names)
{
    if (text_equal(entry_class(nest), "__keras_tensor__"))
        nest = entry_option(nest, "keras_history");
    int64_t index;
    if (tree_is(nest, TREE_LIST) && tree_integer(tree_item(nest, 2), &index) &&
        tree_text(tree_item(nest, 0))) {
        const char *source = tree_item(nest, 0)->text;
        const char *name = tree_text(tree_item(tree_get(scope->results, source), index));
        if (!name)
            return refuse_call(call, "refers to '%.200s', which is no earlier layer or input", source);
        APPEND(call->model->region, *names, name);
        return check_keywords(call, tree_item(nest, 3));
    }
    if (tree_count(nest) == 0)
        return refuse_call(call, "is given something other than a layer's output, such as a constant");
    for (int64_t i = 0; i < tree_count(nest); i++)
        TRY(gather_tensors(scope, call, tree_item(nest, i), names));
    return true;
}

static bool gather_arguments(const Scope *scope, Call *call)
{
    const Tree *nodes = tree_get(call->entry, "inbound_nodes"), *node = tree_item(nodes, 0);
    if (tree_text(tree_item(node, 0))) /* how Keras 2 writes the one tensor of a function such as tf.add */
        return true;
    if (tree_count(nodes) > 1)
        return refuse_shared(call);
    const Tree *arguments = tree_get(node, "args");
    TRY(gather_tensors(scope, call, arguments ? arguments : node, &call->from));
    return check_keywords(call, tree_get(node, "kwargs"));
}

/* `results` holds what the layer before gave, which is what a sequential model passes on. */
static bool translate_entries(const Scope *scope, TextList *results)
{
    for (int64_t i = 0; i < tree_count(scope->entries); i++) {
        const Tree *entry = tree_item(scope->entries, i);
        if (is_input(entry))
            continue;
        Call call = call_within(scope->call, entry, next_folder(scope, entry));
        if (tree_get(scope->results, name_of(entry)))
            return refuse_shared(&call);
        if (is_sequential(scope->call->entry))
            call.from = *results;
        else if (!gather_arguments(scope, &call))
            return false;
        *results = (TextList){0};
        TRY(keras_translate_call(call, results));
        record_results(scope, name_of(entry), *results);
    }
    return true;
}

static const Tree *entries_of(const Tree *model)
{
    const Tree *config = tree_get(model, "config");
    /* Before Keras 2.2.3 a sequential model's config was the list of layers itself. */
    return tree_is(config, TREE_LIST) ? config : tree_get(config, "layers");
}

static Scope new_scope(const Call *call)
{
    Region *region = call->model->region;
    return (Scope){call, entries_of(call->entry), tree_new(region, TREE_MAP), tree_new(region, TREE_MAP)};
}

/* The Keras names of a functional model's inputs, in the order in which it takes them. */
static bool list_inputs(const Call *call, TextList *names)
{
    const Scope inputs = new_scope(call);
    for (int64_t i = 0; i < tree_count(inputs.entries); i++) {
        const char *name = name_of(tree_item(inputs.entries, i));
        if (is_input(tree_item(inputs.entries, i)))
            record_results(&inputs, name, (TextList){&name, 1});
    }
    return gather_tensors(&inputs, call, entry_option(call->entry, "input_layers"), names);
}

static bool has_named_tensors(const Call *call, const char *key)
{
    const Tree *tensors = entry_option(call->entry, key);
    return tree_is(tensors, TREE_MAP) && tree_count(tensors) > 1;
}

static bool translate_functional(const Call *call, TextList *results)
{
    const Scope scope = new_scope(call);
    TextList inputs = {0}, last = {0};
    if (call->depth > 0 &&
        (has_named_tensors(call, "input_layers") || has_named_tensors(call, "output_layers")))
        return refuse_call(call, "takes or gives a dict of tensors within another model; use a list");
    TRY(list_inputs(call, &inputs));
    if (inputs.count != call->from.count)
        return refuse_call(call, "has %" PRId64 " inputs, but is given %" PRId64, inputs.count,
                           call->from.count);
    for (int64_t i = 0; i < inputs.count; i++)
        record_results(&scope, inputs.items[i], (TextList){&call->from.items[i], 1});
    TRY(translate_entries(&scope, &last));
    return gather_tensors(&scope, call, entry_option(call->entry, "output_layers"), results);
}

bool keras_translate_call(Call call, TextList *results)
{
    if (tree_count(call.model->names) + tree_count(entries_of(call.entry)) > 2 * (int64_t)MAX_ENTRIES)
        return refuse_call(&call, "goes past the limit of 1,000 layers");
    if (!is_model(call.entry))
        return keras_translate_layer(&call, results);
    TRY(call_check_plain(&call));
    if (!is_sequential(call.entry))
        return translate_functional(&call, results);
    const Scope scope = new_scope(&call);
    *results = call.from;
    return translate_entries(&scope, results);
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
    if (is_input(entry) && !call_check_options(&call, "batch_shape optional"))
        return false;
    if (text_equal(tree_text(entry_option(entry, "dtype")), "string"))
        return refuse_call(&call, "takes strings, but an imported model reads arrays of numbers");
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
    if (tree_count(sizes) == 0)
        return refuse_call(root, "was saved before it was built, so it has no input shape and no weights");
    const char *name =
        is_input(first) ? name_of(first) : region_format(root->model->region, "%s_input", name_of(first));
    return add_input(root, first, name, sizes);
}

static bool add_functional_inputs(Call *root)
{
    const Tree *entries = entries_of(root->entry);
    TextList names = {0};
    TRY(list_inputs(root, &names));
    for (int64_t n = 0; n < min64(names.count, MAX_FIELDS); n++)
        for (int64_t i = 0; i < tree_count(entries); i++)
            if (text_equal(name_of(tree_item(entries, i)), names.items[n]))
                TRY(add_input(root, tree_item(entries, i), names.items[n],
                              batch_shape_of(tree_item(entries, i))));
    return true;
}

bool keras_translate_model(KerasModel *model)
{
    Region *region = model->region;
    model->layers = tree_new(region, TREE_LIST);
    model->names = tree_new(region, TREE_MAP);
    Call root = {
        model, model->file->model, {name_of(model->file->model), .folder = ""}, .layers = model->layers};
    const Tree *entries = entries_of(root.entry);
    if (!is_model(root.entry) || !tree_is(entries, TREE_LIST))
        return refuse_call(&root, "is neither sequential nor functional; a subclass's layers are Python "
                                  "code, which is not in the file");
    if (tree_count(entries) > MAX_ENTRIES)
        return refuse_call(&root, "goes past the limit of 1,000 layers");
    for (int64_t i = 0; i < tree_count(entries); i++) /* so that the outermost layers keep their names */
        tree_set(region, model->names, name_of(tree_item(entries, i)), tree_new(region, TREE_NULL));
    TRY(is_sequential(root.entry) ? add_sequential_input(&root) : add_functional_inputs(&root));
    TRY(keras_translate_call(root, &model->outputs));
    return model->inputs.count + model->outputs.count <= MAX_FIELDS ||
           refuse_call(&root, "goes past the limit of %d inputs and outputs", MAX_FIELDS);
}
