/* Turns a checkpoint's image processor or tokenizer into the options of one of our encoders. */
#include "engine/convert/pretrained/family.h"

/* A pixel p becomes (p * factor - mean) / deviation. */
typedef struct {
    int64_t height, width;
    bool rescales, normalizes, crops, flips_channels;
    double factor;
    NumberList means, deviations;
} Processor;

/* One stated number serves all channels. */
static double of_channel(NumberList stated, int64_t channel, double usual)
{
    return stated.count > 0 ? stated.items[channel % stated.count] : usual;
}

static void set_image_encoder(Backbone *b, Processor processor, bool imagenet)
{
    static const double means[] = {0.485, 0.456, 0.406}, deviations[] = {0.229, 0.224, 0.225};
    Region *region = b->region;
    b->encoder = tree_new(region, TREE_MAP);
    tree_set(region, b->encoder, "type", tree_new_text(region, "image"));
    tree_set(region, b->encoder, "channels", tree_new_integer(region, b->channels));
    Tree *size = tree_set(region, b->encoder, "size", tree_new(region, TREE_LIST));
    tree_append(region, size, tree_new_integer(region, processor.height));
    tree_append(region, size, tree_new_integer(region, processor.width));
    Tree *divide = tree_set(region, b->encoder, "divide", tree_new(region, TREE_LIST));
    Tree *subtract = tree_set(region, b->encoder, "subtract", tree_new(region, TREE_LIST));
    for (int64_t channel = 0; channel < min64(b->channels, 4); channel++) {
        const double mean = !processor.normalizes
                                ? 0
                                : of_channel(processor.means, channel, imagenet ? means[channel % 3] : 0.5);
        const double deviation = !processor.normalizes ? 1
                                                       : of_channel(processor.deviations, channel,
                                                                    imagenet ? deviations[channel % 3] : 0.5);
        tree_append(region, divide,
                    tree_new_number(region, deviation / (processor.rescales ? processor.factor : 1)));
        tree_append(region, subtract, tree_new_number(region, mean / deviation));
    }
}

bool encoder_from_timm(Backbone *b, Error *error)
{
    static const Option options[] = {
        NAMED_OPTION("mean", Processor, means, NUMBERS, "", ANY_SIGN),
        NAMED_OPTION("std", Processor, deviations, NUMBERS, "", POSITIVE),
        {0},
    };
    const Tree *nested = tree_get(b->config, "pretrained_cfg"), *settings = nested ? nested : b->config;
    Processor processor = {224, 224, true, true, .factor = 1 / 255.0};
    TRY(backbone_read_options(b, options, settings, &processor, error));
    tree_integer(tree_item(tree_get(settings, "input_size"), 1), &processor.height);
    tree_integer(tree_item(tree_get(settings, "input_size"), 2), &processor.width);
    set_image_encoder(b, processor, true);
    return true;
}

/* A size is one number, two, or a mapping. */
static void read_size(const Tree *size, Processor *processor)
{
    int64_t side;
    if (tree_integer(size, &side) || tree_integer(tree_get(size, "shortest_edge"), &side))
        processor->height = processor->width = side;
    const bool listed = tree_is(size, TREE_LIST);
    tree_integer(listed ? tree_item(size, 0) : tree_get(size, "height"), &processor->height);
    tree_integer(listed ? tree_item(size, 1) : tree_get(size, "width"), &processor->width);
}

