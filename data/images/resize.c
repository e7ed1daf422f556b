/* Resizes with a triangle filter, down the rows and then along them. */
#include "data/images/resize.h"

#include <math.h>
#include <string.h>

static Footprint *find_footprints(Region *region, int64_t from, int64_t to)
{
    Footprint *footprints = NEW_ARRAY(region, Footprint, to);
    double scale = (double)from / (double)to, reach = fmax(scale, 1);
    for (int64_t i = 0; i < to; i++) {
        double centre = ((double)i + 0.5) * scale;
        int64_t first = max64((int64_t)(centre - reach + 0.5), 0),
                count = min64((int64_t)(centre + reach + 0.5), from) - first;
        float *weights = NEW_ARRAY(region, float, count), total = 0;
        for (int64_t k = 0; k < count; k++)
            total += weights[k] = (float)fmax(0, 1 - fabs((double)(first + k) + 0.5 - centre) / reach);
        for (int64_t k = 0; k < count; k++)
            weights[k] /= total;
        footprints[i] = (Footprint){first, count, weights};
    }
    return footprints;
}

/* The most output rows that one input row has a part in. */
static int64_t count_lines(ImageSize from, ImageSize to)
{
    return min64(to.height, 2 * divide_up(to.height, from.height) + 2);
}

int64_t resizer_bytes(ImageSize from, ImageSize to)
{
    int64_t outputs = to.height + to.width, weights = 2 * (from.height + from.width) + 8 * outputs;
    int64_t floats = (count_lines(from, to) * from.width + to.width) * to.channels + weights;
    return floats * (int64_t)sizeof(float) + outputs * (int64_t)sizeof(Footprint);
}

Resizer resizer_start(Region *region, ImageSize from, ImageSize to)
{
    int64_t lines = count_lines(from, to);
    return (Resizer){from,
                     to,
                     find_footprints(region, from.height, to.height),
                     find_footprints(region, from.width, to.width),
                     NEW_ARRAY(region, float, lines *from.width *to.channels),
                     lines,
                     NEW_ARRAY(region, float, to.width *to.channels)};
}

static float *line_of(const Resizer *resizer, int64_t row)
{
    return resizer->lines + row % resizer->line_count * resizer->from.width * resizer->to.channels;
}

static void add_weighted(float *restrict line, float weight, const float *restrict row, int64_t values)
{
    int64_t i = 0;
    for (; i + LANES <= values; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            line[i + lane] += weight * row[i + lane];
    for (; i < values; i++)
        line[i] += weight * row[i];
}

void resizer_add(Resizer *resizer, const float *row)
{
    int64_t values = resizer->from.width * resizer->to.channels, at = resizer->taken++;
    for (int64_t y = resizer->given; y < resizer->to.height && resizer->down[y].first <= at; y++)
        add_weighted(line_of(resizer, y), resizer->down[y].weights[at - resizer->down[y].first], row, values);
}

const float *resizer_next(Resizer *resizer, float bias)
{
    const Footprint *rows = resizer->down + resizer->given;
    if (resizer->given == resizer->to.height || rows->first + rows->count > resizer->taken)
        return NULL;
    int64_t channels = resizer->to.channels;
    float *line = line_of(resizer, resizer->given++), *out = resizer->row;
    for (const Footprint *pixel = resizer->across; pixel < resizer->across + resizer->to.width; pixel++) {
        for (int64_t c = 0; c < channels; c++) {
            float sum = bias;
            for (int64_t k = 0; k < pixel->count; k++)
                sum += pixel->weights[k] * line[(pixel->first + k) * channels + c];
            *out++ = sum;
        }
    }
    memset(line, 0, (size_t)(resizer->from.width * channels) * sizeof *line);
    return resizer->row;
}
