/* Opens a checkpoint's safetensors, and reads each weight into the order of axes that our layers use. */
#include <stdlib.h>
#include <string.h>

#include "engine/convert/pretrained/family.h"
#include "engine/core/random.h"
#include "engine/losses/objective.h"
#include "engine/store/files.h"

enum { MAX_SHARDS = 256, TILE = 32 };

static bool list_shards(Region *region, HubModel *source, const char *index, TextList *paths, Error *error)
{
    const Tree *tree = checkpoint_parse_json(region, index, error), *map = tree_get(tree, "weight_map");
    TRY(tree);
    TextList names = {0};
    for (int64_t i = 0; i < tree_count(map); i++) {
        const char *name = tree_text(tree_item(map, i));
        if (texts_contain(names, name))
            continue;
        if (!name || strchr(name, '/') || names.count == MAX_SHARDS)
            return fail(error, STATUS_DATA, "%s must name at most %d shards, all in that folder", index,
                        MAX_SHARDS);
        APPEND(region, names, name);
        APPEND(region, *paths, hub_fetch(region, source, name, true, error));
        TRY(paths->items[paths->count - 1]);
    }
    return names.count > 0 || fail(error, STATUS_DATA, "%s has no 'weight_map'", index);
}

static bool fetch_files(Region *region, HubModel source, TextList *paths, Error *error)
{
    error->status = STATUS_OK;
    const char *path = hub_fetch(region, &source, "model.safetensors", false, error);
    if (path)
        APPEND(region, *paths, path);
    if (path || error->status != STATUS_OK)
        return path != NULL;
    const char *index = hub_fetch(region, &source, "model.safetensors.index.json", false, error);
    if (index || error->status != STATUS_OK)
        return index && list_shards(region, &source, index, paths, error);
    return fail(
        error, STATUS_DATA,
        "it has no model.safetensors. Pickled weights, such as pytorch_model.bin, can run code and are "
        "never read; load them in Python and call save_pretrained, which writes safetensors");
}

bool backbone_digest(Backbone *backbone, uint64_t *digest, Error *error)
{
    TextList paths = {0};
    for (int64_t i = 0; i < backbone->files.count; i++)
        APPEND(backbone->region, paths, backbone->files.items[i].path);
    TRY(fetch_files(backbone->region, backbone->source, &paths, error));
    *digest = 0;
    for (int64_t i = 0; i < paths.count; i++)
        *digest = random_mix(*digest, file_digest(paths.items[i]));
    return true;
}

/* Checkpoints that came from TensorFlow call a norm's weight gamma, and its bias beta. */
static const char *old_name(Region *region, const char *name)
{
    const char *norm = strstr(name, "LayerNorm.");
    if (!norm)
        return name;
    return region_format(region, "%.*sLayerNorm.%s", (int)(norm - name), name,
                         text_equal(norm, "LayerNorm.weight") ? "gamma" : "beta");
}

static bool has_shape(const StoredTensor *tensor, Shape wanted)
{
    const int extra = tensor->shape.rank - wanted.rank;
    bool fits = extra >= 0;
    for (int axis = 0; fits && axis < tensor->shape.rank; axis++) {
        const int64_t size = axis < extra ? 1 : wanted.sizes[axis - extra];
        fits = size == AUTO ? tensor->shape.sizes[axis] > 0 : tensor->shape.sizes[axis] == size;
    }
    return fits;
}

const StoredTensor *loading_find(Loading *loading, const char *name, Shape shape, Error *error)
{
    Region *region = &loading->region;
    const char *prefixed = region_format(region, "%s%s", loading->backbone->prefix, name);
    const char *names[] = {name, prefixed, old_name(region, name), old_name(region, prefixed)};
    const StoredTensor *tensor = NULL;
    for (int64_t i = 0; !tensor && i < COUNT_OF(names); i++)
        tensor = safetensors_find(&loading->set, names[i]);
    if (!tensor) {
        error_set(error, STATUS_DATA, "its weights lack '%s', which its config.json calls for", name);
        return NULL;
    }
    if (!has_shape(tensor, shape)) {
        error_set(error, STATUS_DATA, "%s: '%s' is %s, but its config.json calls for %s", tensor->path,
                  tensor->name, format_shape(tensor->shape).text, format_shape(shape).text);
        return NULL;
    }
    loading->used[tensor - loading->set.tensors.items] = true;
    return safetensors_read(tensor, NULL, error) ? tensor : NULL;
}

