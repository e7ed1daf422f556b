/*
 * Finds each of our parameters in a Keras file. A weight is known by its place: among its layer's in a .keras
 * file, and among its outermost layer's in an .h5 file. A SavedModel has it under its name.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/convert/keras/translation.h"

enum { MOST_IN_A_LAYER = 4 };

typedef struct {
    const Origin *origin;
    const char *name;   /* kernel, bias and so on */
    const char *part;   /* the folder, within its layer's, of the cell or projection that has it; or "" */
    Shape shape;        /* Keras's, which holds the same values in the same order as ours */
    int cudnn_gates;    /* of a layer that has its weights in cuDNN's layout; else 0 */
    int order;          /* within its layer */
    const char *list;   /* the HDF5 group that holds it among others, in order */
    bool late;          /* Keras lists frozen weights and moving statistics after the trainable ones */
    const char *stored; /* its name within that group, once matched */
} Weight;

typedef LIST(Weight *) WeightList;

typedef struct {
    WeightSource source;
    const KerasFile *file;
    Weight *weights; /* by parameter */
} KerasWeights;

/* The projections of attention, in Keras's order. */
static const struct {
    const char *ours, *theirs;
} projections[] = {
    {"/query/", "_query_dense/"},
    {"/key/", "_key_dense/"},
    {"/value/", "_value_dense/"},
    {"/attention_output/", "_output_dense/"},
};

/* Keras gives the heads an axis of their own. */
static Shape split_heads(Shape joined, int axis, int64_t heads)
{
    Shape shape = {joined.rank + 1};
    for (int i = 0; i < shape.rank; i++)
        shape.sizes[i] = joined.sizes[i - (i > axis)];
    shape.sizes[axis] = heads;
    shape.sizes[axis + 1] /= heads;
    return shape;
}

static void locate_projection(const KerasFile *file, const Parameter *parameter, Weight *weight)
{
    const int last = COUNT_OF(projections) - 1;
    int index = 0;
    while (index < last && !strstr(parameter->path, projections[index].ours))
        index++;
    const bool bias = text_equal(weight->name, "bias");
    int64_t heads = 1;
    tree_integer(entry_option(weight->origin->entry, "num_heads"), &heads);
    if (index < last || !bias)
        weight->shape = split_heads(weight->shape, index < last && !bias, heads);
    weight->order = 2 * index + bias;
    weight->part = projections[index].theirs;
    if (file->image &&
        !archive_has(&file->weights, keras_zipped_list(file, weight->origin->folder, weight->part)))
        weight->part++; /* Keras 3 drops the underscore */
}

static const char *cell_of(const Origin *origin, const Parameter *parameter)
{
    if (text_equal(origin->class_name, "Bidirectional"))
        return strstr(parameter->path, "/backward/") ? "backward_layer/cell/" : "forward_layer/cell/";
    return word_is_among(origin->class_name, RECURRENT_CLASSES) ? "cell/" : "";
}

static void locate_in_cudnn(const Origin *origin, Weight *weight)
{
    const char *name = entry_class(entry_option(origin->entry, "layer") ? entry_option(origin->entry, "layer")
                                                                        : origin->entry);
    if (!word_is_among(name, CUDNN_CLASSES))
        return;
    weight->cudnn_gates = text_equal(name, "CuDNNLSTM") ? 4 : 3;
    if (text_equal(weight->name, "bias")) /* the input's, then the state's */
        weight->shape = SHAPE(2 * shape_last(weight->shape));
}

static const char *name_in_keras(const KerasFile *file, const Origin *origin, const Parameter *parameter)
{
    const char *name = strrchr(parameter->path, '/') + 1;
    if (text_equal(origin->class_name, "Normalization"))
        return name + strlen("moving_");
    const bool depthwise = word_is_among(origin->class_name, "DepthwiseConv1D DepthwiseConv2D");
    return depthwise && text_equal(name, "kernel") && !keras_file_is_from_keras_3(file) ? "depthwise_kernel"
                                                                                        : name;
}

static Weight locate(const KerasModel *model, const Parameter *parameter)
{
    const Origin *origin = keras_find_origin(model, parameter->layer);
    Weight weight = {origin, name_in_keras(model->file, origin, parameter), cell_of(origin, parameter),
                     parameter->shape, .order = parameter->index};
    locate_in_cudnn(origin, &weight);
    if (text_equal(origin->class_name, "Attention"))
        weight.shape = (Shape){0};
    if (text_equal(origin->class_name, "MultiHeadAttention"))
        locate_projection(model->file, parameter, &weight);
    if (model->file->image) {
        weight.list = keras_zipped_list(model->file, origin->folder, weight.part);
    } else if (model->file->saved) {
        weight.stored = region_format(model->region, "%s%s%s", origin->folder, weight.part, weight.name);
    } else {
        weight.list = region_format(model->region, "model_weights/%s", origin->group);
        weight.late = origin->frozen || strstr(strrchr(parameter->path, '/'), "moving_");
    }
    return weight;
}

