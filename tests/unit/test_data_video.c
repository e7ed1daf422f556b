/* Video files: which frames, their colours and orientation, and bad files. See tests/fixtures/videos/make.py.
 */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "data/images/video.h"
#include "tests/support/tables.h"

#define ALL_FRAMES "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23"
#define TABLE(options) \
    "train: t.csv, target: y, columns: {x: {type: frames, channels: 1, size: 1, " options "}}"

enum { MOST_BYTES = 32 << 10, MOST_VALUES = 64 };

static char fixtures[PATH_MAX];

static const char *fixture(const char *name)
{
    return spell("%s/%s", fixtures, name);
}

static TextList fixtures_in(Region *region, const char *folder)
{
    TextList paths = pattern_expand(region, spell("%s/*", fixture(folder)));
    assert_true(paths.count > 1);
    return paths;
}

typedef struct {
    char bytes[MOST_BYTES];
    int64_t length;
} File;

static void load(File *file, const char *path)
{
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    file->length = (int64_t)fread(file->bytes, 1, sizeof file->bytes, stream);
    fclose(stream);
}

static char *find(File *file, const char *tag)
{
    char *found = memmem(file->bytes, (size_t)file->length, tag, strlen(tag));
    assert_non_null(found);
    return found;
}

static VideoSource in_memory(const File *file)
{
    return (VideoSource){"the upload", {file->bytes, file->length}};
}

typedef struct {
    uint8_t frame[MOST_VALUES], firsts[MOST_VALUES]; /* the last frame, and the first value of each */
    VideoFacts facts;
    Error error;
} Result;

static void take(void *context, int64_t place)
{
    Result *result = context;
    assert_in_range(place, 0, MOST_VALUES - 1);
    result->firsts[place] = result->frame[0];
}

static bool decode(VideoSource source, ImageSize size, FrameChoice choice, Result *result)
{
    const VideoRequest request = {{size, .memory_bytes = 64 * MIB}, choice};
    return video_read(source, &request, &(FrameSink){result->frame, take, result}, &result->facts,
                      &result->error);
}

/* The numbers of a counter's chosen frames, or the error. */
static const char *counted(VideoSource source, FrameChoice choice)
{
    Result result;
    if (!decode(source, (ImageSize){1, 1, 1}, choice, &result))
        return spell("%s", result.error.message);
    const char *text = "";
    for (int64_t i = 0; i < result.facts.frames; i++)
        text = spell("%s%s%d", text, i ? " " : "", (result.firsts[i] + 5) / 10);
    return text;
}

static void assert_frames(const char *path, FrameChoice choice, const char *expected)
{
    assert_string_equal(spell("%s: %s", path, counted((VideoSource){path}, choice)),
                        spell("%s: %s", path, expected));
}

TEST(every_container_and_codec_gives_the_same_frames)
{
    Region region = {0};
    TextList paths = fixtures_in(&region, "counters");
    for (int64_t i = 0; i < paths.count; i++) {
        assert_frames(paths.items[i], (FrameChoice){0}, ALL_FRAMES);
        assert_frames(paths.items[i], (FrameChoice){.max_length = 3}, "0 1 2");
        assert_frames(paths.items[i], (FrameChoice){.sample = 1}, "12");
        assert_frames(paths.items[i], (FrameChoice){.sample = 2}, "6 18");
        assert_frames(paths.items[i], (FrameChoice){.sample = 5}, "2 7 12 16 21");
        assert_frames(paths.items[i], (FrameChoice){.fps = 3}, "0 4 8 12 16 20");
        assert_frames(paths.items[i], (FrameChoice){.fps = 12.0 / 17}, "0 17");
        assert_frames(paths.items[i], (FrameChoice){.fps = 0.01}, "0");
        assert_frames(paths.items[i], (FrameChoice){.fps = 24, .max_length = 5}, "0 0 1 1 2");
    }
    region_free(&region);
}

TEST(frames_are_chosen_by_when_they_are_shown)
{
    const char *paths[] = {fixture("variable.mp4"), fixture("variable.mkv")};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        assert_frames(paths[i], (FrameChoice){0}, "0 1 2 3 4 5 6 7 8 9 10 11 12 18 23");
        assert_frames(paths[i], (FrameChoice){.fps = 3}, "0 4 8 12 12 18");
        assert_frames(paths[i], (FrameChoice){.sample = 4}, "3 9 12 18");
    }
    assert_frames(fixture("trimmed.mp4"), (FrameChoice){.max_length = 4}, "3 4 5 6");
    assert_frames(fixture("trimmed.mp4"), (FrameChoice){.sample = 3}, "6 13 20");
}

