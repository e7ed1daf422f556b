/* trainer inspect */
#include <sys/stat.h>

#include "cmd/cli/model_job.h"
#include "cmd/cli/model_summary.h"
#include "cmd/cli/output.h"
#include "engine/base/tree_lookup.h"
#include "engine/convert/int8/lookup.h"
#include "engine/metrics/scores.h"
#include "engine/store/model_file.h"

typedef struct {
    const ModelFile *file;
    const Model *model;
    const void *weights;
    int64_t file_bytes, weight_bytes;
} Inspection;

/* Of a parameter's values as the model uses them: int8 ones times their scales. */
typedef struct {
    double least, greatest, mean, deviation;
} Statistics;

static Statistics statistics_of(const Inspection *inspection, const Parameter *parameter)
{
    const int64_t count = shape_count(parameter->shape), channels = shape_last(parameter->shape);
    const float *floats = floats_of(inspection->weights, parameter->scales ? parameter->scales : parameter);
    const int8_t *integers = (const int8_t *)inspection->weights + parameter->offset;
    Statistics found = {INFINITY, -INFINITY};
    double sum = 0, squares = 0;
    for (int64_t row = 0; row < count; row += channels) {
        for (int64_t c = 0; c < channels; c++) {
            const double value = parameter->scales ? (float)integers[row + c] * floats[c] : floats[row + c];
            found.least = value < found.least ? value : found.least;
            found.greatest = value > found.greatest ? value : found.greatest;
            sum += value;
            squares += value * value;
        }
    }
    found.mean = sum / (double)count;
    const double variance = squares / (double)count - found.mean * found.mean;
    found.deviation = variance < 0 ? 0 : sqrt(variance);
    return found;
}

static const char *type_name(const Parameter *parameter)
{
    return parameter->type == TYPE_I8 ? "int8" : "float32";
}

static Tree *record_parameter(Region *region, const Inspection *inspection, const Parameter *parameter)
{
    const Statistics statistics = statistics_of(inspection, parameter);
    Tree *entry = tree_new(region, TREE_MAP);
    tree_set(region, entry, "type", tree_new_text(region, type_name(parameter)));
    Tree *shape = tree_set(region, entry, "shape", tree_new(region, TREE_LIST));
    for (int axis = 0; axis < parameter->shape.rank; axis++)
        tree_append(region, shape, tree_new_integer(region, parameter->shape.sizes[axis]));
    tree_set(region, entry, "bytes", tree_new_integer(region, parameter_bytes(parameter)));
    tree_set(region, entry, "min", tree_new_number(region, statistics.least));
    tree_set(region, entry, "max", tree_new_number(region, statistics.greatest));
    tree_set(region, entry, "mean", tree_new_number(region, statistics.mean));
    tree_set(region, entry, "deviation", tree_new_number(region, statistics.deviation));
    if (parameter->scales) {
        tree_set(region, entry, "input_scale", tree_new_number(region, parameter->input_scale));
        tree_set(region, entry, "input_zero", tree_new_integer(region, parameter->input_zero));
    }
    return entry;
}

/* A copy, as the file closes before the result is printed. */
static void record_note(Invocation *invocation, const char *key, const Tree *note)
{
    tree_set(&invocation->region, invocation->result, key, tree_copy(&invocation->region, note));
}

static void record(Invocation *invocation, const Inspection *inspection)
{
    Region *region = &invocation->region;
    Tree *result = invocation->result;
    const Graph *graph = &inspection->model->graph;
    const ModelNotes *notes = &inspection->file->notes;
    tree_set(region, result, "file_bytes", tree_new_integer(region, inspection->file_bytes));
    tree_set(region, result, "weight_bytes", tree_new_integer(region, inspection->weight_bytes));
    tree_set(region, result, "members", tree_new_integer(region, inspection->file->members.count));
    tree_set(region, result, "quantized",
             tree_new_flag(region, tree_count(inspection->file->model_spec.quantization) > 0));
    model_summary_record(region, inspection->model, result);
    Tree *weights = tree_set(region, result, "weights", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < graph->parameters.count; i++)
        tree_set(region, weights, graph->parameters.items[i]->path,
                 record_parameter(region, inspection, graph->parameters.items[i]));
    record_note(invocation, "columns", notes->description);
    record_note(invocation, "preprocessing", notes->fitted);
    record_note(invocation, "metrics", notes->metrics);
    record_note(invocation, "origin", notes->origin);
    record_note(invocation, "data", notes->data);
    record_note(invocation, "training", notes->training);
}

