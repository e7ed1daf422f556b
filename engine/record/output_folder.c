/* Lays out an output directory and keeps it tidy. */
#include "engine/record/output_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/config/json.h"
#include "engine/store/atomic_file.h"
#include "engine/store/temporary.h"

const char *const run_status_names[] = {"failed", "finished", "rejected", "diverged", "interrupted", NULL};

static Label run_name(int64_t run)
{
    Label name;
    snprintf(name.text, sizeof name.text, "%04" PRId64, run);
    return name;
}

const char *output_run_path(const OutputFolder *output, int64_t run)
{
    return path_in(output->region, output->path, run_name(run).text);
}

const char *output_run_file(const OutputFolder *output, int64_t run, const char *name)
{
    return path_in(output->region, output_run_path(output, run), name);
}

const char *output_fold_file(Region *region, const char *run, int fold, const char *name)
{
    return fold == 1 ? path_in(region, run, name) : region_format(region, "%s/fold%d.%s", run, fold, name);
}

/* A folder of the user's that merely has a number for its name is never taken for a run. */
static bool is_run(const OutputFolder *output, const char *name, int64_t *run)
{
    *run = strtoll(name, NULL, 10);
    return *run > 0 && *run < HUGE_SIZE && text_equal(name, run_name(*run).text) &&
           (path_exists(output_run_file(output, *run, EVENTS_FILE)) ||
            path_exists(output_run_file(output, *run, CHECKPOINT_FILE)) ||
            path_exists(output_run_file(output, *run, BEST_FILE)));
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static bool list_runs(OutputFolder *output, Error *error)
{
    DIR *listing = opendir(output->path);
    if (!listing)
        return fail(error, STATUS_RESOURCE, "cannot list %s: %s", output->path, strerror(errno));
    int64_t run;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_run(output, entry->d_name, &run))
            APPEND(output->region, output->runs, run);
    closedir(listing);
    if (output->runs.count)
        qsort(output->runs.items, (size_t)output->runs.count, sizeof run, compare_numbers);
    return true;
}

static bool check_published_is_no_folder(const char *published, Error *error)
{
    struct stat status;
    return lstat(published, &status) != 0 || !S_ISDIR(status.st_mode) ||
           file_fail_to_write(error, published, EISDIR);
}

bool output_probe(Region *region, const char *path, Error *error)
{
    TRY(check_published_is_no_folder(path_in(region, path, PUBLISHED_FILE), error));
    const char *lock = path_in(region, path, LOCK_FILE);
    if (access(lock, R_OK | W_OK) != 0 && errno != ENOENT)
        return file_fail_to_write(error, path_exists(lock) ? lock : path, errno);
    char *nearest = region_text(region, path);
    for (struct stat status; lstat(nearest, &status) != 0 && errno == ENOENT && !text_equal(nearest, ".");)
        nearest = dirname(nearest);
    char *name;
    const int descriptor = temporary_create(path_in(region, nearest, "probe"), &name);
    if (descriptor < 0)
        return file_fail_to_write(error, path, errno);
    unlink(name);
    close(descriptor);
    free(name);
    return true;
}

bool output_open(OutputFolder *output, Region *region, const char *path, Error *error)
{
    *output = (OutputFolder){region, path, path_in(region, path, PUBLISHED_FILE)};
    TRY(check_published_is_no_folder(output->published, error));
    TRY(folders_make(region, path, &output->made, error));
    TRY(lock_take(&output->lock, region, path, error));
    TRY(list_runs(output, error));
    temporaries_sweep_own_folder(path);
    unlink(path_in(region, path, NEXT_LATEST_LINK));
    if (output->runs.count) /* only the latest run can have been written to since the last sweep */
        temporaries_sweep_own_folder(output_run_path(output, output_latest_run(output)));
    return true;
}

bool output_list(OutputFolder *output, Region *region, const char *path, Error *error)
{
    *output = (OutputFolder){region, path, path_in(region, path, PUBLISHED_FILE)};
    return !path_exists(path) || list_runs(output, error);
}

void output_close(OutputFolder *output)
{
    lock_release(&output->lock);
    for (; output->made.count > 0; output->made.count--)
        rmdir(output->made.items[output->made.count - 1]);
}

