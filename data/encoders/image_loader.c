/*
 * Decodes every image once, before training, so that a broken file is found then and epochs only copy pixels.
 */
#include "data/encoders/image_loader.h"

#include <malloc.h>
#include <xxhash.h>

#include "data/encoders/watch.h"
#include "data/table/workers.h"

enum { MOST_AT_ONCE = 256, ROUND_BYTES = 16 << 20, LEAST_FOR_DECODERS = 3 << 20 };
enum { NARROW_RANGE = 2048 }; /* 16-bit values within this of each other look alike to a model */

static bool reject(const Gallery *gallery, int64_t row, const Error *reason, Error *error)
{
    const Feature *feature = gallery->feature;
    if (reason->status != STATUS_DATA)
        *error = *reason;
    return reason->status == STATUS_DATA &&
           table_reject(feature->table, feature->column, row, error, "%s", reason->message);
}

static int64_t cell_bytes(const Gallery *gallery)
{
    return picture_values(gallery->request.size) *
           number_bytes(gallery->request.floats ? NUMBER_F32 : NUMBER_U8);
}

/* The memory that is left for the decoders. */
static int64_t spare_bytes(const Gallery *gallery)
{
    return max64(storage_spare_bytes(&gallery->feature->table->storage) - gallery->room * cell_bytes(gallery),
                 LEAST_FOR_DECODERS);
}

static PictureRequest make_request(const Feature *feature)
{
    const PictureOptions *options = feature->choice.spec;
    const Table *table = feature->table;
    bool first_version = table->version < PREPROCESSING_V2;
    return (PictureRequest){
        .size.channels = options->channels,
        .floats = ((const PictureLearned *)feature->learned)->deep,
        .low = options->range.count ? (double)options->range.items[0] : 0,
        .high = options->range.count ? (double)options->range.items[1] : UINT16_MAX,
        .background = (Background)options->background,
        .as_stored = first_version,
        /* A run that skipped the files of other formats must skip them again when it resumes. */
        .only_png_or_jpeg = first_version && table->skips_bad_rows && !table->predicting,
        .memory_bytes = max64(storage_spare_bytes(&table->storage), LEAST_FOR_DECODERS)};
}

/* With no `size`, the first file that can be read sets it. */
static bool settle_size(Gallery *gallery, Error *error)
{
    const PictureOptions *options = gallery->feature->choice.spec;
    PictureLearned *learned = gallery->feature->learned;
    if (learned->height == 0 && options->size.count > 0) {
        learned->height = options->size.items[0];
        learned->width = options->size.items[options->size.count - 1];
    }
    for (int64_t i = 0; learned->height == 0 && i < gallery->tasks.count; i++) {
        const PictureTask *task = &gallery->tasks.items[i];
        PictureFacts facts;
        Error reason = {0};
        if (task->path && picture_read(task->path, &gallery->request, NULL, &facts, &reason)) {
            learned->height = facts.height;
            learned->width = facts.width;
        } else if (task->path && !reject(gallery, task->row, &reason, error)) {
            return false;
        }
    }
    gallery->request.size = (PictureSize){learned->height, learned->width, options->channels};
    return learned->height > 0 ||
           fail(error, STATUS_DATA,
                "column '%s' has no image that can be read in its first rows; set its 'size'",
                gallery->feature->name);
}

static bool make_room(Gallery *gallery, Error *error)
{
    Table *table = gallery->feature->table;
    int64_t bytes = cell_bytes(gallery);
    gallery->pictures = cells_new(&table->storage, bytes, 0);
    cells_reserve(gallery->pictures, gallery->expected);
    if (bytes > max64(storage_spare_bytes(&table->storage), LEAST_FOR_DECODERS))
        return fail(
            error, STATUS_RESOURCE,
            "one image of column '%s' takes %s, more than memory_limit leaves; give it a smaller 'size'",
            gallery->feature->name, format_bytes(bytes).text);
    gallery->room = max64(1, min64(MOST_AT_ONCE, min64(ROUND_BYTES, table->working_bytes / 2) / bytes));
    free(gallery->pixels);
    gallery->pixels = allocate_large(gallery->room * bytes, "decoding images", error);
    return gallery->pixels;
}

static void append_pictures(Gallery *gallery, int64_t count)
{
    Feature *feature = gallery->feature;
    int64_t bytes = cell_bytes(gallery);
    cells_append(gallery->pictures, count, gallery->pixels);
    for (int64_t i = 0; i < count; i++)
        feature->content = XXH3_64bits_withSeed(gallery->pixels + i * bytes, (size_t)bytes, feature->content);
}

/* The first 16-bit file turns the pictures before it from bytes into floats. */
static bool deepen(Gallery *gallery, Error *error)
{
    Cells *shallow = gallery->pictures;
    gallery->request.floats = ((PictureLearned *)gallery->feature->learned)->deep = true;
    gallery->feature->content = 0;
    if (shallow->count == 0)
        cells_release(shallow);
    TRY(make_room(gallery, error));
    for (int64_t picture = 0; picture < shallow->count; picture++) {
        cells_get(shallow, picture, 1, gallery->pixels);
        for (int64_t i = shallow->cell_bytes - 1; i >= 0; i--) /* from the end, since it is done in place */
            ((float *)gallery->pixels)[i] = gallery->pixels[i];
        append_pictures(gallery, 1);
    }
    cells_release(shallow);
    return true;
}

typedef struct {
    Gallery *gallery;
    PictureTask *tasks;
    int64_t count;
    int workers;
    PictureRequest request;
} Round;

