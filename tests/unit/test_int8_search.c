/* The choices that quantizing makes: the levels of an input, the layers to leave in float, the tolerance. */
#include <stdlib.h>

#include "engine/config/config.h"
#include "engine/convert/int8/budget.h"
#include "engine/convert/int8/lookup.h"
#include "engine/convert/int8/range.h"
#include "engine/convert/int8/search.h"
#include "engine/core/random.h"
#include "tests/support/testing.h"

enum { VALUES = 200000 };

/* Of values spread evenly from `low` to `high`, but for the first one. */
static Levels levels_of(double low, double high, float first)
{
    float *values = allocate(VALUES * sizeof *values);
    Histogram *histogram = allocate(sizeof *histogram);
    for (uint64_t i = 0; i < VALUES; i++)
        values[i] = i ? (float)(low + (high - low) * random_fraction(random_mix(1, i))) : first;
    histogram_add(histogram, tensor_at(values, TYPE_F32, VALUES / 8, 8));
    Levels levels = histogram_levels(histogram);
    free(histogram);
    free(values);
    return levels;
}

TEST(levels_span_evenly_spread_values_and_hold_zero)
{
    Levels levels = levels_of(-1, 3, 0);
    assert_near(levels.scale, 4.0 / 255, 1e-5);
    assert_int_equal(levels.zero, 64);
    assert_near(levels.noise, 1.0 / (255 * 255), 2e-6);
    assert_int_equal(levels_of(5, 6, 5).zero, 0);
    assert_int_equal(levels_of(-6, -5, -5).zero, 255);
    assert_near(levels_of(0, 1e30, 0).scale, 1e30 / 255, 1e24);
}

/* One value at 2 among 200,000 below 1: clipping it at h costs (2 - h)^2, and rounding the rest 0.256 h^2. */
TEST(a_rare_outlier_is_clipped_as_far_as_that_pays)
{
    assert_near(255 * levels_of(0, 1, 2).scale, 2 / 1.256, 0.05);
}

TEST(values_that_tell_nothing_leave_usable_levels)
{
    assert_near(levels_of(0, 1, NAN).scale, 1.0 / 255, 1e-6);
    assert_near(levels_of(0, 1, INFINITY).scale, 1.0 / 255, 1e-6);
    assert_true(isnormal(levels_of(0, 0, 0).scale));
    assert_true(isnormal(levels_of(0, 1e-42, 0).scale));
}

/* Layers a, b, c... whose harms add up, with a surcharge when the first two of `pair` are both int8. */
typedef struct {
    Region region;
    const double *harms;
    const char *pair;
    Search search;
} Puzzle;

static bool add_harms(void *context, TextList layers, Harm *harm, Error *error __attribute__((unused)))
{
    const Puzzle *puzzle = context;
    int paired = 0;
    *harm = (Harm){0};
    for (int64_t i = 0; i < layers.count; i++) {
        harm->metric += puzzle->harms[layers.items[i][0] - 'a'];
        paired += strchr(puzzle->pair, layers.items[i][0]) != NULL;
    }
    harm->metric += paired == 2 ? 100 : 0;
    return true;
}

/* The layers left in float, in order, or "missed". A layer's noise is its place in the alphabet. */
static Label solve(const double *harms, int count, const char *pair, int64_t max_trials, int64_t *trials)
{
    Puzzle puzzle = {.harms = harms, .pair = pair};
    Search *search = &puzzle.search;
    *search = (Search){&puzzle.region, .allowance = 1, max_trials, add_harms, &puzzle};
    for (int i = 0; i < count; i++)
        APPEND(search->region, search->candidates,
               (Candidate){region_format(search->region, "%c", 'a' + i), i});
    Error error;
    assert_ok(search_run(search, &error), error);
    const Trial *best = search_best(search);
    Label floats = {""};
    for (int i = 0, at = 0; i < count; i++)
        if (!texts_contain(best->layers, (char[]){(char)('a' + i), 0}))
            floats.text[at++] = (char)('a' + i);
    floats = search_accepts(search, best) ? floats : (Label){"missed"};
    *trials = search->trials.count;
    assert_true(*trials <= max_trials);
    region_free(&puzzle.region);
    return floats;
}

