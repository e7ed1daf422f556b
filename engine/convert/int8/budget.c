/* Reads the `quantize` section. */
#include "engine/convert/int8/budget.h"

#include <math.h>
#include <string.h>

static const Option relative_options[] = {
    NAMED_OPTION("share", Tolerance, amount, NUMBER, "0.01 is 1%", .required = true),
    {0},
};

static const Option absolute_options[] = {
    OPTION(Tolerance, amount, NUMBER, "in the metric's own units", .required = true),
    {0},
};

static const Kind relative = {"relative", "The metric may get worse by a share of the float model's score.",
                              relative_options, sizeof(Tolerance)};
static const Kind absolute = {"absolute", "The metric may get worse by a fixed amount.", absolute_options,
                              sizeof(Tolerance)};
static const Kind *const tolerance_kinds[] = {&relative, &absolute, NULL};

const Option budget_options[] = {
    OPTION(
        Budget, metric, TEXT,
        "what the tolerance is about; the model's first metric if not given, or loss with several targets"),
    NAMED_OPTION("tolerance", Budget, written_tolerance, TREE,
                 "how much worse the metric may get on validation data; {relative: 0.01} if not given",
                 .kinds = tolerance_kinds),
    OPTION(Budget, calibration_rows, INTEGER,
           "training examples from which the layers' input ranges are found", .fallback = "512", .min = 1),
    OPTION(Budget, keep_float, TEXTS, "layers to leave in float, whatever they would cost"),
    OPTION(Budget, max_trials, INTEGER, "the most int8 models to score in search of one within the tolerance",
           .fallback = "100", .min = 1),
    {0},
};

bool budget_read(Region *region, const Tree *section, Budget *budget, Error *error)
{
    *budget = (Budget){.tolerance = {0.01, true}, .section = section};
    TRY(options_read(region, budget_options, section, "quantize", budget, error));
    if (budget->written_tolerance)
        TRY(tolerance_read(region, budget->written_tolerance, &budget->tolerance, error));
    return true;
}

static bool read_share(Region *region, const Tree *tree, Tolerance *tolerance, Error *error)
{
    const int length = (int)strlen(tree->text);
    const bool percent = length > 0 && tree->text[length - 1] == '%';
    double number;
    if (!tree_number(tree_new_plain(region, region_format(region, "%.*s", length - percent, tree->text)),
                     &number) ||
        !isfinite(number) || number < 0)
        return fail_at(error, tree->place,
                       "a tolerance is a share of the score, as in 0.01 or 1%%, or an amount, as in "
                       "{absolute: 0.5}; '%.100s' is neither",
                       tree->text);
    if (!percent && number >= 1)
        return fail_at(error, tree->place,
                       "a tolerance of %g would be %g%%; write %g%%, or {absolute: %g} for an amount", number,
                       100 * number, number, number);
    *tolerance = (Tolerance){percent ? number / 100 : number, true};
    return true;
}

bool tolerance_read(Region *region, const Tree *tree, Tolerance *tolerance, Error *error)
{
    if (tree_text(tree))
        return read_share(region, tree, tolerance, error);
    Choice choice;
    TRY(choice_read(region, tolerance_kinds, tree, "tolerance", &choice, error));
    *tolerance = (Tolerance){((const Tolerance *)choice.spec)->amount, choice.kind == &relative};
    return true;
}

Tree *tolerance_write(Region *region, Tolerance tolerance)
{
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, (tolerance.relative ? relative : absolute).name,
             tree_new_number(region, tolerance.amount));
    return tree;
}

double tolerance_allowance(Tolerance tolerance, double score)
{
    return tolerance.relative ? tolerance.amount * fabs(score) : tolerance.amount;
}
