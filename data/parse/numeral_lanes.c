/*
 * A numeral is its digits over a power of ten. It is cut into words of eight bytes from its end, each of
 * which fills a quarter of a vector, and no branch depends on its sign or the place of its mark.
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

#define AVX2 __attribute__((target("avx2,fma,prfchw")))
#define TEMPLATE AVX2 __attribute__((always_inline)) static inline /* for a constant number of words */

enum {
    FEW_WORDS =
        2, /* either the digits and the power are both exact or the power is 1, so one division will do */
    MOST_WORDS = 3,
    LONGEST = 23, /* the power is still exact, and so are the digits before the last word */
    GROUPS_AT_ONCE = 16,
};

typedef struct {
    __m256i
        words[MOST_WORDS]; /* the last first: the bytes after the sign, less '0', with zeros before them */
    __m256i negative, lengths;
} Lanes;

/* Of one word of each numeral, or of several. */
typedef struct {
    __m256d digits, lost; /* what rounding took from the digits */
    __m256d powers;       /* a 1 in the mark's place, or 0 if there is no mark */
    __m256i strays;       /* not 0 where a byte was no digit */
} Digits;

AVX2 static inline __m256i load_two(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)), _mm_loadu_si128(high), 1);
}

/* Moves the texts up to the end of their words. A shift by 64 bits or more, or by fewer than none, leaves 0.
 */
TEMPLATE void load_lanes(int words, const Slice *first, int64_t stride, Lanes *lanes)
{
    const Slice *second = first + stride, *third = second + stride, *fourth = third + stride;
    __m256i text[MOST_WORDS + 1];
#pragma GCC unroll 2
    for (int64_t i = 0; i < words; i += 2) {
        const __m256i even = load_two(first->bytes + 8 * i, third->bytes + 8 * i) ^ _mm256_set1_epi8('0');
        const __m256i odd = load_two(second->bytes + 8 * i, fourth->bytes + 8 * i) ^ _mm256_set1_epi8('0');
        text[i] = _mm256_unpacklo_epi64(even, odd);
        text[i + 1] = _mm256_unpackhi_epi64(even, odd);
    }
    const __m256i lengths = _mm256_unpackhi_epi64(load_two(first, third), load_two(second, fourth));
    const __m256i negative = (text[0] & 0xff) == ('-' ^ '0'), bits = lengths << 3;
    text[0] ^= negative & ('-' ^ '0');
#pragma GCC unroll 3
    for (int64_t word = 0; word < words; word++) {
        __m256i moved = {0};
#pragma GCC unroll 3
        for (int64_t i = 0, reach = word + 1; reach <= words; i++, reach++) {
            moved |= _mm256_sllv_epi64(text[i], 64 * reach - bits);
            if (reach < words)
                moved |= _mm256_srlv_epi64(text[i], bits - 64 * reach);
        }
        lanes->words[word] = moved;
    }
    lanes->negative = negative;
    lanes->lengths = lengths;
}

AVX2 static inline __m256i join_fours(__m256i digits)
{
    const __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
}

/* The bytes before the mark move up into its place. */
AVX2 static inline Digits read_word(__m256i bytes, char mark)
{
    const __m256i marks = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)(mark ^ '0')));
    const __m256i highest = _mm256_slli_epi64(marks, 7);
    const __m256i up_to_mark = (highest ^ _mm256_sub_epi64(highest, _mm256_set1_epi64x(1))) & ~(marks == 0);
    const __m256i digits = _mm256_blendv_epi8(bytes, _mm256_slli_epi64(bytes, 8), up_to_mark);
    const __m256i fours = _mm256_packus_epi32(join_fours(digits), join_fours(marks & _mm256_set1_epi8(1)));
    const __m256i eights =
        _mm256_permute4x64_epi64(_mm256_madd_epi16(fours, _mm256_set1_epi32(1 << 16 | 10000)), 0xd8);
    return (Digits){_mm256_cvtepi32_pd(_mm256_castsi256_si128(eights)),
                    {0},
                    _mm256_cvtepi32_pd(_mm256_extracti128_si256(eights, 1)),
                    _mm256_subs_epu8(digits, _mm256_set1_epi8(9))};
}

AVX2 static inline Digits join(Digits head, Digits word)
{
    const __m256i is_marked = word.powers != 0;
    const __m256d worth = _mm256_blendv_pd(_mm256_set1_pd(1e8), _mm256_set1_pd(1e7), (__m256d)is_marked);
    const __m256d digits = _mm256_fmadd_pd(head.digits, worth, word.digits);
    return (Digits){digits, _mm256_fmsub_pd(head.digits, worth, digits) + word.digits,
                    head.powers * 1e8 + word.powers,
                    head.strays | word.strays | (is_marked & (head.powers != 0))};
}

