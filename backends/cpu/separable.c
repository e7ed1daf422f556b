/* Checks that running a separable block as one, in the place of its last op, changes no result. */
#include "backends/cpu/separable.h"

static bool is_last_use_of_input(const Op *op)
{
    Operand operands[MAX_OPERANDS];
    for (int i = op_operands((Op *)op, operands) - 1; i >= 0; i--)
        if (operands[i].tensor == &op->conv.in)
            return op->last_uses >> i & 1;
    return false;
}

/* Whether a convolution before `op` reads the tensor's memory. The block's inner images are in none. */
static bool is_read_before(const Separable *block, const Op *op, Tensor tensor)
{
    bool read = tensors_overlap(tensor, block->first->conv.in);
    for (const Op *earlier = block->first; earlier < op; earlier++)
        if (earlier->kind == OP_CONV)
            read |=
                tensors_overlap(tensor, earlier->conv.kernel) || tensors_overlap(tensor, earlier->conv.bias);
    return read;
}

static bool overwrites_an_operand(const Separable *block, const Op *op)
{
    if (op->kind == OP_CONV)
        return op == block->last && is_read_before(block, op, op->conv.out);
    Operand operands[MAX_OPERANDS];
    for (int i = op_operands((Op *)op, operands) - 1; i >= 0; i--)
        if (operands[i].written && is_read_before(block, op, *operands[i].tensor))
            return true;
    return false;
}

bool separable_plan(const Kernel *kernels, const Op *ops, int64_t count, Separable *block)
{
    TRY(separable_find(ops, count, block) && kernels[OP_CONV].separable->suits(block));
    for (const Op *op = block->first + 1; op <= block->last; op++)
        if ((op->kind == OP_CONV && !is_last_use_of_input(op)) || overwrites_an_operand(block, op))
            return false;
    return true;
}
