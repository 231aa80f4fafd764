#include "tests/simulation/frail_disk.h"

#include "base/memory.h"
#include "base/require.h"

#include <errno.h>
#include <stdio.h>

enum {
    DIRECTORY_HANDLE = -2,
    PARENT_HANDLE = -3,
};

/* Names. */

static struct name name_from(const char *text)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

static const char *name_in(const char *path)
{
    REQUIRE(strncmp(path, FRAIL_DIRECTORY "/", sizeof FRAIL_DIRECTORY) == 0);
    return path + sizeof FRAIL_DIRECTORY;
}

static struct directory_entry *entry_of(const struct directory *directory, const char *name)
{
    for (size_t i = 0; i < directory->count; i++)
        if (strcmp(directory->entries[i].name.text, name) == 0)
            return &directory->entries[i];
    return NULL;
}

static int file_of(const struct frail_disk *disk, const char *name)
{
    const struct directory_entry *entry = entry_of(&disk->shown, name);
    return entry ? entry->file : NO_FILE;
}

static void apply(struct directory *directory, const struct name_change *change)
{
    struct directory_entry *entry = entry_of(directory, change->removed.text);
    if (entry && entry->file == change->file)
        *entry = directory->entries[--directory->count];
    if (!change->added.text[0])
        return;
    directory->entries =
        memory_grow(directory->entries, &directory->capacity, directory->count + 1, sizeof *entry);
    entry = entry_of(directory, change->added.text);
    *(entry ? entry : &directory->entries[directory->count++]) =
        (struct directory_entry){change->added, change->file};
}

static void add_unsynced(struct frail_disk *disk, struct name_change change)
{
    disk->unsynced =
        memory_grow(disk->unsynced, &disk->unsynced_capacity, disk->unsynced_count + 1, sizeof change);
    disk->unsynced[disk->unsynced_count++] = change;
}

static void change_name(struct frail_disk *disk, const char *removed, const char *added, int file)
{
    struct name_change change = {name_from(removed), name_from(added), file};
    apply(&disk->shown, &change);
    add_unsynced(disk, change);
}

static int add_file(struct frail_disk *disk, struct frail_file file)
{
    disk->files = memory_grow(disk->files, &disk->file_capacity, disk->file_count + 1, sizeof file);
    disk->files[disk->file_count] = file;
    return (int)disk->file_count++;
}

struct frail_file *frail_disk_find(const struct frail_disk *disk, const char *name)
{
    int file = file_of(disk, name);
    return file == NO_FILE ? NULL : &disk->files[file];
}

/* The calls. */

static struct frail_disk *frail(struct disk *disk)
{
    return CONTAINER_OF(disk, struct frail_disk, disk);
}

static const char *name_of_handle(const struct frail_disk *disk, int handle)
{
    for (size_t i = 0; i < disk->shown.count; i++)
        if (disk->shown.entries[i].file == handle)
            return disk->shown.entries[i].name.text;
    return "a removed file";
}

/* A file is called by its name up to the first number. */
static int announce(struct frail_disk *disk, enum call_kind kind, const char *verb, const char *name)
{
    char text[NAME_CAPACITY];
    snprintf(text, sizeof text, "%s %.*s", verb, (int)strcspn(name, "-"), name);
    if (kind != CALL_LOOKS)
        memcpy(disk->last_change, text, sizeof text);
    return disk->watcher->judge(disk->watcher, (struct disk_call){kind, text});
}

static int frail_open(struct disk *base, const char *path, enum disk_mode mode, int *handle)
{
    struct frail_disk *disk = frail(base);
    if (mode == DISK_DIRECTORY) {
        *handle = strcmp(path, FRAIL_DIRECTORY) == 0 ? DIRECTORY_HANDLE : PARENT_HANDLE;
        return disk->exists ? announce(disk, CALL_LOOKS, "open", "directory") : ENOENT;
    }
    const char *name = name_in(path);
    int code = mode == DISK_CREATE ? announce(disk, CALL_CHANGES, "create", name)
                                   : announce(disk, CALL_LOOKS, "open", name);
    if (code != 0)
        return code;
    *handle = file_of(disk, name);
    if (mode != DISK_CREATE)
        return *handle == NO_FILE ? ENOENT : 0;
    if (*handle != NO_FILE)
        return EEXIST;
    *handle = add_file(disk, (struct frail_file){0});
    change_name(disk, "", name, *handle);
    return 0;
}

