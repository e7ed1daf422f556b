/* Reads a search space, and turns its places into settings. */
#include "engine/search/space.h"

#include <math.h>

enum { USUAL_TRIALS = 40 };

const Option tuning_options[] = {
    OPTION(Tuning, trials, INTEGER, "how many settings to try, over all resumes; 40 if no budget is given",
           .min = 1, .max = MAX_TRIALS),
    OPTION(Tuning, max_time, DURATION, "start no trial after this long, over all resumes"),
    OPTION(Tuning, metric, TEXT, "what a trial is judged by", .fallback = "val_loss"),
    OPTION(
        Tuning, space, TREE,
        "a mapping of paths, as for --set, to a list of values, {range: [LOW, HIGH]} or {log: [LOW, HIGH]}",
        .required = true),
    {0},
};

static bool read_axis(const Tree *tree, SearchAxis *axis, Error *error)
{
    *axis = (SearchAxis){tree->key, tree};
    if (tree_is(tree, TREE_LIST) && tree_count(tree) > 0) {
        axis->choices = tree;
        return true;
    }
    axis->logarithmic = tree_get(tree, "log") != NULL;
    const Tree *ends = tree_get(tree, axis->logarithmic ? "log" : "range");
    if (tree_count(tree) != 1 || !tree_is(ends, TREE_LIST) || tree_count(ends) != 2 ||
        !tree_number(tree_item(ends, 0), &axis->low) || !tree_number(tree_item(ends, 1), &axis->high))
        return fail_at(error, tree->key_place,
                       "'%.100s' needs a list of values, {range: [LOW, HIGH]} or {log: [LOW, HIGH]}",
                       tree->key);
    if (!(axis->low < axis->high && isfinite(axis->high - axis->low)))
        return fail_at(error, ends->place,
                       "the lower end of '%.100s' must come first, and both must be finite", tree->key);
    return !axis->logarithmic || axis->low > 0 ||
           fail_at(error, ends->place, "'log' needs ends above 0; use 'range' for '%.100s'", tree->key);
}

bool tuning_read(Region *region, const Tree *section, Tuning *tuning, Error *error)
{
    *tuning = (Tuning){0};
    if (!section)
        return true;
    TRY(options_read(region, tuning_options, section, "tune", tuning, error));
    if (!tree_is(tuning->space, TREE_MAP) || tree_count(tuning->space) < 1 ||
        tree_count(tuning->space) > MAX_AXES)
        return fail_at(
            error, option_place(section, "space"),
            "'space' must map from 1 to %d paths to their values, as in {training.batch_size: [32, 128]}",
            MAX_AXES);
    for (int64_t i = 0; i < tree_count(tuning->space); i++) {
        SearchAxis axis;
        TRY(read_axis(tree_item(tuning->space, i), &axis, error));
        APPEND(region, tuning->axes, axis);
    }
    if (!tuning->trials && tuning->max_time == 0)
        tuning->trials = USUAL_TRIALS;
    return true;
}

/* A choice's index, or the number itself. Each whole number gets the stretch that rounds to it. */
static double number_at(const SearchAxis *axis, double place)
{
    const double choices = (double)tree_count(axis->choices), margin = axis->whole ? 0.5 : 0;
    if (axis->choices)
        return fmin(floor(place * choices), choices - 1);
    const double low = axis->low - margin, high = axis->high + margin;
    const double number = axis->logarithmic ? low * pow(high / low, place) : low + place * (high - low);
    return fmax(axis->low, fmin(axis->whole ? round(number) : number, axis->high));
}

Tree *axis_value(Region *region, const SearchAxis *axis, double place)
{
    const double number = number_at(axis, place);
    if (axis->choices)
        return tree_copy(region, tree_item(axis->choices, (int64_t)number));
    /* Three digits of the stretch are as many as a search can tell apart. */
    const double digits = axis->logarithmic ? 0 : log10(fmax(1, fabs(number) / (axis->high - axis->low)));
    Tree *value = axis->whole
                      ? tree_new_integer(region, (int64_t)number)
                      : tree_new_plain(region, region_format(region, "%.*g", 3 + (int)ceil(digits), number));
    double rounded = number;
    tree_number(value, &rounded);
    value = rounded < axis->low || rounded > axis->high ? tree_new_number(region, number) : value;
    value->place = axis->written->key_place;
    return value;
}

bool space_points_agree(SearchAxes axes, const double *a, const double *b)
{
    bool agree = true;
    for (int64_t i = 0; agree && i < axes.count; i++)
        agree = number_at(&axes.items[i], a[i]) == number_at(&axes.items[i], b[i]);
    return agree;
}

int64_t space_count_points(SearchAxes axes)
{
    int64_t count = 1;
    for (const SearchAxis *axis = axes.items; axis < axes.items + axes.count; axis++)
        count =
            size_product(count, axis->choices ? tree_count(axis->choices)
                                : axis->whole ? (int64_t)fmin(axis->high - axis->low + 1, (double)HUGE_SIZE)
                                              : HUGE_SIZE);
    return count;
}
