/* Reads lists of tags, and tells them from names that have a comma in them. */
#include "data/encoders/tag_lists.h"

#include "data/parse/numeral.h"
#include "data/table/dictionary.h"

enum { MOST_EXAMINED = 5000 };
enum { LEADS = 1, FOLLOWS = 2 };

/* Whether the text starts with one of `opening`, and ends with its partner in `closing`. */
static bool is_enclosed(Slice text, const char *opening, const char *closing)
{
    const char *first = text.length >= 2 && text.bytes[0] ? strchr(opening, text.bytes[0]) : NULL;
    return first && text.bytes[text.length - 1] == closing[first - opening];
}

TagReader tag_reader_start(Slice cell, const char *separator)
{
    cell = slice_trim_fully(cell);
    const bool bracketed = is_enclosed(cell, "[{(", "]})");
    const Slice inner = bracketed ? slice_trim((Slice){cell.bytes + 1, cell.length - 2}) : cell;
    /* As "(new); big (red)" shows, brackets at both ends need not be a pair. */
    const bool quoted = inner.length > 0 && (inner.bytes[0] == '"' || inner.bytes[0] == '\'');
    const bool is_list = bracketed && (quoted || !memchr(inner.bytes, cell.bytes[0], (size_t)inner.length));
    return (TagReader){is_list ? inner : cell, separator, is_list};
}

/* The length of the quoted text that the list goes on with, in which a separator is none; or 0. */
static int64_t quoted_length(const TagReader *reader)
{
    const Slice rest = reader->rest;
    if (!reader->quoted || rest.length == 0 || (rest.bytes[0] != '"' && rest.bytes[0] != '\''))
        return 0;
    const char *end = memchr(rest.bytes + 1, rest.bytes[0], (size_t)rest.length - 1);
    return end ? end + 1 - rest.bytes : 0;
}

bool tag_reader_next(TagReader *reader, Slice *tag)
{
    const size_t gap = strlen(reader->separator);
    while ((reader->rest = slice_trim_fully(reader->rest)).length > 0) {
        const Slice rest = reader->rest, open = slice_from(rest, quoted_length(reader));
        const char *end = memmem(open.bytes, (size_t)open.length, reader->separator, gap);
        const int64_t length = end ? end - rest.bytes : rest.length;
        reader->rest = slice_from(rest, end ? length + (int64_t)gap : length);
        *tag = slice_trim_fully((Slice){rest.bytes, length});
        if (reader->quoted && is_enclosed(*tag, "\"'", "\"'"))
            *tag = slice_trim_fully((Slice){tag->bytes + 1, tag->length - 2});
        if (tag->length > 0)
            return true;
    }
    return false;
}

/*
 * A tag comes first in one list and later in another, which the parts of "Portland, OR" do not. Semicolons
 * and bars are rare in names, so with those it is enough that the parts recur.
 */
static const char *find_with(TextList classes, char separator)
{
    Dictionary tags = {0};
    Buffer places = {0}; /* by tag */
    const char *example = NULL, between[] = {separator, 0};
    const int64_t count = min64(classes.count, MOST_EXAMINED);
    int64_t lists = 0, parts = 0, movable = 0;
    for (int64_t i = 0; i < count; i++) {
        const char *name = classes.items[i];
        if (numeral_read(slice_of(name), DECIMAL_EITHER, &(double){0}) != NUMERAL_NONE && strchr(name, ','))
            continue;
        TagReader reader = tag_reader_start(slice_of(name), between);
        Slice tag;
        for (char place = LEADS; tag_reader_next(&reader, &tag); place = FOLLOWS, parts++) {
            const int32_t known = tags.count, code = dictionary_add(&tags, tag);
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

/* Whether no list has a word twice, and two neighbours are never found the other way round. */
static bool keep_one_order(TextList lists, Dictionary *words, int64_t *longest)
{
    Dictionary pairs = {0};
    Buffer latest = {0}; /* by word: the last list that had it */
    bool ordered = true;
    for (int64_t i = 0; ordered && i < lists.count; i++) {
        TagReader reader = tag_reader_start(slice_of(lists.items[i]), " ");
        Slice word;
        for (int32_t before = -1, length = 1; ordered && tag_reader_next(&reader, &word); length++) {
            const int32_t known = words->count, code = dictionary_add(words, word);
            const int32_t forth[] = {before, code}, back[] = {code, before};
            int64_t *last = (int64_t *)buffer_resize(&latest, words->count * (int64_t)sizeof *last) + code;
            ordered = (code == known || *last != i) &&
                      dictionary_find(&pairs, (Slice){(const char *)back, sizeof back}) < 0;
            dictionary_add(&pairs, (Slice){(const char *)forth, sizeof forth});
            *longest = max64(*longest, length);
            *last = i;
            before = code;
        }
    }
    dictionary_free(&pairs);
    buffer_free(&latest);
    return ordered;
}

/* Names such as "very good" have few words, and not many more combinations than words. */
bool lists_have_spaced_tags(TextList lists)
{
    Dictionary words = {0};
    int64_t longest = 0;
    const bool combine =
        keep_one_order(lists, &words, &longest) && longest >= 3 && lists.count >= 2 * (int64_t)words.count;
    dictionary_free(&words);
    return combine && find_with(lists, ' ');
}

TagList find_tag_list(TextList classes)
{
    TagList list = {0};
    for (const char *separator = USUAL_TAG_SEPARATORS; *separator && !list.example; separator++)
        list = (TagList){find_with(classes, *separator), {*separator}};
    return list;
}
