/* trainer drift */
#include "engine/jobs/drift.h"

#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"

enum { MOST_SHOWN = 40, MOST_BLAMED = 5 };

static const Flag flags[] = {
    {"expect", "RULE",
     "exit with 4 unless the rule holds, as in --expect 'psi <= 0.25' or 'age.missing == 0'",
     .repeats = true},
    {"ignore", "COLS", "leave out columns that are meant to move, such as a year", .repeats = true},
    {0},
};

static Tree *write_column(Region *region, const ColumnDrift *column)
{
    Tree *tree = tree_new(region, TREE_MAP);
    for (int figure = 0; figure < DRIFT_FIGURES; figure++)
        tree_set(region, tree, drift_figure_names[figure], tree_new_number(region, column->figures[figure]));
    tree_set(region, tree, "raw_psi", tree_new_number(region, column->raw_psi));
    tree_set(region, tree, "chance_psi", tree_new_number(region, column->chance_psi));
    tree_set(region, tree, "compared", tree_new_text(region, column->compared));
    if (column->detail)
        tree_set(region, tree, "detail", tree_new_text(region, column->detail));
    return tree;
}

static void record(Invocation *invocation, const Drift *drift)
{
    Region *region = &invocation->region;
    Tree *result = invocation->result;
    tree_set(region, result, "rows", tree_new_integer(region, drift->report.rows));
    tree_set(region, result, "metrics", scores_write(region, drift->metrics));
    Tree *columns = tree_set(region, result, "columns", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < drift->report.columns.count; i++) {
        const ColumnDrift *column = &drift->report.columns.items[i];
        tree_append(region, columns, write_column(region, column))->key = column->name;
    }
    tree_set(region, result, "expect", verdicts_write(region, drift->verdicts));
}

static void show_columns(const DriftReport *report)
{
    TextTable table = {"lrrrrl", .indent = 2};
    table_add_headings(&table, (const char *[]){"column", "psi", "missing", "unseen", "out_of_range", ""});
    for (int64_t i = 0; i < min64(report->columns.count, MOST_SHOWN); i++) {
        const ColumnDrift *column = &report->columns.items[i];
        table_add(&table, STYLE_NAME, "%.60s", column->name);
        for (int figure = 0; figure <= DRIFT_OUT_OF_RANGE; figure++) {
            const double value = column->figures[figure];
            if (value < 0.001)
                table_add(&table, STYLE_PLAIN, "%s", value > 0 ? "<0.001" : "0");
            else
                table_add(&table, STYLE_BOLD, "%.3f", value);
        }
        table_add(&table, STYLE_PLAIN, "%s", column->detail ? column->detail : "");
    }
    table_print(&table);
    if (report->columns.count > MOST_SHOWN)
        print_line(STYLE_PLAIN, "  and %s more, which moved less; --json has all",
                   format_count(report->columns.count - MOST_SHOWN).text);
}

static void show(const char *path, const char *source, const Drift *drift)
{
    const DriftReport *report = &drift->report;
    print_line(STYLE_PLAIN, "%s %s of %s, against the training data of %s", format_count(report->rows).text,
               report->rows == 1 ? "row" : "rows", text_equal(source, "-") ? "standard input" : source, path);
    show_columns(report);
    if (report->unusable > 0)
        print_line(STYLE_BAD, "%.3g%% of the rows can get no prediction", 100 * report->unusable);
    for (int64_t i = 0; i < drift->verdicts.count; i++) {
        const Verdict *verdict = &drift->verdicts.items[i];
        print_part(verdict->met ? STYLE_GOOD : STYLE_BAD, "%s", verdict->met ? "met" : "not met");
        print_line(STYLE_PLAIN, ": %s", verdict->gate->rule);
    }
}

/* The error may be all that a scheduler's mail shows, so it names the columns. */
static bool pass_gates(Region *region, const Drift *drift, Error *error)
{
    if (verdicts_pass(drift->verdicts, error))
        return true;
    bool blames = false;
    for (int64_t i = 0; i < drift->verdicts.count; i++) {
        const Verdict *verdict = &drift->verdicts.items[i];
        const TextList names = verdict->met ? (TextList){0} : drift_culprits(region, drift, verdict);
        for (int64_t k = 0; k < min64(names.count, MOST_BLAMED); k++)
            error_append(error, "%s'%.60s'",
                         k ? ", " : region_format(region, "; %s of ", verdict->gate->metric), names.items[k]);
        if (names.count > MOST_BLAMED)
            error_append(error, " and %s more", format_count(names.count - MOST_BLAMED).text);
        blames |= names.count > 0;
    }
    if (blames)
        error_append(error, "; check the source, train again, or --ignore what is meant to move");
    return false;
}

static bool compare(Invocation *invocation, ModelJob *job, Error *error)
{
    const char *source = invocation->operands.items[1];
    DriftRequest request = {job->file, job->data, command_source(invocation, source, "SOURCE", error),
                            flag_names(invocation, "ignore")};
    TRY(request.source);
    const TextList rules = flag_values(invocation, "expect");
    for (int64_t i = 0; i < rules.count; i++)
        TRY(gates_read(&invocation->region, flag_tree(invocation, "expect", rules.items[i]), &request.gates,
                       error));
    Drift drift;
    TRY(drift_run(&job->setup, &request, &invocation->region, &drift, error));
    record(invocation, &drift);
    if (!invocation->json && !invocation->quiet)
        show(job->file->path, source, &drift);
    return pass_gates(&invocation->region, &drift, error);
}

static bool run(Invocation *invocation, Error *error)
{
    ModelJob job;
    const bool done = model_job_open(&job, invocation, invocation->operands.items[0], error) &&
                      compare(invocation, &job, error);
    model_job_close(&job);
    return done;
}

const Command drift_command = {
    .name = "drift",
    .operands = "MODEL SOURCE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "compare new data with the data that a model trained on",
    .description = "For each column that the model reads, it gives the population stability index (psi) and "
                   "the shares of "
                   "rows that are missing, unseen in training, and out of its range. A psi below 0.1 is "
                   "usually taken as "
                   "stable, and one above 0.25 as a real change. It needs no targets.\n"
                   "A rule names a figure, for its worst value over the columns, or COLUMN.FIGURE. Of dates, "
                   "counters and "
                   "ids, which always move, only the gaps are compared.",
    .example =
        "trainer drift runs/sales today.csv\ntrainer drift runs/sales today.csv --expect 'psi <= 0.25' "
        "--expect 'unseen <= 0.05'",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
