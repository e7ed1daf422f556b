/* Builds one ONNX graph, a node at a time. A tensor is known by its name. */
#pragma once

#include "engine/base/options.h"
#include "engine/core/shape.h"
#include "onnx.pb-c.h"

typedef enum {
    ONNX_FLOAT = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT,
    ONNX_UINT8 = ONNX__TENSOR_PROTO__DATA_TYPE__UINT8,
    ONNX_INT8 = ONNX__TENSOR_PROTO__DATA_TYPE__INT8,
    ONNX_INT32 = ONNX__TENSOR_PROTO__DATA_TYPE__INT32,
    ONNX_INT64 = ONNX__TENSOR_PROTO__DATA_TYPE__INT64,
    ONNX_DOUBLE = ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE,
    ONNX_STRING = ONNX__TENSOR_PROTO__DATA_TYPE__STRING,
    ONNX_BOOL = ONNX__TENSOR_PROTO__DATA_TYPE__BOOL,
} OnnxType;

#define ONNX_ML_DOMAIN "ai.onnx.ml"

/* An input or output of the graph. Its first axis is the batch. */
typedef struct {
    const char *name;
    OnnxType type;
    Shape shape;       /* of one example */
    const char *steps; /* the name of the second axis, if its size is open */
} Port;

typedef struct {
    Region region;
    const char *layer; /* what is added now is named after it */
    LIST(Onnx__NodeProto *) nodes;
    LIST(Onnx__TensorProto *) constants;
    LIST(Onnx__ValueInfoProto *) inputs, outputs;
    void *names; /* those that are taken, as a tree of tsearch's */
    LIST(void *) blocks;
    Error shortage; /* set once a block could not be allocated; writing the graph then fails with it */
} OnnxGraph;

void onnx_graph_free(OnnxGraph *graph);

/* `wanted` as valid UTF-8, with a number after it if it is taken. */
const char *onnx_new_name(OnnxGraph *graph, const char *wanted);

/* A port's name comes from onnx_new_name. */
void onnx_add_input(OnnxGraph *graph, Port port);
void onnx_add_output(OnnxGraph *graph, Port port, const char *tensor);

/* Adds a node and returns its output. A NULL input is an optional one that is left out. */
const char *onnx_add_node(OnnxGraph *graph, const char *type, const char *const *inputs, int64_t count);
#define NODE(graph, type, ...) \
    onnx_add_node(graph, type, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

/* These change the node that was added last. */
const char *onnx_next_output(OnnxGraph *graph);
void onnx_name_after_layer(OnnxGraph *graph); /* unless a node has that name already */
void onnx_set_integer(OnnxGraph *graph, const char *key, int64_t value);
void onnx_set_integers(OnnxGraph *graph, const char *key, const int64_t *values, int64_t count);
void onnx_set_float(OnnxGraph *graph, const char *key, float value);
void onnx_set_floats(OnnxGraph *graph, const char *key, const float *values, int64_t count);
void onnx_set_text(OnnxGraph *graph, const char *key, const char *text);
void onnx_set_texts(OnnxGraph *graph, const char *key, const char *const *texts, int64_t count);

/* Adds a LabelEncoder, which gives each element's int64 in `values`, or `otherwise`. Its keys are set next.
 */
const char *onnx_look_up(OnnxGraph *graph, const char *tensor, IntegerList values, int64_t otherwise);
void onnx_set_doubles(OnnxGraph *graph, const char *key, NumberList values); /* as a tensor */

/* The rules write ONNX_OPSET. This changes the nodes that ONNX_RAW_OPSET defines otherwise. */
void onnx_raise_opset(OnnxGraph *graph);

/* Memory for a constant that lasts as long as the graph; NULL after a shortage. */
void *onnx_block(OnnxGraph *graph, int64_t bytes);

/* Constants. onnx_constant does not copy `data`, which must outlive the graph; the others do. */
const char *onnx_constant(OnnxGraph *graph, const char *name, OnnxType type, Shape shape, const void *data);
const char *onnx_small_constant(OnnxGraph *graph, OnnxType type, Shape shape, const void *data);
const char *onnx_filled(OnnxGraph *graph, Shape shape, float value);
const char *onnx_float(OnnxGraph *graph, float value);
const char *onnx_double(OnnxGraph *graph, double value);
const char *onnx_doubles(OnnxGraph *graph, NumberList values);
const char *onnx_texts(OnnxGraph *graph, const char *text, int64_t count); /* that many of it */
const char *onnx_integer(OnnxGraph *graph, int64_t value);
const char *onnx_integers(OnnxGraph *graph, const int64_t *values, int64_t count);
#define INTEGERS(graph, ...) \
    onnx_integers(graph, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* Nodes whose attribute always goes with them. */
const char *onnx_cast(OnnxGraph *graph, const char *tensor, OnnxType type);
const char *onnx_concat(OnnxGraph *graph, const char *first, const char *second, int64_t axis);
const char *onnx_join(OnnxGraph *graph, TextList tensors); /* side by side, along axis 1 */
const char *onnx_gather(OnnxGraph *graph, const char *tensor, const char *indices, int64_t axis);
const char *onnx_unsqueeze(OnnxGraph *graph, const char *tensor, int64_t axis);
const char *onnx_sizes(OnnxGraph *graph, const char *tensor, int64_t first_axis, int64_t count);
