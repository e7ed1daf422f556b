/* Reads rows of HDF5 columns as numbers or text. */
#include <stdio.h>

#include "data/parse/zone.h"
#include "data/sources/hdf5/file.h"
#include "data/table/column_chunk.h"

enum { LONGEST_ENUM_NAME = 256, MOST_FILES_CHECKED = 16 };
#define MOST_SLAB_BYTES (16 * MIB)

/* Some rows of one column, ready to be read. */
typedef struct {
    Hdf5File *file;
    const SourceColumn *source_column;
    const Hdf5Column *column;
    int64_t first, count;
    hid_t cell_type, value_type;
    int64_t offset; /* of the column in a stored row */
} Selection;

/* A file that is changed under HDF5 is as good as damaged. Many linked ones wait for the command's own
 * checks. */
static bool check_unchanged(const Hdf5File *file, Error *error)
{
    for (int64_t i = 0; i < min64(file->watched.count, MOST_FILES_CHECKED); i++)
        TRY(stamp_check(file->watched.items[i].path, &file->watched.items[i].stamp, error));
    return true;
}

static bool select_rows(Selection *selection, Hdf5File *file, const SourceColumn *source_column,
                        int64_t first, int64_t count, Error *error)
{
    const Hdf5Column *column = source_column->handle;
    TRY(check_unchanged(file, error));
    TRY(hdf5_open_rows(file, column->dataset, first, count, error));
    hid_t type = H5Dget_type(column->dataset->id);
    size_t offset = 0;
    for (int64_t i = 0; i < column->members.count; i++) {
        unsigned index = (unsigned)H5Tget_member_index(type, column->members.items[i]);
        hid_t member = H5Tget_member_type(type, index);
        offset += H5Tget_member_offset(type, index);
        H5Tclose(type);
        type = member;
    }
    hid_t value_type = H5Tget_class(type) == H5T_ARRAY ? H5Tget_super(type) : H5Tcopy(type);
    offset += (size_t)column->element * H5Tget_size(value_type);
    *selection = (Selection){file, source_column, column, first, count, type, value_type, (int64_t)offset};
    return true;
}

static void release_selection(const Selection *selection)
{
    H5Tclose(selection->value_type);
    H5Tclose(selection->cell_type);
}

/* A cell that is stored as [c][b][a][row] becomes [row][a][b][c]. */
static void reverse_axes(const char *stored, const hsize_t *sizes, int rank, int64_t value_bytes, char *out)
{
    int64_t rows = (int64_t)sizes[rank - 1], width = 1;
    for (int axis = 0; axis < rank - 1; axis++)
        width *= (int64_t)sizes[axis];
    for (int64_t place = 0; place < width; place++) {
        int64_t index = 0;
        for (int64_t axis = rank - 2, rest = place; axis >= 0; rest /= (int64_t)sizes[axis--])
            index = index * (int64_t)sizes[axis] + rest % (int64_t)sizes[axis];
        for (int64_t row = 0; row < rows; row++)
            memcpy(out + (row * width + index) * value_bytes, stored + (place * rows + row) * value_bytes,
                   (size_t)value_bytes);
    }
}

static bool read_rows(const Hdf5Dataset *dataset, int64_t first, int64_t count, hid_t type, void *out)
{
    hid_t space = H5Dget_space(dataset->id);
    hsize_t start[H5S_MAX_RANK] = {0}, sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    int axis = dataset->reversed && rank > 0 ? rank - 1 : 0;
    start[axis] = (hsize_t)first;
    sizes[axis] = (hsize_t)count;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, sizes, NULL);
    hid_t packed = H5Screate_simple(rank, sizes, NULL);
    bool read = H5Dread(dataset->id, type, packed, space, H5P_DEFAULT, out) >= 0;
    if (read && axis > 0) {
        Buffer stored = {0};
        int64_t value_bytes = (int64_t)H5Tget_size(type);
        int64_t bytes = H5Sget_select_npoints(packed) * value_bytes;
        memcpy(buffer_resize(&stored, bytes), out, (size_t)bytes);
        reverse_axes(stored.bytes, sizes, rank, value_bytes, out);
        buffer_free(&stored);
    }
    H5Sclose(packed);
    H5Sclose(space);
    return read;
}

