/* Reads, checks and writes the `data` section. */
#include "data/preprocess/settings.h"

#include <math.h>

#include "data/sources/sql/address.h"

typedef struct {
    const char *column;
    GroupBy by;
} Grouping;

static const Option group_options[] = {
    OPTION(Grouping, column, TEXT, "the column whose values each stay in one split", .required = true),
    OPTION(Grouping, by, WORD,
           "for a column of images: their folder, their path up to its last number, or each file alone",
           .words = group_by_words, .fallback = "value", .omit_when_default = true),
    {0},
};

static const Kind split_rules[] = {
    [SPLIT_RANDOM] = {"random", "each row by chance; a fraction moves no row when the file grows"},
    [SPLIT_STRATIFIED] = {"stratified", "by chance, with the same share of every class of the target"},
    [SPLIT_GROUPED] = {"group", "by chance, keeping together the rows that agree in a column", group_options,
                       sizeof(Grouping)},
    [SPLIT_ORDERED] = {"ordered", "train, validation and test in that order, within each series"},
};

static const Kind *const split_kinds[] = {&split_rules[0], &split_rules[1], &split_rules[2], &split_rules[3],
                                          NULL};
static const char *const bad_row_words[] = {"error", "skip", NULL};

const Option data_options[] = {
    NAMED_OPTION("train", DataSettings, splits[SPLIT_TRAIN], TREE,
                 "a file, folder, glob or query, a list of them, or a mapping of column names to files",
                 .required = true),
    NAMED_OPTION("validation", DataSettings, splits[SPLIT_VALIDATION], TREE,
                 "a source, or a share of train: a fraction below 1, or a number of rows"),
    NAMED_OPTION("test", DataSettings, splits[SPLIT_TEST], TREE, "a source or a share, as for validation"),
    OPTION(
        DataSettings, database, TREE,
        "what queries run on: a SQLite file, or postgresql://user@host/name, whose password is never saved",
        .omit_when_default = true),
    OPTION(DataSettings, split, KIND, "how shares are drawn; random, or ordered with a window",
           .kinds = split_kinds),
    OPTION(DataSettings, split_seed, INTEGER, "gives another draw", .fallback = "0"),
    OPTION(DataSettings, split_key, TEXT,
           "the column that a random split draws by, in place of the row's position"),
    OPTION(DataSettings, rows, INTEGER, "uses only this many rows from the start of train", .min = 1),
    OPTION(DataSettings, input, TREE,
           "a column, a list, or a mapping of names to either; by default every other column"),
    OPTION(DataSettings, target, TREE, "what to predict, written as input is", .required = true),
    OPTION(DataSettings, weight, TEXT,
           "a column that says how much each row counts, in the loss and the metrics",
           .omit_when_default = true),
    OPTION(DataSettings, ignore, TREE, "columns to leave out of the default input"),
    OPTION(DataSettings, columns, TREE, "encoders by column name; the rest are inferred",
           .kinds = encoder_kinds),
    OPTION(DataSettings, inferred, TREE,
           "options by type for the inputs that columns does not name, as in {number: {scale: robust}}",
           .omit_when_default = true),
    NAMED_OPTION("window", DataSettings, written_window, TREE, "makes examples of consecutive rows",
                 .options = window_options),
    OPTION(DataSettings, csv, SECTION, "how delimited text is laid out", .options = csv_options),
    OPTION(DataSettings, bad_rows, WORD, "skip counts and reports them, and still fails above 5%",
           .words = bad_row_words, .fallback = "error"),
    OPTION(DataSettings, shuffle_buffer, BYTES,
           "the data that is mixed at a time; 1GiB, or a quarter of memory_limit"),
    {0},
};

static bool read_split(DataSettings *settings, Split split, Error *error)
{
    const Tree *tree = settings->splits[split];
    double *share = &settings->shares[split];
    if (!tree)
        return true;
    if (split == SPLIT_TRAIN || !tree_text(tree) ||
        numeral_read(slice_of(tree->text), DECIMAL_POINT, share) != NUMERAL_READ)
        return source_check(settings->sources[split] = tree, error);
    if (*share < 0 || (*share >= 1 && *share != floor(*share)) || *share > (double)HUGE_SIZE)
        return fail_at(error, tree->place,
                       "'%s' must be a fraction below 1, a whole number of rows or a path, not %s", tree->key,
                       tree->text);
    return true;
}

