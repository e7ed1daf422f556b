/* Walks a folder of Parquet parts, and reads the keys in their paths. */
#include "data/sources/parquet/parts.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "data/sources/files.h"
#include "data/sources/image_formats.h"
#include "data/sources/video_formats.h"
#include "engine/base/folder.h"

enum { DEEPEST = 16 };

/* The mark, and then either a page's header or a footer. Text that starts with PAR1 goes on otherwise. */
bool parquet_is_head(Slice head)
{
    return (slice_take_prefix(&head, "PAR1") || slice_take_prefix(&head, "PARE")) &&
           (head.length == 0 || ((uint8_t)*head.bytes < ' ' && !strchr("\t\r\n", *head.bytes)));
}

/* Hive and Trino give their parts no ending. */
static bool is_part(const char *path, const char *name)
{
    if (strchr(name, '.'))
        return path_has_ending(name, ".parquet") || path_has_ending(name, ".parq") ||
               path_has_ending(name, ".pq");
    char head[8];
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const int64_t length = file < 0 ? 0 : read(file, head, sizeof head);
    if (file >= 0)
        close(file);
    return length > 0 && parquet_is_head((Slice){head, length});
}

static bool refuse_log(const char *folder, const char *name, Error *error)
{
    return !(text_equal(name, "_delta_log") || path_has_ending(name, ".metadata.json")) ||
           fail(error, STATUS_DATA,
                "%s belongs to a Delta or Iceberg table, whose files include rows that were deleted; export "
                "the table as plain Parquet",
                folder);
}

static bool gather(Region *region, const char *folder, int depth, TextList *parts, Error *error)
{
    TextList names;
    TRY(folder_list(region, folder, &names, error));
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_within(region, folder, name);
        TRY(refuse_log(folder, name, error));
        if (*name == '_' && !strchr(name, '=')) /* _SUCCESS, _metadata, _temporary */
            continue;
        if (depth < DEEPEST && folder_exists(path))
            TRY(gather(region, path, depth + 1, parts, error));
        else if (is_part(path, name))
            APPEND(region, *parts, path);
    }
    return true;
}

/* A table of labels may well lie beside the folders of images or videos. */
static bool holds_images(Region *region, const char *folder, int depth)
{
    TextList names = {0};
    folder_list(region, folder, &names, &(Error){0});
    for (int64_t i = 0; i < names.count; i++) {
        const char *path = path_within(region, folder, names.items[i]);
        if (image_format_of_name(names.items[i]) || video_is_named(names.items[i]) ||
            (depth < DEEPEST && folder_exists(path) && holds_images(region, path, depth + 1)))
            return true;
    }
    return false;
}

bool parts_find(Region *region, const char *folder, TextList *parts, Error *error)
{
    *parts = (TextList){0};
    return holds_images(region, folder, 0) || gather(region, folder, 0, parts, error);
}

/* Writers escape what a path cannot hold as %2F. */
static const char *unescape(Region *region, Slice text)
{
    char *plain = region_allocate(region, (size_t)text.length + 1), *out = plain;
    for (const char *in = text.bytes, *end = in + text.length; in < end; in++) {
        const bool is_escape =
            *in == '%' && end - in > 2 && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
        *out++ = (char)(is_escape ? strtol((char[]){in[1], in[2], 0}, NULL, 16) : *in);
        in += is_escape ? 2 : 0;
    }
    return plain;
}

PartitionList partitions_of(Region *region, const Location *location)
{
    PartitionList partitions = {0};
    for (const char *start = location->path, *end; (end = strchr(start, '/')); start = end + 1) {
        const char *equals = memchr(start, '=', (size_t)(end - start));
        if (!equals || equals == start)
            continue;
        const char *value = unescape(region, (Slice){equals + 1, end - equals - 1});
        const bool is_null = text_equal(value, "__HIVE_DEFAULT_PARTITION__");
        APPEND(region, partitions,
               (Partition){unescape(region, (Slice){start, equals - start}), is_null ? "" : value,
                           end - location->path <= location->named_length});
    }
    return partitions;
}
