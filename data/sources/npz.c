/* A NumPy .npz archive as a source, with a column for each array. */
#include "data/sources/files.h"
#include "data/sources/kinds.h"
#include "data/sources/numpy.h"
#include "data/sources/unzip.h"

static bool list_members(Region *region, const char *path, TextList *members, Error *error)
{
    Unzip unzip;
    const bool opened = unzip_open(&unzip, path, error);
    *members = opened ? unzip_members(region, &unzip) : (TextList){0};
    unzip_close(&unzip);
    return opened;
}

static bool open_file(SourceFile *file, const Location *location, const SourceContext *context, Error *error)
{
    Region *region = context->region;
    TextList members, all = {0}, names = {0};
    TRY(list_members(region, location->path, &members, error));
    const char *wanted = location->inside ? location->inside + (*location->inside == '/') : NULL;
    SourceFileList arrays = {0};
    bool opened = true;
    for (int64_t i = 0; opened && i < members.count; i++) {
        Slice stem = slice_of(members.items[i]);
        slice_take_suffix(&stem, ".npy");
        APPEND(region, all, region_format(region, "%.*s", (int)stem.length, stem.bytes));
        if (wanted && !text_equal(wanted, all.items[i]))
            continue;
        SourceFile *array = numpy_member_new(location->path, members.items[i], context, error);
        if ((opened = array != NULL)) {
            APPEND(region, names, all.items[i]);
            APPEND(region, arrays, array);
        }
    }
    opened = zipped_file_start(file, region, names, arrays, opened ? error : &(Error){0}) && opened;
    return opened &&
           (arrays.count > 0 || location_fail_to_choose(location->path, "array", wanted, all, error));
}

static bool claims(const Location *location)
{
    Region scratch = {0};
    TextList members = {0};
    bool all = unzip_is_head(location->head) &&
               list_members(&scratch, location->path, &members, &(Error){0}) && members.count > 0;
    for (int64_t i = 0; i < members.count; i++)
        all &= path_has_ending(members.items[i], ".npy");
    region_free(&scratch);
    return all;
}

const SourceKind npz_source = {claims, open_file, sizeof(SourceFile), .has_parts = true};
