/*
 * Counts every video's frames first, so that each has its place before it is decoded. Workers then write a
 * frame at a time, and neither a video's length nor the number of threads changes the memory or the result.
 */
#include "data/encoders/video_loader.h"

#include <malloc.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "data/encoders/given_files.h"
#include "data/encoders/watch.h"
#include "data/sources/video_formats.h"
#include "engine/base/workers.h"

enum { MOST_AT_ONCE = 128 };

#define LIBRARY_BYTES (28 * MIB) /* what loading FFmpeg's libraries adds to the process */

typedef struct Walk Walk;

typedef struct {
    Walk *walk;
    int64_t row;
    VideoSource source;
    Span room; /* for its frames, once they are counted */
    VideoFacts facts;
    uint8_t *pixels;
    uint64_t hash;
    Error failure; /* has no status if all went well */
} Task;

/* One walk over the videos, in rounds. */
struct Walk {
    VideoLoader *loader;
    Cells *frames;       /* NULL while counting */
    int64_t first_frame; /* of the videos, among those */
    VideoRequest request;
    Scan spans, lengths;
    int64_t resized, hdr;

    Region round;
    LIST(Task) tasks;
    pthread_t main_thread;
    pthread_mutex_t lock; /* for `frames` */
    atomic_int_fast64_t done;
    atomic_bool stopped; /* by a signal */
    Error stop_reason;
};

bool video_loader_takes(const Feature *feature, int64_t row, Slice cell)
{
    if (missing_has_text(feature->missing, cell, DECIMAL_POINT))
        return false;
    Region scratch = {0};
    const char *path = image_path_of(&scratch, feature, row, cell);
    struct stat status;
    bool is_video = given_holds_files(feature->table) ? !given_is_list(feature->column, path)
                    : stat(path, &status) == 0        ? !S_ISDIR(status.st_mode)
                                                      : video_is_named(path);
    region_free(&scratch);
    return is_video;
}

static bool show_progress(const Walk *walk, int64_t done, Error *error)
{
    return report_progress(walk->loader->feature->table->reporter,
                           walk->frames ? "decoding videos" : "listing videos", done,
                           walk->frames ? walk->loader->videos : 0, "videos", error);
}

/* Only the main thread may ask the reporter; the others hear of a signal from it. */
static bool goes_on(void *context, Error *error)
{
    Walk *walk = context;
    if (pthread_equal(pthread_self(), walk->main_thread) && !walk->stopped)
        walk->stopped = !show_progress(walk, min64(walk->done, walk->loader->videos - 1), &walk->stop_reason);
    if (!walk->stopped)
        return true;
    *error = walk->stop_reason;
    return false;
}

static void take_frame(void *context, int64_t place)
{
    Task *task = context;
    Walk *walk = task->walk;
    task->hash = XXH3_64bits_withSeed(task->pixels, (size_t)walk->frames->cell_bytes, place ? task->hash : 0);
    if (task->facts.frames > span_length(task->room))
        return; /* it has grown since it was counted: see `keep` */
    int64_t at = span_first(task->room) + (walk->loader->reverse ? task->facts.frames - 1 - place : place);
    pthread_mutex_lock(&walk->lock);
    cells_write(walk->frames, at, 1, task->pixels);
    pthread_mutex_unlock(&walk->lock);
}

static bool decode(Task *task, Error *error)
{
    Walk *walk = task->walk;
    task->pixels = allocate_large(walk->frames->cell_bytes, "decoding videos", error);
    TRY(task->pixels);
    const FrameSink sink = {task->pixels, take_frame, task};
    bool decoded = video_read(task->source, &walk->request, &sink, &task->facts, error);
    if (!decoded) {
        memset(task->pixels, 0, (size_t)walk->frames->cell_bytes);
        task->facts.frames = 1;
        take_frame(task, 0);
    }
    free(task->pixels);
    return decoded;
}

static void run_task(void *context, int64_t index)
{
    Walk *walk = context;
    Task *task = &walk->tasks.items[index];
    bool again = task->failure.status != STATUS_OK;
    if (walk->frames ? decode(task, &task->failure)
                     : video_count(task->source, &walk->request, &task->facts, &task->failure))
        task->failure.status = STATUS_OK;
    walk->done += !again;
}

/* What is left for the decoders, besides a frame for each. */
static int64_t spare_bytes(const Walk *walk, int workers)
{
    int64_t spare = storage_spare_bytes(&walk->loader->feature->table->storage) - LIBRARY_BYTES;
    return spare - (walk->frames ? workers * walk->frames->cell_bytes : 0);
}

/* As for images: the workers divide a third of the memory, and a file that needs more then has the rest
 * alone. */
static void run_round(Walk *walk)
{
    int workers = (int)min64(min64(walk->loader->feature->table->threads, MAX_WORKERS), walk->tasks.count);
    walk->request.image.memory_bytes = spare_bytes(walk, workers) / 3 / max64(workers, 1);
    workers_run(workers, walk->tasks.count, run_task, walk);
    walk->request.image.memory_bytes = spare_bytes(walk, 1) * 2 / 3;
    for (int64_t i = 0; i < walk->tasks.count; i++) {
        if (walk->tasks.items[i].failure.status != STATUS_RESOURCE)
            continue;
        malloc_trim(0);
        run_task(walk, i);
        if (walk->tasks.items[i].failure.status == STATUS_RESOURCE)
            break; /* which ends the job */
    }
}

