/* The fake cuDNN's convolutions. Its heuristics put first every kind of offer that must be turned down. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"
#include "tests/gpu/shim/descriptors.h"

typedef enum { FORWARD, BACKWARD_DATA, BACKWARD_FILTER } Direction;

/* The forward algorithms' numbers. Backwards, THRIFTY is racy, and all after PLAIN are to be shunned. */
enum { THRIFTY, PLAIN, GREEDY, UNSUPPORTED, TRANSFORM, ALGORITHM_COUNT };

static const size_t workspace_of[ALGORITHM_COUNT] = {[PLAIN] = 1000, [GREEDY] = 100 * GIB};

typedef struct {
    float alpha, beta;
    const void *x, *w, *y;
    int algorithm;
    void *workspace;
    size_t workspace_bytes;
} Arguments;

typedef struct {
    Dimensions x, w, y;
    struct cudnnConvolutionStruct is;
    Direction direction;
    cudaStream_t stream;
    Arguments given;
} Call;

static int64_t outputs_along(const Call *call, int axis, int64_t in, int64_t size)
{
    int64_t room = in + 2 * call->is.pad[axis] - ((size - 1) * call->is.dilation[axis] + 1);
    REQUIRE(room >= 0);
    return 1 + room / call->is.stride[axis];
}

static Call call_of(cudnnHandle_t handle, Direction direction, cudnnTensorDescriptor_t x,
                    cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t convolution,
                    cudnnTensorDescriptor_t y)
{
    Call call = {x->is, w->is, y->is, *convolution, direction, handle->stream};
    REQUIRE(call.x.type == call.w.type && call.x.type == call.y.type && call.x.count == call.y.count);
    REQUIRE(call.x.channels == call.w.channels * call.is.groups);
    REQUIRE(call.y.channels == call.w.count && call.w.count % call.is.groups == 0);
    REQUIRE(call.y.height == outputs_along(&call, 0, call.x.height, call.w.height));
    REQUIRE(call.y.width == outputs_along(&call, 1, call.x.width, call.w.width));
    return call;
}

/* With an odd number of images it offers nothing that can be taken, and leaves the caller to find PLAIN. */
static cudnnStatus_t offer(Call call, int requested, int *returned, void *offers)
{
    cudnnMathType_t math = call.is.math;
    cudnnDeterminism_t thrifty = call.direction == FORWARD ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC;
    const cudnnConvolutionFwdAlgoPerf_t all[] = {
        {(int)TRANSFORM, .determinism = CUDNN_DETERMINISTIC, .mathType = math},
        {(int)UNSUPPORTED, CUDNN_STATUS_NOT_SUPPORTED, .determinism = CUDNN_DETERMINISTIC, .mathType = math},
        {(int)PLAIN, .determinism = CUDNN_DETERMINISTIC, .mathType = CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION},
        {(int)GREEDY, .memory = workspace_of[GREEDY], .determinism = CUDNN_DETERMINISTIC, .mathType = math},
        {(int)THRIFTY, .determinism = thrifty, .mathType = CUDNN_DEFAULT_MATH},
    };
    REQUIRE(requested > 0 && !is_capturing());
    if (shim_lacks("algorithms"))
        return CUDNN_STATUS_NOT_SUPPORTED;
    *returned = (int)min64(requested, COUNT_OF(all) - (call.x.count % 2));
    memcpy(offers, all, sizeof all[0] * (size_t)*returned);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t measure(Call call, int algorithm, size_t *bytes)
{
    REQUIRE(algorithm >= 0 && algorithm < ALGORITHM_COUNT && call.is.groups > 0);
    *bytes = workspace_of[algorithm];
    return algorithm == UNSUPPORTED || shim_lacks("algorithms") ? CUDNN_STATUS_NOT_SUPPORTED
                                                                : CUDNN_STATUS_SUCCESS;
}

static Matrix matrix_of(Dimensions is, const void *data)
{
    int64_t columns = is.height * is.width * is.channels;
    return (Matrix){(void *)data, is.count, columns, columns, is.type == CUDNN_DATA_BFLOAT16};
}

/* One tap of one output pixel, for every filter. The operand being computed starts as zeros. */
static void do_tap(const Call *call, float *x, float *w, float *y)
{
    int64_t channels = call->w.channels, filter_size = call->w.height * call->w.width * channels;
    for (int64_t k = 0; k < call->w.count; k++, w += filter_size) {
        float *group = x + k / (call->w.count / call->is.groups) * channels;
        if (call->direction == FORWARD)
            y[k] += dot_product(group, w, channels);
        else if (call->direction == BACKWARD_DATA)
            add_scaled(group, y[k], w, channels);
        else
            add_scaled(w, y[k], group, channels);
    }
}

static void slide(const Call *call, float *x, float *w, float *y)
{
    for (int64_t pixel = 0; pixel < call->y.count * call->y.height * call->y.width; pixel++)
        for (int64_t tap = 0; tap < call->w.height * call->w.width; tap++) {
            int64_t n = pixel / call->y.width / call->y.height, p = pixel / call->y.width % call->y.height;
            int64_t h = p * call->is.stride[0] + tap / call->w.width * call->is.dilation[0] - call->is.pad[0];
            int64_t v = pixel % call->y.width * call->is.stride[1] +
                        tap % call->w.width * call->is.dilation[1] - call->is.pad[1];
            if (h >= 0 && h < call->x.height && v >= 0 && v < call->x.width)
                do_tap(call, x + ((n * call->x.height + h) * call->x.width + v) * call->x.channels,
                       w + tap * call->w.channels, y + pixel * call->y.channels);
        }
}

static void convolve(const void *arguments)
{
    const Call *call = arguments;
    Matrix operands[] = {[FORWARD] = matrix_of(call->y, call->given.y),
                         [BACKWARD_DATA] = matrix_of(call->x, call->given.x),
                         [BACKWARD_FILTER] = matrix_of(call->w, call->given.w)};
    float *values[COUNT_OF(operands)];
    if (call->given.workspace_bytes > 0)
        memset(call->given.workspace, 0xff, call->given.workspace_bytes);
    for (Direction i = FORWARD; i <= BACKWARD_FILTER; i++) {
        REQUIRE(matrix_is_on_device(operands[i]) && (uintptr_t)operands[i].data % 16 == 0);
        REQUIRE(i == call->direction || !matrices_overlap(operands[i], operands[call->direction]));
        values[i] = i == call->direction
                        ? allocate(sizeof(float) * (size_t)(operands[i].rows * operands[i].columns))
                        : matrix_read(operands[i], false, call->is.math != CUDNN_FMA_MATH);
    }
    slide(call, values[BACKWARD_DATA], values[BACKWARD_FILTER], values[FORWARD]);
    matrix_write(operands[call->direction], values[call->direction], call->given.alpha, call->given.beta);
    for (int i = 0; i < COUNT_OF(values); i++)
        free(values[i]);
}

static cudnnStatus_t start(Call call, cudnnConvolutionDescriptor_t convolution, Arguments given)
{
    REQUIRE(given.algorithm == PLAIN || (given.algorithm == THRIFTY && call.direction == FORWARD));
    REQUIRE(call.is.math != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION &&
            given.workspace_bytes >= workspace_of[given.algorithm]);
    REQUIRE(given.workspace_bytes == 0 || (is_on_device(given.workspace, (int64_t)given.workspace_bytes) &&
                                           (uintptr_t)given.workspace % 256 == 0));
    REQUIRE(convolution->warm || !is_capturing());
    convolution->warm = true;
    call.given = given;
    stream_add(call.stream, convolve, &call, sizeof call);
    return CUDNN_STATUS_SUCCESS;
}

/* The entries, whose parameters are in the order and with the names of cuDNN's header. */

EXPORTED cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnFilterDescriptor_t filterDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t destDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t *perfResults)
{
    return offer(call_of(handle, FORWARD, srcDesc, filterDesc, convDesc, destDesc), requestedAlgoCount,
                 returnedAlgoCount, perfResults);
}

