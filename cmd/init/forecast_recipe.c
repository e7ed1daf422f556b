/* The recipe of `init --horizon`. docs/forecasting.md gives its reasons and its results. */
#include <math.h>

#include "cmd/init/starter.h"

enum {
    SEASONS = 14,
    HORIZONS = 3,
    SHORTEST_WINDOW = 28,
    LONGEST_WINDOW = 1500,
    MOST_VALIDATION_WINDOWS = 20000,
    BATCH_SIZE = 128,
    MOST_EPOCHS = 60,
    MOST_UPDATES = 2400
};

static int64_t given_number(const Starter *starter, const char *key)
{
    int64_t number = 0;
    tree_integer(tree_get(tree_get(starter->given, "window"), key), &number);
    return number;
}

/* A tenth of a series, but at least a horizon, and no more windows than it takes to judge the band. */
static int64_t validation_steps(const Cadence *cadence, int64_t horizon)
{
    return max64(horizon, min64(cadence->usual_steps / 10,
                                horizon + MOST_VALIDATION_WINDOWS / max64(cadence->series, 1)));
}

ForecastRecipe forecast_recipe(const Starter *starter)
{
    const Cadence *cadence = &starter->survey->cadence;
    ForecastRecipe recipe = {.horizon = given_number(starter, "horizon"),
                             .season = given_number(starter, "season")};
    recipe.season = recipe.season ? recipe.season : max64(cadence->season, 1);
    recipe.validation = validation_steps(cadence, recipe.horizon);
    const int64_t history = cadence->usual_steps - recipe.validation;
    const int64_t wanted = max64(max64(SEASONS * recipe.season, HORIZONS * recipe.horizon), SHORTEST_WINDOW);
    const int64_t length = max64(2, min64(min64(wanted, LONGEST_WINDOW), history / 2));
    const bool repeats = 2 * history >= 3 * recipe.season && 2 * recipe.season <= MAX_STEPS;
    recipe.length = starter->window_length ? starter->window_length
                    : repeats              ? recipe.season * max64(2, length / recipe.season)
                                           : length;
    recipe.seasonal = repeats && recipe.length >= recipe.season;
    const int64_t before_overfitting = max64(1, MOST_EPOCHS * cadence->all_steps / BATCH_SIZE);
    recipe.steps =
        round_up(min64(min64(600 + cadence->all_steps / 100, MOST_UPDATES), before_overfitting), 100);
    return recipe;
}

/* A cycle must have come round often enough to tell it from the level. */
const char *forecast_calendar_parts(Region *region, const Cadence *cadence)
{
    const TimeStep step = cadence->step;
    const bool monthly = step.unit == STEP_MONTHS;
    const double days = (double)cadence->usual_steps * step.size * (monthly ? 30.44 : 1.0 / DAY_SECONDS);
    const struct {
        const char *name;
        bool useful;
    } parts[] = {
        {"weekday", !monthly && step.size < WEEK_SECONDS && days >= 3 * 7},
        {"hour", !monthly && step.size < DAY_SECONDS && days >= 3},
        {"month", monthly && days >= 3 * 365},
        {"time_of_year", !monthly && days >= 3 * 365},
    };
    const char *list = NULL;
    for (int i = 0; time_step_has_calendar(step) && i < COUNT_OF(parts); i++)
        if (parts[i].useful)
            list = list ? region_format(region, "%s, %s", list, parts[i].name) : parts[i].name;
    return list;
}

static void write_names(Starter *starter, const char *key, const char *comment)
{
    const Tree *names = tree_get(tree_get(starter->given, "window"), key);
    if (names)
        page_line(&starter->page, comment, "    %s: %s", key, page_tree(&starter->page, names));
}

void forecast_write_window(Starter *starter)
{
    Page *page = &starter->page;
    const Survey *survey = starter->survey;
    const ForecastRecipe recipe = forecast_recipe(starter);
    TextList inputs = {0};
    APPEND(page->region, inputs, survey->target->name);
    if (calendar_input(page->region, survey))
        APPEND(page->region, inputs, calendar_input(page->region, survey));
    page_line(page, NULL, "  # Add the columns whose past helps. Known and static ones are inputs already.");
    page_names(page, "  input: ", inputs);
    starter->names_inputs = true;

    starter_write_window_keys(starter, recipe.length, recipe.horizon);
    if (survey->cadence.step.unit)
        page_line(page, "a step with no row is a gap, and not a 0", "    every: %s",
                  time_step_spell(survey->cadence.step).text);
    page_line(page,
              recipe.season > 1 ? "the steps in a cycle" : "no cycle was found; init --season N states one",
              "    season: %" PRId64, recipe.season);
    write_names(starter, "known", "'predict --last' takes these from the rows after the last target");
    write_names(starter, "static", NULL);
    page_line(page,
              recipe.seasonal ? "by each window's level, spread and mean season"
                              : "by each window's level and spread",
              "    normalize: %s", recipe.seasonal ? "seasonal" : "true");
    if (survey->target->least >= 0)
        page_line(page, "steadies the spread; no forecast is below 0", "    square_root: true");
    page_line(page, "the inputs that the forecaster takes", "    separate: true");
    page_line(page, "short and new series get forecasts too", "    pad: true");
}

void forecast_write_model(Starter *starter)
{
    Page *page = &starter->page;
    page_line(page, NULL, "model:");
    page_line(page, "more linear_share curbs overfitting",
              "  - forecaster: {units: 256, linear_share: 0.25}");
}

void forecast_write_training(Starter *starter)
{
    Page *page = &starter->page;
    const ForecastRecipe recipe = forecast_recipe(starter);
    page_line(page, NULL, "training:");
    page_line(page, "the forecast, and a band that holds 80% of outcomes",
              "  loss: {quantile: [0.1, 0.5, 0.9]}");
    page_line(page, NULL, "  metrics: [mae, mase, smape, coverage]");
    page_line(page, "more members, which also learn from the held-out steps", "  refits: 3");
    page_line(page, NULL, "  optimizer: {adamw: {learning_rate: 0.002, beta_2: 0.95, weight_decay: 0.05}}");
    page_line(page, NULL, "  schedule: {cosine: {warmup_steps: %" PRId64 "}}", recipe.steps / 20);
    page_line(page, NULL, "  batch_size: %d", BATCH_SIZE);
    page_line(page, NULL, "  max_steps: %" PRId64, recipe.steps);
    page_line(page, NULL, "  validate_every: %" PRId64 " steps", recipe.steps / 4);
}
