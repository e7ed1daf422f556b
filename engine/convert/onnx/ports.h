/* The inputs and outputs of an exported model, and their descriptions for the metadata. */
#pragma once

#include "engine/convert/onnx/rules.h"

/* An exporter for each member, all writing to one graph. */
typedef LIST(Exporter) Exporters;

/* The fields come first among a graph's nodes. */
static inline const Value *onnx_input_value(const Exporter *e, int input)
{
    return e->model->graph.nodes.items[input]->outputs.items[0];
}

/* `names` are by field. Both return a list of descriptions. The outputs are the mean over the members. */
Tree *onnx_add_inputs(Region *region, Exporters exporters, StoredMembers members, const char *const *names);

/* `unusable` is NULL, or bool [batch, 1]: the rows that get NaN. */
Tree *onnx_add_outputs(Region *region, Exporters exporters, const char *const *names, const char *unusable);

Tree *onnx_describe_port(Region *region, Tree *list, Port port); /* appends to the list */
void onnx_describe_field(Region *region, Tree *port, const Field *field);
