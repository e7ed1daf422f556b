/* Fills in protobuf-c's structs for the nodes, attributes, constants and ports of a graph. */
#include "engine/convert/onnx/builder.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/utf8.h"

static void leave_to_region(void *name)
{
    (void)name;
}

void onnx_graph_free(OnnxGraph *graph)
{
    tdestroy(graph->names, leave_to_region);
    for (int64_t i = 0; i < graph->blocks.count; i++)
        free(graph->blocks.items[i]);
    region_free(&graph->region);
}

static char *valid_text(OnnxGraph *graph, const char *text)
{
    Text valid = {0};
    utf8_append_valid(&valid, text);
    char *copy = region_text(&graph->region, text_string(&valid));
    text_free(&valid);
    return copy;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

const char *onnx_new_name(OnnxGraph *graph, const char *wanted)
{
    const char *stem = valid_text(graph, wanted), *name = stem;
    for (int number = 2; tfind(name, &graph->names, compare_names); number++)
        name = region_format(&graph->region, "%s_%d", stem, number);
    if (!tsearch(name, &graph->names, compare_names))
        error_set(&graph->shortage, STATUS_RESOURCE, "not enough memory for the graph's names");
    return name;
}

static char *name_in_layer(OnnxGraph *graph, const char *part)
{
    return (char *)onnx_new_name(graph, region_format(&graph->region, "%s/%s", graph->layer, part));
}

/* protobuf-c keeps a repeated field as a count and an array, here one that grows by an item at a time. */
static void *one_longer(OnnxGraph *graph, const void *pointers, size_t *count)
{
    void *longer = region_allocate(&graph->region, ++*count * sizeof(void *));
    return pointers ? memcpy(longer, pointers, (*count - 1) * sizeof(void *)) : longer;
}

static void add_axis(OnnxGraph *graph, Onnx__TensorShapeProto *shape, const char *name, int64_t size)
{
    Onnx__TensorShapeProto__Dimension *axis = NEW(&graph->region, Onnx__TensorShapeProto__Dimension);
    onnx__tensor_shape_proto__dimension__init(axis);
    axis->value_case = name ? ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM
                            : ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    if (name)
        axis->dim_param = valid_text(graph, name);
    else
        axis->dim_value = size;
    shape->dim = one_longer(graph, shape->dim, &shape->n_dim);
    shape->dim[shape->n_dim - 1] = axis;
}

static Onnx__ValueInfoProto *describe_port(OnnxGraph *graph, Port port)
{
    struct Description {
        Onnx__ValueInfoProto value;
        Onnx__TypeProto type;
        Onnx__TypeProto__Tensor tensor;
        Onnx__TensorShapeProto shape;
    } *parts = NEW(&graph->region, struct Description);
    *parts = (struct Description){ONNX__VALUE_INFO_PROTO__INIT, ONNX__TYPE_PROTO__INIT,
                                  ONNX__TYPE_PROTO__TENSOR__INIT, ONNX__TENSOR_SHAPE_PROTO__INIT};
    parts->value.name = (char *)port.name;
    parts->value.type = &parts->type;
    parts->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    parts->type.tensor_type = &parts->tensor;
    parts->tensor.has_elem_type = true;
    parts->tensor.elem_type = port.type;
    parts->tensor.shape = &parts->shape;
    add_axis(graph, &parts->shape, "batch", 0);
    for (int axis = 0; axis < port.shape.rank; axis++)
        add_axis(graph, &parts->shape, axis == 0 ? port.steps : NULL, port.shape.sizes[axis]);
    return &parts->value;
}

static Onnx__NodeProto *last_node(const OnnxGraph *graph)
{
    return graph->nodes.items[graph->nodes.count - 1];
}

void onnx_add_input(OnnxGraph *graph, Port port)
{
    APPEND(&graph->region, graph->inputs, describe_port(graph, port));
}

void onnx_add_output(OnnxGraph *graph, Port port, const char *tensor)
{
    NODE(graph, "Identity", tensor);
    last_node(graph)->output[0] = (char *)port.name;
    APPEND(&graph->region, graph->outputs, describe_port(graph, port));
}

const char *onnx_next_output(OnnxGraph *graph)
{
    Onnx__NodeProto *node = last_node(graph);
    node->output = one_longer(graph, node->output, &node->n_output);
    return node->output[node->n_output - 1] = name_in_layer(graph, node->op_type);
}

const char *onnx_add_node(OnnxGraph *graph, const char *type, const char *const *inputs, int64_t count)
{
    Onnx__NodeProto *node = NEW(&graph->region, Onnx__NodeProto);
    onnx__node_proto__init(node);
    node->op_type = (char *)type;
    while (count > 0 && !inputs[count - 1])
        count--;
    node->input = NEW_ARRAY(&graph->region, char *, count);
    for (; (int64_t)node->n_input < count; node->n_input++)
        node->input[node->n_input] = inputs[node->n_input] ? (char *)inputs[node->n_input] : "";
    APPEND(&graph->region, graph->nodes, node);
    return node->name = (char *)onnx_next_output(graph);
}

void onnx_name_after_layer(OnnxGraph *graph)
{
    char *name = valid_text(graph, graph->layer);
    for (int64_t i = graph->nodes.count - 1; i >= 0; i--)
        if (strcmp(graph->nodes.items[i]->name, name) == 0)
            return;
    last_node(graph)->name = name;
}

static Onnx__AttributeProto *add_attribute(OnnxGraph *graph, const char *key,
                                           Onnx__AttributeProto__AttributeType type)
{
    Onnx__NodeProto *node = last_node(graph);
    Onnx__AttributeProto *attribute = NEW(&graph->region, Onnx__AttributeProto);
    onnx__attribute_proto__init(attribute);
    attribute->name = (char *)key;
    attribute->has_type = true;
    attribute->type = type;
    node->attribute = one_longer(graph, node->attribute, &node->n_attribute);
    return node->attribute[node->n_attribute - 1] = attribute;
}

void onnx_set_integer(OnnxGraph *graph, const char *key, int64_t value)
{
    Onnx__AttributeProto *attribute = add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
    attribute->has_i = true;
    attribute->i = value;
}

void onnx_set_integers(OnnxGraph *graph, const char *key, const int64_t *values, int64_t count)
{
    Onnx__AttributeProto *attribute = add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
    attribute->n_ints = (size_t)count;
    attribute->ints = region_copy(&graph->region, values, (size_t)count * sizeof *values);
}

void onnx_set_float(OnnxGraph *graph, const char *key, float value)
{
    Onnx__AttributeProto *attribute = add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT);
    attribute->has_f = true;
    attribute->f = value;
}

