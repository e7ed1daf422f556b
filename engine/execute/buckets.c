/* Lays out gradient buckets, and finds where in a program each is complete. */
#include "engine/execute/buckets.h"

/* Below this, a sum costs more in latency than overlapping it saves. */
#define LEAST_BUCKET_BYTES MIB

Buckets buckets_of(const Graph *graph)
{
    const int64_t least = max64(LEAST_BUCKET_BYTES, divide_up(graph->trainable_bytes, MAX_BUCKETS - 1));
    Buckets buckets = {0};
    int64_t end = graph->trainable_bytes + (int64_t)sizeof(float);
    for (int64_t i = graph->parameters.count - 1; i >= 0; i--) {
        const Parameter *parameter = graph->parameters.items[i];
        if (!parameter->trainable || (parameter->offset > 0 && end - parameter->offset < least))
            continue;
        buckets.items[buckets.count++] = (Bucket){parameter->offset, end - parameter->offset};
        end = parameter->offset;
    }
    return buckets;
}

int64_t buckets_ops_until_written(const Program *program, const Graph *graph, const char *gradients,
                                  int64_t offset)
{
    const Tensor rest =
        tensor_at((char *)gradients + offset, TYPE_U8, 1, graph->trainable_bytes + 1 - offset);
    for (int64_t count = program->count; count > 0; count--) {
        Operand operands[MAX_OPERANDS];
        for (int i = op_operands(&program->ops[count - 1], operands) - 1; i >= 0; i--)
            if (operands[i].written && tensors_overlap(*operands[i].tensor, rest))
                return count;
    }
    return 0;
}