int64_t output_latest_run(const OutputFolder *output)
{
    return output->runs.count ? output->runs.items[output->runs.count - 1] : 0;
}

const Tree *output_run_summary(const OutputFolder *output, int64_t run)
{
    Text json = {0};
    Error ignored;
    file_read_if_present(output_run_file(output, run, SUMMARY_FILE), &json, &ignored);
    const Tree *summary = json_parse(output->region, text_string(&json), json.length, SUMMARY_FILE, &ignored);
    text_free(&json);
    return summary;
}

RunStatus output_run_status(const OutputFolder *output, int64_t run)
{
    const Tree *summary = output_run_summary(output, run);
    for (RunStatus status = 0; run_status_names[status]; status++)
        if (text_equal(tree_text(tree_get(summary, "status")), run_status_names[status]))
            return status;
    return RUN_INTERRUPTED;
}

bool output_add_run(OutputFolder *output, int64_t *run, Error *error)
{
    for (int64_t number = output_latest_run(output) + 1;; number++) {
        const char *path = output_run_path(output, number);
        rmdir(path); /* a run that was killed before it wrote anything */
        if (mkdir(path, 0777) == 0) {
            APPEND(output->region, output->runs, number);
            *run = number;
            return true;
        }
        if (errno != EEXIST)
            return file_fail_to_write(error, path, errno);
    }
}

bool output_detach_published(const OutputFolder *output, Error *error)
{
    for (int64_t i = 0; path_is_link(output->published) && i < output->runs.count; i++)
        if (path_same_file(output->published, output_run_file(output, output->runs.items[i], BEST_FILE)))
            return atomic_file_replace(output->published, output->published, error);
    return true;
}

bool output_publish(const OutputFolder *output, const char *model, Reporter *reporter, Error *error)
{
    const char *path = output->published;
    struct stat before, after;
    const bool existed = stat(path, &before) == 0, was_link = path_is_link(path);
    TRY(atomic_file_replace(path, model, error));
    if (was_link)
        report_warning(reporter, "%s was a link: it is replaced, and the file that it led to is unchanged",
                       path);
    if (existed && stat(path, &after) == 0 && after.st_gid != before.st_gid)
        report_warning(reporter, "%s could not keep group %ld, which this user is not in", path,
                       (long)before.st_gid);
    Error trouble;
    if (!folder_sync(output->path, &trouble))
        report_warning(reporter, "the model is published, but may not survive a loss of power: %s",
                       trouble.message);
    return true;
}

void output_drop_older_checkpoints(const OutputFolder *output)
{
    for (int64_t i = 0; i < output->runs.count - 1; i++) {
        const char *run = output_run_path(output, output->runs.items[i]);
        for (int fold = 1; fold == 1 || path_exists(output_fold_file(output->region, run, fold, EVENTS_FILE));
             fold++) {
            unlink(output_fold_file(output->region, run, fold, CHECKPOINT_FILE));
            unlink(output_fold_file(output->region, run, fold, FINAL_CHECKPOINT_FILE));
        }
    }
}

/* The event log is removed last, so that a half-removed folder is still recognised as a run. */
static void remove_run_folder(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (text_starts_with(entry->d_name, BACKBONE_FOLDER))
            remove_run_folder(folder, entry->d_name);
        else if (!text_equal(entry->d_name, EVENTS_FILE))
            unlinkat(folder, entry->d_name, 0);
    unlinkat(folder, EVENTS_FILE, 0);
    closedir(listing);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* Finds the run by comparing files, as a stored run number could become stale. */
static int64_t published_run(const OutputFolder *output)
{
    for (int64_t i = output->runs.count - 1; i >= 0; i--)
        if (files_equal(output->published, output_run_file(output, output->runs.items[i], BEST_FILE)))
            return output->runs.items[i];
    return 0;
}

void output_keep_runs(const OutputFolder *output, int64_t count)
{
    if (count == 0 || output->runs.count <= count)
        return;
    int64_t published = published_run(output);
    for (int64_t i = 0; i < output->runs.count - count; i++)
        if (output->runs.items[i] != published)
            remove_run_folder(AT_FDCWD, output_run_path(output, output->runs.items[i]));
}
