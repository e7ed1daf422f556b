/* Chooses the inputs and targets that the settings ask for, or imply. */
#include "data/preprocess/plan.h"

#include "data/parse/formula.h"
#include "data/preprocess/timing.h"

static const SourceFile *first_file(const Plan *plan)
{
    return plan->table->files.items[0];
}

TextList choice_origins(Region *region, const Choice *choice)
{
    const ColumnOptions *options = choice->spec;
    TextList names = {0};
    Formula formula;
    if (options && options->from)
        APPEND(region, names, options->from);
    if (options && options->formula && formula_parse(region, options->formula, &formula, &(Error){0}))
        for (int64_t i = 0; i < formula.operands.count; i++)
            APPEND(region, names, formula.operands.items[i].column);
    return names;
}

static bool is_derived(const Choice *choice)
{
    const ColumnOptions *options = choice->spec;
    return options->from || options->formula;
}

TextList settings_named_columns(Region *region, const DataSettings *settings)
{
    TextList names = {0};
    const RoleList lists[] = {settings->targets, settings->inputs};
    for (const RoleList *roles = lists; roles < lists + COUNT_OF(lists); roles++)
        for (const Role *role = roles->items; role && role < roles->items + roles->count; role++)
            for (int64_t i = 0; i < role->columns.count; i++)
                APPEND(region, names, role->columns.items[i]->text);
    for (int64_t i = 0; i < settings->encoders.count; i++) {
        TextList origins = choice_origins(region, &settings->encoders.items[i].choice);
        for (int64_t k = 0; k < origins.count; k++)
            APPEND(region, names, origins.items[k]);
    }
    return names;
}

static const char *name_in_source(const Plan *plan, const char *name)
{
    const SourceColumn *source_column = source_file_find(first_file(plan), name);
    return source_column ? source_column->name : name;
}

void plan_start(Plan *plan)
{
    const DataSettings *settings = plan->settings;
    Region *region = plan->region;
    plan->usual_missing = missing_new(region, settings->csv.missing, true);
    for (int64_t i = 0; i < settings->encoders.count; i++) {
        const ColumnSetting *setting = &settings->encoders.items[i];
        const char *name = is_derived(&setting->choice) ? setting->name : name_in_source(plan, setting->name);
        if (dictionary_add(&plan->setting_names, slice_of(name)) == plan->setting_list.count)
            APPEND(region, plan->setting_list, setting);
    }
}

void plan_free(Plan *plan)
{
    dictionary_free(&plan->setting_names);
}

const char *plan_source_name(const Plan *plan, const char *name)
{
    return dictionary_find(&plan->setting_names, slice_of(name)) >= 0 ? name : name_in_source(plan, name);
}

const ColumnSetting *plan_setting(const Plan *plan, const char *name)
{
    int32_t code = dictionary_find(&plan->setting_names, slice_of(plan_source_name(plan, name)));
    return code < 0 ? NULL : plan->setting_list.items[code];
}

const RowWindow *plan_arrangement(const Plan *plan)
{
    return plan->settings->window.length && plan->table->sources[SPLIT_TRAIN].file_count
               ? &plan->settings->window
               : &plan->window;
}

bool plan_is_target(const Plan *plan, const char *name, bool or_origin)
{
    bool found = false;
    for (int64_t i = plan->features.count - 1; i >= 0 && plan->features.items[i]->is_target; i--) {
        const Feature *target = plan->features.items[i];
        TextList origins = or_origin ? choice_origins(plan->region, &target->choice) : (TextList){0};
        found |= slice_equals_any_case(slice_of(name), target->name);
        for (int64_t k = 0; k < origins.count; k++)
            found |= slice_equals_any_case(slice_of(name), origins.items[k]);
    }
    return found;
}

const char *columns_named(Region *region, ColumnList columns)
{
    const char *names = "";
    for (int64_t i = 0; i < columns.count; i++)
        names = region_format(region, "%s%s%s", names, i ? ", " : "", columns.items[i]->name);
    return names;
}

Plan plan_derive(const Plan *prepared, Region *region, Table *table)
{
    Plan plan = *prepared;
    plan.region = region;
    plan.table = table;
    plan.groups = (GroupList){0};
    plan.features = (FeatureList){0};
    return plan;
}

