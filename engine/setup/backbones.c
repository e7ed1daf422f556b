/* Opens the checkpoint of each pretrained layer, and follows that layer back to the input that it encodes. */
#include "engine/setup/backbones.h"

#include <string.h>

#include "engine/base/folder.h"
#include "engine/base/tree_lookup.h"
#include "engine/config/json.h"
#include "engine/convert/pretrained/family.h"
#include "engine/layers/pretrained.h"
#include "engine/record/output_folder.h"
#include "engine/setup/input_paths.h"
#include "engine/store/atomic_file.h"
#include "engine/store/files.h"

static const char ORIGIN_FILE[] = "origin.json";

typedef struct OpenBackbone {
    Backbone backbone;
    PretrainedLayer *layer;
    HubModel copies; /* has no name unless a resumed run's are used */
    Tree *origin;    /* the layer's model and revision as asked for, and its commit or digest */
} OpenBackbone;

static bool blame(const Backbone *backbone, Error *error)
{
    const int status = error->status;
    if (status < STATUS_SIGNAL)
        error_set_at(error, backbone->place, "pretrained '%s' cannot use %.300s: %s", backbone->layer,
                     backbone->source.name, error->message);
    error->status = status;
    return false;
}

static const char *absolute_path(Region *region, const Tree *written)
{
    static const Option as_path[] = {{"path", OPTION_PATH}, {0}};
    const char *path = tree_path(region, written);
    return tree_text(tree_get(options_write(region, as_path, &path), "path"));
}

/* A folder, which is relative to its config, wins over a name on the hub. */
static const char *locate(Region *region, const Tree *model)
{
    const char *path = absolute_path(region, model);
    return folder_exists(path) || strchr("./~", model->text[0]) ? path : model->text;
}

/* Of a name that `locate` gave. */
static HubModel source_at(const char *name, const char *revision, Reporter *reporter)
{
    return (HubModel){name, revision, reporter, .on_hub = *name != '/'};
}

static bool has_own_folder(const Backbone *backbone)
{
    return !backbone->source.on_hub && folder_exists(backbone->source.name);
}

static const char *copies_folder(Region *region, const char *run, const char *layer)
{
    return path_in(region, run, region_format(region, BACKBONE_FOLDER "%s", layer));
}

static void set_text(Region *region, Tree *map, const char *key, const char *text)
{
    if (text)
        tree_set(region, map, key, tree_new_text(region, text));
}

/* A folder that is still there speaks for itself, since it may have been changed. */
static void use_copies_if_kept(OpenBackbone *open, const Tree *model, const char *run)
{
    Backbone *backbone = &open->backbone;
    Region *region = backbone->region;
    if (!run || has_own_folder(backbone))
        return;
    const char *folder = copies_folder(region, run, backbone->layer), *asked = open->layer->revision;
    const Tree *origin = checkpoint_parse_json(region, path_in(region, folder, ORIGIN_FILE), &(Error){0});
    const char *kept = tree_text_at(origin, "model", NULL), *commit = tree_text_at(origin, "commit", NULL);
    if ((!text_equal(kept, model->text) && !text_equal(kept, absolute_path(region, model))) ||
        (!text_equal(tree_text_at(origin, "revision", NULL), asked) && !text_equal(commit, asked)))
        return;
    open->copies.name = folder;
    open->layer->digest = tree_text_at(origin, "digest", NULL);
    backbone->description = &open->copies;
    backbone->source = source_at(kept, commit, NULL);
}

static bool complete_layer(OpenBackbone *open, Error *error)
{
    Backbone *backbone = &open->backbone;
    PretrainedLayer *layer = open->layer;
    Region *region = backbone->region;
    TRY(backbone_describe(backbone, error));
    if (backbone->source.commit) {
        backbone->source.revision = backbone->source.commit;
    } else if (!open->copies.name) {
        uint64_t digest;
        TRY(backbone_digest(backbone, &digest, error));
        layer->digest = region_format(region, "%016" PRIx64, digest);
    }
    open->origin = tree_new(region, TREE_MAP);
    set_text(region, open->origin, "model", backbone->source.name);
    set_text(region, open->origin, "revision", layer->revision);
    set_text(region, open->origin, "commit", backbone->source.revision);
    set_text(region, open->origin, "digest", layer->digest);

    layer->model = backbone->source.name;
    layer->revision = backbone->source.revision;
    layer->class_token = backbone->class_token;
    for (int64_t i = 0; i < tree_count(backbone->layers); i++) {
        Choice nested;
        TRY(choice_read(region, layer_kinds, tree_item(backbone->layers, i), "layer", &nested, error));
        APPEND(region, layer->layers, nested);
    }
    return true;
}

