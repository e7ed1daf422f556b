/* Sums over the cards of all ranks, by NCCL. */
#pragma once

#include "backends/cuda/device.h"

typedef struct Nccl Nccl;

bool nccl_link(Backend *self, Team *team, Link **link, Error *error);

/* Waits for an event that may be queued behind a sum. A sum that hangs is aborted, and fails the device. */
void nccl_await(Nccl *nccl, cudaEvent_t event);
