/* Converts each row's channels and depth, resizes it, and puts it where the file's orientation says. */
#include "data/images/canvas.h"

#include <stdlib.h>

enum { WHITE = UINT8_MAX, LIGHT = 224 };

/* How EXIF's orientations are undone: the axes are swapped first, and the result is then mirrored. */
static const struct {
    bool swaps, mirrors_down, mirrors_across;
} turns[] = {
    [2] = {.mirrors_across = true},
    [3] = {.mirrors_down = true, .mirrors_across = true},
    [4] = {.mirrors_down = true},
    [5] = {.swaps = true},
    [6] = {.swaps = true, .mirrors_across = true},
    [7] = {.swaps = true, .mirrors_down = true, .mirrors_across = true},
    [8] = {.swaps = true, .mirrors_down = true},
};

bool canvas_take_header(Canvas *canvas, int64_t height, int64_t width, int orientation, bool deep,
                        Error *error)
{
    if (height < 1 || width < 1)
        return fail(error, STATUS_DATA, "it has no pixels");
    if (size_product(height, width) > MAX_PIXELS)
        return fail(error, STATUS_DATA,
                    "it has %" PRId64 " x %" PRId64 " pixels, beyond the limit of 64 megapixels", width,
                    height);
    if (canvas->request->as_stored || orientation < UPRIGHT || orientation >= COUNT_OF(turns))
        orientation = UPRIGHT;
    bool swaps = turns[orientation].swaps;
    canvas->facts->height = swaps ? width : height;
    canvas->facts->width = swaps ? height : width;
    canvas->facts->deep = deep && !canvas->request->as_stored;

    ImageSize wanted = canvas->request->size;
    int64_t down = turns[orientation].mirrors_down ? -wanted.width : wanted.width,
            across = turns[orientation].mirrors_across ? -1 : 1;
    canvas->size = swaps ? (ImageSize){wanted.width, wanted.height, wanted.channels} : wanted;
    canvas->origin =
        (down < 0 ? (wanted.height - 1) * wanted.width : 0) + (across < 0 ? wanted.width - 1 : 0);
    canvas->step_down = swaps ? across : down;
    canvas->step_across = swaps ? down : across;
    return true;
}

bool canvas_afford(const Canvas *canvas, int64_t bytes, Error *error)
{
    return bytes <= canvas->request->memory_bytes ||
           fail(error, STATUS_RESOURCE,
                "decoding it takes %s, and memory_limit leaves %s for that; raise the limit, or save the "
                "images smaller",
                format_bytes(bytes).text, format_bytes(max64(canvas->request->memory_bytes, 0)).text);
}

bool canvas_start(Canvas *canvas, Raster raster, int64_t scratch_bytes, int64_t library_bytes, Error *error)
{
    ImageSize from = raster.size, to = canvas->size;
    canvas->raster = raster;
    if (canvas->request->is_mask)
        return mask_canvas_start(canvas, scratch_bytes, library_bytes, error);
    canvas->resizes = from.height != to.height || from.width != to.width;
    canvas->blends = from.channels % 2 == 0 && to.channels < 4 && !raster.fourth_band &&
                     canvas->request->background != BACKGROUND_NONE;
    to.channels += canvas->blends;
    int64_t row = from.width * to.channels, plane = canvas->blends ? to.height * to.width : 0;
    int64_t own = (row + plane) * (int64_t)sizeof(float) + (canvas->resizes ? resizer_bytes(from, to) : 0);
    TRY(canvas_afford(canvas, own + scratch_bytes + library_bytes, error));
    canvas->row = allocate_large((row + plane) * (int64_t)sizeof(float) + scratch_bytes, "an image", error);
    if (!canvas->row)
        return false;
    canvas->transparency = canvas->row + row;
    canvas->scratch = (uint8_t *)(canvas->transparency + plane);
    if (canvas->resizes)
        canvas->resizer = resizer_start(&canvas->region, from, to);
    return true;
}

/* With libpng's weights and rounding, so that an image has the same grey in every lossless format. */
static int grey_of(const int colour[3])
{
    return (int)((9797 * (int64_t)colour[0] + 19234 * (int64_t)colour[1] + 3737 * (int64_t)colour[2]) >> 15);
}

void canvas_fetch_pixel(const Canvas *canvas, const void *row, int64_t x, int pixel[4])
{
    int64_t channels = canvas->raster.size.channels, first = x * channels, apart = channels >= 3;
    int64_t places[4] = {first, first + apart, first + 2 * apart, first + channels - 1};
    int full = canvas->facts->deep ? UINT16_MAX : UINT8_MAX;
    for (int c = 0; c < 4; c++)
        pixel[c] =
            canvas->facts->deep ? ((const uint16_t *)row)[places[c]] : ((const uint8_t *)row)[places[c]];
    if (channels % 2 == 1)
        pixel[3] = full;
    for (int c = 0; canvas->raster.premultiplied && pixel[3] > 0 && c < 3; c++)
        pixel[c] = (int)min64(full, ((int64_t)pixel[c] * full + pixel[3] / 2) / pixel[3]);
}

