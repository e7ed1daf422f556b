/*
 * Finds columns that tell the target together what neither does alone, as a month and a day name a date, or
 * as a customer has a taste for a genre. A network is slow to learn hundreds of such combinations, which
 * target statistics of pairs hand to it.
 */
#include <math.h>

#include "data/survey/agreement.h"
#include "data/survey/parts.h"

enum {
    SAMPLED_ROWS = 1 << 15,
    MOST_CANDIDATES = 32,
    MOST_VALUES = 256, /* so that a value's code is a byte */
    FEWEST_CELLS = 64,
    MOST_INTERACTING = 4,
    MOST_IDS = 8,
    MOST_PARTNERS = 4,
    STRETCHES = 8,
    SWEEPS = 4,
};

/* Of the target's variance. A network sees an id only by its statistics, so there a pair need tell less. */
static const double LEAST_SHARE = 0.02, LEAST_SHARE_WITH_ID = 0.002;

typedef struct {
    Profile *column;
    uint8_t codes[SAMPLED_ROWS];
    int64_t values;
    uint8_t stretches[MOST_VALUES]; /* by code: its place among the sorted values, coarsely */
} Candidate;

typedef struct {
    Profile *first, *second;
    double share;
} Interaction;

typedef struct {
    double id;
    int64_t index; /* in the sample */
} IdRow;

typedef struct {
    int64_t rows[SAMPLED_ROWS], count;
    double targets[SAMPLED_ROWS], squares; /* centred, and their sum of squares */
    double residuals[SAMPLED_ROWS];
    Tally cells[MOST_VALUES * MOST_VALUES];
    Candidate candidates[MOST_CANDIDATES];
    IdRow by_id[SAMPLED_ROWS];
    Interaction interactions[MOST_CANDIDATES * MOST_CANDIDATES / 2];
} Sample;

static void sample_targets(const Survey *survey, double reference, Sample *sample)
{
    Scan targets = {survey->target->values};
    double sum = 0;
    sample->count = 0;
    for (int64_t row = 0; row < survey->rows; row += divide_up(survey->rows, SAMPLED_ROWS)) {
        const double target = SCAN_GET(&targets, double, row);
        if (isnan(target))
            continue;
        sample->rows[sample->count] = row;
        sum += sample->targets[sample->count++] = target_as_amount(survey, target, reference);
    }
    scan_finish(&targets);
    sample->squares = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        sample->targets[i] -= sum / (double)sample->count;
        sample->squares += sample->targets[i] * sample->targets[i];
    }
}

static void sample_column(const Sample *sample, Profile *column, Candidate *candidate)
{
    Dictionary seen = {0};
    double values[MOST_VALUES] = {0};
    Scan cells = {column->values};
    for (int64_t i = 0; i < sample->count; i++) {
        const double cell = SCAN_GET(&cells, double, sample->rows[i]);
        const double value = isnan(cell) ? -INFINITY : cell + 0.0; /* -0 is 0 */
        candidate->codes[i] = (uint8_t)dictionary_add(&seen, (Slice){(const char *)&value, sizeof value});
        values[candidate->codes[i]] = value;
    }
    scan_finish(&cells);
    candidate->column = column;
    candidate->values = seen.count;
    dictionary_free(&seen);
    for (int64_t code = 0; code < candidate->values; code++) {
        int64_t rank = 0;
        for (int64_t other = 0; other < candidate->values; other++)
            rank += values[other] < values[code];
        candidate->stretches[code] = (uint8_t)(rank * STRETCHES / candidate->values);
    }
}

/* Takes out what is smooth in both columns, which a network learns by itself. */
static void subtract_coarse_means(Sample *sample, const Candidate *a, const Candidate *b)
{
    Tally tallies[STRETCHES][STRETCHES] = {0};
    for (int64_t i = 0; i < sample->count; i++)
        tally_add(&tallies[a->stretches[a->codes[i]]][b->stretches[b->codes[i]]], sample->residuals[i]);
    for (int64_t i = 0; i < sample->count; i++) {
        const Tally tally = tallies[a->stretches[a->codes[i]]][b->stretches[b->codes[i]]];
        sample->residuals[i] -= tally.sum / tally.count;
    }
}

