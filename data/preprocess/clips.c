/* Clips are groups of files that are finer than the classes, or that each number their files from the start.
 */
#include "data/preprocess/clips.h"

#include <xxhash.h>

enum { MOST_GROUPS = 16384, FEWEST_MIXED_CLIPS = 4, MOSTLY_PERCENT = 90 };

const char *const group_by_words[] = {"value", "folder", "prefix", "file", NULL};

static Slice folder_of(Slice path)
{
    while (path.length > 0 && path.bytes[path.length - 1] != '/' && path.bytes[path.length - 1] != '\\')
        path.length--;
    return path;
}

static Slice name_of(Slice path)
{
    return slice_from(path, folder_of(path).length);
}

/* The last digits of a file's name before its ending; empty, at the ending, if it has none. */
static Slice number_of(Slice path)
{
    Slice name = name_of(path);
    const char *dot = memrchr(name.bytes, '.', (size_t)name.length),
               *stem_end = dot ? dot : name.bytes + name.length;
    const char *end = stem_end;
    while (end > name.bytes && !is_digit(end[-1]))
        end--;
    const char *start = end;
    while (start > name.bytes && is_digit(start[-1]))
        start--;
    return (Slice){start < end ? start : stem_end, end - start};
}

Slice group_key(Slice cell, GroupBy by)
{
    return by == GROUP_BY_FOLDER   ? folder_of(cell)
           : by == GROUP_BY_PREFIX ? (Slice){cell.bytes, number_of(cell).bytes - cell.bytes}
                                   : cell;
}

/* What the paths are grouped by in a census. An empty key counts for nothing. */
typedef Slice Key(Slice path);

static Slice folder_name(Slice path)
{
    Slice folder = folder_of(path);
    return name_of((Slice){folder.bytes, max64(folder.length - 1, 0)});
}

/* As in clip7_001.png. With no number of its own, as in cat_001.png, a prefix is more likely a kind of thing.
 */
static Slice numbered_prefix(Slice path)
{
    Slice prefix = group_key(path, GROUP_BY_PREFIX), name = name_of(prefix);
    while (name.length > 0 && !is_digit(*name.bytes))
        name = slice_from(name, 1);
    return name.length > 0 ? prefix : name;
}

typedef struct {
    uint64_t target; /* of its first row */
    bool mixed, has_first_frame;
} Clip;

typedef struct {
    int64_t rows, groups, classes;
    bool pure;     /* most groups have one value of the target */
    bool restarts; /* most groups have a file that is numbered 0 or 1 */
} Census;

static bool is_first_frame(Slice path)
{
    Slice number = number_of(path);
    while (number.length > 1 && *number.bytes == '0')
        number = slice_from(number, 1);
    return number.length == 1 && *number.bytes <= '1';
}

static uint64_t target_at(const Column *target, TextScan *cells, int64_t row)
{
    if (target->form != FORM_TEXT)
        return SCAN_GET(&cells->spans, uint64_t, row); /* the bits of a double */
    Slice text = text_scan_at(cells, row);
    return XXH3_64bits(text.bytes, (size_t)text.length);
}

static Census take_census(const Column *paths, const Column *target, int64_t rows, Key *key_of)
{
    TextScan cells = text_scan_start(paths), targets = target ? text_scan_start(target) : (TextScan){0};
    Dictionary keys = {0}, classes = {0};
    Clip *clips = allocate((size_t)min64(rows, MOST_GROUPS) * sizeof *clips);
    Census census = {0};
    for (int64_t row = 0; row < rows; row++) {
        Slice path = text_scan_at(&cells, row), key = key_of(path);
        if (key.length == 0 || (keys.count == MOST_GROUPS && dictionary_find(&keys, key) < 0))
            continue;
        uint64_t value = target ? target_at(target, &targets, row) : (uint64_t)row;
        int32_t known = keys.count, code = dictionary_add(&keys, key);
        if (code == known) {
            clips[code].target = value;
            dictionary_add(&classes, (Slice){(const char *)&value, sizeof value});
        }
        clips[code].mixed |= value != clips[code].target;
        clips[code].has_first_frame |= is_first_frame(path);
        census.rows++;
    }
    int64_t pure = 0, restarts = 0;
    for (int32_t code = 0; code < keys.count; code++) {
        pure += !clips[code].mixed;
        restarts += clips[code].has_first_frame;
    }
    census = (Census){census.rows, keys.count, classes.count,
                      100 * pure >= MOSTLY_PERCENT * (int64_t)keys.count, 2 * restarts > keys.count};
    free(clips);
    dictionary_free(&keys);
    dictionary_free(&classes);
    text_scan_finish(&cells);
    text_scan_finish(&targets);
    return census;
}

static bool shows_clips(Census census)
{
    if (census.groups == 0 || census.rows < 2 * census.groups)
        return false;
    return census.pure ? 2 * census.groups >= 3 * census.classes + 2
                       : census.restarts && census.groups >= FEWEST_MIXED_CLIPS;
}

GroupBy clips_find(const Column *paths, const Column *target, int64_t rows)
{
    target = target && target->form != FORM_ARRAY ? target : NULL;
    if (shows_clips(take_census(paths, target, rows, folder_of))) {
        /* In 2023/cat and 2024/cat, the folders are classes after all. */
        Census names = take_census(paths, target, rows, folder_name);
        if (!names.pure || names.groups > names.classes)
            return GROUP_BY_FOLDER;
    }
    Census prefixes = take_census(paths, target, rows, numbered_prefix);
    return prefixes.restarts && shows_clips(prefixes) ? GROUP_BY_PREFIX : GROUP_BY_VALUE;
}
