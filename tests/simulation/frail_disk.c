#include "tests/simulation/frail_disk.h"

#include "base/memory.h"
#include "base/require.h"

#include <errno.h>
#include <stdio.h>

/* Paths. */

/* Where a path leads. Either number may be NO_NODE. */
struct place {
    int parent, node;
    struct name name;
};

bool frail_disk_holds(const struct frail_disk *disk, const char *path)
{
    size_t size = strlen(disk->root.text);
    return strncmp(path, disk->root.text, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

static int step_to(const struct frail_disk *disk, int from, const char *name)
{
    if (from == NO_NODE || strcmp(name, ".") == 0)
        return from;
    const struct frail_node *node = &disk->nodes[from];
    return strcmp(name, "..") == 0 ? node->parent : frail_directory_find(&node->directory, name);
}

static struct place place_of(const struct frail_disk *disk, const char *path)
{
    REQUIRE(frail_disk_holds(disk, path));
    struct place place = {NO_NODE, .node = ROOT_NODE};
    for (path += strlen(disk->root.text); *path;) {
        size_t size = strcspn(++path, "/");
        REQUIRE(size < sizeof place.name.text);
        place = (struct place){.parent = place.node};
        memcpy(place.name.text, path, size);
        place.node = step_to(disk, place.parent, place.name.text);
        path += size;
    }
    return place;
}

static int add_node(struct frail_disk *disk, struct frail_node node)
{
    disk->nodes = memory_grow(disk->nodes, &disk->node_capacity, disk->node_count + 1, sizeof node);
    disk->nodes[disk->node_count] = node;
    return (int)disk->node_count++;
}

struct frail_node *frail_disk_node_at(const struct frail_disk *disk, const char *path)
{
    int node = place_of(disk, path).node;
    return node == NO_NODE ? NULL : &disk->nodes[node];
}

struct frail_node *frail_disk_node_of(const struct frail_disk *disk, int handle)
{
    REQUIRE((size_t)handle < disk->handle_count && disk->handles[handle].node != NO_NODE);
    return &disk->nodes[disk->handles[handle].node];
}

struct frail_file *frail_disk_find(const struct frail_disk *disk, const char *name)
{
    char *path = text_format("%s/" FRAIL_DATA "/%s", disk->root.text, name);
    struct frail_node *node = frail_disk_node_at(disk, path);
    memory_free(path);
    return node ? &node->file : NULL;
}

static char *path_of(const struct frail_disk *disk, const struct frail_node *node)
{
    if (node->parent == NO_NODE)
        return memory_copy_text(disk->root.text);
    char *above = path_of(disk, &disk->nodes[node->parent]);
    char *path = text_format("%s/%s", above, node->name.text);
    memory_free(above);
    return path;
}

char *frail_disk_path_of(const struct frail_disk *disk, int handle)
{
    return path_of(disk, frail_disk_node_of(disk, handle));
}

/* The calls. */

static struct frail_disk *frail(struct disk *disk)
{
    return CONTAINER_OF(disk, struct frail_disk, disk);
}

/* A file is called by its name up to the first number. */
static int announce_call(struct frail_disk *disk, enum call_kind kind, const char *verb, const char *name,
                         const char *subject, bool of_directory)
{
    if (!disk->watcher)
        return RULING_GO_ON;
    char text[NAME_CAPACITY];
    snprintf(text, sizeof text, "%s %.*s", verb, (int)strcspn(name, "-"), name);
    if (kind != CALL_LOOKS)
        memcpy(disk->last_change, text, sizeof text);
    return disk->watcher->judge(disk->watcher, (struct disk_call){kind, text, subject, of_directory});
}

static int announce_as(struct frail_disk *disk, enum call_kind kind, const char *verb, const char *name,
                       const char *subject)
{
    return announce_call(disk, kind, verb, name, subject, false);
}

static int announce(struct frail_disk *disk, enum call_kind kind, const char *verb, const char *name)
{
    return announce_as(disk, kind, verb, name, name);
}

static int create(struct frail_disk *disk, struct place *place, bool is_directory)
{
    if (place->node != NO_NODE)
        return EEXIST;
    int code = place->parent == NO_NODE ? ENOENT : announce(disk, CALL_CHANGES, "create", place->name.text);
    if (code != 0)
        return code;
    place->node =
        add_node(disk, (struct frail_node){place->name, place->parent, .is_directory = is_directory});
    frail_directory_change(&disk->nodes[place->parent].directory, "", place->name.text, place->node);
    return 0;
}

static int frail_open(struct disk *base, const char *path, enum disk_mode mode, int *handle)
{
    struct frail_disk *disk = frail(base);
    struct place place = place_of(disk, path);
    int code = mode == DISK_CREATE ? create(disk, &place, false)
                                   : announce(disk, CALL_LOOKS, "open", place.name.text);
    if (code != 0 || place.node == NO_NODE)
        return code ? code : ENOENT;
    if (disk->nodes[place.node].is_directory != (mode == DISK_DIRECTORY))
        return mode == DISK_DIRECTORY ? ENOTDIR : EISDIR;
    size_t slot = 0;
    while (slot < disk->handle_count && disk->handles[slot].node != NO_NODE)
        slot++;
    disk->handle_count = MAX(disk->handle_count, slot + 1);
    disk->handles =
        memory_grow(disk->handles, &disk->handle_capacity, disk->handle_count, sizeof *disk->handles);
    disk->handles[slot] = (struct frail_handle){place.node, DISK_UNLOCK};
    *handle = (int)slot;
    return 0;
}

static void frail_close(struct disk *base, int handle)
{
    REQUIRE(frail_disk_node_of(frail(base), handle));
    frail(base)->handles[handle].node = NO_NODE;
}

static void frail_evict(struct disk *base, int handle)
{
    (void)base;
    (void)handle;
}

static int frail_read(struct disk *base, int handle, uint64_t offset, void *bytes, size_t size, size_t *done)
{
    const struct frail_node *node = frail_disk_node_of(frail(base), handle);
    *done = frail_file_read(&node->file, offset, bytes, size);
    return announce(frail(base), CALL_LOOKS, "read", node->name.text);
}

static const char *name_by_content(const struct frail_node *node, struct slice bytes)
{
    if (!name_parse_spare(node->name.text))
        return node->name.text;
    return bytes.size > 0 && bytes.data[0] ? "spare header" : "spare zeros";
}

static int frail_write(struct disk *base, int handle, uint64_t offset, struct slice bytes, size_t *done)
{
    struct frail_node *node = frail_disk_node_of(frail(base), handle);
    int code = announce_as(frail(base), CALL_WRITES, "write", name_by_content(node, bytes), node->name.text);
    /* A write that fails may have done some of its work. */
    *done = code == 0 ? bytes.size : bytes.size / 2 - bytes.size / 2 % SECTOR_SIZE;
    if (code == RULING_SHORT && *done == 0)
        *done = bytes.size;
    if (*done > 0)
        frail_file_write(&node->file, offset, slice_of(bytes.data, *done));
    return MAX(code, 0);
}

int frail_disk_sync_as(struct frail_disk *disk, int handle, const char *name, bool only_last)
{
    struct frail_node *node = frail_disk_node_of(disk, handle);
    int code = announce_as(disk, CALL_SYNCS, "sync", name, node->name.text);
    if (code == 0)
        (only_last ? frail_file_sync_last : frail_file_sync)(&node->file);
    else if (code > 0)
        frail_file_fail_sync(&node->file, &disk->random);
    return MAX(code, 0);
}

static int announce_directory_sync(struct frail_disk *disk, const char *name)
{
    struct name before = name_from(disk->last_change);
    bool is_data = strcmp(name, FRAIL_DATA) == 0;
    if (is_data &&
        (strstr(before.text, "rename") == before.text || strcmp(before.text, "sync snapshots") == 0))
        return announce_call(disk, CALL_SYNCS, "sync directory after", before.text, name, true);
    return announce_call(disk, CALL_SYNCS, "sync", is_data ? "directory" : name, name, true);
}

static int frail_sync(struct disk *base, int handle)
{
    struct frail_disk *disk = frail(base);
    struct frail_node *node = frail_disk_node_of(disk, handle);
    if (!node->is_directory)
        return frail_disk_sync_as(disk, handle, name_by_content(node, buffer_slice(&node->file.shown)),
                                  false);
    int code = announce_directory_sync(disk, node->name.text);
    if (code == 0)
        frail_directory_sync(&node->directory);
    return MAX(code, 0);
}

static int frail_size(struct disk *base, int handle, uint64_t *size)
{
    const struct frail_node *node = frail_disk_node_of(frail(base), handle);
    *size = node->file.size;
    return announce(frail(base), CALL_LOOKS, "measure", node->name.text);
}

static int frail_allocate(struct disk *base, int handle, uint64_t size)
{
    struct frail_node *node = frail_disk_node_of(frail(base), handle);
    int code = announce(frail(base), CALL_CHANGES, "allocate", node->name.text);
    if (code == 0)
        frail_file_grow(&node->file, size);
    return code;
}

static int frail_release(struct disk *base, int handle, uint64_t offset, uint64_t size)
{
    struct frail_node *node = frail_disk_node_of(frail(base), handle);
    int code = announce(frail(base), CALL_CHANGES, "release", node->name.text);
    if (code == 0)
        frail_file_zero(&node->file, offset, size);
    return code;
}

static int frail_lock(struct disk *base, int handle, enum disk_lock lock)
{
    struct frail_disk *disk = frail(base);
    struct frail_handle *own = &disk->handles[handle];
    int code = lock == DISK_UNLOCK ? 0 : announce(disk, CALL_LOOKS, "take", "a lock");
    for (size_t i = 0; i < disk->handle_count && lock != DISK_UNLOCK && code == 0; i++) {
        const struct frail_handle *other = &disk->handles[i];
        if (other == own || other->node != own->node || other->lock == DISK_UNLOCK)
            continue;
        /* That one waits, and with one thread it would wait for ever. */
        REQUIRE(lock != DISK_LOCK_SHARED || other->lock == DISK_LOCK_SHARED);
        code = lock == DISK_LOCK_EXCLUSIVE ? EWOULDBLOCK : 0;
    }
    if (code == 0)
        own->lock = lock;
    return code;
}

static int frail_make_directory(struct disk *base, const char *path)
{
    struct place place = place_of(frail(base), path);
    return create(frail(base), &place, true);
}

static int frail_space(struct disk *base, const char *path, uint64_t *available)
{
    *available = frail(base)->available;
    return announce(frail(base), CALL_LOOKS, "measure", path);
}

static int frail_list(struct disk *base, const char *path, disk_name_visitor *visit, void *context)
{
    const struct frail_node *node = frail_disk_node_at(frail(base), path);
    int code = node ? announce(frail(base), CALL_LOOKS, "list", path) : ENOENT;
    if (code != 0)
        return code;
    /* The visitor may remove names. */
    struct frail_directory copy = frail_directory_copy(&node->directory);
    for (size_t i = 0; i < copy.shown.count; i++)
        visit(context, copy.shown.entries[i].name.text);
    frail_directory_free(&copy);
    return 0;
}

static bool has_names(const struct frail_disk *disk, int node)
{
    return node != NO_NODE && disk->nodes[node].directory.shown.count > 0;
}

/* From one directory to another it is two changes, so a power cut may leave both names or neither. */
static int frail_rename(struct disk *base, const char *from, const char *to)
{
    struct frail_disk *disk = frail(base);
    struct place old = place_of(disk, from), new = place_of(disk, to);
    if (old.node == NO_NODE || new.parent == NO_NODE)
        return ENOENT;
    int code = has_names(disk, new.node)
                   ? ENOTEMPTY
                   : announce_as(disk, CALL_CHANGES, "rename", old.name.text, new.name.text);
    if (code != 0)
        return code;
    bool moves = old.parent != new.parent;
    if (moves)
        frail_directory_change(&disk->nodes[old.parent].directory, old.name.text, "", old.node);
    frail_directory_change(&disk->nodes[new.parent].directory, moves ? "" : old.name.text, new.name.text,
                           old.node);
    disk->nodes[old.node].name = new.name;
    disk->nodes[old.node].parent = new.parent;
    return 0;
}

static int frail_link(struct disk *base, const char *from, const char *to)
{
    struct frail_disk *disk = frail(base);
    struct place old = place_of(disk, from), new = place_of(disk, to);
    if (old.node == NO_NODE || new.parent == NO_NODE)
        return ENOENT;
    int code =
        new.node != NO_NODE ? EEXIST : announce_as(disk, CALL_CHANGES, "link", old.name.text, new.name.text);
    if (code != 0)
        return code;
    frail_directory_change(&disk->nodes[new.parent].directory, "", new.name.text, old.node);
    disk->nodes[old.node].was_linked = true;
    return 0;
}

static int remove_node(struct frail_disk *disk, const char *path, bool is_directory)
{
    struct place place = place_of(disk, path);
    if (place.node == NO_NODE)
        return ENOENT;
    if (disk->nodes[place.node].is_directory != is_directory)
        return is_directory ? ENOTDIR : EISDIR;
    int code =
        has_names(disk, place.node) ? ENOTEMPTY : announce(disk, CALL_CHANGES, "remove", place.name.text);
    if (code == 0)
        frail_directory_change(&disk->nodes[place.parent].directory, place.name.text, "", place.node);
    return code;
}

static int frail_remove(struct disk *base, const char *path)
{
    return remove_node(frail(base), path, false);
}

int frail_disk_remove_directory(struct frail_disk *disk, const char *path)
{
    return remove_node(disk, path, true);
}

/* Whole disks. */

static struct frail_disk *create_without_nodes(const char *root, uint64_t available, uint64_t seed)
{
    REQUIRE(strstr(root, FRAIL_PREFIX) == root);
    struct frail_disk *disk = memory_allocate(sizeof *disk);
    *disk =
        (struct frail_disk){.available = available, .root = name_from(root), .random = random_seeded(seed)};
    disk->disk = (struct disk){frail_open,  frail_close,  frail_read,           frail_write,
                               frail_sync,  frail_size,   frail_allocate,       frail_release,
                               frail_evict, frail_lock,   frail_make_directory, frail_space,
                               frail_list,  frail_rename, frail_link,           frail_remove};
    return disk;
}

struct frail_disk *frail_disk_create_at(const char *root, uint64_t seed)
{
    struct frail_disk *disk = create_without_nodes(root, GIB, seed);
    add_node(disk, (struct frail_node){name_from("parent"), NO_NODE, .is_directory = true});
    return disk;
}

struct frail_disk *frail_disk_create(uint64_t seed)
{
    return frail_disk_create_at(FRAIL_ROOT, seed);
}

void frail_disk_destroy(struct frail_disk *disk)
{
    for (size_t i = 0; i < disk->node_count; i++) {
        frail_file_free(&disk->nodes[i].file);
        frail_directory_free(&disk->nodes[i].directory);
    }
    memory_free(disk->nodes);
    memory_free(disk->handles);
    memory_free(disk);
}

struct frail_disk *frail_disk_after_kill(const struct frail_disk *disk, uint64_t seed)
{
    struct frail_disk *copy = create_without_nodes(disk->root.text, disk->available, seed);
    for (size_t i = 0; i < disk->node_count; i++) {
        struct frail_node node = disk->nodes[i];
        if (node.is_directory)
            node.directory = frail_directory_copy(&node.directory);
        else
            node.file = frail_file_copy(&node.file);
        add_node(copy, node);
    }
    return copy;
}

struct survival {
    const struct frail_disk *before;
    struct frail_disk *after;
    int *heirs; /* of each node that was linked; ROOT_NODE until it has one */
};

/* Two names of a file that was never linked get a copy each: a rename may have arrived without the one
 * before. */
static int survive(const struct survival *survival, struct frail_entry entry, int parent)
{
    const struct frail_node *node = &survival->before->nodes[entry.node];
    struct frail_disk *after = survival->after;
    if (survival->heirs[entry.node] != ROOT_NODE)
        return survival->heirs[entry.node];
    int heir = add_node(
        after, (struct frail_node){entry.name, parent, node->is_directory, .was_linked = node->was_linked});
    if (node->was_linked)
        survival->heirs[entry.node] = heir;
    if (!node->is_directory) {
        after->nodes[heir].file = frail_file_after_power_cut(&node->file, &after->random);
        return heir;
    }
    struct frail_names names = frail_directory_after_power_cut(&node->directory, &after->random);
    for (size_t i = 0; i < names.count; i++) {
        int child = survive(survival, names.entries[i], heir);
        frail_directory_change(&after->nodes[heir].directory, "", names.entries[i].name.text, child);
    }
    frail_directory_sync(&after->nodes[heir].directory);
    memory_free(names.entries);
    return heir;
}

struct frail_disk *frail_disk_after_power_cut(const struct frail_disk *disk, uint64_t seed)
{
    struct survival survival = {disk, create_without_nodes(disk->root.text, disk->available, seed),
                                memory_zeroed(disk->node_count, sizeof(int))};
    survive(&survival, (struct frail_entry){disk->nodes[ROOT_NODE].name, ROOT_NODE}, NO_NODE);
    memory_free(survival.heirs);
    return survival.after;
}
