/* mask: the path of an image that gives each pixel a class. */
#include "data/encoders/mask.h"

#include "data/encoders/image_options.h"

static const char *const reading_words[] = {"auto", "number", "colour", NULL};

static const Option options[] = {
    OPTION(MaskOptions, size, INTEGERS, "[height, width], or one side; by default that of the input's images",
           .min = 1, .max = 1 << 16),
    OPTION(MaskOptions, classes, TREE,
           "their values, as in [0, 1, 2] or {road: '#804080', car: [2, 3]}; by default those of the "
           "training masks"),
    OPTION(MaskOptions, ignore, TEXTS,
           "the values of pixels that have no class, or none; auto is a 255 that follows class numbers",
           .fallback = "auto"),
    OPTION(MaskOptions, by, WORD,
           "what tells a palette's classes apart; auto is the number if all palettes agree",
           .fallback = "auto", .words = reading_words),
    OPTION(MaskOptions, threshold, INTEGER,
           "for soft or JPEG masks of two classes: the brightness from which a pixel is 255, and not 0",
           .min = 1, .max = UINT16_MAX),
    INCLUDE_OPTIONS(MaskOptions, common, column_options),
    {0},
};

static const Option learned_options[] = {
    OPTION(MaskLearned, height, INTEGER, "", .required = true, .min = 1, .max = MAX_PIXELS),
    OPTION(MaskLearned, width, INTEGER, "", .required = true, .min = 1, .max = MAX_PIXELS),
    OPTION(MaskLearned, names, TEXTS, ""),
    OPTION(MaskLearned, numbers, INTEGERS, "", .max = UINT16_MAX),
    OPTION(MaskLearned, colours, INTEGERS, "", .max = UINT32_MAX),
    OPTION(MaskLearned, keys, INTEGERS, ""),
    OPTION(MaskLearned, classes, INTEGERS, "", .min = NO_CLASS),
    {0},
};

static const char *const prepared_by[] = {"height", "width", NULL};

static bool check(const Choice *choice, Error *error)
{
    TRY(image_size_check(choice, ((const MaskOptions *)choice->spec)->size, error));
    return mask_values_check(choice, error);
}

static bool is_sound(const MaskLearned *learned)
{
    const int64_t classes = learned->names.count;
    const IntegerList numbers = learned->numbers, colours = learned->colours;
    bool sound =
        classes >= 2 && classes <= MAX_MASK_CLASSES && learned->height * learned->width <= MAX_PIXELS &&
        learned->keys.count == learned->classes.count && numbers.count + colours.count > 0 &&
        (numbers.count == 0 || numbers.count == classes) && (colours.count == 0 || colours.count == classes);
    for (int64_t i = 0; i < learned->classes.count; i++)
        sound &= learned->classes.items[i] < classes;
    for (int64_t i = 0; colours.count > 0 && i < numbers.count; i++)
        sound &= numbers.items[i] <= UINT8_MAX;
    return sound;
}

static bool describe(Feature *feature, Error *error)
{
    const MaskLearned *learned = feature->learned;
    if (!feature->is_target || !is_sound(learned))
        return feature_fail(feature, NULL, error, "is a mask whose classes contradict each other");
    feature->field = (Field){.kind = FIELD_CLASS,
                             .type = TYPE_I32,
                             .shape = SHAPE(learned->height, learned->width),
                             .classes = learned->names,
                             .threshold = 0.5,
                             .pixel_numbers = learned->numbers,
                             .pixel_colours = learned->colours};
    const char *ignored = "";
    for (int64_t i = 0; !*ignored && i < learned->keys.count; i++)
        if (learned->classes.items[i] == NO_CLASS)
            ignored =
                region_format(feature->region, "; ignores %s", mask_key_spell(learned->keys.items[i]).text);
    feature->detail = region_format(feature->region, "%" PRId64 " high, %" PRId64 " wide, %d classes: %s%s",
                                    learned->height, learned->width, (int)learned->names.count,
                                    names_summary(feature->region, learned->names), ignored);
    return true;
}

static bool reject_unknown(const Feature *feature, int64_t row, Shade shade, Error *error)
{
    const TextList names = ((const MaskLearned *)feature->learned)->names;
    Region scratch = {0};
    const bool going =
        table_reject(feature->table, feature->column, row, error,
                     "the mask of '%s' has the value %s, which is none of its classes (%s); %s",
                     feature->name, shade_spell(shade).text, names_summary(&scratch, names),
                     feature->restored ? "save it as the training masks were"
                                       : "list it under the column's 'classes' or 'ignore'");
    region_free(&scratch);
    return going;
}

static bool apply(Feature *feature, Error *error)
{
    MaskState *state = feature->state;
    int32_t *classes = NEW_ARRAY(feature->region, int32_t, state->shades.count + 1);
    bool all_known = true;
    for (int64_t i = 0; i < state->shades.count; i++) {
        classes[i] = mask_class_of(feature->learned, state->shades.items[i].shade);
        all_known &= classes[i] != UNKNOWN_SHADE;
    }
    state->classes = classes;
    Scan cells = {feature->cells};
    bool going = true;
    for (int64_t row = 0; going && !all_known && row < feature->table->rows; row++) {
        const MaskCell *cell = scan_run(&cells, row, 1);
        int i = 0;
        while (i < cell->count && classes[cell->shades[i]] != UNKNOWN_SHADE)
            i++;
        if (i < cell->count && !(row_marks(feature->table, row) & ROW_BAD))
            going = reject_unknown(feature, row, state->shades.items[cell->shades[i]].shade, error);
    }
    scan_finish(&cells);
    return going;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    const MaskState *state = feature->state;
    const int64_t pixels = shape_count(feature->field.shape);
    for (int64_t i = 0; i < encoding->count; i++) {
        const MaskCell *cell = (const MaskCell *)((const char *)encoding->cells +
                                                  encoding->rows[i] * feature->cells->cell_bytes);
        float classes[MOST_SHADES] = {0}, *out = encoding->out + i * pixels;
        for (int k = 0; k < cell->count; k++)
            classes[k] = (float)max64(state->classes[cell->shades[k]], NO_CLASS);
        for (int64_t at = 0; at < pixels; at++)
            out[at] = classes[cell->pixels[at]];
    }
}

const Encoder mask_encoder = {
    {"mask", "a target: the path of an image whose numbers or colours give each pixel a class", options,
     sizeof(MaskOptions)},
    FORM_TEXT,
    learned_options,
    sizeof(MaskLearned),
    sizeof(MaskState),
    .prepared_by = prepared_by,
    .check = check,
    .prepare = mask_prepare,
    .fit = mask_fit,
    .describe = describe,
    .apply = apply,
    .encode = encode,
};
