/* Reads attributes. */
#include "data/sources/hdf5/attributes.h"

static hid_t open_attribute(hid_t object, const char *name, int64_t *count)
{
    *count = 0;
    if (H5Aexists(object, name) <= 0)
        return H5I_INVALID_HID;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    *count = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    return attribute;
}

int attribute_numbers(hid_t object, const char *name, double *values, int most)
{
    int64_t count;
    hid_t attribute = open_attribute(object, name, &count);
    if (attribute < 0)
        return 0;
    bool read = count > 0 && count <= most && H5Aread(attribute, H5T_NATIVE_DOUBLE, values) >= 0;
    H5Aclose(attribute);
    return read ? (int)count : 0;
}

double attribute_number(hid_t object, const char *name, double otherwise)
{
    double value;
    return attribute_numbers(object, name, &value, 1) ? value : otherwise;
}

const char *attribute_text(Region *region, hid_t object, const char *name)
{
    int64_t count;
    hid_t attribute = open_attribute(object, name, &count);
    if (attribute < 0)
        return NULL;
    hid_t type = H5Aget_type(attribute);
    bool is_string = count == 1 && H5Tget_class(type) == H5T_STRING;
    char *text = NULL, *allocated = NULL;
    if (is_string && H5Tis_variable_str(type) > 0) {
        if (H5Aread(attribute, type, &allocated) >= 0 && allocated)
            text = region_text(region, allocated);
        H5free_memory(allocated);
    } else if (is_string && H5Tget_size(type) < 64 * MIB) {
        text = region_allocate(region, H5Tget_size(type) + 1);
        text = H5Aread(attribute, type, text) >= 0 ? text : NULL;
    }
    H5Tclose(type);
    H5Aclose(attribute);
    return text;
}
