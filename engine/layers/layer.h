/* A layer is an option table and one function that adds nodes to the graph. This is that function's API. */
#pragma once

#include "engine/nodes/nodes.h"

typedef struct Builder Builder;
typedef struct Claim Claim;
typedef struct Sharing Sharing;
typedef struct Sources Sources;
typedef LIST(const Parameter *) ParameterList;

/* Every layer's spec starts with this, and its table ends with LAYER_OPTIONS. */
typedef struct {
    const char *name;
    TextList from;
    bool trainable;
    const char *shares; /* an earlier layer, whose parameters this one uses */
    double learning_rate_factor;
} LayerCommon;

extern const Option layer_options[];
#define LAYER_OPTIONS(Struct) INCLUDE_OPTIONS(Struct, common, layer_options)

typedef struct {
    bool use_bias;
    Initializer kernel_initializer;
    double l2;
} Weighted;

extern const Option weighted_options[];
extern const Option search_options[]; /* of a BeamSearch */
extern const char *const activation_names[], *const initializer_names[];

#define ACTIVATION_OPTION(Struct, default_name)                                           \
    OPTION(Struct, activation, WORD, "applied to the output", .fallback = (default_name), \
           .words = activation_names)

typedef struct {
    Kind kind;
    /* Returns the output, or NULL from layer_refuse. It may fill in what the spec leaves open. */
    Value *(*build)(Builder *b, void *spec, ValueList in);
    bool merges;           /* takes two or more inputs instead of one */
    bool takes_any_count;  /* takes one or more */
    bool inner_activation; /* its `activation` option is not applied to its output */
    bool reads_all_inputs; /* as the first layer, unless `from` says otherwise */
    bool takes_field;      /* gets an input as it is stored, not as floats */
    bool takes_tokens;     /* may read the tokens of a text input */
    bool only_trains;      /* outside training it gives its input unchanged, so `quantize` may drop it */
    bool transparent;      /* passes values on, so an activation before it still counts as the output's */
} LayerType;

/* How far the window that made a value moves, down and across. */
typedef struct {
    const Value *out;
    int64_t strides[2];
} Slide;

struct Builder {
    Region *region;
    Graph *graph;
    const Schema *schema;
    const Tree *quantization;
    Error *error;

    Sources *sources;                 /* what `from` can name */
    NodeList *nodes;                  /* where new nodes go: the graph's list, or a body's */
    int depth;                        /* how many layers are around this one */
    bool framed;                      /* one of them is a time_distributed */
    const char *layer;                /* the name of the layer being built */
    const Choice *choice;             /* that layer's kind and options */
    bool trainable;                   /* false if it, or a layer around it, is frozen */
    double rate_factor;               /* its learning_rate_factor, times those of the layers around it */
    const Field *tokens;              /* the text input that it reads, or NULL */
    ValueList masks;                  /* of each of its inputs, or NULL: see masking.h */
    Value *mask;                      /* of its output, if it makes one of its own */
    TextList scopes;                  /* within it: see scope_push */
    const Field *target;              /* the target that it leads to, if that is known */
    Shape output_shape;               /* that the target's loss asks for */
    ActivationKind target_activation; /* the last activation on the way there */
    uint32_t streams;                 /* how many random streams are taken */
    ValueList fields;                 /* the value of each field as stored */
    ValueList converted;              /* pairs: a stored value, and it as floats */
    LIST(Slide) slides;               /* for the shortcuts of blocks */

    LIST(Claim) claims; /* every request for a parameter so far: see sharing.h */
    Sharing *sharing;   /* of the innermost layer that has `shares`, or NULL */
    bool refused;       /* a function that cannot fail has set `error`, so the layer's output is void */
};

/*
 * Fails the build with a message about the current layer, at its option `key` if the config has that.
 * Returns NULL.
 */
Value *layer_refuse(Builder *b, const char *key, const char *format, ...) PRINTF_LIKE(3);
Label describe_shape(Shape shape, int timeline); /* "[steps, 8]" for a sequence */

Value *new_value(Builder *b, Shape shape, int timeline);
Value *value_like(Builder *b, const Value *value);
Value *value_with_width(Builder *b, const Value *value, int64_t width); /* another last axis */
int new_timeline(Builder *b, Timeline timeline); /* reuses an equal one; NO_TIMELINE past the limit */