TEST(a_reordered_stream_without_showing_times_keeps_its_order)
{
    File file;
    load(&file, fixture("counters/open.mp4"));
    memcpy(find(&file, "ctts"), "free", 4);
    memcpy(find(&file, "edts"), "free", 4);
    assert_string_equal(counted(in_memory(&file), (FrameChoice){0}), ALL_FRAMES);
    assert_string_equal(counted(in_memory(&file), (FrameChoice){.sample = 3}), "4 12 20");
    assert_string_equal(counted(in_memory(&file), (FrameChoice){.sample = 1}), "12");
}

TEST(every_matrix_and_range_gives_the_same_colours)
{
    static const uint8_t stripes[4][3] = {{200, 30, 30}, {30, 200, 30}, {30, 30, 200}, {240, 240, 240}};
    Region region = {0};
    TextList paths = fixtures_in(&region, "colours");
    for (int64_t i = 0; i < paths.count; i++) {
        Result result;
        assert_ok(decode((VideoSource){paths.items[i]}, (ImageSize){16, 1, 3}, (FrameChoice){0}, &result),
                  result.error);
        for (int value = 0; value < 12; value++) /* a wrong matrix or range is out by 8 or more */
            if (abs(result.frame[(value / 3 * 4 + 2) * 3 + value % 3] - stripes[value / 3][value % 3]) > 3)
                fail_msg("%s: value %d is wrong", paths.items[i], value);
    }
    region_free(&region);
}

/* Writes a, b, c and d of the matrix in a track's header. */
static void set_matrix(File *file, const int entries[4])
{
    static const int places[] = {0, 1, 3, 4};
    for (int i = 0; i < 4; i++) {
        const uint32_t fixed = __builtin_bswap32((uint32_t)(entries[i] * 0x10000));
        memcpy(find(file, "tkhd") + 44 + places[i] * sizeof fixed, &fixed, sizeof fixed);
    }
}

TEST(frames_are_turned_and_mirrored_as_they_are_shown)
{
    static const struct {
        int matrix[4];
        const char *corners; /* the blocks at the top left and right, and the bottom left */
    } cases[] = {{{1, 0, 0, 1}, "023"},  {{0, 1, -1, 0}, "305"}, {{-1, 0, 0, -1}, "532"},
                 {{0, -1, 1, 0}, "250"}, {{-1, 0, 0, 1}, "205"}, {{1, 0, 0, -1}, "350"},
                 {{0, 1, 1, 0}, "032"},  {{0, -1, -1, 0}, "523"}};
    File file;
    load(&file, fixture("blocks.mp4"));
    Result result;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_matrix(&file, cases[i].matrix);
        assert_ok(decode(in_memory(&file), (ImageSize){8, 8, 1}, (FrameChoice){0}, &result), result.error);
        const uint8_t *frame = result.frame;
        assert_string_equal(
            spell("%d%d%d", (frame[0] + 25) / 51, (frame[7] + 25) / 51, (frame[56] + 25) / 51),
            cases[i].corners);
        assert_int_equal(result.facts.height, cases[i].matrix[0] ? 32 : 48);
    }
    set_matrix(&file, (int[]){1, 1, -1, 1});
    assert_contains(counted(in_memory(&file), (FrameChoice){0}), "other than a right angle");
}

TEST(wide_pixels_widen_the_size_that_the_first_video_sets)
{
    put("t.csv", spell("x,y\n%s,1\n%s,2\n", fixture("wide.mkv"), fixture("hdr.mp4")));
    const Dataset *dataset = opened("train: t.csv, target: y, columns: {x: frames}");
    assert_said("1 videos were resized to the first one's 32 x 96");
    assert_said("has HDR videos such as");
    assert_int_equal(dataset->schema.fields.items[0].shape.sizes[2], 96);
}

TEST(a_file_cut_anywhere_is_refused_even_if_the_chosen_frames_are_there)
{
    static const char *const names[] = {"h264.mp4", "h264.mov", "h264.mkv", "vp9.webm", "mjpeg.avi"};
    File file;
    for (int i = 0; i < COUNT_OF(names); i++) {
        load(&file, fixture(spell("counters/%s", names[i])));
        while ((file.length -= 7) > 0)
            assert_contains(counted(in_memory(&file), (FrameChoice){.max_length = 1}), "the upload: ");
    }
    load(&file, fixture("counters/streamed.webm"));
    file.length -= 5;
    assert_contains(counted(in_memory(&file), (FrameChoice){0}), "cut short");

    load(&file, fixture("counters/h264.mov"));
    file.length += snprintf(file.bytes + file.length, 32, "a note that a phone appends");
    assert_string_equal(counted(in_memory(&file), (FrameChoice){0}), ALL_FRAMES);
}

