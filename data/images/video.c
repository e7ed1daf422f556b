/* Checks what a video is, has the module decode its chosen frames, and gives each to a canvas. */
#include "data/images/video.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "data/images/canvas.h"
#include "data/images/video_length.h"
#include "engine/core/module.h"

enum { SAMPLE_BYTES = 48 }; /* in FFmpeg's index of an MP4 file */

static const char *const demuxers[] = {
    [CONTAINER_MP4] = "mov", [CONTAINER_AVI] = "avi", [CONTAINER_MATROSKA] = "matroska"};

typedef struct {
    const VideoRequest *request;
    const FrameSink *sink; /* NULL to count only; without pixels, to measure */
    VideoFacts *facts;
    const VideoModule *module;
    Video *video;
    VideoTimeline timeline;
} Reading;

static bool list_frames(Reading *reading, bool by_decoding, Error *error)
{
    const FrameChoice *choice = &reading->request->choice;
    VideoFacts *facts = reading->facts;
    TRY(reading->module->list(reading->video, frame_choice_reach(choice), by_decoding, &reading->timeline,
                              error));
    const int64_t chosen = frame_choice_count(choice, &reading->timeline);
    facts->cut = choice->max_length && chosen > choice->max_length;
    facts->frames = facts->cut ? choice->max_length : chosen;
    facts->seconds = reading->timeline.end;
    return facts->frames <= MAX_STEPS ||
           fail(error, STATUS_DATA, "it gives more frames than the limit of 16,384; set %s",
                choice->fps > 0 ? "a lower fps, or max_length" : "fps, sample or max_length");
}

static bool paint(Reading *reading, const VideoPicture *picture, Error *error)
{
    ImageRequest request = reading->request->image;
    request.as_stored = false; /* no stored model has seen a video any other way */
    ImageFacts facts = {0};
    Canvas canvas = {&request, reading->sink->pixels, &facts};
    bool painted =
        canvas_take_header(&canvas, picture->size.height, picture->shown_width, picture->orientation, false,
                           error) &&
        (!canvas.out || canvas_start(&canvas, (Raster){picture->size}, 0, picture->held_bytes, error));
    for (int64_t y = 0; painted && canvas.out && y < picture->size.height; y++)
        canvas_add_rows(&canvas, picture->pixels + y * picture->stride, 1);
    if (painted)
        canvas_finish(&canvas);
    canvas_free(&canvas);
    reading->facts->height = facts.height;
    reading->facts->width = facts.width;
    reading->facts->hdr |= picture->hdr;
    return painted;
}

static bool decode_frames(Reading *reading, Error *error)
{
    const FrameSink *sink = reading->sink;
    int64_t painted = -1;
    for (int64_t place = 0; place < reading->facts->frames; place++) {
        const int64_t frame = frame_choice_at(&reading->request->choice, &reading->timeline, place);
        if (frame != painted) {
            VideoPicture picture;
            TRY(reading->module->decode(reading->video, frame, &picture, error));
            TRY(paint(reading, &picture, error));
            painted = frame;
        }
        if (!sink->pixels)
            break;
        sink->take(sink->context, place);
    }
    return true;
}

static bool read_frames(Reading *reading, Error *error)
{
    if (!reading->sink && reading->request->choice.sample) {
        reading->facts->frames = reading->request->choice.sample;
        return true;
    }
    TRY(list_frames(reading, false, error));
    if (!reading->sink || decode_frames(reading, error))
        return true;
    if (error->status != STATUS_DATA)
        return false;
    /* Either it is broken, which decoding all of it will show, or its packets are not its frames. */
    const int64_t listed = reading->facts->frames;
    TRY(list_frames(reading, true, error));
    reading->facts->frames = min64(reading->facts->frames, listed);
    return decode_frames(reading, error);
}

static bool identify(const VideoInput *input, VideoContainer *container, Error *error)
{
    char bytes[16];
    const Slice head = {bytes, max64(video_input_read(input, bytes, sizeof bytes, 0), 0)};
    const ImageFormat *image = image_format_of_head(head);
    *container = video_container_of_head(head);
    if (image)
        return fail(error, STATUS_DATA,
                    "it is an image (%s), and not a video; for a folder of frames, give a table that names "
                    "the folder",
                    image->name);
    if (!*container)
        return fail(error, STATUS_DATA, head.length ? "it is not an " VIDEO_FORMATS " video" : "it is empty");
    return !video_is_cut(input, *container) || fail(error, STATUS_DATA, "the video is cut short");
}

static bool afford_index(const VideoInput *input, int64_t *memory_bytes, Error *error)
{
    const int64_t samples = video_stated_samples(input), bytes = size_product(samples, SAMPLE_BYTES);
    if (samples > input->bytes.length)
        return fail(error, STATUS_DATA, "the video is broken: it lists more samples than it has bytes");
    if (samples > 0 && bytes > *memory_bytes)
        return fail(
            error, STATUS_RESOURCE,
            "its index takes %s, and memory_limit leaves %s for that; raise the limit, or cut it into clips",
            format_bytes(bytes).text, format_bytes(max64(*memory_bytes, 0)).text);
    *memory_bytes -= bytes;
    return true;
}

static bool read_input(Reading *reading, const VideoInput *input, Error *error)
{
    VideoContainer container;
    const VideoRequest *request = reading->request;
    int64_t memory_bytes = request->image.memory_bytes;
    TRY(identify(input, &container, error));
    if (container == CONTAINER_MP4)
        TRY(afford_index(input, &memory_bytes, error));
    reading->module = module_load("video", false, error);
    if (!reading->module) {
        error_append(error,
                     "; video files need FFmpeg's libraries: install libavformat-dev and libswscale-dev "
                     "and, if the module is missing, build trainer again");
        return false;
    }
    reading->video = reading->module->open(input, demuxers[container], memory_bytes, request->watch, error);
    TRY(reading->video);
    const bool done = read_frames(reading, error);
    reading->module->close(reading->video);
    return done;
}

static bool open_file(const char *path, VideoInput *input, Stamp *stamp, Error *error)
{
    TRY(stamp_take(path, stamp, error));
    *input = (VideoInput){open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), {.length = stamp->bytes}};
    if (input->descriptor < 0)
        return file_fail(path, error);
    struct stat status;
    if (fstat(input->descriptor, &status) == 0 && S_ISREG(status.st_mode))
        return true;
    close(input->descriptor);
    return fail(error, STATUS_DATA, "%s is not a video file", path);
}

bool video_read(VideoSource source, const VideoRequest *request, const FrameSink *sink, VideoFacts *facts,
                Error *error)
{
    *facts = (VideoFacts){0};
    VideoInput input = {-1, source.bytes};
    if (!source.bytes.bytes)
        TRY(open_file(source.name, &input, &facts->stamp, error));
    const bool done = read_input(&(Reading){request, sink, facts}, &input, error);
    if (!done && error->status < STATUS_SIGNAL)
        error_prepend(error, "%s: ", source.name);
    if (input.descriptor >= 0)
        close(input.descriptor);
    return done;
}

bool video_count(VideoSource source, const VideoRequest *request, VideoFacts *facts, Error *error)
{
    return video_read(source, request, NULL, facts, error);
}

bool video_measure(VideoSource source, const VideoRequest *request, VideoFacts *facts, Error *error)
{
    return video_read(source, request, &(FrameSink){0}, facts, error);
}
