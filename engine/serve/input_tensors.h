/* Reads the input tensors of the Open Inference Protocol into rows: a tensor a column, its first axis the
 * rows. */
#pragma once

#include "engine/serve/exchange.h"

/* `binary` is what follows the JSON in the body. */
bool input_tensors_read(Exchange *exchange, Rows *rows, JsonValue inputs, const char *binary,
                        int64_t binary_bytes, Error *error);