EXPORTED cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t gradDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t *perfResults)
{
    return offer(call_of(handle, BACKWARD_DATA, gradDesc, filterDesc, convDesc, diffDesc), requestedAlgoCount,
                 returnedAlgoCount, perfResults);
}

EXPORTED cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t *perfResults)
{
    return offer(call_of(handle, BACKWARD_FILTER, srcDesc, gradDesc, convDesc, diffDesc), requestedAlgoCount,
                 returnedAlgoCount, perfResults);
}

EXPORTED cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc, cudnnConvolutionFwdAlgo_t algo,
    size_t *sizeInBytes)
{
    return measure(call_of(handle, FORWARD, xDesc, wDesc, convDesc, yDesc), algo, sizeInBytes);
}

EXPORTED cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc, cudnnConvolutionBwdDataAlgo_t algo,
    size_t *sizeInBytes)
{
    return measure(call_of(handle, BACKWARD_DATA, dxDesc, wDesc, convDesc, dyDesc), algo, sizeInBytes);
}

EXPORTED cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *sizeInBytes)
{
    return measure(call_of(handle, BACKWARD_FILTER, xDesc, gradDesc, convDesc, dyDesc), algo, sizeInBytes);
}

EXPORTED cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                               cudnnTensorDescriptor_t xDesc, const void *x,
                                               cudnnFilterDescriptor_t wDesc, const void *w,
                                               cudnnConvolutionDescriptor_t convDesc,
                                               cudnnConvolutionFwdAlgo_t algo, void *workSpace,
                                               size_t workSpaceSizeInBytes, const void *beta,
                                               cudnnTensorDescriptor_t yDesc, void *y)
{
    return start(call_of(handle, FORWARD, xDesc, wDesc, convDesc, yDesc), convDesc,
                 (Arguments){*(const float *)alpha, *(const float *)beta, x, w, y, algo, workSpace,
                             workSpaceSizeInBytes});
}

EXPORTED cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                                    cudnnFilterDescriptor_t wDesc, const void *w,
                                                    cudnnTensorDescriptor_t dyDesc, const void *dy,
                                                    cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnConvolutionBwdDataAlgo_t algo, void *workSpace,
                                                    size_t workSpaceSizeInBytes, const void *beta,
                                                    cudnnTensorDescriptor_t dxDesc, void *dx)
{
    return start(call_of(handle, BACKWARD_DATA, dxDesc, wDesc, convDesc, dyDesc), convDesc,
                 (Arguments){*(const float *)alpha, *(const float *)beta, dx, w, dy, algo, workSpace,
                             workSpaceSizeInBytes});
}

EXPORTED cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                                      cudnnTensorDescriptor_t dyDesc, const void *dy,
                                                      cudnnConvolutionDescriptor_t convDesc,
                                                      cudnnConvolutionBwdFilterAlgo_t algo, void *workSpace,
                                                      size_t workSpaceSizeInBytes, const void *beta,
                                                      cudnnFilterDescriptor_t dwDesc, void *dw)
{
    return start(call_of(handle, BACKWARD_FILTER, xDesc, dwDesc, convDesc, dyDesc), convDesc,
                 (Arguments){*(const float *)alpha, *(const float *)beta, x, dw, dy, algo, workSpace,
                             workSpaceSizeInBytes});
}
