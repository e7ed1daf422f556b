/* OUTPUT/latest: the link to the newest run, which a copy that follows links turns into a folder. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/record/output_folder.h"
#include "engine/store/atomic_file.h"

bool output_link_latest(const OutputFolder *output, Error *error)
{
    const char *next = path_in(output->region, output->path, NEXT_LATEST_LINK);
    const char *link = path_in(output->region, output->path, LATEST_LINK);
    const char *run = basename(output_run_path(output, output_latest_run(output)));
    bool linked = symlink(run, next) == 0 && rename(next, link) == 0;
    if (linked || errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) /* a file system without links */
        return folder_sync(output->path, error);
    file_fail_to_write(error, link, errno);
    unlink(next);
    return false;
}

int64_t output_run_copied_as_latest(const OutputFolder *output)
{
    const char *events = path_in(output->region, output->path, LATEST_LINK "/" EVENTS_FILE);
    for (int64_t i = output->runs.count - 1; i >= 0; i--)
        if (files_equal(events, output_run_file(output, output->runs.items[i], EVENTS_FILE)))
            return output->runs.items[i];
    return 0;
}

bool output_clear_latest(const OutputFolder *output, Reporter *reporter, Error *error)
{
    Region *region = output->region;
    const char *latest = path_in(region, output->path, LATEST_LINK);
    struct stat status;
    if (lstat(latest, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    const int64_t original = output_run_copied_as_latest(output);
    DIR *listing = original ? opendir(latest) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *copy = path_in(region, latest, entry->d_name);
        if (files_equal(copy, output_run_file(output, original, entry->d_name)))
            unlink(copy);
    }
    if (listing)
        closedir(listing);
    if (rmdir(latest) == 0)
        return true;
    const char *aside = region_format(region, "%s.kept", latest);
    for (int number = 2; path_exists(aside); number++)
        aside = region_format(region, "%s.kept-%d", latest, number);
    if (rename(latest, aside) != 0)
        return file_fail_to_write(error, latest, errno);
    report_note(reporter, "%s was a folder, where a link belongs; its files are in %s", latest, aside);
    return true;
}