static void widen(const uint8_t *restrict row, int64_t values, float *restrict out)
{
    int64_t i = 0;
    for (; i + LANES <= values; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            out[i + lane] = row[i + lane];
    for (; i < values; i++)
        out[i] = row[i];
}

static void convert_row(Canvas *canvas, const void *row)
{
    const ImageRequest *request = canvas->request;
    ImageFacts *facts = canvas->facts;
    int colours = canvas->size.channels == 1 ? 1 : 3;
    float full = facts->deep ? UINT16_MAX : UINT8_MAX, low = facts->deep ? (float)request->low : 0;
    float step = facts->deep ? (float)((request->high - request->low) / WHITE) : 1, *out = canvas->row;
    for (int64_t x = 0; x < canvas->raster.size.width; x++) {
        int pixel[4];
        canvas_fetch_pixel(canvas, row, x, pixel);
        if (colours == 1)
            pixel[0] = grey_of(pixel);
        float opacity = (float)pixel[3] / full, shown = canvas->blends ? opacity : 1;
        for (int c = 0; c < colours; c++) {
            *out++ = ((float)pixel[c] - low) / step * shown;
            /* A pixel that lets the background through reaches as far as white. */
            facts->least = (int)min64(facts->least, shown < 1 ? 0 : pixel[c]);
            facts->most = (int)max64(facts->most, shown < 1 ? UINT16_MAX : pixel[c]);
        }
        if (canvas->blends || canvas->size.channels == 4)
            *out++ = WHITE * (canvas->blends ? 1 - opacity : opacity);
    }
}

/* Half a step, which makes a cast round to the nearest. Only 16 bits that go to floats are not rounded. */
static float rounding_bias(const Canvas *canvas)
{
    return canvas->facts->deep && canvas->request->floats ? 0 : 0.5F;
}

/* The value has its rounding_bias already. */
static void store(const Canvas *canvas, int64_t index, float value)
{
    uint8_t byte = value <= 0 ? 0 : value < WHITE ? (uint8_t)value : WHITE;
    if (canvas->request->floats)
        ((float *)canvas->out)[index] = canvas->facts->deep ? value : (float)byte;
    else
        ((uint8_t *)canvas->out)[index] = byte;
}

static float stored(const Canvas *canvas, int64_t index)
{
    return canvas->request->floats ? ((float *)canvas->out)[index] : (float)((uint8_t *)canvas->out)[index];
}

/* `bias` is what the row still lacks of its rounding_bias. */
static void place_row(Canvas *canvas, const float *row, float bias)
{
    int64_t channels = canvas->size.channels, at = canvas->origin + canvas->rows_placed++ * canvas->step_down;
    for (int64_t x = 0; x < canvas->size.width; x++, at += canvas->step_across) {
        for (int64_t c = 0; c < channels; c++)
            store(canvas, at * channels + c, *row++ + bias);
        if (canvas->blends)
            canvas->transparency[at] = *row++ + bias - rounding_bias(canvas);
    }
}

void canvas_add_rows(Canvas *canvas, const void *rows, int64_t count)
{
    int64_t values = canvas->raster.size.width * canvas->raster.size.channels;
    bool plain = !canvas->facts->deep && !canvas->raster.premultiplied &&
                 canvas->raster.size.channels == canvas->size.channels;
    bool ready = plain && !canvas->resizes && !canvas->request->floats && canvas->step_across == 1 &&
                 canvas->step_down == canvas->size.width;
    for (const uint8_t *row = rows; count-- > 0; row += canvas->facts->deep ? 2 * values : values) {
        if (canvas->request->is_mask) {
            mask_canvas_add_row(canvas, row);
            continue;
        }
        if (ready) {
            memcpy((uint8_t *)canvas->out + canvas->rows_placed++ * values, row, (size_t)values);
            continue;
        }
        if (plain)
            widen(row, values, canvas->row);
        else
            convert_row(canvas, row);
        if (!canvas->resizes) {
            place_row(canvas, canvas->row, rounding_bias(canvas));
            continue;
        }
        resizer_add(&canvas->resizer, canvas->row);
        for (const float *done; (done = resizer_next(&canvas->resizer, rounding_bias(canvas)));)
            place_row(canvas, done, 0);
    }
}

/* Whether what is drawn would be lost on white: most of it is nearly white itself. */
static bool is_light(const Canvas *canvas)
{
    int64_t channels = canvas->size.channels;
    double drawn = 0, light = 0;
    for (int64_t at = 0; at < canvas->size.height * canvas->size.width; at++) {
        float opacity = 1 - canvas->transparency[at] / WHITE;
        bool pale = true;
        for (int64_t c = 0; c < channels; c++)
            pale &= stored(canvas, at * channels + c) > LIGHT * opacity;
        drawn += opacity;
        light += pale ? opacity : 0;
    }
    return 2 * light > drawn && light * WHITE >= 1;
}

/* The image lies on black so far. */
void canvas_finish(Canvas *canvas)
{
    Background background = canvas->request->background;
    if (!canvas->blends || background == BACKGROUND_BLACK ||
        (background == BACKGROUND_AUTO && is_light(canvas)))
        return;
    for (int64_t i = 0; i < image_values(canvas->size); i++)
        store(canvas, i,
              stored(canvas, i) + canvas->transparency[i / canvas->size.channels] + rounding_bias(canvas));
}

void canvas_free(Canvas *canvas)
{
    free(canvas->row);
    region_free(&canvas->region);
}