static void show_heading(const char *heading)
{
    print_blank_line();
    print_line(STYLE_BOLD, "%s", heading);
}

static void add_parameter_row(TextTable *table, const Inspection *inspection, const Parameter *parameter)
{
    const Statistics statistics = statistics_of(inspection, parameter);
    const double step = parameter->input_scale;
    table_add(table, STYLE_NAME, "%s", parameter->path);
    table_add(table, STYLE_PLAIN, "%s", format_shape(parameter->shape).text);
    table_add(table, STYLE_PLAIN, "%s", type_name(parameter));
    table_add(table, STYLE_PLAIN, "%.3g", statistics.least);
    table_add(table, STYLE_PLAIN, "%.3g", statistics.greatest);
    table_add(table, STYLE_PLAIN, "%.3g", statistics.deviation);
    if (!isfinite(statistics.mean))
        table_add(table, STYLE_BAD, "holds NaN or infinity");
    else if (parameter->scales)
        table_add(table, STYLE_DIM, "input from %.3g to %.3g", step * (0 - parameter->input_zero),
                  step * (UINT8_MAX - parameter->input_zero));
    else
        table_add(table, STYLE_PLAIN, "%s", "");
}

static void show_weights(const Inspection *inspection)
{
    const Graph *graph = &inspection->model->graph;
    TextTable table = {"lllrrrl"};
    table_add_headings(&table, (const char *[]){"weight", "shape", "type", "min", "max", "deviation", ""});
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        add_parameter_row(&table, inspection, graph->parameters.items[i]);
        if (graph->parameters.items[i]->scales)
            i++; /* its scales are the next parameter, and its own row has them applied */
    }
    print_blank_line();
    table_print(&table);
}

/* On one line, much as a config would have it. */
static void append_value(Text *out, const Tree *tree, bool nested)
{
    const bool is_map = tree_is(tree, TREE_MAP);
    if (tree_is(tree, TREE_NULL) || tree_is(tree, TREE_SCALAR)) {
        text_append(out, tree_text(tree) ? tree_text(tree) : "none");
        return;
    }
    text_append(out, !nested ? "" : is_map ? "{" : "[");
    for (int64_t i = 0; i < tree_count(tree); i++) {
        const Tree *child = tree_item(tree, i);
        text_format(out, "%s%s%s", i ? ", " : "", is_map ? child->key : "", is_map ? ": " : "");
        append_value(out, child, true);
    }
    text_append(out, !nested ? "" : is_map ? "}" : "]");
}

/* Shows the entries under `keys`, which ends with NULL. Without it, shows all that no other section does. */
static void show_entries(const Tree *map, const char *const *keys)
{
    static const char *const apart[] = {"command", "version", "layers", "float_metrics", "from", NULL};
    TextTable table = {"lw", .indent = 2};
    for (int64_t i = 0; tree_is(map, TREE_MAP) && i < tree_count(map); i++) {
        const Tree *entry = tree_item(map, i);
        const char *const *key = keys ? keys : apart;
        while (*key && !text_equal(*key, entry->key))
            key++;
        if ((*key != NULL) != (keys != NULL) || (!tree_text(entry) && tree_count(entry) == 0))
            continue;
        Text value = {0};
        append_value(&value, entry, false);
        table_add(&table, STYLE_PLAIN, "%s", entry->key);
        table_add(&table, STYLE_PLAIN, "%.500s", text_string(&value));
        text_free(&value);
    }
    table_print(&table);
}

