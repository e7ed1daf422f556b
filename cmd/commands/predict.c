/* trainer predict */
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cmd/cli/destination.h"
#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"
#include "cmd/cli/terminal.h"
#include "engine/base/folder.h"
#include "engine/jobs/predict.h"
#include "engine/jobs/predict_layer.h"

static const Flag flags[] = {
    {"out", "FILE", "write to this .csv, .tsv, .jsonl, .parquet or .h5 file, or masks to a FOLDER/",
     .letter = 'o'},
    {"format", "FORMAT", "of stdout: csv, tsv, or jsonl for a JSON object a row"},
    {"keep", "COLUMNS", "copy these columns, separated by commas, into the output", .repeats = true},
    {"last", NULL, "forecast only from the final window of each series"},
    {"threshold", "P", "of two classes, answer the positive one from this probability on"},
    {"explain", NULL, "add why.base and a why.COLUMN for each column, which add up to the answer"},
    {"layer", "NAME", "write this layer's output, such as an embedding, in place of the targets"},
    {"verbatim", NULL, "put no apostrophe before text that a spreadsheet would run as a formula"},
    {0},
};

static const Option threshold_option = OPTION(PredictRequest, threshold, NUMBER, "", .max = 1);

static bool write_to_stdout(void *terminal, const char *bytes, size_t length, Error *error)
{
    if (isatty(STDOUT_FILENO))
        terminal_clear_bar(terminal);
    return print_bytes(bytes, length, error) && print_flush(error);
}

static bool read_request(Invocation *invocation, PredictRequest *request, Error *error)
{
    const char *path = flag_value(invocation, "out"), *output = flag_value(invocation, "output");
    *request = (PredictRequest){
        .source = command_source(invocation, invocation->operands.items[1], "SOURCE", error),
        .keep = flag_names(invocation, "keep"),
        .last_window = flag_given(invocation, "last"),
        .threshold = NAN,
        .verbatim = flag_given(invocation, "verbatim"),
        .explains = flag_given(invocation, "explain"),
        .path = text_equal(path, "-") ? NULL : path,
        .format = flag_value(invocation, "format"),
        .outlet = {write_to_stdout, terminal_of(invocation->environment.reporter)},
    };
    if (output && !folder_exists(output))
        return fail(error, STATUS_USAGE,
                    "--output names the folder of a run, and %s is none; predictions go to -o FILE", output);
    if (flag_given(invocation, "layer") && (request->explains || flag_given(invocation, "threshold")))
        return fail(error, STATUS_USAGE,
                    "--explain and --threshold are about the targets, which --layer leaves out");
    if (invocation->json && !request->path)
        return fail(error, STATUS_USAGE, "--json takes stdout for itself; send the predictions to -o FILE");
    return request->source && flag_read(invocation, "threshold", &threshold_option, request, error);
}

static bool lists(TextList names, const char *name)
{
    for (int64_t i = 0; i < names.count; i++)
        if (strcasecmp(names.items[i], name) == 0)
            return true;
    return false;
}

/* The model's input columns that are not copied into the output, as the kept ones and the series' names are.
 */
static TextList unwritten_inputs(Region *region, const ModelFile *file, TextList kept)
{
    const Tree *series = tree_get(tree_get(file->notes.data, "window"), "series");
    TextList written = {0}, names = {0};
    APPEND(region, written, "origin");
    APPEND(region, written, "step");
    if (tree_text(series))
        APPEND(region, written, series->text);
    for (int64_t i = 0; i < tree_count(series); i++)
        APPEND(region, written, tree_item(series, i)->text);
    for (int64_t i = 0; i < tree_count(file->notes.description); i++) {
        const Tree *column = tree_item(file->notes.description, i);
        if (text_equal(tree_text(tree_get(column, "role")), "input") && !lists(kept, column->key) &&
            !lists(written, column->key))
            APPEND(region, names, column->key);
    }
    return names;
}

static bool check_destination(Invocation *invocation, const ModelFile *file, const PredictRequest *request,
                              Error *error)
{
    if (!request->path)
        return destination_check_stdout(invocation, error);
    TRY(destination_check(invocation, DESTINATION_PREDICTIONS, request->path, error));
    const TextList inputs = unwritten_inputs(&invocation->region, file, request->keep);
    return destination_check_copies(invocation, request->path, inputs, error);
}

static bool predict(Invocation *invocation, ModelJob *job, PredictRequest *request, Error *error)
{
    Region *region = &invocation->region;
    TRY(check_destination(invocation, job->file, request, error));
    if (flag_given(invocation, "layer"))
        TRY(predict_choose_layer(job->file, flag_value(invocation, "layer"), invocation->environment.reporter,
                                 error));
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
        "SOURCE is written as in a config, needs no targets, and may be - for standard input, whose rows of "
        "CSV or JSON Lines are answered as they arrive.",
    .example = "trainer predict runs/churn customers.csv --keep id -o scores.csv\n"
               "trainer predict forecast.yaml history.csv --last",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
