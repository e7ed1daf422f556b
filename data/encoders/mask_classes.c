/* Decides which of the training masks' values are classes, and which mark pixels to ignore. */
#include "data/encoders/mask.h"

/* A class in the making: one number, or one colour. */
typedef struct {
    int64_t key;
    int64_t pixels;
} Candidate;

typedef struct {
    Feature *feature;
    const MaskOptions *options;
    MaskLearned *learned;
    LIST(ShadeCount) shades; /* that the training rows have, less those of a stated `ignore` */
    bool mixes_full_values;  /* some mask has two of 1, 255 and 65535 */
    LIST(Candidate) classes;
} MaskFit;

/* What a mask of two classes may have beside 0. */
static bool is_full_value(int64_t number)
{
    return number == 1 || number == UINT8_MAX || number == UINT16_MAX;
}

static void add_key(MaskFit *fit, int64_t key, int64_t class_index)
{
    APPEND(fit->feature->region, fit->learned->keys, key);
    APPEND(fit->feature->region, fit->learned->classes, class_index);
}

static void list_training_shades(MaskFit *fit)
{
    Feature *feature = fit->feature;
    const MaskState *state = feature->state;
    int64_t *rows = NEW_ARRAY(feature->region, int64_t, state->shades.count);
    Scan cells = {feature->cells};
    for (int64_t row = 0; row < feature->table->sources[SPLIT_TRAIN].rows; row++) {
        if (!row_trains(feature->table, row))
            continue;
        const MaskCell *cell = scan_run(&cells, row, 1);
        int full_values = 0;
        for (int i = 0; i < cell->count; i++) {
            rows[cell->shades[i]]++;
            full_values += is_full_value(state->shades.items[cell->shades[i]].shade.number);
        }
        fit->mixes_full_values |= full_values > 1;
    }
    scan_finish(&cells);
    for (int64_t i = 0; i < state->shades.count; i++)
        if (rows[i] > 0 && mask_class_of(fit->learned, state->shades.items[i].shade) == UNKNOWN_SHADE)
            APPEND(feature->region, fit->shades, state->shades.items[i]);
}

/* The first shade that has this place in a palette, or NULL. */
static const Shade *find_indexed(const MaskFit *fit, int64_t number)
{
    for (const ShadeCount *own = fit->shades.items; own < fit->shades.items + fit->shades.count; own++)
        if (own->shade.indexed && own->shade.number == number)
            return &own->shade;
    return NULL;
}

static void add_listed_classes(MaskFit *fit)
{
    const Tree *classes = fit->options->classes;
    for (int64_t i = 0; i < tree_count(classes); i++) {
        const Tree *values = tree_item(classes, i);
        for (int64_t k = 0, key; k < mask_value_count(values); k++) {
            mask_key_read(tree_text(mask_value_at(values, k)), &key);
            add_key(fit, key, i);
            if (k > 0)
                continue;
            APPEND(fit->feature->region, fit->classes, (Candidate){key});
            APPEND(fit->feature->region, fit->learned->names,
                   region_text(fit->feature->region,
                               tree_is(classes, TREE_MAP) ? values->key : mask_key_spell(key).text));
        }
    }
}

/* Numbers will do unless some file has none, or the palettes give one number different colours. */
static bool reads_colours(const MaskFit *fit)
{
    if (fit->options->by != BY_AUTO)
        return fit->options->by == BY_COLOUR;
    bool numbered = true, agree = true;
    for (const ShadeCount *own = fit->shades.items; own < fit->shades.items + fit->shades.count; own++) {
        numbered &= own->shade.number != NO_NUMBER;
        agree &= !own->shade.indexed || find_indexed(fit, own->shade.number)->colour == own->shade.colour;
    }
    if (!agree)
        report_note(
            fit->feature->table->reporter,
            "column '%s': the masks' palettes differ, so each colour is a class; if each number is one, "
            "give the column 'by: number'",
            fit->feature->name);
    return !numbered || !agree;
}

/* Numbers rise. Colours go from the commonest, so that of two the background is the negative class. */
static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    const bool are_colours = a->key >= KEY_COLOUR && b->key >= KEY_COLOUR;
    if (are_colours && a->pixels != b->pixels)
        return a->pixels > b->pixels ? -1 : 1;
    return (a->key > b->key) - (a->key < b->key);
}

static bool list_candidates(MaskFit *fit, Error *error)
{
    const bool by_colour = reads_colours(fit);
    for (const ShadeCount *own = fit->shades.items; own < fit->shades.items + fit->shades.count; own++) {
        const Shade shade = own->shade;
        const bool has_number = shade.number > UINT8_MAX || (!by_colour && shade.number != NO_NUMBER);
        const int64_t key = has_number ? KEY_NUMBER + shade.number : KEY_COLOUR + shade.colour;
        int64_t i = 0;
        while (i < fit->classes.count && fit->classes.items[i].key != key)
            i++;
        if (i == MAX_MASK_CLASSES)
            return fail(
                error, STATUS_DATA,
                "the masks of column '%s' have over %d different values, the limit of classes; if their "
                "edges are soft, save them with hard ones, or give the column a 'threshold'",
                fit->feature->name, MAX_MASK_CLASSES);
        if (i == fit->classes.count)
            APPEND(fit->feature->region, fit->classes, (Candidate){key});
        fit->classes.items[i].pixels += own->pixels;
    }
    if (fit->classes.count > 1)
        qsort(fit->classes.items, (size_t)fit->classes.count, sizeof(Candidate), compare_candidates);
    return true;
}

