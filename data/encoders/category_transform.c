/* Lists the texts and the numbers that stand for each class of a category. */
#include "data/encoders/category.h"
#include "data/encoders/classes.h"
#include "engine/core/transforms.h"

typedef struct {
    const Feature *feature; /* it reads numbers with a point, whatever the training data had */
    DecimalMark trained_mark;
    ClassTransform *out;
    Dictionary renamed, known, texts, numbers;
    bool clashes; /* two classes are one number */
} Spelling;

static int64_t code_of(const Spelling *s, Slice text)
{
    if (!category_rename(s->feature, &s->renamed, &text))
        return s->out->gap;
    const int32_t found = category_find_class(&s->known, s->feature->column, text);
    return found < 0 ? s->out->unseen : found;
}

static void add_text(Spelling *s, const char *text, int64_t code)
{
    if (dictionary_add(&s->texts, slice_of(text)) < s->out->texts.count)
        return;
    APPEND(s->feature->region, s->out->texts, region_text(s->feature->region, text));
    APPEND(s->feature->region, s->out->text_codes, code);
}

static void add_number(Spelling *s, double value, int64_t code)
{
    const int32_t entry = dictionary_add(&s->numbers, slice_of(numeral_spell(value, false).text));
    if (entry < s->out->numbers.count) {
        s->clashes |= s->out->number_codes.items[entry] != code;
        return;
    }
    APPEND(s->feature->region, s->out->numbers, value == 0 ? 0 : value); /* not -0 */
    APPEND(s->feature->region, s->out->number_codes, code);
}

/* A column that comes as numbers has lost its spellings, so each class goes by the number that it spells. */
static void add_spelling(Spelling *s, const char *spelling, bool as_text)
{
    const Slice text = slice_of(spelling);
    Label name;
    double value;
    const bool is_name = class_number_name(text, DECIMAL_POINT, &name) && text_equal(name.text, spelling);
    if (is_name ? numeral_read_plain(text, '.', &value)
                : !as_text && numeral_read(text, s->trained_mark, &value) == NUMERAL_READ)
        add_number(s, value, code_of(s, text));
    if (as_text)
        add_text(s, spelling, code_of(s, text));
}

static void add_decimal_commas(Spelling *s)
{
    for (int64_t i = 0; i < s->out->numbers.count; i++) {
        Label name = numeral_spell(s->out->numbers.items[i], false);
        char *point = strchr(name.text, '.');
        if (point) {
            *point = ',';
            add_text(s, name.text, s->out->number_codes.items[i]);
        }
    }
}

static void list_spellings(Spelling *s, bool as_text)
{
    const Tree *map = category_map(s->feature);
    const TextList classes = category_classes(s->feature);
    for (int64_t i = 0; i < tree_count(map); i++)
        dictionary_add(&s->renamed, slice_of(tree_item(map, i)->key));
    for (int64_t i = 0; i < classes.count; i++)
        dictionary_add(&s->known, slice_of(classes.items[i]));
    for (int64_t i = 0; i < tree_count(map); i++)
        add_spelling(s, tree_item(map, i)->key, as_text);
    for (int64_t i = 0; i < classes.count; i++)
        add_spelling(s, classes.items[i], as_text);
    if (as_text && s->trained_mark == DECIMAL_COMMA)
        add_decimal_commas(s);
    const NumberList gaps = s->feature->missing->values;
    for (int64_t i = 0; !as_text && i < gaps.count; i++) /* a formula's result can be one of them */
        add_number(s, gaps.items[i], code_of(s, slice_of(numeral_spell(gaps.items[i], false).text)));
}

const char *category_transform(const Feature *feature, ColumnTransform *transform)
{
    const int64_t count = category_classes(feature).count;
    transform->kind = TRANSFORM_CLASSES;
    transform->classes = (ClassTransform){.gap = count,
                                          .unseen = category_statistics(feature) ? -1 : count,
                                          .encoding = category_statistics(feature)      ? CLASSES_STATISTICS
                                                      : feature->field.type == TYPE_I32 ? CLASSES_INDEX
                                                                                        : CLASSES_ONE_HOT,
                                          .first_index = category_first_index(feature)};
    Feature reader = *feature;
    reader.column = &(Column){.decimal = DECIMAL_POINT};
    Spelling s = {&reader, feature->column->decimal, &transform->classes};
    list_spellings(&s, feature->column->form == FORM_TEXT);
    dictionary_free(&s.renamed);
    dictionary_free(&s.known);
    dictionary_free(&s.texts);
    dictionary_free(&s.numbers);
    return s.clashes
               ? "has classes that spell one number in two ways, in a column that is also read as a number"
               : NULL;
}