static bool reject(const Task *task, Error *error)
{
    const Feature *feature = task->walk->loader->feature;
    if (task->failure.status != STATUS_DATA)
        *error = task->failure;
    return task->failure.status == STATUS_DATA &&
           table_reject(feature->table, feature->column, task->row, error, "%s", task->failure.message);
}

static void measure(Task *task)
{
    const Feature *feature = task->walk->loader->feature;
    ImageLearned *learned = feature->learned;
    VideoFacts facts;
    if (learned->height > 0 || ((const ImageOptions *)feature->choice.spec)->size.count > 0 ||
        !video_measure(task->source, &task->walk->request, &facts, &task->failure))
        return;
    task->failure.status = STATUS_OK;
    learned->height = facts.height;
    learned->width = facts.width;
}

static bool give_room(Task *task, Error *error)
{
    VideoLoader *loader = task->walk->loader;
    if (!task->failure.status)
        measure(task);
    int64_t frames = task->failure.status ? 1 : task->facts.frames;
    SCAN_SET(&task->walk->spans, Span, task->row, span_new(loader->frames, frames));
    loader->frames += frames;
    return !task->failure.status || reject(task, error);
}

static bool keep(const Task *task, Error *error)
{
    Walk *walk = task->walk;
    VideoLoader *loader = walk->loader;
    Feature *feature = loader->feature;
    const VideoFacts *facts = &task->facts;
    if (facts->frames > span_length(task->room))
        return file_fail_as_changed(task->source.name, error);
    SCAN_SET(&walk->spans, Span, task->row, span_new(span_first(task->room), facts->frames));
    SCAN_SET(&walk->lengths, int32_t, task->row, (int32_t)facts->frames);
    feature->content = XXH3_64bits_withSeed(&task->hash, sizeof task->hash, feature->content);
    if (task->failure.status)
        return reject(task, error);
    if (!task->source.bytes.bytes)
        feature_watch_file(feature, task->source.name, &facts->stamp);
    loader->longest = max64(loader->longest, facts->frames);
    loader->cut += facts->cut;
    walk->resized +=
        facts->height != walk->request.image.size.height || facts->width != walk->request.image.size.width;
    if (facts->hdr && walk->hdr++ == 0)
        report_warning(
            feature->table->reporter,
            "column '%s' has HDR videos such as %s, whose frames look paler than others; convert them "
            "to SDR unless all are HDR",
            feature->name, task->source.name);
    return true;
}

static bool finish_round(Walk *walk, Error *error)
{
    run_round(walk);
    bool going = storage_check(&walk->loader->feature->table->storage, error) && goes_on(walk, error);
    for (int64_t i = 0; going && i < walk->tasks.count; i++)
        going = walk->frames ? keep(&walk->tasks.items[i], error) : give_room(&walk->tasks.items[i], error);
    region_free(&walk->round);
    memset(&walk->tasks, 0, sizeof walk->tasks);
    return going;
}

static void add_task(Walk *walk, int64_t row, Slice cell)
{
    Task task = {walk, row, {image_path_of(&walk->round, walk->loader->feature, row, cell)}};
    if (given_holds_files(walk->loader->feature->table))
        task.source = given_video(&walk->round, walk->loader->feature, task.source.name);
    Span counted = SCAN_GET(&walk->spans, Span, row);
    task.room = span_new(walk->first_frame + span_first(counted), span_length(counted));
    APPEND(&walk->round, walk->tasks, task);
    walk->loader->videos += !walk->frames;
}

static bool visit_videos(Walk *walk, Error *error)
{
    Feature *feature = walk->loader->feature;
    walk->request.choice = walk->loader->choice;
    walk->request.watch = (VideoWatch){goes_on, walk};
    walk->spans.cells = feature->cells;
    walk->lengths.cells = feature->lengths;
    walk->main_thread = pthread_self();
    pthread_mutex_init(&walk->lock, NULL);
    TextScan cells = text_scan_start(feature->column);
    bool going = true;
    for (int64_t row = 0; going && row < feature->table->rows; row++) {
        Slice cell = text_scan_at(&cells, row);
        if (video_loader_takes(feature, row, cell))
            add_task(walk, row, cell);
        if (walk->tasks.count == MOST_AT_ONCE || (walk->tasks.count > 0 && row == feature->table->rows - 1))
            going = finish_round(walk, error);
    }
    text_scan_finish(&cells);
    scan_finish(&walk->spans);
    scan_finish(&walk->lengths);
    pthread_mutex_destroy(&walk->lock);
    return going;
}

bool video_loader_count(VideoLoader *loader, Error *error)
{
    TRY(visit_videos(&(Walk){loader}, error));
    return loader->videos == 0 || report_progress(loader->feature->table->reporter, "listing videos",
                                                  loader->videos, loader->videos, "videos", error);
}

bool video_loader_decode(VideoLoader *loader, const ImageLoader *images, Error *error)
{
    if (loader->videos == 0)
        return true;
    const Feature *feature = loader->feature;
    Walk walk = {loader, images->images, images->images->count, {images->request}};
    cells_reserve(walk.frames, walk.first_frame + loader->frames);
    TRY(visit_videos(&walk, error));
    if (walk.resized > 0 && !feature->restored &&
        ((const ImageOptions *)feature->choice.spec)->size.count == 0)
        report_warning(feature->table->reporter,
                       "column '%s': %s videos were resized to the first one's %" PRId64 " x %" PRId64
                       "; set 'size' to choose",
                       feature->name, format_count(walk.resized).text, images->request.size.height,
                       images->request.size.width);
    return show_progress(&walk, loader->videos, error);
}
