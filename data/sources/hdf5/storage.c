/* Looks into how a dataset is stored: its filters and chunks, and the other files that hold its values. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/hdf5/file.h"

enum {
    LONGEST_PATH = 4096,
    DEEPEST_VIRTUAL = 8,
    FEWEST_SLOTS = 521,
    MOST_SLOTS = 1 << 22,
    MANY_ROWS = 1 << 20
};

static const char *missing_filter(Region *region, hid_t creation)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        size_t setting_count = 0;
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, &setting_count, NULL, sizeof name, name, NULL);
        name[strcspn(name, ";")] = '\0';
        if (H5Zfilter_avail(filter) <= 0)
            return region_format(region,
                                 "it needs the HDF5 filter '%s' (%d), which is not installed; install its "
                                 "plugin, or repack the file with gzip",
                                 slice_excerpt(slice_of(name)).text, filter);
    }
    return NULL;
}

typedef struct {
    hid_t id, creation;
    const char *file; /* that holds it, which links may make another than the one that was named */
    int rank, row_axis;
    hsize_t sizes[H5S_MAX_RANK], limits[H5S_MAX_RANK];
    int64_t value_bytes, bytes;
} Stored;

static void measure(Stored *stored, bool reversed)
{
    hid_t space = H5Dget_space(stored->id), type = H5Dget_type(stored->id);
    stored->rank = H5Sget_simple_extent_dims(space, stored->sizes, stored->limits);
    stored->row_axis = reversed ? stored->rank - 1 : 0;
    stored->bytes = stored->value_bytes = (int64_t)H5Tget_size(type);
    for (int axis = 0; axis < stored->rank; axis++)
        stored->bytes = size_product(
            stored->bytes, stored->sizes[axis] < HUGE_SIZE ? (int64_t)stored->sizes[axis] : HUGE_SIZE);
    H5Tclose(type);
    H5Sclose(space);
}

/* Nothing checks the sizes in an old file, and a flipped bit there makes billions of rows of zeros. */
static const char *impossible_size(const Stored *stored)
{
    bool possible = stored->rank >= 0 && stored->value_bytes > 0;
    for (int axis = 0; axis < stored->rank; axis++)
        possible &= stored->sizes[axis] <= stored->limits[axis] && stored->sizes[axis] < HUGE_SIZE;
    if (possible && stored->rank > 0 && H5Pget_layout(stored->creation) != H5D_CHUNKED) {
        int64_t allocated = (int64_t)H5Dget_storage_size(stored->id);
        possible = allocated == 0 || allocated >= stored->bytes;
    }
    return possible ? NULL : "it is damaged: its size is not that of its storage";
}

static const char *inspect_chunks(const Stored *stored, Band *band)
{
    hsize_t chunk[H5S_MAX_RANK];
    if (stored->rank < 1 || H5Pget_chunk(stored->creation, H5S_MAX_RANK, chunk) != stored->rank)
        return "it is damaged: its chunks have the wrong rank";
    int64_t chunk_bytes = stored->value_bytes, across = 1, slots = 2;
    for (int axis = 0; axis < stored->rank; axis++) {
        if (chunk[axis] == 0 ||
            (stored->sizes[axis] > 0 && chunk[axis] > stored->limits[axis] && chunk[axis] > MANY_ROWS))
            return "it is damaged: its chunks are larger than it can be";
        int64_t count =
            axis == stored->row_axis ? 1 : divide_up((int64_t)stored->sizes[axis], (int64_t)chunk[axis]);
        chunk_bytes = size_product(chunk_bytes, (int64_t)chunk[axis]);
        across = size_product(across, count);
        slots = min64(size_product(slots, count > 1 ? 2 * count : 1), MOST_SLOTS);
    }
    int64_t rows = (int64_t)stored->sizes[stored->row_axis], chunk_rows = (int64_t)chunk[stored->row_axis];
    if (stored->limits[stored->row_axis] == H5S_UNLIMITED && rows > max64(MANY_ROWS, 100 * chunk_rows)) {
        hid_t space = H5Dget_space(stored->id);
        hsize_t written = 0;
        H5Dget_num_chunks(stored->id, space, &written);
        H5Sclose(space);
        if (size_product((int64_t)written, chunk_rows) < rows / 100)
            return "it is damaged or unfinished: hardly any of its rows were written";
    }
    int filters = H5Pget_nfilters(stored->creation);
    if (filters == 0 && (across == 1 || chunk_bytes > MIB)) /* read in parts, straight from the file */
        return NULL;
    *band = (Band){chunk_rows, size_product(chunk_bytes, across), max64(slots + 1, FEWEST_SLOTS)};
    if (band->bytes <= MIB)
        return NULL;
    /* Each filter's input lives beside its output, and a new chunk is unpacked before an old one is dropped.
     */
    int64_t input = filters > 1    ? chunk_bytes
                    : filters == 1 ? min64(chunk_bytes, (int64_t)H5Dget_storage_size(stored->id))
                                   : 0;
    band->unpack_bytes = band->bytes + input + (rows > chunk_rows ? chunk_bytes : 0);
    return NULL;
}

