#include "tests/simulation/tool_calls.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/time_units.h"
#include "tests/simulation/lmdb_calls.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* One file system made of all the disks. */

enum {
    /* A handle names its disk too, and is above any real descriptor. */
    FIRST_HANDLE = 1 << 24,
    HANDLE_LIMIT = 128,
};

/* A system call has no argument to carry these. */
static const struct tool_run *running;
static struct open_file {
    struct frail_disk *disk;
    int handle;
} open_files[HANDLE_LIMIT];

static struct open_file *file_of(int handle)
{
    REQUIRE(handle >= FIRST_HANDLE && open_files[handle - FIRST_HANDLE].disk);
    return &open_files[handle - FIRST_HANDLE];
}

static struct disk *disk_at(const char *path)
{
    struct frail_disk *disk = lmdb_calls_disk_of(path);
    REQUIRE(disk);
    return &disk->disk;
}

#define ON_FILE(call, number, ...)                                                                           \
    file_of(number)->disk->disk.call(&file_of(number)->disk->disk, file_of(number)->handle, ##__VA_ARGS__)
#define ON_PATH(call, path, ...) disk_at(path)->call(disk_at(path), path, ##__VA_ARGS__)

static int any_open(struct disk *any, const char *path, enum disk_mode mode, int *handle)
{
    (void)any;
    struct open_file opened = {.disk = lmdb_calls_disk_of(path)};
    int code = ON_PATH(open, path, mode, &opened.handle), slot = 0;
    if (code != 0)
        return code;
    while (open_files[slot].disk)
        REQUIRE(++slot < HANDLE_LIMIT);
    open_files[slot] = opened;
    *handle = FIRST_HANDLE + slot;
    return 0;
}

static void any_close(struct disk *any, int handle)
{
    (void)any;
    ON_FILE(close, handle);
    file_of(handle)->disk = NULL;
}

/* Defines the call `any_NAME`, which passes on to the disk of its first argument. */
#define PASS_ON(name, on, arguments, ...)                                                                    \
    static int any_##name(struct disk *any, __VA_ARGS__)                                                     \
    {                                                                                                        \
        (void)any;                                                                                           \
        return on arguments;                                                                                 \
    }

PASS_ON(read, ON_FILE, (read, handle, offset, bytes, size, done), int handle, uint64_t offset, void *bytes,
        size_t size, size_t *done)
PASS_ON(write, ON_FILE, (write, handle, offset, bytes, done), int handle, uint64_t offset, struct slice bytes,
        size_t *done)
PASS_ON(sync, ON_FILE, (sync, handle), int handle)
PASS_ON(size, ON_FILE, (size, handle, size), int handle, uint64_t *size)
PASS_ON(lock, ON_FILE, (lock, handle, lock), int handle, enum disk_lock lock)
PASS_ON(list, ON_PATH, (list, path, visit, context), const char *path, disk_name_visitor *visit,
        void *context)
PASS_ON(rename, ON_PATH, (rename, from, to), const char *from, const char *to)
PASS_ON(remove, ON_PATH, (remove, path), const char *path)

/* With the calls that the tools make. */
static struct disk any_disk = {.open = any_open,
                               .close = any_close,
                               .read = any_read,
                               .write = any_write,
                               .sync = any_sync,
                               .size = any_size,
                               .lock = any_lock,
                               .list = any_list,
                               .rename = any_rename,
                               .remove = any_remove};

/* The system's calls. */

static int result_of(int code)
{
    errno = code;
    return code == 0 ? 0 : -1;
}

static bool is_simulated(const char *path)
{
    return lmdb_calls_disk_of(path) != NULL;
}

/* The caller frees it. */
static char *path_in(int directory, const char *name)
{
    char *above = frail_disk_path_of(file_of(directory)->disk, file_of(directory)->handle);
    char *path = text_format("%s/%s", above, name);
    memory_free(above);
    return path;
}

static int open_directory(const char *path)
{
    int handle, code = any_open(&any_disk, path, DISK_DIRECTORY, &handle);
    return code == 0 ? handle : result_of(code);
}

static int describe(const struct frail_disk *disk, const struct frail_node *node, struct stat *facts)
{
    if (!node)
        return result_of(ENOENT);
    *facts = (struct stat){.st_ino = (ino_t)(node - disk->nodes),
                           .st_mode = node->is_directory ? S_IFDIR : S_IFREG,
                           .st_uid = geteuid()};
    return 0;
}

static int describe_path(const char *path, struct stat *facts)
{
    const struct frail_disk *disk = lmdb_calls_disk_of(path);
    return describe(disk, frail_disk_node_at(disk, path), facts);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */

#define WRAP(type, name, ...)                                                                                \
    type __real_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__)

WRAP(struct disk *, disk_or_system, struct disk *disk)
{
    return running && !disk ? &any_disk : __real_disk_or_system(disk);
}

/* A load then does every thread's share itself. */
WRAP(int, thread_start, pthread_t *thread, void *(*run)(void *), void *context)
{
    return running ? EAGAIN : __real_thread_start(thread, run, context);
}

WRAP(int, getentropy, void *bytes, size_t size)
{
    if (!running)
        return __real_getentropy(bytes, size);
    random_fill(running->random, bytes, size);
    return 0;
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
    if (!running || clock != CLOCK_REALTIME)
        return __real_clock_gettime(clock, now);
    *now = (struct timespec){running->now_ms / MS_PER_SECOND, running->now_ms % MS_PER_SECOND * NS_PER_MS};
    return 0;
}

WRAP(int, open, const char *path, int flags, mode_t mode)
{
    return is_simulated(path) ? open_directory(path) : __real_open(path, flags, mode);
}

WRAP(int, openat, int directory, const char *name, int flags, mode_t mode)
{
    if (directory < FIRST_HANDLE)
        return __real_openat(directory, name, flags, mode);
    char *path = path_in(directory, name);
    int handle = open_directory(path);
    memory_free(path);
    return handle;
}

WRAP(int, close, int handle)
{
    if (handle < FIRST_HANDLE)
        return __real_close(handle);
    any_close(&any_disk, handle);
    return 0;
}

WRAP(int, fsync, int handle)
{
    return handle < FIRST_HANDLE ? __real_fsync(handle) : result_of(ON_FILE(sync, handle));
}

WRAP(int, flock, int handle, int operation)
{
    if (handle < FIRST_HANDLE)
        return __real_flock(handle, operation);
    REQUIRE(operation == (LOCK_EX | LOCK_NB));
    return result_of(ON_FILE(lock, handle, DISK_LOCK_EXCLUSIVE));
}

WRAP(int, stat, const char *path, struct stat *facts)
{
    return is_simulated(path) ? describe_path(path, facts) : __real_stat(path, facts);
}

WRAP(int, lstat, const char *path, struct stat *facts)
{
    return is_simulated(path) ? describe_path(path, facts) : __real_lstat(path, facts);
}

WRAP(int, fstat, int handle, struct stat *facts)
{
    if (handle < FIRST_HANDLE)
        return __real_fstat(handle, facts);
    const struct open_file *file = file_of(handle);
    return describe(file->disk, frail_disk_node_of(file->disk, file->handle), facts);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    return is_simulated(path) ? result_of(ON_PATH(make_directory, path)) : __real_mkdir(path, mode);
}

WRAP(int, rmdir, const char *path)
{
    return is_simulated(path) ? result_of(frail_disk_remove_directory(lmdb_calls_disk_of(path), path))
                              : __real_rmdir(path);
}

WRAP(int, rename, const char *from, const char *to)
{
    return is_simulated(from) ? result_of(ON_PATH(rename, from, to)) : __real_rename(from, to);
}

WRAP(int, renameat, int from_directory, const char *from_name, int to_directory, const char *to_name)
{
    if (from_directory < FIRST_HANDLE)
        return __real_renameat(from_directory, from_name, to_directory, to_name);
    char *from = path_in(from_directory, from_name), *to = path_in(to_directory, to_name);
    int code = ON_PATH(rename, from, to);
    memory_free(from);
    memory_free(to);
    return result_of(code);
}

WRAP(int, unlinkat, int directory, const char *name, int flags)
{
    if (directory < FIRST_HANDLE)
        return __real_unlinkat(directory, name, flags);
    char *path = path_in(directory, name);
    int code = flags & AT_REMOVEDIR ? frail_disk_remove_directory(file_of(directory)->disk, path)
                                    : ON_PATH(remove, path);
    memory_free(path);
    return result_of(code);
}

WRAP(int, scandirat, int directory, const char *name, struct dirent ***entries, void *filter, void *compare)
{
    if (directory < FIRST_HANDLE)
        return __real_scandirat(directory, name, entries, filter, compare);
    REQUIRE(strcmp(name, ".") == 0 && !filter && !compare);
    const struct open_file *file = file_of(directory);
    const struct frail_names *names = &frail_disk_node_of(file->disk, file->handle)->directory.shown;
    *entries = calloc(names->count + 1, sizeof(struct dirent *));
    REQUIRE(*entries);
    for (size_t i = 0; i < names->count; i++) {
        struct dirent *entry = (*entries)[i] = calloc(1, sizeof *entry);
        REQUIRE(entry);
        snprintf(entry->d_name, sizeof entry->d_name, "%s", names->entries[i].name.text);
    }
    return (int)names->count;
}

/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

enum status tool_run(struct tool_run run, struct error *error)
{
    const struct tool_run *outer = running;
    FILE *outer_output = stdout, *outer_errors = stderr;
    char *said = NULL;
    size_t size = 0;
    FILE *errors = open_memstream(&said, &size), *output = fopen("/dev/null", "we");
    REQUIRE(errors && output);
    run.call.operands = (char **)run.operands;
    running = &run;
    stdout = output;
    stderr = errors;
    enum exit_code code = run.verb(&run.call);
    running = outer;
    stdout = outer_output;
    stderr = outer_errors;
    fclose(output);
    fclose(errors);
    enum status status =
        code == EXIT_DONE ? STATUS_OK : error_set(error, STATUS_INVALID, "%.*s", (int)MAX(size, 1) - 1, said);
    free(said);
    return status;
}
