/* ResNets, as timm and as Transformers save them. */
#include "engine/convert/pretrained/family.h"

enum { MAX_STAGES = 8, MAX_DEPTH = 100, EXPANSION = 4 };

typedef struct {
    bool from_timm;
    int64_t channels, stem;
    IntegerList depths, widths; /* by stage. timm's widths are before a bottleneck's expansion */
    int bottleneck;
    int64_t groups, base_width;          /* of ResNeXt and wide ResNets */
    bool strides_at_once, strides_first; /* in the first stage; in a bottleneck's first convolution */
} ResNet;

/* A convolution and its batch norm. */
typedef struct {
    int64_t filters, size, stride, groups;
    const char *name, *convolution, *norm; /* ours, and the checkpoint's two modules */
} Unit;

static const char *add_unit(Backbone *b, Unit unit, const char *from)
{
    Region *region = b->region;
    /* With a stride, 'same' would pad one side more than the other, and PyTorch does not. */
    const bool pads = unit.size > 1 && unit.stride > 1;
    if (pads)
        from = network_add(b, region_format(region, "%s.padding", unit.name), "zero_padding2d", from,
                           "padding: %" PRId64, unit.size / 2);
    network_add(b, region_format(region, "%s.conv", unit.name), "conv2d", from,
                "filters: %" PRId64 ", kernel_size: %" PRId64 ", strides: %" PRId64 ", groups: %" PRId64
                ", padding: %s, use_bias: false",
                unit.filters, unit.size, unit.stride, unit.groups, unit.stride > 1 ? "valid" : "same");
    network_take(b, "kernel", region_format(region, "%s.weight", unit.convolution));
    /* PyTorch's momentum of 0.1 is the share that a step replaces. */
    const char *norm = network_add(b, region_format(region, "%s.norm", unit.name), "batch_norm", NULL,
                                   "momentum: 0.9, epsilon: 1e-5");
    network_take_module(b, "", unit.norm, true);
    network_take(b, "moving_mean", region_format(region, "%s.running_mean", unit.norm));
    network_take(b, "moving_variance", region_format(region, "%s.running_var", unit.norm));
    return norm;
}

static const char *add_relu(Backbone *b, const char *name, const char *ending)
{
    return network_add(b, region_format(b->region, "%s%s", name, ending), "activation", NULL,
                       "activation: relu");
}

/* Names unit 1, 2 or 3 of a block, or its shortcut for 0. Stages and blocks count from 0. */
static Unit named(Region *region, const ResNet *net, int stage, int block, int number, Unit unit)
{
    const char *ours = region_format(region, "stage%d.block%d", stage + 1, block + 1);
    unit.name =
        number ? region_format(region, "%s.%d", ours, number) : region_format(region, "%s.shortcut", ours);
    if (net->from_timm) {
        const char *theirs = region_format(region, "layer%d.%d", stage + 1, block);
        unit.convolution = region_format(region, "%s.%s%d", theirs, number ? "conv" : "downsample.", number);
        unit.norm =
            region_format(region, "%s.%s%d", theirs, number ? "bn" : "downsample.", number ? number : 1);
        return unit;
    }
    const char *theirs = region_format(region, "encoder.stages.%d.layers.%d.%s", stage, block,
                                       number ? region_format(region, "layer.%d", number - 1) : "shortcut");
    unit.convolution = region_format(region, "%s.convolution", theirs);
    unit.norm = region_format(region, "%s.normalization", theirs);
    return unit;
}

static int64_t stage_width(const ResNet *net, int stage)
{
    return stage < 0 ? net->stem
                     : net->widths.items[stage] * (net->from_timm && net->bottleneck ? EXPANSION : 1);
}