bool encoder_from_image_processor(Backbone *b, UsualImages usual, Error *error)
{
    static const Option options[] = {
        NAMED_OPTION("do_rescale", Processor, rescales, FLAG, "", .fallback = "true"),
        NAMED_OPTION("do_normalize", Processor, normalizes, FLAG, "", .fallback = "true"),
        NAMED_OPTION("do_center_crop", Processor, crops, FLAG, "", .fallback = "true"),
        NAMED_OPTION("do_flip_channel_order", Processor, flips_channels, FLAG, ""),
        NAMED_OPTION("rescale_factor", Processor, factor, NUMBER, "", .fallback = "0.00392156862745098",
                     POSITIVE),
        NAMED_OPTION("image_mean", Processor, means, NUMBERS, "", ANY_SIGN),
        NAMED_OPTION("image_std", Processor, deviations, NUMBERS, "", POSITIVE),
        {0},
    };
    const Tree *settings;
    Processor processor = {usual.side, usual.side};
    TRY(backbone_read_json(b, "preprocessor_config.json", &settings, error));
    TRY(backbone_read_options(b, options, settings, &processor, error));
    read_size(tree_get(settings, "size"), &processor);
    if (processor.crops)
        read_size(tree_get(settings, "crop_size"), &processor);
    if (processor.flips_channels)
        b->encoder_obstacle = "its image processor has 'do_flip_channel_order', which is not supported";
    b->guessed_encoder = !settings;
    set_image_encoder(b, processor, usual.imagenet_statistics);
    return true;
}

static bool is_bert_tokenizer(const char *name)
{
    static const char *const names[] = {"BertTokenizer",       "BertTokenizerFast",
                                        "DistilBertTokenizer", "DistilBertTokenizerFast",
                                        "TokenizersBackend",   "PreTrainedTokenizerFast"};
    for (int64_t i = 0; name && i < COUNT_OF(names); i++)
        if (text_equal(names[i], name))
            return true;
    return !name;
}

static const char *tokenizer_obstacle(Backbone *b, const Tree *settings)
{
    const char *class_name = tree_text(tree_get(settings, "tokenizer_class"));
    class_name = class_name ? class_name : tree_text(tree_get(b->config, "tokenizer_class"));
    if (!is_bert_tokenizer(class_name))
        return region_format(b->region, "its tokenizer is a %.100s, and only BERT's WordPiece is supported",
                             class_name);
    static const char *const needed[] = {"tokenize_chinese_chars", "do_basic_tokenize"};
    for (int64_t i = 0; i < COUNT_OF(needed); i++) {
        bool flag;
        if (tree_flag(tree_get(settings, needed[i]), &flag) && !flag)
            return region_format(b->region, "its tokenizer has '%s: false', which is not supported",
                                 needed[i]);
    }
    return NULL;
}

bool encoder_from_tokenizer(Backbone *b, int64_t positions, Error *error)
{
    Region *region = b->region;
    const Tree *settings;
    const char *vocabulary;
    TRY(backbone_read_json(b, "tokenizer_config.json", &settings, error));
    TRY(backbone_find_file(b, "tokenizer.json", &vocabulary, error));
    /* Where neither file says, Transformers makes letters small. */
    bool lowercase = true, strips_accents;
    const bool states_case = tree_flag(tree_get(settings, "do_lower_case"), &lowercase) || !vocabulary;
    if (!vocabulary)
        TRY(backbone_find_file(b, "vocab.txt", &vocabulary, error));
    int64_t length = positions;
    tree_integer(tree_get(settings, "model_max_length"), &length);

    b->encoder = tree_new(region, TREE_MAP);
    tree_set(region, b->encoder, "type", tree_new_text(region, "text"));
    tree_set(region, b->encoder, "tokenize", tree_new_text(region, "wordpiece"));
    if (states_case)
        tree_set(region, b->encoder, "lowercase", tree_new_flag(region, lowercase));
    if (tree_flag(tree_get(settings, "strip_accents"), &strips_accents))
        tree_set(region, b->encoder, "accents", tree_new_text(region, strips_accents ? "strip" : "keep"));
    tree_set(region, b->encoder, "max_length",
             tree_new_integer(region, min64(min64(length, positions), MAX_STEPS - 1)));
    if (vocabulary)
        tree_set(region, b->encoder, "vocabulary", tree_new_text(region, vocabulary));
    b->encoder_obstacle =
        vocabulary ? tokenizer_obstacle(b, settings) : "it has no tokenizer.json or vocab.txt";
    return true;
}