static void subtract_means(Sample *sample, const Candidate *by)
{
    Tally tallies[MOST_VALUES] = {0};
    for (int64_t i = 0; i < sample->count; i++)
        tally_add(&tallies[by->codes[i]], sample->residuals[i]);
    for (int64_t i = 0; i < sample->count; i++)
        sample->residuals[i] -= tallies[by->codes[i]].sum / tallies[by->codes[i]].count;
}

/* The share of the target's variance that the pairs of values explain beyond each column's own means.
 */
static double interaction_share(Sample *sample, const Candidate *a, const Candidate *b)
{
    memcpy(sample->residuals, sample->targets, (size_t)sample->count * sizeof(double));
    subtract_coarse_means(sample, a, b);
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        subtract_means(sample, sweep % 2 ? a : b);
    memset(sample->cells, 0, (size_t)(a->values * b->values) * sizeof(Tally));
    int64_t cells = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        Tally *cell = &sample->cells[a->codes[i] * b->values + b->codes[i]];
        cells += cell->count == 0;
        tally_add(cell, sample->residuals[i]);
    }
    Agreement agreement = {0};
    for (int64_t i = 0; cells >= FEWEST_CELLS && i < sample->count; i++)
        agreement_add(&agreement, sample->residuals[i], sample->cells[a->codes[i] * b->values + b->codes[i]]);
    return sample->squares > 0 ? agreement_explained(agreement) / sample->squares : 0;
}

static int compare_shares(const void *left, const void *right)
{
    const Interaction *a = left, *b = right;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
                                : (a->second > b->second) - (a->second < b->second);
}

static void mark_strongest(Interaction *interactions, int64_t count)
{
    qsort(interactions, (size_t)count, sizeof *interactions, compare_shares);
    int marked = 0;
    for (const Interaction *pair = interactions; pair < interactions + count && pair->share >= LEAST_SHARE;
         pair++) {
        marked += !pair->first->interacts + !pair->second->interacts;
        if (marked > MOST_INTERACTING)
            return;
        pair->first->interacts = pair->first->is_key = true;
        pair->second->interacts = pair->second->is_key = true;
    }
}

static int compare_value_counts(const void *left, const void *right)
{
    const Profile *a = *(Profile *const *)left, *b = *(Profile *const *)right;
    return a->distinct != b->distinct ? (a->distinct < b->distinct) - (a->distinct > b->distinct)
                                      : (a > b) - (a < b);
}

/*
 * Of the inputs with from `fewest` to `most` values. If there are too many, it takes those with the most
 * values, whose combinations a network is slowest to learn. Returns how many it took.
 */
static int64_t sample_candidates(const Survey *survey, Sample *sample, int64_t fewest, int64_t most)
{
    Region region = {0};
    ProfileList inputs = {0};
    for (Profile *column = survey->columns.items; column < survey->columns.items + survey->columns.count;
         column++)
        if (survey_is_input(survey, column) && column->content <= CONTENT_CATEGORY &&
            column->distinct >= fewest && column->distinct <= most)
            APPEND(&region, inputs, column);
    if (inputs.count > MOST_CANDIDATES)
        qsort(inputs.items, (size_t)inputs.count, sizeof(Profile *), compare_value_counts);
    const int64_t count = min64(inputs.count, MOST_CANDIDATES);
    for (int64_t i = 0; i < count; i++)
        sample_column(sample, inputs.items[i], &sample->candidates[i]);
    region_free(&region);
    return count;
}

static void find_pairs(const Survey *survey, Sample *sample)
{
    const int64_t candidates = sample_candidates(survey, sample, 3, MOST_VALUES - 1);
    int64_t pairs = 0;
    for (const Candidate *a = sample->candidates; a < sample->candidates + candidates; a++)
        for (const Candidate *b = sample->candidates; b < a; b++)
            sample->interactions[pairs++] =
                (Interaction){a->column, b->column, interaction_share(sample, a, b)};
    mark_strongest(sample->interactions, pairs);
}

static int compare_id_rows(const void *left, const void *right)
{
    const IdRow *a = left, *b = right;
    return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : (int)(a->index - b->index);
}

