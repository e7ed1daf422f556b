/* The module's entry: finds the cards, and says which of driver and card is lacking when there are none. */
#include "backends/cuda/cards.h"

#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/device.h"
#include "engine/core/module.h"

static void explain_lack(cudaError_t status, Error *error)
{
    int driver = 0;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (cudaDriverGetVersion(&driver) != cudaSuccess || status == cudaErrorStubLibrary)
        driver = 0;
    if (status == cudaSuccess || status == cudaErrorNoDevice)
        error_set(error, STATUS_RESOURCE, "the NVIDIA driver finds no card%s%s",
                  visible ? " under CUDA_VISIBLE_DEVICES=" : "", visible ? visible : "");
    else if (driver == 0)
        error_set(error, STATUS_RESOURCE, "no NVIDIA driver is installed");
    else if (status == cudaErrorInsufficientDriver)
        error_set(error, STATUS_RESOURCE,
                  "the NVIDIA driver is too old: it runs CUDA %d.%d, and this build needs %d", driver / 1000,
                  driver % 1000 / 10, CUDART_VERSION / 1000);
    else
        error_set(error, STATUS_RESOURCE, "the NVIDIA driver does not start: %s", cudaGetErrorString(status));
}

static int count_cards(Error *error)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    explain_lack(status, error);
    return 0;
}

static bool describe_card(int index, Card *card, Error *error)
{
    struct cudaDeviceProp properties;
    cudaError_t status = cudaGetDeviceProperties(&properties, index);
    if (status != cudaSuccess)
        return fail(error, STATUS_RESOURCE, "cuda:%d does not answer: %s", index, cudaGetErrorString(status));
    *card = (Card){.major = properties.major,
                   .minor = properties.minor,
                   .total_bytes = (int64_t)properties.totalGlobalMem};
    snprintf(card->name, sizeof card->name, "%s", properties.name);
    for (size_t i = 0; i < sizeof properties.uuid.bytes; i++)
        snprintf(card->uuid + 2 * i, 3, "%02x", (uint8_t)properties.uuid.bytes[i]);
    return true;
}

/* The limits are those of CUDA_TARGETS in build.mk. */
static bool check_age(const Card *card, Error *error)
{
    int runtime = CUDART_VERSION;
    cudaRuntimeGetVersion(&runtime);
    const int oldest = runtime >= 13000 ? CAPABILITY_TURING : CAPABILITY_PASCAL;
    if (card_capability(card) >= oldest)
        return true;
    error_set(error, STATUS_RESOURCE,
              "the card is too old: %s has compute capability %d.%d, and a build with CUDA %d needs %d.%d",
              card->name, card->major, card->minor, runtime / 1000, oldest / 10, oldest % 10);
    if (card_capability(card) >= CAPABILITY_PASCAL)
        error_append(error, "; build trainer with CUDA 12 (make NVCC=PATH), and use cuDNN 9.0 to 9.10");
    return false;
}

/* tf32 only permits rounding, so fp32 can stand in for it. bf16 also halves the activations' memory. */
static bool choose_precision(const Card *card, Precision *precision, Reporter *reporter, Error *error)
{
    if (card_capability(card) >= CAPABILITY_AMPERE) {
        if (*precision == PRECISION_AUTO)
            *precision = PRECISION_TF32;
        return true;
    }
    if (*precision == PRECISION_BF16)
        return fail(error, STATUS_RESOURCE,
                    "precision bf16 needs compute capability 8.0, and %s has %d.%d; set precision to auto",
                    card->name, card->major, card->minor);
    if (*precision == PRECISION_TF32)
        report_note(reporter,
                    "precision tf32 needs compute capability 8.0; %s has %d.%d, and computes in fp32",
                    card->name, card->major, card->minor);
    *precision = PRECISION_FP32;
    return true;
}

static Backend *open_card(int index, Precision precision, Reporter *reporter, Error *error)
{
    Card card;
    if (!describe_card(index, &card, error) || !check_age(&card, error))
        return NULL;
    if (!choose_precision(&card, &precision, reporter, error))
        return NULL;
    return device_open(index, &card, precision, reporter, error);
}

static const CudaModule module = {count_cards, describe_card, open_card};

MODULE_EXPORT(cuda, &module);
