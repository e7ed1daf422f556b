/* Decides along which axis a MATLAB variable has its examples. */
#include "data/sources/hdf5/matlab.h"

#include "data/sources/hdf5/attributes.h"

static MatlabSize size_of(hid_t dataset)
{
    hid_t space = H5Dget_space(dataset);
    hsize_t sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    H5Sclose(space);
    MatlabSize size = {(int64_t)sizes[max64(rank - 1, 0)], (int64_t)sizes[0], rank};
    size.is_vector = rank < 2 || (rank == 2 && (size.rows == 1 || size.last == 1));
    return size;
}

static herr_t note_variable(hid_t parent, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    MatlabGroup *group = context;
    hid_t object = hdf5_open_object(group->file, parent, name, NULL);
    MatlabSize size = size_of(object);
    if (size.is_vector)
        size.rows = size.last = max64(size.rows, size.last);
    APPEND(group->file->region, group->variables, size);
    H5Oclose(object);
    return 0;
}

/*
 * Examples are rows, unless the other variables show that they run along the last axis, as they do for
 * MATLAB's networks: features by examples, or height by width by channels by examples.
 */
static bool has_examples_in_rows(MatlabGroup *group, MatlabSize size)
{
    if (group->variables.count == 0) {
        hid_t parent = hdf5_open_object(group->file, group->file->file, group->path, NULL);
        H5Literate(parent, H5_INDEX_NAME, H5_ITER_INC, NULL, note_variable, group);
        H5Oclose(parent);
    }
    bool vector_of_rows = false, vector_of_last = false;
    int64_t with_last = 0; /* this variable included */
    for (int64_t i = 0; i < group->variables.count; i++) {
        MatlabSize other = group->variables.items[i];
        vector_of_rows |= other.is_vector && other.rows == size.rows;
        vector_of_last |= other.is_vector && other.last == size.last;
        with_last += other.last == size.last;
    }
    if (vector_of_rows || size.last == 1)
        return true;
    /* Two tables of the same columns share their last axis too, but it is seldom their longer one. */
    return !(size.last > size.rows ? with_last > 1 : vector_of_last && size.rank > 2);
}

MatlabLayout matlab_layout(MatlabGroup *group, const char *path)
{
    Region *region = group->file->region;
    hid_t dataset = hdf5_open_object(group->file, group->file->file, path, NULL);
    const char *class = attribute_text(region, dataset, "MATLAB_class");
    MatlabLayout layout = {0};
    if (class && H5Aexists(dataset, "MATLAB_empty") > 0) {
        layout.refusal = "it is an empty MATLAB array";
    } else if (class && (text_equal(class, "char") || text_equal(class, "cell") ||
                         H5Aexists(dataset, "MATLAB_object_decode") > 0)) {
        layout.refusal =
            region_format(region, "it is a MATLAB %s; save numeric arrays, or a table with writetable",
                          slice_excerpt(slice_of(class)).text);
    } else if (class) {
        MatlabSize size = size_of(dataset);
        layout.reversed = size.is_vector ? size.rows > size.last : has_examples_in_rows(group, size);
    }
    H5Oclose(dataset);
    return layout;
}