static void supply_encoder(Backbones *backbones, const Backbone *backbone, InputPath path)
{
    Region *region = backbone->region;
    if (path.transformed)
        return;
    Tree *encoder = tree_copy(region, backbone->encoder);
    if (path.framed && backbone->channels > 0)
        set_text(region, encoder, "type", "frames");
    if (path.scaled) {
        tree_remove(encoder, "divide");
        tree_remove(encoder, "subtract");
    }
    EncoderHint hint = {path.input, backbone->layer, backbone->place, encoder, backbone->encoder_obstacle};
    for (int64_t i = 0; i < backbones->encoders.count; i++) {
        const EncoderHint *other = &backbones->encoders.items[i];
        if ((!other->input || !hint.input || text_equal(other->input, hint.input)) &&
            !tree_equal(other->encoder, encoder))
            hint.obstacle = region_format(
                region, "'%s' encodes it otherwise, so give each a column of its own, with 'from'",
                other->layer);
    }
    APPEND(region, backbones->encoders, hint);
}

static bool open_backbone(Region *region, Backbones *backbones, const PlacedLayer *placed, const char *run,
                          Reporter *reporter, Error *error)
{
    const Choice *choice = placed->choice;
    const Tree *model = tree_get(choice->written, "model");
    OpenBackbone *open = NEW(region, OpenBackbone);
    PretrainedLayer *layer = open->layer = choice->spec;
    Backbone *backbone = &open->backbone;
    *backbone = (Backbone){region, layer->common.name, choice->place,
                           .source = source_at(locate(region, model), layer->revision, reporter),
                           .description = &backbone->source};
    if (placed->repeated)
        return fail_at(error, choice->place, "pretrained '%s' cannot stand in a block that repeats",
                       backbone->layer);
    if (layer->revision && has_own_folder(backbone))
        return fail_at(error, option_place(choice->written, "revision"),
                       "'revision' is for a name on the hub, but %s is a folder", backbone->source.name);
    layer->layers = (ChoiceList){0};
    layer->digest = NULL;
    use_copies_if_kept(open, model, run);
    if (!complete_layer(open, error))
        return blame(backbone, error);
    supply_encoder(backbones, backbone, placed->path);
    APPEND(region, backbones->all, open);
    return true;
}

/* A layer that shares another's weights has none of its own. */
static bool read_weights(const OpenBackbone *open, const Graph *graph, void *block, Reporter *reporter,
                         Error *error)
{
    const Backbone *backbone = &open->backbone;
    return !graph_find_parameter(graph, backbone->uses.items[0].parameter) ||
           backbone_read_weights(backbone, graph, block, reporter, error) || blame(backbone, error);
}

static bool start_weights(const WeightStarter *self, const Graph *graph, void *block, Error *error)
{
    const Backbones *backbones = (const Backbones *)self;
    for (int64_t i = 0; i < backbones->all.count; i++)
        TRY(read_weights(backbones->all.items[i], graph, block, NULL, error));
    return true;
}

/* If the model that training starts from has this very layer, all is taken from there, its commit included.
 */
static bool take_from_init(Region *region, const Choice *choice, PlacedLayers init)
{
    PretrainedLayer *layer = choice->spec;
    const char *path = absolute_path(region, tree_get(choice->written, "model"));
    for (int64_t i = 0; i < init.count; i++) {
        const PretrainedLayer *stored = layer_as_pretrained(init.items[i].choice);
        if (!stored || !text_equal(stored->common.name, layer->common.name) ||
            !(text_equal(stored->model, layer->model) || text_equal(stored->model, path)) ||
            (layer->revision && !text_equal(stored->revision, layer->revision)))
            continue;
        PretrainedLayer taken = *stored;
        taken.common = layer->common;
        taken.output = layer->output;
        *layer = taken;
        return true;
    }
    return false;
}

static bool is_same_checkpoint(const PretrainedLayer *a, const PretrainedLayer *b)
{
    return a->digest ? text_equal(a->digest, b->digest)
                     : text_equal(a->model, b->model) && text_equal(a->revision, b->revision);
}

/* Equal shapes would let one checkpoint's weights run under another's encoder, and under its name. */
static bool check_sharing(PlacedLayers placed, int64_t index, Error *error)
{
    const Choice *choice = placed.items[index].choice;
    const PretrainedLayer *layer = layer_as_pretrained(choice);
    for (int64_t i = 0; layer && i < index; i++) {
        const PretrainedLayer *owner = layer_as_pretrained(placed.items[i].choice);
        if (owner && text_equal(owner->common.name, layer->common.shares) &&
            !is_same_checkpoint(owner, layer))
            return fail_at(
                error, option_place(choice->written, "shares"),
                "pretrained '%s' cannot share '%s', which is another checkpoint; give both the same "
                "'model' and 'revision'",
                layer->common.name, owner->common.name);
    }
    return true;
}