static bool read_splits(DataSettings *settings, const Tree *tree, Error *error)
{
    for (int split = 0; split < SPLIT_COUNT; split++)
        if (!read_split(settings, (Split)split, error))
            return false;
    double validation = settings->shares[SPLIT_VALIDATION], test = settings->shares[SPLIT_TEST];
    if (validation < 1 && test < 1 && validation + test >= 1)
        return fail_at(error, option_place(tree, "test"),
                       "'validation' and 'test' together leave nothing to train on");
    if (!settings->split.kind)
        settings->split.kind = &split_rules[settings->window.length ? SPLIT_ORDERED : SPLIT_RANDOM];
    settings->rule = (SplitRule)(settings->split.kind - split_rules);
    if (settings->rule == SPLIT_GROUPED) {
        const Grouping *grouping = settings->split.spec;
        *(grouping->by == GROUP_BY_VALUE ? &settings->group : &settings->group_paths) = grouping->column;
        settings->group_by = grouping->by;
    }
    if (settings->split_key && (settings->rule != SPLIT_RANDOM || validation >= 1 || test >= 1))
        return fail_at(error, option_place(tree, "split_key"),
                       "'split_key' serves only a random split into fractions");
    return true;
}

static bool read_role(Region *region, const Tree *tree, const char *key, Role *role, Error *error)
{
    bool listed = tree_is(tree, TREE_LIST), valid = true;
    Dictionary seen = {0};
    for (int64_t i = 0; valid && i < (listed ? tree_count(tree) : 1); i++) {
        const Tree *column = listed ? tree_item(tree, i) : tree;
        if (!tree_text(column) || !*column->text)
            valid = fail_at(error, column->place, "'%s' takes names of columns here", key);
        else if (dictionary_add(&seen, slice_of(column->text)) < i)
            valid = fail_at(error, column->place, "column '%.100s' stands twice in '%s'", column->text, key);
        APPEND(region, role->columns, column);
    }
    dictionary_free(&seen);
    return valid;
}

/* A lone column lends its name, and a list goes by the key's. */
static bool read_roles(Region *region, const Tree *tree, const char *key, RoleList *roles, Error *error)
{
    bool mapped = tree_is(tree, TREE_MAP) && tree_count(tree) > 0;
    for (int64_t i = 0; tree && i < (mapped ? tree_count(tree) : 1); i++) {
        const Tree *entry = mapped ? tree_item(tree, i) : tree;
        Role role = {0};
        if (!read_role(region, entry, key, &role, error))
            return false;
        if (role.columns.count == 0)
            return fail_at(error, entry->place, "'%s' needs at least one column", key);
        role.name = mapped ? entry->key : role.columns.count == 1 ? role.columns.items[0]->text : key;
        APPEND(region, *roles, role);
    }
    return true;
}

static bool read_encoders(Region *region, DataSettings *settings, Error *error)
{
    if (settings->columns && settings->columns->kind != TREE_MAP)
        return fail_at(error, settings->columns->place,
                       "'columns' must map column names to encoders, as in {hour: category}; to choose "
                       "columns, use 'input'");
    for (int64_t i = 0; i < tree_count(settings->columns); i++) {
        const Tree *entry = tree_item(settings->columns, i);
        ColumnSetting setting = {entry->key, .place = entry->key_place};
        if (entry->kind == TREE_NULL)
            continue;
        if (!encoder_read(region, entry, &setting.choice, error))
            return false;
        APPEND(region, settings->encoders, setting);
    }
    return true;
}

