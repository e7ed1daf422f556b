/* trainer explain */
#include "engine/jobs/explain.h"

#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"

enum { BAR_WIDTH = 24 };

static const Flag flags[] = {
    {"data", "SOURCE", "shuffle this data instead; - is standard input"},
    {"metric", "NAME", "what the cost is measured in: loss (the default), or one of the model's metrics"},
    {"rows", "N", "how many rows to sample; 4096 if not given"},
    {0},
};

typedef struct {
    int64_t rows;
} ExplainFlags;

static const Option rows_option = OPTION(ExplainFlags, rows, INTEGER, "", .min = 2, .max = 1000000);

static Tree *record_effect(Region *region, const Explanation *explanation, const Effect *effect)
{
    Tree *points = tree_new(region, TREE_LIST);
    for (const EffectPoint *point = effect->points.items; point < effect->points.items + effect->points.count;
         point++) {
        Tree *entry = tree_append(region, points, tree_new(region, TREE_MAP));
        tree_set(region, entry, "value",
                 point->value.class_name
                     ? tree_new_text(region, point->value.class_name)
                     : tree_new_plain(region, region_format(region, "%.6g", point->value.amount)));
        Tree *answer = tree_set(region, entry, "answer",
                                explanation->classes.count ? tree_new(region, TREE_MAP)
                                                           : tree_new_number(region, point->answers[0]));
        for (int64_t c = 0; c < explanation->classes.count; c++)
            tree_set(region, answer, explanation->classes.items[c],
                     tree_new_number(region, point->answers[c]));
    }
    return points;
}

static void record(Invocation *invocation, const Explanation *explanation)
{
    Region *region = &invocation->region;
    Tree *result = invocation->result;
    tree_set(region, result, "rows", tree_new_integer(region, explanation->rows));
    tree_set(region, result, "metric", tree_new_text(region, explanation->score.name));
    tree_set(region, result, "value", tree_new_number(region, explanation->score.value));
    Tree *costs = tree_set(region, result, "importance", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < explanation->importances.count; i++) {
        const Importance *importance = &explanation->importances.items[i];
        tree_append(region, costs, tree_new_number(region, importance->cost))->key = importance->column;
    }
    Tree *effects = tree_set(region, result, "effects", tree_new(region, TREE_MAP));
    for (const Effect *effect = explanation->effects.items;
         effect && effect < explanation->effects.items + explanation->effects.count; effect++)
        tree_set(region, effects, effect->column, record_effect(region, explanation, effect));
}

static void show(const char *path, const Explanation *explanation)
{
    print_line(STYLE_PLAIN, "%s has %s %s on %s rows; shuffling a column makes that worse by", path,
               explanation->score.name, format_score(explanation->score.value).text,
               format_count(explanation->rows).text);
    TextTable table = {"lrl", .indent = 2};
    for (int64_t i = 0; i < explanation->importances.count; i++) {
        const Importance *importance = &explanation->importances.items[i];
        Text bar = {0};
        for (int k = 0; k < BAR_WIDTH && importance->cost > 0 &&
                        (k + 0.5) * explanation->importances.items[0].cost < BAR_WIDTH * importance->cost;
             k++)
            text_append(&bar, "\u2501");
        table_add(&table, STYLE_PLAIN, "%s", importance->column);
        table_add(&table, STYLE_BOLD, "%s", format_score(importance->cost).text);
        table_add(&table, STYLE_NAME, "%s", text_string(&bar));
        text_free(&bar);
    }
    table_print(&table);
}

static bool explain(Invocation *invocation, ModelJob *job, int64_t rows, Error *error)
{
    const char *source = flag_value(invocation, "data"), *metric = flag_value(invocation, "metric");
    EvaluateRequest data = {job->file, .data = job->data};
    if (source) {
        data.source = command_source(invocation, source, "--data", error);
        TRY(data.source);
    }
    Explanation explanation;
    TRY(explain_run(&job->setup, &data, metric ? metric : "loss", rows, &invocation->region, &explanation,
                    error));
    record(invocation, &explanation);
    if (!invocation->json)
        show(job->file->path, &explanation);
    return true;
}

static bool run(Invocation *invocation, Error *error)
{
    ExplainFlags given = {USUAL_EXPLAINED_ROWS};
    TRY(flag_read(invocation, "rows", &rows_option, &given, error));
    ModelJob job;
    const bool done =
        model_job_open(&job, invocation, invocation->operands.count ? invocation->operands.items[0] : NULL,
                       error) &&
        explain(invocation, &job, given.rows, error);
    model_job_close(&job);
    return done;
}

const Command explain_command = {
    .name = "explain",
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "rank the columns by how much the model relies on them",
    .description =
        "Scores the model as eval does, and again with each of your columns shuffled. The cost of a column "
        "is how "
        "much worse the score gets. Columns that say the same thing cover for each other, and so each costs "
        "little.\n"
        "--json adds the mean answer over the values of the first few columns. For the reasons behind single "
        "answers, see `predict --explain`.",
    .example = "trainer explain runs/churn\ntrainer explain --metric auc --data march.csv",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