static void show_metrics(const ModelNotes *notes)
{
    const Tree *floats = tree_get(notes->origin, "float_metrics");
    TextTable table = {"lrl", .indent = 2};
    const Scores scores = scores_read(&table.region, notes->metrics);
    if (scores.count > 0)
        show_heading("Metrics");
    for (const Score *score = scores.items; score < scores.items + scores.count; score++) {
        double before = NAN;
        const bool compared = tree_number(tree_get(floats, score->name), &before);
        table_add(&table, STYLE_PLAIN, "%s", score->name);
        table_add(&table, STYLE_PLAIN, "%s", format_score(score->value).text);
        table_add(&table, STYLE_DIM, "%s%s", compared ? "in float " : "",
                  compared ? format_score(before).text : "");
    }
    table_print(&table);
}

/* What quantizing did to a layer with weights, or to one that is gone, if it is not simply int8. */
static void show_exceptions(const Tree *layers)
{
    for (int64_t i = 0; i < tree_count(layers); i++) {
        const Tree *layer = tree_item(layers, i);
        const char *decision = tree_text_at(layer, "fate", "?");
        if (!text_equal(decision, "int8") && !text_equal(decision, "unchanged"))
            print_line(STYLE_DIM, "  %s: %s (%s)", tree_text_at(layer, "name", "?"), decision,
                       tree_text_at(layer, "reason", "?"));
    }
}

/* An origin may have another that it came `from`. */
static void show_origin(const Tree *origin, const char *lead)
{
    if (!tree_is(origin, TREE_MAP))
        return;
    print_blank_line();
    print_line(STYLE_BOLD, "%s by trainer %s, version %s", lead, tree_text_at(origin, "command", "?"),
               tree_text_at(origin, "version", "?"));
    show_entries(origin, NULL);
    show_exceptions(tree_get(origin, "layers"));
    show_origin(tree_get(origin, "from"), "From a model made");
}

static void show(const Inspection *inspection)
{
    static const char *const data_keys[] = {"train", "validation", "test", "split", "window", NULL};
    const ModelNotes *notes = &inspection->file->notes;
    print_part(STYLE_BOLD, "%s", inspection->file->path);
    print_line(STYLE_PLAIN, ": %s, of which %s are weights", format_bytes(inspection->file_bytes).text,
               format_bytes(inspection->weight_bytes).text);
    if (inspection->file->members.count > 1)
        print_line(STYLE_PLAIN,
                   "%" PRId64 " members answer together; the columns and weights below are the first one's",
                   inspection->file->members.count);
    if (tree_count(notes->description) > 0) {
        print_blank_line();
        columns_summary_print(notes->description);
    }
    print_blank_line();
    model_summary_print(inspection->model);
    show_weights(inspection);
    show_metrics(notes);
    show_origin(notes->origin, "Made");
    if (!tree_is(tree_get(notes->data, "train"), TREE_NULL)) {
        show_heading("Trained on");
        show_entries(notes->data, data_keys);
        show_heading("Trained with");
        show_entries(notes->training, NULL);
    }
}

/* Reading every weight also verifies the file's checksums. */
static bool inspect(Invocation *invocation, const ModelFile *file, Error *error)
{
    MemberList members;
    const bool read = members_load(&invocation->region, file, &members, error);
    struct stat status;
    const Member *first = members.items;
    Inspection inspection = {file, first->model, first->weights,
                             stat(file->path, &status) == 0 ? status.st_size : 0};
    for (const Member *member = first; read && member < first + members.count; member++)
        for (int64_t i = 0; i < member->model->graph.parameters.count; i++)
            inspection.weight_bytes += parameter_bytes(member->model->graph.parameters.items[i]);
    if (read && invocation->json)
        record(invocation, &inspection);
    else if (read)
        show(&inspection);
    members_free(members);
    return read;
}

static bool run(Invocation *invocation, Error *error)
{
    ModelFile *file = model_operand_open(invocation, error);
    bool done = file && inspect(invocation, file, error);
    model_file_close(file);
    return done;
}

const Command inspect_command = {
    .name = "inspect",
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "show what is in a model file",
    .description =
        "Prints the model's columns and how they are encoded, its layers and weights, its metrics, and how "
        "it was made. It needs no data, and verifies every checksum on the way. --json adds the fitted "
        "preprocessing in full.",
    .example = "trainer inspect runs/sales\ntrainer inspect small.h5 --json | jq .metrics",
    .takes = TAKES_CONFIG,
    .run = run,
};
