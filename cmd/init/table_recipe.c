/* The recipe for a table of single values. docs/tables.md gives its reasons and its results. */
#include <math.h>

#include "cmd/init/starter.h"
#include "data/preprocess/statistics.h"

enum { MIDDLING_ROWS = 3000, LARGE_ROWS = 10000, HUGE_ROWS = 100000, MOST_PAIRED_VALUES = 100 };
enum { FEW_AMOUNTS = 8, SOME_AMOUNTS = 16, MANY_AMOUNTS = 100, REDUNDANT_COLUMNS = 20 };
enum { FEW_ROWS_A_VALUE = 60 };

/* Of column_scale: a column of no use must fade before the other layers have learnt its noise. */
static const double SCALE_RATE = 0.06;

static bool pairs_before(const Profile *a, const Profile *b)
{
    if (a->interacts != b->interacts)
        return a->interacts;
    return a->distinct != b->distinct ? a->distinct > b->distinct : a < b;
}

static int64_t target_values(const Survey *survey)
{
    const Profile *target = survey->target;
    return target->content == CONTENT_CATEGORY && target->distinct > 2 ? target->distinct : 1;
}

/* As many keys form pairs as keep the pairs' statistics few. */
static bool forms_pairs(const Survey *survey, const Profile *key)
{
    const int64_t values = 1 + target_values(survey);
    int64_t keys = 0, ahead = 0;
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++) {
        if (!column->is_key || column->left_out)
            continue;
        keys++;
        ahead += pairs_before(column, key);
    }
    return keys > 1 && survey->target->present >= FEWEST_PAIRED_ROWS && ahead < MAX_PAIRED_COLUMNS &&
           ahead * (ahead + 1) / 2 * values <= MOST_PAIRED_VALUES;
}

const char *recipe_key_encoder(Page *page, const Survey *survey, const Profile *column)
{
    const char *from = profile_has_second_input(column)
                           ? region_format(page->region, ", from: %s", page_text(page, column->name))
                           : "";
    const char *limit = column->distinct > MAX_INDEXED / 2
                            ? region_format(page->region, ", max_classes: %d", MAX_INDEXED / 2)
                            : "";
    return region_format(page->region, "{type: category%s, encode: target%s%s}", from,
                         forms_pairs(survey, column) ? ", pairs: true" : "", limit);
}

const char *recipe_date_encoder(Region *region, const Survey *survey, const Profile *column)
{
    const char *cycles = calendar_parts(survey, column);
    return region_format(region, "{type: datetime, parts: [time%s%s]}", cycles ? ", " : "",
                         cycles ? cycles : "");
}

typedef struct {
    int64_t columns, amounts;
    int64_t values; /* about as many as they are encoded to: a one-hot class counts as one */
} Width;

static Width measure_width(const Survey *survey)
{
    Width width = {0};
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++) {
        if (!survey_is_input(survey, column) || column->content > CONTENT_DATE) /* text has its own branch */
            continue;
        const bool is_category = column->content == CONTENT_CATEGORY;
        width.columns++;
        width.amounts += !is_category && column->distinct > 2;
        width.values += is_category && column->distinct <= MOST_ONE_HOT ? column->distinct : 1;
    }
    return width;
}

/* To two decimals. The fewer rows there are for each of `count` inputs, the more fit the target by chance. */
static double restraint(int64_t count, int64_t rows)
{
    return round(100 * fmin((double)count / (double)rows, 0.15)) / 100;
}

/* A small table needs many passes over its rows, and a large one few. */
static int64_t epochs_for(int64_t rows)
{
    const int64_t examples = min64(70000 + 12 * rows, 400000);
    return min64(max64(examples / rows, 5), 120);
}

/*
 * More folds leave each member more of a small table. A large one can bear larger steps and less
 * regularisation.
 */
static Recipe recipe_for_length(int64_t rows)
{
    Recipe recipe = {.folds = 10,
                     .batch_size = 64,
                     .activation = "gelu",
                     .learning_rate = 0.003,
                     .weight_decay = 0.3,
                     .dropout = 0.1};
    if (rows >= MIDDLING_ROWS) {
        recipe.learning_rate = 0.004;
        recipe.weight_decay = 0.1;
        recipe.dropout = 0.05;
    }
    if (rows >= LARGE_ROWS) {
        recipe.folds = rows < HUGE_ROWS ? 8 : 5;
        recipe.batch_size = rows < HUGE_ROWS ? 128 : 256;
        recipe.activation = "relu";
        recipe.learning_rate = 0.005;
        recipe.dropout = 0.03;
    }
    return recipe;
}

Recipe recipe_for(const Survey *survey)
{
    const Width width = measure_width(survey);
    const int64_t amounts = width.amounts, rows = survey->target->present;
    Recipe recipe = recipe_for_length(rows);
    const int64_t member_rows = rows - rows / recipe.folds;
    recipe.embedding_units = amounts > MANY_AMOUNTS ? 4 : amounts > 0 ? 8 : 0;
    recipe.bins = rows >= LARGE_ROWS || amounts < SOME_AMOUNTS ? 48 : 32;
    /* Every curve takes a step of its own, and the steps of many add up to learning the rows by heart. */
    recipe.embedding_rate_factor = (double)FEW_AMOUNTS / (double)max64(amounts, FEW_AMOUNTS);
    recipe.scale_rate_factor = SCALE_RATE / recipe.learning_rate;
    recipe.sparsity = restraint(2 * width.values, rows);
    /* Of few columns, none can stand in for another. */
    recipe.column_dropout = width.columns >= REDUNDANT_COLUMNS ? restraint(5 * width.columns, rows) : 0;
    /* Such a table cannot fill a wider layer, unless it has many classes to tell apart. */
    recipe.units = rows < FEW_ROWS_A_VALUE * width.values && target_values(survey) == 1 ? 64 : 128;
    recipe.epochs = epochs_for(member_rows);
    recipe.warmup_steps = recipe.epochs * divide_up(member_rows, recipe.batch_size) / 20;
    return recipe;
}

void recipe_write_training(Starter *starter)
{
    Page *page = &starter->page;
    const Recipe recipe = recipe_for(starter->survey);
    page_line(page, "members, each scored on rows that it never saw; they answer together", "  folds: %d",
              recipe.folds);
    page_line(page, NULL, "  optimizer: {adamw: {learning_rate: %g, beta_2: 0.95, weight_decay: %g}}",
              recipe.learning_rate, recipe.weight_decay);
    page_line(page, "every second member takes larger steps, and so errs differently",
              "  alternate_rate_factor: 2.5");
    page_line(page, NULL, "  schedule: {cosine: {warmup_steps: %" PRId64 "}}", recipe.warmup_steps);
    page_line(page, NULL, "  batch_size: %d", recipe.batch_size);
    page_line(page, "at most; members stop where the other folds did best", "  epochs: %" PRId64,
              recipe.epochs);
    /* A few overconfident answers raise the cross-entropy while the rest still improve. */
    page_line(page, NULL, "  early_stopping: {%spatience: %" PRId64 "}",
              starter->survey->target->content == CONTENT_CATEGORY ? "monitor: val_brier, " : "",
              max64(recipe.epochs / 2, 5));
}
