/* Takes each tensor's elements in turn, from JSON or from little-endian bytes. */
#include "engine/serve/input_tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/predict/rows_json.h"
#include "engine/serve/request_rows.h"

typedef struct {
    const char *name;
    enum { OF_FLAGS, OF_UNSIGNED, OF_SIGNED, OF_FLOATS, OF_TEXTS } family;
    int bytes; /* of an element, or of a text's length */
} Datatype;

static const Datatype datatypes[] = {
    {"FP64", OF_FLOATS, 8},     {"FP32", OF_FLOATS, 4},     {"BYTES", OF_TEXTS, 4},
    {"BOOL", OF_FLAGS, 1},      {"INT8", OF_SIGNED, 1},     {"INT16", OF_SIGNED, 2},
    {"INT32", OF_SIGNED, 4},    {"INT64", OF_SIGNED, 8},    {"UINT8", OF_UNSIGNED, 1},
    {"UINT16", OF_UNSIGNED, 2}, {"UINT32", OF_UNSIGNED, 4}, {"UINT64", OF_UNSIGNED, 8},
};

typedef struct {
    Rows *rows;
    int64_t column;
    const Datatype *type;
    int64_t count;    /* of rows */
    Shape cell_shape; /* the other axes */

    const char *at, *end;            /* if it is binary */
    JsonWalk lists[JSON_MOST_DEPTH]; /* if not: those around the next element, since they may be nested */
    int depth;
} InputTensor;

static bool next_json(InputTensor *tensor, JsonValue *value)
{
    while (tensor->depth > 0) {
        JsonWalk *list = &tensor->lists[tensor->depth - 1];
        if (!json_next(list)) {
            tensor->depth--;
        } else if (list->value.kind == JSON_IS_LIST) {
            tensor->lists[tensor->depth++] = (JsonWalk){list->value};
        } else {
            *value = list->value;
            return true;
        }
    }
    return false;
}

static RowCell integer_cell(const InputTensor *tensor, uint64_t bits)
{
    const uint64_t sign = (uint64_t)1 << (8 * tensor->type->bytes - 1);
    const bool negative = tensor->type->family == OF_SIGNED && (bits & sign);
    const uint64_t size = negative ? 2 * sign - bits : bits;
    RowCell cell = {GIVEN_NUMBER, .number = negative ? -(double)size : (double)size};
    if (tensor->rows->columns.items[tensor->column].kind == INPUT_TEXT) {
        cell.text = region_format(tensor->rows->region, "%s%" PRIu64, negative ? "-" : "", size);
        cell.length = (int32_t)strlen(cell.text);
    }
    return cell;
}

static RowCell float_cell(const InputTensor *tensor, uint64_t bits)
{
    RowCell cell = {GIVEN_NUMBER};
    if (tensor->type->bytes == sizeof(double)) {
        memcpy(&cell.number, &bits, sizeof(double));
        return cell;
    }
    float single;
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    /* A lone 0.1 or -999.9 must still match the class or the marker of that name. */
    const bool in_array = tensor->rows->columns.items[tensor->column].kind == INPUT_ARRAY;
    cell.number = in_array || !isfinite(single) ? single : strtod(format_float(single).text, NULL);
    return cell;
}

static bool next_binary(InputTensor *tensor, RowCell *cell)
{
    const Datatype *type = tensor->type;
    TRY(tensor->end - tensor->at >= type->bytes);
    uint64_t bits = 0;
    for (int i = 0; i < type->bytes; i++)
        bits |= (uint64_t)(uint8_t)*tensor->at++ << 8 * i;
    if (type->family == OF_TEXTS) {
        TRY(bits <= (uint64_t)(tensor->end - tensor->at));
        *cell = (RowCell){GIVEN_TEXT, (int32_t)bits, tensor->at};
        tensor->at += bits;
    } else if (type->family == OF_FLAGS) {
        *cell = rows_flag_cell(&tensor->rows->columns.items[tensor->column], bits != 0);
    } else {
        *cell = type->family == OF_FLOATS ? float_cell(tensor, bits) : integer_cell(tensor, bits);
    }
    return true;
}

static bool next_element(InputTensor *tensor, RowCell *cell, Error *error)
{
    const InputColumn *column = &tensor->rows->columns.items[tensor->column];
    JsonValue value = {JSON_IS_ABSENT};
    if (tensor->at ? !next_binary(tensor, cell) : !next_json(tensor, &value) || value.kind == JSON_IS_OBJECT)
        return fail(error, STATUS_DATA, "input '%s' has fewer elements than its shape says", column->name);
    if (!tensor->at)
        *cell = rows_json_cell(tensor->rows->region, column, value);
    return true;
}

static bool read_array(InputTensor *tensor, RowCell *cell, Error *error)
{
    CellArray *array = rows_new_array(tensor->rows, tensor->cell_shape, error);
    TRY(array);
    *cell = (RowCell){GIVEN_ARRAY, .array = array};
    for (int64_t i = 0, count = shape_count(array->shape); i < count; i++) {
        RowCell element = {GIVEN_NULL};
        TRY(next_element(tensor, &element, error));
        array->values[i] = element.kind == GIVEN_NUMBER ? element.number : NAN;
    }
    return true;
}

