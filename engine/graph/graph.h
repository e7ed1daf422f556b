/* A model as a graph of nodes over values, with the batch size and the sequence lengths still open. */
#pragma once

#include "engine/core/dataset.h"

typedef struct Node Node;
typedef struct Value Value;
typedef struct Lowering Lowering;

typedef enum {
    INIT_GLOROT_UNIFORM,
    INIT_GLOROT_NORMAL,
    INIT_HE_UNIFORM,
    INIT_HE_NORMAL,
    INIT_LECUN_UNIFORM,
    INIT_LECUN_NORMAL,
    INIT_ORTHOGONAL,
    INIT_RANDOM_UNIFORM,
    INIT_RANDOM_NORMAL,
    INIT_ZEROS,
    INIT_ONES,
    INIT_FORGET_BIAS, /* an LSTM's: ones in the second quarter */
    INIT_SLOPES,      /* uniform, so that a row has a length of about 2 */
    INIT_SCALED_ROWS, /* likewise, of about 1/2: for embeddings that are scaled up */
} Initializer;

/* One named array of the weight block, in Keras's shape. Any number of nodes may use it. */
typedef struct Parameter {
    const char *layer; /* the one that made it */
    const char *path;  /* "LAYER/NAME", as under /weights in a model file */
    Shape shape;
    ElementType type; /* F32, or I8 once quantized */
    int64_t offset; /* bytes into the weight block; also into the gradient and moment blocks, if trainable */
    int index;
    int uses; /* by nodes; more than 1 if it is shared */
    bool trainable;
    bool moving; /* a statistic that each training step changes */
    Initializer initializer;
    float l2;
    bool spares_weight_decay; /* the optimizer's does not apply to it */
    float l1_decay;           /* see UpdateRule */
    int rate_factor;          /* an index into Graph.rate_factors */

    bool in_product; /* the weights of a product or convolution, which int8 can replace */
    /* Once quantized: see Quantization. */
    const struct Parameter *scales;
    float input_scale;
    int32_t input_zero;
} Parameter;

enum { MAX_TIMELINES = 32, NO_TIMELINE = -1 };

/* One set of sequence lengths: a field's, or those of another timeline after a sliding window. */
typedef struct {
    int field;           /* where the lengths come from; -1 if they are all `add` */
    int parent;          /* NO_TIMELINE for the field's own */
    int64_t add, divide; /* length = max(0, parent's + add) / divide */
    bool framed;         /* a time_distributed layer runs over its real steps */
    bool packed;         /* some value holds its real steps alone; true if it is framed */
    const Value *mask;   /* or NULL. Only the steps that it keeps are real, which a sift node counts */
} Timeline;

/* A recurrent layer's final state, which a decoder can start from. */
typedef struct State {
    Value *hidden, *memory;         /* a GRU has no memory */
    const struct State *directions; /* forward and backward, if it has those two side by side; else NULL */
} State;

typedef LIST(State) StateList;
typedef LIST(Value *) ValueList;
typedef LIST(Node *) NodeList;

struct Value {
    Shape shape;  /* of one example; with a timeline, the first size is the longest */
    int timeline; /* if the first axis varies in length */
    /* Its rows are the real steps of all examples, one after another. Only a decoder's logits leave a layer
     * so. */
    bool packed;
    ElementType type; /* F32 stands for any float; a field's value has the field's type */
    int index;
    const Node *producer;
    const Node *only_reader; /* if one node alone needs it, once; so NULL for an output */
    const Field *field;      /* set while it is a field as stored, before any conversion */
    bool used;               /* an output depends on it */
    bool exact;              /* F32 whatever the precision */
    bool needs_gradient;     /* it depends on a trainable parameter */
    StateList states;        /* of the recurrent layer that this sequence came through */
};

/* Nodes that run on each real step of a sequence, taking `frame` to `result`. */
typedef struct {
    NodeList nodes;
    Value *frame, *result;
    int timeline; /* the input's, or a constant one */
} Body;

/* How a decoder looks for the best sentence. */
typedef struct {
    int64_t beam_width, max_length;
    double length_penalty;
} BeamSearch;

enum { MAX_SEARCH_LENGTH = 1024 };

/* The weights of out = activation(in * kernel + bias), with the outputs along the kernel's last axis. */
typedef struct {
    const Parameter *kernel, *bias; /* the bias may be NULL */
} Affine;

/* A value's first count * units columns, of which each `units` stand for one column of a table. */
typedef struct {
    int64_t count, units;
} Vectors;

/*
 * What a node does, for the code that reads a graph without knowing its node types: losses, warnings, int8,
 * import and export. "Input" means the first one. The first three must be set where they hold. The rest only
 * allow a shortcut or a warning, so leaving one out is safe.
 */
