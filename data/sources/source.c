/* Opens the files of a SOURCE: expands lists and globs, and finds the kind that reads each file. */
#include "data/sources/source.h"

#include <fcntl.h>

#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/files.h"
#include "data/sources/kinds.h"

/* The first that claims a location reads it. */
static const SourceKind *const source_kinds[] = {
    &folder_source, &hdf5_source, &numpy_source, &lines_source, &delimited_source,
};

enum { HEAD_BYTES = 16 };
enum { SOURCE_COLUMN_BYTES = 768 }; /* with its name, and the room that its lists leave as they grow */

static bool is_path(const Tree *tree)
{
    return tree_text(tree) && *tree->text;
}

bool source_check(const Tree *source, Error *error)
{
    if (!is_path(source) && tree_count(source) == 0)
        return fail_at(error, option_place(source, NULL),
                       "expected a path here, a list of paths, or a mapping of column names to paths");
    for (int64_t i = 0; i < tree_count(source); i++) {
        const Tree *child = tree_item(source, i);
        if (source->kind == TREE_MAP && !is_path(child))
            return fail_at(error, child->place, "column '%.100s' needs the path of one file or dataset",
                           child->key);
        if (!source_check(child, error))
            return false;
    }
    return true;
}

static void make_absolute(Region *region, Tree *tree, const char *working_folder)
{
    if (is_path(tree) && !text_equal(tree->text, "-")) {
        tree->text = path_within(region, working_folder, tree_path(region, tree));
        tree->quoted = true;
    }
    for (int64_t i = 0; i < tree_count(tree); i++)
        make_absolute(region, tree_item(tree, i), working_folder);
}

Tree *source_absolute(Region *region, const Tree *source)
{
    char *working_folder = getcwd(NULL, 0);
    Tree *copy = tree_copy(region, source);
    make_absolute(region, copy, working_folder ? working_folder : "");
    free(working_folder);
    return copy;
}

