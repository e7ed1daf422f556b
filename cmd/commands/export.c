/* trainer export */
#include "engine/convert/onnx/export.h"

#include <fnmatch.h>

#include "cmd/cli/destination.h"
#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"
#include "cmd/commands/export_weights.h"

static const Flag flags[] = {
    {"out", "FILE", "the .onnx file to write, or a .safetensors file for the weights", .letter = 'o',
     .required = true},
    {"raw", NULL, "put the preprocessing in the graph, which then takes the columns of a table as they are"},
    {"external-data", NULL, "keep the weights in FILE.data, as happens anyway past 2 GB"},
    {"signed-weights", NULL, "write 8-bit weights as int8, not uint8, for processors with VNNI and for Arm"},
    {0},
};

static void show_ports(TextTable *table, const char *role, const Tree *ports)
{
    for (int64_t i = 0; i < tree_count(ports); i++) {
        const Tree *port = tree_item(ports, i), *shape = tree_get(port, "shape");
        Text sizes = {0};
        for (int64_t axis = 0; axis < tree_count(shape); axis++)
            text_format(&sizes, "%s%s", axis ? ", " : "", tree_text(tree_item(shape, axis)));
        table_add(table, STYLE_PLAIN, "%s", role);
        table_add(table, STYLE_BOLD, "%s", tree_text(tree_get(port, "name")));
        table_add(table, STYLE_PLAIN, "%s [%s]", tree_text(tree_get(port, "type")), text_string(&sizes));
        text_free(&sizes);
    }
}

static void show(const Exported *exported)
{
    for (int64_t i = 0; i < exported->files.count; i++)
        print_line(STYLE_PLAIN, "wrote %s (%s)", exported->files.items[i].path,
                   format_bytes(exported->files.items[i].bytes).text);
    TextTable table = {"lll", .indent = 2};
    show_ports(&table, "input", tree_get(exported->metadata, "inputs"));
    show_ports(&table, "output", tree_get(exported->metadata, "outputs"));
    table_print(&table);
}

static void record(Invocation *invocation, const ExportRequest *request, const Exported *exported)
{
    Region *region = &invocation->region;
    Tree *files = tree_set(region, invocation->result, "files", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < exported->files.count; i++) {
        Tree *file = tree_append(region, files, tree_new(region, TREE_MAP));
        tree_set(region, file, "path", tree_new_text(region, exported->files.items[i].path));
        tree_set(region, file, "bytes", tree_new_integer(region, exported->files.items[i].bytes));
    }
    tree_set(region, invocation->result, "opset", tree_new_integer(region, onnx_opset(request)));
    tree_set(region, invocation->result, "inputs", tree_get(exported->metadata, "inputs"));
    tree_set(region, invocation->result, "outputs", tree_get(exported->metadata, "outputs"));
}

static bool may_write(void *invocation, const char *path, Error *error)
{
    const bool is_data = fnmatch("*.data", path, 0) == 0 && !text_equal(path, flag_value(invocation, "out"));
    return destination_check(invocation, is_data ? DESTINATION_ONNX_DATA : DESTINATION_ONNX, path, error);
}

static bool export_file(Invocation *invocation, const ModelFile *file, Error *error)
{
    const char *path = flag_value(invocation, "out");
    TRY(may_write(invocation, path, error));
    MemberList members;
    bool done = members_load(&invocation->region, file, &members, error);
    ExportRequest request = {.path = path,
                             .raw = flag_given(invocation, "raw"),
                             .external_data = flag_given(invocation, "external-data"),
                             .signed_weights = flag_given(invocation, "signed-weights"),
                             .may_write = may_write,
                             .context = invocation};
    for (int64_t i = 0; i < members.count; i++)
        APPEND(&invocation->region, request.members,
               (StoredMember){members.items[i].model, members.items[i].weights,
                              model_file_member(file, i)->notes});
    Exported exported = {0};
    done = done && onnx_export(&invocation->region, &request, &exported, error);
    members_free(members);
    if (exported.obstacles)
        tree_set(&invocation->region, invocation->result, "obstacles", exported.obstacles);
    if (done)
        record(invocation, &request, &exported);
    if (done && !invocation->json && !invocation->quiet)
        show(&exported);
    return done;
}

static bool run(Invocation *invocation, Error *error)
{
    const bool only_weights = model_tensors_named(flag_value(invocation, "out"));
    if (only_weights && flag_given(invocation, "raw"))
        return fail(error, STATUS_USAGE,
                    "safetensors holds only weights, so --raw needs a name that ends in .onnx");
    ModelFile *file = model_operand_open(invocation, error);
    bool done = file && (only_weights ? export_weights : export_file)(invocation, file, error);
    model_file_close(file);
    return done;
}

const Command export_command = {
    .name = "export",
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "write a model as ONNX, or its weights as safetensors",
    .description =
        "The graph takes the inputs as they are after encoding, which is how `trainer preview` prints them, "
        "and gives probabilities, or numbers in your units. The file's metadata describes the encoding. An "
        "int8 model is written with QuantizeLinear and DequantizeLinear nodes.\n"
        "With --raw, it takes a table's own columns instead, each as doubles or strings of shape [rows, 1], "
        "and answers as `trainer predict` does.\n"
        "A model with a decoder makes two files: NAME.onnx encodes a source, and NAME.step.onnx scores the "
        "next token.",
    .example = "trainer export runs/sales -o sales.onnx\ntrainer export runs/sales --raw -o sales.onnx",
    .flags = flags,
    .takes = TAKES_CONFIG,
    .run = run,
};
