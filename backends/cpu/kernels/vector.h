/* Vectors as wide as the instruction set being compiled for, and the few things that need intrinsics. */
#pragma once

#include <string.h>

#include "engine/base/base.h"
#include "engine/core/formulas.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__) || defined(WIDE_VECTORS)
enum { LANES = 16, REGISTERS = 32 };
#elif defined(__AVX2__)
enum { LANES = 8, REGISTERS = 16 };
#elif defined(__aarch64__)
enum { LANES = 4, REGISTERS = 32 };
#else
enum { LANES = 4, REGISTERS = 16 };
#endif

#ifdef __AVX512F__
enum { HAS_AVX512 = true };
#else
enum { HAS_AVX512 = false };
#endif

enum { LINE_FLOATS = 16 }; /* in a cache line */

/* For a small function, or a template: its constant arguments are folded into each caller's copy. */
#define INLINE static inline __attribute__((always_inline, unused))

/* For a template with dozens of copies. Builds for testing would take minutes over those, and have one. */
#if defined(__SANITIZE_ADDRESS__) || defined(WIDE_VECTORS)
#define TEMPLATE static __attribute__((noinline))
#else
#define TEMPLATE INLINE
#endif

/*
 * INDEPENDENT marks a loop whose iterations touch different elements, so that it vectorises even in place.
 * UNROLLED marks one of constant length over vectors that are to stay in registers, and NOT_UNROLLED one that
 * the compiler would only make longer.
 */
#if defined(__SANITIZE_ADDRESS__) /* which would only take longer to compile */
#define INDEPENDENT
#define UNROLLED
#define NOT_UNROLLED
#elif defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define UNROLLED _Pragma("unroll")
#define NOT_UNROLLED _Pragma("nounroll")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#define UNROLLED _Pragma("GCC unroll 16")
#define NOT_UNROLLED _Pragma("GCC unroll 1")
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Integers __attribute__((vector_size(4 * LANES))); /* also what a comparison gives: 0 or -1 */
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));   /* sums that may wrap on their way */
typedef uint8_t Bytes __attribute__((vector_size(LANES)));

INLINE Vector splat(float value)
{
    return value - (Vector){0};
}

INLINE Vector load(const void *from)
{
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

/* Any four bytes, at any address, in every lane. */
INLINE Vector load_everywhere(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
#if defined(__AVX2__) && !defined(__AVX512F__)
    return _mm256_broadcast_ss(from); /* unlike its integer twin, it needs no arithmetic unit */
#else
    return (Vector)((Words){0} + word);
#endif
}

INLINE void store(void *to, Vector vector)
{
    memcpy(to, &vector, sizeof vector);
}

/* Into the second cache. It takes a number, because the address may lie outside any object. */
INLINE void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* Copies fewer than LANES elements without a call or a loop. */
INLINE void copy_few(void *to, const void *from, int64_t count, size_t element)
{
    size_t done = 0;
    UNROLLED
    for (size_t piece = LANES / 2; piece > 0; piece /= 2) {
        if ((size_t)count & piece) {
            memcpy((char *)to + done, (const char *)from + done, piece * element);
            done += piece * element;
        }
    }
}

/* The first `count` lanes, or all if there are fewer; the others read as zero and are not touched. */
INLINE Vector load_part(const float *from, int64_t count)
{
    if (count >= LANES)
        return load(from);
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1 << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, (__m256i)((Integers){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
#else
    Vector vector = {0};
    copy_few(&vector, from, count, sizeof(float));
    return vector;
#endif
}

INLINE void store_part(void *to, Vector vector, int64_t count)
{
    if (count >= LANES) {
        store(to, vector);
        return;
    }
#ifdef __AVX512F__
    _mm512_mask_storeu_ps(to, (__mmask16)((1 << count) - 1), vector);
#else
    float lanes[LANES]; /* AVX2's masked store is slower than this on AMD processors */
    store(lanes, vector);
    copy_few(to, lanes, count, sizeof(float));
#endif
}

INLINE Integers load_bytes(const uint8_t *from, int64_t count)
{
    uint8_t lanes[LANES] = {0};
    if (count < LANES) {
        copy_few(lanes, from, count, 1);
        from = lanes;
    }
#if defined(__AVX512F__)
    return (Integers)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from));
#elif defined(__AVX2__)
    return (Integers)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
#else
    Bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, Integers);
#endif
}

/* Of values from 0 to 255. */
INLINE void store_bytes(uint8_t *to, Integers values, int64_t count)
{
#if defined(__AVX2__) && !defined(__AVX512F__)
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)values),
                                     _mm256_extracti128_si256((__m256i)values, 1));
    int64_t bytes = _mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
#else
    Bytes bytes = __builtin_convertvector(values, Bytes);
#endif
    if (count >= LANES)
        memcpy(to, &bytes, LANES);
    else
        copy_few(to, &bytes, count, 1);
}

/* The field of `bits` bits at `place` in each word, with its sign. */
INLINE Words signed_field(Words words, int place, int bits)
{
    return (Words)((Integers)(words << (32 - place - bits)) >> (32 - bits));
}

INLINE Vector choose(Integers condition, Vector yes, Vector no)
{
    return (Vector)((condition & (Integers)yes) | (~condition & (Integers)no));
}

INLINE Integers lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (Integers)load(numbers);
}

