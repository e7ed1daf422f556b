/* Writes and opens model files. docs/model-file.md gives the format. */
#include "engine/store/model_file.h"

#include <stdlib.h>

#include "engine/graph/weight_source.h"
#include "engine/store/model_tensors.h"
#include "engine/store/schema.h"

static const char WEIGHTS[] = "weights", DESCRIPTION[] = "model", BACKGROUND[] = "background";
static const char PROFILE[] = "profile"; /* not in the description, where older releases would refuse it */

/* The tree at /model. */
typedef struct {
    ChoiceList layers;
    const Tree *schema, *quantization;
    const char *fingerprint;
    int64_t members;
    ModelNotes notes;
} Description;

static const Option note_options[] = {
    OPTION(ModelNotes, training, TREE, "the training section"),
    OPTION(ModelNotes, data, TREE, "the data section"),
    NAMED_OPTION("preprocessing", ModelNotes, fitted, TREE, "the fitted encoders"),
    NAMED_OPTION("columns", ModelNotes, description, TREE, "the columns as understood"),
    OPTION(ModelNotes, metrics, TREE, "its scores"),
    OPTION(ModelNotes, origin, TREE, "how it was made"),
    {0},
};

static const Option description_options[] = {
    OPTION(Description, layers, KINDS, "the model section", .required = true, .kinds = layer_kinds,
           .item = "layer"),
    OPTION(Description, schema, TREE, "the inputs and targets", .required = true),
    OPTION(Description, quantization, TREE, "the input ranges of int8 weights"),
    OPTION(Description, fingerprint, TEXT, "of the data", .fallback = "0"),
    OPTION(Description, members, INTEGER, "in the file, if several", .max = MAX_FOLDS,
           .omit_when_default = true),
    INCLUDE_OPTIONS(Description, notes, note_options),
    {0},
};

ModelNotes model_notes_of(const Dataset *dataset)
{
    return (ModelNotes){.data = dataset->settings,
                        .fitted = dataset->fitted,
                        .description = dataset->description,
                        .profile = dataset->profile,
                        .fingerprint = dataset->fingerprint};
}

static Tree *write_tuned_schema(Region *region, const Model *model)
{
    Schema tuned = *model->schema;
    tuned.fields.items = region_copy(region, tuned.fields.items, (size_t)tuned.fields.count * sizeof(Field));
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        tuned.fields.items[objective->field].threshold = objective->threshold;
        tuned.fields.items[objective->field].widening = objective->widening;
    }
    return schema_to_tree(region, &tuned);
}

static Tree *describe(Region *region, const Model *model, const ModelNotes *notes, int64_t members)
{
    Description description = {.members = members > 1 ? members : 0,
                               .schema = write_tuned_schema(region, model),
                               .quantization = model->model_spec.quantization,
                               .fingerprint = region_format(region, "%016" PRIx64, notes->fingerprint),
                               .notes = *notes};
    Tree *tree = options_write(region, description_options, &description);
    tree_set(region, tree, "layers", model_write_layers(region, model));
    return tree;
}

static const char *member_entry(Region *region, int64_t index, const char *name)
{
    return index == 0 ? name : region_format(region, "members/%" PRId64 "/%s", index + 1, name);
}

bool model_file_write_members(const char *path, StoredMembers members, Error *error)
{
    ArchiveWriter writer;
    TRY(archive_create(&writer, path, members.count > 1 ? FORMAT_WITH_MEMBERS : FORMAT_FIRST, error));
    for (int64_t i = 0; i < members.count; i++) {
        const StoredMember *member = &members.items[i];
        const Graph *graph = &member->model->graph;
        const ModelNotes notes = i == 0 ? member->notes : (ModelNotes){.fitted = member->notes.fitted};
        Region region = {0};
        archive_put_tree(&writer, member_entry(&region, i, DESCRIPTION),
                         describe(&region, member->model, &notes, i == 0 ? members.count : 0));
        archive_put_block(&writer, member_entry(&region, i, WEIGHTS), graph, member->weights,
                          graph->weight_bytes);
        if (notes.profile)
            archive_put_tree(&writer, PROFILE, notes.profile);
        if (member->notes.background_bytes > 0)
            archive_put_bytes(&writer, member_entry(&region, i, BACKGROUND), member->notes.background,
                              member->notes.background_bytes);
        region_free(&region);
    }
    return archive_commit(&writer, error);
}

