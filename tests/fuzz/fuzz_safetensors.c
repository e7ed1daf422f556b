/* Any bytes as a safetensors file: it is refused, or each tensor is found by name and reads within its shape.
 */
#include <stdlib.h>

#include "engine/store/safetensors.h"
#include "tests/fuzz/harness.h"

static void read_tensor(const Safetensors *set, const StoredTensor *tensor, size_t file_bytes)
{
    Error error;
    require(safetensors_find(set, tensor->name) == tensor);
    if (!safetensors_read(tensor, NULL, &error)) {
        harness_check_refusal(&error);
        return;
    }
    require(shape_count(tensor->shape) <= (int64_t)file_bytes);
    float *values = allocate((size_t)shape_count(tensor->shape) * sizeof *values + 1);
    require(safetensors_read(tensor, values, &error));
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    Safetensors set = {0};
    Error error;
    if (safetensors_add_file(&set, harness_file(&region, bytes, length), &error))
        for (int64_t i = 0; i < set.tensors.count; i++)
            read_tensor(&set, &set.tensors.items[i], length);
    else
        harness_check_refusal(&error);
    safetensors_close(&set);
    region_free(&region);
    return 0;
}
