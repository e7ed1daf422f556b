/* Finds the columns in a dataset, and what each holds. */
#include "data/sources/hdf5/attributes.h"
#include "data/sources/hdf5/file.h"

enum { DEEPEST_COMPOUND = 8, USUAL_STRING_BYTES = 1024, DATES_SAMPLED = 1000, TRANSPOSED_ROWS = 1024 };

typedef struct {
    Hdf5File *file;
    PreprocessingVersion version;
    SourceColumnList *source_columns;
} Listing;

static bool is_boolean(hid_t type)
{
    return H5Tget_nmembers(type) == 2 &&
           (H5Tget_member_index(type, "FALSE") >= 0 || H5Tget_member_index(type, "false") >= 0);
}

static void add_axes(SourceColumn *source_column, const hsize_t *sizes, int rank)
{
    for (int axis = 0; axis < rank && !source_column->refusal; axis++) {
        if (source_column->shape.rank == MAX_RANK - 1)
            source_column->refusal = "it has more axes than the limit of 8";
        else if (sizes[axis] == 0 || sizes[axis] > MAX_SIDE)
            source_column->refusal =
                sizes[axis] ? "a side is beyond the limit of 2^31 - 1" : "its cells are empty";
        else
            source_column->shape.sizes[source_column->shape.rank++] = (int64_t)sizes[axis];
    }
}

static void describe_values(hid_t type, SourceColumn *source_column)
{
    H5T_class_t class = H5Tget_class(type);
    bool single = shape_count(source_column->shape) == 1;
    if (class == H5T_INTEGER || class == H5T_FLOAT) {
        stored_number_describe(type, source_column);
        source_column->has_text = source_column->whole && source_column->type == NUMBER_F64;
    } else if (class == H5T_ENUM) {
        hid_t base = H5Tget_super(type);
        stored_number_describe(base, source_column);
        H5Tclose(base);
        source_column->type = is_boolean(type) ? NUMBER_U8 : source_column->type;
        source_column->has_text = source_column->looks_textual = single && !is_boolean(type);
    } else if (class == H5T_BITFIELD && H5Tget_size(type) == 1) { /* PyTables' booleans */
        stored_number_describe(H5T_NATIVE_UINT8, source_column);
    } else if (class == H5T_STRING) {
        source_column->has_text = source_column->looks_textual = true;
        source_column->shape.rank = single ? 0 : source_column->shape.rank;
        source_column->refusal = single ? source_column->refusal : "it holds several strings in each row";
    } else if (!source_column->refusal) {
        source_column->refusal =
            class == H5T_VLEN ? "it holds sequences of varying length; pad them, and name their lengths"
                              : "it holds neither numbers nor text";
    }
}

/* Whether HDF5 reads it without its general conversion, which trusts every field of the type. */
static bool is_usual_number(hid_t type)
{
    const hid_t usual[] = {H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE, H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,
                           H5T_NATIVE_UINT16, H5T_NATIVE_INT16,  H5T_NATIVE_UINT32, H5T_NATIVE_INT32,
                           H5T_NATIVE_UINT64, H5T_NATIVE_INT64};
    for (int i = 0; i < COUNT_OF(usual); i++)
        if (H5Tequal(type, usual[i]) > 0)
            return true;
    return stored_number_is_half(type);
}

static void list_typed(const Listing *listing, hid_t type, SourceColumn source_column, Hdf5Column column);

static void list_members(const Listing *listing, hid_t type, SourceColumn source_column, Hdf5Column column)
{
    Region *region = listing->file->region;
    for (int i = 0; i < H5Tget_nmembers(type); i++) {
        char *name = H5Tget_member_name(type, (unsigned)i);
        hid_t member_type = H5Tget_member_type(type, (unsigned)i);
        SourceColumn member = source_column;
        Hdf5Column inner = column;
        inner.members.capacity = inner.members.count; /* so that appending copies the list */
        APPEND(region, inner.members, region_text(region, name ? name : ""));
        member.name = region_format(region, "%s%s%s", source_column.name, *source_column.name ? "." : "",
                                    name ? name : "");
        list_typed(listing, member_type, member, inner);
        H5Tclose(member_type);
        H5free_memory(name);
    }
}

static void list_typed(const Listing *listing, hid_t type, SourceColumn source_column, Hdf5Column column)
{
    if (H5Tget_class(type) == H5T_COMPOUND && column.members.count < DEEPEST_COMPOUND) {
        list_members(listing, type, source_column, column);
        return;
    }
    Region *region = listing->file->region;
    Hdf5Dataset *dataset = column.dataset;
    bool is_array = H5Tget_class(type) == H5T_ARRAY;
    hid_t values = is_array ? H5Tget_super(type) : H5Tcopy(type);
    hsize_t sizes[H5S_MAX_RANK];
    if (is_array)
        add_axes(&source_column, sizes, H5Tget_array_dims2(type, sizes));
    describe_values(values, &source_column);
    H5T_class_t class = H5Tget_class(values);
    if ((class == H5T_INTEGER || class == H5T_FLOAT) && column.members.count == 0)
        column.packing = packing_find(region, dataset->id, values, listing->version, &source_column);
    bool is_variable = H5Tis_variable_str(values) > 0;
    dataset->has_pointers |= is_variable || (!source_column.has_numbers && !source_column.has_text);
    if (!dataset->is_plain || column.members.count > 0 || !is_usual_number(type))
        source_column.fragile_bytes = max64(dataset->row_bytes, 1) + (is_variable ? USUAL_STRING_BYTES : 0);
    H5Tclose(values);
    source_column.handle = region_copy(region, &column, sizeof column);
    APPEND(region, *listing->source_columns, source_column);
}

