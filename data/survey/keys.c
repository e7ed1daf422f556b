/* Finds the columns of a table whose values are best known by their target statistics. */
#include <math.h>

#include "data/survey/agreement.h"
#include "data/survey/parts.h"

enum {
    FEWEST_ROWS = 100,
    SAMPLED_ROWS = 1 << 16,
    STRETCHES = 16,
    MOST_REFERENCES = 3,
    FEWEST_ROWS_A_VALUE = 2,
    MANY_ROWS_A_VALUE = 20
};

typedef struct {
    double value, target;
} Point;

/* What the target is measured against: see target_as_amount. */
typedef struct {
    double items[MOST_REFERENCES];
    int count;
} References;

/* Of classes the commonest, so that the order of the rows settles only ties. Of two, one says all. */
static References choose_references(const Survey *survey)
{
    const Profile *target = survey->target;
    if (target->content != CONTENT_CATEGORY)
        return (References){{target->least}, 1};
    double classes[MAX_TARGET_VALUES] = {0};
    int64_t counts[MAX_TARGET_VALUES] = {0};
    Dictionary seen = {0};
    Scan targets = {target->values};
    for (int64_t row = 0; row < survey->rows; row++) {
        const double value = SCAN_GET(&targets, double, row) + 0.0; /* -0 is 0 */
        if (isnan(value))
            continue;
        const int32_t code = dictionary_add(&seen, (Slice){(const char *)&value, sizeof value});
        if (code < MAX_TARGET_VALUES) {
            classes[code] = value;
            counts[code]++;
        }
    }
    scan_finish(&targets);
    const int64_t known = min64(seen.count, MAX_TARGET_VALUES);
    dictionary_free(&seen);
    References references = {.count = known > 2 ? MOST_REFERENCES : 1};
    for (int i = 0; i < references.count; i++) {
        int64_t commonest = 0;
        for (int64_t index = 1; index < known; index++)
            commonest = counts[index] > counts[commonest] ? index : commonest;
        references.items[i] = classes[commonest];
        counts[commonest] = 0;
    }
    return references;
}

static int compare_points(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : (a->target > b->target) - (a->target < b->target);
}

/* Sorted by value. */
static int64_t sample_points(const Survey *survey, const Profile *column, double reference, Point *points)
{
    Scan values = {column->values}, targets = {survey->target->values};
    int64_t count = 0;
    for (int64_t row = 0; row < survey->rows; row += divide_up(survey->rows, SAMPLED_ROWS)) {
        const Point point = {SCAN_GET(&values, double, row), SCAN_GET(&targets, double, row)};
        if (isnan(point.value) || isnan(point.target))
            continue;
        points[count++] = (Point){point.value, target_as_amount(survey, point.target, reference)};
    }
    scan_finish(&values);
    scan_finish(&targets);
    qsort(points, (size_t)count, sizeof *points, compare_points);
    return count;
}

static Point *end_of_value(Point *first, const Point *end)
{
    Point *point = first + 1;
    while (point < end && point->value == first->value)
        point++;
    return point;
}

/* Where a stretch ends that has `rows` points or else `values` values. It never parts equal values. */
static Point *end_of_stretch(Point *first, const Point *end, int64_t rows, int64_t values)
{
    Point *point = end_of_value(first, end);
    for (int64_t taken = 1; point < end && point - first < rows && taken < values; taken++)
        point = end_of_value(point, end);
    return point;
}

/* Returns the sum of squares that is left. */
static double subtract_mean(Point *first, const Point *end)
{
    Tally all = {0};
    double squares = 0;
    for (const Point *point = first; point < end; point++)
        tally_add(&all, point->target);
    for (Point *point = first; point < end; point++) {
        point->target -= all.sum / all.count;
        squares += point->target * point->target;
    }
    return squares;
}

static void subtract_line(Point *first, const Point *end)
{
    double centre = 0, products = 0, squares = 0;
    subtract_mean(first, end);
    for (const Point *point = first; point < end; point++)
        centre += point->value / (double)(end - first);
    for (const Point *point = first; point < end; point++) {
        products += (point->value - centre) * point->target;
        squares += (point->value - centre) * (point->value - centre);
    }
    for (Point *point = first; first->value < end[-1].value && point < end; point++)
        point->target -= (point->value - centre) * products / squares;
}