float *loading_read(const StoredTensor *tensor, Error *error)
{
    float *values = allocate_large(shape_count(tensor->shape) * (int64_t)sizeof *values, "a weight", error);
    if (values && safetensors_read(tensor, values, error))
        return values;
    free(values);
    return NULL;
}

/* From [outputs, inputs, taps] to [taps, inputs, outputs], some outputs at a time to stay in the cache. */
static void reverse_axes(const float *in, int64_t outputs, int64_t inputs, int64_t taps, float *out)
{
    for (int64_t first = 0; first < outputs; first += TILE)
        for (int64_t input = 0; input < inputs; input++)
            for (int64_t tap = 0; tap < taps; tap++)
                for (int64_t output = first; output < min64(first + TILE, outputs); output++)
                    out[(tap * inputs + input) * outputs + output] =
                        in[(output * inputs + input) * taps + tap];
}

static bool read_kernel(Loading *loading, const TensorUse *use, const Parameter *parameter, float *out,
                        Error *error)
{
    const Shape ours = parameter->shape;
    const int64_t outputs = shape_last(ours), inputs = ours.sizes[ours.rank - 2];
    const Shape theirs =
        ours.rank == 2 ? SHAPE(outputs, inputs) : SHAPE(outputs, inputs, ours.sizes[0], ours.sizes[1]);
    const StoredTensor *tensor = loading_find(loading, use->tensor, theirs, error);
    if (!tensor || !out)
        return tensor != NULL;
    float *values = loading_read(tensor, error);
    TRY(values);
    reverse_axes(values, outputs, inputs, shape_count(ours) / outputs / inputs, out);
    free(values);
    return true;
}

static bool read_parameter(Loading *loading, const TensorUse *use, void *block, Error *error)
{
    const Parameter *parameter = graph_find_parameter(loading->graph, use->parameter);
    assert(parameter);
    float *out = block ? (float *)((char *)block + parameter->offset) : NULL;
    if (use->read || parameter->in_product) {
        TRY((use->read ? use->read : read_kernel)(loading, use, parameter, out, error));
    } else {
        const StoredTensor *tensor = loading_find(loading, use->tensor, parameter->shape, error);
        TRY(tensor && safetensors_read(tensor, out, error));
    }
    return !out || all_finite(out, shape_count(parameter->shape)) ||
           fail(error, STATUS_DATA, "its weight '%s' holds NaN or infinity", use->tensor);
}

/* A head's tensors are expected to be left over. Others mean that the config tells only part of the network.
 */
static void warn_of_unused(const Loading *loading, Reporter *reporter)
{
    const Backbone *backbone = loading->backbone;
    for (int64_t i = 0; i < loading->set.tensors.count; i++) {
        const char *name = loading->set.tensors.items[i].name;
        name += text_starts_with(name, backbone->prefix) ? strlen(backbone->prefix) : 0;
        if (loading->used[i] || !text_starts_with(name, backbone->body) ||
            strstr(name, "num_batches_tracked"))
            continue;
        report_warning(reporter,
                       "pretrained '%s' has no use for the weight '%.200s' of %s, so its features may not be "
                       "those that it was trained to give; check its config.json",
                       backbone->layer, name, backbone->source.name);
        return;
    }
}

static bool load(Loading *loading, void *block, Reporter *reporter, Error *error)
{
    const Backbone *backbone = loading->backbone;
    HubModel source = backbone->source;
    source.reporter = reporter;
    TextList paths = {0};
    TRY(fetch_files(&loading->region, source, &paths, error));
    for (int64_t i = 0; i < paths.count; i++)
        TRY(safetensors_add_file(&loading->set, paths.items[i], error));
    loading->used = NEW_ARRAY(&loading->region, bool, loading->set.tensors.count);
    for (int64_t i = 0; i < backbone->uses.count; i++)
        TRY(read_parameter(loading, &backbone->uses.items[i], block, error));
    warn_of_unused(loading, reporter);
    return true;
}

bool backbone_read_weights(const Backbone *backbone, const Graph *graph, void *block, Reporter *reporter,
                           Error *error)
{
    Loading loading = {backbone, graph};
    const bool loaded = load(&loading, block, reporter, error);
    safetensors_close(&loading.set);
    region_free(&loading.region);
    return loaded;
}
