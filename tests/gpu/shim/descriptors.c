/* The fake cuDNN's handles and descriptors. */
#include "tests/gpu/shim/descriptors.h"

#include <stdlib.h>

#include "engine/base/memory.h"

EXPORTED size_t cudnnGetVersion(void)
{
    REQUIRE(!shim_lacks("cudnn_graph"));
    return (size_t)shim_setting("SHIM_CUDNN", 91900);
}

/* The real one aborts when a call needs a part that is missing, and from 9.11 on serves no card before
 * Turing. */
static bool is_usable(void)
{
    return !shim_lacks("cudnn_ops") && !shim_lacks("cudnn_cnn") &&
           (cudnnGetVersion() < 91100 || shim_capability() >= 75);
}

#define LIFETIME(Suffix, Type, name)                                                        \
    EXPORTED cudnnStatus_t cudnnCreate##Suffix(Type *name) /* NOLINT: Type is a typename */ \
    {                                                                                       \
        REQUIRE(!is_capturing() && is_usable());                                            \
        *(name) = allocate(sizeof **(name));                                                \
        return CUDNN_STATUS_SUCCESS;                                                        \
    }                                                                                       \
    EXPORTED cudnnStatus_t cudnnDestroy##Suffix(Type name)                                  \
    {                                                                                       \
        free(name);                                                                         \
        return CUDNN_STATUS_SUCCESS;                                                        \
    }

LIFETIME(, cudnnHandle_t, handle)
LIFETIME(TensorDescriptor, cudnnTensorDescriptor_t, tensorDesc)
LIFETIME(FilterDescriptor, cudnnFilterDescriptor_t, filterDesc)
LIFETIME(ConvolutionDescriptor, cudnnConvolutionDescriptor_t, convDesc)

EXPORTED const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return status ? "an error of the shim" : "success";
}

EXPORTED cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_dimensions(Dimensions *to, cudnnTensorFormat_t format, Dimensions is)
{
    REQUIRE(format == CUDNN_TENSOR_NHWC && (is.type == CUDNN_DATA_FLOAT || is.type == CUDNN_DATA_BFLOAT16));
    REQUIRE(is.count > 0 && is.channels > 0 && is.height > 0 && is.width > 0);
    REQUIRE(is.type == CUDNN_DATA_FLOAT || shim_capability() >= 80);
    *to = is;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                                  cudnnTensorFormat_t format, cudnnDataType_t dataType, int n,
                                                  int c, int h, int w)
{
    REQUIRE((int64_t)n * c * h * w <= MAX_CALL_ELEMENTS);
    return set_dimensions(&tensorDesc->is, format, (Dimensions){n, c, h, w, dataType});
}

EXPORTED cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc,
                                                  cudnnDataType_t dataType, cudnnTensorFormat_t format, int k,
                                                  int c, int h, int w)
{
    return set_dimensions(&filterDesc->is, format, (Dimensions){k, c, h, w, dataType});
}

EXPORTED cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h,
                                                       int pad_w, int u, int v, int dilation_h,
                                                       int dilation_w, cudnnConvolutionMode_t mode,
                                                       cudnnDataType_t computeType)
{
    REQUIRE(pad_h >= 0 && pad_w >= 0 && u > 0 && v > 0 && dilation_h > 0 && dilation_w > 0);
    REQUIRE(mode == CUDNN_CROSS_CORRELATION && computeType == CUDNN_DATA_FLOAT);
    *convDesc =
        (struct cudnnConvolutionStruct){{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}, .groups = 1};
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount)
{
    REQUIRE(groupCount > 0);
    convDesc->groups = groupCount;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                                   cudnnMathType_t mathType)
{
    convDesc->math = mathType;
    return CUDNN_STATUS_SUCCESS;
}
