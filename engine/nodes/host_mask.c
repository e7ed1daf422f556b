/* Follows a mask back to the inputs, an element at a time. */
#include "engine/nodes/host_mask.h"

#include "engine/nodes/masking.h"
#include "engine/nodes/nodes.h"

static bool keeps_values(const Node *node)
{
    return node->type == &reshape_node ||
           (node->type == &convert_node && node->outputs.items[0]->type == TYPE_F32 &&
            ((const ConvertNode *)node->spec)->scaling.channels == 0);
}

static bool is_mask(const Value *value)
{
    return value->producer && value->producer->type == &mark_node;
}

/* The sum of two masks is their union, and the product their intersection. */
static bool joins_masks(const Node *node)
{
    return (node->type == &add_node || node->type == &multiply_node) && is_mask(node->inputs.items[0]) &&
           is_mask(node->inputs.items[1]);
}

bool host_mask_find_fields(const Value *mask, bool *wanted)
{
    const Node *node = mask->producer;
    if (node && node->type == &field_node)
        return wanted[((const FieldNode *)node->spec)->field] = true;
    TRY(node && (is_mask(mask) || joins_masks(node) || keeps_values(node)));
    for (int64_t i = 0; i < node->inputs.count; i++)
        TRY(host_mask_find_fields(node->inputs.items[i], wanted));
    return true;
}

static float stored_element(const Value *value, const Destination *fields, int64_t at)
{
    const void *data = fields[((const FieldNode *)value->producer->spec)->field].data;
    return value->type == TYPE_U8    ? (float)((const uint8_t *)data)[at]
           : value->type == TYPE_I32 ? (float)((const int32_t *)data)[at]
                                     : ((const float *)data)[at];
}

static float element(const Value *value, const Destination *fields, int64_t at)
{
    const Node *node = value->producer;
    if (node->type == &field_node)
        return stored_element(value, fields, at);
    if (is_mask(value))
        return host_mask_keeps(value, fields, at);
    const float first = element(node->inputs.items[0], fields, at);
    if (keeps_values(node))
        return first;
    const float second = element(node->inputs.items[1], fields, at);
    return node->type == &add_node ? first + second : first * second;
}

bool host_mask_keeps(const Value *mask, const Destination *fields, int64_t step)
{
    const Value *in = mask->producer->inputs.items[0];
    const float masked = *(const float *)mask->producer->spec;
    for (int64_t width = shape_last(in->shape), column = 0; column < width; column++)
        if (element(in, fields, step * width + column) != masked)
            return true;
    return false;
}
