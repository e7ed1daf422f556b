/* Reads, lists and watches users' files. */
#include "data/sources/files.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/parse/slice.h"

bool file_fail(const char *path, Error *error)
{
    bool lacking = errno == ENOMEM || errno == EMFILE || errno == ENFILE;
    return fail(error, lacking ? STATUS_RESOURCE : STATUS_DATA, "%s: cannot be read: %s", path,
                strerror(errno));
}

bool file_fail_as_changed(const char *path, Error *error)
{
    return fail(error, STATUS_DATA, "%s: changed while it was in use; run again once it is complete", path);
}

bool stamp_take(const char *path, Stamp *stamp, Error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return file_fail(path, error);
    *stamp = (Stamp){status.st_size, (int64_t)status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    return true;
}

bool stamp_check(const char *path, const Stamp *stamp, Error *error)
{
    Stamp now;
    return (stamp_take(path, &now, error) && memcmp(&now, stamp, sizeof now) == 0) ||
           file_fail_as_changed(path, error);
}

bool file_read_at(int file, const char *path, void *out, int64_t length, int64_t offset, Error *error)
{
    for (int64_t done = 0; done < length;) {
        ssize_t got = pread(file, (char *)out + done, (size_t)(length - done), offset + done);
        if (got == 0)
            return file_fail_as_changed(path, error);
        if (got < 0 && errno != EINTR)
            return file_fail(path, error);
        done += max64(got, 0);
    }
    return true;
}

const char *path_folder(Region *region, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? region_format(region, "%.*s", (int)(slash - path + 1), path) : "";
}

const char *path_within(Region *region, const char *folder, const char *path)
{
    if (!*folder || *path == '/')
        return region_text(region, path);
    return region_format(region, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", path);
}

bool path_has_ending(const char *path, const char *ending)
{
    const int64_t start = (int64_t)strlen(path) - (int64_t)strlen(ending);
    return start >= 0 && slice_equals_any_case(slice_of(path + start), ending);
}

/* Compares the runs of digits that both start with, and steps past them. */
static int compare_digits(const char **a, const char **b)
{
    *a += strspn(*a, "0");
    *b += strspn(*b, "0");
    size_t a_length = strspn(*a, "0123456789"), b_length = strspn(*b, "0123456789");
    int order = a_length != b_length ? (a_length < b_length ? -1 : 1) : strncmp(*a, *b, a_length);
    *a += a_length;
    *b += b_length;
    return order;
}

static int compare_naturally(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int order = 0;
    while (order == 0 && *a && *b)
        order = is_digit(*a) && is_digit(*b) ? compare_digits(&a, &b) : (uint8_t)*a++ - (uint8_t)*b++;
    if (order == 0)
        order = (uint8_t)*a - (uint8_t)*b;
    return order ? order : strcmp(*(const char *const *)left, *(const char *const *)right);
}

void names_sort_naturally(TextList names)
{
    if (names.count > 1)
        qsort(names.items, (size_t)names.count, sizeof *names.items, compare_naturally);
}

bool folder_list(Region *region, const char *path, TextList *names, Error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return file_fail(path, error);
    *names = (TextList){0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            APPEND(region, *names, region_text(region, entry->d_name));
    closedir(folder);
    names_sort_naturally(*names);
    return true;
}

static void add_matches(Region *region, const char *pattern, TextList *paths)
{
    glob_t found;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        APPEND(region, *paths, region_text(region, found.gl_pathv[i]));
    globfree(&found);
}

static const char *pattern_for(Region *region, const char *path)
{
    char *pattern = region_allocate(region, 2 * strlen(path) + 1);
    for (char *out = pattern; *path; *out++ = *path++)
        if (strchr("*?[\\", *path))
            *out++ = '\\';
    return pattern;
}

/* Two stars stand for any depth of folders. Links are not followed there, since they may form a loop. */
static void add_deep_matches(Region *region, const char *pattern, TextList *paths)
{
    const char *stars = strstr(pattern, "**/");
    if (!stars || (stars > pattern && stars[-1] != '/')) {
        add_matches(region, pattern, paths);
        return;
    }
    int above = (int)(stars - pattern);
    add_deep_matches(region, region_format(region, "%.*s%s", above, pattern, stars + strlen("**/")), paths);
    TextList entries = {0};
    add_matches(region, region_format(region, "%.*s*", above, pattern), &entries);
    for (int64_t i = 0; i < entries.count; i++) {
        struct stat status;
        if (lstat(entries.items[i], &status) == 0 && S_ISDIR(status.st_mode))
            add_deep_matches(region, path_within(region, pattern_for(region, entries.items[i]), stars),
                             paths);
    }
}

TextList pattern_expand(Region *region, const char *pattern)
{
    TextList found = {0}, paths = {0};
    if (access(pattern, F_OK) != 0 && strpbrk(pattern, "*?["))
        add_deep_matches(region, pattern, &found);
    names_sort_naturally(found);
    for (int64_t i = 0; i < found.count; i++)
        if (i == 0 || strcmp(found.items[i], found.items[i - 1]) != 0)
            APPEND(region, paths, found.items[i]);
    return paths;
}
