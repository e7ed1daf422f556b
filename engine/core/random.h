/*
 * Random numbers as hashes of what they are for. With no generator state, a draw is the same on every
 * device, thread count, rank count and micro-batch size, and after a resume.
 */
#pragma once

#include "engine/core/formulas.h"

/* Folds `value` into `key`, with the finaliser of SplitMix64. */
FORMULA uint64_t random_mix(uint64_t key, uint64_t value)
{
    uint64_t x = key + (value + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

/* In [0, 1). */
FORMULA double random_fraction(uint64_t key)
{
    return (double)(key >> 11) * (1.0 / 9007199254740992.0);
}

/* The key of one layer's draws for one time step of one example; `example` counts within the micro-batch. */
FORMULA uint64_t random_row_key(StepState state, uint32_t stream, int64_t example, int64_t position)
{
    uint64_t key = random_mix(random_mix(random_mix(0, state.seed), (uint64_t)state.step), stream);
    return random_mix(random_mix(key, (uint64_t)(state.first_example + example)), (uint64_t)position);
}

#define RANDOM_ELEMENT_STEP 0x9e3779b9u

/* Turns `x` into 24 random bits. It is a macro so that it serves vectors of 32-bit words too. */
#define RANDOM_SCRAMBLE(x, key_high)                                                            \
    ((x) = ((x) ^ (x) >> 16) * 0x85ebca6bu, (x) = ((x) ^ (x) >> 13 ^ (key_high)) * 0xc2b2ae35u, \
     (x) = ((x) ^ (x) >> 16) >> 8)

/* In [0, 1), for one element under a row's key. It uses 32-bit arithmetic, which vectorises. */
FORMULA float random_element(uint64_t row_key, uint32_t element)
{
    uint32_t x = (uint32_t)row_key + element * RANDOM_ELEMENT_STEP;
    RANDOM_SCRAMBLE(x, (uint32_t)(row_key >> 32));
    return (float)(int32_t)x * (1.0f / 16777216.0f);
}

/* The least 24 bits whose random_element is not below the rate. */
FORMULA uint32_t dropout_threshold(float rate)
{
    return (uint32_t)ceilf(rate * 16777216.0f);
}

/* The key of the dropout on one query's attention weights, from that of its sequence. */
FORMULA uint64_t attention_key(uint64_t sequence_key, int64_t head, int64_t query)
{
    return random_mix(sequence_key, (uint64_t)head << 32 | (uint64_t)query);
}

/* What dropout multiplies an element by. */
FORMULA float dropout_factor(uint64_t row_key, uint32_t element, float rate)
{
    return random_element(row_key, element) < rate ? 0 : 1 / (1 - rate);
}
