/* Sixteen bytes of text in one vector register. Comparing two gives 0xff or 0 for each byte. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "data/parse/word.h"

enum { VECTOR_BYTES = 16 };

typedef uint8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));

static inline Bytes bytes_load(const void *at)
{
    Bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* The bytes' highest bits side by side. */
static inline uint64_t bytes_high_bits(Bytes bytes)
{
#ifdef __SSE2__
    return (uint16_t)_mm_movemask_epi8((__m128i)bytes);
#else
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    return word_high_bits(le64toh(halves[0])) | word_high_bits(le64toh(halves[1])) << 8;
#endif
}
