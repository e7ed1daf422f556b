/* The job behind `trainer predict`. */
#include "engine/jobs/predict.h"

#include <math.h>
#include <string.h>

#include "engine/explain/shares.h"
#include "engine/jobs/predict_pipe.h"
#include "engine/predict/answers_parquet.h"
#include "engine/predict/file_outlet.h"
#include "engine/predict/mask_answers.h"

typedef enum { FORMAT_CSV, FORMAT_TSV, FORMAT_JSON_LINES, FORMAT_HDF5, FORMAT_PARQUET, FORMAT_MASKS } Format;

typedef struct {
    Setup *setup;
    const PredictRequest *request;
    PredictCounts *counts;
    Format format;
    AtomicFile file;
    Answers answers;
    Shares shares;
    AnswerWriter *writer;
} Prediction;

static bool find_format(const char *extension, Format *format)
{
    static const struct {
        const char *extension;
        Format format;
    } known[] = {
        {"csv", FORMAT_CSV},          {"txt", FORMAT_CSV},           {"tsv", FORMAT_TSV},
        {"jsonl", FORMAT_JSON_LINES}, {"ndjson", FORMAT_JSON_LINES}, {"h5", FORMAT_HDF5},
        {"hdf5", FORMAT_HDF5},        {"parquet", FORMAT_PARQUET},
    };
    for (int64_t i = 0; i < COUNT_OF(known); i++) {
        *format = known[i].format;
        if (strcasecmp(extension, known[i].extension) == 0)
            return true;
    }
    return false;
}

static bool choose_format(const PredictRequest *request, Format *format, Error *error)
{
    *format = FORMAT_CSV;
    if (request->format && (!find_format(request->format, format) || *format > FORMAT_JSON_LINES))
        return fail(error, STATUS_USAGE, "--format takes csv, tsv or jsonl, not '%.20s'", request->format);
    if (!request->format && mask_folder_is_meant(&request->file->schema, request->path)) {
        *format = FORMAT_MASKS;
        return mask_folder_check(request->path, error);
    }
    const char *dot = request->path ? strrchr(request->path, '.') : NULL;
    const bool lacks_format = !request->path || (dot && strcasecmp(dot, ".png") == 0);
    if (lacks_format && !request->format && schema_has_mask(&request->file->schema))
        return fail(error, STATUS_USAGE,
                    "this model predicts masks; give -o FOLDER/ for PNG files, or --format jsonl for those "
                    "in base64");
    if (!dot || strchr(dot, '/'))
        return true;
    const Format asked = *format;
    if (!find_format(dot + 1, format))
        return fail(
            error, STATUS_USAGE,
            "predictions cannot be written as %.20s; end the name in .csv, .tsv, .jsonl, .parquet or .h5",
            dot);
    return !request->format || asked == *format ||
           fail(error, STATUS_USAGE, "--format %s and a name that ends in %s disagree; leave --format out",
                request->format, dot);
}

static bool has_threshold(const Field *field)
{
    return (field->kind == FIELD_CLASS && field->classes.count == 2) || field->separator;
}

void predict_set_threshold(Model *model, double threshold)
{
    for (int64_t i = 0; !isnan(threshold) && i < model->objectives.count; i++)
        if (has_threshold(model->objectives.items[i].target))
            model->objectives.items[i].threshold = threshold;
}

static bool check_threshold(const PredictRequest *request, Error *error)
{
    const Schema *schema = &request->file->schema;
    bool applies = isnan(request->threshold);
    for (int64_t i = schema->input_count; i < schema->fields.count; i++)
        applies = applies || has_threshold(&schema->fields.items[i]);
    return applies ||
           fail(error, STATUS_USAGE, "--threshold is for a target with two classes, and %s has none",
                request->file->path);
}

static bool open_shares(Prediction *job, Error *error)
{
    const Setup *setup = job->setup;
    PredictorRequest request = setup_predictor_request(setup);
    request.memory.host_bytes -= (request.memory.host_bytes - request.memory.reserved_bytes) /
                                 2; /* the answers' runners are yet to open */
    TRY(shares_open(&job->shares, &request, predictor_views(setup->predictor), job->request->file, error));
    answers_add_reasons(&job->answers, job->shares.explainer.columns);
    return true;
}

