/* Expands the paths of a SOURCE, and looks at what each one is. */
#include "data/sources/location.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/files.h"
#include "data/sources/parquet/parts.h"
#include "data/sources/sql/address.h"
#include "data/sources/sql/query.h"
#include "engine/base/folder.h"

enum { HEAD_BYTES = 16, PARTS_SHOWN = 12 };

static bool read_head(Region *region, Location *location, Error *error)
{
    struct stat status;
    char *head = region_allocate(region, HEAD_BYTES);
    location->head = (Slice){head, 0};
    if (text_equal(location->path, "-"))
        return true;
    if (stat(location->path, &status) != 0)
        return file_fail(location->path, error);
    location->is_folder = S_ISDIR(status.st_mode);
    if (S_ISFIFO(status.st_mode) && location->inside)
        return fail(error, STATUS_DATA, "%s: HDF5 cannot be read from a pipe; save it to a file",
                    location->path);
    if (!S_ISREG(status.st_mode))
        return true;
    int file = open(location->path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return file_fail(location->path, error);
    location->head.length = max64(read(file, head, HEAD_BYTES), 0);
    close(file);
    return true;
}

static bool names_files(Region *region, const char *path)
{
    return (access(path, F_OK) == 0 && !folder_exists(path)) || pattern_expand(region, path).count > 0;
}

/* Cuts "file.h5:/group" or "book.xlsx:Sheet2" at its colon, and returns what followed. */
static const char *take_inside(Region *region, char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    char *colon = strrchr(path, ':');
    if (colon && colon[1] == '/') {
        *colon = '\0';
        return colon + 1;
    }
    if (!colon || names_files(region, path))
        return NULL;
    for (colon = path; (colon = strchr(colon + 1, ':'));) {
        *colon = '\0';
        if (names_files(region, path))
            return colon + 1;
        *colon = ':';
    }
    return NULL;
}

/* A folder of Parquet parts stands for its files, as a pattern would. */
static bool add_location(Region *region, Location location, LocationList *locations, Error *error)
{
    TextList parts = {0};
    bool found = read_head(region, &location, error) &&
                 (!location.is_folder || parts_find(region, location.path, &parts, error));
    if (parts.count == 0)
        APPEND(region, *locations, location);
    for (int64_t i = 0; found && i < parts.count; i++) {
        location.path = parts.items[i];
        location.is_part = true;
        found = read_head(region, &location, error);
        APPEND(region, *locations, location);
    }
    return found;
}

static bool expand_path(Region *region, const Tree *written, bool is_entry, LocationList *locations,
                        Error *error)
{
    if (location_is_query(region, written)) {
        APPEND(region, *locations,
               (Location){written, "", .is_query = true, .is_entry = is_entry, .head = {""}});
        return true;
    }
    char *path = region_text(region, tree_path(region, written));
    if (strstr(written->text, "://") && access(path, F_OK) != 0)
        return fail(error, STATUS_DATA, "%s: only local files can be read; download it first",
                    address_without_password(region, written->text));
    const char *inside = take_inside(region, path);
    TextList paths = pattern_expand(region, path);
    if (paths.count == 0 && strpbrk(path, "*?") && access(path, F_OK) != 0)
        return fail(error, STATUS_DATA, "%s: no file matches this pattern", path);
    const int64_t named_length = (int64_t)strcspn(path, paths.count > 0 ? "*?[" : "");
    if (paths.count == 0)
        APPEND(region, paths, path);
    bool found = true;
    for (int64_t i = 0; i < paths.count; i++) {
        const Location location = {written, paths.items[i], inside, named_length, .is_entry = is_entry};
        found &= add_location(region, location, locations, found ? error : &(Error){0});
    }
    return found;
}

bool locations_find(Region *region, const Tree *source, LocationList *locations, Error *error)
{
    if (tree_text(source))
        return expand_path(region, source, false, locations, error);
    bool found = true;
    for (int64_t i = 0; i < tree_count(source); i++) {
        const Tree *item = tree_item(source, i);
        Error *first_error = found ? error : &(Error){0};
        found &= tree_text(item) ? expand_path(region, item, source->kind == TREE_MAP, locations, first_error)
                                 : locations_find(region, item, locations, first_error);
    }
    return found;
}

bool location_is_query(Region *region, const Tree *written)
{
    return query_is_source(written->text) && access(tree_path(region, written), F_OK) != 0;
}

bool location_fail_to_choose(const char *path, const char *noun, const char *wanted, TextList parts,
                             Error *error)
{
    if (wanted)
        error_set(error, STATUS_DATA, "%s has no %s '%s'", path, noun, slice_excerpt(slice_of(wanted)).text);
    else if (parts.count > 0)
        error_set(error, STATUS_DATA, "%s: say which %s to read, as in %s:%s", path, noun, path,
                  slice_excerpt(slice_of(parts.items[0])).text);
    else
        error_set(error, STATUS_DATA, "%s has no %s", path, noun);
    for (int64_t i = 0; i < min64(parts.count, PARTS_SHOWN); i++)
        error_append(error, "%s%s", i > 0 ? ", " : "; it has ", slice_excerpt(slice_of(parts.items[i])).text);
    if (parts.count > PARTS_SHOWN)
        error_append(error, " and %" PRId64 " more", parts.count - PARTS_SHOWN);
    return false;
}