static int compare_places(const void *first, const void *second)
{
    const Weight *a = *(Weight *const *)first, *b = *(Weight *const *)second;
    const int layers = strcmp(a->origin->place, b->origin->place);
    return a->late != b->late ? a->late - b->late : layers ? layers : a->order - b->order;
}

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Both leave out Normalization's third weight, the count of examples that adapt() saw. */
static TextList zipped_names(const KerasFile *file, const Weight *first)
{
    const int64_t most = text_equal(first->origin->class_name, "Normalization") ? 2 : MOST_IN_A_LAYER + 1;
    TextList names = {0};
    for (int64_t index = 0; index < most; index++) {
        const char *path = region_format(file->region, "%s/%" PRId64, first->list, index);
        if (!archive_has(&file->weights, path))
            break;
        APPEND(file->region, names, last_name(path));
    }
    return names;
}

static TextList listed_names(const KerasFile *file, const Weight *first)
{
    const TextList all = keras_file_texts(file, first->list, "weight_names");
    TextList names = {0};
    for (int64_t i = 0; i < all.count; i++)
        if (!word_is_among(last_name(all.items[i]), "count count:0"))
            APPEND(file->region, names, all.items[i]);
    return names;
}

/* Gives each of the weights in one list, which are in the list's order, the name that it is stored under. */
static bool match_list(const KerasModel *model, WeightList list)
{
    const KerasFile *file = model->file;
    const TextList stored = (file->image ? zipped_names : listed_names)(file, list.items[0]);
    if (stored.count < list.count)
        return fail(model->error, STATUS_DATA, "%s lacks the weight '%s' of layer '%s'", file->path,
                    list.items[stored.count]->name, list.items[stored.count]->origin->name);
    if (stored.count > list.count)
        return fail(model->error, STATUS_DATA,
                    "%s has more weights for layer '%s' than the %" PRId64 " that its options call for",
                    file->path, list.items[0]->origin->name, list.count);
    for (int64_t i = 0; i < list.count; i++) {
        Weight *weight = list.items[i];
        weight->stored = stored.items[i];
        if (!file->image && !text_starts_with(last_name(weight->stored), weight->name))
            return fail(model->error, STATUS_DATA,
                        "%s has '%.200s' where the weight '%s' of layer '%s' belongs", file->path,
                        weight->stored, weight->name, weight->origin->name);
    }
    return true;
}

static bool read_stored(const KerasWeights *keras, const Parameter *parameter, void *out, bool *found,
                        Error *error)
{
    const Weight *weight = &keras->weights[parameter->index];
    if (keras->file->saved) {
        *found = saved_model_read(keras->file->saved, weight->stored, weight->shape, out, error);
        if (!*found)
            error_append(error, " (weight '%s' of layer '%s')", weight->name, parameter->layer);
        return *found;
    }
    Parameter renamed = *parameter;
    renamed.path = weight->stored;
    renamed.shape = weight->shape;
    return archive_read_parameter(&keras->file->weights, weight->list, &renamed, out, found, error);
}

/* Each gate's block of a kernel holds the values of its transpose, and an LSTM has two biases to add up. */
static void convert_from_cudnn(const Weight *weight, Shape ours, const float *stored, float *out)
{
    const int64_t columns = shape_last(ours), rows = shape_count(ours) / columns,
                  units = columns / weight->cudnn_gates;
    for (int64_t at = 0; at < rows * columns; at++) {
        const int64_t unit = at % units, gate = at % columns - unit, place = unit * rows + at / columns;
        out[at] = weight->shape.rank == 2 ? stored[place / units * columns + gate + place % units]
                  : rows == 1             ? stored[at] + stored[columns + at]
                                          : stored[at];
    }
}

static bool read_weight(WeightSource *self, const Parameter *parameter, void *out, bool *found, Error *error)
{
    const KerasWeights *keras = (KerasWeights *)self;
    const Weight *weight = &keras->weights[parameter->index];
    if (!out || !weight->cudnn_gates)
        return read_stored(keras, parameter, out, found, error);
    float *stored =
        allocate_large(shape_count(weight->shape) * (int64_t)sizeof *stored, "the weights", error);
    const bool read = stored && read_stored(keras, parameter, stored, found, error);
    if (read && *found)
        convert_from_cudnn(weight, parameter->shape, stored, out);
    free(stored);
    return read;
}

/* The weights of one list are consecutive among our parameters. */
static bool match_lists(const KerasModel *model, Weight *weights, int64_t count)
{
    for (int64_t first = 0; first < count;) {
        WeightList list = {0};
        for (int64_t i = first; i < count && text_equal(weights[i].list, weights[first].list); i++)
            APPEND(model->region, list, &weights[i]);
        assert(list.items);
        qsort((void *)list.items, (size_t)list.count, sizeof(Weight *), compare_places);
        TRY(match_list(model, list));
        first += list.count;
    }
    return true;
}

WeightSource *keras_weight_source(const KerasModel *model, const Graph *graph)
{
    const int64_t count = graph->parameters.count;
    Weight *weights = NEW_ARRAY(model->region, Weight, count);
    for (int64_t i = 0; i < count; i++)
        weights[i] = locate(model, graph->parameters.items[i]);
    if (!model->file->saved && !match_lists(model, weights, count))
        return NULL;
    KerasWeights *keras = NEW(model->region, KerasWeights);
    *keras = (KerasWeights){{read_weight}, model->file, weights};
    return &keras->source;
}
