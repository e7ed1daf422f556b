/* Writes the results of `trainer fit` as JUnit XML: a test case a job, which fails if a rule was not met. */
#include "cmd/commands/fit.h"

#include <string.h>

#include "cmd/cli/destination.h"
#include "cmd/cli/screen.h"
#include "engine/store/atomic_file.h"

/* Control characters, stray bytes, U+FFFE and U+FFFF are spelt out: XML cannot hold them even as entities. */
static void append_escaped(Text *xml, const char *text)
{
    Text printable = {0};
    screen_escape(&printable, text);
    for (const char *next = text_string(&printable); *next; next++) {
        if (strncmp(next, "\uFFFE", 3) == 0 || strncmp(next, "\uFFFF", 3) == 0) {
            text_append(xml, next[2] == '\xBE' ? "\\ufffe" : "\\uffff");
            next += 2;
        } else if (strchr("<>&\"", *next)) {
            text_format(xml, "&#%d;", *next);
        } else {
            text_append_bytes(xml, next, 1);
        }
    }
    text_free(&printable);
}

static void append_attribute(Text *xml, const char *name, const char *value)
{
    text_format(xml, " %s=\"", name);
    append_escaped(xml, value);
    text_append(xml, "\"");
}

static void append_problem(Text *xml, const FitResult *result)
{
    const char *element = result->summary.status == RUN_REJECTED ? "failure" : "error";
    text_format(xml, "      <%s", element);
    append_attribute(xml, "type", run_status_names[result->summary.status]);
    append_attribute(xml, "message", result->error.message);
    text_format(xml, ">exit %d: ", result->error.status);
    append_escaped(xml, result->error.message);
    text_format(xml, "</%s>\n", element);
}

static void append_case(Text *xml, const FitResult *result)
{
    Scores metrics = result->summary.metrics;
    text_append(xml, "    <testcase classname=\"trainer.fit\"");
    append_attribute(xml, "name", result->name);
    append_attribute(xml, "file", result->paths.items[0]);
    text_format(xml, " time=\"%.3f\">\n", result->summary.seconds);
    if (result->error.status != STATUS_OK)
        append_problem(xml, result);
    text_append(xml, "      <system-out>");
    for (int64_t i = 0; i < metrics.count; i++) {
        append_escaped(xml, metrics.items[i].name);
        text_format(xml, " %.7g\n", metrics.items[i].value);
    }
    text_append(xml, "</system-out>\n    </testcase>\n");
}

/* Protects the configs, because `--junit *.yaml` would name the first of them as the file to write. */
bool fit_prepare_junit(Invocation *invocation, const char *path, Error *error)
{
    Region *region = &invocation->region;
    for (int64_t i = 0; i < invocation->operands.count; i++)
        destination_protect_file(invocation, invocation->operands.items[i]);
    TRY(destination_check(invocation, DESTINATION_JUNIT, path, error));
    const char *slash = strrchr(path, '/');
    const char *folder = region_format(region, "%.*s", slash ? (int)(slash - path) : 0, path);
    TRY(folders_make(region, folder, &(TextList){0}, error));
    return atomic_file_probe(path, error);
}

bool fit_write_junit(Invocation *invocation, const char *path, FitResults results, Error *error)
{
    TRY(destination_check(invocation, DESTINATION_JUNIT, path, error)); /* the runs have made files since */
    int failures = 0, errors = 0;
    double seconds = 0;
    for (int64_t i = 0; i < results.count; i++) {
        const Summary *summary = &results.items[i].summary;
        failures += summary->status == RUN_REJECTED;
        errors += summary->status != RUN_REJECTED && summary->status != RUN_FINISHED;
        seconds += summary->seconds;
    }
    Text xml = {0};
    text_format(&xml,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                "  <testsuite name=\"trainer\" tests=\"%" PRId64
                "\" failures=\"%d\" errors=\"%d\" time=\"%.3f\">\n",
                results.count, failures, errors, seconds);
    for (int64_t i = 0; i < results.count; i++)
        append_case(&xml, &results.items[i]);
    text_append(&xml, "  </testsuite>\n</testsuites>\n");
    bool written = atomic_file_save(path, xml.bytes, xml.length, error);
    text_free(&xml);
    return written;
}
