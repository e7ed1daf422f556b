/* Threads and free memory, read from made-up /proc and cgroup trees. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "engine/base/host.h"
#include "tests/support/testing.h"

static void put(const char *root, const char *name, const char *text)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int make_root(void **state)
{
    *state = strdup("/tmp/trainer-host-XXXXXX");
    assert_non_null(mkdtemp(*state));
    put(*state, "proc/meminfo", "MemTotal: 67108864 kB\nMemFree: 1024 kB\nMemAvailable:   33554432 kB\n");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    int failed = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return failed;
}

TEST(with_no_cgroup_the_whole_host_is_there)
{
    assert_int_equal(host_threads(*state, 64), 64);
    assert_int_equal(host_free_memory(*state), 32 * GIB);
}

TEST(a_quota_of_two_processors_gives_two_threads)
{
    put(*state, "proc/self/cgroup", "0::/\n");
    put(*state, "sys/fs/cgroup/cpu.max", "200000 100000\n");
    assert_int_equal(host_threads(*state, 64), 2);
    assert_int_equal(host_threads(*state, 1), 1);
    put(*state, "sys/fs/cgroup/cpu.max", "50000 100000\n");
    assert_int_equal(host_threads(*state, 64), 1);
    put(*state, "sys/fs/cgroup/cpu.max", "max 100000\n");
    assert_int_equal(host_threads(*state, 64), 64);
}

TEST(the_tightest_ancestor_binds_and_cached_files_give_way)
{
    put(*state, "proc/self/cgroup", "0::/batch.slice/job.service\n");
    put(*state, "sys/fs/cgroup/batch.slice/cpu.max", "350000 100000\n");
    put(*state, "sys/fs/cgroup/batch.slice/job.service/cpu.max", "800000 100000\n");
    put(*state, "sys/fs/cgroup/batch.slice/job.service/memory.max", "max\n");
    put(*state, "sys/fs/cgroup/batch.slice/memory.max", "4294967296\n");
    put(*state, "sys/fs/cgroup/batch.slice/memory.current", "3221225472\n");
    put(*state, "sys/fs/cgroup/batch.slice/memory.stat",
        "anon 1\ninactive_file 1073741824\nactive_file 1073741824\n");
    assert_int_equal(host_threads(*state, 64), 3);
    assert_int_equal(host_free_memory(*state), 3 * GIB);
    put(*state, "sys/fs/cgroup/batch.slice/job.service/memory.high", "1073741824\n");
    assert_int_equal(host_free_memory(*state), GIB);
}

TEST(version_one_is_read_where_a_container_mounts_it)
{
    put(*state, "proc/self/cgroup",
        "5:cpuset:/other\n4:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f\n1:name=systemd:/\n");
    put(*state, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put(*state, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put(*state, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(host_threads(*state, 64), 64);
    assert_int_equal(host_free_memory(*state), 32 * GIB);
    put(*state, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    put(*state, "sys/fs/cgroup/memory/memory.limit_in_bytes", "2147483648\n");
    put(*state, "sys/fs/cgroup/memory/memory.usage_in_bytes", "1073741824\n");
    put(*state, "sys/fs/cgroup/memory/memory.stat", "inactive_file 5\ntotal_inactive_file 536870912\n");
    assert_int_equal(host_threads(*state, 64), 2);
    assert_int_equal(host_free_memory(*state), 1536 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(with_no_cgroup_the_whole_host_is_there, make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_quota_of_two_processors_gives_two_threads, make_root, remove_root),
        cmocka_unit_test_setup_teardown(the_tightest_ancestor_binds_and_cached_files_give_way, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(version_one_is_read_where_a_container_mounts_it, make_root,
                                        remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