/* The share of the target's variance that the exact values explain; of amounts, beyond what a curve does. */
static double share_against(const Survey *survey, const Profile *column, double reference, bool are_amounts)
{
    Point *points = allocate(SAMPLED_ROWS * sizeof *points);
    const int64_t count = sample_points(survey, column, reference, points);
    const Point *end = points + count;
    const double squares = subtract_mean(points, end);
    for (Point *first = points, *next; are_amounts && first < end; first = next) {
        next = end_of_stretch(first, end, count / STRETCHES, max64(column->distinct / STRETCHES, 4));
        subtract_line(first, next);
    }
    Agreement agreement = {0};
    for (Point *first = points, *next; first < end; first = next) {
        next = end_of_value(first, end);
        Tally value = {0};
        for (const Point *point = first; point < next; point++)
            tally_add(&value, point->target);
        for (const Point *point = first; point < next; point++)
            agreement_add(&agreement, point->target, value);
    }
    free(points);
    return squares > 0 ? agreement_explained(agreement) / squares : 0;
}

static double share_of_values(const Survey *survey, const Profile *column, References references,
                              bool are_amounts)
{
    double share = 0;
    for (int i = 0; i < references.count; i++)
        share = fmax(share, share_against(survey, column, references.items[i], are_amounts));
    return share;
}

static bool values_repeat(const Profile *column)
{
    return column->present >= FEWEST_ROWS_A_VALUE * column->distinct;
}

/* Text such as "user2742", whose tokens tell the target only because they are its values. */
static bool is_repeated_word(const Profile *column)
{
    return column->content == CONTENT_SENTENCE && column->mean_words < 2 && values_repeat(column);
}

/*
 * Statistics that explain less of the target's variance than this only help to overfit. Those of few rows
 * each are noisy enough to tell the rows apart, and must earn more.
 */
static double least_share(const Profile *column)
{
    return column->present >= MANY_ROWS_A_VALUE * column->distinct ? 0.005 : 0.03;
}

static void judge_key(const Survey *survey, References references, Profile *column)
{
    const bool repeats = values_repeat(column);
    if (is_repeated_word(column))
        column->content = CONTENT_CATEGORY;
    if (column == survey->target || column->distinct <= MOST_ONE_HOT || column->content > CONTENT_CATEGORY)
        return;
    if (column->names_things && repeats && share_of_values(survey, column, references, false) > 0) {
        if (column->content == CONTENT_NUMBER)
            profile_make_category(column);
        column->left_out = NULL;
        column->last_resort = false;
    }
    if (!column->left_out)
        column->is_key = column->content == CONTENT_CATEGORY ||
                         (repeats && share_of_values(survey, column, references, true) > least_share(column));
}

/* The inputs are single values, and perhaps short text beside them, such as a name. */
static bool is_table(const Survey *survey)
{
    bool has_values = false;
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++) {
        if (!survey_is_input(survey, column))
            continue;
        if (column->content <= CONTENT_DATE || is_repeated_word(column))
            has_values = true;
        else if (column->content != CONTENT_SENTENCE || column->unspaced ||
                 column->mean_words >= LONG_SENTENCE)
            return false;
    }
    return has_values && !survey->windowed && survey->target->content <= CONTENT_CATEGORY &&
           survey->target->present >= FEWEST_ROWS;
}

void survey_find_keys(Survey *survey)
{
    const Profile *target = survey->target;
    survey->is_table = is_table(survey);
    if (!survey->is_table || (target->content == CONTENT_CATEGORY && target->distinct > MAX_TARGET_VALUES))
        return;
    const References references = choose_references(survey);
    for (int64_t i = 0; i < survey->columns.count; i++)
        if (survey->columns.items[i].values)
            judge_key(survey, references, &survey->columns.items[i]);
    if (target->present >= FEWEST_PAIRED_ROWS)
        survey_find_interactions(survey, references.items[0]);
}
