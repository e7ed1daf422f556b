/* Compiles a training step, and asks the CPU backend how much of it suits bf16. */
#include "cmd/cli/bf16_advice.h"

#include "backends/cpu/cpu.h"
#include "engine/compile/compile.h"

void bf16_advise(const Setup *setup, Partition partition, Region *region, Tree *result)
{
    if (setup->backend->remote)
        return;
    const Compiler compiler = {setup->model, setup->backend, setup->request.optimizer, partition.frames};
    const ProgramKey key = {PURPOSE_GRADIENT, .updates = true,
                            .extent = extent_largest(setup->model, partition.rows)};
    Program program = compile_program(&compiler, &key);
    const Bf16Effect effect = cpu_bf16_effect(setup->backend, program.ops, program.count);
    program_free(&program);
    tree_set(region, result, "bf16_share", tree_new_number(region, effect.share));
    tree_set(region, result, "bf16_pays", tree_new_flag(region, effect.pays));

    Reporter *reporter = setup->environment->reporter;
    const char *extension = extension_name(effect.extension);
    const bool in_bf16 = setup->backend->precision == PRECISION_BF16;
    if (in_bf16 && effect.share == 0)
        report_note(reporter,
                    "no product of this model is large enough to gain from bf16, so all run in fp32");
    else if (in_bf16)
        report_note(reporter, "%.0f%% of the multiplications run in bf16 on %s", 100 * effect.share,
                    extension);
    else if (effect.pays && setup->resources.precision != PRECISION_BF16)
        report_note(reporter,
                    "precision: bf16 should train faster here: %.0f%% of the multiplications would run on %s",
                    100 * effect.share, extension);
}
