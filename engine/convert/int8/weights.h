/* Turns calibrated float kernels into int8, with a scale for each output channel. */
#pragma once

#include "engine/convert/int8/calibrate.h"

/* Whether some input could take a sum past 32 bits. It takes over 66,000 weights to one output. */
bool site_can_overflow(const Site *site, const void *weights);

/* The ModelSpec.quantization that makes the kernels of these layers int8. */
Tree *sites_quantization(Region *region, Sites sites, TextList layers);

/*
 * Fills the weight block of `model` from that of `plain`, the same model in float, in which the sites were
 * found. A bias becomes a whole number of its sums' steps, since ONNX's integer operators can hold no other.
 */
void quantize_weights(const Model *plain, const void *plain_weights, Sites sites, const Model *model,
                      void *weights);
