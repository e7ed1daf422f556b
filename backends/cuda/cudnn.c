/* The calls into cuDNN, and the choice of an algorithm for each shape: by its heuristics, never by timing. */
#include "backends/cuda/cudnn.h"

#include <cudnn.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/library.h"
#include "engine/base/memory.h"

/* clang-format off */
#define FUNCTIONS(F) \
    F(cudnnCreate) F(cudnnDestroy) F(cudnnGetErrorString) F(cudnnGetVersion) F(cudnnSetStream) \
    F(cudnnCreateTensorDescriptor) F(cudnnSetTensor4dDescriptor) F(cudnnDestroyTensorDescriptor) \
    F(cudnnCreateFilterDescriptor) F(cudnnSetFilter4dDescriptor) F(cudnnDestroyFilterDescriptor) \
    F(cudnnCreateConvolutionDescriptor) F(cudnnSetConvolution2dDescriptor) F(cudnnDestroyConvolutionDescriptor) \
    F(cudnnSetConvolutionGroupCount) F(cudnnSetConvolutionMathType) \
    F(cudnnGetConvolutionForwardAlgorithm_v7) F(cudnnGetConvolutionForwardWorkspaceSize) \
    F(cudnnGetConvolutionBackwardDataAlgorithm_v7) F(cudnnGetConvolutionBackwardDataWorkspaceSize) \
    F(cudnnGetConvolutionBackwardFilterAlgorithm_v7) F(cudnnGetConvolutionBackwardFilterWorkspaceSize) \
    F(cudnnConvolutionForward) F(cudnnConvolutionBackwardData) F(cudnnConvolutionBackwardFilter)
/* clang-format on */

/* All of one type, so that two compare as bytes. */
typedef struct {
    Window window;
    int64_t kind, type, channels, filters, groups;
} Problem;

typedef struct {
    int number; /* in the enum of its kind of op */
    cudnnMathType_t math;
    size_t workspace_bytes;
} Algorithm;

typedef struct Plan {
    Problem problem;
    cudnnTensorDescriptor_t in, out;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    bool usable;
    Algorithm algorithm;
    struct Plan *next;
} Plan;

struct Cudnn {
    struct {
        FUNCTIONS(LIBRARY_POINTER)
    } call;
    cudnnHandle_t handle;
    Plan *plans;
};

/* Whether cuDNN just lacks a kernel. The statuses left out mean a faulty installation, which is an error. */
static bool is_refusal(cudnnStatus_t status)
{
    return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED &&
           (status < CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER ||
            status > CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE);
}

/* True on success. A refusal is no failure of the device. */
static bool check(Device *device, cudnnStatus_t status)
{
    bool our_fault = CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM;
    if (status != CUDNN_STATUS_SUCCESS && !is_refusal(status))
        device_fail(device, our_fault ? STATUS_BUG : STATUS_RESOURCE, "a convolution", "cuDNN",
                    device->cudnn->call.cudnnGetErrorString(status));
    return status == CUDNN_STATUS_SUCCESS;
}

/* Loads cuDNN's parts up front: it would load them on first use, and may abort if one is missing. */
static bool load(Cudnn *cudnn, Error *error)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    static const char *const parts[] = {
        "cudnn_graph",
        "cudnn_ops",
        "cudnn_cnn", /* each needs those before it */
        "cudnn_heuristic",
        "cudnn_engines_precompiled",
        "cudnn_engines_runtime_compiled",
    };
    TRY(library_load("cudnn", CUDNN_MAJOR, names, &cudnn->call, error));
    for (int i = 0; i < COUNT_OF(parts); i++)
        TRY(library_load_part(cudnn->call.cudnnCreate, parts[i], CUDNN_MAJOR, error));
    return true;
}

static bool check_serves_card(const Cudnn *cudnn, const Card *card, Error *error)
{
    enum { FIRST_WITHOUT_PASCAL_AND_VOLTA = 91100 };
    const size_t version = cudnn->call.cudnnGetVersion();
    if (version < FIRST_WITHOUT_PASCAL_AND_VOLTA || card_capability(card) >= CAPABILITY_TURING)
        return true;
    return fail(
        error, STATUS_RESOURCE,
        "version %zu.%zu needs compute capability 7.5, and %s has %d.%d; install cuDNN 9.0 to 9.10 for "
        "CUDA 12, and put its folder first in LD_LIBRARY_PATH",
        version / 10000, version % 10000 / 100, card->name, card->major, card->minor);
}

static void open_library(Device *device)
{
    Cudnn *cudnn = device->cudnn = allocate(sizeof *cudnn);
    if (!load(cudnn, &device->failure) || !check_serves_card(cudnn, &device->card, &device->failure)) {
        error_prepend(&device->failure, "convolutions on %s need cuDNN: ", device->name.text);
        return;
    }
    cudnnStatus_t status = cudnn->call.cudnnCreate(&cudnn->handle);
    if (status != CUDNN_STATUS_SUCCESS)
        device_fail(device, STATUS_RESOURCE, "starting", "cuDNN", cudnn->call.cudnnGetErrorString(status));
}

