/* Sample masks beside their images, and the images that a classifier was most confidently wrong about. */
#include <stdlib.h>
#include <string.h>

#include "engine/report/sections.h"
#include "engine/store/png_writer.h"

enum { CLASS_COLOURS = 20 };

/* A part of one example's input, shrunk. */
typedef struct {
    const Field *field;
    void *values;
    ImagePart down, across;
    Shape size;
    float black, white;
} Thumbnail;

typedef struct {
    const PictureData *data;
    int64_t mask;
    bool predicted;
} MaskPicture;

static bool write_image(Text *page, const PngImage *image, const char *description, Error *error)
{
    html_format(page, "<img alt=\"%s\" src=\"data:image/png;base64,", description);
    TRY(png_writer_append_base64(image, page, error));
    html_format(page, "\">");
    return true;
}

static float value_at(const Thumbnail *thumbnail, int64_t at)
{
    return thumbnail->field->type == TYPE_U8 ? (float)((const uint8_t *)thumbnail->values)[at]
                                             : ((const float *)thumbnail->values)[at];
}

typedef struct {
    int64_t first, end;
} Footprint;

/* The input's pixels under one of the thumbnail's, along one axis. In padding there are none. */
static Footprint footprint(const Thumbnail *thumbnail, int axis, int64_t pixel)
{
    const ImagePart part = axis == 0 ? thumbnail->down : thumbnail->across;
    const int64_t size = thumbnail->field->shape.sizes[axis];
    const double step = part.length * (double)size / (double)thumbnail->size.sizes[axis];
    const double start = part.start * (double)size + (double)pixel * step;
    const int64_t first = (int64_t)floor(start + 1e-6),
                  end = max64(first + 1, (int64_t)floor(start + step + 1e-6));
    return (Footprint){max64(first, 0), min64(end, size)};
}

static void fill_thumbnail_row(const void *context, int64_t y, uint8_t *row)
{
    const Thumbnail *thumbnail = context;
    const int64_t width = thumbnail->field->shape.sizes[1], channels = thumbnail->field->shape.sizes[2];
    const Footprint lines = footprint(thumbnail, 0, y);
    for (int64_t x = 0; x < thumbnail->size.sizes[1]; x++) {
        const Footprint columns = footprint(thumbnail, 1, x);
        for (int64_t channel = 0; channel < min64(channels, 3); channel++) {
            double sum = 0, count = 0;
            for (int64_t line = lines.first; line < lines.end; line++)
                for (int64_t column = columns.first; column < columns.end; column++, count++)
                    sum += value_at(thumbnail, (line * width + column) * channels + channel);
            const double level = (sum / count - thumbnail->black) / (thumbnail->white - thumbnail->black);
            *row++ = level > 0 ? (uint8_t)lround(UINT8_MAX * fmin(level, 1)) : 0;
        }
    }
}

/* Only an image file's bytes have a known range. */
static void choose_levels(Thumbnail *thumbnail, bool is_file)
{
    const bool as_stored = is_file && thumbnail->field->type == TYPE_U8;
    thumbnail->black = as_stored ? 0 : INFINITY;
    thumbnail->white = as_stored ? UINT8_MAX : -INFINITY;
    for (int64_t at = 0, count = shape_count(thumbnail->field->shape); !as_stored && at < count; at++) {
        thumbnail->black = fminf(thumbnail->black, value_at(thumbnail, at));
        thumbnail->white = fmaxf(thumbnail->white, value_at(thumbnail, at));
    }
}

static bool read_input(const PictureData *data, Dataset *dataset, int64_t example, void *values, Error *error)
{
    Cursor *cursor = dataset->start(dataset, &(Pass){data->split, 1, .first_batch = example}, error);
    TRY(cursor);
    Destination fields[MAX_FIELDS] = {0};
    fields[data->image].data = values;
    const bool read = cursor->next(cursor, &(Batch){0}, error) && cursor->read(cursor, 0, 1, fields, error);
    cursor->close(cursor);
    return read;
}

/* Starts a figure with the example's file name and image. */
static bool begin_figure(Text *page, const PictureData *data, Dataset *dataset, int64_t example, Error *error)
{
    ImageOrigin origin;
    TRY(dataset->image_origin(dataset, data->split, example, &origin, error));
    if (origin.path)
        html_format(page, "<figure><small><bdi>%.80s</bdi></small>", basename(origin.path));
    else
        html_format(page, "<figure><small>example %s</small>", format_count(example + 1).text);
    if (data->image < 0)
        return true;
    const Field *field = &dataset->schema.fields.items[data->image];
    Thumbnail thumbnail = {field, NULL, {0, 1}, {0, 1}, picture_size(field->shape)};
    if (data->mask_count > 0)
        thumbnail = (Thumbnail){field, NULL, data->objective->moves.down, data->objective->moves.across,
                                SHAPE(data->height, data->width)};
    TRY(thumbnail.values = allocate_large(shape_count(field->shape) * element_bytes(field->type),
                                          "the report's images", error));
    bool written = read_input(data, dataset, example, thumbnail.values, error);
    if (written) {
        choose_levels(&thumbnail, origin.path != NULL);
        const PngImage image = {thumbnail.size.sizes[0],
                                thumbnail.size.sizes[1],
                                shape_last(field->shape) == 1 ? PIXELS_GREY : PIXELS_RGB,
                                NULL,
                                fill_thumbnail_row,
                                &thumbnail};
        written = write_image(page, &image, "the image", error);
    }
    free(thumbnail.values);
    return written;
}

