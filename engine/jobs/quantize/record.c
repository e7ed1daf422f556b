/* What a `quantize` job leaves: the model file, and its report as a tree. */
#include <string.h>
#include <sys/stat.h>

#include "engine/jobs/quantize/state.h"
#include "engine/metrics/scores.h"

static Tree *write_decision(Region *region, const LayerDecision *decision)
{
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "name", tree_new_text(region, decision->layer));
    tree_set(region, tree, "kind", tree_new_text(region, decision->kind));
    tree_set(region, tree, "fate", tree_new_text(region, layer_treatment_names[decision->treatment]));
    tree_set(region, tree, "reason", tree_new_text(region, decision->reason));
    if (!isnan(decision->harm))
        tree_set(region, tree, "harm", tree_new_number(region, decision->harm));
    tree_set(region, tree, "bytes_before", tree_new_integer(region, decision->bytes_before));
    tree_set(region, tree, "bytes_after", tree_new_integer(region, decision->bytes_after));
    return tree;
}

/* The part that the model file keeps too. It has no timings, so that the same job gives the same file. */
static void write_decisions(Region *region, const QuantizeReport *report, Tree *tree)
{
    tree_set(region, tree, "metric", tree_new_text(region, report->metric));
    tree_set(region, tree, "tolerance", tolerance_write(region, report->tolerance));
    tree_set(region, tree, "tuned_on", tree_new_text(region, report->tuned_on));
    tree_set(region, tree, "tuning_rows", tree_new_integer(region, report->tuning_rows));
    tree_set(region, tree, "calibration_rows", tree_new_integer(region, report->calibration_rows));
    tree_set(region, tree, "trials", tree_new_integer(region, report->trials));
    Tree *layers = tree_set(region, tree, "layers", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < report->decisions.count; i++)
        tree_append(region, layers, write_decision(region, &report->decisions.items[i]));
}

static Tree *write_figures(Region *region, const Figures *figures)
{
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "metrics", scores_write(region, figures->scores));
    tree_set(region, tree, "weight_bytes", tree_new_integer(region, figures->weight_bytes));
    if (figures->file_bytes)
        tree_set(region, tree, "file_bytes", tree_new_integer(region, figures->file_bytes));
    if (figures->examples_per_second > 0)
        tree_set(region, tree, "examples_per_second", tree_new_number(region, figures->examples_per_second));
    return tree;
}

void quantize_report_write(Region *region, const QuantizeReport *report, Tree *result)
{
    write_decisions(region, report, result);
    tree_set(region, result, "device", tree_new_text(region, report->device));
    tree_set(region, result, "threads", tree_new_integer(region, report->threads));
    tree_set(region, result, "before", write_figures(region, &report->before));
    if (report->trials > 0)
        tree_set(region, result, "after", write_figures(region, &report->after));
}

static Tree *write_metrics(const Quantize *job, Scores scores)
{
    Scores named = {0};
    const char *prefix = split_prefix(job->tuning_split == SPLIT_TRAIN ? SPLIT_TRAIN : SPLIT_VALIDATION);
    for (int64_t i = 0; i < scores.count; i++)
        APPEND(
            job->region, named,
            (Score){region_format(job->region, "%s%s", prefix, scores.items[i].name), scores.items[i].value});
    return scores_write(job->region, named);
}

/* The float model's scores are not the int8 model's, so they move from `metrics` to `origin`. */
static ModelNotes notes_of(const Quantize *job)
{
    Region *region = job->region;
    ModelNotes notes = job->request->file->notes;
    Tree *origin = tree_new(region, TREE_MAP);
    tree_set(region, origin, "command", tree_new_text(region, "quantize"));
    tree_set(region, origin, "version", tree_new_text(region, TRAINER_VERSION));
    write_decisions(region, job->report, origin);
    tree_set(region, origin, "float_metrics", write_metrics(job, job->report->before.scores));
    if (notes.origin)
        tree_set(region, origin, "from", tree_copy(region, notes.origin));
    notes.origin = origin;
    notes.metrics = write_metrics(job, job->report->after.scores);
    return notes;
}

/* It builds over the file's own schema, because the tuning data's may have other longest lengths. */
static bool make_member(Quantize *job, const FloatMember *member, const Trial *trial, Member *made,
                        Error *error)
{
    made->model = quantize_build(job, member, &member->file->schema, trial->layers, error);
    TRY(made->model);
    made->weights = allocate_large(made->model->graph.weight_bytes, "the weights", error);
    TRY(made->weights);
    quantize_weights(member->plain, member->plain_weights, member->sites, made->model, made->weights);
    return true;
}

bool quantize_write_model(Quantize *job, const Trial *trial, Error *error)
{
    const QuantizeRequest *request = job->request;
    const MemberList made = {NEW_ARRAY(job->region, Member, job->members.count), job->members.count};
    StoredMembers stored = {0};
    bool written = true;
    for (int64_t i = 0; written && i < made.count; i++) {
        const FloatMember *member = &job->members.items[i];
        written = make_member(job, member, trial, &made.items[i], error);
        APPEND(job->region, stored,
               (StoredMember){made.items[i].model, made.items[i].weights,
                              i ? member->file->notes : notes_of(job)});
        written =
            written && model_file_read_background(member->file, job->region, &stored.items[i].notes, error);
    }
    written = written && model_file_write_members(request->path, stored, error);
    members_free(made);
    struct stat status;
    job->report->before.file_bytes = stat(request->file->path, &status) == 0 ? status.st_size : 0;
    job->report->after.file_bytes = written && stat(request->path, &status) == 0 ? status.st_size : 0;
    return written;
}
