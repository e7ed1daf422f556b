/* The canvas for masks, which picks pixels and never blends or converts them. */
#include "data/images/canvas.h"
#include "data/images/mask_pixels.h"

bool mask_canvas_start(Canvas *canvas, int64_t scratch_bytes, int64_t library_bytes, Error *error)
{
    const int64_t lines = round_up(2 * canvas->raster.size.width, sizeof(int64_t));
    TRY(canvas_afford(canvas, lines + scratch_bytes + library_bytes, error));
    TRY(canvas->row = allocate_large(lines + scratch_bytes, "a mask", error));
    canvas->scratch = (uint8_t *)canvas->row + lines;
    MaskPixels *mask = canvas->out;
    mask->count = 0;
    mask->overflowed = false;
    return true;
}

static Shade grey_shade(int number)
{
    return (Shade){grey_colour(number), number};
}

/* Programs that shrink files turn a grey image into a palette of greys, in any order. */
static bool only_packs_greys(const uint32_t *palette)
{
    bool grey = true, varied = false;
    for (int i = 0; i < MOST_SHADES; i++) {
        grey &= palette[i] == grey_colour(palette[i] >> 24);
        varied |= palette[i] != palette[0];
    }
    return grey && varied;
}

static Shade read_shade(const Canvas *canvas, const uint8_t *row, int64_t x, bool packs_greys)
{
    const uint32_t *palette = canvas->raster.palette;
    if (palette && packs_greys)
        return grey_shade((int)(palette[row[x]] >> 24));
    if (palette)
        return (Shade){palette[row[x]] & UINT8_MAX ? palette[row[x]] : 0, row[x], 1};
    int pixel[4];
    canvas_fetch_pixel(canvas, row, x, pixel);
    const int lost_bits = canvas->facts->deep ? 8 : 0;
    const uint32_t opacity = canvas->raster.fourth_band ? UINT8_MAX : (uint32_t)pixel[3] >> lost_bits;
    if (opacity == UINT8_MAX && pixel[0] == pixel[1] && pixel[1] == pixel[2])
        return grey_shade(pixel[0]);
    uint32_t colour = 0;
    for (int c = 0; opacity > 0 && c < 3; c++)
        colour = (colour | (uint32_t)pixel[c] >> lost_bits) << 8;
    return (Shade){colour | opacity, NO_NUMBER};
}

static Shade black_or_white(Shade shade, int64_t threshold)
{
    int64_t brightest = 0;
    for (int bits = 8; bits < 32; bits += 8)
        brightest = max64(brightest, shade.colour >> bits & UINT8_MAX);
    const bool is_grey = shade.number != NO_NUMBER && !shade.indexed;
    const int64_t level = is_grey ? shade.number : brightest * (shade.colour & UINT8_MAX) / UINT8_MAX;
    return grey_shade(level >= threshold ? UINT8_MAX : 0);
}

static uint8_t find_shade(MaskPixels *mask, Shade shade)
{
    int index = 0;
    while (index < mask->count && memcmp(&mask->shades[index].shade, &shade, sizeof shade) != 0)
        index++;
    mask->overflowed |= index == MOST_SHADES;
    if (index == mask->count && !mask->overflowed)
        mask->shades[mask->count++] = (ShadeCount){shade};
    return (uint8_t)index;
}

/* `above` is NULL for the first row. */
static void read_line(const Canvas *canvas, const uint8_t *row, const uint8_t *above, uint8_t *line)
{
    MaskPixels *mask = canvas->out;
    const int64_t threshold = canvas->request->threshold;
    const size_t bytes = (size_t)canvas->raster.size.channels * (canvas->facts->deep ? 2 : 1);
    const bool packs_greys = canvas->raster.palette && only_packs_greys(canvas->raster.palette);
    for (int64_t x = 0; x < canvas->raster.size.width && !mask->overflowed; x++) {
        const uint8_t *pixel = row + (size_t)x * bytes;
        if (x > 0 && memcmp(pixel, pixel - bytes, bytes) == 0) {
            line[x] = line[x - 1];
        } else {
            const Shade shade = read_shade(canvas, row, x, packs_greys);
            line[x] = find_shade(mask, threshold ? black_or_white(shade, threshold) : shade);
        }
        ShadeCount *count = &mask->shades[line[x]];
        count->pixels++;
        count->solid +=
            above && x > 0 && line[x] == line[x - 1] && line[x] == above[x] && line[x] == above[x - 1];
    }
}

/* The one under the output's centre, which is also where an image's resized pixel is centred. */
static int64_t nearest_input(int64_t output, int64_t outputs, int64_t inputs)
{
    return (2 * output + 1) * inputs / (2 * outputs);
}

void mask_canvas_add_row(Canvas *canvas, const uint8_t *row)
{
    MaskPixels *mask = canvas->out;
    const ImageSize from = canvas->raster.size, to = canvas->size;
    const int64_t y = canvas->rows_taken++;
    uint8_t *lines = (uint8_t *)canvas->row, *line = lines + y % 2 * from.width;
    read_line(canvas, row, y > 0 ? lines + (y - 1) % 2 * from.width : NULL, line);
    while (!mask->overflowed && canvas->rows_placed < to.height &&
           nearest_input(canvas->rows_placed, to.height, from.height) == y) {
        int64_t at = canvas->origin + canvas->rows_placed++ * canvas->step_down;
        for (int64_t x = 0; x < to.width; x++, at += canvas->step_across)
            mask->pixels[at] = line[nearest_input(x, to.width, from.width)];
    }
}
