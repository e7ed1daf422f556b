/* TIFF, through libtiff, a band of rows at a time. Grey and RGB of 8 or 16 bits are taken as stored. */
#include <pthread.h>
#include <tiffio.h>

#include "data/images/canvas.h"
#include "engine/base/on_demand.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(TIFFCleanup) X(TIFFComputeStrip) X(TIFFFdOpen) X(TIFFGetField) \
    X(TIFFGetFieldDefaulted) X(TIFFGetStrileByteCount) X(TIFFIsCODECConfigured) X(TIFFIsTiled) \
    X(TIFFLastDirectory) X(TIFFNumberOfStrips) X(TIFFNumberOfTiles) X(TIFFRGBAImageBegin) \
    X(TIFFRGBAImageEnd) X(TIFFRGBAImageGet) X(TIFFReadDirectory) X(TIFFReadEncodedStrip) \
    X(TIFFReadScanline) X(TIFFReadTile) X(TIFFSetErrorHandler) X(TIFFSetWarningHandler) \
    X(TIFFSwabArrayOfLong)
/* clang-format on */

/* Loaded once, on demand: its codecs bring the C++ runtime, which would slow the start of every command. */
static struct {
    FUNCTIONS(ON_DEMAND_POINTER)
} libtiff;
static Error load_failure;

typedef struct {
    TIFF *tiff;
    uint32_t height, width;
    uint32_t block_height, block_width; /* of a tile or a strip */
    uint16_t bits, samples, photometric;
    bool planar;
    int64_t library_bytes; /* it holds a block as it is in the file */
} Page;

static uint16_t short_field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    libtiff.TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    libtiff.TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool fail_as_broken(Error *error)
{
    return fail(error, STATUS_DATA, "the TIFF image is broken or cut short");
}

/* Reads the block whose corner is at (x, y). Plain strips come a row at a time, since one may be the image.
 */
static bool read_block(const Page *page, uint32_t x, uint32_t y, uint16_t plane, void *out)
{
    TIFF *tiff = page->tiff;
    return libtiff.TIFFIsTiled(tiff) ? libtiff.TIFFReadTile(tiff, out, x, y, 0, plane) > 0
           : page->planar
               ? libtiff.TIFFReadEncodedStrip(tiff, libtiff.TIFFComputeStrip(tiff, y, plane), out, -1) > 0
               : libtiff.TIFFReadScanline(tiff, out, y, 0) > 0;
}

static bool read_band(const Page *page, uint32_t top, int64_t rows, uint8_t *block, uint8_t *band)
{
    int64_t pixel = (int64_t)page->samples * page->bits / 8, part = page->planar ? page->bits / 8 : pixel;
    uint16_t planes = page->planar ? page->samples : 1;
    for (uint16_t plane = 0; plane < planes; plane++) {
        for (int64_t left = 0; left < page->width; left += page->block_width) {
            TRY(read_block(page, (uint32_t)left, top, plane, block));
            int64_t columns = min64(page->block_width, page->width - left), run = page->planar ? 1 : columns;
            for (int64_t y = 0; y < rows; y++)
                for (int64_t x = 0; x < columns; x += run)
                    memcpy(band + (y * page->width + left + x) * pixel + plane * part,
                           block + (y * page->block_width + x) * part, (size_t)(run * part));
        }
    }
    for (int64_t i = 0; page->photometric == PHOTOMETRIC_MINISWHITE && i < rows * page->width * pixel; i++)
        band[i] ^= i % pixel < page->bits / 8 ? UINT8_MAX : 0;
    return true;
}

