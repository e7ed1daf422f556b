/*
 * A large kernel is updated by the product that completes its gradient, a few rows at a time, while
 * they are still in the cache.
 */
#pragma once

#include "backends/cpu/extension.h"
#include "engine/base/memory.h"

typedef struct {
    const Op *product, *update;
    Op part; /* of that update: the product's weights alone */
} EarlyUpdate;

typedef LIST(EarlyUpdate) EarlyUpdates;
typedef LIST(Op) OpList;

/* Those that change no result, in the order of their products. */
EarlyUpdates early_updates_find(Region *region, const Cpu *cpu, const Kernel *matmul, const Op *ops,
                                int64_t count);

/* The first whose product or Update op this is, or NULL. */
const EarlyUpdate *early_update_of(EarlyUpdates early, const Op *op);

/* The parts of an Update op that are left to do in its place. */
OpList early_updates_rest(Region *region, EarlyUpdates early, const Op *update);