bool model_file_write(const char *path, const Model *model, const void *weights, const ModelNotes *notes,
                      Error *error)
{
    return model_file_write_members(path, (StoredMembers){&(StoredMember){model, weights, *notes}, 1}, error);
}

static ObjectiveOptions objective_options_in(const Tree *training)
{
    ObjectiveOptions objective_options = {0};
    for (const Option *option = objective_option_table; option->name; option++) {
        const Tree *value = tree_get(training, option->name);
        *(const Tree **)((char *)&objective_options + option->offset) =
            tree_is(value, TREE_NULL) ? NULL : value;
    }
    return objective_options;
}

/* Into the first member's region. */
static bool read_description(ModelFile *first, int64_t index, Description *description, Error *error)
{
    Region *region = &first->region;
    ModelFile *file = first->members.items[index];
    const char *entry = member_entry(region, index, DESCRIPTION);
    const Tree *tree = first->tensors ? model_tensors_read_tree(file, entry, region, error)
                                      : archive_read_tree(&file->archive, entry, region, error);
    *description = (Description){0};
    if (!tree || !options_read(region, description_options, tree, "the model", description, error) ||
        !schema_from_tree(region, description->schema, &file->schema, error))
        return archive_blame(error);
    file->notes = description->notes;
    file->notes.fingerprint = strtoull(description->fingerprint, NULL, 16);
    file->model_spec = (ModelSpec){.layers = description->layers,
                                   .schema = &file->schema,
                                   .objective_options = objective_options_in(file->notes.training),
                                   .quantization = description->quantization};
    return objective_options_check(&file->model_spec.objective_options, error) || archive_blame(error);
}

static bool read_members(ModelFile *file, Error *error)
{
    Description description;
    TRY(read_description(file, 0, &description, error));
    if (!file->tensors && archive_has(&file->archive, PROFILE))
        TRY(file->notes.profile = archive_read_tree(&file->archive, PROFILE, &file->region, error));
    for (int64_t i = 1, count = description.members; i < count; i++) {
        ModelFile *member = NEW(&file->region, ModelFile);
        *member = (ModelFile){.path = file->path,
                              .archive = file->archive,
                              .first = file,
                              .weights_group = member_entry(&file->region, i, WEIGHTS),
                              .background_entry = member_entry(&file->region, i, BACKGROUND)};
        APPEND(&file->region, file->members, member);
        TRY(read_description(file, i, &description, error));
    }
    return true;
}

static bool read_contents(ModelFile *file, bool may_be_bare, Error *error)
{
    if (may_be_bare && model_tensors_named(file->path)) {
        file->tensors = NEW(&file->region, Safetensors);
        TRY(safetensors_add_file(file->tensors, file->path, error));
        file->bare = !model_tensors_has_tree(file->tensors, DESCRIPTION);
        return file->bare || read_members(file, error);
    }
    TRY(archive_open(&file->archive, file->path, error));
    file->bare = file->archive.foreign || !archive_has(&file->archive, DESCRIPTION);
    if (!file->bare)
        return read_members(file, error);
    if (may_be_bare)
        return archive_has(&file->archive, WEIGHTS) ||
               fail(error, STATUS_DATA, "%s has no /weights; for a Keras model, use 'trainer import' first",
                    file->path);
    return fail(error, STATUS_DATA, "%s is not a model file: %s", file->path,
                file->archive.foreign
                    ? "it has no format_version; for a Keras model, use 'trainer import' first"
                    : "it has no /model; a run's model is best.h5, not checkpoint.h5");
}

