/* The masking and set_mask layers, and how masks pass through the others. */
#include "engine/layers/masking.h"

#include "engine/layers/merge.h"
#include "engine/nodes/masking.h"

static const char *const handing_on[] = {
    "dense",
    "activation",
    "relu",
    "leaky_relu",
    "prelu",
    "elu",
    "dropout",
    "spatial_dropout",
    "rescaling",
    "normalization",
    "batch_norm",
    "layer_norm",
    "lstm",
    "gru",
    "simple_rnn",
    "position_embedding",
    "multi_head_attention",
    "attention",
    "additive_attention",
    "transformer_encoder",
    "time_distributed",
};

static const char *const uniting[] = {"concatenate", "add",     "subtract", "multiply",
                                      "average",     "maximum", "minimum"};

MaskRule mask_rule_of(const char *kind)
{
    for (int i = 0; i < COUNT_OF(handing_on); i++)
        if (text_equal(kind, handing_on[i]))
            return MASK_FIRST;
    for (int i = 0; i < COUNT_OF(uniting); i++)
        if (text_equal(kind, uniting[i]))
            return MASK_UNION;
    return MASK_OWN;
}

Value *add_mask(Builder *b, Value *in, double value)
{
    const float masked = (float)value;
    Value *mask = UNARY(b, mark_node, masked, in, value_with_width(b, in, 1));
    mask->exact = true;
    mask->needs_gradient = false;
    return mask;
}

Value *add_mask_intersection(Builder *b, Value *one, Value *other)
{
    if (!one || !other || one == other)
        return one ? one : other;
    return add_mask(b, add_combination(b, &multiply_node, one, other), 0);
}

static Value *add_mask_union(Builder *b, Value *one, Value *other)
{
    if (!one || !other || one == other)
        return other ? one : NULL;
    return add_mask(b, add_combination(b, &add_node, one, other), 0);
}

static bool check_masks_fit(Builder *b, const Value *out, int64_t first)
{
    for (int64_t i = first; i < b->masks.count; i++) {
        const Value *mask = b->masks.items[i];
        if (mask && (out->shape.rank < 2 || mask->shape.sizes[0] != out->shape.sizes[0] ||
                     mask->timeline != out->timeline))
            return layer_refuse(b, "from",
                                "gives %s, which the mask of its input %" PRId64 " does not fit; "
                                "'set_mask' before it takes a mask away",
                                describe_shape(out->shape, out->timeline).text, i + 1);
    }
    return true;
}

bool settle_mask(Builder *b, const Value *out)
{
    const MaskRule rule = mask_rule_of(b->choice->kind->name);
    if (rule == MASK_OWN)
        return true;
    b->mask = out->shape.rank > 1 ? b->masks.items[0] : NULL;
    if (rule == MASK_FIRST)
        return true;
    TRY(check_masks_fit(b, out, 0));
    for (int64_t i = 1; i < b->masks.count; i++)
        b->mask = add_mask_union(b, b->mask, b->masks.items[i]);
    return true;
}

static Value *add_masked_node(Builder *b, Node *node, Value *in, Value *mask, int timeline)
{
    add_input(b, node, in);
    add_input(b, node, mask);
    return add_output(b, node, new_value(b, in->shape, timeline));
}

Value *add_sifting(Builder *b, Value *in, Value *mask)
{
    if (!mask)
        return in;
    const bool fixed = in->timeline == NO_TIMELINE;
    const int field = fixed ? -1 : b->graph->timelines.items[in->timeline].field;
    const int timeline =
        new_timeline(b, (Timeline){field, in->timeline, fixed ? in->shape.sizes[0] : 0, 1, .mask = mask});
    if (timeline == NO_TIMELINE)
        b->refused = !layer_refuse(
            b, NULL, "goes past the limit of %d different masks and sequence lengths in a model",
            MAX_TIMELINES);
    return add_masked_node(b, append_node(b, &sift_node, NULL, 0), in, mask, timeline);
}

Value *add_unsifting(Builder *b, Value *in, Value *mask, bool holds)
{
    if (!mask)
        return in;
    Node *node = append_node(b, &unsift_node, &(UnsiftNode){holds}, sizeof(UnsiftNode));
    return add_masked_node(b, node, in, mask, mask->timeline);
}

Value *add_flip(Builder *b, Value *in)
{
    return in ? add_unary(b, &flip_node, NULL, 0, in, value_like(b, in), (ParameterList){0}) : NULL;
}

typedef struct {
    LayerCommon common;
    double mask_value;
} Masking;

static const Option masking_options[] = {
    OPTION(Masking, mask_value, NUMBER, "a step is masked if all its features are this", .fallback = "0",
           .min = -3e38, .max = 3e38),
    LAYER_OPTIONS(Masking),
    {0},
};

static Value *build_masking(Builder *b, void *spec, ValueList inputs)
{
    Value *in = inputs.items[0];
    if (in->shape.rank != 2)
        return layer_refuse(b, NULL, "needs [steps, features], but gets %s",
                            describe_shape(in->shape, in->timeline).text);
    b->mask = add_mask(b, in, ((const Masking *)spec)->mask_value);
    return add_combination(b, &multiply_node, in, add_broadcast(b, b->mask, in->shape, in->timeline));
}

const LayerType masking_layer = {
    {"masking", "Zeroes the steps that hold only `mask_value`, and has later layers and the loss skip them.",
     masking_options, sizeof(Masking)},
    build_masking,
};

static Value *build_set_mask(Builder *b, void *spec __attribute__((unused)), ValueList in)
{
    if (!check_masks_fit(b, in.items[0], 1))
        return NULL;
    for (int64_t i = 1; i < in.count; i++)
        b->mask = add_mask_intersection(b, b->mask, b->masks.items[i]);
    return in.items[0];
}

const LayerType set_mask_layer = {
    {"set_mask",
     "Gives its first input the masks of the others: a step stays if all of them keep it. With one input, it "
     "takes the mask away.",
     merge_options, sizeof(LayerCommon)},
    build_set_mask,
    .takes_any_count = true,
    .transparent = true,
};
