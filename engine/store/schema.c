/* Writes and reads schemas through an option table. */
#include "engine/store/schema.h"

/* A field, with its fixed arrays as lists. */
typedef struct {
    Field field;
    IntegerList shape;
    NumberList channel_scale, channel_shift;
} StoredField;

static const char *const kind_names[] = {"numbers", "class", "tokens", NULL};
static const char *const type_names[] = {"float32", "bfloat16", "int32", "uint8", "int8", NULL};

static const Option field_options[] = {
    OPTION(Field, name, TEXT, "of the input or target", .required = true),
    OPTION(Field, kind, WORD, "what its values mean", .required = true, .words = kind_names),
    OPTION(Field, type, WORD, "of its elements", .required = true, .words = type_names),
    OPTION(Field, timeline, TEXT, "shared by fields of the same lengths"),
    OPTION(Field, classes, TEXTS, "class names or the vocabulary"),
    OPTION(Field, index_count, INTEGER, "above every index", .max = MAX_SIDE),
    OPTION(Field, not_amounts, INTEGERS, "stretches of the last axis", .omit_when_default = true),
    OPTION(Field, columns, TEXTS, "names along the last axis"),
    OPTION(Field, scale, NUMBERS, "to the user's units", ANY_SIGN),
    OPTION(Field, shift, NUMBERS, "to the user's units", ANY_SIGN),
    OPTION(Field, logarithmic, FLAG, "scaled as log1p"),
    OPTION(Field, threshold, NUMBER, "from which to answer positive", ANY_SIGN),
    OPTION(Field, tunes_threshold, FLAG, "the threshold was chosen for the best F1"),
    OPTION(Field, imported, FLAG, "logits are predicted as they are"),
    OPTION(Field, forecast, FLAG, "of a window's horizon", .omit_when_default = true),
    OPTION(Field, season, INTEGER, "of the naive forecast", .max = MAX_STEPS, .omit_when_default = true),
    OPTION(Field, normalized, FLAG, "by each window", .omit_when_default = true),
    OPTION(Field, rooted, FLAG, "before it is normalized", .omit_when_default = true),
    OPTION(Field, widening, NUMBERS, "of each quantile", POSITIVE, .omit_when_default = true),
    OPTION(Field, pixel_numbers, INTEGERS, "of a mask's classes", .max = UINT16_MAX,
           .omit_when_default = true),
    OPTION(Field, pixel_colours, INTEGERS, "of a mask's classes", .max = UINT32_MAX,
           .omit_when_default = true),
    OPTION(Field, separator, TEXT, "between tags", .omit_when_default = true),
    {0},
};

static const Option stored_options[] = {
    INCLUDE_OPTIONS(StoredField, field, field_options),
    OPTION(StoredField, shape, INTEGERS, "of one example", .required = true, .min = 1, .max = MAX_SIDE),
    OPTION(StoredField, channel_scale, NUMBERS, "applied on the device", ANY_SIGN),
    OPTION(StoredField, channel_shift, NUMBERS, "applied on the device", ANY_SIGN),
    {0},
};

static Tree *write_field(Region *region, const Field *field)
{
    StoredField stored = {.field = *field};
    for (int axis = 0; axis < field->shape.rank; axis++)
        APPEND(region, stored.shape, field->shape.sizes[axis]);
    for (int channel = 0; channel < field->scaling.channels; channel++) {
        APPEND(region, stored.channel_scale, field->scaling.scale[channel]);
        APPEND(region, stored.channel_shift, field->scaling.shift[channel]);
    }
    return options_write(region, stored_options, &stored);
}

Tree *schema_to_tree(Region *region, const Schema *schema)
{
    Tree *tree = tree_new(region, TREE_MAP);
    Tree *inputs = tree_set(region, tree, "inputs", tree_new(region, TREE_LIST));
    Tree *targets = tree_set(region, tree, "targets", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < schema->fields.count; i++)
        tree_append(region, i < schema->input_count ? inputs : targets,
                    write_field(region, &schema->fields.items[i]));
    return tree;
}

