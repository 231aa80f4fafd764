#include "tools/common/output.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "storage/common/names.h"
#include "storage/io/file.h"
#include "tools/common/cli.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define STAGED_FILE "file"

static enum status taken(const struct output *output, struct error *error)
{
    return error_set(error, STATUS_INVALID, "%s already exists, and nothing is written over it",
                     output->path);
}

static enum status cannot(const char *verb, const struct output *output, struct error *error)
{
    return error_system(error, errno, "cannot %s %s", verb, output->path);
}

/* Returns false, with errno set, to end the walk. */
typedef bool entry_action(int directory, const char *name, const void *context);

static bool each_entry(int directory, entry_action *act, const void *context)
{
    struct dirent **entries;
    int count = scandirat(directory, ".", &entries, NULL, NULL);
    bool done = count >= 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (done && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            done = act(directory, name, context);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return done;
}

static bool remove_entry(int directory, const char *name, const void *context)
{
    int inner = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (inner >= 0) {
        each_entry(inner, remove_entry, context);
        close(inner);
    }
    return unlinkat(directory, name, inner >= 0 ? AT_REMOVEDIR : 0) == 0;
}

static bool is_no_data(int directory, const char *name, const void *context)
{
    (void)directory, (void)context;
    return strcmp(name, NAME_STAGING) == 0 || strcmp(name, "lost+found") == 0;
}

static enum status open_staging(struct output *output, struct error *error)
{
    output->staging = text_format("%s%s" NAME_STAGING, output->path, output->inside ? "/" : "");
    if (mkdir(output->staging, S_IRWXU) != 0 && errno != EEXIST)
        return cannot("create", output, error);
    int handle = open(output->staging, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return error_system(error, errno, "cannot open %s", output->staging);
    /* A run that held the lock until just now may have renamed the directory into its place. */
    struct stat held, named;
    if (flock(handle, LOCK_EX | LOCK_NB) != 0 || fstat(handle, &held) != 0 ||
        lstat(output->staging, &named) != 0 || held.st_ino != named.st_ino || held.st_uid != geteuid()) {
        close(handle);
        return error_set(error, STATUS_BUSY, "%s is another process's or another user's", output->staging);
    }
    output->lock = handle;
    output->locked = true;
    return each_entry(handle, remove_entry, NULL)
               ? STATUS_OK
               : error_system(error, errno, "cannot empty %s", output->staging);
}

bool is_standard_stream(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* Such as 14:05 in venn-14:05 or 20260301T14:05, but not in nas14:05 or db-01:2026. */
static bool is_in_time_of_day(const char *path, const char *colon)
{
    if (colon - path < 2 || strspn(colon - 2, DIGITS) != 2 || strspn(colon + 1, DIGITS) != 2)
        return false;
    const char *hour = colon - 2;
    if (hour - path >= 2 && hour[-1] == 'T')
        return isdigit((uint8_t)hour[-2]);
    return hour == path || !isalpha((uint8_t)hour[-1]);
}

/* As scp and rsync read it: a colon before the first slash. A time of day in a name is not that. */
static bool looks_remote(const char *path)
{
    const char *colon = path + strcspn(path, ":/");
    return *colon == ':' && (!is_in_time_of_day(path, colon) || memchr(path, '@', (size_t)(colon - path)));
}

enum status output_check_name(const char *path, struct error *error)
{
    if (is_standard_stream(path))
        return error_set(error, STATUS_INVALID,
                         "a directory cannot go to standard output. For a directory named -, write ./-");
    if (looks_remote(path))
        return error_set(
            error, STATUS_INVALID,
            "%s names another machine, and only local paths can be written. Write to a local "
            "path and copy that, or mount the other machine. For a local name with a colon, begin it with ./",
            cli_quote(slice_of_text(path)).text);
    return STATUS_OK;
}

static enum status begin(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.path = memory_copy_text(path)};
    for (size_t size = strlen(path); size > 1 && output->path[size - 1] == '/';)
        output->path[--size] = '\0';
    struct stat facts;
    if (*path == '\0')
        return error_set(error, STATUS_INVALID, "the output's name is empty");
    return lstat(output->path, &facts) == 0 ? taken(output, error) : STATUS_OK;
}

enum status output_open_file(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.stream = is_standard_stream(path) ? stdout : NULL};
    if (output->stream)
        return STATUS_OK;
    enum status status = output_check_name(path, error);
    if (status == STATUS_OK)
        status = begin(output, path, error);
    if (status == STATUS_OK)
        status = open_staging(output, error);
    if (status != STATUS_OK)
        return status;
    int handle =
        openat(output->lock, STAGED_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    output->stream = handle < 0 ? NULL : fdopen(handle, "w");
    return output->stream ? STATUS_OK : cannot("create", output, error);
}

/* The lock is the one that a server takes, so that none can start there meanwhile. */
static bool claim_empty_directory(struct output *output)
{
    output->place = open(output->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    output->inside = output->place >= 0;
    return output->inside && flock(output->place, LOCK_EX | LOCK_NB) == 0 &&
           each_entry(output->place, is_no_data, NULL);
}

enum status output_open_directory(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){0};
    enum status status = output_check_name(path, error);
    if (status != STATUS_OK)
        return status;
    status = begin(output, path, error);
    return status == STATUS_OK || claim_empty_directory(output) ? open_staging(output, error) : status;
}

static enum status sync_parent(const struct output *output, struct error *error)
{
    char *path = memory_copy_text(output->staging);
    int parent = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    enum status status = parent >= 0 && fsync(parent) == 0 ? STATUS_OK : cannot("sync", output, error);
    if (parent >= 0)
        close(parent);
    memory_free(path);
    return status;
}

enum status output_commit_file(struct output *output, struct error *error)
{
    if (output->stream == stdout)
        return fflush(stdout) == 0 && !ferror(stdout)
                   ? STATUS_OK
                   : error_system(error, errno, "cannot write to standard output");
    if (fflush(output->stream) != 0 || ferror(output->stream) || fsync(fileno(output->stream)) != 0)
        return cannot("write", output, error);
    /* NFS has no such rename, and FAT no links. */
    if (renameat2(output->lock, STAGED_FILE, AT_FDCWD, output->path, RENAME_NOREPLACE) != 0 &&
        (errno != EINVAL || linkat(output->lock, STAGED_FILE, AT_FDCWD, output->path, 0) != 0))
        return errno == EEXIST ? taken(output, error) : cannot("create", output, error);
    return sync_parent(output, error);
}

struct move {
    int target;
    const char *spared;
};

static bool move_entry(int directory, const char *name, const void *context)
{
    const struct move *move = context;
    return strcmp(name, move->spared) == 0 || renameat(directory, name, move->target, name) == 0;
}

enum status output_commit_directory(struct output *output, const char *keystone, struct error *error)
{
    if (output->inside) {
        bool moved = each_entry(output->lock, move_entry, &(struct move){output->place, keystone}) &&
                     fsync(output->place) == 0 &&
                     renameat(output->lock, keystone, output->place, keystone) == 0;
        enum status status = moved ? sync_parent(output, error) : cannot("fill", output, error);
        /* Whoever made the directory may not have synced its name. */
        struct folder place = folder_at(NULL, output->path);
        return status == STATUS_OK ? folder_sync_parent(&place, error) : status;
    }
    if (fsync(output->lock) != 0 || rename(output->staging, output->path) != 0)
        return errno == ENOTEMPTY || errno == EEXIST ? taken(output, error) : cannot("create", output, error);
    close(output->lock);
    output->locked = false;
    return sync_parent(output, error);
}

void output_close(struct output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->locked) {
        each_entry(output->lock, remove_entry, NULL);
        rmdir(output->staging);
        close(output->lock);
    }
    if (output->inside)
        close(output->place);
    memory_free(output->path);
    memory_free(output->staging);
    *output = (struct output){0};
}
