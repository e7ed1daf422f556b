/* The orientation in a block of EXIF data, through libexif. */
#include <libexif/exif-data.h>

#include "data/images/canvas.h"

int exif_orientation(const uint8_t *bytes, int64_t length)
{
    /* libexif needs the prefix that JPEG has, and that other formats have or lack as their writers please. */
    static const char prefix[] = {'E', 'x', 'i', 'f', 0, 0};
    uint8_t block[sizeof prefix + MAX_EXIF_BYTES];
    if (length < (int64_t)sizeof prefix)
        return UPRIGHT;
    size_t added = memcmp(bytes, prefix, sizeof prefix) == 0 ? 0 : sizeof prefix,
           taken = (size_t)min64(length, MAX_EXIF_BYTES);
    memcpy(mempcpy(block, prefix, added), bytes, taken);
    ExifData *data = exif_data_new_from_data(block, (unsigned)(added + taken));
    if (!data)
        return UPRIGHT;
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(data);
    int orientation = UPRIGHT;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        orientation = exif_get_short(entry->data, order);
    exif_data_unref(data);
    return orientation;
}
