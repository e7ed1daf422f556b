/* Works out the memory that an executor will hold, before any of it is allocated. */
#include "engine/compile/optimizer.h"
#include "engine/execute/state.h"

/* With fixed shapes, a slot sees a first, a later and a last micro-batch, of a full and of a short batch. */
enum { FIXED_SHAPE_PROGRAMS_A_SLOT = 6 };

int64_t executor_spec_block_bytes(const ExecutorSpec *spec, Block block)
{
    const Graph *graph = &spec->model->graph;
    if (block == BLOCK_WEIGHTS)
        return graph->weight_bytes;
    if (block == BLOCK_RAW_WEIGHTS)
        return spec->averages ? graph->weight_bytes : 0;
    if (!spec->optimizer)
        return 0;
    const bool needed = block == BLOCK_VELOCITIES ? optimizer_has_velocities(spec->optimizer)
                        : block == BLOCK_SQUARES  ? optimizer_has_squares(spec->optimizer)
                                                  : true;
    return needed ? graph->trainable_bytes : 0;
}

int64_t executor_example_bytes(const Field *field)
{
    return size_product(shape_count(field->shape), element_bytes(field->type));
}

void slot_sizes(const ExecutorSpec *spec, int64_t *input_bytes, int64_t *result_bytes)
{
    const Extent extent = extent_largest(spec->model, spec->rows);
    Inputs inputs;
    Results results;
    inputs_lay_out(&inputs, spec->model, &extent, true, NULL);
    *input_bytes = inputs.bytes;
    inputs_lay_out(&inputs, spec->model, &extent, false, NULL);
    *input_bytes = max64(*input_bytes, inputs.bytes);
    results_lay_out(&results, spec->model, &extent, NULL);
    *result_bytes = results.bytes;
}

bool slots_share_programs(const ExecutorSpec *spec)
{
    return spec->backend->remote && varying_lengths(&spec->model->graph) > 0;
}

static void measure_programs(const ExecutorSpec *spec, ExecutorMemory *memory)
{
    const Model *model = spec->model;
    const Compiler compiler = {model, spec->backend, spec->optimizer, spec->chunk_frames,
                               spec->resident_examples};
    /* Without a decoder, predicting is scoring less the losses, and so needs no more. */
    const Purpose purposes[] = {PURPOSE_GRADIENT, PURPOSE_SCORE, PURPOSE_PREDICT, PURPOSE_SEARCH};
    int64_t largest = 0;
    for (int i = spec->optimizer ? 0 : 1; i < (model->graph.decoder ? 4 : 2); i++) {
        const bool trains = purposes[i] == PURPOSE_GRADIENT;
        const ProgramKey key = {purposes[i], .updates = trains, .resident = trains && spec->resident_examples,
                                .extent = extent_largest(model, spec->rows)};
        Program program = compile_program(&compiler, &key);
        memory->arena_bytes = max64(memory->arena_bytes, program.arena_bytes);
        largest = max64(largest, program_host_bytes(&program));
        program_free(&program);
    }
    const int64_t programs =
        model->graph.timelines.count ? PROGRAM_CACHE_ENTRIES : FIXED_SHAPE_PROGRAMS_A_SLOT * spec->slot_count;
    memory->program_bytes = min64(programs * largest, PROGRAM_CACHE_BYTES + (MIN_PROGRAMS + 1) * largest);
}

ExecutorMemory executor_measure(const ExecutorSpec *spec)
{
    ExecutorMemory memory = {0};
    for (Block block = 0; block < BLOCK_COUNT; block++)
        memory.block_bytes[block] = executor_spec_block_bytes(spec, block);
    measure_programs(spec, &memory);

    int64_t input_bytes, result_bytes;
    slot_sizes(spec, &input_bytes, &result_bytes);
    memory.slot_bytes = (spec->slot_count + slots_share_programs(spec)) * (input_bytes + result_bytes);

    const Schema *schema = spec->model->schema;
    for (int i = schema->input_count; i < schema->fields.count; i++)
        memory.slot_bytes +=
            size_product(spec->slot_count * spec->rows, field_forecast_bytes(&schema->fields.items[i]));
    for (int i = 0; i < schema->input_count; i++)
        memory.resident_bytes +=
            size_product(spec->resident_examples, executor_example_bytes(&schema->fields.items[i]));
    return memory;
}
