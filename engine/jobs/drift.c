/* Compares a source with a model's training rows. It reads no weights and opens no device. */
#include "engine/jobs/drift.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double USUAL_PSI_BOUND = 0.25;

static int compare_columns(const void *left, const void *right)
{
    const ColumnDrift *a = left, *b = right;
    for (int figure = 0; figure < DRIFT_FIGURES; figure++)
        if (figure != DRIFT_MISSING && a->figures[figure] != b->figures[figure])
            return a->figures[figure] > b->figures[figure] ? -1 : 1;
    return strcmp(a->name, b->name);
}

static bool drop_column(DriftReport *report, const char *name, Error *error)
{
    Suggestion suggestion = {.wanted = name};
    for (int64_t i = 0; i < report->columns.count; i++) {
        if (text_equal(report->columns.items[i].name, name)) {
            report->columns.items[i] = report->columns.items[--report->columns.count];
            return true;
        }
        suggestion_offer(&suggestion, report->columns.items[i].name);
    }
    return fail(error, STATUS_USAGE,
                "--ignore names '%.100s', which is no input of the model, or names it twice%s", name,
                suggestion_phrase(&suggestion).text);
}

static bool summarise(Region *region, const DriftTally *tally, TextList ignored, Drift *drift, Error *error)
{
    *drift = (Drift){drift_tally_report(region, tally)};
    DriftReport *report = &drift->report;
    for (int64_t i = 0; i < ignored.count; i++)
        TRY(drop_column(report, ignored.items[i], error));
    if (ignored.count > 0 && report->columns.count == 0)
        return fail(error, STATUS_USAGE, "--ignore leaves no column to compare");
    qsort(report->columns.items, (size_t)report->columns.count, sizeof(ColumnDrift), compare_columns);
    for (int figure = 0; figure < DRIFT_FIGURES; figure++) {
        Score worst = {drift_figure_names[figure]};
        for (int64_t i = 0; i < report->columns.count; i++)
            worst.value = fmax(worst.value, report->columns.items[i].figures[figure]);
        APPEND(region, drift->metrics, worst);
    }
    APPEND(region, drift->metrics, (Score){"unusable", report->unusable});
    APPEND(region, drift->metrics, (Score){"rows", (double)report->rows});
    return true;
}

/* What rules can name: the metrics, and COLUMN.FIGURE. */
static Scores list_scores(Region *region, const Drift *drift)
{
    Scores scores = {0};
    for (int64_t i = 0; i < drift->metrics.count; i++)
        APPEND(region, scores, drift->metrics.items[i]);
    for (int64_t i = 0; i < drift->report.columns.count; i++) {
        const ColumnDrift *column = &drift->report.columns.items[i];
        for (int figure = 0; figure < DRIFT_FIGURES; figure++)
            APPEND(region, scores,
                   (Score){region_format(region, "%s.%s", column->name, drift_figure_names[figure]),
                           column->figures[figure]});
    }
    return scores;
}

/* A share is never above 1, so a bound that was meant in percent would let everything pass. */
static bool check_rule(const Gate *gate, Scores known, Error *error)
{
    if (gate->reference)
        return fail_at(error, gate->place, "'%.200s' needs a number as its bound, as in 'psi <= 0.25'",
                       gate->rule);
    const char *dot = strrchr(gate->metric, '.'), *figure = dot ? dot + 1 : gate->metric;
    if (scores_find(known, gate->metric))
        return gate->number <= 1 || text_equal(figure, "psi") || text_equal(figure, "rows") ||
               fail_at(error, gate->place, "%s is a share from 0 to 1; write %g%% as %g", figure,
                       gate->number, gate->number / 100);
    Suggestion suggestion = {.wanted = gate->metric};
    for (int64_t i = 0; i < known.count; i++)
        suggestion_offer(&suggestion, known.items[i].name);
    return fail_at(
        error, gate->place,
        "there is no figure '%.100s'; there are psi, missing, unseen, out_of_range and missing_rise, "
        "each also as COLUMN.psi and so on, and unusable and rows%s",
        gate->metric, suggestion_phrase(&suggestion).text);
}

static bool count_rows(Setup *setup, const DriftRequest *request, DriftTally *tally, Error *error)
{
    DataRequest data = {DATA_PREDICT, request->data, .source = request->source,
                        .preprocessors = members_preprocessors(&setup->region, setup->ensemble.members)};
    TRY(setup_complete_data_request(setup, &data, error));
    Table *table = table_open(&data, error);
    const bool counted = table && drift_tally_add(tally, table, error);
    table_close(table);
    return counted;
}

static void warn_if_few(Reporter *reporter, const DriftReport *report)
{
    double chance = 0;
    for (int64_t i = 0; i < report->columns.count; i++)
        if (report->columns.items[i].figures[DRIFT_PSI] == 0 &&
            report->columns.items[i].raw_psi > USUAL_PSI_BOUND)
            chance = fmax(chance, report->columns.items[i].chance_psi);
    if (chance > 0)
        report_warning(
            reporter,
            "with %s %s, a psi of up to %.2f can be chance, and reads as 0; compare more rows at once "
            "to see smaller changes",
            format_count(report->rows).text, report->rows == 1 ? "row" : "rows", chance);
}

/* The rules are checked against the empty tally, so that a mistake in one shows before the data is read. */
static bool compare(Setup *setup, const DriftRequest *request, DriftTally *tally, Region *region,
                    Drift *drift, Error *error)
{
    TRY(summarise(region, tally, request->ignored, drift, error));
    const Scores known = list_scores(region, drift);
    for (int64_t i = 0; i < request->gates.count; i++)
        TRY(check_rule(&request->gates.items[i], known, error));
    TRY(count_rows(setup, request, tally, error));
    TRY(summarise(region, tally, request->ignored, drift, error));
    if (drift->report.rows == 0)
        return fail(error, STATUS_DATA, "the data has no rows to compare; check the source");
    warn_if_few(setup->environment->reporter, &drift->report);
    drift->verdicts = gates_judge(region, request->gates, list_scores(region, drift), NULL, (Scores){0});
    return true;
}

bool drift_run(Setup *setup, const DriftRequest *request, Region *region, Drift *drift, Error *error)
{
    const Tree *stored = request->file->notes.profile;
    if (stored)
        TRY(members_read(&setup->region, request->file, &setup->ensemble.members, error));
    DriftProfile *profile =
        drift_profile_read(stored, members_preprocessors(&setup->region, setup->ensemble.members), error);
    if (!profile) {
        error_prepend(error, "%s: ", request->file->path);
        return false;
    }
    DriftTally *tally = drift_tally_open(profile);
    const bool compared = compare(setup, request, tally, region, drift, error);
    drift_tally_close(tally);
    drift_profile_close(profile);
    return compared;
}

TextList drift_culprits(Region *region, const Drift *drift, const Verdict *verdict)
{
    TextList names = {0};
    const Gates rule = {region_copy(region, verdict->gate, sizeof(Gate)), 1};
    for (int figure = 0; figure < DRIFT_FIGURES; figure++) {
        if (!text_equal(verdict->gate->metric, drift_figure_names[figure]))
            continue;
        for (int64_t i = 0; i < drift->report.columns.count; i++) {
            const ColumnDrift *column = &drift->report.columns.items[i];
            const Scores own = {&(Score){drift_figure_names[figure], column->figures[figure]}, 1};
            if (!gates_judge(region, rule, own, NULL, (Scores){0}).items[0].met)
                APPEND(region, names, column->name);
        }
    }
    return names;
}
