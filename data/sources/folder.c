/* A folder of images as a source: `image`, and `label` where each class has a folder of its own. */
#include "data/sources/files.h"
#include "data/sources/image_formats.h"
#include "data/sources/kinds.h"
#include "data/table/column_chunk.h"

enum { DEEPEST = 8 };

typedef struct {
    SourceFile base;
    Region *region;
    const char *root;
    TextList images, labels; /* paths are from the root, so that moving it changes no fingerprint */
    PreprocessingVersion version;
    int64_t unlabelled, passed_over, unlisted;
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

static bool gather(Folder *folder, const char *within, const char *label, int depth, Error *error)
{
    Region *region = folder->region;
    TextList names;
    if (!folder_list(region, path_within(region, folder->root, within), &names, error))
        return false;
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_within(region, within, name);
        if (image_is_listed(name, folder->version)) {
            APPEND(region, folder->images, path);
            APPEND(region, folder->labels, label ? label : "");
            folder->unlabelled += !label;
        } else if (depth == DEEPEST || !path_is_folder(path_within(region, folder->root, path))) {
            if (!image_format_of_name(name))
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

static bool report_left_out(const Folder *folder, Reporter *reporter, Error *error)
{
    const char *name = folder->base.name, *first = folder->first_unlisted;
    if (folder->images.count == 0 && first)
        return fail(error, STATUS_DATA, "%s %s", first, image_why_unlisted(folder->region, first));
    if (folder->images.count == 0)
        return fail(error, STATUS_DATA,
                    "%s is a folder with no " IMAGE_FORMATS
                    " files; to read tables in it, give a pattern such as *.csv",
                    name);
    if (first)
        report_warning(reporter, "%s: %s of its images are left out; %s %s", name,
                       format_count(folder->unlisted).text, first, image_why_unlisted(folder->region, first));
    if (folder->passed_over > 0)
        report_warning(reporter,
                       "%s: %s files in its class folders are not named as images, and are left out", name,
                       format_count(folder->passed_over).text);
    return true;
}

static bool open_folder(SourceFile *source_file, const Location *location, const SourceContext *context,
                        Error *error)
{
    Folder *folder = (Folder *)source_file;
    source_file->read_text = read_text;
    folder->region = context->region;
    folder->root = location->path;
    folder->version = context->version;
    TRY(gather(folder, "", NULL, 0, error));
    TRY(report_left_out(folder, context->reporter, error));
    SourceColumn source_column = {"image",
                                  source_file->name,
                                  folder->root,
                                  .rows = folder->images.count,
                                  .usual_encoder = "image",
                                  .looks_textual = true,
                                  .handle = &folder->images};
    source_file_add_column(source_file, context->region, source_column);
    source_column.name = "label";
    source_column.usual_encoder = "category";
    source_column.handle = &folder->labels;
    if (are_splits(folder->labels))
        source_column.refusal =
            "the folders in it are splits, not classes; name one of them, as in photos/train";
    if (folder->unlabelled < folder->images.count && !location->is_entry)
        source_file_add_column(source_file, context->region, source_column);
    else
        source_file->advice = "for labels, put each class's images in a folder of its own";
    return true;
}

static bool claims(const Location *location)
{
    return location->is_folder;
}

const SourceKind folder_source = {claims, open_folder, sizeof(Folder)};