static bool read_inferred(Region *region, DataSettings *settings, Error *error)
{
    static const Kind *const kinds[] = {&number_encoder.kind, &category_encoder.kind, &datetime_encoder.kind,
                                        &array_encoder.kind, NULL};
    if (settings->inferred && settings->inferred->kind != TREE_MAP)
        return fail_at(error, settings->inferred->place,
                       "'inferred' must map types to their options, as in {number: {scale: robust}}");
    for (int64_t i = 0; i < tree_count(settings->inferred); i++) {
        const Tree *options = tree_item(settings->inferred, i);
        if (!kind_find(kinds, options->key))
            return fail_at(error, options->key_place,
                           "'inferred' takes the types number, category, datetime and array, not '%.100s'; a "
                           "single column goes under 'columns'",
                           options->key);
        for (const Option *own = column_options; own->name; own++)
            if (tree_get(options, own->name))
                return fail_at(error, option_place(options, own->name),
                               "'%s' is for a single column, so it goes under 'columns'", own->name);
        Tree *written = tree_new(region, TREE_MAP);
        tree_set(region, written, options->key, tree_copy(region, options));
        Choice choice;
        TRY(encoder_read(region, written, &choice, error));
        APPEND(region, settings->inferred_encoders, choice);
    }
    return true;
}

bool data_settings_read(Region *region, const Tree *tree, DataSettings *settings, Error *error)
{
    *settings = (DataSettings){0};
    if (!tree)
        return options_read(region, csv_options, NULL, "csv", &settings->csv, error);
    if (!options_read(region, data_options, tree, "data", settings, error) ||
        !csv_options_check(&settings->csv, tree_get(tree, "csv"), error) ||
        (settings->database && !address_check(settings->database, error)) ||
        !window_read(region, settings->written_window, &settings->window, error) ||
        !read_splits(settings, tree, error) ||
        !read_roles(region, settings->input, "input", &settings->inputs, error) ||
        !read_roles(region, settings->target, "target", &settings->targets, error) ||
        (settings->ignore && !read_role(region, settings->ignore, "ignore", &settings->ignored, error)))
        return false;
    if (max64(settings->inputs.count, 1) + settings->targets.count > MAX_FIELDS)
        return fail_at(error, settings->target->place,
                       "there are more inputs and targets than the limit of %d", MAX_FIELDS);
    settings->skips_bad_rows = text_equal(bad_row_words[settings->bad_rows], "skip");
    TRY(read_inferred(region, settings, error));
    return read_encoders(region, settings, error);
}

Tree *data_settings_write(Region *region, const DataSettings *settings)
{
    if (!settings->target)
        return tree_new(region, TREE_MAP);
    DataSettings written = *settings;
    for (int split = 0; split < SPLIT_COUNT; split++)
        if (settings->sources[split])
            written.splits[split] = source_absolute(region, settings->sources[split]);
    written.database = address_to_save(region, settings->database);
    if (settings->window.length)
        written.written_window = window_write(region, &settings->window);
    Tree *columns = tree_new(region, TREE_MAP);
    for (int64_t i = 0; i < settings->encoders.count; i++)
        tree_append(region, columns, encoder_write(region, &settings->encoders.items[i].choice))->key =
            settings->encoders.items[i].name;
    written.columns = settings->encoders.count ? columns : NULL;
    return options_write(region, data_options, &written);
}

RowOrder data_settings_row_order(const DataSettings *settings, const DataRequest *request, Split split)
{
    const bool windowed = settings->window.length > 0;
    if (windowed && settings->window.order_by.count == 0)
        return ROW_ORDER_MEANT;
    if (request->purpose != DATA_TRAIN)
        return ROW_ORDER_UNUSED;
    const bool holds_out = split == SPLIT_TRAIN && (settings->shares[SPLIT_VALIDATION] > 0 ||
                                                    settings->shares[SPLIT_TEST] > 0 || request->folds);
    if (split == SPLIT_TRAIN && settings->rows > 0)
        return ROW_ORDER_MEANT;
    if (settings->rule == SPLIT_ORDERED)
        return holds_out && !windowed ? ROW_ORDER_MEANT : ROW_ORDER_SHUFFLES;
    return holds_out && !settings->split_key && settings->rule != SPLIT_GROUPED ? ROW_ORDER_SPLITS
                                                                                : ROW_ORDER_SHUFFLES;
}
