/* Reads and writes fitted encoders. Every format that was ever written must stay readable. */
#include "data/preprocess/fitted.h"

#include "data/table/dates.h"

typedef struct {
    int64_t format;
    const Tree *inputs, *targets, *window, *settings;
    const char *decimal;
    int date_order;
    TextList later_date_orders;
    TrainingRows training_rows;
} Fitted;

static const Option training_rows_options[] = {
    OPTION(TrainingRows, count, INTEGER, "of all of them"),
    OPTION(TrainingRows, hashes, INTEGERS, "of a sample"),
    {0},
};

static const Option fitted_options[] = {
    OPTION(Fitted, format, INTEGER, "a PreprocessingVersion", .required = true, .min = 1),
    OPTION(Fitted, inputs, TREE, "a list", .required = true),
    OPTION(Fitted, targets, TREE, "a list"),
    OPTION(Fitted, window, TREE, "as in the config"),
    OPTION(Fitted, decimal, TEXT, "the training file's mark"),
    OPTION(Fitted, date_order, WORD, "of the column that orders the window", .words = date_order_words),
    OPTION(Fitted, later_date_orders, TEXTS, "of the columns after that one, or 'none'",
           .omit_when_default = true),
    OPTION(Fitted, training_rows, SECTION, "to know them again", .options = training_rows_options),
    OPTION(Fitted, settings, TREE, "the config's data section"),
    {0},
};

typedef struct {
    const char *name;
    const Tree *columns;
} FittedGroup;

static const Option group_options[] = {
    OPTION(FittedGroup, name, TEXT, "of the input or target", .required = true),
    OPTION(FittedGroup, columns, TREE, "a list", .required = true),
    {0},
};

typedef struct {
    const char *name;
    const Tree *encoder, *learned;
    ColumnProfile profile;
} FittedColumn;

static const Option fitted_column_options[] = {
    OPTION(FittedColumn, name, TEXT, "of the column", .required = true),
    OPTION(FittedColumn, encoder, TREE, "as in the config", .required = true),
    OPTION(FittedColumn, learned, TREE, "from the training rows"),
    OPTION(FittedColumn, profile, SECTION, "of the training rows", .options = column_profile_options),
    {0},
};

bool fitted_fail(Error *error)
{
    if (error->status != STATUS_RESOURCE)
        error_set(error, STATUS_DATA, "the model file's preprocessing cannot be used: %s", error->message);
    return false;
}

static bool read_column(const Tree *tree, Plan *plan, Error *error)
{
    Region *region = plan->region;
    FittedColumn column = {0};
    Choice choice;
    if (!options_read(region, fitted_column_options, tree, "a column", &column, error) ||
        !encoder_read(region, column.encoder, &choice, error))
        return false;
    Feature *feature = plan_add_feature(plan, column.name);
    feature->restored = true;
    feature->profile = column.profile;
    feature_choose(feature, choice);
    return options_read(region, feature_encoder(feature)->learned, column.learned, column.name,
                        feature->learned, error);
}

static bool read_groups(const Tree *list, bool are_targets, Plan *plan, Error *error)
{
    if (tree_count(list) + plan->groups.count > MAX_FIELDS || (!are_targets && tree_count(list) == 0))
        return fail(error, STATUS_DATA, "it has no inputs, or too many");
    for (int64_t g = 0; g < tree_count(list); g++) {
        FittedGroup group = {0};
        if (!options_read(plan->region, group_options, tree_item(list, g), "an input or target", &group,
                          error))
            return false;
        if (tree_count(group.columns) == 0)
            return fail(error, STATUS_DATA, "'%.100s' has no columns", group.name);
        plan_add_group(plan, group.name, are_targets);
        for (int64_t i = 0; i < tree_count(group.columns); i++)
            if (!read_column(tree_item(group.columns, i), plan, error))
                return false;
    }
    return true;
}