void cudnn_close(Cudnn *cudnn)
{
    if (!cudnn)
        return;
    for (Plan *plan = cudnn->plans, *next; plan; plan = next) {
        next = plan->next;
        cudnn->call.cudnnDestroyTensorDescriptor(plan->in);
        cudnn->call.cudnnDestroyTensorDescriptor(plan->out);
        cudnn->call.cudnnDestroyFilterDescriptor(plan->filter);
        cudnn->call.cudnnDestroyConvolutionDescriptor(plan->convolution);
        free(plan);
    }
    if (cudnn->handle)
        cudnn->call.cudnnDestroy(cudnn->handle);
    free(cudnn);
}

/* cuDNN's default lets F32 convolutions use tf32. */
static cudnnMathType_t math_for(const Device *device, const Plan *plan)
{
    if (device->backend.precision == PRECISION_FP32)
        return CUDNN_FMA_MATH;
    return plan->problem.type == TYPE_BF16 ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
}

static bool describe(Device *device, Plan *plan)
{
    const Cudnn *cudnn = device->cudnn;
    Problem is = plan->problem;
    Axis height = is.window.height, width = is.window.width;
    cudnnDataType_t type = is.type == TYPE_BF16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
    return check(device, cudnn->call.cudnnCreateTensorDescriptor(&plan->in)) &&
           check(device, cudnn->call.cudnnCreateTensorDescriptor(&plan->out)) &&
           check(device, cudnn->call.cudnnCreateFilterDescriptor(&plan->filter)) &&
           check(device, cudnn->call.cudnnCreateConvolutionDescriptor(&plan->convolution)) &&
           check(device,
                 cudnn->call.cudnnSetTensor4dDescriptor(plan->in, CUDNN_TENSOR_NHWC, type, is.window.images,
                                                        is.channels, height.in, width.in)) &&
           check(device,
                 cudnn->call.cudnnSetTensor4dDescriptor(plan->out, CUDNN_TENSOR_NHWC, type, is.window.images,
                                                        is.filters, height.out, width.out)) &&
           check(device,
                 cudnn->call.cudnnSetFilter4dDescriptor(plan->filter, type, CUDNN_TENSOR_NHWC, is.filters,
                                                        is.channels / is.groups, height.size, width.size)) &&
           check(device, cudnn->call.cudnnSetConvolution2dDescriptor(
                             plan->convolution, height.pad, width.pad, height.stride, width.stride,
                             height.dilation, width.dilation, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT)) &&
           check(device, cudnn->call.cudnnSetConvolutionGroupCount(plan->convolution, is.groups)) &&
           check(device, cudnn->call.cudnnSetConvolutionMathType(plan->convolution, math_for(device, plan)));
}

enum { MAX_OFFERS = 16 };

/* The algorithms that cuDNN suggests. Its three structs differ only in an enum, so all read as `forward`. */
typedef union {
    cudnnConvolutionFwdAlgoPerf_t forward[MAX_OFFERS + 1];
    cudnnConvolutionBwdDataAlgoPerf_t data[MAX_OFFERS];
    cudnnConvolutionBwdFilterAlgoPerf_t filter[MAX_OFFERS];
} Offers;

static cudnnStatus_t ask_heuristics(const Cudnn *cudnn, const Plan *plan, Offers *offers, int *count)
{
    if (plan->problem.kind == OP_CONV)
        return cudnn->call.cudnnGetConvolutionForwardAlgorithm_v7(cudnn->handle, plan->in, plan->filter,
                                                                  plan->convolution, plan->out, MAX_OFFERS,
                                                                  count, offers->forward);
    if (plan->problem.kind == OP_CONV_INPUT_GRADIENT)
        return cudnn->call.cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnn->handle, plan->filter, plan->out,
                                                                       plan->convolution, plan->in,
                                                                       MAX_OFFERS, count, offers->data);
    return cudnn->call.cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnn->handle, plan->in, plan->out,
                                                                     plan->convolution, plan->filter,
                                                                     MAX_OFFERS, count, offers->filter);
}

/* Fails for an algorithm that cannot do this shape with this math. */
static cudnnStatus_t measure(const Cudnn *cudnn, const Plan *plan, Algorithm *algorithm)
{
    size_t *bytes = &algorithm->workspace_bytes;
    cudnnStatus_t status = cudnn->call.cudnnSetConvolutionMathType(plan->convolution, algorithm->math);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    if (plan->problem.kind == OP_CONV)
        return cudnn->call.cudnnGetConvolutionForwardWorkspaceSize(
            cudnn->handle, plan->in, plan->filter, plan->convolution, plan->out, algorithm->number, bytes);
    if (plan->problem.kind == OP_CONV_INPUT_GRADIENT)
        return cudnn->call.cudnnGetConvolutionBackwardDataWorkspaceSize(
            cudnn->handle, plan->filter, plan->out, plan->convolution, plan->in, algorithm->number, bytes);
    return cudnn->call.cudnnGetConvolutionBackwardFilterWorkspaceSize(
        cudnn->handle, plan->in, plan->out, plan->convolution, plan->filter, algorithm->number, bytes);
}

