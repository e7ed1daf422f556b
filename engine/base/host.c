/* Reads the process's share of processors and memory from /proc and from cgroups of both versions. */
#include "engine/base/host.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/base/text.h"

enum { UNSTATED = -1, MOST_PROCESSORS = 8192 };

/* The number after the first line that starts with `key`, and then `skip` more numbers. */
static int64_t read_number(const char *folder, const char *name, const char *key, int skip)
{
    char path[PATH_MAX], line[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UNSTATED;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = text_starts_with(line, key);
    fclose(file);
    char *start = line + strlen(key), *end = start;
    int64_t number = UNSTATED;
    for (; found && skip >= 0; skip--, start = end) {
        number = strtoll(start, &end, 10);
        found = end != start;
    }
    return found ? number : UNSTATED;
}

static bool lists_word(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

/* What one cgroup allows, or HUGE_SIZE. */
typedef int64_t (*Allowance)(const char *folder);

/* Every ancestor's limit binds too. In a container only the top of the path exists, and is the cgroup. */
static int64_t least_on_path(const char *mount, char *path, Allowance allowance)
{
    int64_t least = allowance(mount);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s%s", mount, path);
        least = min64(least, allowance(folder));
    }
    return least;
}

/* Each line of /proc/self/cgroup is ID:CONTROLLERS:PATH, with no controllers under version 2. */
static int64_t least_allowed(const char *root, const char *controller, Allowance allowance)
{
    char line[PATH_MAX], mount[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return HUGE_SIZE;
    int64_t least = HUGE_SIZE;
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *path = strsep(&rest, "\n");
        if (!path || (*controllers && !lists_word(controllers, controller)))
            continue;
        snprintf(mount, sizeof mount, "%s/sys/fs/cgroup/%s", root, *controllers ? controller : "");
        least = min64(least, least_on_path(mount, path, allowance));
    }
    fclose(file);
    return least;
}

static int64_t processors_allowed(const char *folder)
{
    int64_t quota = read_number(folder, "cpu.max", "", 0), period = read_number(folder, "cpu.max", "", 1);
    if (quota == UNSTATED) {
        quota = read_number(folder, "cpu.cfs_quota_us", "", 0);
        period = read_number(folder, "cpu.cfs_period_us", "", 0);
    }
    /* Rounded down: threads that wait on each other all stall when one is throttled. */
    return quota > 0 && period > 0 ? max64(1, quota / period) : HUGE_SIZE;
}

static int64_t memory_allowed(const char *folder)
{
    static const struct {
        const char *limit, *usage, *active_cache, *inactive_cache;
    } versions[] = {
        {"memory.max", "memory.current", "active_file ", "inactive_file "},
        {"memory.high", "memory.current", "active_file ", "inactive_file "},
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ", "total_inactive_file "},
    };
    int64_t least = HUGE_SIZE;
    for (int64_t i = 0; i < COUNT_OF(versions); i++) {
        int64_t limit = read_number(folder, versions[i].limit, "", 0);
        if (limit < 0 || limit >= HUGE_SIZE)
            continue;
        /* The usage includes the page cache, which the kernel frees on demand. */
        int64_t cache = max64(0, read_number(folder, "memory.stat", versions[i].active_cache, 0)) +
                        max64(0, read_number(folder, "memory.stat", versions[i].inactive_cache, 0));
        int64_t used = max64(0, read_number(folder, versions[i].usage, "", 0) - cache);
        least = min64(least, max64(0, limit - used));
    }
    return least;
}

int host_threads(const char *root, int allowed_processors)
{
    return (int)min64(allowed_processors, least_allowed(root, "cpu", processors_allowed));
}

int64_t host_free_memory(const char *root)
{
    int64_t available = read_number(root, "proc/meminfo", "MemAvailable:", 0);
    available =
        available == UNSTATED ? (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) : available * KIB;
    return min64(available, least_allowed(root, "memory", memory_allowed));
}

int host_allowed_processors(void)
{
    cpu_set_t sets[MOST_PROCESSORS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof sets, sets) != 0)
        return (int)max64(1, sysconf(_SC_NPROCESSORS_ONLN));
    return CPU_COUNT_S(sizeof sets, sets);
}

/* ru_maxrss is only the fallback, because it starts from the peak of the process that started this one. */
int64_t host_peak_memory(void)
{
    int64_t peak = read_number("/proc/self", "status", "VmHWM:", 0);
    struct rusage usage = {0};
    if (peak == UNSTATED)
        getrusage(RUSAGE_SELF, &usage);
    return KIB * (peak == UNSTATED ? usage.ru_maxrss : peak);
}
