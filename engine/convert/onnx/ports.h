/* The inputs and outputs of an exported model, and their descriptions for the metadata. */
#pragma once

#include "engine/convert/onnx/rules.h"

/* An exporter for each member, all writing to one graph. */
typedef LIST(Exporter) Exporters;

/* `names` are by field. Both return a list of descriptions. The outputs are the mean over the members. */
Tree *onnx_add_inputs(Region *region, Exporters exporters, StoredMembers members, const char *const *names);
Tree *onnx_add_outputs(Region *region, Exporters exporters, const char *const *names);

void onnx_describe_field(Region *region, Tree *port, const Field *field);
