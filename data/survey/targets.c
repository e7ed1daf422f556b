/* Recognises the targets that their cells alone do not show: masks, and lists of tags. */
#include "data/encoders/tag_lists.h"
#include "data/survey/parts.h"

enum { MOST_LISTS = 5000 };

static bool is_named_like_mask(const Profile *column)
{
    static const char *const words[] = {"mask", "label", "annot", "seg"};
    bool named = false;
    for (int64_t i = 0; i < COUNT_OF(words); i++)
        named |= strcasestr(column->name, words[i]) != NULL;
    return named;
}

/* Other columns of images are more often other masks than other views, so only one is an input. */
static void recognise_masks(Survey *survey)
{
    Profile *first = survey->columns.items, *end = first + survey->columns.count, *images = NULL;
    for (Profile *column = first; column < end; column++)
        if (column != survey->target && column->content == CONTENT_IMAGE && !column->left_out &&
            (!images || (is_named_like_mask(images) && !is_named_like_mask(column))))
            images = column;
    if (!images)
        return;
    survey->target->content = CONTENT_MASK;
    for (Profile *column = first; column < end; column++)
        if (column != survey->target && column != images && !column->left_out)
            column->left_out = "is not the image that the masks belong to";
}

static void recognise_tags(Region *region, Profile *target)
{
    Dictionary seen = {0};
    TextScan cells = text_scan_start(target->column);
    for (int64_t row = 0; row < target->column->table->rows && seen.count < MOST_LISTS; row++) {
        const Slice cell = slice_trim_fully(text_scan_at(&cells, row));
        if (!missing_has_text(target->column->missing, cell, DECIMAL_POINT))
            dictionary_add(&seen, cell);
    }
    text_scan_finish(&cells);
    TextList lists = {0};
    for (int32_t code = 0; code < seen.count; code++)
        APPEND(region, lists, dictionary_text(&seen, code).bytes);
    const TagList found = find_tag_list(lists);
    const char *separator = found.example ? found.separator : lists_have_spaced_tags(lists) ? " " : NULL;
    if (separator) {
        target->content = CONTENT_TAGS;
        target->encoder = region_format(region, "{type: tags, separator: '%s'}", separator);
    }
    dictionary_free(&seen);
}

void survey_recognise_target(Region *region, Survey *survey)
{
    Profile *target = survey->target;
    if (survey->windowed || target->left_out)
        return;
    if (target->content == CONTENT_IMAGE)
        recognise_masks(survey);
    else if ((target->content == CONTENT_CATEGORY || target->content == CONTENT_SENTENCE) &&
             target->column->form == FORM_TEXT && !target->column->source_columns[0]->usual_encoder)
        recognise_tags(region, target);
}
