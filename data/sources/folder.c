/*
 * A folder of images or of videos as a source: `image` or `video`, and `label` where each class has a folder
 * of its own. One such file is a source of one row.
 */
#include "engine/base/folder.h"
#include "data/sources/files.h"
#include "data/sources/formats.h"
#include "data/sources/image_formats.h"
#include "data/sources/kinds.h"
#include "data/sources/video_formats.h"
#include "data/table/column_chunk.h"

enum { DEEPEST = 8 };

/* The files of one kind. */
typedef struct {
    const char *column, *encoder;
    TextList paths, labels; /* paths are from the root, so that moving it changes no fingerprint */
    int64_t unlabelled;
} Media;

typedef struct {
    SourceFile base;
    Region *region;
    const char *root;
    Media images, videos;
    PreprocessingVersion version;
    int64_t passed_over, unlisted;
    const char *first_unlisted; /* of the images that are left out for their format */
} Folder;

static bool read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    (void)self;
    (void)error;
    const TextList *cells = source_column->handle;
    for (int64_t row = first; row < first + count; row++)
        column_chunk_add_text(out, slice_of(cells->items[row]));
    return true;
}

static void add_file(Region *region, Media *media, const char *path, const char *label)
{
    APPEND(region, media->paths, path);
    APPEND(region, media->labels, label ? label : "");
    media->unlabelled += !label;
}

static bool gather(Folder *folder, const char *within, const char *label, int depth, Error *error)
{
    Region *region = folder->region;
    TextList names;
    if (!folder_list(region, path_within(region, folder->root, within), &names, error))
        return false;
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_within(region, within, name);
        if (image_is_listed(name, folder->version)) {
            add_file(region, &folder->images, path, label);
        } else if (depth == DEEPEST || !folder_exists(path_within(region, folder->root, path))) {
            if (video_is_named(name))
                add_file(region, &folder->videos, path, label);
            else if (!image_format_of_name(name))
                folder->passed_over += label != NULL;
            else if (folder->unlisted++ == 0)
                folder->first_unlisted = path_within(region, folder->root, path);
        } else if (!text_equal(name, "__MACOSX") &&
                   !gather(folder, path, label ? label : name, depth + 1, error)) {
            return false;
        }
    }
    return true;
}

static bool are_splits(TextList labels)
{
    static const char *const splits[] = {"train",      "training", "val",     "valid",
                                         "validation", "test",     "testing", ""};
    bool all = true;
    for (int64_t i = 0; all && i < labels.count; i++) {
        all = false;
        for (int64_t k = 0; k < COUNT_OF(splits); k++)
            all |= slice_equals_any_case(slice_of(labels.items[i]), splits[k]);
    }
    return all;
}

/* Where it holds both, the kind that the config or the model names, or else the commoner. */
static Media *choose_media(Folder *folder, TextList named)
{
    Media *images = &folder->images, *videos = &folder->videos;
    if (images->paths.count > 0 && videos->paths.count > 0 &&
        texts_contain(named, images->column) != texts_contain(named, videos->column))
        return texts_contain(named, images->column) ? images : videos;
    return videos->paths.count > images->paths.count ? videos : images;
}

static bool report_left_out(const Folder *folder, const Media *media, Reporter *reporter, Error *error)
{
    const char *name = folder->base.name, *first = folder->first_unlisted;
    const Media *other = media == &folder->images ? &folder->videos : &folder->images;
    if (media->paths.count == 0 && first)
        return fail(error, STATUS_DATA, "%s %s", first, image_why_unlisted(folder->region, first));
    if (media->paths.count == 0)
        return fail(error, STATUS_DATA,
                    "%s is a folder with no " IMAGE_FORMATS " files, and no " VIDEO_FORMATS
                    " videos; to read tables in it, give a pattern such as *.csv",
                    name);
    if (first)
        report_warning(reporter, "%s: %s of its images are left out; %s %s", name,
                       format_count(folder->unlisted).text, first, image_why_unlisted(folder->region, first));
    if (other->paths.count > 0)
        report_warning(reporter, "%s is read as %ss, so its %s %ss are left out", name, media->column,
                       format_count(other->paths.count).text, other->column);
    if (folder->passed_over > 0)
        report_warning(reporter, "%s: %s files in its class folders are not named as %ss, and are left out",
                       name, format_count(folder->passed_over).text, media->column);
    return true;
}

/* When predicting, the name of the model's only input column; else NULL. */
static const char *only_input(const SourceContext *context)
{
    const char *found = NULL;
    for (int64_t i = 0; context->optional.count > 0 && i < context->named.count; i++) {
        const char *name = context->named.items[i];
        if (texts_contain(context->optional, name))
            continue;
        if (found && !text_equal(found, name))
            return NULL;
        found = name;
    }
    return found;
}

static void add_columns(Folder *folder, Media *media, const Location *location, const SourceContext *context)
{
    SourceFile *file = &folder->base;
    SourceColumn source_column = {media->column,
                                  file->name,
                                  folder->root,
                                  .rows = media->paths.count,
                                  .usual_encoder = media->encoder,
                                  .looks_textual = true,
                                  .handle = &media->paths};
    source_file_add_column(file, context->region, source_column);
    /* A model that was trained on a table of paths knows them by that table's heading. */
    source_column.name = only_input(context);
    if (source_column.name && !location->is_entry && !source_file_find(file, source_column.name) &&
        !text_equal(source_column.name, "label"))
        source_file_add_column(file, context->region, source_column);
    source_column.name = "label";
    source_column.usual_encoder = "category";
    source_column.handle = &media->labels;
    if (are_splits(media->labels))
        source_column.refusal =
            "the folders in it are splits, not classes; name one of them, as in photos/train";
    if (media->unlabelled < media->paths.count && !location->is_entry)
        source_file_add_column(file, context->region, source_column);
    else
        file->advice = region_format(
            context->region, "for labels, put each class's %ss in a folder of its own", media->column);
}

/* Without its ending, a file must start with what no text does. */
static bool is_video(const Location *location)
{
    const Slice head = location->head;
    return video_is_named(location->path) ||
           (video_container_of_head(head) && format_control_codes(head) > 0);
}

static bool open_folder(SourceFile *source_file, const Location *location, const SourceContext *context,
                        Error *error)
{
    Folder *folder = (Folder *)source_file;
    source_file->read_text = read_text;
    folder->region = context->region;
    folder->root = location->is_folder ? location->path : "";
    folder->version = context->version;
    folder->images = (Media){"image", "image"};
    folder->videos = (Media){"video", "frames"};
    if (location->is_folder)
        TRY(gather(folder, "", NULL, 0, error));
    else
        add_file(folder->region, is_video(location) ? &folder->videos : &folder->images, location->path,
                 NULL);
    Media *media = choose_media(folder, context->named);
    TRY(report_left_out(folder, media, context->reporter, error));
    add_columns(folder, media, location, context);
    return true;
}

static bool claims(const Location *location)
{
    const char *path = location->path;
    return location->is_folder ||
           (!location->inside && (is_video(location) || image_is_listed(path, PREPROCESSING_LATEST) ||
                                  (image_format_of_name(path) && image_format_of_head(location->head))));
}

const SourceKind folder_source = {claims, open_folder, sizeof(Folder)};