typedef struct {
    bool mixes_steps;    /* a step of its output depends on other steps, so it must leave out the padding */
    bool mixes_examples; /* in training, an example's output depends on the rest of the batch */
    const Body *body;    /* the nodes nested in it */

    Affine affine;                 /* if that is all it computes, so that batch norm can fold into it */
    const Parameter *input_kernel; /* multiplies the input, which int8 rounds; by default affine.kernel */
    Activation activation;         /* the last thing that it does to its output */
    bool only_activates;           /* and the only thing, so that a loss can read the logits before it */

    /* Each of these three implies the next. */
    bool only_moves_values; /* outside training, its output is its input rearranged */
    bool picks_values;      /* each output value is one of the input's, so rounding may come first */
    bool keeps_range;       /* no output lies outside the range of the inputs */

    bool cheap_to_repeat;     /* it takes one pass over its input, which its own gradient keeps in any case */
    bool keeps_indices;       /* whole numbers stay as they are and in order, so an embedding may follow */
    bool moves_pixels;        /* it flips or shifts an image at random */
    bool ignores_order;       /* it mixes steps, but would give the same were they shuffled */
    int64_t positions;        /* it mixes none, but tells this many steps apart */
    bool writes_tokens;       /* its output is the logits of a text target */
    const BeamSearch *search; /* if it writes them a token at a time, with its `step` rule */
    const Parameter *logits_bias; /* of such a decoder, or NULL */
    const Axis *window;           /* that it slides along the first axis */
    Vectors vectors;              /* that its output starts with */
    const Stretch *down, *across; /* if all that it does is to pad, crop or resize an image */
} NodeTraits;

/* The rules of one kind of node. engine/nodes/ has a file for each family; docs/extending.md adds one. */
typedef struct {
    const char *name;
    void (*forward)(Lowering *lowering, const Node *node);
    /* Called only if an output has a gradient. If it is NULL, no trained layer may precede the node. */
    void (*backward)(Lowering *lowering, const Node *node);
    NodeTraits (*describe)(const Node *node); /* NULL if no trait holds */
    /*
     * Or NULL. Sets the node's statistics in a new weight block, from some training rows of the field that
     * its input comes from.
     */
    bool (*adapt)(const Node *node, Tensor sample, void *weights, Error *error);
    void (*step)(Lowering *lowering, const Node *node); /* a decoder's: one step of beam search */
    /* If it `moves_pixels`: moves an F32 [pixels, 1] as it does its input, without blending; outside is 0. */
    void (*move_mask)(Lowering *lowering, const Node *node, Tensor in, Tensor out);
} NodeType;

struct Node {
    const NodeType *type;
    const char *layer;
    int index;
    ValueList inputs, outputs;
    bool has_trainable_weights;
    void *spec; /* the struct that is declared beside its type */
};

enum { NO_LAYER = -1 };

/* A layer as the user sees it in a summary. */
typedef struct {
    const char *name;
    const Choice *choice;
    TextList from;
    Value *output;
    Value *mask;        /* of its output, or NULL: see engine/layers/masking.h */
    int64_t parameters; /* its own, not those of layers nested in it */
    int depth;          /* how many blocks and time_distributed layers are around it */
    bool trainable;
    IntegerList sources; /* the layer that each name in `from` means; NO_LAYER for the input of the model or
                            of a layer around it */
    const char *owner;   /* the layer that made the weights which it shares, or NULL */
    int64_t first_claim, end_claim; /* its stretch of Builder.claims, nested layers' included */
} Layer;

typedef struct {
    NodeList nodes; /* in running order; a time_distributed node holds its own */
    LIST(Parameter *) parameters;
    LIST(Layer) layers;
    LIST(Timeline) timelines;
    int field_timelines[MAX_FIELDS];
    int64_t index_limits[MAX_FIELDS]; /* for an input of unknown range that feeds an embedding: its size */
    ChoiceList choices;               /* the layers as given, with names and sizes filled in */
    int node_count, value_count;      /* nested ones too */

    /* The weight block holds the trainable parameters, in the order of the layers, and then the rest. */
    int64_t trainable_bytes, weight_bytes;
    LIST(float) rate_factors; /* the distinct learning_rate_factors of the parameters */

    const Node *decoder; /* or NULL; there is at most one */
    bool mixes_examples; /* some node does, so splitting a batch changes the result */
    bool mixes_frames;   /* the same inside time_distributed */
} Graph;

/* What the node's type says of it, with the traits that follow from others filled in. */
NodeTraits node_traits(const Node *node);

bool node_is_used(const Node *node); /* whether an output of the model depends on it */

/* The activation that a node of its own applied to give this value; else linear. */
Activation value_closing_activation(const Value *value);

/* Marks a value as an output, and all that it depends on as used. */
void graph_mark_used(Value *value);

const BeamSearch *graph_search(const Graph *graph); /* of its decoder */

/* Both return NULL if there is none. Two builds of a model have only these names in common. */
const Layer *graph_find_layer(const Graph *graph, const char *name);
Parameter *graph_find_parameter(const Graph *graph, const char *path);

static inline int64_t parameter_bytes(const Parameter *parameter)
{
    return size_product(shape_count(parameter->shape), element_bytes(parameter->type));
}

static inline int64_t timeline_length(const Timeline *timeline, int64_t parent_length)
{
    return max64(0, parent_length + timeline->add) / timeline->divide;
}
