// The limits of control groups, from a made-up file system.
#include "base/heap.h"
#include "base/machine.h"
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

// Each entry is a path and its text, or null for a folder. "self" lists the process's groups.
static struct cgroup_limits limits_of(const char *const (*entries)[2], size_t count)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    char root[] = "cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < count; i++) {
        const char *path = heap_format(&heap, "%s/%s", root, entries[i][0]);
        FILE *file = entries[i][1] ? fopen(path, "w") : NULL;
        assert_true(file ? fputs(entries[i][1], file) >= 0 && fclose(file) == 0 : mkdir(path, 0700) == 0);
    }
    struct cgroup_limits limits = machine_cgroup_limits(heap_format(&heap, "%s/self", root), root);
    nftw(root, remove_entry, 8, FTW_DEPTH);
    return limits;
}

TEST(the_tightest_ancestor_counts)
{
    static const char *const entries[][2] = {
        {"self", "0::/job/task\n"},       {"job", NULL},      {"job/cpu.max", "250000 100000"},
        {"job/memory.max", "max\n"},      {"job/task", NULL}, {"job/task/cpu.max", "max 100000\n"},
        {"job/task/memory.max", "4096\n"}};
    struct cgroup_limits limits = limits_of(entries, COUNT_OF(entries));
    assert_int_equal(limits.cpus, 3);
    assert_int_equal(limits.memory_bytes, 4096);
}

TEST(version_1_has_a_tree_for_each_controller)
{
    static const char *const entries[][2] = {
        {"self", "4:memory:/job\n2:cpu,cpuacct:/\n"},   {"memory", NULL}, {"memory/job", NULL},
        {"memory/job/memory.limit_in_bytes", "8192\n"}, {"cpu", NULL},    {"cpu/cpu.cfs_quota_us", "-1\n"},
        {"cpu/cpu.cfs_period_us", "100000\n"}};
    struct cgroup_limits limits = limits_of(entries, COUNT_OF(entries));
    assert_true(limits.cpus == SIZE_MAX);
    assert_int_equal(limits.memory_bytes, 8192);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_ancestor_counts),
        cmocka_unit_test(version_1_has_a_tree_for_each_controller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
