/* Parses a value with Jansson, and flattens it. */
#include "data/sources/json_cells.h"

#include <ctype.h>
#include <math.h>

enum {
    FLAGS = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL,
    INT64_DIGITS = 18,
    LONGEST_NAME = 1024
};

int64_t json_quoted_length(Slice text)
{
    for (int64_t at = 1; at < text.length; at += text.bytes[at] == '\\' ? 2 : 1)
        if (text.bytes[at] == '"')
            return at + 1;
    return 0;
}

/* A string, a run of what numbers and words are made of, or else one byte. */
static Slice first_token(Slice text)
{
    int64_t length = *text.bytes == '"' ? json_quoted_length(text) : 0;
    if (*text.bytes == '"')
        return (Slice){text.bytes, length ? length : text.length};
    while (length < text.length && (isalnum((uint8_t)text.bytes[length]) ||
                                    (text.bytes[length] && strchr("+-.", text.bytes[length]))))
        length++;
    return (Slice){text.bytes, max64(length, 1)};
}

static bool is_beyond_jansson(Slice token)
{
    slice_take_prefix(&token, "-");
    int64_t digits = 0;
    while (digits < token.length && is_digit(token.bytes[digits]))
        digits++;
    return (digits == token.length && digits > INT64_DIGITS) || slice_equals_any_case(token, "Infinity");
}

static void mend(Slice text, Buffer *out)
{
    for (Slice token; text.length > 0; text = slice_from(text, token.length)) {
        token = first_token(text);
        const bool quotes = is_beyond_jansson(token);
        const Slice mended = slice_equals_any_case(token, "NaN") ? slice_of("null") : token;
        buffer_append(out, "\"", quotes);
        buffer_append(out, mended.bytes, mended.length);
        buffer_append(out, "\"", quotes);
    }
}

json_t *json_cells_parse(Slice text, json_error_t *problem)
{
    json_t *value = json_loadb(text.bytes, (size_t)text.length, FLAGS, problem);
    if (value || text.length == 0)
        return value;
    Buffer mended = {0};
    mend(text, &mended);
    value = json_loadb(mended.bytes, (size_t)mended.length, FLAGS, problem);
    buffer_free(&mended);
    return value;
}

static Slice text_of(const json_t *string)
{
    return (Slice){json_string_value(string), (int64_t)json_string_length(string)};
}

/* Returns why the list is no array of that shape, or NULL. */
static const char *gather_numbers(const json_t *value, Shape shape, int axis, Buffer *out)
{
    if (axis < shape.rank ? (int64_t)json_array_size(value) != shape.sizes[axis] : json_is_array(value))
        return RAGGED_LISTS;
    for (size_t i = 0; axis < shape.rank && i < json_array_size(value); i++) {
        const char *refusal = gather_numbers(json_array_get(value, i), shape, axis + 1, out);
        if (refusal)
            return refusal;
    }
    if (json_is_object(value) || json_is_string(value))
        return "it holds lists of objects, or of mixed values; add it to data.ignore";
    if (axis == shape.rank)
        BUFFER_PUSH(out, double,
                    json_is_null(value)   ? NAN
                    : json_is_true(value) ? 1
                                          : json_number_value(value));
    return NULL;
}

static bool join_texts(const json_t *list, Buffer *out)
{
    bool has_text = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_string(item) && !json_is_null(item))
            return false;
        has_text |= json_is_string(item);
        buffer_append(out, LIST_SEPARATOR, i > 0);
        buffer_append(out, text_of(item).bytes, text_of(item).length);
    }
    return has_text;
}

void json_cells_put_list(Snapshot *snapshot, int64_t column, const json_t *list)
{
    Shape shape = {0};
    for (const json_t *first = list; json_array_size(first) > 0 && shape.rank < MAX_RANK - 1;
         first = json_array_get(first, 0))
        shape.sizes[shape.rank++] = (int64_t)json_array_size(first);
    Buffer items = {0};
    if (join_texts(list, &items)) {
        snapshot_state_text(snapshot, column);
        snapshot_put_text(snapshot, column, (Slice){items.bytes, items.length});
    } else if (shape.rank > 0) {
        items.length = 0;
        const char *refusal = gather_numbers(list, shape, 0, &items);
        if (refusal)
            snapshot_refuse(snapshot, column, refusal);
        else
            snapshot_put_array(snapshot, column, shape, (const double *)items.bytes);
    }
    buffer_free(&items);
}

static void put_value(Snapshot *snapshot, int64_t column, const json_t *value)
{
    if (json_is_string(value))
        snapshot_put_text(snapshot, column, text_of(value));
    else if (json_is_integer(value))
        snapshot_put_integer(snapshot, column, json_integer_value(value));
    else if (json_is_real(value))
        snapshot_put_number(snapshot, column, json_real_value(value));
    else if (json_is_boolean(value))
        snapshot_put_boolean(snapshot, column, json_is_true(value));
    else if (json_is_array(value))
        json_cells_put_list(snapshot, column, value);
}

/* `name` holds `length` bytes of the path to the object. A name that is cut may meet another, and be refused.
 */
static void put_members(Snapshot *snapshot, json_t *object, char *name, int64_t length)
{
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const char *key = json_object_iter_key(member);
        char *end = mempcpy(name + length, key, strnlen(key, (size_t)max64(LONGEST_NAME - length, 0)));
        json_t *value = json_object_iter_value(member);
        *end = json_is_object(value) ? '.' : '\0';
        if (json_is_object(value))
            put_members(snapshot, value, name, min64(end + 1 - name, LONGEST_NAME));
        else
            put_value(snapshot, snapshot_column(snapshot, name), value);
    }
}

void json_cells_put_row(Snapshot *snapshot, json_t *object)
{
    char name[LONGEST_NAME + 1];
    put_members(snapshot, object, name, 0);
}
