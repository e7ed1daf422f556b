/* Opens each file of a SOURCE with the reader that claims it. */
#include "data/sources/source.h"

#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/files.h"
#include "data/sources/kinds.h"
#include "data/sources/sql/address.h"
#include "engine/base/isolated.h"

/* The first that claims a location reads it. */
static const SourceKind *const source_kinds[] = {
    &folder_source, &query_source, &parquet_source, &sqlite_source, &xlsx_source,
    &npz_source,    &hdf5_source,  &numpy_source,   &lines_source,  &delimited_source,
};

enum { SOURCE_COLUMN_BYTES = 768 }; /* with its name, and the room that its lists leave as they grow */

/* Opens the locations in order. */
typedef struct {
    const SourceContext *context;
    LocationList locations;
    const SourceKind **kinds; /* by location */
    int64_t next;
    Isolated child; /* opens the fragile files ahead of this process, and sends the outcome of each */
} Opener;

static bool is_path(const Tree *tree)
{
    return tree_text(tree) && *tree->text;
}

bool source_check(const Tree *source, Error *error)
{
    if (!is_path(source) && tree_count(source) == 0)
        return fail_at(error, option_place(source, NULL),
                       "expected a path here, a list of paths, or a mapping of column names to paths");
    if (is_path(source) && address_is_postgres(source->text))
        return fail_at(
            error, source->place,
            "a database's URL goes in data.database, and here a query, as in SELECT * FROM orders");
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
    if (is_path(tree) && !text_equal(tree->text, "-") && !location_is_query(region, tree)) {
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

static const SourceKind *kind_of(const Location *location)
{
    const SourceKind *const *kind = source_kinds;
    while (!(*kind)->claims(location))
        kind++;
    return *kind;
}

static Opener opener_start(const SourceContext *context, LocationList locations)
{
    Opener opener = {context, locations, NEW_ARRAY(context->region, const SourceKind *, locations.count)};
    for (int64_t i = 0; i < locations.count; i++)
        opener.kinds[i] = kind_of(&locations.items[i]);
    return opener;
}

static bool open_location(const SourceKind *kind, const Location *location, const SourceContext *context,
                          SourceFileList *files, Error *error)
{
    SourceFile *file = region_allocate(context->region, kind->file_size);
    if (location->inside)
        file->name = region_format(context->region, "%s:%s", location->path, location->inside);
    else
        file->name = text_equal(location->path, "-") ? "standard input" : location->path;
    file->decimal = DECIMAL_EITHER;
    APPEND(context->region, *files, file);
    if (location->inside && !kind->has_parts)
        return fail(error, STATUS_DATA, "%s is a single table; leave out ':%s'", location->path,
                    location->inside);
    bool opened = kind->open(file, location, context, error);
    source_file_rest(file);
    return opened;
}

/* The child's work. One child serves all the files, since a fork takes ten times as long as opening one. */
static void open_fragile_files(const Isolated *parent, void *argument)
{
    const Opener *opener = argument;
    for (int64_t i = opener->next; i < opener->locations.count; i++) {
        if (!opener->kinds[i]->is_fragile)
            continue;
        Region scratch = {0};
        SourceContext context = *opener->context;
        context.region = &scratch;
        context.is_isolated = true;
        SourceFileList files = {0};
        Error error = {0};
        isolated_allow(0);
        bool opened = open_location(opener->kinds[i], &opener->locations.items[i], &context, &files, &error);
        source_file_close(files.items[0]);
        region_free(&scratch);
        isolated_send_outcome(parent, opened, &error);
    }
}

/* Moves on to the next location whatever the outcome. */
static bool open_next(Opener *opener, SourceFileList *files, Error *error)
{
    const SourceKind *kind = opener->kinds[opener->next];
    const Location *location = &opener->locations.items[opener->next];
    bool has_child = opener->child.child > 0;
    if (kind->is_fragile && !has_child)
        has_child = isolated_start(&opener->child, open_fragile_files, opener, error);
    opener->next++;
    if (kind->is_fragile)
        TRY(has_child && isolated_receive_outcome(&opener->child, location->path, error));
    TRY(open_location(kind, location, opener->context, files, error));
    int64_t columns = files->items[files->count - 1]->columns.count;
    return storage_add_overhead(opener->context->storage, columns * SOURCE_COLUMN_BYTES, error);
}

static bool open_path(Opener *opener, const Tree *written, SourceFileList *files, Error *error)
{
    while (opener->next < opener->locations.count && opener->locations.items[opener->next].written == written)
        TRY(open_next(opener, files, error));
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

static bool open_mapping(Opener *opener, const Tree *map, SourceFileList *files, Error *error)
{
    SourceFileList entries = {0};
    bool opened = true;
    for (int64_t i = 0; opened && i < tree_count(map); i++) {
        int64_t before = entries.count;
        opened = open_path(opener, tree_item(map, i), &entries, error);
        if (opened && i > 0 && entries.count != before / i * (i + 1))
            opened = fail(error, STATUS_DATA, "column '%s' has %" PRId64 " files, but '%s' has %" PRId64,
                          tree_item(map, i)->key, entries.count - before, tree_item(map, 0)->key, before / i);
    }
    opened = opened && zip_entries(map, entries, opener->context->region, files, error);
    for (int64_t i = 0; !opened && i < entries.count; i++)
        source_file_close(entries.items[i]);
    return opened;
}

static bool open_tree(Opener *opener, const Tree *source, SourceFileList *files, Error *error)
{
    if (source->kind == TREE_SCALAR)
        return open_path(opener, source, files, error);
    if (source->kind == TREE_MAP)
        return open_mapping(opener, source, files, error);
    for (int64_t i = 0; i < tree_count(source); i++)
        TRY(open_tree(opener, tree_item(source, i), files, error));
    return true;
}

bool source_open(const Tree *source, const SourceContext *context, SourceFileList *files, Error *error)
{
    LocationList locations = {0};
    if (!locations_find(context->region, source, &locations, error)) {
        if (context->database)
            error_append(error, "; to read from data.database, give a query, as in SELECT * FROM orders");
        return false;
    }
    Opener opener = opener_start(context, locations);
    bool opened = open_tree(&opener, source, files, error);
    isolated_stop(&opener.child);
    return opened;
}

static bool stat_input(const char *name, struct stat *status)
{
    return (text_equal(name, "-") ? fstat(STDIN_FILENO, status) : stat(name, status)) == 0;
}

static bool is_file(const char *name, const struct stat *file)
{
    struct stat status;
    return stat_input(name, &status) && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

/* Only HDF5 links to other files, and opening it reads no data. */
static bool any_links_to(Region *region, LocationList locations, const struct stat *file)
{
    LocationList linking = {0};
    for (int64_t i = 0; i < locations.count; i++)
        if (locations.items[i].head.length > 0 && kind_of(&locations.items[i]) == &hdf5_source)
            APPEND(region, linking, locations.items[i]);
    const SourceContext context = {region, &(Storage){0}, .csv = &(CsvOptions){0},
                                   .version = PREPROCESSING_LATEST};
    Opener opener = opener_start(&context, linking);
    SourceFileList files = {0};
    while (opener.next < linking.count)
        open_next(&opener, &files, &(Error){0});
    isolated_stop(&opener.child);
    bool found = false;
    for (int64_t i = 0; i < files.count; i++) {
        for (int64_t link = 0; link < files.items[i]->linked_files.count; link++)
            found |= is_file(files.items[i]->linked_files.items[link], file);
        source_file_close(files.items[i]);
    }
    return found;
}

bool source_reads_file(const Tree *source, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    Region region = {0};
    LocationList locations = {0};
    locations_find(&region, source, &locations, &(Error){0});
    bool found = false;
    for (int64_t i = 0; i < locations.count; i++)
        found |= is_file(locations.items[i].path, &file);
    found = found || any_links_to(&region, locations, &file);
    region_free(&region);
    return found;
}

bool source_may_copy_file(const Tree *source, const char *path)
{
    Region region = {0};
    LocationList locations = {0};
    locations_find(&region, source, &locations, &(Error){0});
    bool found = false;
    for (int64_t i = 0; i < locations.count; i++) {
        const char *name = locations.items[i].path;
        struct stat status;
        bool is_pipe = stat_input(name, &status) && S_ISFIFO(status.st_mode);
        found |= is_pipe || text_equal(basename(name), basename(path));
    }
    region_free(&region);
    return found;
}

int64_t source_count_columns(const char *path, TextList names)
{
    Region region = {0};
    Storage storage;
    storage_start(&storage, &region, NULL, 64 * MIB);
    const SourceContext context = {&region,
                                   &storage,
                                   .csv = &(CsvOptions){.decimal = -1},
                                   .named = names,
                                   .usual_decimal = DECIMAL_EITHER,
                                   .version = PREPROCESSING_LATEST};
    SourceFileList files = {0};
    bool opened = source_open(tree_new_text(&region, path), &context, &files, &(Error){0});
    int64_t count = 0;
    for (int64_t i = 0; opened && files.count > 0 && i < names.count; i++)
        count += source_file_find(files.items[0], names.items[i]) != NULL;
    for (int64_t i = 0; i < files.count; i++)
        source_file_close(files.items[i]);
    storage_close(&storage);
    region_free(&region);
    return count;
}