static bool decode_samples(const Page *page, Canvas *canvas, Error *error)
{
    uint16_t extras = 0, *kinds = NULL;
    libtiff.TIFFGetFieldDefaulted(page->tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    int extra = extras > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED,
        colours = page->photometric == PHOTOMETRIC_RGB ? 3 : 1;
    if (page->samples < colours || page->samples > colours + 1 ||
        (page->samples == 2 && extra == EXTRASAMPLE_UNSPECIFIED))
        return fail(
            error, STATUS_DATA,
            "it is a TIFF image of %d bands, and not grey, RGB or RGBA; save such data as HDF5 or .npy",
            page->samples);
    Raster raster = {{page->height, page->width, page->samples},
                     extra == EXTRASAMPLE_ASSOCALPHA,
                     extra == EXTRASAMPLE_UNSPECIFIED};
    int64_t rows = libtiff.TIFFIsTiled(page->tiff) || page->planar ? page->block_height : 1,
            pixel = (int64_t)page->samples * page->bits / 8, band_bytes = rows * page->width * pixel;
    TRY(canvas_start(canvas, raster, band_bytes + rows * page->block_width * pixel, page->library_bytes,
                     error));
    for (int64_t top = 0; top < page->height; top += rows) {
        int64_t count = min64(rows, page->height - top);
        if (!read_band(page, (uint32_t)top, count, canvas->scratch + band_bytes, canvas->scratch))
            return fail_as_broken(error);
        canvas_add_rows(canvas, canvas->scratch, count);
    }
    return true;
}

/* Palettes, fewer bits, CMYK, YCbCr and Lab, which libtiff turns into RGBA. */
static bool decode_converted(const Page *page, Canvas *canvas, Error *error)
{
    char reason[1024] = "";
    TIFFRGBAImage image;
    int64_t rows = page->block_height,
            block_bytes = rows * page->block_width * page->samples * page->bits / 8;
    TRY(canvas_start(canvas, (Raster){{page->height, page->width, 4}, true},
                     rows * page->width * (int64_t)sizeof(uint32_t), page->library_bytes + 2 * block_bytes,
                     error));
    if (!libtiff.TIFFRGBAImageBegin(&image, page->tiff, true, reason))
        return fail(error, STATUS_DATA, "this kind of TIFF image is not read (%.200s); save it as PNG",
                    reason);
    image.req_orientation = image.orientation; /* the canvas turns it; libtiff would only mirror it */
    uint32_t *band = (uint32_t *)canvas->scratch;
    bool read = true;
    for (int64_t top = 0; read && top < page->height; top += rows) {
        int64_t count = min64(rows, page->height - top);
        image.row_offset = (int)top;
        read = libtiff.TIFFRGBAImageGet(&image, band, page->width, (uint32_t)count);
        if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
            libtiff.TIFFSwabArrayOfLong(band, count * page->width);
        if (read)
            canvas_add_rows(canvas, band, count);
    }
    libtiff.TIFFRGBAImageEnd(&image);
    return read || fail_as_broken(error);
}

static Page describe_page(TIFF *tiff, int64_t file_bytes)
{
    Page page = {tiff,
                 long_field(tiff, TIFFTAG_IMAGELENGTH),
                 long_field(tiff, TIFFTAG_IMAGEWIDTH),
                 .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE),
                 .samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL),
                 .photometric = PHOTOMETRIC_MINISBLACK,
                 .planar = short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE};
    libtiff.TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &page.photometric);
    bool tiled = libtiff.TIFFIsTiled(tiff);
    page.block_height = tiled ? long_field(tiff, TIFFTAG_TILELENGTH)
                              : (uint32_t)min64(long_field(tiff, TIFFTAG_ROWSPERSTRIP), page.height);
    page.block_width = tiled ? long_field(tiff, TIFFTAG_TILEWIDTH) : page.width;
    uint32_t blocks = tiled ? libtiff.TIFFNumberOfTiles(tiff) : libtiff.TIFFNumberOfStrips(tiff);
    for (uint32_t i = 0; i < blocks && i < file_bytes; i++) {
        uint64_t bytes = libtiff.TIFFGetStrileByteCount(tiff, i);
        page.library_bytes =
            max64(page.library_bytes, bytes < (uint64_t)file_bytes ? (int64_t)bytes : file_bytes);
    }
    return page;
}

/* A smaller second page is a thumbnail or a level of a pyramid, and loses nothing by being passed over. */
static bool check_single_page(const Page *page, Error *error)
{
    if (libtiff.TIFFLastDirectory(page->tiff))
        return true;
    if (libtiff.TIFFReadDirectory(page->tiff) && long_field(page->tiff, TIFFTAG_IMAGEWIDTH) >= page->width &&
        !(long_field(page->tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE))
        return fail(error, STATUS_DATA, "it is a TIFF of several pages; save each page as a file of its own");
    return true;
}

static bool decode(TIFF *tiff, Canvas *canvas, Error *error)
{
    Page page = describe_page(tiff, canvas->facts->stamp.bytes);
    uint16_t number = short_field(tiff, TIFFTAG_SAMPLEFORMAT),
             compression = short_field(tiff, TIFFTAG_COMPRESSION);
    if (page.bits > 16 || (number != SAMPLEFORMAT_UINT && number != SAMPLEFORMAT_VOID))
        return fail(error, STATUS_DATA,
                    "it is a TIFF image of %s numbers of %d bits; save it with 8 or 16 unsigned bits, or as "
                    "HDF5 or .npy",
                    number == SAMPLEFORMAT_IEEEFP ? "floating-point"
                    : number == SAMPLEFORMAT_INT  ? "signed"
                                                  : "whole",
                    page.bits);
    if (!libtiff.TIFFIsCODECConfigured(compression))
        return fail(error, STATUS_DATA, "libtiff lacks its TIFF compression, number %d; save it as PNG",
                    compression);
    bool as_samples = page.photometric <= PHOTOMETRIC_RGB && (page.bits == 8 || page.bits == 16);
    TRY(canvas_take_header(canvas, page.height, page.width, short_field(tiff, TIFFTAG_ORIENTATION),
                           as_samples && page.bits == 16, error));
    int64_t block_pixels = size_product(page.block_height, page.block_width);
    if (block_pixels == 0 || block_pixels > 2 * (int64_t)MAX_PIXELS)
        return fail_as_broken(error);
    if (canvas->out && !(as_samples ? decode_samples : decode_converted)(&page, canvas, error)) {
        if (compression == COMPRESSION_JBIG)
            error_append(error, " (trainer's tarball cannot read its JBIG compression; save it as PNG)");
        return false;
    }
    return check_single_page(&page, error);
}

static void load_library(void)
{
    enum { VERSION_4_5 = 20221213 };
    static const char *const names[] = {FUNCTIONS(ON_DEMAND_NAME) NULL};
    const OnDemand library = TIFFLIB_VERSION >= VERSION_4_5 ? (OnDemand){"libtiff.so.6", "libtiff6", names}
                                                            : (OnDemand){"libtiff.so.5", "libtiff5", names};
    if (!on_demand_load(&library, &libtiff, "a TIFF image", &load_failure))
        return;
    libtiff.TIFFSetErrorHandler(NULL);
    libtiff.TIFFSetWarningHandler(NULL);
}

bool image_decode_tiff(FILE *file, Canvas *canvas, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (load_failure.status)
        return fail(error, load_failure.status, "%s", load_failure.message);
    TIFF *tiff =
        libtiff.TIFFFdOpen(fileno(file), "image", "rm"); /* m: a mapped file that shrinks is a crash */
    if (!tiff)
        return fail_as_broken(error);
    bool decoded = decode(tiff, canvas, error);
    libtiff.TIFFCleanup(tiff); /* leaves the file open */
    return decoded;
}
