/* The API with which a node's forward and backward rules emit its ops. */
#pragma once

#include "engine/core/backend.h"
#include "engine/graph/program.h"
#include "engine/graph/program_io.h"

/* What a time_distributed body runs over, in place of the micro-batch's examples. */
typedef struct {
    Tensor places; /* of each frame in the current chunk */
    int64_t steps;
    /* How many of them are real. Absent if all are, or if the frames run in several chunks. */
    Tensor count;
} FrameScope;

typedef struct {
    Tensor tensor, gradient; /* both contiguous */
    bool shares_gradient;    /* another value has the same gradient tensor, so it may not be overwritten */
    bool recomputed;         /* for the backward pass */
    int fused_readers;       /* see fuse_readers */
} Binding;

/* What the program so far has done with a parameter. */
typedef struct {
    bool gradient_written;
    Tensor bf16_copy, filters; /* in the type and layout that cuBLAS and cuDNN take, once made */
} ParameterState;

struct Lowering {
    const Graph *graph;
    Backend *backend;
    const Addresses *addresses;
    int64_t chunk_frames;      /* the most frames that a time_distributed body takes at once; 0 for all */
    int64_t resident_examples; /* the rows of each of Addresses.resident */
    const ProgramKey *key;
    Program *program;
    Region region;
    Inputs inputs;
    Results results;

    bool training;
    int64_t examples;
    FrameScope frames;
    Ancestry ancestry; /* present while nodes run on the newest step of each beam, as their examples */
    const char *layer;

    Binding *bindings;          /* by value */
    void **saved;               /* by node: what its forward rule left for its backward rule */
    ParameterState *parameters; /* by parameter */
};

void emit_op(Lowering *l, Op *op);
#define EMIT(l, KIND, member, ...) emit_op(l, &(Op){.kind = OP_##KIND, .member = {__VA_ARGS__}})

void emit_zeros(Lowering *l, Tensor out);
void emit_copy(Lowering *l, Tensor in, Tensor out);
void emit_sum(Lowering *l, Tensor a, Tensor b, Tensor out);
Tensor emit_gather(Lowering *l, Tensor table, Tensor indices); /* into a new temporary of the table's type */

/* Temporaries, which the planner places in the arena. */
Tensor new_temporary(Lowering *l, int64_t rows, int64_t columns);       /* in the backend's precision */
Tensor new_exact_temporary(Lowering *l, int64_t rows, int64_t columns); /* F32 at any precision */
Tensor new_temporary_like(Lowering *l, Tensor model);                   /* with its rows and columns */

/* Values */

Shape shape_of(const Lowering *l, const Value *value);  /* with this program's padded length */
int64_t rows_of(const Lowering *l, const Value *value); /* of its tensor */
Mask mask_of(const Lowering *l, const Value *value);
Tensor tensor_of(const Lowering *l, const Value *value);
Tensor define_value(Lowering *l, const Value *value);                 /* gives it a new temporary */
void define_value_as(Lowering *l, const Value *value, Tensor tensor); /* gives it an existing tensor */

/*
 * Says that a value's tensor already holds the result of the next `count` nodes, each the only reader of the
 * one before. Those then emit nothing, and the gradient that reaches the value is that of their result.
 */
void fuse_readers(Lowering *l, const Value *value, int count);

/* A value's tensor or gradient, viewed with one row for each random key: an example, or a step of one. */
Tensor draw_view(const Lowering *l, const Value *value, Tensor tensor);

/* Ties those rows to their random numbers. */
Draw draw_of(const Lowering *l, const Value *value, uint32_t stream);
Draw draw_of_examples(const Lowering *l, uint32_t stream); /* with a row for each example */

/* Gradients */

Tensor gradient_of(const Lowering *l, const Value *value); /* absent if nothing has reached it */

/* Where an elementwise op may write a result of the value's gradient: over it, unless it is shared. */
Tensor gradient_room(Lowering *l, const Value *value);

/*
 * Both add a tensor to a value's gradient, and do nothing if the value needs none. After add_gradient the
 * tensor may be overwritten, so use share_gradient for one that is still read elsewhere.
 */
void add_gradient(Lowering *l, const Value *value, Tensor gradient);
void share_gradient(Lowering *l, const Value *value, Tensor gradient);
void pass_gradient(Lowering *l, const Value *from, const Value *to); /* whichever of the two is right */

/* Parameters */

/* Viewed as [all but the last axis, the last]. Absent for NULL, and so is a frozen parameter's gradient. */
Tensor weights_of(const Lowering *l, const Parameter *parameter);
Tensor weight_gradient_of(const Lowering *l, const Parameter *parameter);
Quantization quantization_of(const Lowering *l, const Parameter *kernel);

/*
 * Whether the op about to write this parameter's gradient must add to it: an earlier micro-batch, chunk of
 * frames or node has written it already. Asking counts as writing, so a node asks once, even if it writes the
 * gradient in parts, and must then write all of it. False for NULL or a frozen parameter.
 */
bool gradient_accumulates(Lowering *l, const Parameter *parameter);

/* Nodes */

void lower_forward(Lowering *l, NodeList nodes);
void lower_backward(Lowering *l, NodeList nodes);

static inline bool is_searching(const Lowering *l)
{
    return tensor_present(l->ancestry.taken);
}

/* The float after the gradients that a non-finite loss sets: see Loss. */
Tensor alarm_of(const Lowering *l);

/* A zeroed struct that a forward rule fills in, and that the node's backward rule gets back. */
#define SAVE(l, node, Type) ((Type *)((l)->saved[(node)->index] = NEW(&(l)->region, Type)))
#define SAVED(l, node, Type) ((Type *)(l)->saved[(node)->index])
