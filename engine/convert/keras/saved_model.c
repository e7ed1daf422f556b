/* Follows the checkpoint's graph of objects to a layer's variables, whose keys alone do not tell whose they
 * are. */
#include "engine/convert/keras/saved_model.h"

#include <string.h>
#include <unistd.h>

#include "engine/config/json.h"
#include "engine/convert/keras/bundle.h"
#include "engine/convert/keras/tensorflow.pb-c.h"

static const char METADATA[] = "keras_metadata.pb", LAYER_PREFIX[] = "layer-";

typedef Tensorflow__ObjectGraph__Node Object;

typedef struct SavedObjects {
    Bundle bundle;
    const Tensorflow__ObjectGraph *graph;
    const char **names; /* by node: Keras's for a layer, else NULL */
} SavedObjects;

static bool has_file(Region *region, const char *folder, const char *name)
{
    return access(region_format(region, "%s/%s", folder, name), F_OK) == 0;
}

static bool check_kind(Region *region, const char *folder, Error *error)
{
    if (has_file(region, folder, METADATA))
        return true;
    if (!has_file(region, folder, "saved_model.pb"))
        return fail(error, STATUS_DATA, "%s is a folder, but no SavedModel: it has no saved_model.pb",
                    folder);
    return fail(error, STATUS_DATA,
                "%s is a SavedModel with no %s to describe its layers, as from Keras 3's export(), "
                "tf.saved_model.save() "
                "or TensorFlow before 2.5; in Keras, write the model with model.save(\"model.h5\")",
                folder, METADATA);
}

static bool is_node(const SavedObjects *objects, int32_t node)
{
    return node >= 0 && (size_t)node < objects->graph->n_nodes;
}

static bool read_graph(SavedObjects *objects, Error *error)
{
    Bytes packed;
    TRY(bundle_read_string(&objects->bundle, "_CHECKPOINTABLE_OBJECT_GRAPH", &packed, error));
    objects->graph = bundle_unpack(&objects->bundle, &tensorflow__object_graph__descriptor, packed);
    return (objects->graph && is_node(objects, 0)) ||
           fail(error, STATUS_DATA, "%s is damaged: its checkpoint's objects cannot be read",
                objects->bundle.folder);
}

static const char *read_name(Region *region, const char *json)
{
    Region scratch = {0};
    const char *name =
        tree_text(tree_get(json_parse(&scratch, json, strlen(json), METADATA, &(Error){0}), "name"));
    name = name ? region_text(region, name) : NULL;
    region_free(&scratch);
    return name;
}

static bool read_metadata(SavedModel *saved, Error *error)
{
    SavedObjects *objects = saved->objects;
    const Bundle *bundle = &objects->bundle;
    Bytes packed;
    TRY(bundle_read_file(bundle, METADATA, &packed, error));
    const Tensorflow__Metadata *metadata = bundle_unpack(bundle, &tensorflow__metadata__descriptor, packed);
    const char *root = NULL;
    objects->names = NEW_ARRAY(bundle->region, const char *, objects->graph->n_nodes);
    for (size_t i = 0; metadata && i < metadata->n_objects; i++) {
        const Tensorflow__Metadata__Object *object = metadata->objects[i];
        if (object->node == 0)
            root = object->json;
        else if (is_node(objects, object->node))
            objects->names[object->node] = read_name(bundle->region, object->json);
    }
    if (!root)
        return fail(error, STATUS_DATA, "%s is damaged: its %s describes no model", bundle->folder, METADATA);
    const char *path = region_format(bundle->region, "%s/%s", bundle->folder, METADATA);
    saved->description = json_parse(bundle->region, root, strlen(root), path, error);
    return saved->description != NULL;
}

bool saved_model_open(SavedModel *saved, Region *region, const char *folder, Error *error)
{
    *saved = (SavedModel){.objects = NEW(region, SavedObjects)};
    TRY(check_kind(region, folder, error));
    TRY(bundle_open(&saved->objects->bundle, region, folder, error));
    saved->bytes = saved->objects->bundle.bytes;
    TRY(read_graph(saved->objects, error));
    return read_metadata(saved, error);
}

static const Object *find_child(const SavedObjects *objects, const Object *parent, const char *name,
                                size_t length)
{
    for (size_t i = 0; i < parent->n_children; i++) {
        const Tensorflow__ObjectGraph__Child *child = parent->children[i];
        if (strncmp(child->name, name, length) == 0 && !child->name[length] && is_node(objects, child->node))
            return objects->graph->nodes[child->node];
    }
    return NULL;
}

static const Object *find_object(const SavedObjects *objects, const char *path)
{
    const Object *object = objects->graph->nodes[0];
    for (; object && *path; path += strspn(path, "/")) {
        const size_t length = strcspn(path, "/");
        object = find_child(objects, object, path, length);
        path += length;
    }
    return object;
}

const char *saved_model_find_layer(const SavedModel *saved, const char *path, const char *name)
{
    const SavedObjects *objects = saved->objects;
    const Object *model = find_object(objects, path);
    for (size_t i = 0; model && i < model->n_children; i++) {
        const Tensorflow__ObjectGraph__Child *child = model->children[i];
        if (text_starts_with(child->name, LAYER_PREFIX) && is_node(objects, child->node) &&
            text_equal(objects->names[child->node], name))
            return child->name;
    }
    return NULL;
}

bool saved_model_read(const SavedModel *saved, const char *path, Shape shape, void *out, Error *error)
{
    const Bundle *bundle = &saved->objects->bundle;
    const Object *variable = find_object(saved->objects, path);
    for (size_t i = 0; variable && i < variable->n_values; i++)
        if (text_equal(variable->values[i]->name, "VARIABLE_VALUE"))
            return bundle_read_floats(bundle, variable->values[i]->key, shape, out, error);
    return fail(error, STATUS_DATA, "%s is damaged: it has no variable '%.200s'", bundle->folder, path);
}
