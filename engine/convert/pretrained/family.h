/* What a family of checkpoints is written with. A new one is a file here and a row in backbone.c. */
#pragma once

#include "engine/convert/pretrained/backbone.h"
#include "engine/store/safetensors.h"

bool timm_resnet_describe(Backbone *b, Error *error);
bool resnet_describe(Backbone *b, Error *error);
bool vit_describe(Backbone *b, Error *error);
bool dinov2_describe(Backbone *b, Error *error);
bool bert_describe(Backbone *b, Error *error);
bool distilbert_describe(Backbone *b, Error *error);

/* backbone.c: reading the description. */

enum { MAX_WIDTH = 1 << 20 };
#define WIDTH .min = 1, .max = MAX_WIDTH /* NOLINT: an initializer takes no parentheses */
#define LEVELS .min = 1, .max = 64       /* NOLINT */

/* Each leaves NULL for a file that the checkpoint lacks. */
bool backbone_find_file(Backbone *b, const char *name, const char **path, Error *error);
bool backbone_read_json(Backbone *b, const char *name, const Tree **tree, Error *error);
const Tree *checkpoint_parse_json(Region *region, const char *path, Error *error);

/* Reads the keys that the table lists, and passes over the rest. */
bool backbone_read_options(Backbone *b, const Option *options, const Tree *map, void *spec, Error *error);

/* Refuses a config in which this key is set to anything else. */
bool backbone_require(const Backbone *b, const char *key, const char *value, Error *error);

/* network.c: listing the layers. */

/*
 * Appends the layer BACKBONE.NAME, and returns that name. `from` is another such name, or NULL for the layer
 * before. The options are in YAML, without braces.
 */
const char *network_add(Backbone *b, const char *name, const char *kind, const char *from, const char *format,
                        ...) PRINTF_LIKE(5);
const char *network_add_sum(Backbone *b, const char *name, const char *first, const char *second);

/* Both are about the last layer. A module has a weight and a bias, which become a kernel's or a norm's. */
TensorUse *network_take(Backbone *b, const char *parameter, const char *tensor);
void network_take_module(Backbone *b, const char *scope, const char *module, bool is_norm);

typedef struct {
    int64_t width, layers, heads, inner_width;
    int activation; /* of transformer_activations */
    double dropout, epsilon;
    bool normalize_first;
} TransformerConfig;

extern const char *const transformer_activations[];
extern const Option transformer_config_options[]; /* the keys that BERT, ViT and DINOv2 share */

/* The modules of one level of a transformer, after "LEVELS.N.". */
typedef struct {
    const char *levels;
    const char *query, *key, *value, *attention_output, *attention_norm;
    const char *intermediate, *output, *feed_forward_norm;
    const char *attention_scale, *feed_forward_scale; /* tensors, or NULL */
} TransformerNames;

/* Dropout, as the embeddings have it, and then the stack. */
bool network_add_transformer(Backbone *b, const TransformerConfig *config, const TransformerNames *names,
                             Error *error);

/* encoders.c: each sets the backbone's encoder. */

/* What a family's images are like where its checkpoint does not say. */
typedef struct {
    int64_t side;
    bool imagenet_statistics; /* else 0.5 for each mean and deviation */
} UsualImages;

bool encoder_from_timm(Backbone *b, Error *error);
bool encoder_from_image_processor(Backbone *b, UsualImages usual, Error *error);
bool encoder_from_tokenizer(Backbone *b, int64_t positions, Error *error);

/* weights.c: for a TensorUse's own `read`. */

struct Loading {
    const Backbone *backbone;
    const Graph *graph;
    Region region;
    Safetensors set;
    bool *used; /* by tensor */
};

/* Finds it under any name that a checkpoint may give it. Its shape must be this one, but for leading 1s; AUTO
 * stands for any size. */
const StoredTensor *loading_find(Loading *loading, const char *name, Shape shape, Error *error);

/* Its values, to free. */
float *loading_read(const StoredTensor *tensor, Error *error);