/* HDF5 would go through all the records for each column, so they are read once and the columns picked out. */
static bool pick_from_records(const Selection *selection, char *out)
{
    Hdf5Dataset *dataset = selection->column->dataset;
    int64_t bytes = (int64_t)H5Tget_size(selection->value_type), row_bytes = dataset->row_bytes;
    if (selection->offset < 0 || selection->offset + bytes > row_bytes)
        return false;
    int64_t step = max64(1, MOST_SLAB_BYTES / row_bytes);
    for (int64_t done = 0; done < selection->count; done += step) {
        int64_t first = selection->first + done, count = min64(step, selection->count - done);
        if (dataset->slab_first != first || dataset->slab_count != count) {
            hid_t type = H5Dget_type(dataset->id);
            bool read =
                read_rows(dataset, first, count, type, buffer_resize(&dataset->slab, count * row_bytes));
            H5Tclose(type);
            dataset->slab_first = first;
            dataset->slab_count = read ? count : 0;
            TRY(read);
        }
        for (int64_t row = 0; row < count; row++)
            memcpy(out + (done + row) * bytes, dataset->slab.bytes + row * row_bytes + selection->offset,
                   (size_t)bytes);
    }
    return true;
}

static bool read_from_records(const Selection *selection, hid_t wanted, void *out)
{
    Buffer values = {0};
    int64_t bytes = (int64_t)H5Tget_size(wanted);
    buffer_resize(&values, selection->count * max64(bytes, (int64_t)H5Tget_size(selection->value_type)));
    bool read = pick_from_records(selection, values.bytes) &&
                H5Tconvert(selection->value_type, wanted, (size_t)selection->count, values.bytes, NULL,
                           H5P_DEFAULT) >= 0;
    if (read)
        memcpy(out, values.bytes, (size_t)(selection->count * bytes));
    buffer_free(&values);
    return read;
}

/* The type that picks the column out of its dataset as packed values of type `wanted`. */
static hid_t new_memory_type(const Selection *selection, hid_t wanted)
{
    const Hdf5Column *column = selection->column;
    hsize_t sizes[H5S_MAX_RANK];
    hid_t type =
        H5Tget_class(selection->cell_type) == H5T_ARRAY
            ? H5Tarray_create2(wanted, (unsigned)H5Tget_array_dims2(selection->cell_type, sizes), sizes)
            : H5Tcopy(wanted);
    for (int64_t i = column->members.count - 1; i >= 0; i--) {
        hid_t outer = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
        H5Tinsert(outer, column->members.items[i], 0, type);
        H5Tclose(type);
        type = outer;
    }
    return type;
}

static bool read_as(const Selection *selection, hid_t wanted, void *out, Error *error)
{
    const Hdf5Column *column = selection->column;
    bool read;
    if (column->is_element ||
        (column->members.count > 0 && selection->file->base.record_bytes > 0 &&
         !column->dataset->has_pointers && shape_count(selection->source_column->shape) == 1)) {
        read = !column->dataset->has_pointers && read_from_records(selection, wanted, out);
    } else {
        hid_t type = new_memory_type(selection, wanted);
        read = read_rows(column->dataset, selection->first, selection->count, type, out);
        H5Tclose(type);
    }
    TRY(check_unchanged(selection->file, error));
    return read || (hdf5_verify(&selection->file->base, error) &&
                    fail(error, STATUS_DATA, "%s is damaged: its values cannot be read",
                         selection->source_column->origin));
}

static bool read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                         NumberType type, void *out, Error *error)
{
    Selection selection;
    TRY(select_rows(&selection, (Hdf5File *)self, source_column, first, count, error));
    hid_t stored = selection.value_type;
    int64_t values = count * shape_count(source_column->shape);
    bool is_flag = H5Tget_class(stored) == H5T_BITFIELD, as_stored = is_flag || stored_number_is_half(stored);
    bool read = read_as(&selection, as_stored ? stored : stored_number_native(type), out, error);
    if (read && as_stored)
        stored_numbers_convert(is_flag ? H5T_NATIVE_UINT8 : stored, type, values, out);
    if (read && selection.column->packing)
        packing_undo(selection.column->packing, type, values, out);
    release_selection(&selection);
    return read;
}

typedef struct {
    void (*add)(void *context, Slice text);
    void *context;
} TextSink;

static void add_string(TextSink out, const Hdf5Column *column, hid_t type, char *value, size_t bytes)
{
    if (H5Tis_variable_str(type) > 0) {
        char *text = *(char **)value;
        out.add(out.context, slice_of(text ? text : ""));
        H5free_memory(text);
        return;
    }
    Slice text = {value, (int64_t)strnlen(value, bytes)}, rest = text;
    bool is_gap = column->gap && slice_take_prefix(&rest, column->gap) && rest.length == 0;
    out.add(out.context, is_gap ? rest : slice_trim(text));
}

