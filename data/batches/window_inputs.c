/* Regroups a view's inputs by when they are known, and describes the fields that come of it. */
#include "data/batches/window_inputs.h"

#include "data/preprocess/timing.h"

int64_t plan_forecast_season(const Plan *plan)
{
    return plan->window.horizon > 0 ? max64(window_season(&plan->window), plan->backtest != NULL) : 0;
}

static bool is_forecast(const Plan *plan, const Group *group)
{
    bool numbers = group->is_target && plan_forecast_season(plan) > 0;
    for (int64_t i = 0; i < group->features.count; i++)
        numbers &= feature_encoder(group->features.items[i]) == &number_encoder;
    return numbers;
}

static bool check_normalized(const Plan *plan, Error *error)
{
    for (int64_t i = 0; plan->window.normalize && i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];
        if (feature->is_target && feature_encoder(feature) != &number_encoder)
            return feature_fail(feature, NULL, error, "is no number, so window.normalize cannot measure it");
        if (feature->field.logarithmic)
            return feature_fail(feature, "scale", error,
                                "is scaled by window.normalize; in place of log1p, set window.square_root");
        if (feature->is_target && plan->window.square_root && feature->profile.least < 0)
            report_warning(plan->table->reporter,
                           "column '%s' goes down to %g, but under window.square_root no forecast is below 0",
                           feature->name, feature->profile.least);
    }
    return true;
}

static void add_copy(Region *region, Group *group, const Feature *feature, Timing timing)
{
    Feature *copy = region_copy(region, feature, sizeof *feature);
    copy->timing = timing;
    APPEND(region, group->features, copy);
}

/* The recent rows of a known column show how it has moved the target. */
static GroupList separate_inputs(const Plan *plan)
{
    Region *region = plan->region;
    const RowWindow *window = &plan->window;
    const int64_t recent_rows = min64(window->length, 2 * max64(window_season(window), window->horizon));
    Group past = {"past", .rows_before = window->length}, recent = {"recent", .rows_before = recent_rows},
          ahead = {"ahead", .rows_ahead = window->horizon};
    const FeatureList features = plan->groups.items[0].features;
    for (int64_t i = 0; i < features.count; i++) {
        const Feature *feature = features.items[i];
        const Timing timing = feature_timing(plan, feature);
        const bool history = feature_is_history(plan, feature);
        if (history || timing == TIMING_PAST || timing == TIMING_KNOWN)
            add_copy(region, history ? &past : &recent, feature, timing);
        if (history || timing != TIMING_PAST)
            add_copy(region, &ahead, feature, timing);
        if (timing == TIMING_KNOWN)
            add_copy(region, &ahead, feature, TIMING_LAGGED);
    }
    GroupList groups = {0};
    APPEND(region, groups, past);
    if (recent.features.count > 0)
        APPEND(region, groups, recent);
    APPEND(region, groups, ahead);
    return groups;
}

static Group extend_input(const Plan *plan, const Group *input)
{
    Group group = {input->name};
    for (int64_t i = 0; i < input->features.count; i++) {
        const Feature *feature = input->features.items[i];
        const Timing timing = feature_timing(plan, feature);
        add_copy(plan->region, &group, feature, timing);
        if (timing == TIMING_KNOWN || timing == TIMING_CLOCK)
            group.rows_ahead = plan->window.horizon;
        if (group.rows_ahead || (plan->window.normalize && feature_is_history(plan, feature)))
            group.rows_before = plan->window.length;
    }
    return group;
}

static void describe_history(const Plan *plan, const Group *group, Feature *feature)
{
    static const char *const channels[CHANNELS] = {"", "change", "residual"};
    static const char *const outlooks[OUTLOOKS] = {"base", "last_residual", "level", "noise", "observed"};
    const int count = !group->rows_before                            ? OUTLOOKS
                      : plan->window.normalize == NORMALIZE_SEASONAL ? CHANNELS
                                                                     : 1;
    feature->field = (Field){.shape = SHAPE(count)};
    for (int i = 0; i < count; i++) {
        const char *name = group->rows_before ? channels[i] : outlooks[i];
        feature_name_element(feature, *name ? "." : "", name);
    }
    feature->cells = feature->column->cells; /* with its gaps */
}

