/* Counts replies, and writes all figures in Prometheus's text format. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/utf8.h"
#include "engine/serve/exchange.h"

static const char *const route_names[ROUTE_KINDS] = {"predict",  "infer",   "invocations", "health",
                                                     "metadata", "metrics", "page",        "unknown"};

static const double latency_bounds[LATENCY_BOUNDS] = {
    50e-6, 100e-6, 250e-6, 500e-6, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10};

void statistics_count_reply(Statistics *statistics, RouteKind route, int status, double seconds)
{
    statistics->replies[route][status]++;
    if (route >= PREDICTING_ROUTES || status != HTTP_OK)
        return;
    int bucket = 0;
    while (bucket < LATENCY_BOUNDS && seconds > latency_bounds[bucket])
        bucket++;
    statistics->latencies[route][bucket]++;
    statistics->nanoseconds[route] += (int64_t)(1e9 * seconds);
}

static void declare(Text *out, const char *name, const char *type, const char *help)
{
    text_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_lone(Text *out, const char *name, const char *type, const char *help, double value)
{
    declare(out, name, type, help);
    text_format(out, "%s %.15g\n", name, value);
}

/* Users' text stays a label's value, whatever it holds. */
static void append_label(Text *out, const char *name, const char *value)
{
    Text valid = {0};
    utf8_append_valid(&valid, value);
    text_format(out, "%s=\"", name);
    for (const char *at = text_string(&valid); *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            text_append(out, "\\");
        text_append_bytes(out, *at == '\n' ? "n" : at, 1);
    }
    text_append(out, "\"");
    text_free(&valid);
}

static void write_replies(Text *out, const Statistics *statistics)
{
    declare(out, "trainer_requests_total", "counter", "Requests, by route and HTTP status.");
    for (int route = 0; route < ROUTE_KINDS; route++) {
        for (int status = 0; status < HTTP_STATUSES; status++) {
            const int64_t count = statistics->replies[route][status];
            if (count > 0 || (route < PREDICTING_ROUTES && status == HTTP_OK))
                text_format(out, "trainer_requests_total{route=\"%s\",code=\"%d\"} %" PRId64 "\n",
                            route_names[route], status, count);
        }
    }
}

static void write_latencies(Text *out, const Statistics *statistics)
{
    static const char name[] = "trainer_request_duration_seconds";
    declare(out, name, "histogram", "From the last byte of a request to its answer.");
    for (int route = 0; route < PREDICTING_ROUTES; route++) {
        const char *label = route_names[route];
        int64_t count = 0;
        for (int bucket = 0; bucket <= LATENCY_BOUNDS; bucket++) {
            count += statistics->latencies[route][bucket];
            text_format(out, "%s_bucket{route=\"%s\",le=\"%s\"} %" PRId64 "\n", name, label,
                        bucket < LATENCY_BOUNDS ? format_double(latency_bounds[bucket]).text : "+Inf", count);
        }
        text_format(out, "%s_sum{route=\"%s\"} %.9f\n%s_count{route=\"%s\"} %" PRId64 "\n", name, label,
                    1e-9 * (double)statistics->nanoseconds[route], name, label, count);
    }
}

static void write_process(Text *out)
{
    char line[128] = "", *resident = line;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file && fgets(line, sizeof line, file) && strtoll(line, &resident, 10) > 0)
        write_lone(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                   strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE));
    if (file)
        fclose(file);
    write_lone(out, "process_cpu_seconds_total", "counter", "Processor time, of user and system.",
               (double)clock() / CLOCKS_PER_SEC);
}

static void write_model(Text *out, const Exchange *exchange)
{
    const Statistics *statistics = &exchange->service->statistics;
    declare(out, "trainer_model_info", "gauge", "The model that is served.");
    text_append(out, "trainer_model_info{");
    append_label(out, "name", exchange->service->name);
    text_format(out, ",id=\"%s\"} 1\n", exchange->model->id.text);
    write_lone(out, "trainer_model_loaded_timestamp_seconds", "gauge", "When it was loaded.",
               exchange->model->loaded_at);
    write_lone(out, "trainer_model_reloads_total", "counter", "Newly published models that were taken up.",
               (double)statistics->reloads);
    write_lone(out, "trainer_model_reload_failures_total", "counter", "Those that could not be loaded.",
               (double)statistics->failed_reloads);
}

static void write_drift(Text *out, Region *region, RecentRows *recent)
{
    static const char *const helps[DRIFT_FIGURES] = {
        [DRIFT_PSI] = "The population stability index of recent rows; 0 where chance could explain it.",
        [DRIFT_MISSING] = "The share of recent rows with no value.",
        [DRIFT_UNSEEN] = "The share with a class or a word that training did not see.",
        [DRIFT_OUT_OF_RANGE] = "The share beyond the range of training.",
        [DRIFT_MISSING_RISE] = "How far the share with no value exceeds that of training.",
    };
    const DriftReport report = recent_rows_report(recent, region);
    write_lone(out, "trainer_drift_rows", "gauge", "The recent rows that the drift figures cover.",
               (double)report.rows);
    for (int figure = 0; figure < DRIFT_FIGURES; figure++) {
        const char *name = region_format(region, "trainer_drift_%s", drift_figure_names[figure]);
        declare(out, name, "gauge", helps[figure]);
        for (int64_t i = 0; i < report.columns.count; i++) {
            text_format(out, "%s{", name);
            append_label(out, "column", report.columns.items[i].name);
            text_format(out, "} %.6g\n", report.columns.items[i].figures[figure]);
        }
    }
}

bool route_metrics(Exchange *exchange, Error *error)
{
    (void)error;
    const Statistics *statistics = &exchange->service->statistics;
    Text *out = &exchange->reply;
    exchange->type = "text/plain; version=0.0.4; charset=utf-8";
    write_model(out, exchange);
    write_replies(out, statistics);
    write_latencies(out, statistics);
    write_lone(out, "trainer_predictions_total", "counter", "Rows or windows that were answered.",
               (double)statistics->answered);
    write_lone(out, "trainer_unusable_rows_total", "counter", "Rows or windows that could not be.",
               (double)statistics->unusable);
    write_lone(out, "trainer_warned_requests_total", "counter",
               "Requests with a warning, as of an unseen class.", (double)statistics->warned);
    write_lone(out, "trainer_connections", "gauge", "Open connections.", (double)statistics->connections);
    if (exchange->model->recent)
        write_drift(out, &exchange->region, exchange->model->recent);
    write_process(out);
    return true;
}
