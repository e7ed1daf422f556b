/*
 * Decodes every image once, before training, so that a broken file is found then and epochs only copy pixels.
 */
#include "data/encoders/image_loader.h"

#include <malloc.h>
#include <xxhash.h>

#include "data/encoders/given_files.h"
#include "data/encoders/watch.h"
#include "engine/base/workers.h"

enum { MOST_AT_ONCE = 256, ROUND_BYTES = 16 << 20, LEAST_FOR_DECODERS = 3 << 20 };
enum { NARROW_RANGE = 2048 }; /* 16-bit values within this of each other look alike to a model */

static bool reject(const ImageLoader *loader, int64_t row, const Error *reason, Error *error)
{
    const Feature *feature = loader->feature;
    if (reason->status != STATUS_DATA)
        *error = *reason;
    return reason->status == STATUS_DATA &&
           table_reject(feature->table, feature->column, row, error, "%s", reason->message);
}

static int64_t cell_bytes(const ImageLoader *loader)
{
    return image_values(loader->request.size) * number_bytes(loader->request.floats ? NUMBER_F32 : NUMBER_U8);
}

/* The memory that is left for the decoders. */
static int64_t spare_bytes(const ImageLoader *loader)
{
    return max64(storage_spare_bytes(&loader->feature->table->storage) - loader->room * cell_bytes(loader),
                 LEAST_FOR_DECODERS);
}

static ImageRequest make_request(const Feature *feature)
{
    const ImageOptions *options = feature->choice.spec;
    const Table *table = feature->table;
    bool first_version = table->version < PREPROCESSING_V2;
    return (ImageRequest){
        .size.channels = options->channels,
        .floats = ((const ImageLearned *)feature->learned)->deep,
        .low = options->range.count ? (double)options->range.items[0] : 0,
        .high = options->range.count ? (double)options->range.items[1] : UINT16_MAX,
        .background = (Background)options->background,
        .as_stored = first_version,
        /* A run that skipped the files of other formats must skip them again when it resumes. */
        .only_png_or_jpeg = first_version && table->skips_bad_rows && !table->predicting,
        .memory_bytes = max64(storage_spare_bytes(&table->storage), LEAST_FOR_DECODERS)};
}

/* With no `size`, the first file that can be read sets it. */
static bool settle_size(ImageLoader *loader, Error *error)
{
    const ImageOptions *options = loader->feature->choice.spec;
    ImageLearned *learned = loader->feature->learned;
    if (learned->height == 0 && options->size.count > 0) {
        learned->height = options->size.items[0];
        learned->width = options->size.items[options->size.count - 1];
    }
    for (int64_t i = 0; learned->height == 0 && i < loader->tasks.count; i++) {
        const ImageTask *task = &loader->tasks.items[i];
        ImageFacts facts;
        Error reason = {0};
        if (task->path && image_read(task->path, &loader->request, NULL, &facts, &reason)) {
            learned->height = facts.height;
            learned->width = facts.width;
        } else if (task->path && !reject(loader, task->row, &reason, error)) {
            return false;
        }
    }
    loader->request.size = (ImageSize){learned->height, learned->width, options->channels};
    return learned->height > 0 ||
           fail(error, STATUS_DATA,
                "column '%s' has no image that can be read in its first rows; set its 'size'",
                loader->feature->name);
}

static bool make_room(ImageLoader *loader, Error *error)
{
    Table *table = loader->feature->table;
    int64_t bytes = cell_bytes(loader);
    loader->images = cells_new(&table->storage, bytes, 0);
    cells_reserve(loader->images, loader->expected);
    if (bytes > max64(storage_spare_bytes(&table->storage), LEAST_FOR_DECODERS))
        return fail(
            error, STATUS_RESOURCE,
            "one image of column '%s' takes %s, more than memory_limit leaves; give it a smaller 'size'",
            loader->feature->name, format_bytes(bytes).text);
    loader->room = max64(1, min64(MOST_AT_ONCE, min64(ROUND_BYTES, table->working_bytes / 2) / bytes));
    free(loader->pixels);
    loader->pixels = allocate_large(loader->room * bytes, "decoding images", error);
    return loader->pixels;
}

static void append_images(ImageLoader *loader, int64_t count)
{
    Feature *feature = loader->feature;
    int64_t bytes = cell_bytes(loader);
    cells_append(loader->images, count, loader->pixels);
    for (int64_t i = 0; i < count; i++)
        feature->content = XXH3_64bits_withSeed(loader->pixels + i * bytes, (size_t)bytes, feature->content);
}

/* The first 16-bit file turns the images before it from bytes into floats. */
static bool deepen(ImageLoader *loader, Error *error)
{
    Cells *shallow = loader->images;
    loader->request.floats = ((ImageLearned *)loader->feature->learned)->deep = true;
    loader->feature->content = 0;
    if (shallow->count == 0)
        cells_release(shallow);
    TRY(make_room(loader, error));
    for (int64_t image = 0; image < shallow->count; image++) {
        cells_get(shallow, image, 1, loader->pixels);
        for (int64_t i = shallow->cell_bytes - 1; i >= 0; i--) /* from the end, since it is done in place */
            ((float *)loader->pixels)[i] = loader->pixels[i];
        append_images(loader, 1);
    }
    cells_release(shallow);
    return true;
}