static bool absent_or(int64_t count, int64_t expected)
{
    return count == 0 || count == expected;
}

static bool are_stretches(IntegerList bounds, int64_t width)
{
    bool rising = bounds.count % 2 == 0;
    for (int64_t i = 0; i < bounds.count; i++)
        rising &= bounds.items[i] <= (i + 1 < bounds.count ? bounds.items[i + 1] : width);
    return rising;
}

static bool has_pixel_values(const Field *mask)
{
    const int64_t classes = mask->classes.count;
    bool sound = classes <= MAX_DICE_CLASSES && mask->pixel_numbers.count + mask->pixel_colours.count > 0 &&
                 absent_or(mask->pixel_numbers.count, classes) &&
                 absent_or(mask->pixel_colours.count, classes);
    for (int64_t i = 0; mask->pixel_colours.count > 0 && i < mask->pixel_numbers.count; i++)
        sound &= mask->pixel_numbers.items[i] <= UINT8_MAX; /* a palette has no more */
    return sound;
}

static bool is_consistent(const Field *field)
{
    int64_t width =
        field->kind == FIELD_NUMBERS ? shape_last(field->shape) : 1; /* a sentence is one column */
    bool classes_suit = field->kind == FIELD_NUMBERS || (field->type == TYPE_I32 && field->classes.count > 0);
    const bool forecast_suits = field->forecast ? field->kind == FIELD_NUMBERS && !field->timeline
                                                : !field->season && !field->normalized && !field->rooted;
    const bool tags_suit =
        !field->separator || (field->kind == FIELD_NUMBERS && field->classes.count == width);
    return classes_suit && forecast_suits && tags_suit &&
           (!field_is_mask(field) || has_pixel_values(field)) && field->type != TYPE_BF16 &&
           field->type != TYPE_I8 && absent_or(field->columns.count, width) &&
           absent_or(field->scale.count, width) && field->shift.count == field->scale.count &&
           are_stretches(field->not_amounts, width);
}

static bool read_field(Region *region, const Tree *tree, Field *field, Error *error)
{
    StoredField stored = {0};
    TRY(options_read(region, stored_options, tree, "a field", &stored, error));
    *field = stored.field;
    field->shape.rank = (int)min64(stored.shape.count, MAX_RANK);
    for (int axis = 0; axis < field->shape.rank; axis++)
        field->shape.sizes[axis] = stored.shape.items[axis];
    int64_t channels = stored.channel_scale.count;
    if (stored.shape.count < 1 || stored.shape.count > MAX_RANK || channels > MAX_CHANNEL_SCALES ||
        stored.channel_shift.count != channels || !is_consistent(field))
        return fail_at(error, tree->place, "the field '%s' contradicts itself", field->name);
    field->scaling.channels = (int)channels;
    for (int64_t channel = 0; channel < channels; channel++) {
        field->scaling.scale[channel] = (float)stored.channel_scale.items[channel];
        field->scaling.shift[channel] = (float)stored.channel_shift.items[channel];
    }
    return true;
}

bool schema_from_tree(Region *region, const Tree *tree, Schema *schema, Error *error)
{
    const Tree *inputs = tree_get(tree, "inputs"), *targets = tree_get(tree, "targets");
    int64_t input_count = tree_count(inputs), count = input_count + tree_count(targets);
    if (input_count < 1 || count > MAX_FIELDS)
        return fail_at(error, option_place(tree, NULL), "a schema has an input, and at most %d fields",
                       MAX_FIELDS);
    *schema = (Schema){.input_count = (int)input_count};
    for (int64_t i = 0; i < count; i++) {
        Field field;
        TRY(read_field(region, i < input_count ? tree_item(inputs, i) : tree_item(targets, i - input_count),
                       &field, error));
        APPEND(region, schema->fields, field);
    }
    return true;
}
