/* Puts the page together, under a heading that says how the run ended. */
#include <stdio.h>
#include <string.h>

#include "engine/report/sections.h"

const char *const split_words[SPLIT_COUNT] = {"training", "validation", "test"};

static const unsigned char style[] = {
#include "report_style.inc"
};

void report_begin_page(Text *page, const char *name, const char *subject)
{
    html_format(
        page,
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
        "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; style-src "
        "'unsafe-inline'\">\n"
        "<title>%s, %s</title>\n<style>\n",
        name, subject);
    text_append_bytes(page, (const char *)style, sizeof style);
    html_format(page, "</style>\n<main>\n");
}

static void write_ending(Text *page, const Report *report)
{
    const Summary *summary = report->summary;
    if (summary->folds.count > 0 && summary->model) {
        html_format(page,
                    "<p>Trained %d folds in %s. Their members answer together, and the model was %s.</p>\n",
                    (int)summary->folds.count, format_seconds(summary->seconds).text,
                    summary->published ? "published" : "not published");
        return;
    }
    html_format(page, "<p>%s after %s epoch%s (%s step%s) in %s.",
                summary->stop_reason == STOP_EARLY       ? "Stopped early"
                : summary->stop_reason == STOP_MAX_STEPS ? "Reached max_steps"
                : summary->stop_reason == STOP_MAX_TIME  ? "Reached max_time"
                : summary->stop_reason == STOP_EPOCHS    ? "Finished"
                                                         : "Ended",
                format_count(summary->epochs).text, summary->epochs == 1 ? "" : "s",
                format_count(summary->steps).text, summary->steps == 1 ? "" : "s",
                format_seconds(summary->seconds).text);
    if (summary->resumed_step)
        html_format(page, " It was resumed from step %s.", format_count(summary->resumed_step).text);
    if (summary->model)
        html_format(page, " The model is that of epoch %s, and was %s.",
                    format_count(divide_up(report->trained->delivered_step,
                                           loop_epoch_steps(report->training, report->dataset)))
                        .text,
                    summary->published ? "published" : "not published");
    html_format(page, "</p>\n");
}

static void write_header(Text *page, const Report *report, const char *run)
{
    const Summary *summary = report->summary;
    html_format(page, "<header><h1>%s <small>run %s</small> <span class=\"badge %s\">%s</span></h1>\n",
                report->name, run,
                summary->status == RUN_FINISHED      ? "good"
                : summary->status == RUN_INTERRUPTED ? "warn"
                                                     : "bad",
                run_status_names[summary->status]);
    write_ending(page, report);
    if (report->error)
        html_format(page, "<p class=\"notice bad\">%.2048s</p>\n", report->error->message);
    const Tree *warnings = tree_get(summary->tree, "warnings");
    for (int64_t i = 0; i < tree_count(warnings); i++)
        html_format(page, "<p class=\"notice warn\">%s</p>\n", tree_text(tree_item(warnings, i)));
    html_format(page, "</header>\n");
}

static bool write_predictions(Text *page, const Report *report, Error *error)
{
    const ReportData *report_data = report->report_data;
    for (int64_t i = 0; report_data && i < report_data->targets.count; i++) {
        const TargetReportData *target = &report_data->targets.items[i];
        html_format(page, "<section><h2>Predictions");
        if (report_data->targets.count > 1)
            html_format(page, " of <bdi>%.80s</bdi>", target->objective->target->name);
        html_format(page, " <small>for %s %s example%s%s</small></h2>\n",
                    format_count(report->summary->examples[report_data->split]).text,
                    split_words[report_data->split], report_data->examples == 1 ? "" : "s",
                    report_data->split == SPLIT_TRAIN ? ", which the model has learnt from" : "");
        if (target->series)
            TRY(section_forecast(page, target->series, error));
        TRY(section_pictures(page, target, error));
        if (target->confusion)
            section_classes(page, target);
        else if (target->scatter)
            section_numbers(page, target);
        else
            section_translations(page, report->translations, target->objective->field);
        html_format(page, "</section>\n");
    }
    return true;
}

static void write_footer(Text *page, const Report *report)
{
    const Summary *summary = report->summary;
    const int ranks = report->ranks;
    html_format(page, "<footer>trainer %s on %s in %s, with %d thread%s", TRAINER_VERSION, summary->device,
                summary->precision, summary->threads, summary->threads == 1 ? "" : "s");
    if (ranks > 1)
        html_format(page, " on each of %d ranks", ranks);
    html_format(
        page, ". The settings are in config.yaml, and the figures in summary.json and history.csv.</footer>\n"
              "</main>\n</html>\n");
}

bool report_write(const Report *report, Text *page, Error *error)
{
    const char *run = basename(report->summary->run);
    Label subject;
    snprintf(subject.text, sizeof subject.text, "run %s", run);
    report_begin_page(page, report->name, subject.text);
    write_header(page, report, run);
    section_scores(page, report);
    section_gates(page, report);
    section_folds(page, report->summary);
    if (!section_curves(page, report, error))
        return false;
    TRY(write_predictions(page, report, error));
    section_explanation(page, &report->explanation);
    html_format(page, "<div class=beside>\n");
    section_model(page, report->model);
    section_columns(page, report->dataset);
    html_format(page, "</div>\n");
    write_footer(page, report);
    return true;
}
