/* The options and the field of `image` and `frames`. */
#include "data/encoders/image_options.h"

#include "data/sources/given.h"

static const char *const background_words[] = {"auto", "white", "black", "none", NULL};

const Option image_options[] = {
    OPTION(ImageOptions, size, INTEGERS, "[height, width], or one side; by default that of the first image",
           .min = 1, .max = 1 << 16),
    OPTION(ImageOptions, channels, INTEGER, "1 for grey, 3 for colour, 4 with opacity", .fallback = "3",
           .min = 1, .max = 4),
    OPTION(ImageOptions, background, WORD,
           "behind what is transparent; auto is white, or black behind a white drawing; none ignores opacity",
           .words = background_words, .fallback = "auto", .omit_when_default = true),
    OPTION(ImageOptions, range, INTEGERS, "the 16-bit values that count as 0 and 255; by default [0, 65535]",
           .max = UINT16_MAX, .omit_when_default = true),
    NAMED_OPTION("divide", ImageOptions, scaling.divide, NUMBERS,
                 "divides every value, or each channel by its own number", .fallback = "255", ANY_SIGN),
    NAMED_OPTION("subtract", ImageOptions, scaling.subtract, NUMBERS, "is taken off after dividing",
                 ANY_SIGN),
    INCLUDE_OPTIONS(ImageOptions, common, column_options),
    {0},
};

const Option image_learned_options[] = {
    OPTION(ImageLearned, height, INTEGER, "", .required = true, .min = 1, .max = MAX_PIXELS),
    OPTION(ImageLearned, width, INTEGER, "", .required = true, .min = 1, .max = MAX_PIXELS),
    OPTION(ImageLearned, longest, INTEGER, "", .min = 1, .max = MAX_STEPS),
    OPTION(ImageLearned, deep, FLAG, "", .omit_when_default = true),
    {0},
};

const char *const image_prepared_by[] = {"height", "width", "deep", NULL};

bool image_size_check(const Choice *choice, IntegerList size, Error *error)
{
    if (size.count > 2 || (size.count > 0 && size.items[0] * size.items[size.count - 1] > MAX_PIXELS))
        return fail_at(error, option_place(choice->written, "size"),
                       "'size' must be [height, width], within the limit of 64 megapixels");
    return true;
}

bool image_options_check(const Choice *choice, Error *error)
{
    const ImageOptions *options = choice->spec;
    TRY(image_size_check(choice, options->size, error));
    if (options->channels == 2)
        return fail_at(error, option_place(choice->written, "channels"), "'channels' must be 1, 3 or 4");
    IntegerList range = options->range;
    if (range.count > 0 && (range.count != 2 || range.items[0] >= range.items[1]))
        return fail_at(error, option_place(choice->written, "range"),
                       "'range' must be a lower and a higher value, as in [0, 4095]");
    return scaling_check(choice, &options->scaling, error);
}

bool image_describe(Feature *feature, int64_t steps, Error *error)
{
    const ImageOptions *options = feature->choice.spec;
    const ImageLearned *learned = feature->learned;
    int64_t height = learned->height, width = learned->width;
    if (height * width > MAX_PIXELS)
        return feature_fail(feature, NULL, error, "has images beyond the limit of 64 megapixels");
    feature->field = (Field){.shape = steps ? SHAPE(steps, height, width, options->channels)
                                            : SHAPE(height, width, options->channels)};
    feature->detail =
        region_format(feature->region, "%" PRId64 " high, %" PRId64 " wide, %s%s", height, width,
                      options->channels == 1 ? "grey" : "colour", learned->deep ? ", 16 bits" : "");
    ((Scaling *)feature->state)->type = learned->deep ? NUMBER_F32 : NUMBER_U8;
    return scaling_describe(feature, &options->scaling, !learned->deep, feature->state, error);
}

const char *image_path_of(Region *region, const Feature *feature, int64_t row, Slice cell)
{
    char *path = region_format(region, "%.*s", (int)cell.length, cell.bytes);
    if (given_holds_files(feature->table))
        return given_file_count(feature->column, path) > 0 ? path : "";
    const char *folder = row_source_column(feature->table, feature->column, row)->folder,
               *found = path_within(region, folder, path);
    if (!strchr(path, '\\') || stamp_take(found, &(Stamp){0}, &(Error){0}))
        return found;
    for (char *slash = path; (slash = strchr(slash, '\\'));) /* a table made on Windows */
        *slash = '/';
    return path_within(region, folder, path);
}