/* The algorithms from this number on are Fourier and Winograd transforms, which magnify rounding, or racy. */
static int first_transform(const Plan *plan)
{
    return plan->problem.kind == OP_CONV                  ? (int)CUDNN_CONVOLUTION_FWD_ALGO_FFT
           : plan->problem.kind == OP_CONV_INPUT_GRADIENT ? (int)CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT
                                                          : (int)CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT;
}

static bool is_sound(const Plan *plan, cudnnConvolutionFwdAlgoPerf_t offer)
{
    return offer.status == CUDNN_STATUS_SUCCESS && offer.determinism == CUDNN_DETERMINISTIC &&
           (int)offer.algo < first_transform(plan) &&
           offer.mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION; /* which rounds to fp16 */
}

/* The best deterministic offer within `allowance` bytes of workspace, or else the one that needs least. */
static bool choose_algorithm(Device *device, Plan *plan, size_t allowance)
{
    Offers offers;
    int count = 0;
    cudnnMathType_t math = math_for(device, plan);
    if (!check(device, ask_heuristics(device->cudnn, plan, &offers, &count)))
        count = 0;
    /* Number 1 is documented as deterministic in all three kinds, whether or not it is offered. */
    offers.forward[count++] =
        (cudnnConvolutionFwdAlgoPerf_t){.algo = 1, .determinism = CUDNN_DETERMINISTIC, .mathType = math};
    bool found = false;
    for (int i = 0; i < count && !(found && plan->algorithm.workspace_bytes <= allowance); i++) {
        Algorithm algorithm = {offers.forward[i].algo,
                               math == CUDNN_FMA_MATH ? math : offers.forward[i].mathType};
        if (is_sound(plan, offers.forward[i]) &&
            measure(device->cudnn, plan, &algorithm) == CUDNN_STATUS_SUCCESS &&
            (!found || algorithm.workspace_bytes < plan->algorithm.workspace_bytes)) {
            plan->algorithm = algorithm;
            found = true;
        }
    }
    return found && plan->algorithm.workspace_bytes < (size_t)HUGE_SIZE &&
           check(device, measure(device->cudnn, plan, &plan->algorithm));
}

static const Plan *plan_for(Device *device, OpKind kind, const Conv *conv)
{
    Problem problem = {conv->window, kind, conv->in.type, conv->in.columns, conv->out.columns, conv->groups};
    Plan *plan = device->cudnn->plans;
    while (plan && memcmp(&plan->problem, &problem, sizeof problem) != 0)
        plan = plan->next;
    if (plan)
        return plan;
    plan = allocate(sizeof *plan);
    *plan = (Plan){problem, .next = device->cudnn->plans};
    device->cudnn->plans = plan;
    int64_t allowance =
        32 * MIB + 2 * (tensor_span(conv->in) + tensor_span(conv->out) + tensor_span(conv->kernel));
    plan->usable = describe(device, plan) && choose_algorithm(device, plan, (size_t)allowance);
    return plan;
}

static cudnnStatus_t execute(const Cudnn *cudnn, const Plan *plan, const Conv *conv, void *workspace)
{
    const float one = 1, zero = 0;
    Algorithm algorithm = plan->algorithm;
    if (plan->problem.kind == OP_CONV)
        return cudnn->call.cudnnConvolutionForward(
            cudnn->handle, &one, plan->in, conv->in.data, plan->filter, conv->kernel.data, plan->convolution,
            algorithm.number, workspace, algorithm.workspace_bytes, &zero, plan->out, conv->out.data);
    if (plan->problem.kind == OP_CONV_INPUT_GRADIENT)
        return cudnn->call.cudnnConvolutionBackwardData(
            cudnn->handle, &one, plan->filter, conv->kernel.data, plan->out, conv->out.data,
            plan->convolution, algorithm.number, workspace, algorithm.workspace_bytes, &zero, plan->in,
            conv->in.data);
    return cudnn->call.cudnnConvolutionBackwardFilter(
        cudnn->handle, &one, plan->in, conv->in.data, plan->out, conv->out.data, plan->convolution,
        algorithm.number, workspace, algorithm.workspace_bytes, &zero, plan->filter, conv->kernel.data);
}

bool cudnn_convolve(Queue *queue, OpKind kind, const Conv *conv)
{
    Device *device = queue->device;
    if (!device->cudnn && !device->failure.status)
        open_library(device);
    if (device->failure.status)
        return false;
    const Plan *plan = plan_for(device, kind, conv);
    if (!plan->usable)
        return false;
    Tensor workspace = queue_scratch(queue, TYPE_U8, 1, (int64_t)plan->algorithm.workspace_bytes);
    if (!queue_is_live(queue))
        return true;
    /* Its kernels load 16 bytes at a time, and the heuristics never saw the addresses. */
    bool aligned =
        ((uintptr_t)conv->in.data | (uintptr_t)conv->out.data | (uintptr_t)conv->kernel.data) % 16 == 0;
    return aligned &&
           check(device, device->cudnn->call.cudnnSetStream(device->cudnn->handle, queue->stream)) &&
           check(device, execute(device->cudnn, plan, conv, workspace.data));
}
