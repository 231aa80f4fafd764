#include "storage/snapshot/snapshot_writer.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns only if LMDB survives. */
static void write_to_a_file_that_shrinks(const char *directory)
{
    struct disk disk = disk_of_system();
    struct folder folder = {.disk = &disk, .path = directory};
    struct snapshot_writer writer;
    struct error error;
    struct blob blob = {.key = {.kind = BLOB_CHUNK, .id = 1}, .whole = SLICE("bytes")};
    if (snapshot_writer_open(&writer, &folder, "file.mdb", &error) != STATUS_OK ||
        snapshot_writer_put(&writer, &blob, &error) != STATUS_OK ||
        snapshot_writer_commit(&writer, &error) != STATUS_OK || truncate(writer.path, 0) != 0)
        return;
    blob.key.id++;
    if (snapshot_writer_put(&writer, &blob, &error) != STATUS_OK)
        snapshot_writer_close(&writer);
}

static void a_file_that_is_cut_under_lmdb_ends_in_a_message(void **state)
{
    (void)state;
    const char *directory = test_directory();
    const char *output = test_file("output", SLICE(""));
    pid_t child = fork();
    if (child == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        dup2(open(output, O_WRONLY), STDERR_FILENO);
        write_to_a_file_that_shrinks(directory);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 1);
    assert_contains((const char *)test_read(output).data, "file.mdb was damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_that_is_cut_under_lmdb_ends_in_a_message)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
