#include "tests/simulation/frail_file.h"

#include "base/memory.h"

/* Of space that was allocated and never written. It is all of a small segment, and keeps a cut cheap. */
#define JUNK_LIMIT (32 * KIB)

static void grow(struct buffer *content, uint64_t size)
{
    size_t extra = size - MIN(size, content->size);
    memset(buffer_extend(content, extra), 0, extra);
}

static void put(struct buffer *content, uint64_t offset, struct slice bytes)
{
    grow(content, offset + bytes.size);
    slice_copy(content->data + offset, bytes);
}

static struct buffer copy_of(struct slice bytes)
{
    struct buffer copy = {0};
    buffer_append(&copy, bytes);
    return copy;
}

static void add_unsynced(struct frail_file *file, uint64_t offset, struct slice bytes)
{
    file->unsynced = memory_grow(file->unsynced, &file->unsynced_capacity, file->unsynced_count + 1,
                                 sizeof *file->unsynced);
    file->unsynced[file->unsynced_count++] = (struct unsynced_write){offset, copy_of(bytes)};
}

static void forget_unsynced(struct frail_file *file)
{
    while (file->unsynced_count > 0)
        buffer_free(&file->unsynced[--file->unsynced_count].bytes);
}

void frail_file_free(struct frail_file *file)
{
    forget_unsynced(file);
    memory_free(file->unsynced);
    buffer_free(&file->shown);
    buffer_free(&file->durable);
}

size_t frail_file_read(const struct frail_file *file, uint64_t offset, void *bytes, size_t size)
{
    size = MIN(size, file->size - MIN(offset, file->size));
    size_t held = MIN(size, file->shown.size - MIN(offset, file->shown.size));
    if (held > 0)
        memcpy(bytes, file->shown.data + offset, held);
    if (size > held)
        memset((uint8_t *)bytes + held, 0, size - held);
    return size;
}

void frail_file_write(struct frail_file *file, uint64_t offset, struct slice bytes)
{
    frail_file_grow(file, offset + bytes.size);
    put(&file->shown, offset, bytes);
    uint64_t start = offset - offset % SECTOR_SIZE;
    uint64_t end = MIN(howmany(offset + bytes.size, SECTOR_SIZE) * SECTOR_SIZE, file->size);
    grow(&file->shown, end);
    add_unsynced(file, start, slice_of(file->shown.data + start, end - start));
}

void frail_file_grow(struct frail_file *file, uint64_t size)
{
    file->size = MAX(file->size, size);
}

void frail_file_zero(struct frail_file *file, uint64_t offset, uint64_t size)
{
    struct buffer zeros = {0};
    grow(&zeros, MIN(size, file->size - MIN(offset, file->size)));
    if (zeros.size > 0)
        frail_file_write(file, offset, buffer_slice(&zeros));
    buffer_free(&zeros);
}

void frail_file_sync(struct frail_file *file)
{
    file->durable_size = file->size;
    for (size_t i = 0; i < file->unsynced_count; i++)
        put(&file->durable, file->unsynced[i].offset, buffer_slice(&file->unsynced[i].bytes));
    forget_unsynced(file);
}

void frail_file_sync_last(struct frail_file *file)
{
    /* It stays in the list, so that no earlier write of the same sector can undo it. */
    const struct unsynced_write *last = &file->unsynced[file->unsynced_count - 1];
    put(&file->durable, last->offset, buffer_slice(&last->bytes));
    for (size_t i = 0; i + 1 < file->unsynced_count; i++) {
        struct unsynced_write *earlier = &file->unsynced[i];
        if (earlier->offset <= last->offset && last->offset < earlier->offset + earlier->bytes.size)
            put(&earlier->bytes, last->offset - earlier->offset, buffer_slice(&last->bytes));
    }
}

enum fate {
    FATE_DROPPED,
    FATE_KEPT,
    FATE_CUT_SHORT,
    FATE_SCATTERED,
    FATE_LIMIT,
};

static void land_partly(const struct unsynced_write *write, enum fate fate, struct random *random,
                        struct buffer *medium)
{
    size_t end = fate == FATE_CUT_SHORT ? random_below(random, write->bytes.size + 1) : write->bytes.size;
    for (size_t at = 0; at < end && fate != FATE_DROPPED; at += SECTOR_SIZE)
        if (fate != FATE_SCATTERED || random_below(random, 2))
            put(medium, write->offset + at,
                slice_of(write->bytes.data + at, MIN(SECTOR_SIZE, write->bytes.size - at)));
}

static void land_some(const struct frail_file *file, struct random *random, struct buffer *medium)
{
    /* Many writes seldom share a fate by chance, and that is a case of its own. */
    uint64_t shared = random_below(random, 2 * FATE_LIMIT);
    for (size_t i = 0; i < file->unsynced_count; i++)
        land_partly(&file->unsynced[i],
                    (enum fate)(shared < FATE_LIMIT ? shared : random_below(random, FATE_LIMIT)), random,
                    medium);
}

void frail_file_fail_sync(struct frail_file *file, struct random *random)
{
    land_some(file, random, &file->durable);
    forget_unsynced(file);
}

struct frail_file frail_file_copy(const struct frail_file *file)
{
    struct frail_file copy = {.shown = copy_of(buffer_slice(&file->shown)),
                              .durable = copy_of(buffer_slice(&file->durable)),
                              .size = file->size,
                              .durable_size = file->durable_size};
    for (size_t i = 0; i < file->unsynced_count; i++)
        add_unsynced(&copy, file->unsynced[i].offset, buffer_slice(&file->unsynced[i].bytes));
    return copy;
}

struct frail_file frail_file_after_power_cut(const struct frail_file *file, struct random *random)
{
    struct buffer medium = copy_of(buffer_slice(&file->durable));
    uint64_t size = MAX(file->durable_size, medium.size);
    uint64_t ending = file->size > size ? random_below(random, 3) : 0;
    if (ending == 2) {
        size_t junk = MIN(file->size, MAX(file->shown.size, size) + JUNK_LIMIT) - size;
        grow(&medium, size);
        random_fill(random, buffer_extend(&medium, junk), junk);
    }
    land_some(file, random, &medium);
    size = ending > 0 ? file->size : MAX(size, medium.size);
    return (struct frail_file){
        .shown = copy_of(buffer_slice(&medium)), .durable = medium, .size = size, .durable_size = size};
}