void onnx_set_floats(OnnxGraph *graph, const char *key, const float *values, int64_t count)
{
    Onnx__AttributeProto *attribute =
        add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS);
    attribute->n_floats = (size_t)count;
    attribute->floats = region_copy(&graph->region, values, (size_t)count * sizeof *values);
}

static ProtobufCBinaryData bytes_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

void onnx_set_text(OnnxGraph *graph, const char *key, const char *text)
{
    Onnx__AttributeProto *attribute =
        add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING);
    attribute->has_s = true;
    attribute->s = bytes_of(text);
}

void onnx_set_texts(OnnxGraph *graph, const char *key, const char *const *texts, int64_t count)
{
    Onnx__AttributeProto *attribute =
        add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS);
    attribute->n_strings = (size_t)count;
    attribute->strings = NEW_ARRAY(&graph->region, ProtobufCBinaryData, count);
    for (int64_t i = 0; i < count; i++)
        attribute->strings[i] = bytes_of(texts[i]);
}

void *onnx_block(OnnxGraph *graph, int64_t bytes)
{
    void *block = allocate_large(bytes, "the weights in ONNX's layout", &graph->shortage);
    APPEND(&graph->region, graph->blocks, block);
    return block;
}

static size_t bytes_in(OnnxType type, Shape shape)
{
    const int64_t each = type == ONNX_INT64 || type == ONNX_DOUBLE  ? 8
                         : type == ONNX_FLOAT || type == ONNX_INT32 ? 4
                                                                    : 1;
    return (size_t)(each * shape_count(shape));
}

static Onnx__TensorProto *new_tensor(OnnxGraph *graph, OnnxType type, Shape shape, const void *data)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw_data is little-endian");
    Onnx__TensorProto *tensor = NEW(&graph->region, Onnx__TensorProto);
    onnx__tensor_proto__init(tensor);
    tensor->has_data_type = true;
    tensor->has_raw_data = type != ONNX_STRING;
    tensor->data_type = type;
    tensor->n_dims = (size_t)shape.rank;
    tensor->dims = region_copy(&graph->region, shape.sizes, sizeof shape.sizes);
    if (tensor->has_raw_data)
        tensor->raw_data = (ProtobufCBinaryData){bytes_in(type, shape), (uint8_t *)data};
    return tensor;
}

void onnx_set_doubles(OnnxGraph *graph, const char *key, NumberList values)
{
    add_attribute(graph, key, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR)->t =
        new_tensor(graph, ONNX_DOUBLE, SHAPE(values.count),
                   region_copy(&graph->region, values.items, (size_t)values.count * sizeof(double)));
}

static const char *add_constant(OnnxGraph *graph, const char *name, OnnxType type, Shape shape,
                                const void *data)
{
    Onnx__TensorProto *tensor = new_tensor(graph, type, shape, data);
    tensor->name = (char *)name;
    APPEND(&graph->region, graph->constants, tensor);
    return name;
}

