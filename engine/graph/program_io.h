/* What a program is compiled for, and the memory outside its arena that it reads and writes. */
#pragma once

#include "engine/core/team.h"
#include "engine/graph/extent.h"

typedef enum {
    PURPOSE_GRADIENT, /* losses, predictions and gradients of one micro-batch */
    PURPOSE_NORMS,    /* what the optimizer's step needs of a rank's shards before ranks add up their norms */
    PURPOSE_UPDATE,   /* the optimizer's step alone */
    PURPOSE_SCORE,    /* losses and predictions */
    PURPOSE_PREDICT,  /* predictions; a decoder only sets up its search */
    PURPOSE_SEARCH,   /* one step of beam search, on the state that PURPOSE_PREDICT left in the arena */
} Purpose;

/* Identifies a program among those of one model. */
typedef struct {
    Purpose purpose;
    bool accumulates; /* gradient: adds to those of earlier micro-batches */
    bool updates;     /* gradient: the optimizer's step follows in the same program */
    bool in_parts;    /* gradient: it is prepared as a part for each bucket that ranks sum */
    bool resident;    /* inputs are gathered from Addresses.resident */
    Extent extent;
    void *inputs, *results; /* the backend's copies of the two blocks */
} ProgramKey;

/* Backend memory that outlives programs. All of it may be NULL when only the plan is wanted. */
typedef struct {
    char *weights;
    char *gradients; /* followed by the alarm: see Loss */
    char *velocities, *squares;
    char *averages; /* or NULL: the weights' moving average, which programs that do not train read instead */
    float *class_weights[MAX_FIELDS]; /* by objective */
    void *resident[MAX_FIELDS];       /* by input: every training example */
} Addresses;

/*
 * The trainable weights that one of several ranks updates. Its step is then two programs: PURPOSE_NORMS adds
 * its part to each of `square_sums`, and PURPOSE_UPDATE clips by them, once they hold the sums of all ranks.
 */
typedef struct {
    const Shard *shards;
    int shard_count;
    float *square_sums; /* update_norm_count of them */
} UpdateShare;

/* Everything that goes to the backend for one micro-batch. It is one block, to take one transfer. */
typedef struct {
    Tensor state;               /* a StepState */
    Tensor update_states;       /* a StepState a row: see update_write_states */
    Tensor loss_scales;         /* F32 [objectives, 1]: loss weight / the whole batch's count */
    Tensor weights[MAX_FIELDS]; /* by objective, if the examples have weights: F32, one for each loss */
    Tensor examples;            /* with resident inputs, instead of them: I32 [rows, 1] */
    Tensor fields[MAX_FIELDS];  /* [rows, all of one example] */
    struct {
        Tensor lengths; /* I32 [rows, 1] */
        /* Packed only, all I32. A place is example * steps + step, and a frame's index counts real places. */
        Tensor places;  /* [frames, 1]; -1 past the real ones */
        Tensor indices; /* [rows * steps, 1]; -1 for padding */
        Tensor count;   /* [1, 1]: the real frames */
    } timelines[MAX_TIMELINES];
    int64_t bytes;
} Inputs;

/* Everything that comes back from the backend, likewise in one block. */
typedef struct {
    Tensor penalty; /* F32 [1, 1], if any weight has l2 */
    struct {
        Tensor losses;      /* F32 [output rows, 2]; under CTC, a row an example */
        Tensor predictions; /* F32, shaped as the output; none for a decoder, and logits under CTC */
        Tensor kept;        /* F32 [output rows, 1]: the output's mask, if it has one */
        Tensor medians;     /* if those are quantiles: room for the host to put their medians in */
        Tensor masks; /* I32 [output rows, 1]: the targets, if the program moves them with their images */
    } objectives[MAX_FIELDS];
    Tensor scores, tokens, parents; /* with a decoder: see BeamStep */
    int64_t bytes;
    int64_t training_bytes; /* what lies beyond them serves decoding alone */
} Results;
