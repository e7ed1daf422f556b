/* Keras's description of a model, on its way to a `model` section of ours. */
#pragma once

#include "engine/convert/keras/file.h"
#include "engine/graph/weight_source.h"
#include "engine/model/model.h"

enum { OPEN_SIZE = 0 }; /* Keras's None */

#define RECURRENT_CLASSES "LSTM GRU SimpleRNN " CUDNN_CLASSES
#define CUDNN_CLASSES "CuDNNLSTM CuDNNGRU"

/* A tensor's mask, and a mask at whose masked steps Keras's versions or backends disagree. Each is a key that
 * equal masks share, or NULL. */
typedef struct {
    const char *key, *unsettled;
    bool erased; /* by a layer that read the tensor, so that later ones do not see it */
} TensorMask;

/* Where one of our layers came from. */
typedef struct {
    const char *name;
    const char *class_name;
    const Tree *entry;
    const char *folder; /* of its weights in a .keras file */
    const char *group;  /* of its weights in an .h5 file: the name of the outermost layer around it */
    const char *place;  /* sorts it among the layers of that group */
    bool frozen;        /* which puts them later in that group */
    int64_t axis;       /* the axis that it works along, which must be the last; -1 always is */
    TensorMask mask;    /* of its output */
} Origin;

typedef struct {
    const char *name;
    Shape shape;
} KerasInput;

/* One reason that the model cannot be imported. */
typedef struct {
    const char *subject; /* layer 'NAME' */
    const char *reason;  /* (CLASS) and what is wrong */
    int64_t others;      /* further layers with the same reason */
    const char *latest;  /* the subject that was counted last */
} Obstacle;

typedef struct {
    Region *region;
    const KerasFile *file;
    Reporter *reporter;
    Error *error;

    Tree *layers;
    LIST(Origin) origins;
    LIST(KerasInput) inputs;
    TextList outputs; /* layers of ours */
    Tree *names;      /* those that are taken; null while one is only kept for an outermost layer */
    Tree *mask_keys;  /* how a mask is computed -> its key */
    int64_t calls;
    LIST(Obstacle) obstacles;
    bool mixed_precision;
} KerasModel;

/* One call of a Keras layer, or of a model within the model. */
typedef struct {
    KerasModel *model;
    const Tree *entry; /* its class_name and config */
    Origin origin;
    TextList from;
    bool causal;    /* use_causal_mask */
    bool infers;    /* training=False */
    TextList masks; /* those that it is given by name, by input; NULL for none */
    Tree *layers;   /* where ours go: the model's list, or a time_distributed layer's */
    int depth;      /* how many models and wrappers lie around it */
} Call;

/* topology.c */

/* Fills in the members of `model` from `layers` on. It goes on past an obstacle, to find the others. */
bool keras_translate_model(KerasModel *model);

/* Adds the layers for a call, and gives the names of its results. */
bool keras_translate_call(Call call, TextList *results);

/* A call of the layer `entry` within `outer`, with its weights in the subfolder `folder`. */
Call call_within(const Call *outer, const Tree *entry, const char *folder);

/* layers.c */

bool keras_translate_layer(const Call *call, TextList *results);

/* draft.c */

const Origin *keras_find_origin(const KerasModel *model,
                                const char *layer); /* one of ours; NULL for an input */

/* masks.c */

/* Whether the call computes a mask, as Keras 3 writes out in a functional model. It then gives its result. */
bool keras_translate_mask_operation(const Call *call, TextList *results);

bool keras_apply_given_masks(Call *call); /* makes `from` name tensors that have the call's `masks` */
void keras_warn_of_masks(const KerasModel *model); /* if Keras leaves some steps of an output open */

/* recurrent.c */

/* Drops the states that neither a layer nor `results` names. */
void keras_drop_unread_states(Tree *layers, TextList results);

/* operators.c */

/* If `node` is a call of an operator, gives `call` the entry of a layer and returns its tensors. Else NULL.
 */
const Tree *keras_rewrite_operator(Call *call, const Tree *node);

/* entry.c */

const char *entry_class(const Tree *entry); /* "" if there is none */
const char *entry_name(const Tree *entry);

bool entry_is_custom(const Tree *entry);
Tree *entry_new(const Call *call, const char *class_name,
                const char *name); /* one that stands in for `call`'s */

/* A value without Keras's wrapping of tuples and arrays. */
const Tree *entry_unwrap(const Tree *value);
const Tree *entry_option(const Tree *entry, const char *key); /* of its config, unwrapped; or NULL */

double number_of(const Tree *value); /* 0 for NULL, and NaN for what is no number */

bool word_is_among(const char *word, const char *words); /* which are separated by spaces */

bool call_refuse_option(const Call *call, const char *key, const Tree *value, const char *advice);

/* Warns that a part of the layer, which matters only in training, is not taken over. */
void call_warn_left_out(const Call *call, const char *part);

/* Refuses a class that is not Keras's own, or one that computes in another type than float32. */
bool call_check_plain(const Call *call);

/* Refuses the options that are set and neither in `known` (separated by spaces) nor harmless. */
bool call_check_options(const Call *call, const char *known);

/* obstacles.c */

/* Notes the obstacle "layer 'NAME' (CLASS) " and the message. */
void call_refuse(const Call *call, const char *format, ...) PRINTF_LIKE(2);
#define refuse_call(...) (call_refuse(__VA_ARGS__), false)

/* Fails if any were noted, with one error that lists them. */
bool keras_check_obstacles(const KerasModel *model);

/* folders.c */

/* The subfolder with the weights of each of `entries`, which are the layers of the model in `outer`. */
TextList keras_layer_folders(const KerasFile *file, const char *outer, const Tree *entries);

/* The HDF5 group of a .keras file that lists the weights of a layer, or of its part such as "cell/". */
const char *keras_zipped_list(const KerasFile *file, const char *folder, const char *part);

/* weights.c */

/* The file's weights, matched to a graph of the translated layers. NULL if they do not match. */
WeightSource *keras_weight_source(const KerasModel *model, const Graph *graph);

/* objectives.c */

/* `loss`, `loss_weights` and `metrics` for the targets of the schema. `loss` overrides the file's. */
Tree *keras_translate_objectives(const KerasModel *model, const Schema *schema, const Layer *const *outputs,
                                 const Tree *loss);