static int64_t number_at_place(const MaskFit *fit, int64_t index)
{
    const int64_t key = fit->classes.items[index].key;
    return key < KEY_COLOUR ? key - KEY_NUMBER : NO_NUMBER;
}

static bool check_one_convention(const MaskFit *fit, Error *error)
{
    if (fit->classes.count != 3 || fit->mixes_full_values || number_at_place(fit, 0) != 0)
        return true;
    const int low = (int)number_at_place(fit, 1), high = (int)number_at_place(fit, 2);
    return !is_full_value(low) || !is_full_value(high) ||
           fail(error, STATUS_DATA,
                "some masks of column '%s' are 0 and %d, and others 0 and %d; if those mean the same, give "
                "the column "
                "'classes: {background: 0, object: [%d, %d]}', and otherwise 'ignore: %d' or 'ignore: none'",
                fit->feature->name, low, high, low, high, high);
}

/* White is a class among greys that are spread out to be seen, as in 0, 128, 255, but not after 0, 1, 2. */
static bool ends_in_void(const MaskFit *fit)
{
    enum { SURELY_A_CLASS_NUMBER = 32 };
    const int64_t last = fit->classes.count - 1;
    if (last < 2 || number_at_place(fit, last) == 1 || !is_full_value(number_at_place(fit, last)))
        return false;
    const int64_t largest = number_at_place(fit, last - 1);
    bool numbers_classes = largest <= SURELY_A_CLASS_NUMBER;
    for (int64_t i = 1; i < last; i++)
        numbers_classes |= number_at_place(fit, i) == number_at_place(fit, i - 1) + 1;
    return numbers_classes && largest + 1 < number_at_place(fit, last);
}

static bool colours_tell_apart(const MaskFit *fit)
{
    for (int64_t i = 0; i < fit->classes.count; i++) {
        const Shade *own = find_indexed(fit, number_at_place(fit, i));
        for (int64_t k = 0; own && k < i; k++) {
            const Shade *other = find_indexed(fit, number_at_place(fit, k));
            if (other && other->colour == own->colour)
                return false;
        }
    }
    return true;
}

/* Where it can, a palette is known by its colours, since another program may save it in another order. */
static void add_found_keys(MaskFit *fit, int64_t classes)
{
    const bool trusts_places = fit->options->by == BY_NUMBER || !colours_tell_apart(fit);
    for (int64_t i = 0; i < fit->classes.count; i++) {
        const int64_t number = number_at_place(fit, i);
        add_key(fit, number == NO_NUMBER || trusts_places ? fit->classes.items[i].key : KEY_GREY + number,
                i < classes ? i : NO_CLASS);
    }
    for (int64_t i = 0; !trusts_places && i < fit->classes.count; i++) {
        const Shade *indexed = find_indexed(fit, number_at_place(fit, i));
        if (indexed)
            add_key(fit, KEY_COLOUR + indexed->colour, i < classes ? i : NO_CLASS);
    }
}

static bool add_found_classes(MaskFit *fit, Error *error)
{
    const Feature *feature = fit->feature;
    TRY(list_candidates(fit, error));
    if (mask_guesses_void(fit->options))
        TRY(check_one_convention(fit, error));
    const bool has_void = mask_guesses_void(fit->options) && ends_in_void(fit);
    add_found_keys(fit, fit->classes.count - has_void);
    if (has_void)
        report_note(
            feature->table->reporter,
            "column '%s': pixels of %d are taken to have no class, and are neither learned from nor scored; "
            "if they are one, give the column 'ignore: none'",
            feature->name, (int)number_at_place(fit, fit->classes.count - 1));
    fit->classes.count -= has_void;
    for (int64_t i = 0; i < fit->classes.count; i++)
        APPEND(feature->region, fit->learned->names,
               region_text(feature->region, mask_key_spell(fit->classes.items[i].key).text));
    return fit->classes.count >= 2 ||
           fail(error, STATUS_DATA,
                "the training masks of column '%s' have %s, so there is nothing to tell apart", feature->name,
                fit->classes.count
                    ? region_format(feature->region, "only the value %s", fit->learned->names.items[0])
                    : "no pixel with a class");
}

/* How predictions are to be written. */
static void record_pixel_values(const MaskFit *fit)
{
    bool numbered = true, has_palette = false, fits_palette = true;
    for (int64_t i = 0; i < fit->classes.count; i++) {
        numbered &= number_at_place(fit, i) != NO_NUMBER;
        has_palette |= find_indexed(fit, number_at_place(fit, i)) != NULL;
        fits_palette &= number_at_place(fit, i) <= UINT8_MAX;
    }
    for (int64_t i = 0; i < fit->classes.count; i++) {
        const int64_t number = number_at_place(fit, i);
        const Shade *indexed = find_indexed(fit, number);
        const int64_t colour = number == NO_NUMBER ? fit->classes.items[i].key - KEY_COLOUR
                               : indexed           ? indexed->colour
                                                   : grey_colour(number);
        if (numbered)
            APPEND(fit->feature->region, fit->learned->numbers, number);
        if (!numbered || (has_palette && fits_palette))
            APPEND(fit->feature->region, fit->learned->colours, colour);
    }
}

bool mask_fit(Feature *feature, Error *error)
{
    MaskFit fit = {feature, feature->choice.spec, feature->learned};
    for (int64_t i = 0, key; i < fit.options->ignore.count; i++)
        if (mask_key_read(fit.options->ignore.items[i], &key))
            add_key(&fit, key, NO_CLASS);
    list_training_shades(&fit);
    if (fit.options->classes)
        add_listed_classes(&fit);
    else
        TRY(add_found_classes(&fit, error));
    record_pixel_values(&fit);
    return true;
}
