/* The sizes that one program is compiled for, and where its inputs and results lie in their two blocks. */
#pragma once

#include "engine/model/model.h"

/* Zeroed beyond what is used, so that two can be compared bytewise. */
typedef struct {
    int64_t rows;
    int64_t steps[MAX_TIMELINES];  /* the padded length */
    int64_t frames[MAX_TIMELINES]; /* of a framed timeline: room for its real steps, over all rows */
} Extent;

/* The largest extent that `rows` examples of the model's data can need. */
Extent extent_largest(const Model *model, int64_t rows);

/*
 * The extent for some examples, given their fields' lengths. Sizes are rounded up so that few programs serve;
 * further if `coarse`, for a backend on which a new program costs more than some padding does.
 */
Extent extent_fitting(const Model *model, int64_t rows, const int32_t *const *field_lengths, bool coarse);

/* How many of the model's fields have lengths of their own that vary. */
int varying_lengths(const Graph *graph);

/* One example's length on any timeline. A field without lengths, as a target is when predicting, is empty. */
int64_t example_length(const Graph *graph, int timeline, const int32_t *const *field_lengths,
                       int64_t example);

/* `shape` with the extent's padded length as its first size, if it has a timeline. */
Shape extent_shape(const Extent *extent, Shape shape, int timeline);

/* Everything that goes to the backend for one piece, as one block and so in one transfer. */
typedef struct {
    Tensor state;              /* a StepState */
    Tensor loss_scales;        /* F32 [objectives, 1]: loss weight / the whole batch's count */
    Tensor examples;           /* with resident inputs, instead of them: I32 [rows, 1] */
    Tensor fields[MAX_FIELDS]; /* [rows, all of one example] */
    struct {
        Tensor lengths; /* I32 [rows, 1] */
        /* Framed only, all I32. A place is example * steps + step, and a frame's index counts real places. */
        Tensor places;  /* [frames, 1]; -1 past the real ones */
        Tensor indices; /* [rows * steps, 1]; -1 for padding */
        Tensor count;   /* [1, 1]: the real frames */
    } timelines[MAX_TIMELINES];
    int64_t bytes;
} Inputs;

/* Everything that comes back. */
typedef struct {
    Tensor penalty; /* F32 [1, 1], if any weight has l2 */
    struct {
        Tensor losses;      /* F32 [output rows, 2] */
        Tensor predictions; /* F32, shaped as the output; none for a decoder */
    } objectives[MAX_FIELDS];
    Tensor scores, tokens, parents; /* with a decoder: see BeamStep */
    int64_t bytes;
} Results;

/* Both lay a block out from `base`, which is its address on the host or the device, or NULL to learn its
 * size. */
void inputs_lay_out(Inputs *inputs, const Model *model, const Extent *extent, bool resident, void *base);
void results_lay_out(Results *results, const Model *model, const Extent *extent, void *base);
