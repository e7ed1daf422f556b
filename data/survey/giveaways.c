/* Finds the inputs that give the target away: alone, or as two terms of a sum, difference, product or ratio.
 */
#include <math.h>

#include "data/survey/parts.h"
#include "engine/core/random.h"

enum { SAMPLED_ROWS = 4000, FEWEST_ROWS = 30, FEWEST_CHANCE_MISSES = 15, MOST_TERMS = 200 };

/* Errors as shares of the naive predictor's. */
static const double SUSPECT_CLASS_ERROR = 0.03, SUSPECT_RANK_ERROR = 0.01, COPY_ERROR = 1e-4;

static const double TERM_TOLERANCE = 1e-3; /* relative; a total may have been rounded */

typedef struct {
    double key;
    int64_t row;
} Entry;

/* A column over the sampled rows, a gap being the greatest value. Ranks are shared by equal values. */
typedef struct {
    Profile *profile;
    int64_t count;
    double *values, *ranks;
    Entry *sorted;
    double chance; /* the mean error of guessing another row's value */
} Sample;

/* Equal keys fall in no order, or a file that is sorted by the target would make any column look telling. */
static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    uint64_t first = random_mix(0, (uint64_t)a->row), second = random_mix(0, (uint64_t)b->row);
    return (first > second) - (first < second);
}

static bool has_classes(const Sample *sample)
{
    return sample->profile->content == CONTENT_CATEGORY;
}

static void rank(Sample *sample)
{
    const double count = (double)sample->count;
    qsort(sample->sorted, (size_t)sample->count, sizeof(Entry), compare_entries);
    for (int64_t first = 0, end = 0; first < sample->count; first = end) {
        while (end < sample->count && sample->sorted[end].key == sample->sorted[first].key)
            end++;
        double middle = (double)(first + end) / 2, share = (double)(end - first) / count;
        for (int64_t i = first; i < end; i++)
            sample->ranks[sample->sorted[i].row] = middle;
        sample->chance += share * (has_classes(sample) ? 1 - share : 2 * pow(middle - count / 2, 2));
    }
}

static Sample sample_take(Region *region, Profile *profile, IntegerList rows)
{
    Sample sample = {profile, rows.count, NEW_ARRAY(region, double, rows.count),
                     NEW_ARRAY(region, double, rows.count), NEW_ARRAY(region, Entry, rows.count)};
    for (int64_t i = 0; i < rows.count; i++) {
        double value = sample.values[i] = profile_value(profile, rows.items[i]);
        sample.sorted[i] = (Entry){isnan(value) ? INFINITY : value, i};
    }
    rank(&sample);
    return sample;
}

/* Guesses each row's `answer` from a row with the same `clue`, or for numbers the next lower one. */
static double naive_error(const Sample *clue, const Sample *answer)
{
    double error = 0;
    for (const Entry *entry = clue->sorted, *last = entry + clue->count - 1; entry <= last; entry++) {
        bool as_before = entry > clue->sorted && entry[-1].key == entry->key;
        bool as_next = entry < last && entry[1].key == entry->key;
        const Entry *other = entry == clue->sorted || (as_next && !as_before) ? entry + 1 : entry - 1;
        double gap = answer->ranks[entry->row] - answer->ranks[other->row];
        if (has_classes(clue) && !as_before && !as_next)
            error += answer->chance;
        else
            error += has_classes(answer) ? gap != 0 : gap * gap;
    }
    return answer->chance > 0 ? error / (double)clue->count / answer->chance : 1;
}

/* One that is sure is left out, unless nothing would be left, or the user has called it known. */
static void accuse(const Survey *survey, Profile *column, const char *reason, int64_t sure_with)
{
    column->caution = reason;
    if (sure_with > 0 && !survey->forecasts && survey_count_inputs(survey) > sure_with)
        column->left_out = reason;
}

