/* A pretrained checkpoint as layers of ours, the tensor of each of their weights, and its input's encoder. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/store/hub.h"

typedef struct Loading Loading;
typedef struct TensorUse TensorUse;

/* Where one parameter's values are in the checkpoint. */
struct TensorUse {
    const char *parameter; /* its path */
    const char *tensor;
    /* NULL unless it takes more than PyTorch's order of axes to Keras's. A NULL `out` only checks. */
    bool (*read)(Loading *loading, const TensorUse *use, const Parameter *parameter, float *out,
                 Error *error);
};

typedef struct {
    const char *name, *path;
} CheckpointFile;

typedef struct {
    /* The caller sets these. */
    Region *region;
    const char *layer; /* the pretrained layer's name, with which those of its layers start */
    Place place;       /* in the config, for errors */
    HubModel source;
    HubModel *description; /* where all but the weights are read: `source`, or a folder with copies */

    LIST(CheckpointFile) files; /* that were read from `description` */
    const Tree *config;

    /* Its family sets these. */
    Tree *layers;
    bool class_token;
    int64_t channels; /* of its images; 0 for text */
    LIST(TensorUse) uses;
    const char *prefix;           /* of the tensors' names, if the checkpoint has a task's head */
    const char *body;             /* how the names of the tensors start that the network cannot do without */
    Tree *encoder;                /* as under data.columns */
    const char *encoder_obstacle; /* why that encoder will not do by itself, or NULL */
    bool guessed_encoder; /* the checkpoint has no image processor, so it is the usual one of the family */
} Backbone;

/* Reads all but the weights. It refuses by name whatever it cannot compute as its framework does. */
bool backbone_describe(Backbone *b, Error *error);

/* A hash of the files that were read, and of the weights. */
bool backbone_digest(Backbone *backbone, uint64_t *digest, Error *error);

/*
 * Fetches the weights, and fills their parameters in a graph that has the backbone's layers. With a NULL
 * block it only checks that they fit. Several threads may call it at once, with no reporter.
 */
bool backbone_read_weights(const Backbone *backbone, const Graph *graph, void *block, Reporter *reporter,
                           Error *error);