const char *onnx_constant(OnnxGraph *graph, const char *name, OnnxType type, Shape shape, const void *data)
{
    return add_constant(graph, onnx_new_name(graph, name), type, shape, data);
}

const char *onnx_small_constant(OnnxGraph *graph, OnnxType type, Shape shape, const void *data)
{
    return add_constant(graph, name_in_layer(graph, "constant"), type, shape,
                        region_copy(&graph->region, data, bytes_in(type, shape)));
}

const char *onnx_filled(OnnxGraph *graph, Shape shape, float value)
{
    const int64_t count = shape_count(shape);
    float *values = onnx_block(graph, count * (int64_t)sizeof *values);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = value;
    return add_constant(graph, name_in_layer(graph, "constant"), ONNX_FLOAT, shape, values);
}

const char *onnx_float(OnnxGraph *graph, float value)
{
    return onnx_small_constant(graph, ONNX_FLOAT, (Shape){0}, &value);
}

const char *onnx_double(OnnxGraph *graph, double value)
{
    return onnx_small_constant(graph, ONNX_DOUBLE, (Shape){0}, &value);
}

const char *onnx_doubles(OnnxGraph *graph, NumberList values)
{
    return onnx_small_constant(graph, ONNX_DOUBLE, SHAPE(values.count), values.items);
}

const char *onnx_texts(OnnxGraph *graph, const char *text, int64_t count)
{
    const char *name = add_constant(graph, name_in_layer(graph, "constant"), ONNX_STRING, SHAPE(count), NULL);
    Onnx__TensorProto *tensor = graph->constants.items[graph->constants.count - 1];
    tensor->string_data = NEW_ARRAY(&graph->region, ProtobufCBinaryData, count);
    while ((int64_t)tensor->n_string_data < count)
        tensor->string_data[tensor->n_string_data++] = bytes_of(text);
    return name;
}

const char *onnx_integer(OnnxGraph *graph, int64_t value)
{
    return onnx_small_constant(graph, ONNX_INT64, (Shape){0}, &value);
}

const char *onnx_integers(OnnxGraph *graph, const int64_t *values, int64_t count)
{
    return onnx_small_constant(graph, ONNX_INT64, SHAPE(count), values);
}

const char *onnx_cast(OnnxGraph *graph, const char *tensor, OnnxType type)
{
    const char *out = NODE(graph, "Cast", tensor);
    onnx_set_integer(graph, "to", type);
    return out;
}

const char *onnx_concat(OnnxGraph *graph, const char *first, const char *second, int64_t axis)
{
    const char *out = NODE(graph, "Concat", first, second);
    onnx_set_integer(graph, "axis", axis);
    return out;
}

const char *onnx_join(OnnxGraph *graph, TextList tensors)
{
    if (tensors.count == 1)
        return tensors.items[0];
    const char *out = onnx_add_node(graph, "Concat", tensors.items, tensors.count);
    onnx_set_integer(graph, "axis", 1);
    return out;
}

const char *onnx_gather(OnnxGraph *graph, const char *tensor, const char *indices, int64_t axis)
{
    const char *out = NODE(graph, "Gather", tensor, indices);
    onnx_set_integer(graph, "axis", axis);
    return out;
}

const char *onnx_unsqueeze(OnnxGraph *graph, const char *tensor, int64_t axis)
{
    return NODE(graph, "Unsqueeze", tensor, INTEGERS(graph, axis));
}

const char *onnx_look_up(OnnxGraph *graph, const char *tensor, IntegerList values, int64_t otherwise)
{
    const char *out = NODE(graph, "LabelEncoder", tensor);
    last_node(graph)->domain = ONNX_ML_DOMAIN;
    onnx_set_integers(graph, "values_int64s", values.items, values.count);
    onnx_set_integer(graph, "default_int64", otherwise);
    return out;
}

/* From opset 18 on, every reduction takes its axes as an input. */
void onnx_raise_opset(OnnxGraph *graph)
{
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        Onnx__NodeProto *node = graph->nodes.items[i];
        for (size_t k = 0; text_starts_with(node->op_type, "Reduce") && k < node->n_attribute; k++) {
            const Onnx__AttributeProto *axes = node->attribute[k];
            if (!text_equal(axes->name, "axes"))
                continue;
            node->input = one_longer(graph, node->input, &node->n_input);
            node->input[1] = (char *)onnx_integers(graph, axes->ints, (int64_t)axes->n_ints);
            node->attribute[k] = node->attribute[--node->n_attribute];
        }
    }
}

const char *onnx_sizes(OnnxGraph *graph, const char *tensor, int64_t first_axis, int64_t count)
{
    const char *out = NODE(graph, "Shape", tensor);
    onnx_set_integer(graph, "start", first_axis);
    onnx_set_integer(graph, "end", first_axis + count);
    return out;
}