bool fitted_read(const Tree *tree, Plan *plan, PreprocessingVersion *version, Error *error)
{
    Region *region = plan->region;
    Fitted fitted = {0};
    if (tree_integer(tree_get(tree, "format"), &fitted.format) && fitted.format > PREPROCESSING_LATEST)
        return fail(error, STATUS_DATA,
                    "the model file's preprocessing has format %" PRId64 ", which needs a newer trainer",
                    fitted.format);
    bool read = options_read(region, fitted_options, tree, "it", &fitted, error) &&
                window_read(region, fitted.window, &plan->window, error) &&
                read_groups(fitted.inputs, false, plan, error) &&
                read_groups(fitted.targets, true, plan, error);
    plan->date_orders[0] = fitted.date_order;
    for (int i = 1; i < MAX_WINDOW_KEYS; i++)
        plan->date_orders[i] = i <= fitted.later_date_orders.count
                                   ? date_order_named(fitted.later_date_orders.items[i - 1])
                                   : -1;
    plan->training_rows = fitted.training_rows;
    *version = (PreprocessingVersion)fitted.format;
    for (int64_t i = 0; read && i < plan->features.count; i++)
        read = feature_encoder(plan->features.items[i])->describe(plan->features.items[i], error);
    return read || fitted_fail(error);
}

static Tree *write_groups(Region *region, const Plan *plan, bool are_targets)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        if (group->is_target != are_targets)
            continue;
        Tree *entry = tree_append(region, list, tree_new(region, TREE_MAP));
        tree_set(region, entry, "name", tree_new_text(region, group->name));
        Tree *columns = tree_set(region, entry, "columns", tree_new(region, TREE_LIST));
        for (int64_t i = 0; i < group->features.count; i++) {
            const Feature *feature = group->features.items[i];
            Tree *column = tree_append(region, columns, tree_new(region, TREE_MAP));
            tree_set(region, column, "name", tree_new_text(region, feature->name));
            tree_set(region, column, "encoder", encoder_write(region, &feature->choice));
            tree_set(region, column, "learned",
                     options_write(region, feature_encoder(feature)->learned, feature->learned));
            if (feature->profile.rows && !are_targets && plan->table->version >= PREPROCESSING_V2)
                tree_set(region, column, "profile",
                         options_write(region, column_profile_options, &feature->profile));
        }
    }
    return list;
}

static void write_date_orders(Region *region, const Plan *plan, Tree *tree)
{
    const int *orders = plan->date_orders;
    if (orders[0] >= 0)
        tree_set(region, tree, "date_order", tree_new_text(region, date_order_words[orders[0]]));
    if (plan->order.count < 2)
        return;
    Tree *later = tree_set(region, tree, "later_date_orders", tree_new(region, TREE_LIST));
    for (int64_t i = 1; i < plan->order.count; i++)
        tree_append(region, later,
                    tree_new_text(region, orders[i] < 0 ? "none" : date_order_words[orders[i]]));
}

Tree *fitted_write(Region *region, const Plan *plan, const Tree *settings)
{
    DecimalMark decimal = plan->table->files.items[0]->decimal;
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "format", tree_new_integer(region, plan->table->version));
    tree_set(region, tree, "inputs", write_groups(region, plan, false));
    tree_set(region, tree, "targets", write_groups(region, plan, true));
    if (plan->window.length)
        tree_set(region, tree, "window", window_write(region, &plan->window));
    write_date_orders(region, plan, tree);
    if (decimal != DECIMAL_EITHER)
        tree_set(region, tree, "decimal", tree_new_text(region, decimal == DECIMAL_COMMA ? "," : "."));
    if (plan->training_rows.count)
        tree_set(region, tree, "training_rows",
                 options_write(region, training_rows_options, &plan->training_rows));
    if (tree_count(settings) > 0)
        tree_set(region, tree, "settings", tree_copy(region, settings));
    return tree;
}

const Tree *fitted_settings(const Tree *fitted)
{
    return tree_get(fitted, "settings");
}

DecimalMark fitted_decimal(const Tree *fitted)
{
    const char *mark = tree_text(tree_get(fitted, "decimal"));
    return text_equal(mark, ",") ? DECIMAL_COMMA : text_equal(mark, ".") ? DECIMAL_POINT : DECIMAL_EITHER;
}

bool fitted_encode_alike(const Tree *fitted, const Tree *other, int input)
{
    const Tree *a = tree_get(tree_item(tree_get(fitted, "inputs"), input), "columns");
    const Tree *b = tree_get(tree_item(tree_get(other, "inputs"), input), "columns");
    bool alike = tree_count(a) == tree_count(b);
    for (int64_t i = 0; alike && i < tree_count(a); i++)
        alike = tree_equal(tree_get(tree_item(a, i), "name"), tree_get(tree_item(b, i), "name")) &&
                tree_equal(tree_get(tree_item(a, i), "learned"), tree_get(tree_item(b, i), "learned"));
    return alike;
}
