/* trainer import */
#include "engine/convert/keras/import.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cmd/cli/command.h"
#include "cmd/cli/destination.h"
#include "cmd/cli/model_summary.h"
#include "cmd/cli/output.h"
#include "data/preprocess/imported.h"
#include "engine/base/isolated.h"
#include "engine/config/config.h"
#include "engine/store/model_file.h"

static const Flag flags[] = {
    {"out", "FILE", "the model file to write", .letter = 'o', .required = true},
    {"input", "[NAME=]COLUMNS",
     "where an input is read from: one column of arrays, or a column for each value, separated by commas",
     .repeats = true},
    {"target", "[NAME=]COLUMNS", "the same for what an output is scored against", .repeats = true},
    {"shape", "[NAME=]SIZES", "fix an input whose shape has a None in it, as in --shape 224,224,3",
     .repeats = true},
    {"loss", "LOSS", "score with this loss instead of the one that the model was compiled with"},
    {"print-config", NULL, "print a config that trains the model further, instead of the summary"},
    {0},
};

/* A flag's value, [NAME=]A,B,... */
typedef struct {
    const char *name;
    TextList items;
} Assignment;

static Assignment split_assignment(Region *region, const char *text)
{
    char *rest = region_text(region, text);
    Assignment assignment = {strchr(rest, '=') ? strsep(&rest, "=") : NULL};
    for (const char *item; (item = strsep(&rest, ","));)
        APPEND(region, assignment.items, item);
    return assignment;
}

static bool read_shape(Invocation *invocation, const char *text, GivenShape *given, Error *error)
{
    const Assignment sizes = split_assignment(&invocation->region, text);
    *given = (GivenShape){sizes.name};
    for (int64_t axis = 0; axis < sizes.items.count; axis++) {
        const Tree *item = tree_new_plain(&invocation->region, sizes.items.items[axis]);
        int64_t size;
        if (axis == MAX_RANK || !tree_integer(item, &size) || size < 1 || size > MAX_SIDE)
            return fail(error, STATUS_USAGE,
                        "--shape takes an input's sizes without the batch, as in --shape 224,224,3; not '%s'",
                        text);
        given->shape.sizes[given->shape.rank++] = size;
    }
    return true;
}

static bool read_request(Invocation *invocation, ImportRequest *request, Error *error)
{
    Region *region = &invocation->region;
    const TextList shapes = flag_values(invocation, "shape"), targets = flag_values(invocation, "target");
    const char *loss = flag_value(invocation, "loss"), *out = flag_value(invocation, "out");
    request->path = invocation->operands.items[0];
    destination_protect_file(invocation, request->path);
    TRY(destination_check(invocation, DESTINATION_IMPORTED, out, error));
    for (int64_t i = 0; i < shapes.count; i++) {
        GivenShape given;
        TRY(read_shape(invocation, shapes.items[i], &given, error));
        APPEND(region, request->shapes, given);
    }
    const TextList columns =
        targets.count == 1 ? split_assignment(region, targets.items[0]).items : (TextList){0};
    request->target = columns.count == 1 ? columns.items[0] : NULL;
    request->loss = loss ? config_parse_text(region, loss, "--loss", error) : NULL;
    return !loss || request->loss;
}

/* Some of the schema's fields, the flag that gives them columns, and what Keras calls them. */
typedef struct {
    const char *flag, *role;
    const Field *fields;
    TextList names;
    TextList *columns;
} Side;

/* Without a name, a value goes to the only field, or else to the first that has no columns yet. */
static int64_t field_for(const Side *side, const char *name)
{
    for (int64_t i = 0; i < side->names.count; i++)
        if (name ? text_equal(side->names.items[i], name)
                 : side->names.count == 1 || side->columns[i].count == 0)
            return i;
    return -1;
}

static bool fail_to_assign(const Side *side, const char *value, Error *error)
{
    error_set(error, STATUS_USAGE, "--%s %s matches no %s; the model has", side->flag, value, side->role);
    for (int64_t i = 0; i < side->names.count; i++)
        error_append(error, "%s '%s'", i ? "," : "", side->names.items[i]);
    return false;
}

static bool check_columns(const Side *side, int64_t index, Error *error)
{
    const Field *field = &side->fields[index];
    const TextList columns = side->columns[index];
    for (int64_t i = 0; i < columns.count; i++)
        if (!*columns.items[i])
            return fail(error, STATUS_USAGE, "--%s has a column with no name", side->flag);
    if (columns.count == 1 || (columns.count == shape_last(field->shape) && !field->timeline))
        return true;
    return fail(error, STATUS_USAGE,
                "--%s names %" PRId64
                " columns for the %s '%s' of shape %s; name one, or one for each value of its last axis",
                side->flag, columns.count, side->role, side->names.items[index],
                format_shape(field->shape).text);
}

