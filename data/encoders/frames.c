/* frames: the path of a video file or of a folder of images, as a sequence. */
#include "data/encoders/given_files.h"
#include "data/encoders/video_loader.h"
#include "data/sources/image_formats.h"
#include "data/sources/video_formats.h"

typedef struct {
    ImageOptions image;
    FrameChoice choice;
    bool reverse;
} Frames;

static const Option options[] = {
    NAMED_OPTION("max_length", Frames, choice.max_length, INTEGER,
                 "keeps only this many frames, from the start", .min = 1, .max = MAX_STEPS),
    NAMED_OPTION("fps", Frames, choice.fps, NUMBER,
                 "takes this many frames for each second of a video; by default all", POSITIVE, .max = 1e6,
                 .omit_when_default = true),
    NAMED_OPTION("sample", Frames, choice.sample, INTEGER,
                 "takes this many frames, evenly spaced over the whole clip", .min = 1, .max = MAX_STEPS,
                 .omit_when_default = true),
    OPTION(Frames, reverse, FLAG, "gives the frames that are kept last to first"),
    INCLUDE_OPTIONS(Frames, image, image_options),
    {0},
};

static bool check(const Choice *choice, Error *error)
{
    const FrameChoice *frames = &((const Frames *)choice->spec)->choice;
    const Place place = option_place(choice->written, "sample");
    if (frames->sample && frames->fps > 0)
        return fail_at(error, place, "'sample' and 'fps' are two ways to choose frames; keep one of them");
    if (frames->max_length && frames->sample > frames->max_length)
        return fail_at(error, place,
                       "'sample' takes more frames than 'max_length' keeps; lower it, or drop 'max_length'");
    return image_options_check(choice, error);
}

/*
 * A row's image files, in natural order and before any cut; `unlisted` becomes one that is left out, if any
 * is. The error is about that row alone.
 */
static bool list_frames(Region *region, const Feature *feature, int64_t row, Slice cell, TextList *paths,
                        const char **unlisted, Error *error)
{
    if (missing_has_text(feature->missing, cell, DECIMAL_POINT))
        return fail(error, STATUS_DATA, "column '%s' names no video or folder", feature->name);
    const char *folder = image_path_of(region, feature, row, cell);
    if (given_holds_files(feature->table))
        return given_list_frames(region, feature, folder, paths, error);
    TextList names;
    if (!folder_list(region, folder, &names, error))
        return false;
    for (int64_t i = 0; i < names.count; i++)
        if (image_is_listed(names.items[i], feature->table->version))
            APPEND(region, *paths, path_within(region, folder, names.items[i]));
        else if (!*unlisted && image_format_of_name(names.items[i]))
            *unlisted = path_within(region, folder, names.items[i]);
    if (paths->count == 0 && *unlisted)
        return fail(error, STATUS_DATA, "%s %s", *unlisted, image_why_unlisted(region, *unlisted));
    const FrameChoice *choice = &((const Frames *)feature->choice.spec)->choice;
    if (paths->count > MAX_STEPS && !choice->max_length && !choice->sample)
        return fail(error, STATUS_DATA,
                    "%s has %s frames, beyond the limit of 16,384; set max_length or sample", folder,
                    format_count(paths->count).text);
    return paths->count > 0 || fail(error, STATUS_DATA, "%s has no " IMAGE_FORMATS " frames", folder);
}

typedef struct {
    ImageLoader loader;
    Scan spans, lengths;
    int64_t folders, longest, cut;
    int64_t incomplete; /* rows with an image that is left out */
} Listing;

/* A bad row keeps one black frame. The first pass only counts, so that a missing folder is found before any
 * decoding. */
