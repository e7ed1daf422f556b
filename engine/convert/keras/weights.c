/*
 * Finds each of our parameters in a Keras file. Ours have Keras's shapes and come in its order, so a weight
 * is known by its place: among its layer's in a .keras file, and among its outermost layer's in an .h5 file.
 */
#include <string.h>

#include "engine/convert/keras/translation.h"

enum { MOST_IN_A_LAYER = 4 };

typedef struct {
    const Origin *origin;
    const char *name;   /* kernel, bias and so on */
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

static const char *zipped_list(Region *region, const Origin *origin, const Parameter *parameter)
{
    const bool both_ways = text_equal(origin->class_name, "Bidirectional");
    const bool has_cell =
        both_ways || text_equal(origin->class_name, "LSTM") || text_equal(origin->class_name, "GRU");
    const char *direction = !both_ways                              ? ""
                            : strstr(parameter->path, "/backward/") ? "backward_layer/"
                                                                    : "forward_layer/";
    return region_format(region, "%s%s%svars", origin->folder, direction, has_cell ? "cell/" : "");
}

static Weight locate(const KerasModel *model, const Parameter *parameter)
{
    Weight weight = {model->origins.items, strrchr(parameter->path, '/') + 1};
    while (!text_equal(weight.origin->name, parameter->layer))
        weight.origin++;
    if (model->file->image) {
        weight.list = zipped_list(model->region, weight.origin, parameter);
    } else {
        weight.list = region_format(model->region, "model_weights/%s", weight.origin->group);
        weight.late = weight.origin->frozen || strstr(weight.name, "moving_");
    }
    return weight;
}

static TextList stored_names(const KerasFile *file, const char *list)
{
    TextList names = file->image ? (TextList){0} : keras_file_texts(file, list, "weight_names");
    for (int64_t index = 0; file->image; index++) {
        const char *path = region_format(file->region, "%s/%" PRId64, list, index);
        if (index > MOST_IN_A_LAYER || !archive_has(&file->weights, path))
            break;
        APPEND(file->region, names, strrchr(path, '/') + 1);
    }
    return names;
}

/* Gives each of the weights in one list, which are in the list's order, the name that it is stored under. */
static bool match_list(const KerasModel *model, WeightList list)
{
    const KerasFile *file = model->file;
    assert(list.items);
    const TextList stored = stored_names(file, list.items[0]->list);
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
        const char *slash = strrchr(weight->stored, '/'), *name = slash ? slash + 1 : weight->stored;
        if (!file->image && strncmp(name, weight->name, strlen(weight->name)) != 0)
            return fail(model->error, STATUS_DATA,
                        "%s has '%.200s' where the weight '%s' of layer '%s' belongs", file->path,
                        weight->stored, weight->name, weight->origin->name);
    }
    return true;
}

static bool read_weight(WeightSource *self, const Parameter *parameter, void *out, bool *found, Error *error)
{
    const KerasWeights *keras = (KerasWeights *)self;
    const Weight *weight = &keras->weights[parameter->index];
    Parameter renamed = *parameter;
    renamed.path = weight->stored;
    return archive_read_parameter(&keras->file->weights, weight->list, &renamed, out, found, error);
}

WeightSource *keras_weight_source(const KerasModel *model, const Graph *graph)
{
    const int64_t count = graph->parameters.count;
    Weight *weights = NEW_ARRAY(model->region, Weight, count);
    for (int64_t i = 0; i < count; i++)
        weights[i] = locate(model, graph->parameters.items[i]);

    /* The weights of one list are consecutive among our parameters. */
    for (int64_t first = 0; first < count;) {
        WeightList list = {0};
        for (int late = 0; late < 2; late++)
            for (int64_t i = first; i < count && text_equal(weights[i].list, weights[first].list); i++)
                if (weights[i].late == late)
                    APPEND(model->region, list, &weights[i]);
        if (!match_list(model, list))
            return NULL;
        first += list.count;
    }
    KerasWeights *keras = NEW(model->region, KerasWeights);
    *keras = (KerasWeights){{read_weight}, model->file, weights};
    return &keras->source;
}