/* As 0xRRGGBBAA: the user's own, if the masks have colours that can be seen and told apart. */
static uint32_t class_colour(const Field *mask, int64_t index)
{
    static const uint32_t colours[CLASS_COLOURS] = {
        0x20242c, 0xf79b4d, 0x4d8df7, 0x3dbb7e, 0xe0557c, 0xa07be0, 0xe6d23c, 0x2cc3d6, 0xa0764b, 0xf0a0e0,
        0xffffff, 0x8c1c13, 0x1d3f9e, 0x17603a, 0xffd9a8, 0x5b2a86, 0xb6e388, 0xb3dcff, 0x6b6b00, 0xff2d00};
    const IntegerList own = mask->pixel_colours;
    bool distinct = own.count > 0;
    for (int64_t i = 1; i < own.count; i++)
        distinct &= own.items[i] >> 8 != own.items[0] >> 8;
    return (distinct ? (uint32_t)own.items[index] : colours[index % CLASS_COLOURS] << 8) | UINT8_MAX;
}

static void fill_mask_row(const void *context, int64_t y, uint8_t *row)
{
    const MaskPicture *picture = context;
    const PictureData *data = picture->data;
    for (int64_t x = 0; x < data->width; x++) {
        const int index = picture_data_pixel(data, picture->mask, y * data->width + x, picture->predicted);
        const uint32_t colour = index == NO_CLASS ? 0 : class_colour(data->objective->target, index);
        for (int bits = 24; bits >= 0; bits -= 8)
            *row++ = (uint8_t)(colour >> bits);
    }
}

static void write_legend(Text *page, const TargetReportData *target)
{
    const Field *mask = target->objective->target;
    const int64_t places = target->names.count;
    html_format(page, "<p class=\"legend swatches\">");
    for (int64_t i = 0; i < mask->classes.count; i++) {
        const int64_t place = target->places[i];
        if (place >= target->own_places)
            continue;
        const double right = target->confusion[place * places + place];
        double either = -right;
        for (int64_t other = 0; other < places; other++)
            either += target->confusion[place * places + other] + target->confusion[other * places + place];
        const int colour = (int)(class_colour(mask, i) >> 8);
        html_format(page, "<span style=\"--line:rgb(%d,%d,%d)\"><bdi>%.40s</bdi>", colour >> 16,
                    colour >> 8 & UINT8_MAX, colour & UINT8_MAX, mask->classes.items[i]);
        if (either > 0)
            html_format(page, " <small>IoU %.2f</small>", right / either);
        html_format(page, "</span>");
    }
    html_format(page, "</p>");
}

static bool write_masks(Text *page, const TargetReportData *target, Error *error)
{
    const PictureData *data = target->pictures;
    html_format(
        page,
        "<h3>Sample masks <small>%sthe true mask and the model's; striped pixels have no class</small></h3>\n"
        "<div class=masks>\n",
        data->image < 0 ? "" : "the image, ");
    for (int64_t mask = 0; mask < data->mask_count; mask++) {
        TRY(begin_figure(page, data, data->dataset, mask * data->stride, error));
        for (int predicted = 0; predicted < 2; predicted++) {
            const PngImage image = {data->height, data->width,   PIXELS_RGBA,
                                    NULL,         fill_mask_row, &(MaskPicture){data, mask, predicted}};
            TRY(write_image(page, &image, predicted ? "the predicted mask" : "the true mask", error));
        }
        html_format(page, "</figure>\n");
    }
    html_format(page, "</div>");
    write_legend(page, target);
    return true;
}

static bool write_mistakes(Text *page, const PictureData *data, Error *error)
{
    const TextList classes = data->objective->target->classes;
    html_format(page, "<h3>Most confidently wrong <small>such images are often mislabelled</small></h3>\n"
                      "<div class=mistakes>\n");
    for (const Mistake *mistake = data->mistakes; mistake < data->mistakes + data->mistake_count; mistake++) {
        const Label given = format_count(mistake->given), truth = format_count(mistake->truth);
        TRY(begin_figure(page, data, mistake->dataset, mistake->example, error));
        html_format(page,
                    "<p class=bad><bdi>%.40s</bdi> <small>%.0f%%</small><p><small>true</small> "
                    "<bdi>%.40s</bdi></figure>\n",
                    classes.count ? classes.items[mistake->given] : given.text,
                    floor(100 * mistake->confidence),
                    classes.count ? classes.items[mistake->truth] : truth.text);
    }
    html_format(page, "</div>");
    return true;
}

bool section_pictures(Text *page, const TargetReportData *target, Error *error)
{
    const PictureData *data = target->pictures;
    if (!data || data->mask_count + data->mistake_count == 0)
        return true;
    html_format(page, "<div class=grid><div class=\"card pictures\">");
    TRY(data->mask_count > 0 ? write_masks(page, target, error) : write_mistakes(page, data, error));
    html_format(page, "</div></div>\n");
    return true;
}