static bool take_row(Listing *listing, int64_t row, Slice cell, bool decodes, Error *error)
{
    Feature *feature = listing->loader.feature;
    const Frames *frames = feature->choice.spec;
    Region scratch = {0};
    TextList paths = {0};
    Error reason;
    const char *unlisted = NULL;
    bool listed = list_frames(&scratch, feature, row, cell, &paths, &unlisted, &reason);
    if (listed && unlisted && listing->incomplete++ == 0)
        report_warning(feature->table->reporter, "column '%s' leaves out frames such as %s, which %s",
                       feature->name, unlisted, image_why_unlisted(&scratch, unlisted));
    bool going = listed || table_reject(feature->table, feature->column, row, error, "%s", reason.message);
    const VideoTimeline timeline = {.count = paths.count};
    int64_t chosen = listed ? frame_choice_count(&frames->choice, &timeline) : 1;
    int64_t count = frames->choice.max_length ? min64(chosen, frames->choice.max_length) : chosen;
    if (decodes) {
        SCAN_SET(&listing->spans, Span, row, span_new(listing->loader.added, count));
        SCAN_SET(&listing->lengths, int32_t, row, (int32_t)count);
        listing->longest = max64(listing->longest, count);
        listing->cut += count < chosen;
        listing->folders += listed;
    } else {
        listing->loader.expected += count;
    }
    for (int64_t i = 0; going && decodes && i < count; i++) {
        int64_t frame = frame_choice_at(&frames->choice, &timeline, frames->reverse ? count - 1 - i : i);
        going = image_loader_add(&listing->loader, listed ? paths.items[frame] : NULL, row, error);
    }
    region_free(&scratch);
    return going;
}

static bool load_folders(Listing *listing, Error *error)
{
    const Feature *feature = listing->loader.feature;
    TextScan cells = text_scan_start(feature->column);
    bool going = true;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t row = 0; going && row < feature->table->rows; row++) {
            Slice cell = text_scan_at(&cells, row);
            going = video_loader_takes(feature, row, cell) || take_row(listing, row, cell, pass == 1, error);
        }
    }
    text_scan_finish(&cells);
    scan_finish(&listing->spans);
    scan_finish(&listing->lengths);
    return image_loader_finish(&listing->loader, going, error);
}

/* The folders come first, since a 16-bit image among them decides the form of every frame. */
static bool prepare(Feature *feature, Error *error)
{
    Table *table = feature->table;
    const Frames *frames = feature->choice.spec;
    feature->cells = cells_new(&table->storage, sizeof(Span), table->rows);
    feature->lengths = cells_new(&table->storage, sizeof(int32_t), table->rows);
    VideoLoader videos = {feature, frames->choice, frames->reverse};
    Listing folders = {{feature}, {feature->cells}, {feature->lengths}, .longest = 1};
    TRY(video_loader_count(&videos, error));
    TRY(load_folders(&folders, error));
    feature->heap = folders.loader.images;
    TRY(video_loader_decode(&videos, &folders.loader, error));

    ((ImageLearned *)feature->learned)->longest = max64(folders.longest, videos.longest);
    if (folders.cut + videos.cut > 0)
        report_warning(table->reporter,
                       "column '%s' is longer than its max_length in %s of the rows, which are cut",
                       feature->name, format_count(folders.cut + videos.cut).text);
    if (folders.folders > 0 && frames->choice.fps > 0)
        report_warning(
            table->reporter,
            "column '%s' names %s folders, which have no frame rate; all their frames are taken, as "
            "if they came at its 'fps'",
            feature->name, format_count(folders.folders).text);
    return true;
}

static bool describe(Feature *feature, Error *error)
{
    if (feature->is_target || !feature->alone)
        return feature_fail(feature, NULL, error,
                            "is a sequence of frames, which must be an input of its own");
    bool described =
        image_describe(feature, max64(((const ImageLearned *)feature->learned)->longest, 1), error);
    feature->field.timeline = feature->name;
    return described;
}

/* The first axis is as long as the longest clip of this table, which may not be the one that was fitted. */
static bool apply(Feature *feature, Error *error)
{
    (void)error;
    Scan lengths = {feature->lengths};
    int64_t longest = 1;
    for (int64_t row = 0; row < feature->table->rows; row++)
        longest = max64(longest, SCAN_GET(&lengths, int32_t, row));
    scan_finish(&lengths);
    feature->field.shape.sizes[0] = longest;
    return true;
}

static bool read_steps(const Feature *feature, const void *cell, int64_t steps, void *out, Error *error)
{
    TRY(cells_read(feature->heap, span_first(*(const Span *)cell), steps, out, error));
    if (feature->field.type == TYPE_F32)
        scaling_convert(feature, feature->state, out,
                        steps * feature->heap->cell_bytes / number_bytes(NUMBER_F32), out);
    return true;
}

const Encoder frames_encoder = {
    {"frames",
     "the path of an " VIDEO_FORMATS " video, or of a folder of image files in natural order, as a sequence",
     options, sizeof(Frames)},
    FORM_TEXT,
    image_learned_options,
    sizeof(ImageLearned),
    sizeof(Scaling),
    .prepared_by = image_prepared_by,
    .check = check,
    .prepare = prepare,
    .describe = describe,
    .apply = apply,
    .read_steps = read_steps,
};