static void decode_task(const Round *round, int64_t index)
{
    PictureTask *task = &round->tasks[index];
    int64_t bytes = cell_bytes(round->gallery);
    uint8_t *out = round->gallery->pixels + index * bytes;
    Error reason;
    free(task->failure);
    task->failure = NULL;
    if (task->path && picture_read(task->path, &round->request, out, &task->facts, &reason))
        return;
    memset(out, 0, (size_t)bytes);
    task->facts = (PictureFacts){0};
    task->failure = task->path ? memcpy(allocate(sizeof reason), &reason, sizeof reason) : NULL;
}

static void decode_share(void *context, int64_t worker)
{
    const Round *round = context;
    for (int64_t i = worker; i < round->count; i += round->workers)
        decode_task(round, i);
}

/*
 * The workers divide a third of the spare memory. A file that needs more is then decoded alone, in the other
 * two thirds, since malloc may keep what the workers have freed.
 */
static void decode_round(Round *round)
{
    int64_t third = spare_bytes(round->gallery) / 3;
    round->workers = (int)min64(min64(round->gallery->feature->table->threads, MAX_WORKERS), round->count);
    round->request.memory_bytes = third / round->workers;
    workers_run(round->workers, round->workers, decode_share, round);
    round->request.memory_bytes = 2 * third;
    for (int64_t i = 0; i < round->count; i++) {
        if (round->tasks[i].failure && round->tasks[i].failure->status == STATUS_RESOURCE) {
            decode_task(round, i);
            malloc_trim(0);
        }
    }
}

static bool keep_round(const Round *round, Error *error)
{
    Gallery *gallery = round->gallery;
    Table *table = gallery->feature->table;
    PictureSize size = gallery->request.size;
    append_pictures(gallery, round->count);
    TRY(storage_check(&table->storage, error));
    for (const PictureTask *task = round->tasks; task < round->tasks + round->count; task++) {
        if (task->failure)
            TRY(reject(gallery, task->row, task->failure, error));
        if (task->failure || !task->path)
            continue;
        feature_watch_file(gallery->feature, task->path, &task->facts.stamp);
        gallery->resized += task->facts.height != size.height || task->facts.width != size.width;
        gallery->least = min64(gallery->least, task->facts.deep ? task->facts.least : 0);
        gallery->most = max64(gallery->most, task->facts.deep ? task->facts.most : UINT16_MAX);
    }
    return report_progress(table->reporter, "decoding images", gallery->pictures->count, gallery->expected,
                           "images", error);
}

static bool decode_tasks(Gallery *gallery, Error *error)
{
    if (!gallery->pictures) {
        gallery->request = make_request(gallery->feature);
        gallery->least = UINT16_MAX;
        TRY(settle_size(gallery, error));
        TRY(make_room(gallery, error));
    }
    for (int64_t first = 0; first < gallery->tasks.count;) {
        Round round = {gallery, gallery->tasks.items + first,
                       min64(gallery->room, gallery->tasks.count - first), .request = gallery->request};
        decode_round(&round);
        bool deep = false;
        for (int64_t i = 0; i < round.count; i++)
            deep |= round.tasks[i].facts.deep;
        if (deep && !gallery->request.floats && !gallery->feature->restored) {
            TRY(deepen(gallery, error));
            continue;
        }
        TRY(keep_round(&round, error));
        first += round.count;
    }
    return true;
}

static bool decode_waiting(Gallery *gallery, Error *error)
{
    bool going = decode_tasks(gallery, error);
    for (int64_t i = 0; i < gallery->tasks.count; i++)
        free(gallery->tasks.items[i].failure);
    region_free(&gallery->waiting);
    memset(&gallery->tasks, 0, sizeof gallery->tasks);
    return going;
}

bool gallery_add(Gallery *gallery, const char *path, int64_t row, Error *error)
{
    APPEND(&gallery->waiting, gallery->tasks,
           (PictureTask){path ? region_text(&gallery->waiting, path) : NULL, row});
    gallery->added++;
    return gallery->tasks.count < MOST_AT_ONCE || decode_waiting(gallery, error);
}

static void warn_of_unset_options(const Gallery *gallery)
{
    const Feature *feature = gallery->feature;
    const PictureOptions *options = feature->choice.spec;
    if (gallery->resized > 0 && options->size.count == 0)
        report_warning(feature->table->reporter,
                       "column '%s': %s images were resized to the first one's %" PRId64 " x %" PRId64
                       "; set 'size' to choose",
                       feature->name, format_count(gallery->resized).text, gallery->request.size.height,
                       gallery->request.size.width);
    int64_t span = gallery->most - gallery->least;
    bool scaled_as_usual =
        options->scaling.divide.count == 1 && options->scaling.divide.items[0] == UINT8_MAX;
    if (span > 0 && span < NARROW_RANGE && options->range.count == 0 && scaled_as_usual)
        report_warning(feature->table->reporter,
                       "column '%s': its 16-bit images use so little of their range that they train slowly; "
                       "under data.columns, give it {type: %s, range: [%" PRId64 ", %" PRId64 "]}",
                       feature->name, feature->choice.kind->name, gallery->least, gallery->most);
}

bool gallery_finish(Gallery *gallery, bool well, Error *error)
{
    well = well && decode_waiting(gallery, error);
    if (well && !gallery->feature->restored)
        warn_of_unset_options(gallery);
    region_free(&gallery->waiting);
    free(gallery->pixels);
    return well;
}