static bool read_frames(InputTensor *tensor, RowCell *cell, Error *error)
{
    const int64_t count = shape_count(tensor->cell_shape);
    RowCell *frames = rows_new_list(tensor->rows, count, error);
    TRY(frames);
    *cell = (RowCell){GIVEN_LIST, (int32_t)count, .list = frames};
    for (int64_t i = 0; i < count; i++)
        TRY(next_element(tensor, &frames[i], error));
    return true;
}

static bool read_cells(InputTensor *tensor, Error *error)
{
    Rows *rows = tensor->rows;
    const InputColumn *column = &rows->columns.items[tensor->column];
    const int64_t width = shape_count(tensor->cell_shape);
    const bool holds_texts = tensor->type->family == OF_TEXTS;
    const bool is_array = column->kind == INPUT_ARRAY && !holds_texts && tensor->cell_shape.rank > 0;
    const bool is_frames = column->kind == INPUT_FILES && holds_texts && width > 1 && width <= MAX_STEPS;
    if (width != 1 && !is_array && !is_frames)
        return fail(error, STATUS_DATA, "input '%s' must have the shape [rows, 1]", column->name);
    for (int64_t row = 0; row < rows->count; row++)
        TRY((is_array    ? read_array
             : is_frames ? read_frames
                         : next_element)(tensor, rows_cell(rows, row, tensor->column), error));
    return (tensor->at ? tensor->at == tensor->end : !next_json(tensor, &(JsonValue){0})) ||
           fail(error, STATUS_DATA, "input '%s' has more elements than its shape says", column->name);
}

static bool read_size(JsonValue value, int64_t *size)
{
    const double number = value.kind == JSON_IS_NUMBER ? json_number(value) : NAN;
    TRY(number >= 0 && number <= INT32_MAX && number == floor(number));
    *size = (int64_t)number;
    return true;
}

static bool read_shape(InputTensor *tensor, JsonValue list)
{
    JsonWalk walk = {list};
    Shape *shape = &tensor->cell_shape;
    TRY(list.kind == JSON_IS_LIST && json_next(&walk) && read_size(walk.value, &tensor->count));
    for (; json_next(&walk); shape->rank++)
        TRY(shape->rank + 1 < MAX_RANK && read_size(walk.value, &shape->sizes[shape->rank]) &&
            shape->sizes[shape->rank] > 0);
    return true;
}

static bool read_tensor(Exchange *exchange, InputTensor *tensor, JsonValue input, Error *error)
{
    Rows *rows = tensor->rows;
    const char *name = rows->columns.items[tensor->column].name;
    const JsonValue datatype = json_member(input, "datatype"), data = json_member(input, "data");
    for (const Datatype *type = datatypes; type < datatypes + COUNT_OF(datatypes); type++)
        tensor->type = json_spells(datatype, type->name) ? type : tensor->type;
    if (!tensor->type)
        return fail(error, STATUS_DATA,
                    "input '%s' needs the datatype FP64, FP32, BYTES, BOOL or that of an integer", name);
    if (!read_shape(tensor, json_member(input, "shape")))
        return fail(error, STATUS_DATA, "input '%s' needs a shape, as in [rows, 1]", name);
    if (!tensor->at && data.kind != JSON_IS_LIST)
        return fail(error, STATUS_DATA, "input '%s' needs a list of 'data', or a 'binary_data_size'", name);
    if (!rows->cells)
        TRY(request_add_rows(exchange, rows, tensor->count, error));
    if (tensor->count != rows->count)
        return fail(error, STATUS_DATA, "input '%s' has %" PRId64 " rows, but the first has %" PRId64, name,
                    tensor->count, rows->count);
    tensor->lists[tensor->depth++] = (JsonWalk){data};
    return read_cells(tensor, error);
}

bool input_tensors_read(Exchange *exchange, Rows *rows, JsonValue inputs, const char *binary,
                        int64_t binary_bytes, Error *error)
{
    const char *end = binary + binary_bytes;
    bool *given = NEW_ARRAY(rows->region, bool, rows->columns.count), exact;
    for (JsonWalk walk = {inputs}; json_next(&walk);) {
        const JsonValue name = json_member(walk.value, "name"),
                        size = json_member(json_member(walk.value, "parameters"), "binary_data_size");
        int64_t bytes = 0;
        if (name.kind != JSON_IS_STRING)
            return fail(error, STATUS_DATA, "each input needs a name");
        if (size.kind != JSON_IS_ABSENT && (!read_size(size, &bytes) || bytes > end - binary))
            return fail(error, STATUS_DATA,
                        "the body has fewer bytes than the inputs' 'binary_data_size' say");
        const int64_t column = rows_json_find_column(rows, name, &exact);
        if (column >= 0 && given[column])
            return fail(error, STATUS_DATA, "input '%s' is given twice", rows->columns.items[column].name);
        if (column >= 0) {
            InputTensor tensor = {rows, column, .at = size.kind != JSON_IS_ABSENT ? binary : NULL,
                                  .end = binary + bytes};
            given[column] = true;
            TRY(read_tensor(exchange, &tensor, walk.value, error));
        }
        binary += bytes;
    }
    if (binary < end)
        return fail(error, STATUS_DATA, "the body has more bytes than the inputs' 'binary_data_size' say");
    return rows->cells ||
           fail(error, STATUS_DATA, "the request has no input '%s'", rows->columns.items[0].name);
}
