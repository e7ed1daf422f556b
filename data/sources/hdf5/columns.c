/* Finds the columns in a dataset, and what each holds. */
#include "data/sources/hdf5/attributes.h"
#include "data/sources/hdf5/file.h"

enum { DEEPEST_COMPOUND = 8, USUAL_STRING_BYTES = 1024, DATES_SAMPLED = 1000, TRANSPOSED_ROWS = 1024 };

typedef struct {
    Hdf5File *file;
    PreprocessingVersion version;
    OfferList *offers;
} Listing;

static bool is_boolean(hid_t type)
{
    return H5Tget_nmembers(type) == 2 &&
           (H5Tget_member_index(type, "FALSE") >= 0 || H5Tget_member_index(type, "false") >= 0);
}

static void add_axes(SourceColumn *offer, const hsize_t *sizes, int rank)
{
    for (int axis = 0; axis < rank && !offer->refusal; axis++) {
        if (offer->shape.rank == MAX_RANK - 1)
            offer->refusal = "it has more axes than the limit of 8";
        else if (sizes[axis] == 0 || sizes[axis] > MAX_SIDE)
            offer->refusal = sizes[axis] ? "a side is beyond the limit of 2^31 - 1" : "its cells are empty";
        else
            offer->shape.sizes[offer->shape.rank++] = (int64_t)sizes[axis];
    }
}

