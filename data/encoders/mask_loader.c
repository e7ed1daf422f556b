/* Decodes every mask once, at the size of its image, and refuses those whose edges are blended. */
#include <xxhash.h>

#include "data/encoders/image_loader.h"
#include "data/encoders/mask.h"
#include "data/encoders/watch.h"
#include "engine/base/workers.h"

enum { MOST_AT_ONCE = 64, LEAST_FOR_DECODERS = 3 << 20 };
enum {
    SOLID_ONE_IN = 20,        /* a value that lies in solid areas less often than this is a fringe */
    FEWEST_FRINGES = 3,       /* one or two may be thin classes, such as outlines */
    LARGEST_CLASS_NUMBER = 63 /* blending needs room between the values, which these leave none for */
};

#define BLENDED_ADVICE                                                                                      \
    "as anti-aliasing, smooth resizing or lossy compression leaves; save the masks with hard edges, or if " \
    "they are black and white, give the column 'threshold: 128'"

typedef struct {
    const char *path; /* NULL for a row that names no mask */
    ImageFacts facts;
    Error failure;
    bool decoded;
} MaskTask;

typedef struct {
    Feature *feature;
    const Feature *images; /* or NULL */
    ImageRequest request;
    Dictionary *shades;
    int64_t room, mask_bytes; /* the masks in a round, and what each takes */
    MaskTask *tasks;          /* owns the two below */
    char *masks;
    MaskCell *cell;
    int64_t stretched; /* masks that are not of their image's proportions */
    int64_t misnamed;  /* masks from a folder whose names do not go with their images' */
    const char *first_misnamed;
} MaskLoader;

static const char *path_at(Region *region, const Feature *feature, TextScan *cells, int64_t row)
{
    const Slice cell = text_scan_at(cells, row);
    return missing_has_text(feature->missing, cell, DECIMAL_POINT)
               ? NULL
               : image_path_of(region, feature, row, cell);
}

/* With neither a `size` nor a column of images, the first file that can be read sets it. */
static bool settle_size(MaskLoader *loader, Error *error)
{
    const Feature *feature = loader->feature;
    const IntegerList size = ((const MaskOptions *)feature->choice.spec)->size;
    MaskLearned *learned = feature->learned;
    if (learned->height == 0 && (size.count > 0 || loader->images)) {
        const ImageLearned *image = size.count ? NULL : loader->images->learned;
        learned->height = image ? image->height : size.items[0];
        learned->width = image ? image->width : size.items[size.count - 1];
    }
    TextScan cells = text_scan_start(feature->column);
    Error reason = {.message = "it names no file"};
    for (int64_t row = 0; learned->height == 0 && row < feature->table->rows; row++) {
        Region scratch = {0};
        const char *path = path_at(&scratch, feature, &cells, row);
        ImageFacts facts;
        if (path && image_read(path, &loader->request, NULL, &facts, &reason)) {
            learned->height = facts.height;
            learned->width = facts.width;
        }
        region_free(&scratch);
    }
    text_scan_finish(&cells);
    loader->request.size = (ImageSize){learned->height, learned->width, 3};
    return learned->height > 0 || fail(error, STATUS_DATA, "column '%s' has no mask that can be read: %s",
                                       feature->name, reason.message);
}

static bool make_room(MaskLoader *loader, Error *error)
{
    Feature *feature = loader->feature;
    Table *table = feature->table;
    const int64_t pixels =
        round_up(loader->request.size.height * loader->request.size.width, sizeof(int64_t));
    feature->cells = cells_new(&table->storage, (int64_t)sizeof(MaskCell) + pixels, 0);
    cells_reserve(feature->cells, table->rows);
    const int64_t spare = max64(storage_spare_bytes(&table->storage), LEAST_FOR_DECODERS);
    if (2 * pixels > spare)
        return fail(error, STATUS_RESOURCE,
                    "one mask of column '%s' takes %s, more than memory_limit leaves; give the images a "
                    "smaller 'size'",
                    feature->name, format_bytes(2 * pixels).text);
    loader->mask_bytes = (int64_t)sizeof(MaskPixels) + pixels;
    loader->room = max64(1, min64(MOST_AT_ONCE, min64(spare, table->working_bytes) / 2 / loader->mask_bytes));
    loader->request.memory_bytes = spare / 2 / min64(min64(table->threads, MAX_WORKERS), loader->room);
    const int64_t bytes =
        loader->room * ((int64_t)sizeof(MaskTask) + loader->mask_bytes) + feature->cells->cell_bytes;
    TRY(loader->tasks = allocate_large(bytes, "decoding masks", error));
    memset(loader->tasks, 0, (size_t)bytes);
    loader->masks = (char *)(loader->tasks + loader->room);
    loader->cell = (MaskCell *)(loader->masks + loader->room * loader->mask_bytes);
    return true;
}

