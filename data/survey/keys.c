/* Finds the columns of a table whose values are best known by their target statistics. */
#include <math.h>

#include "data/encoders/totals.h"
#include "data/survey/agreement.h"
#include "data/survey/parts.h"

enum {
    FEWEST_ROWS = 100,
    SAMPLED_ROWS = 1 << 16,
    STRETCHES = 16,
    FEWEST_ROWS_A_VALUE = 2,
    MANY_ROWS_A_VALUE = 20
};

typedef struct {
    double value, target;
} Point;

static int compare_points(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : (a->target > b->target) - (a->target < b->target);
}

/* Sorted by value. */
static int64_t sample_points(const Survey *survey, const Profile *column, Point *points)
{
    Scan values = {column->values}, targets = {survey->target->values};
    double first = NAN;
    int64_t count = 0;
    for (int64_t row = 0; row < survey->rows; row += divide_up(survey->rows, SAMPLED_ROWS)) {
        const Point point = {SCAN_GET(&values, double, row), SCAN_GET(&targets, double, row)};
        if (isnan(point.value) || isnan(point.target))
            continue;
        first = count == 0 ? point.target : first;
        points[count++] = (Point){point.value, target_as_amount(survey, point.target, first)};
    }
    scan_finish(&values);
    scan_finish(&targets);
    qsort(points, (size_t)count, sizeof *points, compare_points);
    return count;
}

/* Where a stretch ends that has `rows` points or else `values` values. It never parts equal values. */
static Point *end_of_stretch(Point *first, const Point *end, int64_t rows, int64_t values)
{
    Point *point = first + 1;
    while (point < end && (point->value == point[-1].value || (point - first < rows && --values > 0)))
        point++;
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
static double share_of_values(const Survey *survey, const Profile *column, bool are_amounts)
{
    Point *points = allocate(SAMPLED_ROWS * sizeof *points);
    const int64_t count = sample_points(survey, column, points);
    const Point *end = points + count;
    const double squares = subtract_mean(points, end);
    for (Point *first = points, *next; are_amounts && first < end; first = next) {
        next = end_of_stretch(first, end, count / STRETCHES, max64(column->distinct / STRETCHES, 4));
        subtract_line(first, next);
    }
    Agreement agreement = {0};
    for (Point *first = points, *next; first < end; first = next) {
        next = end_of_stretch(first, end, 1, 1);
        Tally value = {0};
        for (const Point *point = first; point < next; point++)
            tally_add(&value, point->target);
        for (const Point *point = first; point < next; point++)
            agreement_add(&agreement, point->target, value);
    }
    free(points);
    return squares > 0 ? agreement_explained(agreement) / squares : 0;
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

static void judge_key(const Survey *survey, Profile *column)
{
    const bool repeats = values_repeat(column);
    if (is_repeated_word(column))
        column->content = CONTENT_CATEGORY;
    if (column == survey->target || column->distinct <= MOST_ONE_HOT || column->content > CONTENT_CATEGORY)
        return;
    if (column->names_things && repeats && share_of_values(survey, column, false) > 0) {
        if (column->content == CONTENT_NUMBER)
            profile_make_category(column);
        column->left_out = NULL;
        column->last_resort = false;
    }
    if (!column->left_out)
        column->is_key = column->content == CONTENT_CATEGORY ||
                         (repeats && share_of_values(survey, column, true) > least_share(column));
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
    for (int64_t i = 0; i < survey->columns.count; i++)
        if (survey->columns.items[i].values)
            judge_key(survey, &survey->columns.items[i]);
    if (target->present >= FEWEST_PAIRED_ROWS)
        survey_find_interactions(survey);
}