TEST(one_trial_is_enough_when_all_is_well)
{
    int64_t trials;
    assert_string_equal(solve((double[]){0.1, 0.2, 0.7}, 3, "", 100, &trials).text, "");
    assert_int_equal(trials, 1);
}

TEST(the_most_harmful_layers_return_to_float)
{
    int64_t trials;
    assert_string_equal(solve((double[]){0.1, 5, 0.2, 0.6, 0.5}, 5, "", 100, &trials).text, "bd");
    assert_string_equal(solve((double[]){0.1, INFINITY}, 2, "", 100, &trials).text, "b");
    assert_int_equal(trials, 3);
    assert_string_equal(solve((double[]){2, 3, 4}, 3, "", 100, &trials).text, "missed");
    assert_string_equal(solve((double[]){2}, 1, "", 100, &trials).text, "missed");
    assert_int_equal(trials, 1);
}

TEST(layers_that_were_returned_in_vain_are_taken_back)
{
    int64_t trials;
    assert_string_equal(solve((double[]){0.3, 0.2, 0.1, 0.05}, 4, "cd", 100, &trials).text, "c");
}

TEST(with_few_trials_the_noise_ranks_the_layers)
{
    const double harms[] = {0, 0, 0, 0, 0, 0, 0, 0, 3, 3};
    int64_t trials;
    assert_string_equal(solve(harms, 10, "", 1, &trials).text, "missed");
    assert_string_equal(solve(harms, 10, "", 2, &trials).text, "bcdefghij");
    assert_string_equal(solve(harms, 10, "", 10, &trials).text, "ij");
}

TEST(no_layer_stays_in_float_that_could_be_int8)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        double harms[6], total = 0;
        int64_t trials;
        for (uint64_t i = 0; i < 6; i++)
            total += harms[i] = 0.9 * random_fraction(random_mix(random_mix(5, seed), i));
        const Label floats = solve(harms, 6, "", 100, &trials);
        for (const char *name = floats.text; *name; name++)
            total -= harms[*name - 'a'];
        assert_true(total <= 1);
        for (const char *name = floats.text; *name; name++)
            assert_true(total + harms[*name - 'a'] > 1);
    }
}

static double allowance_of(const char *section, Error *error)
{
    Region region = {0};
    Budget budget;
    bool read = budget_read(&region, config_parse_text(&region, section, "m.yaml", error), &budget, error);
    region_free(&region);
    return read ? tolerance_allowance(budget.tolerance, -20) : 0;
}

TEST(a_tolerance_is_a_share_or_an_amount)
{
    Error error;
    assert_near(allowance_of("", &error), 0.2, 1e-12);
    assert_near(allowance_of("tolerance: {relative: 0.05}", &error), 1, 1e-12);
    assert_near(allowance_of("tolerance: 5%", &error), 1, 1e-12);
    assert_near(allowance_of("tolerance: {absolute: 0.05}", &error), 0.05, 1e-12);
    assert_fails(allowance_of("tolerance: -1%", &error), error, STATUS_USAGE, "m.yaml:1:12: a tolerance is");
    assert_fails(allowance_of("tolerance: {absolut: 1}", &error), error, STATUS_USAGE,
                 "did you mean 'absolute'");
    assert_fails(allowance_of("tolerance: {absolute: 1, relative: 1}", &error), error, STATUS_USAGE,
                 "m.yaml:1:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(levels_span_evenly_spread_values_and_hold_zero),
        cmocka_unit_test(a_rare_outlier_is_clipped_as_far_as_that_pays),
        cmocka_unit_test(values_that_tell_nothing_leave_usable_levels),
        cmocka_unit_test(one_trial_is_enough_when_all_is_well),
        cmocka_unit_test(the_most_harmful_layers_return_to_float),
        cmocka_unit_test(layers_that_were_returned_in_vain_are_taken_back),
        cmocka_unit_test(with_few_trials_the_noise_ranks_the_layers),
        cmocka_unit_test(no_layer_stays_in_float_that_could_be_int8),
        cmocka_unit_test(a_tolerance_is_a_share_or_an_amount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
