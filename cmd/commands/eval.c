/* trainer eval */
#include <string.h>

#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"
#include "engine/jobs/evaluate.h"
#include "engine/metrics/scores.h"

static const Flag flags[] = {
    {"data", "SOURCE", "score this data instead; - is standard input"},
    {"expect", "RULE", "exit with 4 unless the rule holds, as in --expect 'accuracy >= 0.9'",
     .repeats = true},
    {"baseline", "MODEL", "also score this model, which rules know as `published`"},
    {"by", "COLS", "also score each value of these columns or, with `step`, each step of a forecast"},
    {0},
};

static bool read_rules(Invocation *invocation, Gates *gates, Error *error)
{
    TextList rules = flag_values(invocation, "expect");
    for (int64_t i = 0; i < rules.count; i++)
        TRY(gates_read(&invocation->region, flag_tree(invocation, "expect", rules.items[i]), gates, error));
    return !gates_refer_to(*gates, REFERENCE_PUBLISHED) || flag_given(invocation, "baseline") ||
           fail(error, STATUS_USAGE,
                "--expect compares with 'published'; say which model that is with --baseline MODEL");
}

static bool open_baseline(Invocation *invocation, ModelFile **file, Error *error)
{
    const char *model = flag_value(invocation, "baseline");
    if (!model)
        return true;
    if (text_equal(flag_value(invocation, "data"), "-"))
        return fail(error, STATUS_USAGE, "--baseline reads the data a second time, so --data must be a file");
    const char *path = command_other_model_path(invocation, model, error);
    *file = path ? model_file_open(path, error) : NULL;
    return *file != NULL;
}

static const char *split_name(const Invocation *invocation, const Evaluation *evaluation)
{
    return flag_given(invocation, "data") ? "data" : evaluation->split == SPLIT_TEST ? "test" : "validation";
}

static void record(Invocation *invocation, const Evaluation *evaluation)
{
    Region *region = &invocation->region;
    Tree *result = invocation->result;
    tree_set(region, result, "split", tree_new_text(region, split_name(invocation, evaluation)));
    tree_set(region, result, "rows", tree_new_integer(region, evaluation->rows));
    tree_set(region, result, "dropped", tree_new_integer(region, evaluation->dropped));
    tree_set(region, result, "metrics", scores_write(region, evaluation->scores));
    if (evaluation->spread.count)
        tree_set(region, result, "spread", scores_write(region, evaluation->spread));
    if (evaluation->baseline_scores.count)
        tree_set(region, result, "baseline", scores_write(region, evaluation->baseline_scores));
    Tree *parts =
        flag_given(invocation, "by") ? tree_set(region, result, "by", tree_new(region, TREE_MAP)) : NULL;
    for (int64_t i = 0; i < evaluation->parts.count; i++) {
        const BreakdownPart *part = &evaluation->parts.items[i];
        Tree *entry = tree_append(region, parts, scores_write(region, part->scores));
        entry->key = part->name;
        tree_set(region, entry, "count", tree_new_integer(region, part->count));
    }
    tree_set(region, result, "expect", verdicts_write(region, evaluation->verdicts));
}

static void show_scores(const Evaluation *evaluation)
{
    bool compared = evaluation->baseline_scores.count > 0;
    TextTable table = {compared ? "lrr" : "lr", .indent = 2};
    if (compared)
        table_add_headings(&table, (const char *[]){"", "model", "baseline"});
    for (int64_t i = 0; i < evaluation->scores.count; i++) {
        const Score *score = &evaluation->scores.items[i],
                    *other = scores_find(evaluation->baseline_scores, score->name);
        table_add(&table, STYLE_PLAIN, "%s", score->name);
        table_add(&table, STYLE_BOLD, "%s", format_with_spread(score, evaluation->spread).text);
        if (compared)
            table_add(&table, STYLE_PLAIN, "%s", other ? format_score(other->value).text : "");
    }
    table_print(&table);
}