static void examine(const Survey *survey, const Sample *column, const Sample *target)
{
    double error = naive_error(column, target);
    double copy_error =
        COPY_ERROR + (has_classes(target) ? 0 : 2 / target->chance); /* neighbours are a rank apart */
    if (error <= copy_error && naive_error(target, column) <= copy_error)
        accuse(survey, column->profile, "is the target in another form", 1);
    else if (error <= (has_classes(target) ? SUSPECT_CLASS_ERROR : SUSPECT_RANK_ERROR))
        accuse(survey, column->profile, "all but settles the target by itself", 0);
}

/* Rows whose target is 0 prove little, as sparse columns agree on them. */
static bool make_target(const Sample *a, char sign, const Sample *b, const Sample *target)
{
    int64_t misses = 0, hits = 0, as_first = 0, as_second = 0;
    for (int64_t i = 0; i < target->count && 100 * misses <= target->count; i++) {
        double x = a->values[i], y = b->values[i], wanted = target->values[i];
        double made = sign == '+' ? x + y : sign == '-' ? x - y : sign == '*' ? x * y : x / y;
        double tolerance =
            TERM_TOLERANCE * fmin(fabs(wanted), target->profile->most - target->profile->least);
        misses += fabs(made - wanted) > tolerance + 1e-9;
        if (wanted == 0 || !(fabs(made - wanted) <= tolerance + 1e-9))
            continue;
        hits++;
        as_first += fabs(x - wanted) <= tolerance;
        as_second += fabs(y - wanted) <= tolerance;
    }
    return hits >= FEWEST_ROWS && 100 * misses <= hits && as_first < hits && as_second < hits;
}

typedef LIST(Sample) SampleList;

static void find_terms(Region *region, const Survey *survey, SampleList terms, const Sample *target)
{
    for (const Sample *a = terms.items; a < terms.items + terms.count; a++) {
        for (const Sample *b = terms.items; b < terms.items + terms.count; b++) {
            for (const char *sign = "+-*/"; *sign && a != b; sign++) {
                if (a->profile->left_out || b->profile->left_out || !make_target(a, *sign, b, target))
                    continue;
                const char *reason = region_format(region, "makes up the target, which is %.60s %c %.60s",
                                                   a->profile->name, *sign, b->profile->name);
                accuse(survey, a->profile, reason, 2);
                accuse(survey, b->profile, reason, a->profile->left_out ? 1 : 0);
                if (!a->profile->left_out)
                    return;
            }
        }
    }
}

IntegerList survey_sample_rows(Region *region, const Profile *target)
{
    IntegerList rows = {0};
    Scan values = {target->values};
    for (int64_t row = 0; row < target->values->count; row++)
        if (random_fraction(random_mix(1, (uint64_t)row)) * (double)target->present < SAMPLED_ROWS &&
            !isnan(SCAN_GET(&values, double, row)))
            APPEND(region, rows, row);
    scan_finish(&values);
    return rows;
}

void survey_find_giveaways(Region *region, Survey *survey)
{
    if (survey->target->content > CONTENT_CATEGORY || survey->target->present < FEWEST_ROWS)
        return;
    Region scratch = {0};
    const IntegerList rows = survey_sample_rows(&scratch, survey->target);
    const Sample target = sample_take(&scratch, survey->target, rows);
    const bool telling = !has_classes(&target) || target.chance * (double)rows.count >= FEWEST_CHANCE_MISSES;
    SampleList terms = {0};
    for (int64_t i = 0; telling && i < survey->columns.count; i++) {
        Profile *column = &survey->columns.items[i];
        if (column == survey->target || !survey_is_input(survey, column) ||
            column->content > CONTENT_CATEGORY)
            continue;
        Region passing = {0};
        bool is_term = !has_classes(&target) && column->content == CONTENT_NUMBER && terms.count < MOST_TERMS;
        Sample sample = sample_take(is_term ? &scratch : &passing, column, rows);
        examine(survey, &sample, &target);
        if (is_term)
            APPEND(&scratch, terms, sample);
        region_free(&passing);
    }
    find_terms(region, survey, terms, &target);
    region_free(&scratch);
}