Group *plan_add_group(Plan *plan, const char *name, bool is_target)
{
    APPEND(plan->region, plan->groups, (Group){name, is_target});
    return &plan->groups.items[plan->groups.count - 1];
}

static Feature *add_to_last_group(Plan *plan, const Feature *like)
{
    Region *region = plan->region;
    Group *group = &plan->groups.items[plan->groups.count - 1];
    Feature *feature = region_copy(region, like, sizeof *like);
    feature->region = region;
    feature->table = plan->table;
    feature->peers = &plan->features;
    APPEND(region, group->features, feature);
    APPEND(region, plan->features, feature);
    feature->alone = group->features.items[0]->alone = group->features.count == 1;
    return feature;
}

Feature *plan_add_feature(Plan *plan, const char *name)
{
    const bool is_target = plan->groups.items[plan->groups.count - 1].is_target;
    return add_to_last_group(plan, &(Feature){name, .is_target = is_target, .named = true});
}

Feature *plan_add_copy(Plan *plan, const Feature *prepared, const void *learned)
{
    Feature *feature = add_to_last_group(plan, prepared);
    if (feature->choice.kind) {
        feature->state = region_copy(plan->region, prepared->state, feature_encoder(feature)->state_size);
        feature_copy_learned(feature, learned);
    }
    return feature;
}

static bool require_in_source(const Plan *plan, const char *name, Place place, Error *error)
{
    if (source_file_find(first_file(plan), name))
        return true;
    source_file_fail_to_find(first_file(plan), name, STATUS_DATA, error);
    error_set_at(error, place, "%s", error->message);
    error->status = STATUS_DATA;
    return false;
}

bool plan_require_column(const Plan *plan, const char *name, Place place, Error *error)
{
    return plan_setting(plan, name) || require_in_source(plan, name, place, error);
}

static bool require_column(const Plan *plan, const Tree *name, Error *error)
{
    return plan_require_column(plan, name->text, name->place, error);
}

static bool check_names(const Plan *plan, Error *error)
{
    const DataSettings *settings = plan->settings;
    for (int64_t i = 0; i < settings->encoders.count; i++) {
        const ColumnSetting *setting = &settings->encoders.items[i];
        TextList origins = choice_origins(plan->region, &setting->choice);
        if (origins.count == 0)
            APPEND(plan->region, origins, setting->name);
        for (int64_t k = 0; k < origins.count; k++)
            if (!require_in_source(plan, origins.items[k], setting->place, error))
                return false;
    }
    for (int64_t i = 0; i < settings->ignored.columns.count; i++)
        if (!require_column(plan, settings->ignored.columns.items[i], error))
            return false;
    return true;
}

Feature *plan_add_column(Plan *plan, const char *name)
{
    Feature *feature = plan_add_feature(plan, name);
    const ColumnSetting *setting = plan_setting(plan, name);
    if (setting)
        feature_choose(feature, setting->choice);
    return feature;
}

static TargetHint find_hint(TargetHints hints, const char *name)
{
    TargetHint found = {0};
    for (int64_t i = 0; i < hints.count; i++) {
        if (text_equal(hints.items[i].name, name))
            return hints.items[i];
        found = hints.items[i].name ? found : hints.items[i];
    }
    return found;
}

static bool add_roles(Plan *plan, RoleList roles, bool are_targets, TargetHints hints, Error *error)
{
    for (int64_t r = 0; r < roles.count; r++) {
        const Role *role = &roles.items[r];
        plan_add_group(plan, role->name, are_targets);
        for (int64_t i = 0; i < role->columns.count; i++) {
            if (!require_column(plan, role->columns.items[i], error))
                return false;
            plan_add_column(plan, role->columns.items[i]->text)->hint = find_hint(hints, role->name);
        }
    }
    return true;
}

static void exclude(const Plan *plan, Dictionary *excluded, const char *name)
{
    if (name)
        dictionary_add(excluded, slice_of(plan_source_name(plan, name)));
}