/* The first group of frames is damaged here, so the second half reads well only if that group is skipped. */
TEST(damage_is_found_in_what_is_decoded_and_the_rest_is_not_decoded)
{
    File file;
    load(&file, fixture("counters/h264.mp4"));
    memset(find(&file, "mdat") + 12, 0xff, 40);
    assert_string_equal(counted(in_memory(&file), (FrameChoice){0}), "the upload: the video is broken");
    assert_string_equal(counted(in_memory(&file), (FrameChoice){.sample = 2}), "6 18");

    load(&file, fixture("counters/h264.mp4"));
    memset(file.bytes + file.length - 40, 0xff, 40);
    assert_string_equal(counted(in_memory(&file), (FrameChoice){0}), "the upload: the video is broken");
    assert_string_equal(counted(in_memory(&file), (FrameChoice){.max_length = 2}), "0 1");

    load(&file, fixture("counters/h264.mkv"));
    memset(file.bytes + file.length * 3 / 4, 0, 60);
    assert_contains(counted(in_memory(&file), (FrameChoice){0}), "the video is broken");
}

TEST(no_file_makes_the_decoder_open_another)
{
    File file;
    load(&file, fixture("counters/h264.mov"));
    put_bytes("h264.mov", file.bytes, (size_t)file.length);
    load(&file, fixture("refused/reference.mp4"));
    put_bytes("reference.mp4", file.bytes, (size_t)file.length);
    put("concat.mp4", "ffconcat version 1.0\nfile h264.mov\n");
    put("playlist.mp4", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nh264.mov\n#EXT-X-ENDLIST\n");
    put("disguised.mp4",
        "####free\n#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nh264.mov\n#EXT-X-ENDLIST\n");
    const int watcher = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(watcher, "h264.mov", IN_OPEN) >= 0);
    const FrameChoice all = {0};
    assert_contains(counted((VideoSource){"reference.mp4"}, all), "holds no frames");
    assert_contains(counted((VideoSource){"concat.mp4"}, all), "is not an MP4, MOV, AVI, WebM or MKV video");
    assert_contains(counted((VideoSource){"playlist.mp4"}, all), "is not an MP4");
    assert_contains(counted((VideoSource){"disguised.mp4"}, all), "the video is broken");
    assert_contains(counted((VideoSource){"file:h264.mov"}, all), "No such file");
    assert_int_equal(read(watcher, file.bytes, sizeof file.bytes), -1);
    assert_string_equal(counted((VideoSource){"h264.mov"}, all), ALL_FRAMES);
    assert_true(read(watcher, file.bytes, sizeof file.bytes) > 0);
    close(watcher);
}

TEST(what_is_no_readable_video_is_refused_by_its_cause)
{
    const FrameChoice all = {0};
    put("empty.mp4", "");
    put("still.mp4", "\x89PNG");
    assert_int_equal(mkfifo("pipe.mp4", 0600), 0);
    assert_frames("empty.mp4", all, "empty.mp4: it is empty");
    assert_contains(counted((VideoSource){"still.mp4"}, all), "it is an image (PNG)");
    assert_contains(counted((VideoSource){"pipe.mp4"}, all), "is not a video file");
    assert_contains(counted((VideoSource){fixture("refused/sound.mp4")}, all), "has no video stream");
    assert_contains(counted((VideoSource){fixture("refused/codec.mkv")}, all),
                    "its codec (snow) is not read");
}

TEST(what_is_too_large_is_refused_before_it_is_decoded)
{
    File file;
    load(&file, fixture("counters/h264.mov"));
    assert_contains(counted(in_memory(&file), (FrameChoice){.fps = 10000}),
                    "limit of 16,384; set a lower fps");
    char *size = find(&file, "stsd") + 44;
    memcpy(size, (char[]){0x30, 0, 0x30, 0}, 4);
    assert_contains(counted(in_memory(&file), (FrameChoice){0}), "12288 x 12288 pixels, beyond the limit");
    memcpy(size, (char[]){0x10, 0, 0x10, 0}, 4);
    Result result;
    assert_fails(decode(in_memory(&file), (ImageSize){1, 1, 1}, (FrameChoice){0}, &result), result.error,
                 STATUS_RESOURCE, "decoding it takes at least");
    memcpy(find(&file, "stsz") + 12, (char[]){1, 0, 0, 0}, 4);
    assert_contains(counted(in_memory(&file), (FrameChoice){0}), "lists more samples than it has bytes");
}

