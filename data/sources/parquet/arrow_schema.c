/* Follows the few offsets of Arrow's Schema.fbs that lead to zones, durations, dictionaries and periods. */
#include "data/sources/parquet/arrow_schema.h"

enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, DURATION_UNIT = 0, TIMESTAMP_ZONE = 1 };
enum { FIELD_NAME, FIELD_KIND = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN, FIELD_METADATA };
enum { PAIR_VALUE = 1 };
enum { KIND_TIMESTAMP = 10, KIND_STRUCT = 13, KIND_DURATION = 18 };
enum { OFFSET_BYTES = 4, DEEPEST = 64, LONGEST_NAME = 1024 };

/* Places are offsets from the start of the bytes, and 0 stands for a field that is absent. */
typedef struct {
    Region *region;
    Slice bytes;
    ArrowFieldList *fields;
    int64_t visits_left; /* offsets may share their targets, which could make a walk endless */
    bool is_damaged;
} Flatbuffer;

static int64_t number(Flatbuffer *buffer, int64_t at, int width)
{
    buffer->is_damaged |= at < 0 || at + width > buffer->bytes.length;
    int64_t value = 0;
    while (!buffer->is_damaged && width-- > 0)
        value = value << 8 | (uint8_t)buffer->bytes.bytes[at + width];
    return value;
}

static int64_t member(Flatbuffer *buffer, int64_t table, int64_t index)
{
    const int64_t layout = table - (int32_t)number(buffer, table, OFFSET_BYTES), entry = 4 + 2 * index;
    const int64_t offset = table && entry < number(buffer, layout, 2) ? number(buffer, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

static int64_t follow(Flatbuffer *buffer, int64_t at)
{
    return at ? at + number(buffer, at, OFFSET_BYTES) : 0;
}

static const char *text(Flatbuffer *buffer, int64_t table, int index)
{
    const int64_t at = follow(buffer, member(buffer, table, index));
    const int64_t length = at ? number(buffer, at, OFFSET_BYTES) : 0;
    buffer->is_damaged |= at + OFFSET_BYTES + length > buffer->bytes.length;
    return buffer->is_damaged ? ""
                              : region_format(buffer->region, "%.*s", (int)min64(length, LONGEST_NAME),
                                              buffer->bytes.bytes + at + OFFSET_BYTES);
}

static double duration_ticks(Flatbuffer *buffer, int64_t type)
{
    static const double by_unit[] = {1, 1e3, 1e6, 1e9};
    const int64_t unit = member(buffer, type, DURATION_UNIT);
    return by_unit[unit ? number(buffer, unit, 2) % COUNT_OF(by_unit) : 1];
}

/* The name of an extension type is among the values of the field's metadata. */
static bool is_period(Flatbuffer *buffer, int64_t field)
{
    enum { PAIRS_TRIED = 4 };
    const int64_t list = follow(buffer, member(buffer, field, FIELD_METADATA));
    const int64_t count = list ? min64(number(buffer, list, OFFSET_BYTES), PAIRS_TRIED) : 0;
    for (int64_t i = 1; i <= count; i++)
        if (text_equal(text(buffer, follow(buffer, list + i * OFFSET_BYTES), PAIR_VALUE), "pandas.period"))
            return true;
    return false;
}

static void add_fields(Flatbuffer *buffer, int64_t list, const char *prefix, int depth)
{
    const int64_t count = list ? number(buffer, list, OFFSET_BYTES) : 0;
    for (int64_t i = 1; i <= count && !buffer->is_damaged; i++) {
        buffer->is_damaged = --buffer->visits_left < 0 || depth > DEEPEST;
        const int64_t field = follow(buffer, list + i * OFFSET_BYTES),
                      kind_at = member(buffer, field, FIELD_KIND);
        const int64_t kind = kind_at ? number(buffer, kind_at, 1) : 0;
        const int64_t type = follow(buffer, member(buffer, field, FIELD_TYPE));
        const char *name = region_format(buffer->region, "%.*s%s%s", LONGEST_NAME, prefix,
                                         text(buffer, field, FIELD_NAME), kind == KIND_STRUCT ? "." : "");
        if (kind == KIND_STRUCT)
            add_fields(buffer, follow(buffer, member(buffer, field, FIELD_CHILDREN)), name, depth + 1);
        else
            APPEND(buffer->region, *buffer->fields,
                   (ArrowField){name, kind == KIND_TIMESTAMP ? text(buffer, type, TIMESTAMP_ZONE) : "",
                                kind == KIND_DURATION ? duration_ticks(buffer, type) : 0,
                                member(buffer, field, FIELD_DICTIONARY) != 0, is_period(buffer, field)});
    }
}

/* The message follows its length, which since Arrow 0.15 follows a mark of all ones. */
bool arrow_schema_read(Region *region, Slice message, ArrowFieldList *fields)
{
    *fields = (ArrowFieldList){0};
    Flatbuffer buffer = {region, message, fields, message.length / (2 * (int64_t)OFFSET_BYTES)};
    const int64_t root = follow(&buffer, number(&buffer, 0, OFFSET_BYTES) == UINT32_MAX ? 8 : 4);
    const int64_t schema = follow(&buffer, member(&buffer, root, MESSAGE_HEADER));
    add_fields(&buffer, follow(&buffer, member(&buffer, schema, SCHEMA_FIELDS)), "", 0);
    return !buffer.is_damaged;
}