static bool read_head(Location *location, char head[HEAD_BYTES], Error *error)
{
    struct stat status;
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

static bool open_location(Location location, const SourceContext *context, SourceFileList *files,
                          Error *error)
{
    char head[HEAD_BYTES];
    if (!read_head(&location, head, error))
        return false;
    const SourceKind *const *kind = source_kinds;
    while (!(*kind)->claims(&location))
        kind++;
    SourceFile *source_file = region_allocate(context->region, (*kind)->file_size);
    source_file->name = location.inside
                            ? region_format(context->region, "%s:%s", location.path, location.inside)
                        : text_equal(location.path, "-") ? "standard input"
                                                         : location.path;
    source_file->decimal = DECIMAL_EITHER;
    APPEND(context->region, *files, source_file);
    bool opened = (*kind)->open(source_file, &location, context, error);
    source_file_rest(source_file);
    return opened &&
           storage_add_overhead(context->storage, source_file->columns.count * SOURCE_COLUMN_BYTES, error);
}

/* The files that one path of a SOURCE stands for. What follows the colon of "file:/inside" goes to `inside`.
 */
static bool expand_path(Region *region, const Tree *tree, TextList *paths, const char **inside, Error *error)
{
    char *path = region_text(region, tree_path(region, tree));
    char *colon = strrchr(path, ':');
    if (colon && colon[1] == '/' && access(path, F_OK) != 0) {
        if (colon[2] == '/')
            return fail(error, STATUS_DATA, "%s: only local files can be read; download it first",
                        tree->text);
        *colon = '\0';
        *inside = colon + 1;
    }
    *paths = pattern_expand(region, path);
    if (paths->count == 0 && strpbrk(path, "*?") && access(path, F_OK) != 0)
        return fail(error, STATUS_DATA, "%s: no file matches this pattern", path);
    if (paths->count == 0)
        APPEND(region, *paths, path);
    return true;
}

static bool open_path(const Tree *tree, bool is_entry, const SourceContext *context, SourceFileList *files,
                      Error *error)
{
    Location location = {.is_entry = is_entry};
    TextList paths;
    TRY(expand_path(context->region, tree, &paths, &location.inside, error));
    for (int64_t i = 0; i < paths.count; i++) {
        location.path = paths.items[i];
        if (!open_location(location, context, files, error))
            return false;
    }
    return true;
}

/* Entries that are globs pair up their files in order. */
static bool zip_entries(const Tree *map, SourceFileList entries, Region *region, SourceFileList *files,
                        Error *error)
{
    int64_t count = entries.count / tree_count(map);
    for (int64_t file = 0; file < count; file++) {
        TextList names = {0};
        SourceFileList paired = {0};
        for (int64_t i = 0; i < tree_count(map); i++) {
            APPEND(region, names, tree_item(map, i)->key);
            APPEND(region, paired, entries.items[i * count + file]);
        }
        SourceFile *source_file = zipped_file_new(region, names, paired, error);
        if (!source_file)
            return false;
        APPEND(region, *files, source_file);
    }
    return true;
}

static bool open_mapping(const Tree *map, const SourceContext *context, SourceFileList *files, Error *error)
{
    SourceFileList entries = {0};
    bool opened = true;
    for (int64_t i = 0; opened && i < tree_count(map); i++) {
        int64_t before = entries.count;
        opened = open_path(tree_item(map, i), true, context, &entries, error);
        if (opened && i > 0 && entries.count != before / i * (i + 1))
            opened = fail(error, STATUS_DATA, "column '%s' has %" PRId64 " files, but '%s' has %" PRId64,
                          tree_item(map, i)->key, entries.count - before, tree_item(map, 0)->key, before / i);
    }
    opened = opened && zip_entries(map, entries, context->region, files, error);
    for (int64_t i = 0; !opened && i < entries.count; i++)
        source_file_close(entries.items[i]);
    return opened;
}

bool source_open(const Tree *source, const SourceContext *context, SourceFileList *files, Error *error)
{
    if (source->kind == TREE_SCALAR)
        return open_path(source, false, context, files, error);
    if (source->kind == TREE_MAP)
        return open_mapping(source, context, files, error);
    for (int64_t i = 0; i < tree_count(source); i++)
        if (!source_open(tree_item(source, i), context, files, error))
            return false;
    return true;
}

static bool is_file(const char *name, const struct stat *file)
{
    struct stat status;
    return (text_equal(name, "-") ? fstat(STDIN_FILENO, &status) : stat(name, &status)) == 0 &&
           status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

/* Only HDF5 links to other files, and opening it reads no data. */
static bool links_to_file(Region *region, Location location, const struct stat *file)
{
    char head[HEAD_BYTES];
    if (!read_head(&location, head, &(Error){0}) || !location.head.length || !hdf5_source.claims(&location))
        return false;
    SourceFileList files = {0};
    const SourceContext context = {region, &(Storage){0}, .csv = &(CsvOptions){0},
                                   .version = PREPROCESSING_LATEST};
    open_location(location, &context, &files, &(Error){0});
    bool found = false;
    for (int64_t p = 0; p < files.count; p++) {
        for (int64_t i = 0; i < files.items[p]->linked_files.count; i++)
            found |= is_file(files.items[p]->linked_files.items[i], file);
        source_file_close(files.items[p]);
    }
    return found;
}

bool source_reads_file(const Tree *source, const char *path)
{
    for (int64_t i = 0; i < tree_count(source); i++)
        if (source_reads_file(tree_item(source, i), path))
            return true;
    struct stat file;
    if (!is_path(source) || stat(path, &file) != 0)
        return false;
    Region region = {0};
    Location location = {0};
    TextList paths = {0};
    bool found = false;
    expand_path(&region, source, &paths, &location.inside, &(Error){0});
    for (int64_t i = 0; !found && i < paths.count; i++) {
        location.path = paths.items[i];
        found = is_file(location.path, &file) || links_to_file(&region, location, &file);
    }
    region_free(&region);
    return found;
}
