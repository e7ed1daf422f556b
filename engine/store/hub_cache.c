/* Finds and files a model's downloads where the hub's other clients do. */
#include "engine/store/hub_cache.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "engine/store/atomic_file.h"
#include "engine/store/files.h"

enum { LONGEST_NAME = 96, LOCK_POLL_MICROSECONDS = 100000 };

bool hub_is_hash(const char *text, size_t digits)
{
    return strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
}

static bool is_name_part(const char *part, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)part[i]) && !strchr(i == 0 || i == length - 1 ? "_" : "_-.", part[i]))
            return false;
    return length > 0 && length <= LONGEST_NAME;
}

bool hub_is_model_name(const char *name)
{
    const char *slash = strchr(name, '/'), *last = slash ? slash + 1 : name;
    return (!slash || is_name_part(name, (size_t)(slash - name))) && is_name_part(last, strlen(last)) &&
           !strstr(name, "--") && !strstr(name, "..");
}

bool hub_is_inner_path(const char *path)
{
    for (const char *at = path; *at; at++)
        if (iscntrl((unsigned char)*at))
            return false;
    for (size_t length;; path += length + 1) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") == length)
            return false;
        if (!path[length])
            return true;
    }
}

const char *hub_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool hub_variable_is_on(const char *name)
{
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = hub_variable(name);
    for (int64_t i = 0; value && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

static const char *user_home(void)
{
    if (hub_variable("HOME"))
        return hub_variable("HOME");
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : ".";
}

static const char *path_variable(Region *region, const char *name, const char *fallback)
{
    const char *path = hub_variable(name) ? hub_variable(name) : fallback;
    const bool from_home = path[0] == '~' && (path[1] == '/' || !path[1]);
    return from_home ? region_format(region, "%s%s", user_home(), path + 1) : path;
}

const char *hub_home_path(Region *region, const char *variable, const char *name)
{
    const char *caches = path_variable(region, "XDG_CACHE_HOME", "~/.cache");
    const char *home = path_variable(region, "HF_HOME", path_in(region, caches, "huggingface"));
    return path_variable(region, variable, path_in(region, home, name));
}

HubCache hub_cache_of(Region *region, const char *model)
{
    const char *root =
        path_variable(region, "HF_HUB_CACHE", hub_home_path(region, "HUGGINGFACE_HUB_CACHE", "hub"));
    const char *slash = strchr(model, '/');
    const char *name = slash
                           ? region_format(region, "models--%.*s--%s", (int)(slash - model), model, slash + 1)
                           : region_format(region, "models--%s", model);
    return (HubCache){region, root, path_in(region, root, name),
                      path_in(region, path_in(region, root, ".locks"), name)};
}

static const char *ref_path(const HubCache *cache, const char *revision)
{
    return region_format(cache->region, "%s/refs/%s", cache->folder, revision);
}

static const char *commit_path(const HubCache *cache, const char *kind, const char *commit, const char *file)
{
    return region_format(cache->region, "%s/%s/%s/%s", cache->folder, kind, commit, file);
}

static const char *blob_path(const HubCache *cache, const char *hash)
{
    return region_format(cache->region, "%s/blobs/%s", cache->folder, hash);
}

static bool make_folder_of(const HubCache *cache, const char *path, Error *error)
{
    const char *folder = region_format(cache->region, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (folders_make(cache->region, folder, &(TextList){0}, error))
        return true;
    error_append(error, "; HF_HOME moves the hub's cache");
    return false;
}

const char *hub_cache_commit(const HubCache *cache, const char *revision)
{
    Text text = {0};
    file_read_if_present(ref_path(cache, revision), &text, &(Error){0});
    char *commit = region_text(cache->region, text_string(&text));
    text_free(&text);
    commit[strcspn(commit, "\r\n")] = '\0';
    return hub_is_hash(commit, SHA1_DIGITS) ? commit : NULL;
}

const char *hub_cache_file(const HubCache *cache, const char *commit, const char *file)
{
    const char *path = commit_path(cache, "snapshots", commit, file);
    return path_exists(path) ? path : NULL;
}

bool hub_cache_knows_absent(const HubCache *cache, const char *commit, const char *file)
{
    return path_exists(commit_path(cache, ".no_exist", commit, file));
}

static void save_note(const HubCache *cache, const char *path, const char *text)
{
    Error ignored;
    if (make_folder_of(cache, path, &ignored))
        atomic_file_save(path, text, strlen(text), &ignored);
}

void hub_cache_note_commit(const HubCache *cache, const char *revision, const char *commit)
{
    if (!text_equal(revision, commit) && !text_equal(hub_cache_commit(cache, revision), commit))
        save_note(cache, ref_path(cache, revision), commit);
}

void hub_cache_note_absent(const HubCache *cache, const char *commit, const char *file)
{
    save_note(cache, commit_path(cache, ".no_exist", commit, file), "");
}

/* Where a file system has no locks, the blob's hash still keeps two writers' mixture out. */
static bool wait_for_lock(int descriptor, Reporter *reporter, Error *error)
{
    for (int64_t polls = 0; flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; polls++) {
        if (polls == 0)
            report_note(reporter, "waiting for another program that is downloading the same file");
        TRY(report_progress(reporter, "waiting", 0, 0, "bytes", error));
        usleep(LOCK_POLL_MICROSECONDS);
    }
    return true;
}

static bool take_lock(const char *path, Reporter *reporter, int *lock, Error *error)
{
    for (;;) {
        *lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (*lock < 0)
            return file_fail_to_write(error, path, errno);
        const bool taken = wait_for_lock(*lock, reporter, error);
        if (taken && path_names_descriptor(*lock, path)) /* Python may remove the file as it leaves */
            return true;
        close(*lock);
        TRY(taken);
    }
}

const char *hub_cache_lock_blob(const HubCache *cache, const char *hash, Reporter *reporter, int *lock,
                                Error *error)
{
    const char *blob = blob_path(cache, hash),
               *path = region_format(cache->region, "%s/%s.lock", cache->locks, hash);
    const bool ready = make_folder_of(cache, blob, error) && make_folder_of(cache, path, error);
    return ready && take_lock(path, reporter, lock, error) ? blob : NULL;
}

bool hub_cache_link(const HubCache *cache, const char *commit, const char *file, const char *hash,
                    Error *error)
{
    const char *path = commit_path(cache, "snapshots", commit, file);
    const char *target = region_format(cache->region, "../../blobs/%s", hash);
    for (const char *slash = file; (slash = strchr(slash, '/')); slash++)
        target = path_in(cache->region, "..", target);
    TRY(make_folder_of(cache, path, error));
    if (path_exists(path))
        return true;
    unlink(path); /* a link whose blob is gone */
    if (symlink(target, path) == 0)
        return true;
    /* On a file system without links, the snapshot holds the file itself. */
    const bool has_no_links = errno == EPERM || errno == EOPNOTSUPP;
    return (has_no_links && rename(blob_path(cache, hash), path) == 0) ||
           file_fail_to_write(error, path, errno);
}