typedef struct {
    ImageLoader *loader;
    ImageTask *tasks;
    int64_t count;
    int workers;
    ImageRequest request;
} Round;

static void decode_task(const Round *round, int64_t index)
{
    ImageTask *task = &round->tasks[index];
    int64_t bytes = cell_bytes(round->loader);
    uint8_t *out = round->loader->pixels + index * bytes;
    Error reason;
    free(task->failure);
    task->failure = NULL;
    if (task->path &&
        feature_read_image(round->loader->feature, task->path, &round->request, out, &task->facts, &reason))
        return;
    memset(out, 0, (size_t)bytes);
    task->facts = (ImageFacts){0};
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
    int64_t third = spare_bytes(round->loader) / 3;
    round->workers = (int)min64(min64(round->loader->feature->table->threads, MAX_WORKERS), round->count);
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
    ImageLoader *loader = round->loader;
    Table *table = loader->feature->table;
    ImageSize size = loader->request.size;
    append_images(loader, round->count);
    TRY(storage_check(&table->storage, error));
    for (const ImageTask *task = round->tasks; task < round->tasks + round->count; task++) {
        if (task->failure)
            TRY(reject(loader, task->row, task->failure, error));
        if (task->failure || !task->path)
            continue;
        const ImageFile file = {feature_watch_file(loader->feature, task->path, &task->facts.stamp),
                                (int32_t)task->facts.height, (int32_t)task->facts.width};
        if (loader->feature->origins)
            cells_write(loader->feature->origins, task->row, 1, &file);
        loader->resized += task->facts.height != size.height || task->facts.width != size.width;
        loader->least = min64(loader->least, task->facts.deep ? task->facts.least : 0);
        loader->most = max64(loader->most, task->facts.deep ? task->facts.most : UINT16_MAX);
    }
    return report_progress(table->reporter, "decoding images", loader->images->count, loader->expected,
                           "images", error);
}

static bool decode_tasks(ImageLoader *loader, Error *error)
{
    if (!loader->images) {
        loader->request = make_request(loader->feature);
        loader->least = UINT16_MAX;
        TRY(settle_size(loader, error));
        TRY(make_room(loader, error));
    }
    for (int64_t first = 0; first < loader->tasks.count;) {
        Round round = {loader, loader->tasks.items + first, min64(loader->room, loader->tasks.count - first),
                       .request = loader->request};
        decode_round(&round);
        bool deep = false;
        for (int64_t i = 0; i < round.count; i++)
            deep |= round.tasks[i].facts.deep;
        if (deep && !loader->request.floats && !loader->feature->restored) {
            TRY(deepen(loader, error));
            continue;
        }
        TRY(keep_round(&round, error));
        first += round.count;
    }
    return true;
}

static bool decode_waiting(ImageLoader *loader, Error *error)
{
    bool going = decode_tasks(loader, error);
    for (int64_t i = 0; i < loader->tasks.count; i++)
        free(loader->tasks.items[i].failure);
    region_free(&loader->waiting);
    memset(&loader->tasks, 0, sizeof loader->tasks);
    return going;
}

bool image_loader_add(ImageLoader *loader, const char *path, int64_t row, Error *error)
{
    APPEND(&loader->waiting, loader->tasks,
           (ImageTask){path ? region_text(&loader->waiting, path) : NULL, row});
    loader->added++;
    return loader->tasks.count < MOST_AT_ONCE || decode_waiting(loader, error);
}

static void warn_of_unset_options(const ImageLoader *loader)
{
    const Feature *feature = loader->feature;
    const ImageOptions *options = feature->choice.spec;
    if (loader->resized > 0 && options->size.count == 0)
        report_warning(feature->table->reporter,
                       "column '%s': %s images were resized to the first one's %" PRId64 " x %" PRId64
                       "; set 'size' to choose",
                       feature->name, format_count(loader->resized).text, loader->request.size.height,
                       loader->request.size.width);
    int64_t span = loader->most - loader->least;
    bool scaled_as_usual =
        options->scaling.divide.count == 1 && options->scaling.divide.items[0] == UINT8_MAX;
    if (span > 0 && span < NARROW_RANGE && options->range.count == 0 && scaled_as_usual)
        report_warning(feature->table->reporter,
                       "column '%s': its 16-bit images use so little of their range that they train slowly; "
                       "under data.columns, give it {type: %s, range: [%" PRId64 ", %" PRId64 "]}",
                       feature->name, feature->choice.kind->name, loader->least, loader->most);
}

bool image_loader_finish(ImageLoader *loader, bool well, Error *error)
{
    well = well && decode_waiting(loader, error);
    if (well && !loader->feature->restored)
        warn_of_unset_options(loader);
    region_free(&loader->waiting);
    free(loader->pixels);
    return well;
}

const Feature *find_image_input(const FeatureList *features)
{
    for (int64_t i = 0; i < features->count; i++)
        if (features->items[i]->origins && !features->items[i]->is_target)
            return features->items[i];
    return NULL;
}