static void describe_lag(Feature *feature)
{
    const TextList columns = feature->field.columns;
    feature->field.columns = (TextList){0};
    for (int64_t i = 0; i < columns.count; i++)
        APPEND(feature->region, feature->field.columns,
               region_format(feature->region, "%s.last_season", columns.items[i]));
}

static void list_series(const Plan *plan, SeriesColumns *series)
{
    for (int64_t g = 0; g < plan->groups.count; g++) {
        const Group *group = &plan->groups.items[g];
        for (int64_t i = 0, count = is_forecast(plan, group) ? group->features.count : 0; i < count; i++)
            APPEND(plan->region, series->columns,
                   (SeriesColumn){{g, i}, {plan->table->predicting ? -1 : g, i}});
    }
}

static void bind_history(const Plan *plan, FeaturePlace place, SeriesColumns *series)
{
    const Group *group = &plan->groups.items[place.group];
    Feature *feature = feature_at(plan, place);
    for (int i = 0; i < series->columns.count; i++) {
        SeriesColumn *column = &series->columns.items[i];
        const Feature *target = feature_at(plan, column->target);
        if (!slice_equals_any_case(slice_of(target->name), feature->name))
            continue;
        feature->series = i + 1;
        column->source = column->source.group < 0 ? place : column->source;
        describe_history(plan, group, feature);
    }
}

bool window_inputs_compose(Plan *plan, SeriesColumns *series, Error *error)
{
    if (plan_forecast_season(plan) == 0)
        return true;
    TRY(check_normalized(plan, error));
    GroupList groups = plan->window.separate ? separate_inputs(plan) : (GroupList){0};
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++)
        if (group->is_target || !plan->window.separate)
            APPEND(plan->region, groups, group->is_target ? *group : extend_input(plan, group));
    if (groups.count > MAX_FIELDS || (groups.count > 0 && groups.items[0].features.count == 0))
        return fail(error, STATUS_DATA,
                    "window.separate needs the target among the inputs, and at most %d fields", MAX_FIELDS);
    plan->groups = groups;
    list_series(plan, series);
    for (int64_t g = 0; g < groups.count && !groups.items[g].is_target; g++) {
        for (int64_t i = 0; i < groups.items[g].features.count; i++) {
            Feature *feature = groups.items[g].features.items[i];
            if (feature->timing == TIMING_LAGGED)
                describe_lag(feature);
            if (plan->window.normalize && feature_encoder(feature) == &number_encoder)
                bind_history(plan, (FeaturePlace){g, i}, series);
        }
    }
    for (int64_t i = 0; plan->window.normalize && i < series->columns.count; i++)
        if (series->columns.items[i].source.group < 0)
            return fail(error, STATUS_DATA, "window.normalize needs each target among the inputs");
    return true;
}

/* Without a shift, a small series keeps all a float's digits beside a large one. */
static void complete_target(const Plan *plan, Field *field)
{
    field->forecast = true;
    field->season = window_season(&plan->window);
    field->normalized = plan->window.normalize;
    field->rooted = plan->window.square_root;
    if (field->normalized)
        field->shift.items = NEW_ARRAY(plan->region, double, field->shift.count);
}

bool group_complete_field(const Plan *plan, Group *group, Error *error)
{
    Field *field = &group->field;
    if (is_forecast(plan, group))
        complete_target(plan, field);
    if (!group_is_composed(group))
        return true;
    if (field->shape.rank > 1 || field->type == TYPE_U8 || field->timeline)
        return feature_fail(
            group->features.items[0], NULL, error,
            "is no row of values, so it cannot be known ahead, nor share an input with what is");
    field->type = TYPE_F32;
    field->index_count = 0;
    if (!group_flags_horizon(group))
        return true;
    const TextList columns = field->columns;
    field->columns = (TextList){0};
    for (int64_t i = 0; columns.count > 0 && i <= columns.count; i++)
        APPEND(plan->region, field->columns, i < columns.count ? columns.items[i] : "is_ahead");
    field->shape.sizes[0]++;
    return true;
}