/* What gives a target away, unless the target lies ahead of the window. */
static void gather_answers(const Plan *plan, Dictionary *answers)
{
    RoleList targets = plan->settings->targets;
    for (int64_t r = 0; r < targets.count && !(plan->window.length && plan->window.horizon); r++) {
        for (int64_t i = 0; i < targets.items[r].columns.count; i++) {
            const char *name = targets.items[r].columns.items[i]->text;
            const ColumnSetting *setting = plan_setting(plan, name);
            TextList origins = setting ? choice_origins(plan->region, &setting->choice) : (TextList){0};
            exclude(plan, answers, name);
            for (int64_t k = 0; k < origins.count; k++)
                exclude(plan, answers, origins.items[k]);
        }
    }
}

static void gather_exclusions(const Plan *plan, Dictionary *excluded)
{
    const DataSettings *settings = plan->settings;
    for (int64_t i = 0; i < settings->ignored.columns.count; i++)
        exclude(plan, excluded, settings->ignored.columns.items[i]->text);
    for (int64_t i = 0; i < settings->window.series.count; i++)
        exclude(plan, excluded, settings->window.series.items[i]);
    for (int64_t i = 0; i < settings->window.order_by.count; i++)
        exclude(plan, excluded, settings->window.order_by.items[i]);
    exclude(plan, excluded, settings->group);
    exclude(plan, excluded, settings->split_key);
    exclude(plan, excluded, settings->weight);
    for (int64_t i = 0; i < settings->encoders.count; i++)
        exclude(plan, excluded, tree_text(tree_get(settings->encoders.items[i].choice.written, "lengths")));
}

static bool gives_answer(const Plan *plan, const Dictionary *answers, const char *name)
{
    const ColumnSetting *setting = plan_setting(plan, name);
    TextList origins = setting ? choice_origins(plan->region, &setting->choice) : (TextList){0};
    bool gives = dictionary_find(answers, slice_of(name)) >= 0;
    for (int64_t i = 0; i < origins.count; i++)
        gives |= dictionary_find(answers, slice_of(plan_source_name(plan, origins.items[i]))) >= 0;
    return gives;
}

/* The source's columns, and then those that the settings compute. */
static TextList list_candidates(const Plan *plan)
{
    const SourceFile *file = first_file(plan);
    TextList names = {0};
    for (int64_t i = 0; i < file->columns.count; i++)
        if (!file->columns.items[i].only_by_name)
            APPEND(plan->region, names, file->columns.items[i].name);
    for (int64_t i = 0; i < plan->settings->encoders.count; i++) {
        const ColumnSetting *setting = &plan->settings->encoders.items[i];
        if (is_derived(&setting->choice) && dictionary_find(&file->names, slice_of(setting->name)) < 0)
            APPEND(plan->region, names, setting->name);
    }
    return names;
}

static void add_default_input(Plan *plan)
{
    Dictionary excluded = {0}, answers = {0};
    gather_exclusions(plan, &excluded);
    gather_answers(plan, &answers);
    const SourceColumn *target =
        source_file_find(first_file(plan), plan->settings->targets.items[0].columns.items[0]->text);
    TextList names = list_candidates(plan);
    plan_add_group(plan, "input", false);
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (dictionary_find(&excluded, slice_of(name)) >= 0 || gives_answer(plan, &answers, name))
            continue;
        Feature *feature = plan_add_column(plan, name);
        const SourceColumn *source_column = source_file_find(first_file(plan), name);
        feature->named = feature->choice.kind;
        if (!feature->named && target && source_column->rows != target->rows && !source_column->refusal &&
            !source_column->is_lines)
            feature->left_out = "has another number of rows than the target";
    }
    dictionary_free(&excluded);
    dictionary_free(&answers);
}

bool plan_choose_roles(Plan *plan, TargetHints hints, Error *error)
{
    const DataSettings *settings = plan->settings;
    plan->window = settings->window;
    for (int i = 0; i < MAX_WINDOW_KEYS; i++)
        plan->date_orders[i] = -1;
    if (!check_names(plan, error))
        return false;
    if (settings->inputs.count == 0)
        add_default_input(plan);
    TRY(add_roles(plan, settings->inputs, false, (TargetHints){0}, error));
    TRY(timing_add_inputs(plan, error));
    return add_roles(plan, settings->targets, true, hints, error);
}
