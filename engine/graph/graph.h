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
} Initializer;

/* One named array of the weight block, in Keras's shape. Any number of nodes may use it. */
typedef struct Parameter {
    const char *layer; /* the one that made it */
    const char *path;  /* "LAYER/NAME", as under /weights in a model file */
    Shape shape;
    ElementType type; /* F32, or I8 once quantized */
    int64_t offset;   /* bytes into the weight block; a trainable one's gradient and moments lie likewise */
    int index;
    int uses; /* by nodes; more than 1 if it is shared */
    bool trainable;
    Initializer initializer;
    float l2;

    bool in_product; /* the weights of a product or convolution, which int8 can replace */
    /* Once quantized: see Quantization. */
    const struct Parameter *scales;
    float input_scale;
    int32_t input_zero;
} Parameter;

enum { MAX_TIMELINES = 32, NO_TIMELINE = -1 };

/* One set of sequence lengths: a field's, or what a sliding window leaves of another timeline's. */
typedef struct {
    int field;           /* where the lengths come from; -1 if they are all `add` */
    int parent;          /* NO_TIMELINE for the field's own */
    int64_t add, divide; /* length = max(0, parent's + add) / divide */
    bool framed;         /* a time_distributed layer runs over its real steps */
} Timeline;

/* What a recurrent layer ended with, for a decoder to start from. */
typedef struct {
    Value *hidden, *memory; /* a GRU has no memory */
} State;

typedef LIST(State) StateList;
typedef LIST(Value *) ValueList;
typedef LIST(Node *) NodeList;

struct Value {
    Shape shape;      /* of one example; with a timeline, the first size is the longest */
    int timeline;     /* if the first axis varies in length */
    ElementType type; /* F32 stands for any float; a field's value has the field's type */
    int index;
    const Node *producer;
    const Field *field;  /* set while it is a field as stored, before any conversion */
    bool used;           /* an output depends on it */
    bool exact;          /* F32 whatever the precision */
    bool needs_gradient; /* a trainable parameter lies before it */
    StateList states;    /* of the recurrent layer that this sequence came through */
};

/* The rules of one kind of node: how to emit its ops. engine/ops has a file for each family. */
typedef struct {
    const char *name;
    void (*forward)(Lowering *lowering, const Node *node);
    void (*backward)(Lowering *lowering, const Node *node); /* called only if an output has a gradient */
} NodeType;

struct Node {
    const NodeType *type;
    const char *layer;
    int index;
    ValueList inputs, outputs;
    bool has_trainable_weights;
    void *spec; /* the struct that engine/nodes/nodes.h gives for the type */
};

/* A layer as the user sees it in a summary. */
typedef struct {
    const char *name;
    const Choice *choice;
    TextList from;
    Value *output;
    int64_t parameters; /* its own, not those of layers nested in it */
    int depth;          /* 1 inside time_distributed */
    bool trainable;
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

    const Node *decoder; /* or NULL; there is at most one */
    bool mixes_examples; /* a training batch norm: splitting a batch changes the result */
    bool mixes_frames;   /* the same inside time_distributed */
} Graph;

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
