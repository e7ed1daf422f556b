/* Lists a backbone's layers as a config would, with the tensor that each of their weights comes from. */
#include <stdarg.h>
#include <stdio.h>

#include "engine/config/config.h"
#include "engine/convert/pretrained/family.h"

const char *const transformer_activations[] = {"gelu", "relu", "silu", NULL};

const Option transformer_config_options[] = {
    NAMED_OPTION("hidden_size", TransformerConfig, width, INTEGER, "", .fallback = "768", WIDTH),
    NAMED_OPTION("intermediate_size", TransformerConfig, inner_width, INTEGER, "", .fallback = "3072", WIDTH),
    NAMED_OPTION("num_hidden_layers", TransformerConfig, layers, INTEGER, "", .fallback = "12", LEVELS),
    NAMED_OPTION("num_attention_heads", TransformerConfig, heads, INTEGER, "", .fallback = "12", WIDTH),
    NAMED_OPTION("hidden_act", TransformerConfig, activation, WORD, "", .fallback = "gelu",
                 .words = transformer_activations),
    NAMED_OPTION("hidden_dropout_prob", TransformerConfig, dropout, NUMBER, "", .fallback = "0", FRACTION),
    NAMED_OPTION("layer_norm_eps", TransformerConfig, epsilon, NUMBER, "", .fallback = "1e-12", POSITIVE),
    {0},
};

/* So that a refusal to build one of these layers points at the pretrained layer. */
static void set_places(Tree *tree, Place place)
{
    tree->place = tree->key_place = place;
    for (int64_t i = 0; i < tree_count(tree); i++)
        set_places(tree_item(tree, i), place);
}

static Tree *last_options(const Backbone *b)
{
    return tree_item(tree_item(b->layers, tree_count(b->layers) - 1), 0);
}

const char *network_add(Backbone *b, const char *name, const char *kind, const char *from, const char *format,
                        ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    Region *region = b->region;
    Tree *layer =
        config_parse_value(region, region_format(region, "{%s: {%s}}", kind, text), "", &(Error){0});
    assert(layer);
    Tree *options = tree_item(layer, 0);
    name = region_format(region, "%s.%s", b->layer, name);
    tree_set(region, options, "name", tree_new_text(region, name));
    if (from)
        tree_set(region, options, "from", tree_new_text(region, from));
    set_places(tree_append(region, b->layers, layer), b->place);
    return name;
}

const char *network_add_sum(Backbone *b, const char *name, const char *first, const char *second)
{
    name = network_add(b, name, "add", NULL, "from: []");
    Tree *from = tree_get(last_options(b), "from");
    tree_append(b->region, from, tree_new_text(b->region, first));
    tree_append(b->region, from, tree_new_text(b->region, second));
    return name;
}

TensorUse *network_take(Backbone *b, const char *parameter, const char *tensor)
{
    const char *layer = tree_text(tree_get(last_options(b), "name"));
    APPEND(b->region, b->uses, (TensorUse){region_format(b->region, "%s/%s", layer, parameter), tensor});
    return &b->uses.items[b->uses.count - 1];
}

void network_take_module(Backbone *b, const char *scope, const char *module, bool is_norm)
{
    Region *region = b->region;
    network_take(b, region_format(region, "%s%s", scope, is_norm ? "gamma" : "kernel"),
                 region_format(region, "%s.weight", module));
    network_take(b, region_format(region, "%s%s", scope, is_norm ? "beta" : "bias"),
                 region_format(region, "%s.bias", module));
}

static void take_level(Backbone *b, const TransformerNames *names, int64_t level)
{
    const struct {
        const char *ours, *theirs;
        enum { DENSE, NORM, TENSOR } kind;
    } parts[] = {
        {"self_attention/query/", names->query},
        {"self_attention/key/", names->key},
        {"self_attention/value/", names->value},
        {"self_attention/attention_output/", names->attention_output},
        {"self_attention/norm/", names->attention_norm, NORM},
        {"self_attention/scale", names->attention_scale, TENSOR},
        {"feed_forward/intermediate/", names->intermediate},
        {"feed_forward/output/", names->output},
        {"feed_forward/norm/", names->feed_forward_norm, NORM},
        {"feed_forward/scale", names->feed_forward_scale, TENSOR},
    };
    for (int64_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i].theirs)
            continue;
        const char *ours = region_format(b->region, "layer_%" PRId64 "/%s", level + 1, parts[i].ours);
        const char *theirs =
            region_format(b->region, "%s.%" PRId64 ".%s", names->levels, level, parts[i].theirs);
        if (parts[i].kind == TENSOR)
            network_take(b, ours, theirs);
        else
            network_take_module(b, ours, theirs, parts[i].kind == NORM);
    }
}

bool network_add_transformer(Backbone *b, const TransformerConfig *config, const TransformerNames *names,
                             Error *error)
{
    if (config->width % config->heads)
        return fail(error, STATUS_DATA, "its %" PRId64 " heads do not divide its width of %" PRId64,
                    config->heads, config->width);
    const double dropout = config->dropout;
    if (dropout > 0)
        network_add(b, "dropout", "dropout", NULL, "rate: %s", format_double(dropout).text);
    network_add(b, "encoder", "transformer_encoder", NULL,
                "layers: %" PRId64 ", num_heads: %" PRId64 ", intermediate_dim: %" PRId64 ", activation: %s, "
                "dropout: %s, layer_norm_epsilon: %s, normalize_first: %s, layer_scale: %s",
                config->layers, config->heads, config->inner_width,
                transformer_activations[config->activation], format_double(dropout).text,
                format_double(config->epsilon).text, config->normalize_first ? "true" : "false",
                names->attention_scale ? "true" : "false");
    for (int64_t level = 0; level < config->layers; level++)
        take_level(b, names, level);
    b->body = names->levels;
    return true;
}
