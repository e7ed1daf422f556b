/* trainer predict */
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/cli/destination.h"
#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"
#include "cmd/cli/terminal.h"
#include "engine/jobs/predict.h"

static const Flag flags[] = {
    {"out", "FILE", "write to this .csv, .tsv or .h5 file instead of stdout", .letter = 'o'},
    {"keep", "COLUMNS", "copy these columns, separated by commas, into the output", .repeats = true},
    {"last", NULL, "forecast only from the final window of each series"},
    {"threshold", "P", "of two classes, answer the positive one from this probability on"},
    {"verbatim", NULL, "put no apostrophe before text that a spreadsheet would run as a formula"},
    {0},
};

static const Option threshold_option = OPTION(PredictRequest, threshold, NUMBER, "", .max = 1);

static bool write_to_stdout(void *terminal, const char *bytes, size_t length, Error *error)
{
    if (isatty(STDOUT_FILENO))
        terminal_clear_bar(terminal);
    return print_bytes(bytes, length, error);
}

static TextList kept_columns(Invocation *invocation)
{
    TextList lists = flag_values(invocation, "keep"), names = {0};
    for (int64_t i = 0; i < lists.count; i++) {
        char *rest = region_text(&invocation->region, lists.items[i]);
        for (const char *name; (name = strsep(&rest, ","));)
            if (name[strspn(name, " ")])
                APPEND(&invocation->region, names, name + strspn(name, " "));
    }
    return names;
}

static bool read_request(Invocation *invocation, PredictRequest *request, Error *error)
{
    const char *path = flag_value(invocation, "out"), *output = flag_value(invocation, "output");
    *request = (PredictRequest){
        .source = command_source(invocation, invocation->operands.items[1], "SOURCE", error),
        .keep = kept_columns(invocation),
        .last_window = flag_given(invocation, "last"),
        .threshold = NAN,
        .verbatim = flag_given(invocation, "verbatim"),
        .path = text_equal(path, "-") ? NULL : path,
        .outlet = {write_to_stdout, terminal_of(invocation->environment.reporter)},
    };
    struct stat status;
    if (output && !(stat(output, &status) == 0 && S_ISDIR(status.st_mode)))
        return fail(error, STATUS_USAGE,
                    "--output names the folder of a run, and %s is none; predictions go to -o FILE", output);
    if (invocation->json && !request->path)
        return fail(error, STATUS_USAGE, "--json takes stdout for itself; send the predictions to -o FILE");
    return request->source && flag_read(invocation, "threshold", &threshold_option, request, error);
}

static bool predict(Invocation *invocation, ModelJob *job, PredictRequest *request, Error *error)
{
    Region *region = &invocation->region;
    if (request->path)
        TRY(destination_check(invocation, DESTINATION_PREDICTIONS, request->path, error));
    request->file = job->file;
    request->data = job->data;
    PredictCounts counts;
    if (!predict_run(&job->setup, request, &counts, error))
        return false;
    tree_set(region, invocation->result, "rows", tree_new_integer(region, counts.rows));
    tree_set(region, invocation->result, "unusable", tree_new_integer(region, counts.unusable));
    if (request->path) {
        tree_set(region, invocation->result, "file", tree_new_text(region, request->path));
        report_note(invocation->environment.reporter, "wrote %s %s to %s", format_count(counts.rows).text,
                    counts.rows == 1 ? "prediction" : "predictions", request->path);
    }
    return true;
}

static bool run(Invocation *invocation, Error *error)
{
    PredictRequest request;
    if (!read_request(invocation, &request, error))
        return false;
    ModelJob job;
    bool done = model_job_open(&job, invocation, invocation->operands.items[0], error) &&
                predict(invocation, &job, &request, error);
    model_job_close(&job);
    return done;
}

const Command predict_command = {
    .name = "predict",
    .operands = "MODEL SOURCE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "write a model's predictions for new data",
    .description =
        "Writes a row for every row of SOURCE, in order: the kept columns, then each target in your own "
        "units, followed for a class by the probability of each class. A row that cannot be used gets "
        "empty cells and a warning. With a window there is a row for each window and step ahead.\n"
        "SOURCE is written as in a config, needs no targets, and may be - for standard input.",
    .example = "trainer predict runs/churn customers.csv --keep id -o scores.csv\n"
               "trainer predict forecast.yaml history.csv --last",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
