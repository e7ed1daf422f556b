/* The parts of the report, in the order of the page. Each writes nothing if it has nothing to show. */
#pragma once

#include "engine/base/figures.h"
#include "engine/report/chart.h"
#include "engine/report/report.h"

extern const char *const split_words[SPLIT_COUNT]; /* training, validation, test */

/* Starts a page with the report's style, up to its <main>. */
void report_begin_page(Text *page, const char *name, const char *subject);
void report_write_bar(Text *page, const char *css_class, double value, double longest);

void section_scores(Text *page, const Report *report);
void section_gates(Text *page, const Report *report);
void section_folds(Text *page, const Summary *summary);
bool section_curves(Text *page, const Report *report, Error *error);
void section_classes(Text *page, const TargetReportData *target);
bool section_pictures(Text *page, const TargetReportData *target, Error *error);
void section_numbers(Text *page, const TargetReportData *target);
bool section_forecast(Text *page, const ForecastData *data, Error *error);
void section_translations(Text *page, Translations translations, int field);
void section_explanation(Text *page, const Explanation *explanation);
void section_model(Text *page, const Model *whole);
void section_columns(Text *page, const Dataset *dataset);