/* The lanes at constant `places`, which count through `first` and on through `second`. */
INLINE Vector shuffled(Vector first, Vector second, Integers places)
{
#ifdef __clang__
    Vector lanes = {0};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = places[lane] < LANES ? first[places[lane]] : second[places[lane] - LANES];
    return lanes;
#else
    return __builtin_shuffle(first, second, places); /* GCC would compile the loop above as it stands */
#endif
}

/* Within each four lanes, the first two (or the last two) of both vectors, a lane of each in turn. */
INLINE Vector zipped(Vector even, Vector odd, int half)
{
    Integers lane = lane_numbers();
    return shuffled(even, odd, lane / 4 * 4 + 2 * half + lane % 4 / 2 + lane % 2 * LANES);
}

/* Stores four vectors as the columns of LANES rows. */
INLINE void store_transposed(float *to, int64_t stride, const Vector in[4])
{
    UNROLLED
    for (int row = 0; row < 4; row++) {
        Vector rows = zipped(zipped(in[0], in[2], row / 2), zipped(in[1], in[3], row / 2), row % 2);
        UNROLLED
        for (int64_t lane = 0; lane < LANES; lane += 4)
            memcpy(to + (row + lane) * stride, (float *)&rows + lane, 4 * sizeof(float));
    }
}

/* Where either is NaN, the second. */
INLINE Vector larger(Vector first, Vector second)
{
#if defined(__AVX512F__)
    return _mm512_max_ps(first, second);
#elif defined(__AVX2__)
    return _mm256_max_ps(first, second);
#else
    return choose(first > second, first, second);
#endif
}

/* Likewise. */
INLINE Vector smaller(Vector first, Vector second)
{
#if defined(__AVX512F__)
    return _mm512_min_ps(first, second);
#elif defined(__AVX2__)
    return _mm256_min_ps(first, second);
#else
    return choose(first < second, first, second);
#endif
}

/* ReLU, with NaN going through. */
INLINE Vector rectified(Vector vector)
{
    return larger(splat(0), vector);
}

/* 2^x for x <= 0, in half the instructions of exp_of. -infinity gives 0, and NaN stays NaN. */
INLINE Vector power_of_two(Vector x)
{
    x = larger(splat(-127), x);
    const Vector shifted = x + EXPONENT_ROUNDER, rest = x - (shifted - EXPONENT_ROUNDER);
    return (Vector)((Words)shifted << 23) * SMALL_POWER_OF_TWO(rest);
}

/* Zeros in place of all but the first `count` lanes. */
INLINE Vector first_lanes(Vector vector, int64_t count)
{
    return count >= LANES ? vector : choose(lane_numbers() < (int32_t)count, vector, splat(0));
}

/* Sums over a row, in an order that depends on its length alone */

INLINE float lanes_sum(Vector vector)
{
    float lanes[LANES];
    store(lanes, vector);
    UNROLLED
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            lanes[i] += lanes[i + half];
    return lanes[0];
}

/* Adds lanes `half` apart in the first 2 * `half` vectors, and packs the sums into the first `half`. */
INLINE void fold_vectors(Vector *vectors, int half)
{
    const Integers own = lane_numbers() + (((lane_numbers() & half) != 0) & LANES);
    UNROLLED
    for (int i = 0; i < half; i++)
        vectors[i] = shuffled(vectors[i], vectors[i + half], own) +
                     shuffled(vectors[i], vectors[i + half], own ^ half);
}

/* The lanes_sum of each of LANES vectors, side by side. It overwrites them. */
INLINE Vector lanes_sums(Vector vectors[LANES])
{
    UNROLLED
    for (int shift = 1; shift <= __builtin_ctz(LANES); shift++)
        fold_vectors(vectors, LANES >> shift);
    return vectors[0];
}

/* With no `b`, the sum of `a`. */
INLINE float row_dot(const float *a, const float *b, int64_t count)
{
    Vector even = {0}, odd = {0};
    int64_t i = 0;
    for (; count - i >= (int64_t)LANES * 2; i += (int64_t)LANES * 2) {
        even += load(a + i) * (b ? load(b + i) : splat(1));
        odd += load(a + i + LANES) * (b ? load(b + i + LANES) : splat(1));
    }
    for (; i < count; i += LANES)
        even += load_part(a + i, count - i) * (b ? load_part(b + i, count - i) : splat(1));
    return lanes_sum(even + odd);
}

INLINE float row_sum(const float *values, int64_t count)
{
    return row_dot(values, NULL, count);
}

/* It may pass over a NaN. */
INLINE float row_maximum(const float *values, int64_t count)
{
    float maximum = values[0];
    int64_t i = 0;
    if (count > LANES) {
        Vector maxima = splat(maximum), others = maxima;
        for (; count - i >= (int64_t)LANES * 2; i += (int64_t)LANES * 2) {
            maxima = larger(load(values + i), maxima);
            others = larger(load(values + i + LANES), others);
        }
        for (; i + LANES <= count; i += LANES)
            maxima = larger(load(values + i), maxima);
        maxima = larger(others, maxima);
        for (int lane = 0; lane < LANES; lane++)
            maximum = maxima[lane] > maximum ? maxima[lane] : maximum;
    }
    for (; i < count; i++)
        maximum = values[i] > maximum ? values[i] : maximum;
    return maximum;
}

/* to += factor * from. */
INLINE void row_add(float *to, const float *from, float factor, int64_t count)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

INLINE void row_clear(void *row, int64_t count)
{
    memset(row, 0, (size_t)count * sizeof(float));
}