/* HDF5 looks for these in the working folder, and reads zeros beyond the end of one. */
static const char *inspect_raw_files(Hdf5File *file, const Stored *stored, bool *beside)
{
    Region *region = file->region;
    char prefix[LONGEST_PATH] = "";
    hid_t properties = H5Dget_access_plist(stored->id);
    H5Pget_efile_prefix(properties, prefix, sizeof prefix - 1);
    H5Pclose(properties);
    int64_t left = stored->bytes;
    for (int i = 0; i < H5Pget_external_count(stored->creation) && left > 0; i++) {
        char name[LONGEST_PATH] = "";
        off_t offset = 0;
        hsize_t room = 0;
        H5Pget_external(stored->creation, (unsigned)i, sizeof name - 1, name, &offset, &room);
        *beside |= i == 0 && !*prefix && access(name, F_OK) != 0;
        const char *path = path_within(region, *beside ? path_folder(region, stored->file) : prefix, name);
        int64_t bytes = room < (hsize_t)left ? (int64_t)room : left;
        struct stat status;
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            return region_format(region, "its values are in %s, which is missing", path);
        if (offset < 0 || status.st_size - offset < bytes)
            return region_format(region, "its values are in %s, which is cut short", path);
        hdf5_watch(file, path);
        left -= bytes;
    }
    return NULL;
}

/* One mapping of a virtual dataset. */
typedef struct {
    Hdf5File *file;
    Hdf5Dataset *dataset; /* the outermost virtual one */
    int depth;
    int64_t first, end; /* the rows of that one which are concerned */
    int64_t values;     /* that it takes; negative if there is no limit to them */
    hid_t selection;    /* in the source */
} Mapping;

static const char *inspect(Mapping within, hid_t id, Band *band);