static void sort_by_id(Sample *sample, const Profile *column)
{
    Scan cells = {column->values};
    for (int64_t i = 0; i < sample->count; i++)
        sample->by_id[i] = (IdRow){fmax(SCAN_GET(&cells, double, sample->rows[i]), -INFINITY), i};
    scan_finish(&cells);
    qsort(sample->by_id, (size_t)sample->count, sizeof *sample->by_id, compare_id_rows);
}

/* Where the rows end that have the id of `first`. */
static const IdRow *end_of_id(const Sample *sample, const IdRow *first)
{
    const IdRow *row = first;
    while (row < sample->by_id + sample->count && row->id == first->id)
        row++;
    return row;
}

static void subtract_id_means(Sample *sample)
{
    for (const IdRow *first = sample->by_id, *end; first < sample->by_id + sample->count; first = end) {
        end = end_of_id(sample, first);
        Tally all = {0};
        for (const IdRow *row = first; row < end; row++)
            tally_add(&all, sample->residuals[row->index]);
        for (const IdRow *row = first; row < end; row++)
            sample->residuals[row->index] -= all.sum / all.count;
    }
}

/* One id's residuals add up to 0, so each row pushes the others the opposite way. That is taken back. */
static void agree_within_id(const Sample *sample, const IdRow *first, const IdRow *end,
                            const Candidate *partner, Agreement *agreement)
{
    Tally cells[MOST_ONE_HOT + 1] = {0}; /* one is for gaps */
    for (const IdRow *row = first; row < end; row++)
        tally_add(&cells[partner->codes[row->index]], sample->residuals[row->index]);
    for (const IdRow *row = first; end - first > 1 && row < end; row++) {
        const double residual = sample->residuals[row->index];
        Tally cell = cells[partner->codes[row->index]];
        cell.sum += residual * (cell.count - 1) / (double)(end - first - 1);
        agreement_add(agreement, residual, cell);
    }
}

/* As interaction_share, with the id that the sample is sorted by. */
static double share_with_id(Sample *sample, const Candidate *partner)
{
    memcpy(sample->residuals, sample->targets, (size_t)sample->count * sizeof(double));
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        subtract_means(sample, partner);
        subtract_id_means(sample);
    }
    Agreement agreement = {0};
    for (const IdRow *first = sample->by_id, *end; first < sample->by_id + sample->count; first = end) {
        end = end_of_id(sample, first);
        agree_within_id(sample, first, end, partner, &agreement);
    }
    return sample->squares > 0 ? agreement_explained(agreement) / sample->squares : 0;
}

static void mark_partners(Interaction *interactions, int64_t count)
{
    qsort(interactions, (size_t)count, sizeof *interactions, compare_shares);
    int marked = 0;
    for (const Interaction *pair = interactions;
         pair < interactions + count && pair->share >= LEAST_SHARE_WITH_ID && marked < MOST_PARTNERS;
         pair++) {
        marked += !pair->second->is_key;
        pair->second->is_key = true;
    }
}

/* An id is here any category that is known only by its statistics, and its partners have few values. */
static void find_partners_of_ids(const Survey *survey, Sample *sample)
{
    int64_t ids = 0, candidates = 0, pairs = 0;
    for (Profile *id = survey->columns.items;
         id < survey->columns.items + survey->columns.count && ids < MOST_IDS; id++) {
        if (!id->is_key || profile_has_second_input(id))
            continue;
        if (ids++ == 0)
            candidates = sample_candidates(survey, sample, 2, MOST_ONE_HOT);
        sort_by_id(sample, id);
        for (const Candidate *partner = sample->candidates; partner < sample->candidates + candidates;
             partner++)
            sample->interactions[pairs++] =
                (Interaction){id, partner->column, share_with_id(sample, partner)};
    }
    mark_partners(sample->interactions, pairs);
}

void survey_find_interactions(Survey *survey, double reference)
{
    Sample *sample = allocate(sizeof *sample);
    sample_targets(survey, reference, sample);
    find_pairs(survey, sample);
    find_partners_of_ids(survey, sample);
    free(sample);
}
