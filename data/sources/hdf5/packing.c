/* Reads and applies scale_factor, add_offset, fill values, valid ranges and _Unsigned. */
#include "data/sources/hdf5/packing.h"

#include <math.h>
#include <strings.h>

#include "data/sources/hdf5/attributes.h"

static void add_gap(Packing *packing, double gap)
{
    if (!isnan(gap))
        packing->gaps[packing->gap_count++] = packing->single ? (double)(float)gap : gap;
}

/* What netCDF leaves where nothing was written, unless _FillValue names another value. */
static double default_fill(hid_t type)
{
    int bits = 8 * (int)min64((int64_t)H5Tget_size(type), 8);
    if (H5Tget_class(type) == H5T_FLOAT)
        return bits >= 32 ? 0x1.ep122 : (double)NAN;
    if (H5Tget_sign(type) == H5T_SGN_2)
        return (bits == 64 ? 2 : 1) - ldexp(1, bits - 1);
    return ldexp(1, bits) - (bits == 64 ? 2 : 1);
}

/* Every byte is a likely measurement, so it is a gap only in a column of single values that was pre-filled.
 */
static bool uses_default_fill(hid_t dataset, hid_t type, const SourceColumn *source_column)
{
    double fill = 0;
    hid_t creation = H5Dget_create_plist(dataset);
    bool prefilled = H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &fill) >= 0 && fill == default_fill(type);
    H5Pclose(creation);
    bool is_netcdf = H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
                     H5Aexists(dataset, "_Netcdf4Dimid") > 0 || H5Aexists(dataset, "_Netcdf4Coordinates") > 0;
    if (H5Tget_size(type) == 1)
        return is_netcdf && prefilled && shape_count(source_column->shape) == 1;
    return is_netcdf || (prefilled && (!source_column->whole || H5Aexists(dataset, "DIMENSION_LIST") > 0));
}

static bool attribute_is_float(hid_t dataset, const char *name)
{
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    bool is_float = H5Tget_class(type) == H5T_FLOAT;
    H5Tclose(type);
    H5Aclose(attribute);
    return is_float;
}

/* Limits are of stored numbers, but some archives give those of packed integers as floats, once unpacked. */
static void read_limits(hid_t dataset, const char *name, int count, bool whole, const Packing *packing,
                        double *limits)
{
    double values[2];
    if (attribute_numbers(dataset, name, values, count) != count)
        return;
    bool unpacked =
        whole && (packing->scale != 1 || packing->offset != 0) && attribute_is_float(dataset, name);
    for (int i = 0; i < count && !(unpacked && packing->scale <= 0); i++)
        limits[i] = unpacked          ? round((values[i] - packing->offset) / packing->scale)
                    : packing->single ? (double)(float)values[i]
                    : values[i] < 0   ? values[i] + packing->wrap
                                      : values[i];
}

static void add_conventions(Region *region, hid_t dataset, hid_t type, const SourceColumn *source_column,
                            Packing *packing)
{
    const char *is_unsigned = attribute_text(region, dataset, "_Unsigned");
    if (is_unsigned && strcasecmp(is_unsigned, "true") == 0 && source_column->whole &&
        H5Tget_sign(type) == H5T_SGN_2)
        packing->wrap = ldexp(1, 8 * (int)H5Tget_size(type));
    if (H5Aexists(dataset, "_FillValue") <= 0 && !packing->wrap &&
        uses_default_fill(dataset, type, source_column))
        add_gap(packing, default_fill(type));
    double limits[] = {-(double)INFINITY, INFINITY};
    read_limits(dataset, "valid_min", 1, source_column->whole, packing, limits);
    read_limits(dataset, "valid_max", 1, source_column->whole, packing, limits + 1);
    read_limits(dataset, "valid_range", 2, source_column->whole, packing, limits);
    if (limits[0] < limits[1]) {
        packing->least = limits[0];
        packing->most = limits[1];
    }
}

const Packing *packing_find(Region *region, hid_t dataset, hid_t type, PreprocessingVersion version,
                            SourceColumn *source_column)
{
    Packing packing = {attribute_number(dataset, "scale_factor", 1),
                       attribute_number(dataset, "add_offset", 0), .least = -(double)INFINITY,
                       .most = INFINITY, .single = source_column->type == NUMBER_F32};
    add_gap(&packing, attribute_number(dataset, "_FillValue", NAN));
    double markers[MOST_GAPS - 1];
    int count =
        attribute_numbers(dataset, "missing_value", markers, version >= PREPROCESSING_V2 ? MOST_GAPS - 1 : 1);
    for (int i = 0; i < count; i++)
        add_gap(&packing, markers[i]);
    if (version >= PREPROCESSING_V2)
        add_conventions(region, dataset, type, source_column, &packing);
    bool scaled = packing.scale != 1 || packing.offset != 0;
    if (!scaled && packing.gap_count == 0 && !packing.wrap && isinf(packing.least) && isinf(packing.most))
        return NULL;
    source_column->type =
        source_column->type == NUMBER_U8 || source_column->type == NUMBER_F32 ? NUMBER_F32 : NUMBER_F64;
    source_column->whole &= !scaled;
    source_column->has_text &= version >= PREPROCESSING_V2 && !scaled && !packing.wrap;
    return region_copy(region, &packing, sizeof packing);
}

static inline double unwrapped(const Packing *packing, double stored)
{
    return stored < 0 ? stored + packing->wrap : stored;
}

bool packing_is_gap(const Packing *packing, double stored)
{
    double value = unwrapped(packing, stored);
    bool is_gap = value < packing->least || value > packing->most;
    for (int i = 0; i < packing->gap_count; i++)
        is_gap |= stored == packing->gaps[i] || value == packing->gaps[i];
    return is_gap;
}

void packing_undo(const Packing *packing, NumberType type, int64_t count, void *values)
{
    for (int64_t i = 0; i < count; i++) {
        double stored = number_at(values, type, i);
        double value = packing_is_gap(packing, stored)
                           ? (double)NAN
                           : unwrapped(packing, stored) * packing->scale + packing->offset;
        if (type == NUMBER_F32)
            ((float *)values)[i] = (float)value;
        else
            ((double *)values)[i] = value;
    }
}