static bool covers(hid_t source, const Mapping *mapping)
{
    hid_t space = H5Dget_space(source);
    hsize_t sizes[H5S_MAX_RANK], low[H5S_MAX_RANK], high[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    bool covered = H5Sget_simple_extent_npoints(space) >= mapping->values;
    H5Sclose(space);
    if (mapping->values > 0 && H5Sget_select_type(mapping->selection) == H5S_SEL_HYPERSLABS &&
        H5Sget_simple_extent_ndims(mapping->selection) == rank &&
        H5Sget_select_bounds(mapping->selection, low, high) >= 0)
        for (int axis = 0; axis < rank; axis++)
            covered &= high[axis] < sizes[axis];
    return covered;
}

static const char MISSING[] = "it is missing";
static const char CIRCULAR[] = "it is a virtual dataset whose sources lead in a circle, or over 8 deep";

/* Returns what is wrong with it, or NULL. */
static const char *add_source(const Mapping *mapping, const Stored *virtual, const char *name,
                              const char *inside)
{
    Hdf5File *file = mapping->file;
    const char *path = text_equal(name, ".")
                           ? virtual->file
                           : hdf5_locate(file->region, virtual->file, name, "HDF5_VDS_PREFIX");
    if (!path)
        return MISSING;
    path = hdf5_watch(file, path);
    Error error;
    hid_t parent = hdf5_open_path(path, &error);
    if (parent < 0)
        return region_text(file->region, error.message);
    const char *fault = NULL;
    Band band = {0}, *widest = &mapping->dataset->band;
    hid_t source = hdf5_open_object(file, parent, inside, &fault);
    if (source < 0 || H5Iget_type(source) != H5I_DATASET)
        fault = fault ? fault : MISSING;
    else if (!(fault = inspect(*mapping, source, &band)) && !covers(source, mapping))
        fault = "it is smaller than when it was mapped";
    H5Oclose(source);
    H5Fclose(parent);
    /* The sources of the first row are read together; a later one is opened before the last is closed. */
    int64_t unpack_bytes = mapping->first <= 0 ? widest->unpack_bytes + band.unpack_bytes
                                               : max64(widest->unpack_bytes, 2 * band.unpack_bytes);
    *widest = band.bytes > widest->bytes ? band : *widest;
    widest->unpack_bytes = unpack_bytes;
    if (!fault)
        APPEND(file->region, mapping->dataset->sources,
               (VirtualSource){path, inside, mapping->first, mapping->end});
    return fault;
}

/* In a source's names, %b stands for the number of the block and %% for a percent sign. */
static const char *expand(Region *region, const char *pattern, int64_t block, bool *is_series)
{
    Text name = {0};
    for (; *pattern; pattern++) {
        bool is_number = pattern[0] == '%' && pattern[1] == 'b';
        pattern += pattern[0] == '%' && pattern[1];
        *is_series |= is_number;
        if (is_number)
            text_format(&name, "%" PRId64, block);
        else
            text_append_bytes(&name, pattern, 1);
    }
    const char *expanded = region_text(region, text_string(&name));
    text_free(&name);
    return expanded;
}

/* A numbered series of sources ends at the first that is missing, so one more after that is a gap. */
static const char *inspect_mapping(const Mapping *mapping, const Stored *virtual, size_t index)
{
    Region *region = mapping->file->region;
    char file_pattern[LONGEST_PATH] = "", dataset_pattern[LONGEST_PATH] = "";
    H5Pget_virtual_filename(virtual->creation, index, file_pattern, sizeof file_pattern);
    H5Pget_virtual_dsetname(virtual->creation, index, dataset_pattern, sizeof dataset_pattern);
    const char *gap = NULL;
    for (int64_t block = 0;; block++) {
        bool is_series = false;
        const char *name = expand(region, file_pattern, block, &is_series);
        const char *inside = expand(region, dataset_pattern, block, &is_series);
        const char *fault = add_source(mapping, virtual, name, inside);
        if (gap)
            return fault == MISSING ? NULL : gap;
        if (fault == CIRCULAR)
            return fault;
        if (fault)
            gap = region_format(
                region, "it is a virtual dataset, and its source %s:%s %s%s", name, inside,
                fault == MISSING ? "is missing" : "cannot be used: ", fault == MISSING ? "" : fault);
        if (!is_series || (fault && (fault != MISSING || block == 0)))
            return gap;
    }
}

static const char *inspect_virtual(Mapping within, const Stored *virtual)
{
    if (within.depth == DEEPEST_VIRTUAL)
        return CIRCULAR;
    size_t count = 0;
    H5Pget_virtual_count(virtual->creation, &count);
    const char *refusal = NULL;
    for (size_t i = 0; i < count && !refusal; i++) {
        Mapping mapping = within;
        hid_t target = H5Pget_virtual_vspace(virtual->creation, i);
        hsize_t low[H5S_MAX_RANK] = {0}, high[H5S_MAX_RANK] = {0};
        mapping.depth++;
        mapping.values = H5Sget_select_npoints(target);
        mapping.selection = H5Pget_virtual_srcspace(virtual->creation, i);
        if (within.depth == 0 && mapping.values > 0 && H5Sget_select_bounds(target, low, high) >= 0) {
            mapping.first = (int64_t)low[0];
            mapping.end = (int64_t)high[0] + 1;
        }
        refusal = mapping.values == 0 ? NULL : inspect_mapping(&mapping, virtual, i);
        H5Sclose(mapping.selection);
        H5Sclose(target);
    }
    return refusal;
}

static const char *inspect(Mapping within, hid_t id, Band *band)
{
    char path[LONGEST_PATH] = "";
    H5Fget_name(id, path, sizeof path);
    Stored stored = {id, H5Dget_create_plist(id), path};
    H5D_layout_t layout = H5Pget_layout(stored.creation);
    bool has_raw_files = H5Pget_external_count(stored.creation) > 0;
    const char *refusal = layout < 0              ? "it is damaged"
                          : layout == H5D_VIRTUAL ? inspect_virtual(within, &stored)
                                                  : missing_filter(within.file->region, stored.creation);
    if (!refusal && layout != H5D_VIRTUAL) {
        measure(&stored, within.depth == 0 && within.dataset->reversed);
        refusal = impossible_size(&stored);
    }
    if (!refusal && layout == H5D_CHUNKED)
        refusal = inspect_chunks(&stored, band);
    if (!refusal && has_raw_files)
        refusal = inspect_raw_files(within.file, &stored, &within.dataset->raw_files_beside);
    within.dataset->is_plain = within.depth == 0 && layout == H5D_CONTIGUOUS && !has_raw_files;
    H5Pclose(stored.creation);
    return refusal;
}

const char *hdf5_inspect_storage(Hdf5File *file, hid_t id, Hdf5Dataset *dataset)
{
    return inspect((Mapping){file, dataset, .first = -1, .end = HUGE_SIZE}, id, &dataset->band);
}
