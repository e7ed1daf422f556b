/* What a node's rules work with while they turn it into ops. */
#pragma once

#include "engine/core/backend.h"
#include "engine/graph/program.h"
#include "engine/graph/program_io.h"

/* What a time_distributed body runs over, in place of the piece's examples. */
typedef struct {
    Tensor places; /* of each frame in hand */
    int64_t steps;
    Tensor
        count; /* how many of them are real; absent if all are, or if only some of the frames are in hand */
} FrameScope;

typedef struct {
    Tensor tensor, gradient; /* both contiguous */
    bool shares_gradient;    /* another value has the same gradient tensor, so it may not be overwritten */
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

/* Floats in the backend's precision; floats that must be F32; and another like a float tensor. */
Tensor new_temporary(Lowering *l, int64_t rows, int64_t columns);
Tensor new_exact_temporary(Lowering *l, int64_t rows, int64_t columns);
Tensor new_temporary_like(Lowering *l, Tensor model);

/* Values */

Shape shape_of(const Lowering *l, const Value *value); /* with this program's padded length */
Mask mask_of(const Lowering *l, const Value *value);
Tensor tensor_of(const Lowering *l, const Value *value);
Tensor define_value(Lowering *l, const Value *value); /* gives it a new temporary */
void define_value_as(Lowering *l, const Value *value,
                     Tensor tensor); /* gives it memory that exists, reshaped */

/* A value's tensor, or its gradient, with one row for each random key; and the Draw for those rows. */
Tensor by_draw(const Lowering *l, const Value *value, Tensor tensor);
Draw draw_of(const Lowering *l, const Value *value, uint32_t stream);

/* Gradients */

Tensor gradient_of(const Lowering *l, const Value *value); /* absent if nothing has reached it */
Tensor gradient_room(Lowering *l,
                     const Value *value); /* for an elementwise result: itself if it may be overwritten */
void add_gradient(Lowering *l, const Value *value, Tensor gradient); /* hands the tensor over, reshaped */
void share_gradient(Lowering *l, const Value *value,
                    Tensor gradient); /* the same, for one that others read too */

/*
 * Parameters, as [all but the last axis, the last]. Absent for NULL; a frozen one's gradient is absent too.
 */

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
Tensor alarm_of(const Lowering *l);

#define SAVE(l, node, Type) ((Type *)((l)->saved[(node)->index] = NEW(&(l)->region, Type)))
#define SAVED(l, node, Type) ((Type *)(l)->saved[(node)->index])
