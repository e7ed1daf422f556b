/* The score and the truth of every yes-or-no answer, for the figures that sums cannot give exactly. */
#pragma once

#include "engine/base/error.h"

/* A zeroed Ranking is empty; free() its keys. */
typedef struct {
    /*
     * From the top: 31 bits in which the weight differs from 1, the score's bits in sorting order, and a bit
     * for the truth. Room to sort in follows them.
     */
    uint64_t *keys;
    int64_t count, capacity;
} Ranking;

/* The most that an answer takes, with room to grow and to sort. */
enum { RANKING_BYTES = 4 * sizeof(uint64_t) };

bool ranking_reserve(Ranking *ranking, int64_t more, Error *error);
void ranking_push(Ranking *ranking, float score, bool positive, float weight); /* into reserved room */
void ranking_sort(Ranking *ranking);

/* These need it sorted. Without both a positive and a negative the area is NAN. */
double ranking_area(const Ranking *ranking);
double ranking_average_precision(const Ranking *ranking); /* NAN without a positive */
double ranking_best_threshold(const Ranking *ranking);    /* for F1, answering yes from it upwards */
