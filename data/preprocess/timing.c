/* Sorts a forecast's columns by when they are known, and refuses those that would give the future away. */
#include "data/preprocess/timing.h"

bool names_include(TextList names, const char *name)
{
    for (int64_t i = 0; i < names.count; i++)
        if (slice_equals_any_case(slice_of(names.items[i]), name))
            return true;
    return false;
}

Timing feature_timing(const Plan *plan, const Feature *feature)
{
    const RowWindow *window = &plan->window;
    if (feature->is_target)
        return TIMING_PAST;
    if (names_include(window->constant, feature->name))
        return TIMING_STATIC;
    if (!window_looks_ahead(window))
        return TIMING_PAST;
    TextList origins = choice_origins(plan->region, &feature->choice);
    if (origins.count == 0)
        APPEND(plan->region, origins, feature->name);
    bool of_clock = true, of_known = true;
    for (int64_t i = 0; i < origins.count; i++) {
        const bool orders = names_include(window->order_by, origins.items[i]);
        of_clock &= orders;
        of_known &= orders || names_include(window->known, origins.items[i]);
    }
    return of_clock                                                  ? TIMING_CLOCK
           : of_known || names_include(window->known, feature->name) ? TIMING_KNOWN
                                                                     : TIMING_PAST;
}

bool feature_is_history(const Plan *plan, const Feature *feature)
{
    return !feature->is_target && plan_is_target(plan, feature->name, false);
}

/* A column's own name, and those that it is computed from. */
static TextList with_origins(const Plan *plan, const char *name)
{
    const ColumnSetting *setting = plan_setting(plan, name);
    TextList names = setting ? choice_origins(plan->region, &setting->choice) : (TextList){0};
    APPEND(plan->region, names, name);
    return names;
}

static TextList list_targets(const Plan *plan)
{
    const RoleList roles = plan->settings->targets;
    TextList names = {0};
    for (int64_t r = 0; r < roles.count; r++)
        for (int64_t i = 0; i < roles.items[r].columns.count; i++)
            APPEND(plan->region, names, roles.items[r].columns.items[i]->text);
    return names;
}

static bool is_ignored(const Plan *plan, const char *name)
{
    const Role ignored = plan->settings->ignored;
    for (int64_t i = 0; i < ignored.columns.count; i++)
        if (slice_equals_any_case(slice_of(name), ignored.columns.items[i]->text))
            return true;
    return false;
}

static void ensure_input(Plan *plan, const char *name)
{
    Feature *found = NULL;
    for (int64_t i = 0; !found && i < plan->features.count; i++)
        if (slice_equals_any_case(slice_of(plan->features.items[i]->name), name))
            found = plan->features.items[i];
    (found ? found : plan_add_column(plan, name))->named = true;
}

/* A target may be computed from a known column, as revenue is from a price, but not from known ones alone. */
static bool gives_away(const Plan *plan, TextList listed, const char *name, const char *target)
{
    const TextList own = with_origins(plan, name), sources = with_origins(plan, target);
    bool all_listed = sources.count > 1, any_own = false;
    for (int64_t i = 0; i < sources.count - 1; i++) {
        all_listed &= names_include(listed, sources.items[i]) || names_include(own, sources.items[i]);
        any_own |= names_include(own, sources.items[i]);
    }
    return names_include(own, target) || (all_listed && any_own);
}

static bool add_listed(Plan *plan, const char *key, TextList names, Error *error)
{
    const Place place = option_place(plan->settings->written_window, key);
    const TextList targets = list_targets(plan);
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        TRY(plan_require_column(plan, name, place, error));
        for (int64_t k = 0; k < targets.count; k++)
            if (gives_away(plan, names, name, targets.items[k]))
                return fail_at(error, place, "'%.100s' cannot be %s: it would give the target '%.100s' away",
                               name, key, targets.items[k]);
        if (is_ignored(plan, name))
            return fail_at(error, place, "column '%.100s' stands in both '%s' and 'ignore'", name, key);
        ensure_input(plan, name);
    }
    return true;
}

/* The default input takes the parts of the date, unless the config has put them to use itself. */
static void add_calendar(Plan *plan)
{
    const RowWindow *window = &plan->window;
    if (plan->settings->inputs.count > 0 || !window_looks_ahead(window) ||
        !time_step_has_calendar(window->step))
        return;
    const char *name = window->order_by.items[0];
    bool unused = !is_ignored(plan, name);
    for (int64_t i = 0; i < plan->features.count; i++)
        unused &= feature_timing(plan, plan->features.items[i]) != TIMING_CLOCK;
    Feature *calendar = unused ? plan_add_column(plan, name) : NULL;
    if (calendar && !calendar->choice.kind) {
        feature_choose_by_name(calendar, "datetime");
        calendar->named = false;
    }
}

bool timing_add_inputs(Plan *plan, Error *error)
{
    const RowWindow *window = &plan->window;
    if (window->separate && plan->groups.count > 1)
        return fail_at(error, option_place(plan->settings->written_window, "separate"),
                       "'separate' makes several inputs of one, so 'input' must be a list and no mapping");
    TRY(add_listed(plan, "known", window->known, error));
    TRY(add_listed(plan, "static", window->constant, error));
    const TextList targets = list_targets(plan);
    for (int64_t i = 0; window->normalize && i < targets.count; i++) {
        TRY(plan_require_column(plan, targets.items[i], plan->settings->target->place, error));
        ensure_input(plan, targets.items[i]);
    }
    add_calendar(plan);
    return true;
}
