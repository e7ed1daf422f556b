/*
 * A numeral is its digits over a power of ten. Each fills half a vector, and no branch depends on its sign,
 * its length or the place of its mark. Either both numbers are exact or the power is 1, so it is rounded
 * once.
 */
#include "data/parse/numeral_lanes.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

enum { LANE_BYTES = 16 };

/* The bytes after the sign, less '0', with zeros before them. It loads the LANE_BYTES up to the text's end.
 */
AVX2 static inline bool load_lane(Slice text, Slice surroundings, __m128i *lane, int64_t *negative)
{
    static const uint64_t ramp[] = {0, 0, UINT64_MAX, UINT64_MAX};
    const uintptr_t offset = (uintptr_t)text.bytes - (uintptr_t)surroundings.bytes - LANE_BYTES;
    if (offset >= (uintptr_t)(surroundings.length - LANE_BYTES) || text.length < 1 ||
        text.length > LANE_BYTES)
        return false;
    const char *end = text.bytes + text.length;
    *negative = *text.bytes == '-';
    const __m128i own = _mm_loadu_si128((const void *)((const char *)ramp + text.length - *negative));
    *lane = (_mm_loadu_si128((const void *)(end - LANE_BYTES)) ^ _mm_set1_epi8('0')) & own;
    return is_digit(end[-1]);
}

AVX2 static inline __m256i join_fours(__m256i digits)
{
    const __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
}

/*
 * For each of two lanes: the first and the last eight digits of the number without its mark, and then those
 * of the power, which is a 1 in the mark's place. A byte that is no digit leaves its trace in `strays`.
 */
AVX2 static inline __m256i read_two(__m128i low, __m128i high, char mark, __m256i *strays)
{
    const __m256i bytes = _mm256_set_m128i(high, low);
    const __m256i marks = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)(mark ^ '0')));
    __m256i up_to_mark = marks | _mm256_srli_si256(marks, 1);
    up_to_mark |= _mm256_srli_si256(up_to_mark, 2);
    up_to_mark |= _mm256_srli_si256(up_to_mark, 4);
    up_to_mark |= _mm256_srli_si256(up_to_mark, 8);
    const __m256i digits = _mm256_blendv_epi8(bytes, _mm256_slli_si256(bytes, 1), up_to_mark);
    *strays |= _mm256_subs_epu8(digits, _mm256_set1_epi8(9));
    const __m256i fours = _mm256_packus_epi32(join_fours(digits), join_fours(marks & _mm256_set1_epi8(1)));
    return _mm256_madd_epi16(fours, _mm256_set1_epi32(1 << 16 | 10000));
}

/* Each 64 bits hold a number's first and last eight digits. */
AVX2 static inline __m256d join_eights(__m256i eights)
{
    const __m256i apart = _mm256_permutevar8x32_epi32(eights, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    return _mm256_cvtepi32_pd(_mm256_castsi256_si128(apart)) * 1e8 +
           _mm256_cvtepi32_pd(_mm256_extracti128_si256(apart, 1));
}

AVX2 static int64_t read_groups(Slices texts, char mark, double *values)
{
    const Slice *text = texts.first;
    int64_t read = 0;
    for (; read + NUMERAL_LANES <= texts.count; read += NUMERAL_LANES) {
        __m128i lanes[NUMERAL_LANES];
        int64_t negative[NUMERAL_LANES];
#pragma GCC unroll 4
        for (int i = 0; i < NUMERAL_LANES; i++)
            if (!load_lane(text[(read + i) * texts.stride], texts.surroundings, &lanes[i], &negative[i]))
                return read;
        __m256i strays = {0};
        const __m256i even = read_two(lanes[0], lanes[2], mark, &strays);
        const __m256i odd = read_two(lanes[1], lanes[3], mark, &strays);
        if (!_mm256_testz_si256(strays, strays))
            return read;
        const __m256d powers =
            _mm256_max_pd(join_eights(_mm256_unpackhi_epi64(even, odd)), _mm256_set1_pd(1));
        const __m256d sizes = join_eights(_mm256_unpacklo_epi64(even, odd)) / powers;
        const __m256i signs = _mm256_setr_epi64x(negative[0], negative[1], negative[2], negative[3]);
        _mm256_storeu_pd(values + read, _mm256_or_pd(sizes, (__m256d)_mm256_slli_epi64(signs, 63)));
    }
    return read;
}

int64_t numeral_lanes_read(Slices texts, char mark, double *values)
{
    const bool can = texts.surroundings.length > LANE_BYTES && __builtin_cpu_supports("avx2");
    return can ? read_groups(texts, mark, values) : 0;
}
#else
int64_t numeral_lanes_read(Slices texts, char mark, double *values)
{
    (void)texts, (void)mark, (void)values;
    return 0;
}
#endif
