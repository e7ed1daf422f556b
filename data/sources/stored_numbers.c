/* Describes and converts stored number types. */
#include "data/sources/stored_numbers.h"

#include "engine/base/half.h"

void hdf5_enter(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void stored_number_describe(hid_t stored, SourceColumn *source_column)
{
    size_t bytes = H5Tget_size(stored);
    source_column->has_numbers = true;
    source_column->whole = H5Tget_class(stored) != H5T_FLOAT;
    bool is_signed = !source_column->whole || H5Tget_sign(stored) == H5T_SGN_2;
    if (!source_column->whole)
        source_column->type = bytes <= 4 ? NUMBER_F32 : NUMBER_F64;
    else if (bytes == 1 && !is_signed)
        source_column->type = NUMBER_U8;
    else
        source_column->type = bytes < 4 || (bytes == 4 && is_signed) ? NUMBER_I32 : NUMBER_F64;
}

hid_t stored_number_native(NumberType type)
{
    return type == NUMBER_U8    ? H5T_NATIVE_UINT8
           : type == NUMBER_I32 ? H5T_NATIVE_INT32
           : type == NUMBER_F32 ? H5T_NATIVE_FLOAT
                                : H5T_NATIVE_DOUBLE;
}

bool stored_number_is_half(hid_t stored)
{
    return H5Tget_class(stored) == H5T_FLOAT && H5Tget_size(stored) == 2 && H5Tget_ebias(stored) == 15;
}

hid_t stored_number_new_half(bool big_endian)
{
    hid_t half = H5Tcopy(big_endian ? H5T_IEEE_F32BE : H5T_IEEE_F32LE);
    H5Tset_fields(half, 15, 10, 5, 0, 10);
    H5Tset_size(half, 2);
    H5Tset_ebias(half, 15);
    return half;
}

bool stored_numbers_convert(hid_t stored, NumberType type, int64_t count, void *values)
{
    if (!stored_number_is_half(stored))
        return H5Tconvert(stored, stored_number_native(type), (size_t)count, values, NULL, H5P_DEFAULT) >= 0;
    const uint8_t *bytes = values;
    int high = H5Tget_order(stored) == H5T_ORDER_BE ? 0 : 1;
    for (int64_t i = count - 1; i >= 0; i--) {
        float value = float_from_half((unsigned)bytes[2 * i + high] << 8 | bytes[2 * i + 1 - high]);
        if (type == NUMBER_F32)
            ((float *)values)[i] = value;
        else
            ((double *)values)[i] = value;
    }
    return true;
}