static void add_number(TextSink out, const Hdf5Column *column, hid_t type, const char *value)
{
    char text[LONGEST_ENUM_NAME] = "";
    bool is_enum = H5Tget_class(type) == H5T_ENUM, is_signed = !is_enum && H5Tget_sign(type) == H5T_SGN_2;
    if (is_enum) {
        if (H5Tenum_nameof(type, value, text, sizeof text - 1) < 0)
            text[0] = '\0';
    } else if (column->packing &&
               packing_is_gap(column->packing, is_signed ? (double)*(const int64_t *)value
                                                         : (double)*(const uint64_t *)value)) {
        text[0] = '\0';
    } else if (is_signed) {
        snprintf(text, sizeof text, "%" PRId64, *(const int64_t *)value);
    } else {
        snprintf(text, sizeof text, "%" PRIu64, *(const uint64_t *)value);
    }
    out.add(out.context, slice_of(text));
}

/* Strings, the names of an enum, and integers to their last digit. */
static bool spell_stored(Hdf5File *file, const SourceColumn *source_column, int64_t first, int64_t count,
                         TextSink out, Error *error)
{
    Selection selection;
    TRY(select_rows(&selection, file, source_column, first, count, error));
    hid_t type = selection.value_type;
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_INTEGER)
        type = H5Tget_sign(type) == H5T_SGN_2 ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    size_t bytes = H5Tget_size(type);
    char *values = allocate_large(size_product(count, (int64_t)bytes), "a column of text", error);
    bool read = values && read_as(&selection, type, memset(values, 0, (size_t)count * bytes), error);
    for (int64_t i = 0; read && i < count; i++) {
        if (class == H5T_STRING)
            add_string(out, selection.column, type, values + (size_t)i * bytes, bytes);
        else
            add_number(out, selection.column, type, values + (size_t)i * bytes);
    }
    free(values);
    release_selection(&selection);
    return read;
}

/* Times, the classes that codes stand for, and other numbers. */
static bool spell_values(Hdf5File *file, const SourceColumn *source_column, int64_t first, int64_t count,
                         TextSink out, Error *error)
{
    const Hdf5Column *column = source_column->handle;
    double *values = allocate_large(size_product(count, sizeof(double)), "a column of text", error);
    bool read = values && read_numbers(&file->base, source_column, first, count, NUMBER_F64, values, error);
    const char *zone = column->times ? column->times->zone : NULL;
    if (zone)
        zone_enter(zone);
    for (int64_t i = 0; read && i < count; i++) {
        double value = values[i];
        if (isnan(value) || (column->classes && value < 0))
            out.add(out.context, slice_of(""));
        else if (column->times)
            out.add(out.context, slice_of(times_spell(column->times, value).text));
        else if (!column->classes)
            out.add(out.context, slice_of(numeral_spell(value, source_column->type == NUMBER_F32).text));
        else if (value < (double)column->classes->count)
            out.add(out.context, slice_of(column->classes->items[(int64_t)value]));
        else
            read = fail(error, STATUS_DATA, "%s is damaged: column '%s' has a code that no category has",
                        source_column->origin, source_column->name);
    }
    if (zone)
        zone_leave();
    free(values);
    return read;
}

static bool spell(Hdf5File *file, const SourceColumn *source_column, int64_t first, int64_t count,
                  TextSink out, Error *error)
{
    const Hdf5Column *column = source_column->handle;
    bool as_stored = source_column->has_text && !column->times && !column->classes;
    return (as_stored ? spell_stored : spell_values)(file, source_column, first, count, out, error);
}

static void add_to_chunk(void *chunk, Slice text)
{
    column_chunk_add_text(chunk, text);
}

static bool read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    return spell((Hdf5File *)self, source_column, first, count, (TextSink){add_to_chunk, out}, error);
}

typedef struct {
    Region *region;
    TextList *list;
} Labels;

static void add_to_labels(void *context, Slice text)
{
    Labels *labels = context;
    APPEND(labels->region, *labels->list,
           region_format(labels->region, "%.*s", (int)text.length, text.bytes));
}

bool hdf5_read_labels(Hdf5File *file, const SourceColumn *source_column, int64_t rows, TextList *labels,
                      Error *error)
{
    if (source_column->refusal || shape_count(source_column->shape) != 1)
        return fail(error, STATUS_DATA, "%s cannot be read: %s", source_column->origin,
                    source_column->refusal ? source_column->refusal : "it is damaged");
    rows = min64(rows, source_column->rows);
    return rows == 0 || spell(file, source_column, 0, rows,
                              (TextSink){add_to_labels, &(Labels){file->region, labels}}, error);
}

void hdf5_connect_readers(Hdf5File *file)
{
    file->base.read_numbers = read_numbers;
    file->base.read_text = read_text;
    file->base.rest = hdf5_rest;
    file->base.verify = hdf5_verify;
}