/* A list for add_weights. NULLs in it, such as an absent bias, are skipped. */
#define WEIGHTS(...) \
    ((ParameterList){(const Parameter *[]){__VA_ARGS__}, COUNT_OF(((const Parameter *[]){__VA_ARGS__}))})

/*
 * A node is added in this order, because an output needs a gradient if any input or weight does. `spec` is
 * copied, and add_weights must be told of every parameter in it.
 */
Node *append_node(Builder *b, const NodeType *type, const void *spec, size_t spec_bytes);
void add_input(Builder *b, Node *node, Value *in);
void add_weights(Builder *b, Node *node, ParameterList weights);
Value *add_output(Builder *b, Node *node, Value *out);

/* All four at once, for a node with one input and one output. WEIGHTED_UNARY ends with its parameters. */
Value *add_unary(Builder *b, const NodeType *type, const void *spec, size_t spec_bytes, Value *in, Value *out,
                 ParameterList weights);
#define UNARY(b, type, spec, in, out) \
    add_unary(b, &(type), &(spec), sizeof(spec), in, out, (ParameterList){0})
#define WEIGHTED_UNARY(b, type, spec, in, out, ...) \
    add_unary(b, &(type), &(spec), sizeof(spec), in, out, WEIGHTS(__VA_ARGS__))

/*
 * Until scope_pop, the paths of new parameters have `name` between the layer's name and their own, as in
 * "encoder/layer_2/backward/kernel". A NULL name adds nothing. Paths are stored in model files, and seed
 * the initial weights.
 */
void scope_push(Builder *b, const char *name);
void scope_pop(Builder *b);

/* Parameters of the current layer. Int8 may replace a kernel, so only product_with or a convolution may read
 * one. A statistic is never trained. Under `shares`, all three return the other layer's. */
Parameter *add_parameter(Builder *b, const char *name, Shape shape, Initializer initializer);
Parameter *add_kernel(Builder *b, const char *name, Shape shape, Initializer initializer, double l2);
Parameter *add_statistic(Builder *b, const char *name, Shape shape, Initializer initializer);

/* Adds l2 times the parameter's sum of squares to the loss, once however many nodes use it. */
void add_penalty(Builder *b, Parameter *parameter, double l2);

/* Small graphs that several layers use. */
Value *add_float_conversion(Builder *b, Value *in);
Value *add_linear(Builder *b, Value *in, const Parameter *kernel, const Parameter *bias,
                  Activation activation);
Value *add_activation(Builder *b, Value *in, Activation activation);
Value *add_embedding(Builder *b, Value *indices, const Parameter *table,
                     bool scale); /* by the root of its width */
Value *add_dropout(Builder *b, Value *in, double rate);
Value *add_row_dropout(Builder *b, Value *in, double rate);
Value *add_combination(Builder *b, const NodeType *type, Value *x, Value *y);
Value *add_concatenation(Builder *b, ValueList parts, int axis);
Value *add_reshape(Builder *b, Value *in, Shape shape);
Value *add_permutation(Builder *b, Value *in, PermuteNode permute);
Value *add_scaling(Builder *b, Value *in, double factor);
Value *add_learned_values(Builder *b, const Parameter *values);            /* the same for each example */
Value *add_learned_factor(Builder *b, Value *in, const Parameter *factor); /* which is broadcast */

/* Repeats `in` to fill `shape`, whose last axes its own must equal unless they are 1. For add_combination
 * only. */
Value *add_broadcast(Builder *b, Value *in, Shape shape, int timeline);

/* A layer's `activation` option in two parts: what its product can apply, and what needs a node after it. */
Activation activation_fused_part(ActivationKind kind);
Activation activation_remaining_part(ActivationKind kind);

/* Builds the layers inside a block or time_distributed on `in`, and returns the last one's output. */
Value *build_nested_layers(Builder *b, ChoiceList layers, Value *in);

/* What `auto` stands for: the last axis that the layer's target, which it must have, needs. */
int64_t target_width(const Builder *b);

/* The tokens that a decoder is to write; NULL after refusing, if the layer cannot be a decoder. */
Value *decoder_target(Builder *b);

/* Returns `cell` with its weights added. */
CellSpec add_cell(Builder *b, CellSpec cell, int64_t inputs, const Weighted *weighted);

/* The scope of one level of a stack of cells, counted from 0: none for the first, then "layer_2" and on. */
const char *stacked_cell_scope(Builder *b, int64_t level);
