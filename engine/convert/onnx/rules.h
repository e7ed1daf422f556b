/* The API of the rules that turn our nodes into ONNX's. Each node type has a row in the table in rules.c. */
#pragma once

#include "engine/convert/onnx/builder.h"
#include "engine/convert/onnx/export.h"
#include "engine/losses/forecast.h"
#include "engine/nodes/nodes.h"

/* The order of a tensor's axes. A value is transposed only when a node needs it in another one. */
typedef enum {
    CHANNELS_LAST,  /* ours: [batch, ..., channels] */
    CHANNELS_FIRST, /* for convolution, pooling and batch norm: [batch, channels, ...] */
    STEPS_FIRST,    /* for LSTM and GRU: [steps, batch, ...] */
    LAYOUT_COUNT,
} Layout;

/* The ONNX tensors that stand for a Value. */
typedef struct {
    const char *tensors[LAYOUT_COUNT]; /* those made so far */
    Layout layout;                     /* that it was made in */
    int readers;
    const Node *reader; /* the last of them */
    const char
        *cache; /* in a decoder's step: its keys or values of the steps before, and once read, of this too */
} Translation;

typedef struct {
    OnnxGraph *graph;
    const Model *model;
    const char *weights;
    bool signed_weights;
    Translation *values;                                /* by index */
    const char *lengths[MAX_TIMELINES];                 /* int32 [batch], once made */
    const char *window_units[MAX_FIELDS][WINDOW_UNITS]; /* the inputs, for each normalized target */
    const char *steps_taken;                            /* in a decoder's step: int64 [1] */
} Exporter;

typedef void Rule(Exporter *e, const Node *node);
Rule export_linear, export_conv, export_pool, export_batch_norm, export_layer_norm, export_response_norm,
    export_recurrent, export_number_embedding, export_scale_vectors, export_position, export_attention,
    export_conv_transpose, export_resample, export_rescale, export_standardize, export_channel_affine;
Rule export_mark, export_sift, export_unsift, export_flip, export_additive_attention, export_slice,
    export_learned;

/* A decoder's rule takes int32 [batch], the tokens before, and returns the logits: see step.h. */
typedef struct Decoding Decoding;
typedef const char *StepRule(Decoding *d, const char *token);
StepRule export_recurrent_step, export_transformer_step;
StepRule *onnx_step_rule(const Node *decoder);

/* A padded step's score, which softmax turns into 0. Infinity would give NaN if all steps were padding. */
#define ONNX_NO_ATTENTION (-1e30f)

/* Names a layer that has a node without a rule. */
bool onnx_check_rules(NodeList nodes, Error *error);

/* Applies the rule of each node that an output depends on. */
void export_nodes(Exporter *e, NodeList nodes);
const char *export_activation(Exporter *e, const char *tensor, Activation activation);

static inline OnnxType onnx_input_type(const Field *field)
{
    return field->type == TYPE_I32 && field->scaling.channels == 0 ? ONNX_INT32 : ONNX_FLOAT;
}

/* values.c */

void onnx_bind_value(Exporter *e, const Value *value, Layout layout, const char *tensor);
Layout onnx_layout_of(const Exporter *e, const Value *value);
const char *onnx_tensor_in(Exporter *e, const Value *value, Layout layout);
const char *onnx_change_layout(Exporter *e, const char *tensor, int rank, Layout from, Layout to);

/* Where a layout puts one of our axes, counted from 0 without the batch. */
int64_t onnx_axis_in(Layout layout, int rank, int axis);

const char *onnx_lengths_of(Exporter *e, int timeline); /* NULL for NO_TIMELINE */
const char *onnx_steps_name(Exporter *e, int timeline); /* of its axis in a Port; likewise */

/* True at the real steps of `tensor`, which has the axes of `value` in that layout. It broadcasts. */
const char *onnx_real_steps(Exporter *e, const Value *value, Layout layout, const char *tensor);

/* `tensor` with `padding` in every step past its example's length; itself if lengths do not vary. */
const char *onnx_padded_with(Exporter *e, const Value *value, Layout layout, const char *tensor,
                             float padding);

/* products.c */

const void *onnx_weight_values(const Exporter *e, const Parameter *parameter);
const char *onnx_parameter_tensor(Exporter *e, const Parameter *parameter); /* as it is; NULL for NULL */

/*
 * A kernel as floats. `data` is the kernel rearranged to `shape`, with its outputs along `output_axis`, and
 * `scales` are an int8 kernel's, in their new order.
 */
const char *onnx_kernel_tensor(Exporter *e, const Parameter *kernel, Shape shape, const void *data,
                               int64_t output_axis, const float *scales);

/* A bias to add to the product with `kernel`: int32 if that is int8 and the bias fits. NULL for NULL. */
const char *onnx_bias_tensor(Exporter *e, const Parameter *bias, const Parameter *kernel);

/* Rounded as the product with `kernel` rounds its input; unchanged unless that is int8. */
const char *onnx_rounded_for(Exporter *e, const char *tensor, const Parameter *kernel);
const char *onnx_input_for(Exporter *e, const Value *value, Layout layout, const Parameter *kernel);

/* The input of a node that only moves or picks values, already rounded if they all go to an int8 product. */
const char *onnx_input_to_move(Exporter *e, const Node *node, Layout layout);

/* [batch, inputs] * kernel + bias */
const char *export_product(Exporter *e, const char *rounded, const Parameter *kernel, const Parameter *bias);

/* recurrent.c */

/* The tensors of an LSTM or GRU node. States are [batch, units]; a GRU has no memory. */
typedef struct {
    const char *sequence; /* [steps, batch, ...] */
    const char *hidden, *memory;
} CellTensors;

/* Absent states are zeros. What it returns has ONNX's axis for the direction before the batch. */
CellTensors export_cell(Exporter *e, const CellSpec *cell, CellTensors in, const char *lengths, bool reverse);
const char *onnx_without_direction(Exporter *e, const char *state); /* NULL for NULL */
