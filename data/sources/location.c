/* Expands the paths of a SOURCE, and looks at what each one is. */
#include "data/sources/location.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/files.h"

enum { HEAD_BYTES = 16 };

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

static bool expand_path(Region *region, const Tree *written, bool is_entry, LocationList *locations,
                        Error *error)
{
    char *path = region_text(region, tree_path(region, written));
    char *colon = strrchr(path, ':');
    const char *inside = NULL;
    if (colon && colon[1] == '/' && access(path, F_OK) != 0) {
        if (colon[2] == '/')
            return fail(error, STATUS_DATA, "%s: only local files can be read; download it first",
                        written->text);
        *colon = '\0';
        inside = colon + 1;
    }
    TextList paths = pattern_expand(region, path);
    if (paths.count == 0 && strpbrk(path, "*?") && access(path, F_OK) != 0)
        return fail(error, STATUS_DATA, "%s: no file matches this pattern", path);
    if (paths.count == 0)
        APPEND(region, paths, path);
    bool found = true;
    for (int64_t i = 0; i < paths.count; i++) {
        Location location = {written, paths.items[i], inside, .is_entry = is_entry};
        found &= read_head(region, &location, found ? error : &(Error){0});
        APPEND(region, *locations, location);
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
