#include "storage/common/set_aside.h"

#include "base/memory.h"
#include "storage/common/control.h"

#include <errno.h>

static void note_number(void *numbers, const char *name)
{
    uint64_t number = name_parse_aside(name);
    if (number)
        append_u64(numbers, number);
}

static void note_not_empty(void *is_empty, const char *name)
{
    (void)name;
    *(bool *)is_empty = false;
}

/* A name that cannot be listed is taken all the same. */
static bool is_taken(const struct folder *folder, uint64_t number)
{
    char *path = folder_path(folder, name_of_aside(number).text);
    bool is_empty = true;
    int code = folder->disk->list(folder->disk, path, note_not_empty, &is_empty);
    memory_free(path);
    return code != 0 || !is_empty;
}

enum status set_aside_list(const struct folder *folder, struct set_aside *found, struct error *error)
{
    *found = (struct set_aside){0};
    struct buffer numbers = {0};
    enum status status = folder_list(folder, note_number, &numbers, error);
    for (struct reader each = reader_of(buffer_slice(&numbers)); each.rest.size > 0;) {
        uint64_t number = read_u64(&each);
        if (!is_taken(folder, number))
            continue;
        found->count++;
        found->newest_number = MAX(found->newest_number, number);
    }
    if (found->count > 0)
        found->newest = name_of_aside(found->newest_number);
    buffer_free(&numbers);
    return status;
}

/* 0 if it has no valid control file. */
static enum status read_file_set(const struct folder *folder, uint64_t number, uint64_t *file_set,
                                 struct error *error)
{
    struct file file;
    struct control control = {0};
    enum status status = file_open(&file, folder, name_in_aside(number, NAME_CONTROL).text, DISK_READ, error);
    if (status == STATUS_OK)
        status = control_read(&file, &control, error);
    file_close(&file);
    *file_set = status == STATUS_OK ? control.identity.file_set : 0;
    return status == STATUS_IO ? status : STATUS_OK;
}

enum status set_aside_find_store(const struct folder *folder, uint64_t file_set, uint64_t *number,
                                 struct error *error)
{
    *number = 0;
    struct buffer numbers = {0};
    enum status status = folder_list(folder, note_number, &numbers, error);
    for (struct reader each = reader_of(buffer_slice(&numbers)); status == STATUS_OK && each.rest.size > 0;) {
        uint64_t candidate = read_u64(&each), its_file_set;
        status = read_file_set(folder, candidate, &its_file_set, error);
        if (its_file_set == file_set)
            *number = MAX(*number, candidate);
    }
    buffer_free(&numbers);
    return status;
}

enum status set_aside_link(const struct folder *folder, const char *from, uint64_t number, const char *to,
                           struct error *error)
{
    char *path = folder_path(folder, name_of_aside(number).text);
    struct name target = name_in_aside(number, to);
    int code = folder->disk->make_directory(folder->disk, path);
    enum status status =
        code == 0 || code == EEXIST ? STATUS_OK : error_system(error, code, "cannot create %s", path);
    if (status == STATUS_OK) {
        folder_remove(folder, target.text);
        status = folder_link(folder, from, target.text, error);
    }
    if (status == STATUS_OK)
        status = folder_sync(&(struct folder){folder->disk, path}, error);
    memory_free(path);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}