DataRequest model_file_data_request(const ModelFile *file, const Tree *settings, const Tree *source)
{
    if (source)
        return (DataRequest){DATA_SCORE, settings, .source = source};
    const int members = (int)file->members.count;
    if (!model_file_is_windowed(file))
        return (DataRequest){DATA_TRAIN, settings, .folds = members > 1 ? members : 0};
    const bool has_fold = members > 1 || tree_get(file->notes.training, "folds");
    return (DataRequest){DATA_TRAIN, settings, .folds = has_fold, .refits = members - 1};
}

static ModelFile *open_file(const char *path, bool may_be_bare, Error *error)
{
    ModelFile *file = allocate(sizeof *file);
    file->path = region_text(&file->region, path);
    file->first = file;
    file->weights_group = WEIGHTS;
    file->background_entry = BACKGROUND;
    APPEND(&file->region, file->members, file);
    if (read_contents(file, may_be_bare, error))
        return file;
    model_file_close(file);
    return NULL;
}

ModelFile *model_file_open(const char *path, Error *error)
{
    return open_file(path, false, error);
}

ModelFile *model_file_open_weights(const char *path, Error *error)
{
    return open_file(path, true, error);
}

void model_file_close(ModelFile *file)
{
    if (!file)
        return;
    if (file->tensors)
        safetensors_close(file->tensors);
    archive_close(&file->archive);
    region_free(&file->region);
    free(file);
}

static void restore_tuning(const ModelFile *file, Model *model)
{
    for (int64_t i = 0; i < model->objectives.count; i++) {
        Objective *objective = &model->objectives.items[i];
        if (objective->field >= file->schema.fields.count)
            continue;
        const Field *stored = &file->schema.fields.items[objective->field];
        objective->threshold = stored->threshold;
        objective->widening =
            stored->widening.count == objective->levels.count ? stored->widening : (NumberList){0};
    }
}

Model *model_file_build(const ModelFile *file, const Schema *schema, Error *error)
{
    ModelSpec model_spec = file->model_spec;
    model_spec.schema = schema ? schema : &file->schema;
    model_spec.objective_options = file->first->model_spec.objective_options;
    Model *model = model_build(&model_spec, error);
    if (!model || !model_file_read_weights(file, model, NULL, error)) {
        archive_blame(error);
        model_free(model);
        return NULL;
    }
    restore_tuning(file, model);
    return model;
}

typedef struct {
    WeightSource source;
    const ModelFile *file;
} StoredWeights;

static bool read_stored(WeightSource *self, const Parameter *parameter, void *out, bool *found, Error *error)
{
    const ModelFile *file = ((StoredWeights *)self)->file;
    if (file->first->tensors)
        return model_tensors_read_parameter(file, parameter, out, found, error);
    return archive_read_parameter(&file->archive, file->weights_group, parameter, out, found, error);
}

bool model_file_read_weights(const ModelFile *file, const Model *model, void *weights, Error *error)
{
    StoredWeights stored = {{read_stored}, file};
    return weights_read_all(&stored.source, &model->graph, weights, error);
}

bool model_file_read_some_weights(const ModelFile *file, const Model *model, void *weights, Region *region,
                                  TextList *skipped, Error *error)
{
    StoredWeights stored = {{read_stored}, file};
    return weights_read_some(&stored.source, &model->graph, weights, region, skipped, error);
}

bool model_file_read_background(const ModelFile *file, Region *region, ModelNotes *notes, Error *error)
{
    if (!archive_has(&file->archive, file->background_entry))
        return true;
    void *bytes = archive_read_bytes(&file->archive, file->background_entry, &notes->background_bytes, error);
    TRY(bytes);
    notes->background = region_copy(region, bytes, (size_t)notes->background_bytes);
    free(bytes);
    return true;
}