void hdf5_read_as_times(Hdf5File *file, SourceColumn *source_column, TimeScale times)
{
    Hdf5Column *column = source_column->handle;
    TimeScale *kept = region_copy(file->region, &times, sizeof times);
    column->times = kept;
    source_column->has_text = source_column->looks_textual = source_column->spells_dates = true;
    source_column->shape.rank = 0;
    if (times.zone || source_column->refusal || source_column->unpack_bytes)
        return;
    TextList sample = {0};
    kept->dates_only = true;
    bool dates_only = hdf5_read_labels(file, source_column, DATES_SAMPLED, &sample, &(Error){0});
    for (int64_t i = 0; i < sample.count; i++)
        dates_only &= !strchr(sample.items[i], ':');
    kept->dates_only = dates_only;
}

/* Of the rows that a filter packs together. */
static int64_t chunk_rows(const Hdf5Dataset *dataset)
{
    hid_t creation = H5Dget_create_plist(dataset->id);
    bool filtered = H5Pget_nfilters(creation) > 0;
    H5Pclose(creation);
    return filtered ? dataset->band.rows : dataset->reversed ? TRANSPOSED_ROWS : 0;
}

/* A scalar has no rows to offer. */
static void list_opened(const Listing *listing, Hdf5Dataset *dataset, bool alone, SourceColumn source_column)
{
    hid_t type = H5Dget_type(dataset->id), space = H5Dget_space(dataset->id);
    hsize_t stored[H5S_MAX_RANK] = {0}, sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, stored, NULL);
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = stored[dataset->reversed ? rank - 1 - axis : axis];
    source_column.name = alone && H5Tget_class(type) == H5T_COMPOUND ? "" : source_column.name;
    source_column.rows = sizes[0] < HUGE_SIZE ? (int64_t)sizes[0] : HUGE_SIZE;
    source_column.chunk = chunk_rows(dataset);
    source_column.unpack_bytes = dataset->band.unpack_bytes;
    source_column.refusal = dataset->refusal || (rank >= 0 && type >= 0) ? dataset->refusal : "it is damaged";
    add_axes(&source_column, sizes + 1, rank - 1);
    dataset->refusal = source_column.refusal;
    dataset->row_bytes = size_product(shape_count(source_column.shape), (int64_t)H5Tget_size(type));
    if (rank != 0)
        list_typed(listing, type, source_column, (Hdf5Column){dataset});
    H5Sclose(space);
    H5Tclose(type);
}

void hdf5_list_columns(Hdf5File *file, const char *path, bool alone, bool reversed,
                       PreprocessingVersion version, SourceColumnList *source_columns)
{
    Region *region = file->region;
    Hdf5Dataset *dataset = region_copy(region, &(Hdf5Dataset){path, .reversed = reversed}, sizeof *dataset);
    APPEND(region, file->datasets, dataset);
    SourceColumn source_column = {strrchr(path, '/') + 1, region_format(region, "%s:%s", file->path, path),
                                  path_folder(region, file->path)};
    hid_t id = hdf5_open_object(file, file->file, path, &dataset->refusal);
    if (id < 0) {
        source_column.refusal = dataset->refusal = dataset->refusal ? dataset->refusal : "it is damaged";
        source_column.handle = region_copy(region, &(Hdf5Column){dataset}, sizeof(Hdf5Column));
        APPEND(region, *source_columns, source_column);
        return;
    }
    dataset->refusal = hdf5_inspect_storage(file, id, dataset);
    dataset->id = id;
    if (!dataset->refusal && (dataset->sources.count > 0 || dataset->raw_files_beside)) {
        Error error; /* the sources that have no limit decide the size */
        hdf5_close_dataset(dataset);
        if (!hdf5_open_rows(file, dataset, 0, 0, &error))
            dataset->refusal = region_text(region, error.message);
    }
    int64_t before = source_columns->count;
    list_opened(&(Listing){file, version, source_columns}, dataset, alone, source_column);
    TimeScale times;
    if (version >= PREPROCESSING_V2 && source_columns->count == before + 1 &&
        source_columns->items[before].has_numbers && shape_count(source_columns->items[before].shape) == 1 &&
        times_from_cf(attribute_text(region, dataset->id, "units"),
                      attribute_text(region, dataset->id, "calendar"), &times))
        hdf5_read_as_times(file, &source_columns->items[before], times);
    hdf5_close_dataset(dataset);
}
