/* trainer devices: what there is to train on. */
#include "backends/backends.h"
#include "backends/cpu/extension.h"
#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "engine/base/host.h"

static Tree *add_device(Invocation *invocation, const char *name, const char *description, int64_t bytes)
{
    Region *region = &invocation->region;
    Tree *device = tree_append(region, tree_get(invocation->result, "devices"), tree_new(region, TREE_MAP));
    tree_set(region, device, "name", tree_new_text(region, name));
    tree_set(region, device, "description", tree_new_text(region, description));
    tree_set(region, device, "free_bytes", tree_new_integer(region, bytes));
    return device;
}

/* The backend was opened in bf16, so its precision shows whether that works here. */
static void list_instruction_sets(Region *region, Tree *device, TextTable *table, const Backend *cpu)
{
    TextList names = {0};
    processor_instruction_sets(region, &names);
    Tree *sets = tree_set(region, device, "instruction_sets", tree_new(region, TREE_LIST));
    const char *listed = "";
    for (int64_t i = 0; i < names.count; i++) {
        tree_append(region, sets, tree_new_text(region, names.items[i]));
        listed = region_format(region, "%s%s%s", i ? listed : "has ", names.items[i],
                               i + 1 < names.count ? ", " : "; ");
    }
    const char *bf16 = cpu->precision == PRECISION_BF16 ? extension_name(extension_best()) : NULL;
    tree_set(region, device, "bf16", bf16 ? tree_new_text(region, bf16) : tree_new(region, TREE_NULL));
    table_add(table, STYLE_BOLD, "%s", "");
    table_add(table, STYLE_PLAIN, "%sprecision bf16 runs %s %s", listed, bf16 ? "on" : "in",
              bf16 ? bf16 : "fp32");
}

static bool list_processor(Invocation *invocation, TextTable *table, Error *error)
{
    Backend *cpu = backend_open(&(BackendRequest){"cpu", PRECISION_BF16, .threads = 1}, error);
    if (!cpu)
        return false;
    int threads = host_threads("", host_allowed_processors());
    int64_t bytes = host_free_memory("");
    Tree *device = add_device(invocation, cpu->name, cpu->description, bytes);
    tree_set(&invocation->region, device, "threads", tree_new_integer(&invocation->region, threads));
    table_add(table, STYLE_BOLD, "%s", cpu->name);
    table_add(table, STYLE_PLAIN, "%s; %d thread%s, %s free", cpu->description, threads,
              threads == 1 ? "" : "s", format_bytes(bytes).text);
    list_instruction_sets(&invocation->region, device, table, cpu);
    cpu->close(cpu);
    return true;
}

static void add_problem(Invocation *invocation, TextTable *table, const char *name, const char *problem)
{
    Region *region = &invocation->region;
    tree_set(region, tree_get(invocation->result, "unusable"), name, tree_new_text(region, problem));
    table_add(table, STYLE_BOLD, "%s", name);
    table_add(table, STYLE_PLAIN, "cannot be used: %s", problem);
}

/* Only opening a card shows that its libraries load, and how much of its memory is free. */
static void list_card(Invocation *invocation, TextTable *table, const CudaModule *cuda, int index)
{
    Region *region = &invocation->region;
    Card card;
    Error problem;
    Backend *gpu = cuda->describe_card(index, &card, &problem)
                       ? cuda->open(index, PRECISION_AUTO, NULL, &problem)
                       : NULL;
    if (!gpu) {
        add_problem(invocation, table, region_format(region, "cuda:%d", index), problem.message);
        return;
    }
    const char *capability = region_format(region, "%d.%d", card.major, card.minor);
    Tree *device = add_device(invocation, gpu->name, gpu->description, gpu->free_bytes);
    tree_set(region, device, "total_bytes", tree_new_integer(region, card.total_bytes));
    tree_set(region, device, "compute_capability", tree_new_text(region, capability));
    table_add(table, STYLE_BOLD, "%s", gpu->name);
    table_add(table, STYLE_PLAIN, "%s; compute capability %s, %s free of %s", gpu->description, capability,
              format_bytes(gpu->free_bytes).text, format_bytes(card.total_bytes).text);
    gpu->close(gpu);
}

static bool run(Invocation *invocation, Error *error)
{
    Region *region = &invocation->region;
    TextTable table = {.layout = "lw"};
    tree_set(region, invocation->result, "devices", tree_new(region, TREE_LIST));
    tree_set(region, invocation->result, "unusable", tree_new(region, TREE_MAP));
    if (!list_processor(invocation, &table, error))
        return false;
    int count;
    Error lack;
    const CudaModule *cuda = cuda_find(&count, &lack);
    if (!cuda)
        add_problem(invocation, &table, "cuda", lack.message);
    for (int index = 0; cuda && index < count; index++)
        list_card(invocation, &table, cuda, index);
    if (invocation->json)
        region_free(&table.region);
    else
        table_print(&table);
    return true;
}

const Command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "list the processor and the GPUs",
    .description = "Lists what `device` may name, with the memory that is free and the processor's "
                   "instruction sets. For a GPU that cannot be used it says what is lacking: the module, the "
                   "driver, a card or a library. That is not an error.",
    .example = "trainer devices\n"
               "trainer devices --json",
    .run = run,
};