TEMPLATE Digits read_digits(int words, const Lanes *lanes, char mark)
{
    const Digits last = read_word(lanes->words[0], mark);
    if (words == MOST_WORDS)
        return join(join(read_word(lanes->words[2], mark), read_word(lanes->words[1], mark)), last);
    return _mm256_testz_si256(lanes->words[1], lanes->words[1])
               ? last
               : join(read_word(lanes->words[1], mark), last);
}

/* Adds the quotient of what the first division left. Next to the midpoint of two doubles it gives NAN. */
AVX2 static inline __m256d refine(__m256d quotients, const Digits *number, __m256d powers)
{
    const __m256d rest = (_mm256_fnmadd_pd(quotients, powers, number->digits) + number->lost) / powers;
    const __m256d nearer = _mm256_fmadd_pd(rest, _mm256_set1_pd(1 - 0x1p-40), quotients);
    const __m256d further = _mm256_fmadd_pd(rest, _mm256_set1_pd(1 + 0x1p-40), quotients);
    return (__m256d)((__m256i)nearer | (nearer != further));
}

/* All ones are a NAN. */
TEMPLATE __m256d divide(int words, const Lanes *lanes, const Digits *number)
{
    const __m256i has_digits = lanes->lengths + lanes->negative + (number->powers != 0) > 0;
    __m256i is_read = has_digits & (number->strays == 0);
    if (words == MOST_WORDS)
        is_read &= lanes->lengths <= LONGEST;
    const __m256d powers = _mm256_max_pd(number->powers, _mm256_set1_pd(1));
    const __m256d quotients = number->digits / powers;
    const __m256d sizes = words == FEW_WORDS ? quotients : refine(quotients, number, powers);
    return (__m256d)((__m256i)sizes | _mm256_slli_epi64(lanes->negative, 63) | ~is_read);
}

/* Says whether every text fits that many words. */
TEMPLATE bool load_groups(int words, const Slice *first, int64_t stride, int64_t groups, Lanes *lanes)
{
    __m256i too_long = {0};
    for (int64_t i = 0; i < groups; i++) {
        load_lanes(words, first + i * NUMERAL_LANES * stride, stride, &lanes[i]);
        too_long |= lanes[i].lengths > 8 * (int64_t)words;
    }
    return _mm256_testz_si256(too_long, too_long);
}

/* A loop for each step, because the processor looks too few instructions ahead to overlap whole numerals. */
TEMPLATE bool read_groups(int words, const Lanes *lanes, int64_t groups, char mark, double *values)
{
    Digits numbers[GROUPS_AT_ONCE];
    for (int64_t i = 0; i < groups; i++) {
        /* The next values' memory was last read by another core. */
        __builtin_prefetch(values + (i + groups) * NUMERAL_LANES, 1);
        numbers[i] = read_digits(words, &lanes[i], mark);
    }
    __m256d sums = {0};
    for (int64_t i = 0; i < groups; i++) {
        const __m256d read = divide(words, &lanes[i], &numbers[i]);
        _mm256_storeu_pd(values + i * NUMERAL_LANES, read);
        sums += read;
    }
    return !_mm256_movemask_pd(_mm256_cmp_pd(sums, sums, _CMP_UNORD_Q));
}

/* The last group overlaps the one before it, if the texts do not make whole ones. */
AVX2 static bool read_all(const Slices *texts, char mark, double *values)
{
    bool all_read = true;
    for (int64_t next = 0; next < texts->count;) {
        const int64_t first = min64(next, texts->count - NUMERAL_LANES);
        const int64_t groups = min64((texts->count - first) / NUMERAL_LANES, GROUPS_AT_ONCE);
        const Slice *text = texts->first + first * texts->stride;
        Lanes lanes[GROUPS_AT_ONCE];
        if (load_groups(FEW_WORDS, text, texts->stride, groups, lanes)) {
            all_read &= read_groups(FEW_WORDS, lanes, groups, mark, values + first);
        } else {
            load_groups(MOST_WORDS, text, texts->stride, groups, lanes);
            all_read &= read_groups(MOST_WORDS, lanes, groups, mark, values + first);
        }
        next = first + groups * NUMERAL_LANES;
    }
    return all_read;
}

bool numeral_lanes_read(const Slices *texts, char mark, double *values)
{
    const bool can = texts->count >= NUMERAL_LANES && texts->has_margin && __builtin_cpu_supports("avx2") &&
                     __builtin_cpu_supports("fma");
    return can ? read_all(texts, mark, values) : read_none(texts->count, values);
}
#else
bool numeral_lanes_read(const Slices *texts, char mark, double *values)
{
    (void)mark;
    return read_none(texts->count, values);
}
#endif