/* Frame n is at 10 * n, as in a counter. */
static void put_frames(const char *folder, int count)
{
    for (int n = 0; n < count; n++) {
        uint8_t bmp[58] = {'B', 'M', 58, [10] = 54, [14] = 40, [18] = 1, [22] = 1, [26] = 1, [28] = 24};
        memset(bmp + 54, 10 * n, 3);
        put_bytes(spell("%s/%d.bmp", folder, n), bmp, sizeof bmp);
    }
}

TEST(a_folder_of_frames_is_sampled_as_a_video_is)
{
    put_frames("long", 24);
    put_frames("short", 2);
    put("t.csv", spell("x,y\n%s,a\nlong,b\nshort,c\n", fixture("counters/mjpeg.avi")));
    assert_reads(TABLE("sample: 3"), "40 120 200 > a; 40 120 200 > b; 0 10 10 > c");
    assert_reads(TABLE("sample: 3, reverse: true"), "200 120 40 > a; 200 120 40 > b; 10 10 0 > c");
    assert_reads(TABLE("fps: 3, max_length: 3, reverse: true"), "80 40 0 > a; 20 10 0 > b; 10 0 > c");
    assert_said("longer than its max_length in 2 of the rows");
    assert_said("names 2 folders, which have no frame rate");
    assert_refused(TABLE("fps: 3, sample: 3"), STATUS_USAGE, "keep one of them");
    assert_refused(TABLE("max_length: 2, sample: 3"), STATUS_USAGE, "more frames than 'max_length'");
}

TEST(threads_change_nothing_and_bad_videos_are_bad_rows)
{
    File file;
    load(&file, fixture("counters/h264.mp4"));
    memset(file.bytes + file.length - 40, 0xff, 40);
    put_bytes("damaged.mp4", file.bytes, (size_t)file.length);
    Region region = {0};
    TextList paths = fixtures_in(&region, "counters");
    const char *rows = "";
    for (int64_t i = 0; i < paths.count; i++)
        rows = spell("%s%s,%d\n", rows, paths.items[i], (int)i);
    put("t.csv", spell("x,y\n%sdamaged.mp4,1\n%s", rows, repeated(rows, 8)));
    assert_refused(TABLE("reverse: true"), STATUS_DATA, "damaged.mp4: the video is broken");

    const char *settings = TABLE("reverse: true") ", bad_rows: skip";
    Dataset *alone = try_open(settings, (DataRequest){.threads = 1});
    Dataset *together = try_open(settings, (DataRequest){.threads = 5});
    assert_ok(alone && together, *last_error());
    const Digest expected = digest_of(alone, (Pass){.batch_size = 4});
    assert_int_equal(expected.count, 9 * paths.count);
    assert_int_equal(digest_of(together, (Pass){.batch_size = 4}).ordered, expected.ordered);
    assert_int_equal(together->fingerprint, alone->fingerprint);
    region_free(&region);
}

int main(void)
{
    char program[PATH_MAX], module[PATH_MAX];
    if (!realpath("tests/fixtures/videos", fixtures) || !realpath("/proc/self/exe", program))
        return 1;
    snprintf(module, sizeof module, "%s/../../trainer-video.so", dirname(program));
    const bool built = access(module, F_OK) == 0;
    setenv("TRAINER_MODULES", dirname(module), true);
    const struct CMUnitTest tests[] = {
        TABLE_TEST(every_container_and_codec_gives_the_same_frames),
        TABLE_TEST(frames_are_chosen_by_when_they_are_shown),
        TABLE_TEST(a_reordered_stream_without_showing_times_keeps_its_order),
        TABLE_TEST(every_matrix_and_range_gives_the_same_colours),
        TABLE_TEST(frames_are_turned_and_mirrored_as_they_are_shown),
        TABLE_TEST(wide_pixels_widen_the_size_that_the_first_video_sets),
        TABLE_TEST(a_file_cut_anywhere_is_refused_even_if_the_chosen_frames_are_there),
        TABLE_TEST(damage_is_found_in_what_is_decoded_and_the_rest_is_not_decoded),
        TABLE_TEST(no_file_makes_the_decoder_open_another),
        TABLE_TEST(what_is_no_readable_video_is_refused_by_its_cause),
        TABLE_TEST(what_is_too_large_is_refused_before_it_is_decoded),
        TABLE_TEST(a_folder_of_frames_is_sampled_as_a_video_is),
        TABLE_TEST(threads_change_nothing_and_bad_videos_are_bad_rows),
    };
    if (!built)
        cmocka_set_skip_filter("*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