static void describe_values(hid_t type, SourceColumn *offer)
{
    H5T_class_t class = H5Tget_class(type);
    bool single = shape_count(offer->shape) == 1;
    if (class == H5T_INTEGER || class == H5T_FLOAT) {
        stored_number_describe(type, offer);
        offer->has_text = offer->whole && offer->type == NUMBER_F64;
    } else if (class == H5T_ENUM) {
        hid_t base = H5Tget_super(type);
        stored_number_describe(base, offer);
        H5Tclose(base);
        offer->type = is_boolean(type) ? NUMBER_U8 : offer->type;
        offer->has_text = offer->looks_textual = single && !is_boolean(type);
    } else if (class == H5T_BITFIELD && H5Tget_size(type) == 1) { /* PyTables' booleans */
        stored_number_describe(H5T_NATIVE_UINT8, offer);
    } else if (class == H5T_STRING) {
        offer->has_text = offer->looks_textual = true;
        offer->shape.rank = single ? 0 : offer->shape.rank;
        offer->refusal = single ? offer->refusal : "it holds several strings in each row";
    } else if (!offer->refusal) {
        offer->refusal = class == H5T_VLEN
                             ? "it holds sequences of varying length; pad them, and name their lengths"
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

static void list_typed(const Listing *listing, hid_t type, SourceColumn offer, Hdf5Column column);

static void list_members(const Listing *listing, hid_t type, SourceColumn offer, Hdf5Column column)
{
    Region *region = listing->file->region;
    for (int i = 0; i < H5Tget_nmembers(type); i++) {
        char *name = H5Tget_member_name(type, (unsigned)i);
        hid_t member_type = H5Tget_member_type(type, (unsigned)i);
        SourceColumn member = offer;
        Hdf5Column inner = column;
        inner.members.capacity = inner.members.count; /* so that appending copies the list */
        APPEND(region, inner.members, region_text(region, name ? name : ""));
        member.name = region_format(region, "%s%s%s", offer.name, *offer.name ? "." : "", name ? name : "");
        list_typed(listing, member_type, member, inner);
        H5Tclose(member_type);
        H5free_memory(name);
    }
}

static void list_typed(const Listing *listing, hid_t type, SourceColumn offer, Hdf5Column column)
{
    if (H5Tget_class(type) == H5T_COMPOUND && column.members.count < DEEPEST_COMPOUND) {
        list_members(listing, type, offer, column);
        return;
    }
    Region *region = listing->file->region;
    Hdf5Dataset *dataset = column.dataset;
    bool is_array = H5Tget_class(type) == H5T_ARRAY;
    hid_t values = is_array ? H5Tget_super(type) : H5Tcopy(type);
    hsize_t sizes[H5S_MAX_RANK];
    if (is_array)
        add_axes(&offer, sizes, H5Tget_array_dims2(type, sizes));
    describe_values(values, &offer);
    H5T_class_t class = H5Tget_class(values);
    if ((class == H5T_INTEGER || class == H5T_FLOAT) && column.members.count == 0)
        column.packing = packing_find(region, dataset->id, values, listing->version, &offer);
    bool is_variable = H5Tis_variable_str(values) > 0;
    dataset->has_pointers |= is_variable || (!offer.has_numbers && !offer.has_text);
    if (!dataset->is_plain || column.members.count > 0 || !is_usual_number(type))
        offer.fragile_bytes = max64(dataset->row_bytes, 1) + (is_variable ? USUAL_STRING_BYTES : 0);
    H5Tclose(values);
    offer.handle = region_copy(region, &column, sizeof column);
    APPEND(region, *listing->offers, offer);
}

void hdf5_offer_as_times(Hdf5File *file, SourceColumn *offer, TimeScale times)
{
    Hdf5Column *column = offer->handle;
    TimeScale *kept = region_copy(file->region, &times, sizeof times);
    column->times = kept;
    offer->has_text = offer->looks_textual = offer->spells_dates = true;
    offer->shape.rank = 0;
    if (times.zone || offer->refusal || offer->unpack_bytes)
        return;
    TextList sample = {0};
    kept->dates_only = true;
    bool dates_only = hdf5_read_labels(file, offer, DATES_SAMPLED, &sample, &(Error){0});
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
static void list_opened(const Listing *listing, Hdf5Dataset *dataset, bool alone, SourceColumn offer)
{
    hid_t type = H5Dget_type(dataset->id), space = H5Dget_space(dataset->id);
    hsize_t stored[H5S_MAX_RANK] = {0}, sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, stored, NULL);
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = stored[dataset->reversed ? rank - 1 - axis : axis];
    offer.name = alone && H5Tget_class(type) == H5T_COMPOUND ? "" : offer.name;
    offer.rows = sizes[0] < HUGE_SIZE ? (int64_t)sizes[0] : HUGE_SIZE;
    offer.chunk = chunk_rows(dataset);
    offer.unpack_bytes = dataset->band.unpack_bytes;
    offer.refusal = dataset->refusal || (rank >= 0 && type >= 0) ? dataset->refusal : "it is damaged";
    add_axes(&offer, sizes + 1, rank - 1);
    dataset->refusal = offer.refusal;
    dataset->row_bytes = size_product(shape_count(offer.shape), (int64_t)H5Tget_size(type));
    if (rank != 0)
        list_typed(listing, type, offer, (Hdf5Column){dataset});
    H5Sclose(space);
    H5Tclose(type);
}

void hdf5_list_columns(Hdf5File *file, const char *path, bool alone, bool reversed,
                       PreprocessingVersion version, OfferList *offers)
{
    Region *region = file->region;
    Hdf5Dataset *dataset = region_copy(region, &(Hdf5Dataset){path, .reversed = reversed}, sizeof *dataset);
    APPEND(region, file->datasets, dataset);
    SourceColumn offer = {strrchr(path, '/') + 1, region_format(region, "%s:%s", file->path, path),
                          path_folder(region, file->path)};
    hid_t id = hdf5_open_object(file, file->file, path, &dataset->refusal);
    if (id < 0) {
        offer.refusal = dataset->refusal = dataset->refusal ? dataset->refusal : "it is damaged";
        offer.handle = region_copy(region, &(Hdf5Column){dataset}, sizeof(Hdf5Column));
        APPEND(region, *offers, offer);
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
    int64_t before = offers->count;
    list_opened(&(Listing){file, version, offers}, dataset, alone, offer);
    TimeScale times;
    if (version >= PREPROCESSING_V2 && offers->count == before + 1 && offers->items[before].has_numbers &&
        shape_count(offers->items[before].shape) == 1 &&
        times_from_cf(attribute_text(region, dataset->id, "units"),
                      attribute_text(region, dataset->id, "calendar"), &times))
        hdf5_offer_as_times(file, &offers->items[before], times);
    hdf5_close_dataset(dataset);
}
