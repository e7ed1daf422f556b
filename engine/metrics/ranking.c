/* Keeps and sorts scores, and reads the area under the ROC curve and the best threshold off them. */
#include "engine/metrics/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/core/formulas.h"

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

void ranking_push(Ranking *ranking, float score, bool positive)
{
    uint32_t bits = float_bits(score == 0 ? 0 : score); /* -0 ties with 0 */
    ranking->keys[ranking->count++] = (uint64_t)(bits & sign_bit ? ~bits : bits | sign_bit) << 1 | positive;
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
    for (; *at < ranking->count && ranking->keys[*at] >> 1 == first >> 1; ++*at)
        ++*(ranking->keys[*at] & 1 ? &tie.positives : &tie.negatives);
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

double ranking_best_threshold(const Ranking *ranking)
{
    double positives = 0, best = 0, threshold = 0.5, below = NAN;
    for (int64_t i = 0; i < ranking->count; i++)
        positives += (double)(ranking->keys[i] & 1);
    double found = positives;
    for (int64_t at = 0; at < ranking->count;) {
        double f1 = 2 * found / (positives + (double)(ranking->count - at));
        Tie tie = next_tie(ranking, &at);
        if (f1 > best) {
            best = f1;
            threshold = isnan(below) ? tie.score : (below + tie.score) / 2;
        }
        found -= tie.positives;
        below = tie.score;
    }
    return threshold;
}
