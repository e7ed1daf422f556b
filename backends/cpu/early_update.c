/* Finds the weight gradients that may be applied as soon as they are summed. */
#include "backends/cpu/early_update.h"

/* A smaller gradient is still in the cache when its update comes. */
enum { LEAST_WEIGHTS = 512 << 10 };

static bool is_large_weight_gradient(const Op *op)
{
    const Matmul *matmul = &op->matmul;
    return op->kind == OP_MATMUL && matmul->transpose_a && !tensor_present(matmul->bias) &&
           matmul->activation.kind == ACTIVATION_LINEAR && tensor_contiguous(matmul->out) &&
           tensor_count(matmul->out) >= LEAST_WEIGHTS;
}

/* How many of the update's gradients lie before the tensor. */
static int64_t place_in(const Op *update, Tensor gradients)
{
    return ((intptr_t)gradients.data - (intptr_t)update->update.gradients.data) / (intptr_t)sizeof(float);
}

static bool covers(const Op *op, Tensor gradients)
{
    return op->kind == OP_UPDATE && place_in(op, gradients) >= 0 &&
           place_in(op, gradients) + tensor_count(gradients) <= tensor_count(op->update.gradients);
}

static Op part_of(const Op *update, int64_t first, int64_t count)
{
    Op part = *update;
    Update *own = &part.update;
    own->weights = tensor_columns(own->weights, first, count);
    own->gradients = tensor_columns(own->gradients, first, count);
    own->velocities = tensor_columns(own->velocities, first, count);
    own->squares = tensor_columns(own->squares, first, count);
    return part;
}

/* Whether the update may go before an op with this operand. */
static bool may_pass(const Update *update, const Operand *operand)
{
    const Tensor own[] = {update->weights, update->gradients, update->velocities, update->squares};
    const Tensor read[] = {update->square_sum, update->state, update->alarm};
    for (int i = 0; i < COUNT_OF(own); i++)
        TRY(!tensors_overlap(own[i], *operand->tensor));
    for (int i = 0; operand->written && i < COUNT_OF(read); i++)
        TRY(!tensors_overlap(read[i], *operand->tensor));
    return true;
}

static bool changes_no_result(const EarlyUpdate *early)
{
    for (const Op *op = early->product; op < early->update; op++) {
        Operand operands[MAX_OPERANDS];
        for (int i = op_operands((Op *)op, operands) - 1; i >= 0; i--)
            TRY(operands[i].tensor == &early->product->matmul.out ||
                may_pass(&early->part.update, &operands[i]));
    }
    return true;
}

EarlyUpdates early_updates_find(Region *region, const Cpu *cpu, const Kernel *matmul, const Op *ops,
                                int64_t count)
{
    EarlyUpdates found = {0};
    for (const Op *op = ops, *end = ops + count; op < end; op++) {
        if (!is_large_weight_gradient(op) || !matmul->updating->suits(extension_for(cpu, matmul, op), op))
            continue;
        const Tensor gradients = op->matmul.out;
        const Op *update = op;
        while (update < end && !covers(update, gradients))
            update++;
        if (update == end)
            continue;
        const EarlyUpdate early = {op, update,
                                   part_of(update, place_in(update, gradients), tensor_count(gradients))};
        if (changes_no_result(&early))
            APPEND(region, found, early);
    }
    return found;
}

const EarlyUpdate *early_update_of(EarlyUpdates early, const Op *op)
{
    for (int64_t i = 0; i < early.count; i++)
        if (early.items[i].product == op || early.items[i].update == op)
            return &early.items[i];
    return NULL;
}

OpList early_updates_rest(Region *region, EarlyUpdates early, const Op *update)
{
    OpList rest = {0};
    for (int64_t first = 0, all = tensor_count(update->update.gradients); first < all;) {
        int64_t end = all, next = all; /* the nearest early part lies between these */
        for (const EarlyUpdate *item = early.items; item < early.items + early.count; item++) {
            const Tensor part = item->part.update.gradients;
            if (item->update == update && first <= place_in(update, part) && place_in(update, part) < end) {
                end = place_in(update, part);
                next = end + tensor_count(part);
            }
        }
        if (end > first)
            APPEND(region, rest, part_of(update, first, end - first));
        first = next;
    }
    return rest;
}
