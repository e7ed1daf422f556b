/*
 * A numeral is its digits over a power of ten. Each has 64 bits of a vector for its last eight bytes, its
 * tail, and of another for the head before them. No branch depends on its sign or the place of its mark.
 * Either both numbers are exact or the power is 1, so it is rounded once.
 */
#include "data/parse/numeral_lanes.h"

#include <math.h>

static bool read_none(int64_t count, double *values)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = NAN;
    return count == 0;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,prfchw")))

enum { LONGEST = 16, GROUPS_AT_ONCE = 16 };

/* The bytes after the sign, less '0', with zeros before them. */
typedef struct {
    __m256i heads, tails;
    __m256i negative, lengths; /* without the sign, and 0 if that is too long */
} Lanes;

/* Up to eight bytes of each numeral. */
typedef struct {
    __m256d digits, powers; /* a power is a 1 in the mark's place, and 0 if there is no mark */
    __m256i strays;         /* not 0 where a byte was no digit */
} Words;

AVX2 static inline __m256i load_two(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)), _mm_loadu_si128(high), 1);
}

/* A shift by 64 bits or more, or by fewer than none, leaves 0. */
AVX2 static inline Lanes load_lanes(const Slice *first, int64_t stride)
{
    const Slice *second = first + stride, *third = second + stride, *fourth = third + stride;
    const __m256i even = load_two(first->bytes, third->bytes) ^ _mm256_set1_epi8('0');
    const __m256i odd = load_two(second->bytes, fourth->bytes) ^ _mm256_set1_epi8('0');
    const __m256i lengths = _mm256_unpackhi_epi64(load_two(first, third), load_two(second, fourth));
    const __m256i start = _mm256_unpacklo_epi64(even, odd), rest = _mm256_unpackhi_epi64(even, odd);
    const __m256i negative = (start & 0xff) == ('-' ^ '0'), bare = start ^ (negative & ('-' ^ '0'));
    const __m256i bits = lengths << 3;
    return (Lanes){_mm256_sllv_epi64(bare, 128 - bits),
                   _mm256_sllv_epi64(bare, 64 - bits) | _mm256_srlv_epi64(bare, bits - 64) |
                       _mm256_sllv_epi64(rest, 128 - bits),
                   negative, (lengths + negative) & (lengths <= LONGEST)};
}

AVX2 static inline __m256i join_fours(__m256i digits)
{
    const __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
}

/* The bytes before the mark move up into its place. */
AVX2 static inline Words read_words(__m256i bytes, char mark)
{
    const __m256i marks = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)(mark ^ '0')));
    const __m256i highest = _mm256_slli_epi64(marks, 7);
    const __m256i up_to_mark = (highest ^ _mm256_sub_epi64(highest, _mm256_set1_epi64x(1))) & ~(marks == 0);
    const __m256i digits = _mm256_blendv_epi8(bytes, _mm256_slli_epi64(bytes, 8), up_to_mark);
    const __m256i fours = _mm256_packus_epi32(join_fours(digits), join_fours(marks & _mm256_set1_epi8(1)));
    const __m256i eights =
        _mm256_permute4x64_epi64(_mm256_madd_epi16(fours, _mm256_set1_epi32(1 << 16 | 10000)), 0xd8);
    return (Words){_mm256_cvtepi32_pd(_mm256_castsi256_si128(eights)),
                   _mm256_cvtepi32_pd(_mm256_extracti128_si256(eights, 1)),
                   _mm256_subs_epu8(digits, _mm256_set1_epi8(9))};
}

AVX2 static inline Words join_words(Words heads, Words tails)
{
    const __m256i is_marked = tails.powers != 0;
    const __m256d worth = _mm256_blendv_pd(_mm256_set1_pd(1e8), _mm256_set1_pd(1e7), (__m256d)is_marked);
    return (Words){heads.digits * worth + tails.digits, heads.powers * 1e8 + tails.powers,
                   heads.strays | tails.strays | (is_marked & (heads.powers != 0))};
}

AVX2 static inline Words read_lanes(const Lanes *lanes, char mark)
{
    const Words tails = read_words(lanes->tails, mark);
    return _mm256_testz_si256(lanes->heads, lanes->heads) ? tails
                                                          : join_words(read_words(lanes->heads, mark), tails);
}

AVX2 static inline __m256d divide(const Lanes *lanes, const Words *words)
{
    const __m256i has_digits = lanes->lengths + (words->powers != 0) > 0,
                  is_read = has_digits & (words->strays == 0);
    const __m256d sizes = words->digits / _mm256_max_pd(words->powers, _mm256_set1_pd(1));
    return (__m256d)((__m256i)sizes | _mm256_slli_epi64(lanes->negative, 63) |
                     ~is_read); /* all ones are a NAN */
}

/* A loop for each step, because the processor looks too few instructions ahead to overlap whole numerals. */
AVX2 static bool read_groups(Slices texts, char mark, double *values)
{
    Lanes lanes[GROUPS_AT_ONCE];
    Words words[GROUPS_AT_ONCE];
    const int64_t groups = texts.count / NUMERAL_LANES;
    for (int64_t i = 0; i < groups; i++)
        lanes[i] = load_lanes(texts.first + i * NUMERAL_LANES * texts.stride, texts.stride);
    for (int64_t i = 0; i < groups; i++) {
        __builtin_prefetch(values + (i + groups) * NUMERAL_LANES,
                           1); /* another core may have read these last */
        words[i] = read_lanes(&lanes[i], mark);
    }
    __m256d sums = {0};
    for (int64_t i = 0; i < groups; i++) {
        const __m256d read = divide(&lanes[i], &words[i]);
        _mm256_storeu_pd(values + i * NUMERAL_LANES, read);
        sums += read;
    }
    return !_mm256_movemask_pd(_mm256_cmp_pd(sums, sums, _CMP_UNORD_Q));
}

/* The last group overlaps the one before it, if the texts do not make whole ones. */
bool numeral_lanes_read(Slices texts, char mark, double *values)
{
    if (texts.count < NUMERAL_LANES || !texts.has_margin || !__builtin_cpu_supports("avx2"))
        return read_none(texts.count, values);
    bool all_read = true;
    for (int64_t next = 0; next < texts.count;) {
        const int64_t first = min64(next, texts.count - NUMERAL_LANES);
        Slices some = slices_from(texts, first);
        some.count = min64(some.count / NUMERAL_LANES, GROUPS_AT_ONCE) * NUMERAL_LANES;
        all_read &= read_groups(some, mark, values + first);
        next = first + some.count;
    }
    return all_read;
}
#else
bool numeral_lanes_read(Slices texts, char mark, double *values)
{
    (void)mark;
    return read_none(texts.count, values);
}
#endif
