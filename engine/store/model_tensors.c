/* Writes a model's weights as safetensors, and reads them from there by the same names. */
#include "engine/store/model_tensors.h"

#include <fnmatch.h>
#include <string.h>

#include "engine/config/json.h"

/* Python reads longer headers, but our own reader does not. */
enum { LONGEST_HEADER = (16 << 20) - 8, HEADER_ALIGNMENT = 8 };

/* Wider types come first, so that every tensor is aligned though none may leave a gap. */
static const struct {
    ElementType type;
    const char *name;
} stored_types[] = {{TYPE_F32, "F32"}, {TYPE_I8, "I8"}};

typedef struct {
    const void *values;
    int64_t bytes;
} Piece;

typedef struct {
    Region region;
    Tree *header;
    LIST(Piece) pieces;
    int64_t bytes;
} Layout;

bool model_tensors_named(const char *path)
{
    return fnmatch("*.safetensors", path, FNM_CASEFOLD) == 0;
}

/* The name beside a member's weights: "members/2/weights" gives "members/2/NAME". */
static const char *member_name(Region *region, const ModelFile *member, const char *name)
{
    const char *group = member->weights_group, *slash = strrchr(group, '/');
    return region_format(region, "%.*s%s", slash ? (int)(slash + 1 - group) : 0, group, name);
}

static const char *metadata_key(Region *region, const char *entry)
{
    return region_format(region, "trainer/%s", entry);
}

static Tree *list_of(Region *region, const int64_t *values, int count)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (int i = 0; i < count; i++)
        tree_append(region, list, tree_new_integer(region, values[i]));
    return list;
}

static void add_tensors(Layout *layout, const ModelFile *file, const StoredMember *member, int64_t type)
{
    Region *region = &layout->region;
    const Graph *graph = &member->model->graph;
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        if (parameter->type != stored_types[type].type)
            continue;
        const int64_t bytes = parameter_bytes(parameter), span[] = {layout->bytes, layout->bytes + bytes};
        Tree *entry = tree_append(region, layout->header, tree_new(region, TREE_MAP));
        entry->key = member_name(region, file, parameter->path);
        tree_set(region, entry, "dtype", tree_new_text(region, stored_types[type].name));
        tree_set(region, entry, "shape", list_of(region, parameter->shape.sizes, parameter->shape.rank));
        tree_set(region, entry, "data_offsets", list_of(region, span, 2));
        APPEND(region, layout->pieces, (Piece){(const char *)member->weights + parameter->offset, bytes});
        layout->bytes += bytes;
    }
}

/* The format's metadata are strings, so each is JSON within JSON. */
static bool add_descriptions(Layout *layout, const ModelFile *file, Error *error)
{
    Region *region = &layout->region;
    Tree *metadata = tree_set(region, layout->header, "__metadata__", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < file->members.count; i++) {
        const char *entry = member_name(region, model_file_member(file, i), "model");
        const Tree *description = archive_read_tree(&file->archive, entry, region, error);
        TRY(description);
        Text json = {0};
        json_write(description, JSON_LOSSLESS, &json);
        tree_set(region, metadata, metadata_key(region, entry), tree_new_text(region, text_string(&json)));
        text_free(&json);
    }
    return true;
}

static void spell_header(const Layout *layout, const char *path, Reporter *reporter, Text *header)
{
    json_write(layout->header, JSON_LOSSLESS, header);
    if (header->length > LONGEST_HEADER) {
        report_warning(reporter,
                       "%s holds only weights, since the preprocessing is beyond the 16 MiB of its header",
                       path);
        tree_remove(layout->header, "__metadata__");
        text_clear(header);
        json_write(layout->header, JSON_LOSSLESS, header);
    }
    while (header->length % HEADER_ALIGNMENT)
        text_append(header, " ");
}

static bool write_file(const char *path, const Text *header, const Layout *layout, Error *error)
{
    AtomicFile file;
    const uint64_t length = header->length;
    TRY(atomic_file_begin(&file, path, error));
    bool written = atomic_file_write(&file, &length, sizeof length, error) &&
                   atomic_file_write(&file, header->bytes, header->length, error);
    for (int64_t i = 0; written && i < layout->pieces.count; i++)
        written = atomic_file_write(&file, layout->pieces.items[i].values,
                                    (size_t)layout->pieces.items[i].bytes, error);
    written = written && atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return written;
}

bool model_tensors_write(const char *path, const ModelFile *file, StoredMembers members, Reporter *reporter,
                         Error *error)
{
    Layout layout = {0};
    layout.header = tree_new(&layout.region, TREE_MAP);
    for (int64_t type = 0; type < COUNT_OF(stored_types); type++)
        for (int64_t i = 0; i < members.count; i++)
            add_tensors(&layout, model_file_member(file, i), &members.items[i], type);
    Text header = {0};
    bool written = add_descriptions(&layout, file, error);
    if (written) {
        spell_header(&layout, path, reporter, &header);
        written = write_file(path, &header, &layout, error);
    }
    text_free(&header);
    region_free(&layout.region);
    return written;
}

static const char *stored_json(const Safetensors *set, const char *entry)
{
    Region scratch = {0};
    const char *json = tree_text(tree_get(set->metadata, metadata_key(&scratch, entry)));
    region_free(&scratch);
    return json;
}

bool model_tensors_has_tree(const Safetensors *set, const char *entry)
{
    return stored_json(set, entry);
}

Tree *model_tensors_read_tree(const ModelFile *file, const char *entry, Region *region, Error *error)
{
    const char *json = stored_json(file->first->tensors, entry);
    if (!json)
        error_set(error, STATUS_DATA, "%s is damaged: its metadata lack trainer/%s", file->path, entry);
    return json ? json_parse(region, json, strlen(json), file->path, error) : NULL;
}

static void say_lacking(const ModelFile *file, const char *name, Error *error)
{
    const Safetensors *set = file->first->tensors;
    error_set(error, STATUS_DATA, "%s has no tensor '%s'", file->path, name);
    if (set->tensors.count > 0 && !strchr(set->tensors.items[0].name, '/'))
        error_append(
            error,
            ", but such as '%.100s'; training.init takes LAYER/NAME in Keras's shapes, and a published "
            "checkpoint goes in a 'pretrained' layer",
            set->tensors.items[0].name);
}

bool model_tensors_read_parameter(const ModelFile *file, const Parameter *parameter, void *out, bool *found,
                                  Error *error)
{
    Region scratch = {0};
    const char *name = member_name(&scratch, file, parameter->path);
    const StoredTensor *tensor = safetensors_find(file->first->tensors, name);
    *found = tensor && shape_equal(tensor->shape, parameter->shape);
    if (!tensor)
        say_lacking(file, name, error);
    else if (!*found)
        error_set(error, STATUS_DATA, "%s: tensor '%s' has shape %s, but layer '%s' needs %s", file->path,
                  name, format_shape(tensor->shape).text, parameter->layer,
                  format_shape(parameter->shape).text);
    region_free(&scratch);
    assert(parameter->type == TYPE_F32); /* only training reads such a file */
    return !*found || safetensors_read(tensor, out, error);
}