static bool open_writer(Prediction *job, Error *error)
{
    const PredictRequest *request = job->request;
    Setup *setup = job->setup;
    TRY(answers_open(&job->answers, &setup->region, setup->model, setup->dataset, error));
    if (request->explains)
        TRY(open_shares(job, error));
    if (job->format == FORMAT_HDF5 && job->file.direct)
        return fail(error, STATUS_USAGE, "%s is not a regular file, which HDF5 needs", request->path);
    const CsvWriter csv = {request->path ? file_outlet(&job->file) : request->outlet,
                           job->format == FORMAT_TSV ? '\t' : ',', request->verbatim};
    if (job->format == FORMAT_HDF5)
        TRY(answers_give_masks_as_numbers(&job->answers, error));
    if (job->format == FORMAT_MASKS)
        job->writer = answers_to_mask_folder(&job->answers, request->path, request->verbatim,
                                             setup->environment->reporter, error);
    else if (job->format == FORMAT_HDF5)
        job->writer = answers_to_hdf5(&job->answers, job->file.temporary, request->path, error);
    else if (job->format == FORMAT_PARQUET)
        job->writer = answers_to_parquet(&job->answers, &job->file, request->path, error);
    else if (job->format == FORMAT_JSON_LINES)
        job->writer = answers_to_json_lines(&job->answers, csv.outlet);
    else
        job->writer = answers_to_csv(&job->answers, csv, setup->environment->reporter, error);
    return job->writer != NULL;
}

static bool write_outcome(void *context, const Outcome *outcome, Error *error)
{
    Prediction *job = context;
    for (int64_t i = 0; i < outcome->count; i++) {
        TRY(answers_take(&job->answers, outcome, i, error));
        if (job->request->explains) {
            TRY(shares_next(&job->shares, outcome, i, error));
            answers_set_reasons(&job->answers, job->shares.base, job->shares.values);
        }
        TRY(job->writer->write(job->writer, error));
        job->counts->rows++;
        job->counts->unusable += !job->answers.annotation.usable;
    }
    return true;
}

static bool check_answers(const Prediction *job, Error *error)
{
    const Answers *answers = &job->answers;
    const char *noun = job->setup->dataset->windowed ? "window" : "row";
    if (answers->non_finite > 0)
        report_warning(job->setup->environment->reporter,
                       "%s %s%s without a prediction, from %s %s on: the model gave NaN or infinity; look "
                       "for extreme values there",
                       format_count(answers->non_finite).text, noun, answers->non_finite == 1 ? "" : "s",
                       noun, format_count(answers->first_non_finite + 1).text);
    if (job->counts->unusable < job->counts->rows || job->setup->dataset->source_rows == 0)
        return true;
    return fail(error, STATUS_DATA, "no %s could be answered, for the reasons in the warnings", noun);
}

static bool predict(Prediction *job, Error *error)
{
    const PredictRequest *request = job->request;
    Setup *setup = job->setup;
    const Environment *environment = setup->environment;
    const DataRequest data = {DATA_PREDICT, request->data, .source = request->source, .keep = request->keep,
                              .last_window = request->last_window};
    if (!setup_from_model_file(setup, request->file, data, error) ||
        !environment->check_warnings(environment, error))
        return false;
    predict_set_threshold(setup->model, request->threshold);
    TRY(open_writer(job, error));
    TRY(predictor_predict(setup->predictor, SPLIT_TEST, write_outcome, job, error));
    TRY(job->writer->finish(job->writer, error));
    TRY(setup->dataset->verify(setup->dataset, error));
    TRY(check_answers(job, error));
    return environment->check_warnings(environment, error);
}

bool predict_run(Setup *setup, const PredictRequest *request, PredictCounts *counts, Error *error)
{
    Prediction job = {setup, request, counts};
    *counts = (PredictCounts){0};
    if (!choose_format(request, &job.format, error) || !check_threshold(request, error) ||
        (request->path && job.format != FORMAT_MASKS && !atomic_file_begin(&job.file, request->path, error)))
        return false;
    bool whole = true;
    if (predict_is_piped(request)) {
        const TextSink sink = {text_sink_methods,
                               job.format == FORMAT_JSON_LINES ? ROWS_AS_JSON_LINES : ROWS_AS_CSV,
                               {request->outlet, job.format == FORMAT_TSV ? '\t' : ',', request->verbatim}};
        TRY(predict_pipe(setup, request, sink, counts, &whole, error));
    }
    if (!whole)
        return true;
    bool done = predict(&job, error) &&
                (!request->path || job.format == FORMAT_MASKS || atomic_file_commit(&job.file, error));
    if (job.writer)
        job.writer->close(job.writer);
    shares_close(&job.shares);
    answers_close(&job.answers);
    atomic_file_abandon(&job.file);
    return done;
}
