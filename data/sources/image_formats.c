/* The table of image formats. */
#include "data/sources/image_formats.h"

#include <stdio.h>

static const ImageFormat formats[] = {
    {"PNG", " png ", "\x89PNG", CODEC_PNG},
    {"JPEG", " jpg jpeg jpe jfif ", "\xff\xd8", CODEC_JPEG},
    {"BMP", " bmp dib ", "BM", CODEC_BMP},
    {"TIFF", " tif tiff ", "II*", CODEC_TIFF},
    {"TIFF", "", "MM?*", CODEC_TIFF},
    {"TIFF", "", "II+", CODEC_TIFF}, /* BigTIFF */
    {"TIFF", "", "MM?+", CODEC_TIFF},
    {"WebP", " webp ", "RIFF????WEBP", CODEC_WEBP},
    {"GIF", " gif ", "GIF8"},
    {"AVIF", " avif ", "????ftypavi"},
    {"HEIC", " heic heif hif ", "????ftyphei"},
    {"HEIC", "", "????ftypmif1"},
    {"JPEG 2000", " jp2 j2k jpf jpx ", "????jP  "},
    {"JPEG XL", " jxl ", "\xff\x0a"},
    {"JPEG XL", "", "????JXL "},
    {"Netpbm", " pbm pgm ppm pnm pam pfm ", "P5"},
    {"Netpbm", "", "P6"},
    {"Photoshop", " psd ", "8BPS"},
    {"OpenEXR", " exr ", "v/1\x01"},
    {"Radiance", " hdr ", "#?RADIANCE"},
    {"QOI", " qoi ", "qoif"},
    {"FITS", " fits fts ", "SIMPLE  ="},
    {"SVG", " svg ", "<svg"},
    {"DICOM", " dcm dicom "},
    {"ICO", " ico "},
    {"PCX", " pcx "},
    {"TGA", " tga "},
    {"camera raw", " arw cr2 cr3 dng nef orf raf rw2 "},
};

const ImageFormat *image_format_of_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    char ending[16];
    if (!dot || strchr(dot, ' ') || snprintf(ending, sizeof ending, " %s ", dot + 1) >= (int)sizeof ending)
        return NULL;
    for (int64_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasestr(formats[i].endings, ending))
            return &formats[i];
    return NULL;
}

const ImageFormat *image_format_of_head(Slice head)
{
    for (int64_t i = 0; i < COUNT_OF(formats); i++) {
        const char *wanted = formats[i].signature;
        int64_t at = 0;
        while (wanted && wanted[at] && at < head.length &&
               (wanted[at] == '?' || wanted[at] == head.bytes[at]))
            at++;
        if (wanted && !wanted[at])
            return &formats[i];
    }
    return NULL;
}

bool image_is_listed(const char *name, PreprocessingVersion version)
{
    const ImageFormat *format = image_format_of_name(name);
    if (!format || version >= PREPROCESSING_V2)
        return format && format->codec;
    Slice ending = slice_of(strrchr(name, '.'));
    return slice_equals_any_case(ending, ".png") || slice_equals_any_case(ending, ".jpg") ||
           slice_equals_any_case(ending, ".jpeg");
}

const char *image_why_unlisted(Region *region, const char *name)
{
    const ImageFormat *format = image_format_of_name(name);
    return region_format(region, "is in the %s format, %s", format->name,
                         format->codec ? "and this model's preprocessing lists only .png, .jpg and .jpeg "
                                         "files; convert it, or train a new model"
                                       : "which is not read; convert it to " IMAGE_FORMATS);
}
