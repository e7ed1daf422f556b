/* The standard headers and small macros that all code shares. */
#pragma once

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t count, int64_t unit)
{
    return (count + unit - 1) / unit;
}

static inline int64_t round_up(int64_t count, int64_t unit)
{
    return divide_up(count, unit) * unit;
}

/* No machine holds this much of anything, and a few thousand such sizes still add up without overflow. */
#define HUGE_SIZE ((int64_t)1 << 48)

/* The product of two sizes, capped at HUGE_SIZE so that absurd input is refused instead of wrapping. */
static inline int64_t size_product(int64_t a, int64_t b)
{
    return a > 0 && b > HUGE_SIZE / a ? HUGE_SIZE : a * b;
}
