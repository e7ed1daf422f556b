/* Holds the ops and temporaries of a program. */
#include "engine/graph/program.h"

#include <stdlib.h>

Tensor program_temporary(Program *program, ElementType type, int64_t rows, int64_t columns, bool pinned)
{
    Tensor tensor = tensor_at(NULL, type, rows, columns);
    int64_t bytes = round_up(size_product(tensor_count(tensor), element_bytes(type)), ARENA_ALIGNMENT);
    APPEND(&program->region, program->buffers,
           (Buffer){.bytes = bytes, .first_use = -1, .last_use = -1, .pinned = pinned});
    tensor.buffer = (int32_t)program->buffers.count;
    return tensor;
}

void program_append(Program *program, const Op *op)
{
    if (program->count == program->capacity) {
        program->capacity += program->capacity / 2 + 16;
        program->ops = reallocate(program->ops, (size_t)program->capacity * sizeof(Op));
    }
    program->ops[program->count] = *op;

    Operand operands[MAX_OPERANDS];
    for (int i = op_operands(&program->ops[program->count], operands) - 1; i >= 0; i--) {
        if (!operands[i].tensor->buffer)
            continue;
        Buffer *buffer = &program->buffers.items[operands[i].tensor->buffer - 1];
        if (buffer->first_use < 0)
            buffer->first_use = program->count;
        buffer->last_use = program->count;
    }
    program->count++;
}

void program_bind(Program *program, void *arena)
{
    for (int64_t index = 0; index < program->count; index++) {
        Op *op = &program->ops[index];
        Operand operands[MAX_OPERANDS];
        for (int i = op_operands(op, operands) - 1; i >= 0; i--) {
            Tensor *tensor = operands[i].tensor;
            if (!tensor->buffer)
                continue;
            const Buffer *buffer = &program->buffers.items[tensor->buffer - 1];
            tensor->data = (char *)arena + buffer->offset + tensor->offset;
            op->first_uses |= (!buffer->pinned && buffer->first_use == index) << i;
            op->last_uses |= (!buffer->pinned && buffer->last_use == index) << i;
        }
    }
}

int64_t program_host_bytes(const Program *program)
{
    return program->capacity * (int64_t)sizeof(Op) + 2 * program->buffers.capacity * (int64_t)sizeof(Buffer);
}

void program_free(Program *program)
{
    free(program->ops);
    region_free(&program->region);
    *program = (Program){0};
}
