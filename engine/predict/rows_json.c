/* Turns JSON values into cells. */
#include "engine/predict/rows_json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_PATH = 1024 };

RowCell rows_flag_cell(const InputColumn *column, bool flag)
{
    const char *text = column->flag_spellings[flag] ? column->flag_spellings[flag] : flag ? "true" : "false";
    return column->kind == INPUT_TEXT ? (RowCell){GIVEN_TEXT, (int32_t)strlen(text), text}
                                      : (RowCell){GIVEN_NUMBER, .number = flag};
}

static RowCell text_cell(Region *region, JsonValue string)
{
    const JsonValue content = json_unquote(region, string);
    return (RowCell){GIVEN_TEXT, (int32_t)content.length, content.bytes};
}

/* Going by the first item at each depth. It stops at an empty list, or at too many axes. */
static Shape shape_of(JsonValue value)
{
    Shape shape = {0};
    for (JsonWalk walk = {value};
         walk.collection.kind == JSON_IS_LIST && shape.rank + 1 < MAX_RANK && json_next(&walk);
         walk = (JsonWalk){walk.value})
        shape.sizes[shape.rank++] = json_count(walk.collection);
    return shape;
}

static bool fill_array(JsonValue value, const Shape *shape, int axis, double **out)
{
    if (axis == shape->rank) {
        *(*out)++ = value.kind == JSON_IS_NUMBER ? json_number(value)
                    : value.kind == JSON_IS_FLAG ? (double)json_spells(value, "true")
                                                 : NAN;
        return value.kind < JSON_IS_STRING;
    }
    int64_t count = 0;
    for (JsonWalk walk = {value}; value.kind == JSON_IS_LIST && json_next(&walk);)
        TRY(++count <= shape->sizes[axis] && fill_array(walk.value, shape, axis + 1, out));
    return count == shape->sizes[axis];
}

static bool set_array(Rows *rows, int64_t row, int64_t column, JsonValue list, Error *error)
{
    const Shape shape = shape_of(list);
    if (shape.rank > 0 && shape_count(shape) < list.length) {
        CellArray *array = rows_new_array(rows, shape, error);
        TRY(array);
        *rows_cell(rows, row, column) = (RowCell){GIVEN_ARRAY, .array = array};
        if (fill_array(list, &shape, 0, &(double *){array->values}))
            return true;
    }
    rows_fault(rows, row, "column '%s' is an array, whose lists must hold numbers and be of one length",
               rows->columns.items[column].name);
    return true;
}

static bool set_files(Rows *rows, int64_t row, int64_t column, JsonValue list, Error *error)
{
    const int64_t count = json_count(list);
    bool fits = count <= MAX_STEPS;
    for (JsonWalk walk = {list}; fits && json_next(&walk);)
        fits = walk.value.kind == JSON_IS_STRING;
    if (!fits || rows->is_piped) {
        rows_fault(rows, row, "column '%s' takes %s", rows->columns.items[column].name,
                   rows->is_piped ? "a path" : "a file in base64, or a list of at most 16,384 such frames");
        return true;
    }
    RowCell *files = rows_new_list(rows, count, error);
    TRY(files);
    *rows_cell(rows, row, column) = (RowCell){GIVEN_LIST, (int32_t)count, .list = files};
    for (JsonWalk walk = {list}; json_next(&walk);)
        *files++ = text_cell(rows->region, walk.value);
    return true;
}

RowCell rows_json_cell(Region *region, const InputColumn *column, JsonValue value)
{
    if (value.kind == JSON_IS_STRING)
        return text_cell(region, value);
    if (value.kind == JSON_IS_FLAG)
        return rows_flag_cell(column, json_spells(value, "true"));
    if (value.kind == JSON_IS_NUMBER && !json_spells(value, "NaN"))
        return (RowCell){GIVEN_NUMBER, (int32_t)value.length, value.bytes, {json_number(value)}};
    return (RowCell){GIVEN_NULL};
}

bool rows_json_set_cell(Rows *rows, int64_t row, int64_t column, JsonValue value, Error *error)
{
    const InputColumn *input = &rows->columns.items[column];
    *rows_cell(rows, row, column) = rows_json_cell(rows->region, input, value);
    if (value.kind == JSON_IS_LIST && input->kind == INPUT_ARRAY)
        return set_array(rows, row, column, value, error);
    if (value.kind == JSON_IS_LIST && input->kind == INPUT_FILES)
        return set_files(rows, row, column, value, error);
    if (value.kind >= JSON_IS_LIST)
        rows_fault(rows, row, "column '%s' cannot take %s", input->name,
                   value.kind == JSON_IS_LIST ? "a list" : "an object");
    return true;
}

int64_t rows_json_find_column(const Rows *rows, JsonValue name, bool *exact)
{
    const JsonValue content = json_unquote(rows->region, name);
    return rows_find_column(rows, content.bytes, content.length, exact);
}

/* `path` holds the keys that lead here, each with its dot, in its first `depth` bytes. */
static bool set_members(Rows *rows, int64_t row, JsonValue object, char *path, int64_t depth, Error *error)
{
    for (JsonWalk walk = {object}; json_next(&walk);) {
        const JsonValue key = json_unquote(rows->region, walk.key);
        const int64_t length = depth + key.length;
        const bool fits = length < LONGEST_PATH;
        if (fits)
            *(char *)mempcpy(path + depth, key.bytes, (size_t)key.length) = '.';
        bool exact;
        const int64_t column = depth == 0 ? rows_find_column(rows, key.bytes, key.length, &exact)
                               : fits     ? rows_find_column(rows, path, length, &exact)
                                          : -1;
        if (column < 0 && fits && walk.value.kind == JSON_IS_OBJECT)
            TRY(set_members(rows, row, walk.value, path, length + 1, error));
        if (column >= 0 && (exact || rows_cell(rows, row, column)->kind == GIVEN_ABSENT))
            TRY(rows_json_set_cell(rows, row, column, walk.value, error));
    }
    return true;
}

bool rows_json_set_row(Rows *rows, int64_t row, JsonValue object, Error *error)
{
    char path[LONGEST_PATH];
    if (object.kind == JSON_IS_OBJECT)
        return set_members(rows, row, object, path, 0, error);
    rows_fault(rows, row, "a row must be an object, as in {\"%s\": ...}", rows->columns.items[0].name);
    return true;
}
