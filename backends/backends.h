/* Picks and opens the backend that `device` names. */
#pragma once

#include "backends/cuda/cards.h"
#include "engine/base/reporter.h"

typedef struct {
    const char *device; /* auto, cpu, cuda or cuda:N */
    Precision precision;
    int threads;
    int local_rank; /* among the ranks on this host: which card `auto` and `cuda` take */
    Reporter *reporter;
} BackendRequest;

Backend *backend_open(const BackendRequest *request, Error *error);

/* The CUDA module and how many cards it finds; NULL, with what is lacking, where it finds none. */
const CudaModule *cuda_find(int *card_count, Error *error);
