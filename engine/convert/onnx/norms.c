/* The rules for normalisation. */
#include "engine/convert/onnx/rules.h"

static const char *parameter_or(Exporter *e, const Parameter *parameter, const Value *in, float neutral)
{
    return parameter ? onnx_parameter_tensor(e, parameter)
                     : onnx_filled(e->graph, SHAPE(shape_last(in->shape)), neutral);
}

static void export_norm(Exporter *e, const Node *node, const char *type, Layout layout)
{
    const NormNode *norm = node->spec;
    const Value *in = node->inputs.items[0];
    const char *x = onnx_tensor_in(e, in, layout);
    const char *gamma = parameter_or(e, norm->gamma, in, 1), *beta = parameter_or(e, norm->beta, in, 0);
    const char *mean = onnx_parameter_tensor(e, norm->moving_mean);
    const char *out =
        NODE(e->graph, type, x, gamma, beta, mean, onnx_parameter_tensor(e, norm->moving_variance));
    onnx_name_after_layer(e->graph);
    onnx_set_float(e->graph, "epsilon", norm->epsilon);
    onnx_bind_value(e, node->outputs.items[0], layout, out);
}

void export_batch_norm(Exporter *e, const Node *node)
{
    export_norm(e, node, "BatchNormalization", CHANNELS_FIRST);
}

void export_layer_norm(Exporter *e, const Node *node)
{
    export_norm(e, node, "LayerNormalization", CHANNELS_LAST);
}

/* ONNX's alpha is for the mean of the squares, not their sum. ONNX Runtime takes only images. */
static const char *response_norm(Exporter *e, const ResponseNorm *norm, const char *x, Shape shape)
{
    OnnxGraph *graph = e->graph;
    const int64_t channels = shape_last(shape), size = 2 * min64(norm->radius, channels - 1) + 1;
    const bool image = shape.rank == 3;
    const char *out =
        NODE(graph, "LRN", image ? x : NODE(graph, "Reshape", x, INTEGERS(graph, 0, channels, -1, 1)));
    onnx_name_after_layer(graph);
    onnx_set_integer(graph, "size", size);
    onnx_set_float(graph, "alpha", norm->alpha * (float)size);
    onnx_set_float(graph, "beta", norm->beta);
    onnx_set_float(graph, "bias", norm->bias);
    return image ? out : NODE(graph, "Reshape", out, NODE(graph, "Shape", x));
}

void export_response_norm(Exporter *e, const Node *node)
{
    const ResponseNorm *norm = node->spec;
    const Value *in = node->inputs.items[0];
    const char *x = onnx_tensor_in(e, in, CHANNELS_FIRST);
    const bool constant = norm->alpha == 0 || norm->beta == 0; /* which LRN does not allow */
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_FIRST,
                    constant ? NODE(e->graph, "Div", x, onnx_float(e->graph, powf(norm->bias, norm->beta)))
                             : response_norm(e, norm, x, in->shape));
}
