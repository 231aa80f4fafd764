/* Cgroup limits, read from made-up trees. */
#include "base/allowance.h"
#include "tests/support/program.h"
#include "tools/harness/files.h"

#include <libgen.h>
#include <unistd.h>

/* `files` are pairs of a path and its text. */
static const char *root_with(const char *const *files)
{
    const char *root = test_directory();
    for (; *files; files += 2) {
        RUN_OK("mkdir", "-p", dirname((char *)test_format("%s/%s", root, files[0])));
        assert_true(files_write(test_format("%s/%s", root, files[0]), slice_of_text(files[1])));
    }
    return root;
}

static uint64_t resident_with(const char *const *files)
{
    return allowance_read(root_with(files)).resident;
}

static void the_least_limit_of_a_group_and_its_ancestors_counts(void **state)
{
    (void)state;
    assert_int_equal(
        resident_with(LIST("proc/self/cgroup", "0::/pods/a:b/c\n", "sys/fs/cgroup/pods/memory.max",
                           "3000000\n", "sys/fs/cgroup/pods/a:b/memory.max", "2000000\n",
                           "sys/fs/cgroup/pods/a:b/c/memory.max", "max\n",
                           "sys/fs/cgroup/pods/other/memory.max", "1\n")),
        2000000);
    assert_int_equal(resident_with(LIST("proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", "5000000\n",
                                        "sys/fs/cgroup/memory.high", "4000000\n")),
                     4000000);
    assert_int_equal(
        resident_with(LIST("proc/self/cgroup", "5:cpu:/x\n4:hugetlb,memory:/a/b\n0::/\n",
                           "sys/fs/cgroup/memory/x/memory.limit_in_bytes", "1\n",
                           "sys/fs/cgroup/memory/a/memory.limit_in_bytes", "6000000\n",
                           "sys/fs/cgroup/memory/a/b/memory.limit_in_bytes", "9223372036854771712\n")),
        6000000);
}

static void a_container_finds_its_limit_at_the_mount(void **state)
{
    (void)state;
    assert_int_equal(resident_with(LIST("proc/self/cgroup", "4:memory:/docker/0123\n",
                                        "sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n")),
                     7000000);
}

static void without_a_limit_it_is_the_machine(void **state)
{
    (void)state;
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    assert_int_equal(resident_with(LIST("unrelated", "")), physical);
    assert_int_equal(resident_with(LIST("proc/self/cgroup", "nonsense\n0::/a\n", "sys/fs/cgroup/a/memory.max",
                                        "", "sys/fs/cgroup/memory.max", "max\n")),
                     physical);
}

static void a_quota_limits_the_cores(void **state)
{
    (void)state;
    unsigned all = allowance_cores(root_with(LIST("unrelated", "")));
    assert_in_range(all, 1, (unsigned)sysconf(_SC_NPROCESSORS_CONF));
    const char *const quotas[] = {"50000 100000\n", "150000 100000\n", "max 100000\n"};
    const unsigned cores[] = {1, MIN(2, all), all};
    for (size_t i = 0; i < COUNT_OF(quotas); i++)
        assert_int_equal(allowance_cores(root_with(
                             LIST("proc/self/cgroup", "0::/a\n", "sys/fs/cgroup/a/cpu.max", quotas[i]))),
                         cores[i]);
    assert_int_equal(allowance_cores(root_with(LIST("proc/self/cgroup", "3:cpu,cpuacct:/a\n",
                                                    "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n",
                                                    "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n",
                                                    "sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "-1\n"))),
                     1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_limit_of_a_group_and_its_ancestors_counts),
        cmocka_unit_test(a_container_finds_its_limit_at_the_mount),
        cmocka_unit_test(without_a_limit_it_is_the_machine),
        cmocka_unit_test(a_quota_limits_the_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