static MaskPixels *mask_at(const MaskLoader *loader, int64_t index)
{
    return (MaskPixels *)(loader->masks + index * loader->mask_bytes);
}

static void decode_task(void *context, int64_t index)
{
    const MaskLoader *loader = context;
    MaskTask *task = &loader->tasks[index];
    MaskPixels *mask = mask_at(loader, index);
    task->decoded =
        task->path && image_read(task->path, &loader->request, mask, &task->facts, &task->failure);
    if (task->decoded && mask->overflowed)
        task->decoded = fail(&task->failure, STATUS_DATA, "%s has over %d different values, " BLENDED_ADVICE,
                             task->path, MOST_SHADES);
}

/* A mask that was drawn on a photo's stored pixels does not fit once the photo's EXIF has turned it upright.
 */
static void compare_with_image(MaskLoader *loader, MaskTask *task, int64_t row)
{
    ImageFile image = {0};
    if (loader->images)
        cells_get(loader->images->origins, row, 1, &image);
    const int64_t height = task->facts.height, width = task->facts.width;
    const int64_t tall = height * image.width, wide = width * image.height;
    if (10 * llabs(tall - wide) <= max64(tall, wide))
        return;
    loader->stretched++;
    if (100 * llabs(height * image.height - width * image.width) <= height * image.height)
        task->decoded =
            fail(&task->failure, STATUS_DATA,
                 "%s is %" PRId64 " high and %" PRId64 " wide, but its image is %d high and %d wide when "
                 "upright, so one of them is turned on its side; save both the same way up",
                 task->path, height, width, (int)image.height, (int)image.width);
}

/* The next number in a file's name before its ending, without leading zeros; empty if there is none. */
static Slice take_number(Slice *stem)
{
    while (stem->length > 0 && (!is_digit(*stem->bytes) || *stem->bytes == '0'))
        *stem = slice_from(*stem, 1);
    Slice number = {stem->bytes};
    while (number.length < stem->length && is_digit(stem->bytes[number.length]))
        number.length++;
    *stem = slice_from(*stem, number.length);
    return number;
}

static Slice stem_of(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot ? (Slice){name, dot - name} : slice_of(name);
}

/* As 7.jpg goes with mask_007.png, and cat.jpg with cat_mask.png. */
static bool names_go_together(const char *image_path, const char *mask_path)
{
    Slice image = stem_of(image_path), mask = stem_of(mask_path);
    if (!strpbrk(basename(image_path), "0123456789"))
        return memmem(mask.bytes, (size_t)mask.length, image.bytes, (size_t)image.length) != NULL;
    for (Slice own; (own = take_number(&image)).length > 0;) {
        const Slice other = take_number(&mask);
        if (own.length != other.length || memcmp(own.bytes, other.bytes, (size_t)own.length) != 0)
            return false;
    }
    return true;
}

/* Two folders are paired file by file, so one that is absent from each shifts all the pairs between them. */
static bool compare_names(MaskLoader *loader, const char *mask, int64_t row, Error *error)
{
    const Feature *feature = loader->feature;
    ImageFile file = {0};
    if (loader->images && row_source_column(feature->table, feature->column, row)->usual_encoder)
        cells_get(loader->images->origins, row, 1, &file);
    if (file.height == 0)
        return true;
    Region scratch = {0};
    const char *image = feature_watched_path(&scratch, loader->images, file.path, error);
    if (image && !names_go_together(image, mask) && loader->misnamed++ == 0)
        loader->first_misnamed =
            region_format(feature->region, "%s with %s", basename(image), basename(mask));
    region_free(&scratch);
    return image != NULL;
}

static bool fill_cell(MaskLoader *loader, const MaskPixels *mask, Error *error)
{
    Feature *feature = loader->feature;
    MaskState *state = feature->state;
    MaskCell *cell = loader->cell;
    for (const ShadeCount *own = mask->shades; own < mask->shades + mask->count; own++) {
        const int32_t index =
            dictionary_add(loader->shades, (Slice){(const char *)&own->shade, sizeof own->shade});
        if (index > UINT16_MAX)
            return fail(error, STATUS_DATA,
                        "the masks of column '%s' have over 65,536 colours, " BLENDED_ADVICE, feature->name);
        if (index == state->shades.count)
            APPEND(feature->region, state->shades, (ShadeCount){own->shade});
        state->shades.items[index].pixels += own->pixels;
        state->shades.items[index].solid += own->solid;
        cell->shades[cell->count++] = (uint16_t)index;
        feature->content = XXH3_64bits_withSeed(&own->shade, sizeof own->shade, feature->content);
    }
    const size_t pixels = (size_t)(loader->request.size.height * loader->request.size.width);
    feature->content =
        XXH3_64bits_withSeed(memcpy(cell->pixels, mask->pixels, pixels), pixels, feature->content);
    return true;
}