static bool assign_columns(Invocation *invocation, const Side *side, Error *error)
{
    Region *region = &invocation->region;
    const TextList values = flag_values(invocation, side->flag);
    for (int64_t i = 0; i < values.count; i++) {
        const Assignment assignment = split_assignment(region, values.items[i]);
        const int64_t index = field_for(side, assignment.name);
        if (index < 0)
            return fail_to_assign(side, values.items[i], error);
        for (int64_t k = 0; k < assignment.items.count; k++)
            APPEND(region, side->columns[index], assignment.items.items[k]);
    }
    for (int64_t i = 0; i < side->names.count; i++) {
        if (side->columns[i].count == 0)
            APPEND(region, side->columns[i], side->names.items[i]);
        TRY(check_columns(side, i, error));
    }
    return true;
}

static bool choose_columns(Invocation *invocation, const Imported *imported, TextList *columns, Error *error)
{
    const Schema *schema = &imported->schema;
    Side inputs = {"input", "input", schema->fields.items, .columns = columns};
    const Side targets = {"target", "output", schema->fields.items + schema->input_count, imported->outputs,
                          columns + schema->input_count};
    for (int i = 0; i < schema->input_count; i++)
        APPEND(&invocation->region, inputs.names, schema->fields.items[i].name);
    TRY(assign_columns(invocation, &inputs, error));
    return assign_columns(invocation, &targets, error);
}

static Tree *describe_origin(Invocation *invocation, const Imported *imported)
{
    Region *region = &invocation->region;
    Tree *origin = tree_new(region, TREE_MAP);
    tree_set(region, origin, "command", tree_new_text(region, "import"));
    tree_set(region, origin, "version", tree_new_text(region, TRAINER_VERSION));
    char *source = region_text(region, invocation->operands.items[0]);
    for (size_t end = strlen(source); end > 1 && source[end - 1] == '/'; end--) /* a folder's */
        source[end - 1] = '\0';
    tree_set(region, origin, "source", tree_new_text(region, basename(source)));
    if (imported->keras_version)
        tree_set(region, origin, "keras_version", tree_new_text(region, imported->keras_version));
    return origin;
}

static Tree *text_list(Region *region, TextList texts)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < texts.count; i++)
        tree_append(region, list, tree_new_text(region, texts.items[i]));
    return list;
}

/* All that `fit` needs to go on from the written model, but for data.train. */
static Tree *training_config(Invocation *invocation, const Imported *imported, const TextList *columns)
{
    Region *region = &invocation->region;
    Tree *config = tree_new(region, TREE_MAP),
         *data = tree_set(region, config, "data", tree_new(region, TREE_MAP));
    Tree *inputs = tree_set(region, data, "input", tree_new(region, TREE_MAP));
    Tree *targets = tree_set(region, data, "target", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < imported->schema.fields.count; i++)
        tree_set(region, i < imported->schema.input_count ? inputs : targets,
                 imported->schema.fields.items[i].name, text_list(region, columns[i]));
    tree_set(region, config, "model", model_write_layers(region, imported->model));
    Tree *training = tree_set(region, config, "training", tree_copy(region, imported->training));
    const char *out = flag_value(invocation, "out");
    char *absolute = realpath(out, NULL);
    tree_set(region, training, "init", tree_new_text(region, absolute ? absolute : out));
    free(absolute);
    return config;
}

static void record(Invocation *invocation, const Imported *imported, const TextList *columns)
{
    Region *region = &invocation->region;
    tree_set(region, invocation->result, "model", tree_new_text(region, flag_value(invocation, "out")));
    model_summary_record(region, imported->model, invocation->result);
    for (int64_t i = 0; i < imported->schema.fields.count; i++) {
        Tree *side = tree_get(invocation->result, i < imported->schema.input_count ? "inputs" : "targets");
        tree_set(region, tree_get(side, imported->schema.fields.items[i].name), "columns",
                 text_list(region, columns[i]));
    }
}

