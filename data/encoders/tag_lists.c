/* Tells lists of tags from names that have a comma in them. */
#include "data/encoders/tag_lists.h"

#include "data/parse/numeral.h"
#include "data/table/dictionary.h"

enum { MOST_EXAMINED = 5000 };
enum { LEADS = 1, FOLLOWS = 2 };

/* Without the brackets and quotes of a list that Python or JSON wrote. */
static Slice take_tag(const char **text, char separator)
{
    Slice tag = {*text, strchrnul(*text, separator) - *text};
    *text = tag.bytes[tag.length] ? *text + tag.length + 1 : NULL;
    while (tag.length > 0 && strchr(" [{('\"", *tag.bytes))
        tag = slice_from(tag, 1);
    while (tag.length > 0 && strchr(" ]})'\"", tag.bytes[tag.length - 1]))
        tag.length--;
    return tag;
}

/*
 * A tag comes first in one list and later in another, which the parts of "Portland, OR" do not. Semicolons
 * and bars are rare in names, so with those it is enough that the parts recur.
 */
static const char *find_with(TextList classes, char separator)
{
    Dictionary tags = {0};
    Buffer places = {0}; /* by tag */
    const char *example = NULL;
    const int64_t count = min64(classes.count, MOST_EXAMINED);
    int64_t lists = 0, parts = 0, movable = 0;
    for (int64_t i = 0; i < count; i++) {
        const char *name = classes.items[i];
        if (numeral_read(slice_of(name), DECIMAL_EITHER, &(double){0}) != NUMERAL_NONE && strchr(name, ','))
            continue;
        for (const char *rest = name; rest; parts++) {
            const char place = rest == name ? LEADS : FOLLOWS;
            const int32_t known = tags.count, code = dictionary_add(&tags, take_tag(&rest, separator));
            char *seen = (char *)buffer_resize(&places, tags.count) + code;
            *seen = code < known ? *seen : place;
            movable += !(*seen & place);
            *seen |= place;
        }
        lists += strchr(name, separator) != NULL;
        example = !example && strchr(name, separator) ? name : example;
    }
    const bool recur = strchr(";|", separator) && 2 * lists >= count && 2 * parts >= 3 * (int64_t)tags.count;
    const bool listed = recur || 3 * movable >= tags.count;
    dictionary_free(&tags);
    buffer_free(&places);
    return listed ? example : NULL;
}

const char *find_tag_list(TextList classes)
{
    const char *example = NULL;
    for (const char *separator = ";|,"; *separator && !example; separator++)
        example = find_with(classes, *separator);
    return example;
}
