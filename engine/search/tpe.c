/* Proposes the next point of a search. Kernels span all axes at once, so it learns which settings go
 * together. */
#include "engine/search/tpe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/core/random.h"

enum { SPREAD_TRIALS = 8, CANDIDATES = 48, MOST_GOOD = 25 };
static const double GOOD_SHARE = 0.15, USUAL_WIDTH = 0.2, OTHER_CHOICE = 0.3;

/* A kernel at each point, and a uniform one that counts as one more point. */
typedef struct {
    SearchAxes axes;
    const Observation *points;
    int64_t count;
    double width;
} Density;

static double draw(uint64_t *state)
{
    return random_fraction(*state = random_mix(*state, 1));
}

static Density density_of(SearchAxes axes, const Observation *points, int64_t count, int64_t trials)
{
    return (Density){axes, points, count, USUAL_WIDTH * pow((double)trials / SPREAD_TRIALS, -0.4)};
}

/* The mirror images keep a kernel near an end from losing part of itself. */
static double kernel(const Density *density, const SearchAxis *axis, double centre, double place)
{
    const double choices = (double)tree_count(axis->choices);
    if (choices > 0)
        return OTHER_CHOICE +
               (floor(centre * choices) == floor(place * choices)) * (1 - OTHER_CHOICE) * choices;
    const double images[] = {centre, -centre, 2 - centre};
    double sum = 0;
    for (int i = 0; i < COUNT_OF(images); i++)
        sum += exp(-0.5 * pow((place - images[i]) / density->width, 2));
    return sum / (density->width * sqrt(2 * M_PI));
}

static double density_at(const Density *density, const double *point)
{
    double sum = 1;
    for (int64_t i = 0; i < density->count; i++) {
        double product = 1;
        for (int64_t a = 0; a < density->axes.count; a++)
            product *= kernel(density, &density->axes.items[a], density->points[i].point[a], point[a]);
        sum += product;
    }
    return sum / (double)(density->count + 1);
}

/* The better of two draws picks the kernel, so that the best points get more than their share. */
static void draw_point(const Density *density, uint64_t *state, double *point)
{
    const double first = draw(state), second = draw(state);
    const int64_t chosen = (int64_t)(fmin(first, second) * (double)(density->count + 1));
    for (int64_t a = 0; a < density->axes.count; a++) {
        point[a] = draw(state);
        if (chosen == density->count)
            continue;
        const double centre = density->points[chosen].point[a], chance = draw(state);
        const double normal = sqrt(-2 * log(1 - chance)) * cos(2 * M_PI * point[a]);
        if (tree_count(density->axes.items[a].choices) > 0)
            point[a] = chance < OTHER_CHOICE ? point[a] : centre;
        else
            point[a] = fabs(remainder(centre + density->width * normal, 2));
    }
}

/* A Latin hypercube: on each axis, every one of the first trials has an equal stretch to itself. */
static void spread_point(SearchAxes axes, uint64_t seed, int64_t number, uint64_t *state, double *point)
{
    for (int64_t a = 0; a < axes.count; a++) {
        const uint64_t key = random_mix(random_mix(seed, (uint64_t)a), (uint64_t)(number / SPREAD_TRIALS));
        double stretch = 0;
        for (uint64_t other = 0; other < SPREAD_TRIALS; other++)
            stretch += random_mix(key, other) < random_mix(key, (uint64_t)number % SPREAD_TRIALS);
        point[a] = (stretch + draw(state)) / SPREAD_TRIALS;
    }
}

static int best_first(const void *left, const void *right)
{
    const Observation *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->point[0] > b->point[0]) - (a->point[0] < b->point[0]);
}

static bool is_tried(SearchAxes axes, const Observation *seen, int64_t count, const double *point)
{
    for (int64_t i = 0; i < count; i++)
        if (space_points_agree(axes, seen[i].point, point))
            return true;
    return false;
}

/* A point that has been tried is proposed again only if chance finds no other. */
static void choose_candidate(const Density *good, const Density *rest, uint64_t *state, double *point)
{
    const SearchAxes axes = good->axes;
    const Density uniform = {axes};
    double best = -1, candidate[MAX_AXES];
    for (int i = 0; i < CANDIDATES || (best == 0 && i < 100 * CANDIDATES); i++) {
        draw_point(i < CANDIDATES ? good : &uniform, state, candidate);
        const double promise = density_at(good, candidate) / density_at(rest, candidate);
        if (promise <= best)
            continue;
        const bool tried = is_tried(axes, good->points, good->count + rest->count, candidate);
        if (tried && best >= 0)
            continue;
        best = tried ? 0 : promise;
        memcpy(point, candidate, (size_t)axes.count * sizeof *point);
    }
}

void tpe_propose(SearchAxes axes, const Observation *seen, int64_t count, uint64_t seed, int64_t number,
                 double *point)
{
    uint64_t state = random_mix(~seed, (uint64_t)number);
    int64_t scored = 0;
    for (int64_t i = 0; i < count; i++)
        scored += isfinite(seen[i].rank) != 0;
    if (number < SPREAD_TRIALS || scored < 2) {
        spread_point(axes, seed, number, &state, point);
        if (!is_tried(axes, seen, count, point))
            return;
    }
    Observation *sorted = memcpy(allocate((size_t)count * sizeof *seen), seen, (size_t)count * sizeof *seen);
    qsort(sorted, (size_t)count, sizeof *sorted, best_first);
    const int64_t best = min64(min64((int64_t)ceil(GOOD_SHARE * (double)count), MOST_GOOD), scored);
    const Density good = density_of(axes, sorted, best, count),
                  rest = density_of(axes, sorted + best, count - best, count);
    choose_candidate(&good, &rest, &state, point);
    free(sorted);
}