Backbones *backbones_open(Region *region, ChoiceList layers, ChoiceList init, const char *resumed_run,
                          Reporter *reporter, Error *error)
{
    Backbones *backbones = NEW(region, Backbones);
    backbones->starter.start = start_weights;
    if (!layers_name(region, layers, &backbones->layers, error))
        return NULL;
    const PlacedLayers placed = layers_place(region, backbones->layers), stored = layers_place(region, init);
    for (int64_t i = 0; i < placed.count; i++)
        if (layer_as_pretrained(placed.items[i].choice) &&
            !take_from_init(region, placed.items[i].choice, stored) &&
            !open_backbone(region, backbones, &placed.items[i], resumed_run, reporter, error))
            return NULL;
    for (int64_t i = 0; i < placed.count; i++)
        if (!check_sharing(placed, i, error))
            return NULL;
    return backbones;
}

static bool check_input(const Backbone *backbone, const Graph *graph, Reporter *reporter, Error *error)
{
    const Layer *first = graph_find_layer(graph, backbone->layer) + 1;
    const Value *in = first->output->producer->inputs.items[0];
    if (backbone->channels > 0 && shape_last(in->shape) != backbone->channels)
        return fail_at(error, backbone->place,
                       "pretrained '%s' needs [height, width, %" PRId64
                       "], but gets %s; an image column takes "
                       "'channels: %" PRId64 "', and an array must have its channels last",
                       backbone->layer, backbone->channels, format_shape(in->shape).text, backbone->channels);
    if (backbone->guessed_encoder)
        report_note(reporter,
                    "%s has no preprocessor_config.json; images get the usual size and normalisation of its "
                    "family, unless data.columns says otherwise",
                    backbone->source.name);
    return true;
}

bool backbones_check(const Backbones *backbones, const Graph *graph, bool only_inputs, Reporter *reporter,
                     Error *error)
{
    for (int64_t i = 0; i < backbones->all.count; i++) {
        const OpenBackbone *open = backbones->all.items[i];
        TRY(check_input(&open->backbone, graph, reporter, error));
        if (!only_inputs && !open->copies.name)
            TRY(read_weights(open, graph, NULL, reporter, error));
    }
    return true;
}

/* The origin is written last, so a folder that has one is whole. */
static bool keep_copies(Region *region, const OpenBackbone *open, const char *folder, Error *error)
{
    Text text = {0};
    TextList made = {0};
    bool kept = folders_make(region, folder, &made, error);
    for (int64_t i = 0; kept && i < open->backbone.files.count; i++) {
        const CheckpointFile *file = &open->backbone.files.items[i];
        kept = file_read_if_present(file->path, &text, error) &&
               atomic_file_save(path_in(region, folder, file->name), text_string(&text), text.length, error);
        text_clear(&text);
    }
    json_write(open->origin, JSON_LOSSLESS, &text);
    kept = kept && atomic_file_save(path_in(region, folder, ORIGIN_FILE), text.bytes, text.length, error);
    text_free(&text);
    return kept;
}

bool backbones_keep_copies(Region *region, const Backbones *backbones, const char *run, Error *error)
{
    for (int64_t i = 0; i < backbones->all.count; i++) {
        const OpenBackbone *open = backbones->all.items[i];
        const char *folder = copies_folder(region, run, open->backbone.layer);
        if (!text_equal(open->copies.name, folder))
            TRY(keep_copies(region, open, folder, error));
    }
    return true;
}

/* `done` counts the pretrained layers so far. */
static void tidy_within(Region *region, Tree *section, const Tree *commits, int64_t *done)
{
    for (int64_t i = 0; i < tree_count(section); i++) {
        Tree *child = tree_item(section, i), *model = tree_text(child) ? child : tree_get(child, "model");
        if (!text_equal(child->key, "pretrained") || !tree_text(model)) {
            tidy_within(region, child, commits, done);
            continue;
        }
        Tree *options = child == model ? tree_new(region, TREE_MAP) : child;
        set_text(region, options, "model", locate(region, model));
        set_text(region, options, "revision", tree_text(tree_item(commits, (*done)++)));
        tree_remove(options, "layers");
        tree_remove(options, "class_token");
        tree_remove(options, "digest");
        if (child == model)
            tree_set(region, section, "pretrained", options);
    }
}

Tree *backbones_commits(Region *region, const Model *model)
{
    const PlacedLayers placed = layers_place(region, model->model_spec.layers);
    Tree *commits = tree_new(region, TREE_LIST);
    bool any = false;
    for (int64_t i = 0; i < placed.count; i++) {
        const PretrainedLayer *layer = layer_as_pretrained(placed.items[i].choice);
        if (!layer)
            continue;
        tree_append(region, commits,
                    layer->revision ? tree_new_text(region, layer->revision) : tree_new(region, TREE_NULL));
        any |= layer->revision != NULL;
    }
    return any ? commits : NULL;
}

Tree *backbones_tidy_section(Region *region, Tree *section, const Tree *commits)
{
    tidy_within(region, section, commits, &(int64_t){0});
    return section;
}