static bool keep_mask(MaskLoader *loader, int64_t index, int64_t row, Error *error)
{
    Feature *feature = loader->feature;
    MaskTask *task = &loader->tasks[index];
    memset(loader->cell, 0, (size_t)feature->cells->cell_bytes);
    if (task->decoded)
        compare_with_image(loader, task, row);
    if (task->decoded) {
        TRY(compare_names(loader, task->path, row, error));
        TRY(fill_cell(loader, mask_at(loader, index), error));
        feature_watch_file(feature, task->path, &task->facts.stamp);
    } else if (!task->path) {
        feature_lacks(feature, row);
    } else if (task->failure.status == STATUS_DATA) {
        TRY(table_reject(feature->table, feature->column, row, error, "%s", task->failure.message));
    } else {
        *error = task->failure;
        return false;
    }
    cells_append(feature->cells, 1, loader->cell);
    return storage_check(&feature->table->storage, error);
}

static bool load_round(MaskLoader *loader, int64_t first, Error *error)
{
    const Table *table = loader->feature->table;
    const int64_t count = min64(loader->room, table->rows - first);
    TextScan cells = text_scan_start(loader->feature->column);
    Region paths = {0};
    for (int64_t i = 0; i < count; i++)
        loader->tasks[i].path = path_at(&paths, loader->feature, &cells, first + i);
    text_scan_finish(&cells);
    workers_run(table->threads, count, decode_task, loader);
    bool going = true;
    for (int64_t i = 0; going && i < count; i++)
        going = keep_mask(loader, i, first + i, error);
    region_free(&paths);
    return going &&
           report_progress(table->reporter, "decoding masks", first + count, table->rows, "masks", error);
}

/* One of the mask's values that blending made, or NULL. Those are known from how they lie in all the files.
 */
static const Shade *find_blend(const MaskState *state, const MaskCell *cell)
{
    const Shade *blend = NULL;
    int fringes = 0;
    for (int i = 0; i < cell->count; i++) {
        const ShadeCount *count = &state->shades.items[cell->shades[i]];
        const Shade *shade = &count->shade;
        if (count->solid * SOLID_ONE_IN >= count->pixels)
            continue;
        fringes++;
        if (shade->indexed || shade->number == NO_NUMBER ||
            (shade->number > LARGEST_CLASS_NUMBER && shade->number != UINT8_MAX))
            blend = shade;
    }
    return fringes >= FEWEST_FRINGES ? blend : NULL;
}

/* Each such value would otherwise be taken for a class. */
static bool reject_blended(Feature *feature, Error *error)
{
    Scan cells = {feature->cells};
    bool going = true;
    for (int64_t row = 0; going && row < feature->table->rows; row++) {
        const Shade *blend = find_blend(feature->state, scan_run(&cells, row, 1));
        if (blend)
            going =
                table_reject(feature->table, feature->column, row, error,
                             "the mask of '%s' has values such as %s only along its edges, " BLENDED_ADVICE
                             "; if they are classes, list them all under 'classes'",
                             feature->name, shade_spell(*blend).text);
    }
    scan_finish(&cells);
    return going;
}

bool mask_prepare(Feature *feature, Error *error)
{
    const MaskOptions *options = feature->choice.spec;
    if (!feature->is_target)
        return feature_fail(feature, NULL, error,
                            "is an input, but 'mask' is for a target; give it the type image, or ignore it");
    MaskLoader loader = {feature,
                         find_image_input(feature->peers),
                         {.is_mask = true, .threshold = options->threshold},
                         table_dictionary(feature->table)};
    bool going = settle_size(&loader, error) && make_room(&loader, error);
    for (int64_t first = 0; going && first < feature->table->rows; first += loader.room)
        going = load_round(&loader, first, error);
    free(loader.tasks);
    TRY(going);
    if (loader.stretched > 0)
        report_note(
            feature->table->reporter,
            "column '%s': masks with other proportions than their images are stretched over them (%s)",
            feature->name, format_count(loader.stretched).text);
    if (loader.misnamed > 0)
        report_warning(feature->table->reporter,
                       "column '%s': the folders are paired in the order of their names, which puts %s (such "
                       "pairs: %s); "
                       "if that is wrong, list the pairs in a table",
                       feature->name, loader.first_misnamed, format_count(loader.misnamed).text);
    const bool knows_classes = feature->restored || options->classes;
    return knows_classes || reject_blended(feature, error);
}