static const char *add_block(Backbone *b, const ResNet *net, int stage, int block, const char *in)
{
    const int64_t width = stage_width(net, stage),
                  inner = width / EXPANSION * net->base_width / 64 * net->groups;
    const int64_t stride = block == 0 && (stage > 0 || net->strides_at_once) ? 2 : 1;
    const Unit basic[] = {{width, 3, stride, 1}, {width, 3, 1, 1}};
    const Unit bottleneck[] = {{inner, 1, net->strides_first ? stride : 1, 1},
                               {inner, 3, net->strides_first ? 1 : stride, net->groups},
                               {width, 1, 1, 1}};
    const int count = (int)(net->bottleneck ? COUNT_OF(bottleneck) : COUNT_OF(basic));
    const char *out = in;
    for (int i = 0; i < count; i++) {
        const Unit unit =
            named(b->region, net, stage, block, i + 1, net->bottleneck ? bottleneck[i] : basic[i]);
        out = add_unit(b, unit, NULL);
        if (i < count - 1)
            add_relu(b, unit.name, ".relu");
    }
    if (stride > 1 || (block == 0 && width != stage_width(net, stage - 1)))
        in = add_unit(b, named(b->region, net, stage, block, 0, (Unit){width, 1, stride, 1}), in);
    const char *name = region_format(b->region, "stage%d.block%d", stage + 1, block + 1);
    network_add_sum(b, region_format(b->region, "%s.sum", name), out, in);
    return add_relu(b, name, "");
}

static bool add_network(Backbone *b, const ResNet *net, const char *stem_convolution, const char *stem_norm,
                        Error *error)
{
    if (net->depths.count != net->widths.count || net->depths.count < 1 || net->depths.count > MAX_STAGES)
        return fail(error, STATUS_DATA, "its config.json must give a depth and a width for 1 to %d stages",
                    MAX_STAGES);
    b->channels = net->channels;
    add_unit(b, (Unit){net->stem, 7, 2, 1, "stem", stem_convolution, stem_norm}, NULL);
    add_relu(b, "stem", ".relu");
    network_add(b, "stem.border", "zero_padding2d", NULL, "padding: 1"); /* after a relu, 0 never wins */
    const char *last = network_add(b, "stem", "max_pool2d", NULL, "pool_size: 3, strides: 2");
    for (int stage = 0; stage < net->depths.count; stage++)
        for (int block = 0; block < net->depths.items[stage]; block++)
            last = add_block(b, net, stage, block, last);
    return true;
}

bool resnet_describe(Backbone *b, Error *error)
{
    static const char *const block_types[] = {"basic", "bottleneck", NULL};
    static const Option options[] = {
        NAMED_OPTION("num_channels", ResNet, channels, INTEGER, "", .fallback = "3", WIDTH),
        NAMED_OPTION("embedding_size", ResNet, stem, INTEGER, "", .fallback = "64", WIDTH),
        NAMED_OPTION("hidden_sizes", ResNet, widths, INTEGERS, "", .required = true, WIDTH),
        OPTION(ResNet, depths, INTEGERS, "", .required = true, .min = 1, .max = MAX_DEPTH),
        NAMED_OPTION("layer_type", ResNet, bottleneck, WORD, "", .fallback = "bottleneck",
                     .words = block_types),
        NAMED_OPTION("downsample_in_first_stage", ResNet, strides_at_once, FLAG, ""),
        NAMED_OPTION("downsample_in_bottleneck", ResNet, strides_first, FLAG, ""),
        {0},
    };
    ResNet net = {.groups = 1, .base_width = 64};
    b->prefix = "resnet.";
    b->body = "encoder.";
    TRY(backbone_require(b, "hidden_act", "relu", error));
    TRY(backbone_read_options(b, options, b->config, &net, error));
    TRY(add_network(b, &net, "embedder.embedder.convolution", "embedder.embedder.normalization", error));
    return encoder_from_image_processor(b, (UsualImages){224, .imagenet_statistics = true}, error);
}

