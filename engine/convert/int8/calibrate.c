/* Watches a float model's products an op at a time, and gathers what goes into them. */
#include "engine/convert/int8/calibrate.h"

#include <stdlib.h>
#include <string.h>

#include "engine/convert/int8/lookup.h"
#include "engine/graph/extent.h"

typedef struct {
    Site site;
    Histogram histogram; /* over all the layers that share the kernel */
} Probe;

/* A layer's input to a kernel that runs along a timeline, of which only the rows of real steps count. */
typedef struct {
    const Probe *probe;
    const char *layer;
    int timeline;
    int64_t rows_per_step, rows_left, batch;
} PaddedInput;

typedef struct {
    const Graph *graph;
    const Subset *subset;
    const char *weights;
    Probe *probes;
    int64_t count;
    LIST(PaddedInput) padded;
    Probe *folded; /* of a kernel that batch norm was just folded into: the next convolution reads a copy */
} Watch;

int64_t calibration_bytes(const Model *model)
{
    int64_t kernels = 0;
    for (int64_t i = 0; i < model->graph.parameters.count; i++)
        kernels += model->graph.parameters.items[i]->in_product;
    return kernels * (int64_t)sizeof(Probe);
}

void calibration_prepare(Subset *subset, RunnerRequest *request)
{
    const Schema *schema = &subset->dataset.schema;
    subset->dataset.streamed = false; /* a prefetching thread would move Subset.batch ahead of the ops */
    for (int64_t i = 0; i < schema->input_count; i++)
        if (schema->fields.items[i].timeline)
            request->batch_size = 1;
}

/* The probe of the kernel that holds this offset. A product may start at any of a kernel's rows. */
static Probe *probe_at(const Watch *watch, int64_t offset)
{
    for (Probe *probe = watch->probes; probe < watch->probes + watch->count; probe++) {
        const Parameter *kernel = probe->site.kernel;
        if (offset >= kernel->offset && offset < kernel->offset + parameter_bytes(kernel))
            return probe;
    }
    return NULL;
}

/*
 * Lists the inputs that have padding. A recurrent state need not be among them, since
 * padded steps only repeat the last real state. Within time_distributed, `frames` is that layer's timeline.
 */
static void describe_inputs(Region *region, Watch *watch, NodeList nodes, int frames)
{
    for (int64_t i = 0; i < nodes.count; i++) {
        const Node *node = nodes.items[i];
        const NodeTraits traits = node_traits(node);
        if (traits.body)
            describe_inputs(region, watch, traits.body->nodes, traits.body->timeline);
        Probe *probe = traits.input_kernel ? probe_at(watch, traits.input_kernel->offset) : NULL;
        if (!probe)
            continue;
        const Value *in = node->inputs.items[0];
        const int64_t steps = in->timeline == NO_TIMELINE ? 1 : in->shape.sizes[0];
        probe->site.bias = traits.affine.bias;
        const PaddedInput input = {probe, node->layer, in->timeline == NO_TIMELINE ? frames : in->timeline,
                                   shape_count(in->shape) / shape_last(in->shape) / steps};
        if (input.timeline != NO_TIMELINE)
            APPEND(region, watch->padded, input);
    }
}

/* `in` without its padding. A batch's rows come in several ops if it is cut into micro-batches or chunks. */
static Tensor real_rows(const Watch *watch, PaddedInput *input, Tensor in)
{
    const Batch *batch = &watch->subset->batch;
    if (!input)
        return in;
    if (input->batch != watch->subset->batches) {
        input->batch = watch->subset->batches;
        input->rows_left = 0;
        for (int64_t i = 0; i < batch->rows; i++)
            input->rows_left +=
                input->rows_per_step * example_length(watch->graph, input->timeline, batch->lengths, i);
    }
    in.rows = min64(in.rows, input->rows_left);
    input->rows_left -= in.rows;
    return in;
}

static PaddedInput *find_padded(const Watch *watch, const Probe *probe, const char *layer)
{
    for (int64_t i = 0; i < watch->padded.count; i++)
        if (watch->padded.items[i].probe == probe && text_equal(watch->padded.items[i].layer, layer))
            return &watch->padded.items[i];
    return NULL;
}

static void observe(void *context, const Op *op, double seconds __attribute__((unused)))
{
    Watch *watch = context;
    if (op->kind == OP_BATCH_NORM && !watch->folded)
        watch->folded = probe_at(watch, (const char *)op->norm.in.data - watch->weights);
    if (op->kind != OP_MATMUL && op->kind != OP_CONV)
        return;
    const bool convolves = op->kind == OP_CONV;
    const char *kernel = convolves ? op->conv.kernel.data : op->matmul.b.data;
    Probe *probe = watch->folded ? watch->folded : probe_at(watch, kernel - watch->weights);
    watch->folded = NULL;
    if (probe)
        histogram_add(&probe->histogram, real_rows(watch, find_padded(watch, probe, op->layer),
                                                   convolves ? op->conv.in : op->matmul.a));
}

/* Scoring, unlike predicting, takes a decoder through the true sentences, with no search. */
static bool run_watched(Runner *runner, const Model *model, Split split, Watch *watch, Error *error)
{
    Scorer *scorer = scorer_new(model->objectives, NULL, split, true);
    runner_trace(runner, observe, watch);
    bool ran = runner_evaluate(runner, split, scorer, error);
    runner_trace(runner, NULL, NULL);
    scorer_free(scorer);
    return ran;
}

bool calibration_run(Region *region, Runner *runner, const Model *model, Subset *subset, Split split,
                     Sites *sites, Error *error)
{
    Watch watch = {&model->graph, subset, runner_borrow(runner, BLOCK_WEIGHTS, error)};
    watch.probes = watch.weights ? allocate_large(calibration_bytes(model), "calibration", error) : NULL;
    if (!watch.probes)
        return false;
    for (int64_t i = 0; i < model->graph.parameters.count; i++) {
        if (!model->graph.parameters.items[i]->in_product)
            continue;
        Probe *probe = memset(&watch.probes[watch.count++], 0, sizeof *probe);
        probe->site.kernel = model->graph.parameters.items[i];
    }
    describe_inputs(region, &watch, model->graph.nodes, NO_TIMELINE);
    bool ran = run_watched(runner, model, split, &watch, error);
    for (Probe *probe = watch.probes; ran && probe < watch.probes + watch.count; probe++) {
        probe->site.levels = histogram_levels(&probe->histogram);
        APPEND(region, *sites, probe->site);
    }
    free(watch.probes);
    return ran;
}
