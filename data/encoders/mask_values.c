/* Reads, spells and matches the values that stand for a mask's classes. */
#include <stdio.h>

#include "data/encoders/mask.h"

enum { RGB_DIGITS = 6, RGBA_DIGITS = 8, NUMBER_DIGITS = 5 };

bool mask_key_read(const char *text, int64_t *key)
{
    *key = KEY_COLOUR;
    if (!text || text_equal(text, "transparent"))
        return text != NULL;
    if (*text != '#') {
        const size_t digits = strspn(text, "0123456789");
        if (digits == 0 || digits > NUMBER_DIGITS || text[digits])
            return false;
        *key = KEY_NUMBER + strtol(text, NULL, 10);
        return *key - KEY_NUMBER <= UINT16_MAX;
    }
    const size_t digits = strspn(++text, "0123456789abcdefABCDEF");
    if ((digits != RGB_DIGITS && digits != RGBA_DIGITS) || text[digits])
        return false;
    const int64_t written = strtoll(text, NULL, 16);
    const int64_t colour = digits == RGB_DIGITS ? written << 8 | UINT8_MAX : written;
    *key += colour & UINT8_MAX ? colour : 0;
    return true;
}

bool mask_key_matches(int64_t key, Shade shade)
{
    if (key >= KEY_COLOUR) /* the colour of a 16-bit grey is only rounded */
        return key - KEY_COLOUR == shade.colour && shade.number <= UINT8_MAX;
    return key >= KEY_NUMBER ? key - KEY_NUMBER == shade.number : key == shade.number && !shade.indexed;
}

Label mask_key_spell(int64_t key)
{
    const uint32_t value = (uint32_t)key;
    Label label = {"transparent"};
    if (key < KEY_COLOUR)
        snprintf(label.text, sizeof label.text, "%" PRIu32, value);
    else if ((value & UINT8_MAX) == UINT8_MAX)
        snprintf(label.text, sizeof label.text, "#%06" PRIx32, value >> 8);
    else if (value != 0)
        snprintf(label.text, sizeof label.text, "#%08" PRIx32, value);
    return label;
}

Label shade_spell(Shade shade)
{
    const Label colour = mask_key_spell(KEY_COLOUR + shade.colour);
    if (!shade.indexed)
        return shade.number == NO_NUMBER ? colour : mask_key_spell(shade.number);
    Label label;
    snprintf(label.text, sizeof label.text, "%d (%.20s in its palette)", (int)shade.number, colour.text);
    return label;
}

int32_t mask_class_of(const MaskLearned *learned, Shade shade)
{
    for (int64_t i = 0; i < learned->keys.count; i++)
        if (mask_key_matches(learned->keys.items[i], shade))
            return (int32_t)learned->classes.items[i];
    return UNKNOWN_SHADE;
}

bool mask_guesses_void(const MaskOptions *options)
{
    return options->ignore.count == 1 && text_equal(options->ignore.items[0], "auto");
}

/* `seen` has the keys so far. */
static bool check_value(Region *scratch, IntegerList *seen, const char *text, Place place, Error *error)
{
    int64_t key;
    if (!mask_key_read(text, &key))
        return fail_at(
            error, place,
            "a mask's value is a number up to 65535, a colour in quotes such as '#ff0000', or transparent");
    for (int64_t i = 0; i < seen->count; i++)
        if (seen->items[i] == key)
            return fail_at(error, place, "the value %s is listed twice in 'classes' and 'ignore'", text);
    APPEND(scratch, *seen, key);
    return seen->count <= MAX_MASK_VALUES || fail_at(error, place, "a mask takes at most 1,024 values");
}

static bool check_values(Region *scratch, const Choice *choice, Error *error)
{
    const MaskOptions *options = choice->spec;
    IntegerList seen = {0};
    for (int64_t i = 0; i < tree_count(options->classes); i++) {
        const Tree *values = tree_item(options->classes, i);
        for (int64_t k = 0; k < max64(1, mask_value_count(values)); k++)
            TRY(check_value(scratch, &seen, tree_text(mask_value_at(values, k)), values->place, error));
    }
    const bool is_word = mask_guesses_void(options) ||
                         (options->ignore.count == 1 && text_equal(options->ignore.items[0], "none"));
    for (int64_t i = 0; !is_word && i < options->ignore.count; i++)
        TRY(check_value(scratch, &seen, options->ignore.items[i], option_place(choice->written, "ignore"),
                        error));
    return true;
}

bool mask_values_check(const Choice *choice, Error *error)
{
    const Tree *classes = ((const MaskOptions *)choice->spec)->classes;
    if (classes && (tree_count(classes) < 2 || tree_count(classes) > MAX_MASK_CLASSES))
        return fail_at(
            error, classes->place,
            "'classes' takes from 2 to %d values, as in [0, 1, 2], or names them, as in {road: 1, car: "
            "[2, 3]}",
            MAX_MASK_CLASSES);
    Region scratch = {0};
    const bool sound = check_values(&scratch, choice, error);
    region_free(&scratch);
    return sound;
}
