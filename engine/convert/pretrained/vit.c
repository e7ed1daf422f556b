/* Vision transformers as Transformers saves them: ViT and DINOv2. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/convert/pretrained/family.h"

enum { TAPS = 4 };

typedef struct {
    TransformerConfig stack;
    int64_t channels, side, patch;
    double mlp_ratio; /* DINOv2's, in place of an inner width */
} Vit;

static const Option options[] = {
    INCLUDE_OPTIONS(Vit, stack, transformer_config_options),
    NAMED_OPTION("num_channels", Vit, channels, INTEGER, "", .fallback = "3", WIDTH),
    NAMED_OPTION("image_size", Vit, side, INTEGER, "", .fallback = "224", .min = 1, .max = 1 << 13),
    NAMED_OPTION("patch_size", Vit, patch, INTEGER, "", .required = true, .min = 1, .max = 1 << 13),
    OPTION(Vit, mlp_ratio, NUMBER, "", .fallback = "4", POSITIVE, .max = 64),
    {0},
};

typedef struct {
    int64_t places[TAPS];
    double weights[TAPS];
} Taps;

/* As PyTorch's bicubic interpolation with align_corners=False: Keys's kernel, and edges that repeat. */
static Taps bicubic_taps(int64_t out, int64_t outputs, int64_t inputs)
{
    const double a = -0.75, centre = ((double)out + 0.5) * (double)inputs / (double)outputs - 0.5;
    Taps taps;
    for (int i = 0; i < TAPS; i++) {
        const double place = floor(centre) - 1 + i, x = fabs(place - centre);
        taps.places[i] = min64(max64((int64_t)place, 0), inputs - 1);
        taps.weights[i] = x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
    }
    return taps;
}

/* From [side, side, width] to `grid`, which is [rows, columns, width]. */
static void interpolate(const float *in, int64_t side, Shape grid, float *out)
{
    const int64_t rows = grid.sizes[0], columns = grid.sizes[1], width = grid.sizes[2];
    memset(out, 0, (size_t)shape_count(grid) * sizeof *out);
    for (int64_t place = 0; place < rows * columns; place++, out += width) {
        const Taps down = bicubic_taps(place / columns, rows, side);
        const Taps across = bicubic_taps(place % columns, columns, side);
        for (int tap = 0; tap < TAPS * TAPS; tap++) {
            const float *vector = in + (down.places[tap / TAPS] * side + across.places[tap % TAPS]) * width;
            const float weight = (float)(down.weights[tap / TAPS] * across.weights[tap % TAPS]);
            for (int64_t i = 0; i < width; i++)
                out[i] += weight * vector[i];
        }
    }
}

/* The class token is a step of zeros, so that its vector can be part of the first position's. */
static bool read_positions(Loading *loading, const TensorUse *use, const Parameter *parameter, float *out,
                           Error *error)
{
    const int64_t width = shape_last(parameter->shape);
    const StoredTensor *token = loading_find(loading, "embeddings.cls_token", SHAPE(width), error);
    const StoredTensor *positions =
        token ? loading_find(loading, use->tensor, SHAPE(AUTO, width), error) : NULL;
    TRY(positions);
    const int64_t patches = shape_count(positions->shape) / width - 1, side = llround(sqrt((double)patches));
    if (side < 1 || side * side != patches)
        return fail(error, STATUS_DATA, "%s: '%s' is not for a square of patches", positions->path,
                    use->tensor);
    if (!out)
        return true;
    TRY(safetensors_read(token, out, error));
    float *vectors = loading_read(positions, error);
    TRY(vectors);
    for (int64_t i = 0; i < width; i++)
        out[i] += vectors[i];
    const char *convolution = region_format(&loading->region, "%s.patches", loading->backbone->layer);
    interpolate(vectors + width, side, graph_find_layer(loading->graph, convolution)->output->shape,
                out + width);
    free(vectors);
    return true;
}

static bool add_network(Backbone *b, Vit *vit, const TransformerNames *names, Error *error)
{
    TRY(backbone_require(b, "qkv_bias", "true", error));
    b->channels = vit->channels;
    b->class_token = vit->stack.normalize_first = true;
    network_add(b, "patches", "conv2d", NULL,
                "filters: %" PRId64 ", kernel_size: %" PRId64 ", strides: %" PRId64, vit->stack.width,
                vit->patch, vit->patch);
    network_take_module(b, "", "embeddings.patch_embeddings.projection", false);
    network_add(b, "sequence", "reshape", NULL, "target_shape: [-1, %" PRId64 "]", vit->stack.width);
    network_add(b, "class_token", "zero_padding1d", NULL, "padding: [1, 0]");
    network_add(b, "positions", "position_embedding", NULL, "kind: learned");
    network_take(b, "embeddings", "embeddings.position_embeddings")->read = read_positions;
    TRY(network_add_transformer(b, &vit->stack, names, error));
    network_take_module(b, "norm/", "layernorm", true);
    return true;
}

#define ATTENTION_NAMES                                                                      \
    "encoder.layer", .query = "attention.attention.query", .key = "attention.attention.key", \
                     .value = "attention.attention.value", .attention_output = "attention.output.dense"

bool vit_describe(Backbone *b, Error *error)
{
    static const TransformerNames names = {
        ATTENTION_NAMES,
        .attention_norm = "layernorm_before",
        .intermediate = "intermediate.dense",
        .output = "output.dense",
        .feed_forward_norm = "layernorm_after",
    };
    Vit vit = {0};
    b->prefix = "vit.";
    TRY(backbone_read_options(b, options, b->config, &vit, error));
    TRY(add_network(b, &vit, &names, error));
    return encoder_from_image_processor(b, (UsualImages){vit.side}, error);
}

bool dinov2_describe(Backbone *b, Error *error)
{
    static const TransformerNames names = {
        ATTENTION_NAMES,
        .attention_norm = "norm1",
        .attention_scale = "layer_scale1.lambda1",
        .intermediate = "mlp.fc1",
        .output = "mlp.fc2",
        .feed_forward_norm = "norm2",
        .feed_forward_scale = "layer_scale2.lambda1",
    };
    Vit vit = {0};
    b->prefix = "dinov2.";
    TRY(backbone_require(b, "use_swiglu_ffn", "false", error));
    TRY(backbone_read_options(b, options, b->config, &vit, error));
    vit.stack.inner_width = (int64_t)((double)vit.stack.width * vit.mlp_ratio);
    if (!tree_get(b->config, "layer_norm_eps"))
        vit.stack.epsilon = 1e-6;
    TRY(add_network(b, &vit, &names, error));
    return encoder_from_image_processor(b, (UsualImages){vit.side, .imagenet_statistics = true}, error);
}