static void frail_ignore(struct disk *base, int handle)
{
    (void)base;
    (void)handle;
}

static int frail_read(struct disk *base, int handle, uint64_t offset, void *bytes, size_t size, size_t *done)
{
    struct frail_disk *disk = frail(base);
    const struct buffer *shown = &disk->files[handle].shown;
    *done = MIN(size, shown->size - MIN(offset, shown->size));
    if (*done > 0)
        memcpy(bytes, shown->data + offset, *done);
    return announce(disk, CALL_LOOKS, "read", name_of_handle(disk, handle));
}

static int frail_write(struct disk *base, int handle, uint64_t offset, struct slice bytes, size_t *done)
{
    struct frail_disk *disk = frail(base);
    const char *name = name_of_handle(disk, handle);
    if (name_parse_spare(name))
        name = bytes.data[0] ? "spare header" : "spare zeros";
    int code = announce(disk, CALL_WRITES, "write", name);
    /* A write that fails may have done some of its work. */
    *done = code == 0 ? bytes.size : bytes.size / 2 - bytes.size / 2 % SECTOR_SIZE;
    if (code == RULING_SHORT && *done == 0)
        *done = bytes.size;
    if (*done > 0)
        frail_file_write(&disk->files[handle], offset, slice_of(bytes.data, *done));
    return MAX(code, 0);
}

int frail_disk_sync_as(struct frail_disk *disk, int handle, const char *name, bool only_last)
{
    int code = announce(disk, CALL_SYNCS, "sync", name);
    if (code == 0)
        (only_last ? frail_file_sync_last : frail_file_sync)(&disk->files[handle]);
    else if (code > 0)
        frail_file_fail_sync(&disk->files[handle], &disk->random);
    return MAX(code, 0);
}

static int sync_directory(struct frail_disk *disk)
{
    const char *before = disk->last_change;
    bool telling = strstr(before, "rename") == before || strcmp(before, "sync snapshots") == 0;
    int code = announce(disk, CALL_SYNCS, telling ? "sync directory after" : "sync",
                        telling ? name_from(before).text : "directory");
    for (size_t i = 0; i < disk->unsynced_count && code == 0; i++)
        apply(&disk->durable, &disk->unsynced[i]);
    if (code == 0)
        disk->unsynced_count = 0;
    return MAX(code, 0);
}

static int frail_sync(struct disk *base, int handle)
{
    struct frail_disk *disk = frail(base);
    if (handle == DIRECTORY_HANDLE)
        return sync_directory(disk);
    if (handle == PARENT_HANDLE) {
        int code = announce(disk, CALL_SYNCS, "sync", "parent");
        disk->exists_durably |= code == 0;
        return MAX(code, 0);
    }
    const char *name = name_of_handle(disk, handle);
    if (name_parse_spare(name))
        name = disk->files[handle].shown.data[0] ? "spare header" : "spare zeros";
    return frail_disk_sync_as(disk, handle, name, false);
}

static int frail_size(struct disk *base, int handle, uint64_t *size)
{
    struct frail_disk *disk = frail(base);
    *size = disk->files[handle].shown.size;
    return announce(disk, CALL_LOOKS, "measure", name_of_handle(disk, handle));
}

static int frail_allocate(struct disk *base, int handle, uint64_t size)
{
    struct frail_disk *disk = frail(base);
    int code = announce(disk, CALL_CHANGES, "allocate", name_of_handle(disk, handle));
    if (code == 0)
        frail_file_grow(&disk->files[handle], size);
    return code;
}

static int frail_release(struct disk *base, int handle, uint64_t offset, uint64_t size)
{
    struct frail_disk *disk = frail(base);
    int code = announce(disk, CALL_CHANGES, "release", name_of_handle(disk, handle));
    if (code == 0)
        frail_file_zero(&disk->files[handle], offset, size);
    return code;
}

static int frail_lock(struct disk *base, int handle, enum disk_lock lock)
{
    (void)handle;
    return lock == DISK_UNLOCK ? 0 : announce(frail(base), CALL_LOOKS, "take", "a lock");
}