static void show(const Invocation *invocation, const Imported *imported, const TextList *columns)
{
    const Schema *schema = &imported->schema;
    model_summary_print(imported->model);
    print_blank_line();
    for (int64_t i = 0; i < schema->fields.count; i++) {
        const bool input = i < schema->input_count;
        print_part(STYLE_PLAIN, input ? "input '%s' is read from" : "output '%s' is scored against",
                   input ? schema->fields.items[i].name : imported->outputs.items[i - schema->input_count]);
        print_part(STYLE_PLAIN, " the column%s", columns[i].count > 1 ? "s" : "");
        for (int64_t k = 0; k < columns[i].count; k++)
            print_part(STYLE_PLAIN, "%s '%s'", k ? "," : "", columns[i].items[k]);
        print_blank_line();
    }
    print_line(STYLE_PLAIN, "wrote %s", flag_value(invocation, "out"));
}

static const Tree *fit_columns(Region *region, const Imported *imported, const TextList *columns)
{
    ArraySource sources[MAX_FIELDS] = {0};
    for (int64_t i = 0; i < imported->schema.fields.count; i++)
        sources[i].columns = columns[i];
    for (int64_t i = 0; i < imported->model->objectives.count; i++) {
        const Objective *objective = &imported->model->objectives.items[i];
        sources[objective->field].takes_indices = objective->predicted == ACTIVATION_SOFTMAX;
    }
    return data_fitted_arrays(region, &imported->schema, sources);
}

static bool save(Invocation *invocation, const Imported *imported, Error *error)
{
    const Environment *environment = &invocation->environment;
    TextList columns[MAX_FIELDS] = {0};
    TRY(choose_columns(invocation, imported, columns, error));
    TRY(environment->check_warnings(environment, error));
    const ModelNotes notes = {.training = imported->training,
                              .fitted = fit_columns(&invocation->region, imported, columns),
                              .origin = describe_origin(invocation, imported)};
    TRY(report_progress(environment->reporter, "importing", 1, 1, "files", error));
    TRY(model_file_write(flag_value(invocation, "out"), imported->model, imported->weights, &notes, error));
    record(invocation, imported, columns);
    if (flag_given(invocation, "print-config")) {
        Tree *config = tree_set(&invocation->region, invocation->result, "config",
                                training_config(invocation, imported, columns));
        return invocation->json || print_config(config, error);
    }
    if (!invocation->json && !invocation->quiet)
        show(invocation, imported, columns);
    return true;
}

static bool try_import(const void *request, Error *error)
{
    return keras_import(request, &(Imported){0}, error);
}

/* Keras's .h5 files have no checksums, and HDF5 can crash or spin on a damaged one: hence the child. */
static bool run(Invocation *invocation, Error *error)
{
    ImportRequest request = {0};
    TRY(read_request(invocation, &request, error));
    struct stat status;
    if (stat(request.path, &status) == 0 && !S_ISDIR(status.st_mode))
        TRY(isolated_read(try_import, &request, request.path, status.st_size, error));
    request.reporter = invocation->environment.reporter;
    Imported imported;
    const bool done = keras_import(&request, &imported, error) && save(invocation, &imported, error);
    imported_free(&imported);
    return done;
}

const Command import_command = {
    .name = "import",
    .operands = "KERAS_FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "make a model file from a Keras model",
    .description =
        "Reads a sequential or functional model from a .keras or .h5 file of Keras 2 or 3, or from a "
        "SavedModel folder of Keras 2, and keeps its "
        "layers' names. Whatever trainer cannot compute exactly as Keras does is refused by name. Nothing "
        "in the file is run.\n"
        "The model takes its inputs as they are in the data, with no scaling. By default each input and "
        "output has the column of its own name.\n"
        "Layers: Dense, Activation, ReLU, LeakyReLU, PReLU, ELU, Softmax, Identity, Dropout, SpatialDropout, "
        "Flatten, Reshape, "
        "Permute, RepeatVector, Embedding, Masking; in 1D and 2D Conv, DepthwiseConv, SeparableConv, "
        "ConvTranspose, "
        "ZeroPadding, Cropping, UpSampling, and max and average pooling, also global; Resizing, Rescaling, "
        "Normalization, BatchNormalization, LayerNormalization, GroupNormalization, LSTM, GRU, SimpleRNN, "
        "CuDNNLSTM, CuDNNGRU, "
        "Bidirectional, MultiHeadAttention, Attention, AdditiveAttention, TimeDistributed, Concatenate, Add, "
        "Subtract, Multiply, Average, "
        "Maximum, Minimum, Dot, the Random layers for images, and models within the model. Also arithmetic, "
        "slices "
        "and the usual functions on tensors.",
    .example =
        "trainer import digits.keras -o digits.h5 --input images --target labels\n"
        "trainer import two.h5 -o model.h5 --input image=frames --input series=a,b,c --target y\n"
        "trainer import digits.keras -o digits.h5 --input images --target labels --print-config > tune.yaml",
    .flags = flags,
    .run = run,
};