/* timm's config gives only a name. Those with other stems, shortcuts or attention are not here. */
static const struct {
    const char *name;
    int64_t depths[4];
    bool bottleneck;
    int64_t groups, base_width;
} timm_resnets[] = {
    {"resnet18", {2, 2, 2, 2}, false, 1, 64},         {"resnet34", {3, 4, 6, 3}, false, 1, 64},
    {"resnet26", {2, 2, 2, 2}, true, 1, 64},          {"resnet50", {3, 4, 6, 3}, true, 1, 64},
    {"resnet101", {3, 4, 23, 3}, true, 1, 64},        {"resnet152", {3, 8, 36, 3}, true, 1, 64},
    {"wide_resnet50_2", {3, 4, 6, 3}, true, 1, 128},  {"wide_resnet101_2", {3, 4, 23, 3}, true, 1, 128},
    {"resnext50_32x4d", {3, 4, 6, 3}, true, 32, 4},   {"resnext101_32x4d", {3, 4, 23, 3}, true, 32, 4},
    {"resnext101_32x8d", {3, 4, 23, 3}, true, 32, 8}, {"resnext101_64x4d", {3, 4, 23, 3}, true, 64, 4},
};

static bool find_timm_resnet(Backbone *b, ResNet *net, Error *error)
{
    static const int64_t widths[] = {64, 128, 256, 512};
    const char *name = tree_text(tree_get(b->config, "architecture"));
    for (int64_t i = 0; i < COUNT_OF(timm_resnets); i++) {
        if (!text_equal(timm_resnets[i].name, name))
            continue;
        *net = (ResNet){true,
                        .channels = 3,
                        .stem = 64,
                        .depths = {region_copy(b->region, timm_resnets[i].depths, sizeof widths), 4},
                        .widths = {region_copy(b->region, widths, sizeof widths), 4},
                        .bottleneck = timm_resnets[i].bottleneck,
                        .groups = timm_resnets[i].groups,
                        .base_width = timm_resnets[i].base_width};
        return true;
    }
    error_set(error, STATUS_USAGE, "its architecture '%.100s' is not supported; of timm's, those that are",
              name ? name : "");
    for (int64_t i = 0; i < COUNT_OF(timm_resnets); i++)
        error_append(error, "%s %s", i ? "," : ":", timm_resnets[i].name);
    return false;
}

static bool apply_model_args(Backbone *b, ResNet *net, Error *error)
{
    static const Option options[] = {
        NAMED_OPTION("in_chans", ResNet, channels, INTEGER, "", WIDTH),
        NAMED_OPTION("channels", ResNet, widths, INTEGERS, "", WIDTH),
        NAMED_OPTION("layers", ResNet, depths, INTEGERS, "", .min = 1, .max = MAX_DEPTH),
        NAMED_OPTION("cardinality", ResNet, groups, INTEGER, "", .min = 1, .max = 1024),
        OPTION(ResNet, base_width, INTEGER, "", .min = 1, .max = 1024),
        {0},
    };
    const Tree *arguments = tree_get(b->config, "model_args");
    for (int64_t i = 0; tree_is(arguments, TREE_MAP) && i < tree_count(arguments); i++) {
        const char *key = tree_item(arguments, i)->key;
        const bool is_about_head = text_equal(key, "num_classes") || text_equal(key, "global_pool");
        if (!option_find(options, key) && !is_about_head)
            return fail(error, STATUS_USAGE,
                        "its config.json has '%.100s' in model_args, which is not supported", key);
    }
    ResNet given = {0};
    TRY(backbone_read_options(b, options, arguments, &given, error));
    if (!given.channels)
        tree_integer(tree_item(tree_get(tree_get(b->config, "pretrained_cfg"), "input_size"), 0),
                     &given.channels);
    net->channels = given.channels ? given.channels : net->channels;
    net->widths = given.widths.count ? given.widths : net->widths;
    net->depths = given.depths.count ? given.depths : net->depths;
    net->groups = given.groups ? given.groups : net->groups;
    net->base_width = given.base_width ? given.base_width : net->base_width;
    return true;
}

bool timm_resnet_describe(Backbone *b, Error *error)
{
    ResNet net;
    b->prefix = "timm_model.";
    b->body = "layer";
    TRY(find_timm_resnet(b, &net, error));
    TRY(apply_model_args(b, &net, error));
    TRY(add_network(b, &net, "conv1", "bn1", error));
    return encoder_from_timm(b, error);
}