static int frail_make_directory(struct disk *base, const char *path)
{
    struct frail_disk *disk = frail(base);
    int code = disk->exists ? EEXIST : announce(disk, CALL_CHANGES, "create", path);
    disk->exists |= code == 0;
    return code;
}

static int frail_space(struct disk *base, const char *path, uint64_t *available)
{
    *available = GIB;
    return announce(frail(base), CALL_LOOKS, "measure", path);
}

static int frail_list(struct disk *base, const char *path, disk_name_visitor *visit, void *context)
{
    struct frail_disk *disk = frail(base);
    int code = announce(disk, CALL_LOOKS, "list", path);
    for (size_t i = 0; i < disk->shown.count && code == 0; i++)
        visit(context, disk->shown.entries[i].name.text);
    return code;
}

static int rebind(struct disk *base, const char *verb, const char *old, bool keep_old, const char *new)
{
    struct frail_disk *disk = frail(base);
    int file = file_of(disk, old);
    int code = file == NO_FILE ? ENOENT : announce(disk, CALL_CHANGES, verb, old);
    if (code == 0)
        change_name(disk, keep_old ? "" : old, new, file);
    return code;
}

static int frail_rename(struct disk *base, const char *from, const char *to)
{
    return rebind(base, "rename", name_in(from), false, name_in(to));
}

static int frail_link(struct disk *base, const char *from, const char *to)
{
    return rebind(base, "link", name_in(from), true, name_in(to));
}

static int frail_remove(struct disk *base, const char *path)
{
    return rebind(base, "remove", name_in(path), false, "");
}

/* Whole disks. */

struct frail_disk *frail_disk_create(uint64_t seed)
{
    struct frail_disk *disk = memory_zeroed(1, sizeof *disk);
    disk->random = random_seeded(seed);
    disk->disk = (struct disk){frail_open,   frail_ignore, frail_read,           frail_write,
                               frail_sync,   frail_size,   frail_allocate,       frail_release,
                               frail_ignore, frail_lock,   frail_make_directory, frail_space,
                               frail_list,   frail_rename, frail_link,           frail_remove};
    return disk;
}

void frail_disk_destroy(struct frail_disk *disk)
{
    for (size_t i = 0; i < disk->file_count; i++)
        frail_file_free(&disk->files[i]);
    memory_free(disk->files);
    memory_free(disk->unsynced);
    memory_free(disk->shown.entries);
    memory_free(disk->durable.entries);
    memory_free(disk);
}

static void copy_names(const struct directory *from, struct directory *to)
{
    for (size_t i = 0; i < from->count; i++)
        apply(to, &(struct name_change){.added = from->entries[i].name, .file = from->entries[i].file});
}

struct frail_disk *frail_disk_after_kill(const struct frail_disk *disk, uint64_t seed)
{
    struct frail_disk *copy = frail_disk_create(seed);
    copy->exists = disk->exists;
    copy->exists_durably = disk->exists_durably;
    copy_names(&disk->shown, &copy->shown);
    copy_names(&disk->durable, &copy->durable);
    for (size_t i = 0; i < disk->unsynced_count; i++)
        add_unsynced(copy, disk->unsynced[i]);
    for (size_t i = 0; i < disk->file_count; i++)
        add_file(copy, frail_file_copy(&disk->files[i]));
    return copy;
}

struct frail_disk *frail_disk_after_power_cut(const struct frail_disk *disk, uint64_t seed)
{
    struct frail_disk *copy = frail_disk_create(seed);
    copy->exists = copy->exists_durably =
        disk->exists_durably || (disk->exists && random_below(&copy->random, 2));
    if (!copy->exists)
        return copy;
    copy_names(&disk->durable, &copy->shown);
    for (size_t i = 0; i < disk->unsynced_count; i++)
        if (random_below(&copy->random, 2))
            apply(&copy->shown, &disk->unsynced[i]);
    /* Two names of one file get a copy each: a rename may have arrived without the creation before it. */
    for (size_t i = 0; i < copy->shown.count; i++) {
        int *file = &copy->shown.entries[i].file;
        *file = add_file(copy, frail_file_after_power_cut(&disk->files[*file], &copy->random));
    }
    copy_names(&copy->shown, &copy->durable);
    return copy;
}
