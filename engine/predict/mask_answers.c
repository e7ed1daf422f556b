/* Gives each pixel its likeliest class, and draws the classes as the training masks had them. */
#include "engine/predict/mask_answers.h"

#include <stdlib.h>
#include <string.h>

#include "engine/store/png_writer.h"

/* The pixels along one axis of a file, each as the place of the prediction that covers it. */
typedef struct {
    int32_t *places;
    int64_t count;
} Cover;

typedef struct {
    const Answer *answer;
    Cover down, across;
    int bytes; /* of a pixel */
    uint8_t values[MAX_DICE_CLASSES][4];
} Drawing;

static PixelFormat choose_format(const Field *mask)
{
    const IntegerList numbers = mask->pixel_numbers, colours = mask->pixel_colours;
    bool deep = false, clear = false;
    for (int64_t i = 0; i < numbers.count; i++)
        deep |= numbers.items[i] > UINT8_MAX;
    for (int64_t i = 0; i < colours.count; i++)
        clear |= (colours.items[i] & UINT8_MAX) < UINT8_MAX;
    if (numbers.count == 0)
        return clear ? PIXELS_RGBA : PIXELS_RGB;
    return colours.count > 0 ? PIXELS_PALETTE : deep ? PIXELS_DEEP_GREY : PIXELS_GREY;
}

static void choose_values(Drawing *drawing, const Field *mask, uint32_t palette[MAX_DICE_CLASSES])
{
    const IntegerList numbers = mask->pixel_numbers, colours = mask->pixel_colours;
    for (int i = 0; i < MAX_DICE_CLASSES; i++)
        palette[i] = UINT8_MAX;
    for (int64_t i = 0; i < mask->classes.count; i++) {
        const int64_t value = numbers.count ? numbers.items[i] : colours.items[i];
        for (int byte = 0, last = numbers.count ? drawing->bytes - 1 : 3; byte < drawing->bytes; byte++)
            drawing->values[i][byte] = (uint8_t)(value >> 8 * (last - byte));
        if (numbers.count && colours.count)
            palette[value] = (uint32_t)colours.items[i];
    }
}

/* A model that crops its images gives a mask of that part alone. `places` has room for `size`. */
static Cover find_cover(ImagePart part, int64_t predicted, int64_t size, int32_t *places)
{
    Cover cover = {places};
    for (int64_t pixel = 0; pixel < size; pixel++)
        if ((places[cover.count] = (int32_t)image_part_place(part, predicted, pixel, size)) >= 0)
            cover.count++;
    if (cover.count == 0)
        places[cover.count++] = (int32_t)(predicted / 2);
    return cover;
}

static void fill_row(const void *context, int64_t y, uint8_t *row)
{
    const Drawing *drawing = context;
    const Answer *answer = drawing->answer;
    const uint8_t *classes =
        answer->pixels + drawing->down.places[y] * answer->objective->output->shape.sizes[1];
    for (int64_t x = 0; x < drawing->across.count; x++)
        row = mempcpy(row, drawing->values[classes[drawing->across.places[x]]], (size_t)drawing->bytes);
}

static bool draw(const Answer *answer, int64_t height, int64_t width,
                 bool (*append)(const PngImage *, Text *, Error *), Text *out, Error *error)
{
    const Objective *objective = answer->objective;
    const int64_t *predicted = objective->output->shape.sizes;
    int32_t *places = allocate_large((height + width) * (int64_t)sizeof *places, "a mask", error);
    TRY(places);
    const PixelFormat format = choose_format(objective->target);
    Drawing drawing = {answer, find_cover(objective->moves.down, predicted[0], height, places),
                       find_cover(objective->moves.across, predicted[1], width, places + height),
                       pixel_format_bytes(format)};
    uint32_t palette[MAX_DICE_CLASSES];
    choose_values(&drawing, objective->target, palette);
    const bool drawn =
        append(&(PngImage){drawing.down.count, drawing.across.count, format, palette, fill_row, &drawing},
               out, error);
    free(places);
    return drawn;
}

bool mask_answer_append_png(const Answer *answer, int64_t height, int64_t width, Text *out, Error *error)
{
    return draw(answer, height, width, png_writer_append, out, error);
}

bool mask_answer_take(Answer *answer, const TargetOutcome *outcome, int64_t index, Error *error)
{
    const Field *mask = answer->objective->target;
    const int64_t width = objective_width(answer->objective);
    const float *values = outcome->predictions + index * outcome->rows * width;
    if (!answer->pixels)
        TRY(answer->pixels = allocate_large(outcome->rows, "a mask", error));
    for (int64_t at = 0; at < outcome->rows; at++)
        answer->pixels[at] = (uint8_t)objective_class(answer->objective, values + at * width);
    answer->number_count = answer->has_text ? 0 : outcome->rows;
    for (int64_t at = 0; at < answer->number_count; at++)
        answer->numbers[at] =
            (double)(mask->pixel_numbers.count ? mask->pixel_numbers.items[answer->pixels[at]]
                                               : answer->pixels[at]);
    text_clear(&answer->sentence);
    if (answer->has_text && !answer->is_filed)
        TRY(draw(answer, mask->shape.sizes[0], mask->shape.sizes[1], png_writer_append_base64,
                 &answer->sentence, error));
    answer->text = all_finite(values, outcome->rows * width) ? text_string(&answer->sentence) : NULL;
    return true;
}

bool answers_give_masks_as_numbers(Answers *answers, Error *error)
{
    for (int64_t i = 0; i < answers->targets.count; i++) {
        Answer *answer = &answers->targets.items[i];
        if (!field_is_mask(answer->objective->target))
            continue;
        answer->has_text = false;
        answer->shape = answer->objective->output->shape;
        answer->shape.rank--;
        free(answer->numbers);
        TRY(answer->numbers =
                allocate_large(shape_count(answer->shape) * (int64_t)sizeof(double), "a mask", error));
    }
    return true;
}