static void show_parts(Region *region, const char *by, const Evaluation *evaluation)
{
    const Scores names = evaluation->scores;
    char *layout = memset(region_allocate(region, (size_t)names.count + 3), 'r', (size_t)names.count + 2);
    *layout = 'l';
    TextList headings = {0};
    for (int64_t i = -2; i < names.count; i++)
        APPEND(region, headings, i == -2 ? by : i == -1 ? "count" : names.items[i].name);
    TextTable table = {layout, .indent = 2};
    table_add_headings(&table, headings.items);
    for (const BreakdownPart *part = evaluation->parts.items;
         part < evaluation->parts.items + evaluation->parts.count; part++) {
        table_add(&table, STYLE_NAME, "%.60s", part->name);
        table_add(&table, STYLE_PLAIN, "%s", format_count(part->count).text);
        for (int64_t i = 0; i < part->scores.count; i++)
            table_add(&table, STYLE_PLAIN, "%s", format_score(part->scores.items[i].value).text);
    }
    print_blank_line();
    table_print(&table);
}

static void show(Invocation *invocation, const char *path, const Evaluation *evaluation)
{
    const char *source = flag_value(invocation, "data");
    print_line(STYLE_PLAIN, "%s on %s %s of %s%s", path, format_count(evaluation->rows).text,
               evaluation->rows == 1 ? "example" : "examples", source ? "" : "its ",
               evaluation->spread.count  ? "training data, out of fold"
               : !source                 ? (evaluation->split == SPLIT_TEST ? "test data" : "validation data")
               : text_equal(source, "-") ? "standard input"
                                         : source);
    show_scores(evaluation);
    if (evaluation->parts.count > 0)
        show_parts(&invocation->region, flag_value(invocation, "by"), evaluation);
    for (int64_t i = 0; i < evaluation->verdicts.count; i++) {
        const Verdict *verdict = &evaluation->verdicts.items[i];
        print_part(verdict->met ? STYLE_GOOD : STYLE_BAD, "%s", verdict->met ? "met" : "not met");
        print_line(STYLE_PLAIN, ": %s", verdict->gate->rule);
    }
}

static bool evaluate(Invocation *invocation, ModelJob *job, EvaluateRequest *request, Error *error)
{
    const char *source = flag_value(invocation, "data");
    request->file = job->file;
    request->data = job->data;
    request->by = flag_names(invocation, "by");
    if (source) {
        request->source = command_source(invocation, source, "--data", error);
        TRY(request->source);
    }
    Evaluation evaluation;
    TRY(evaluate_run(&job->setup, request, &invocation->region, &evaluation, error));
    record(invocation, &evaluation);
    if (!invocation->json)
        show(invocation, job->file->path, &evaluation);
    return verdicts_pass(evaluation.verdicts, error);
}

static bool run(Invocation *invocation, Error *error)
{
    EvaluateRequest request = {0};
    TRY(read_rules(invocation, &request.gates, error));
    ModelJob job;
    ModelFile *baseline = NULL;
    bool done = model_job_open(&job, invocation,
                               invocation->operands.count ? invocation->operands.items[0] : NULL, error) &&
                open_baseline(invocation, &baseline, error);
    if (baseline && job.metrics)
        baseline->model_spec.objective_options.metrics = job.metrics;
    request.baseline = baseline;
    done = done && evaluate(invocation, &job, &request, error);
    model_job_close(&job);
    model_file_close(baseline);
    return done;
}

const Command eval_command = {
    .name = "eval",
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "score a trained model",
    .description =
        "Scores the model on its test split or, if it has none, on its validation split, and warns if that "
        "data has changed since training. Metrics have their plain names here, with no val_ or test_.\n"
        "MODEL is a model file, or an output folder or a config, which stand for the model published "
        "there. It defaults to model.yaml.",
    .example = "trainer eval runs/sales --data march.csv\ntrainer eval --expect 'rmse <= 12'\ntrainer eval "
               "--by store",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
