/* What the CUDA module offers the program that loads it. Every failure is STATUS_RESOURCE. */
#pragma once

#include "engine/base/reporter.h"
#include "engine/core/backend.h"

typedef struct {
    char name[256];
    char uuid[33];    /* in hexadecimal */
    int major, minor; /* compute capability */
    int64_t total_bytes;
} Card;

/* As NVIDIA's tools write it: 75 for 7.5. */
static inline int card_capability(const Card *card)
{
    return 10 * card->major + card->minor;
}

enum { CAPABILITY_PASCAL = 60, CAPABILITY_TURING = 75, CAPABILITY_AMPERE = 80, CAPABILITY_HOPPER = 90 };

typedef struct {
    int (*count_cards)(Error *error); /* 0, with the reason, if there is no driver or no card */
    bool (*describe_card)(int index, Card *card, Error *error);
    /* PRECISION_AUTO is tf32 on a card that has it, and else fp32. */
    Backend *(*open)(int index, Precision precision, Reporter *reporter, Error *error);
} CudaModule;
