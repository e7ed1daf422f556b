/* Keeps and sorts scores, and reads the area under the ROC curve and the best threshold off them. */
#include "engine/metrics/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/core/formulas.h"

enum { WEIGHT_SHIFT = 33 };

static const uint32_t sign_bit = 1U << 31;

bool ranking_reserve(Ranking *ranking, int64_t more, Error *error)
{
    if (ranking->count + more <= ranking->capacity)
        return true;
    int64_t capacity = max64(ranking->count + more, ranking->capacity + ranking->capacity / 2);
    uint64_t *keys = allocate_large(2 * capacity * (int64_t)sizeof *keys, "ranking the predictions", error);
    if (!keys)
        return false;
    if (ranking->count)
        memcpy(keys, ranking->keys, (size_t)ranking->count * sizeof *keys);
    free(ranking->keys);
    ranking->keys = keys;
    ranking->capacity = capacity;
    return true;
}

void ranking_push(Ranking *ranking, float score, bool positive, float weight)
{
    uint32_t bits = float_bits(score == 0 ? 0 : score); /* -0 ties with 0 */
    ranking->keys[ranking->count++] = (uint64_t)(float_bits(weight) ^ float_bits(1)) << WEIGHT_SHIFT |
                                      (uint64_t)(bits & sign_bit ? ~bits : bits | sign_bit) << 1 | positive;
}

static double weight_of(uint64_t key)
{
    return float_from_bits((uint32_t)(key >> WEIGHT_SHIFT) ^ float_bits(1));
}

static float score_of(uint64_t key)
{
    uint32_t bits = (uint32_t)(key >> 1);
    return float_from_bits(bits & sign_bit ? bits & ~sign_bit : ~bits);
}

/* A radix sort on the score's four bytes. It runs every epoch; qsort would take a third of a short one. */
void ranking_sort(Ranking *ranking)
{
    if (ranking->count == 0)
        return;
    uint64_t *from = ranking->keys, *to = ranking->keys + ranking->capacity;
    for (int shift = 1; shift < 33; shift += 8) {
        int64_t starts[257] = {0};
        for (int64_t i = 0; i < ranking->count; i++)
            starts[(from[i] >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (int64_t i = 0; i < ranking->count; i++)
            to[starts[from[i] >> shift & 255]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
}

typedef struct {
    float score;
    double positives, negatives;
} Tie;

/* The answers from *at on that share one score. */
static Tie next_tie(const Ranking *ranking, int64_t *at)
{
    const uint64_t first = ranking->keys[*at];
    Tie tie = {.score = score_of(first)};
    for (; *at < ranking->count && (uint32_t)(ranking->keys[*at] >> 1) == (uint32_t)(first >> 1); ++*at)
        *(ranking->keys[*at] & 1 ? &tie.positives : &tie.negatives) += weight_of(ranking->keys[*at]);
    return tie;
}

double ranking_area(const Ranking *ranking)
{
    double positives = 0, negatives = 0, pairs_in_order = 0;
    for (int64_t at = 0; at < ranking->count;) {
        Tie tie = next_tie(ranking, &at);
        if (isnan(tie.score))
            return NAN;
        pairs_in_order += tie.positives * (negatives + tie.negatives / 2);
        positives += tie.positives;
        negatives += tie.negatives;
    }
    return positives > 0 && negatives > 0 ? pairs_in_order / (positives * negatives) : NAN;
}

static Tie total_of(const Ranking *ranking)
{
    Tie total = {0};
    for (int64_t i = 0; i < ranking->count; i++)
        *(ranking->keys[i] & 1 ? &total.positives : &total.negatives) += weight_of(ranking->keys[i]);
    return total;
}

double ranking_average_precision(const Ranking *ranking)
{
    const Tie total = total_of(ranking);
    Tie above = total;
    double sum = 0;
    for (int64_t at = 0; at < ranking->count;) {
        const Tie tie = next_tie(ranking, &at);
        if (isnan(tie.score))
            return NAN;
        if (tie.positives > 0)
            sum += tie.positives * above.positives / (above.positives + above.negatives);
        above.positives -= tie.positives;
        above.negatives -= tie.negatives;
    }
    return total.positives > 0 ? sum / total.positives : NAN;
}

double ranking_best_threshold(const Ranking *ranking)
{
    const Tie total = total_of(ranking);
    Tie above = total;
    double best = 0, threshold = 0.5, below = NAN;
    for (int64_t at = 0; at < ranking->count;) {
        const double f1 = 2 * above.positives / (total.positives + above.positives + above.negatives);
        const Tie tie = next_tie(ranking, &at);
        if (f1 > best) {
            best = f1;
            threshold = isnan(below) ? tie.score : (below + tie.score) / 2;
        }
        above.positives -= tie.positives;
        above.negatives -= tie.negatives;
        below = tie.score;
    }
    return threshold;
}
