#include "storage/log/log_files.h"

#include "base/memory.h"
#include "storage/common/names.h"

#include <stdlib.h>

/* Small, so that a write of the log never queues long behind one. */
#define ZEROING_STEP (128 * KIB)

void log_files_add(struct log_files *files, struct log_file file)
{
    files->items = memory_grow(files->items, &files->capacity, files->count + 1, sizeof file);
    files->items[files->count++] = file;
}

struct log_file log_files_take(struct log_files *files, size_t index)
{
    struct log_file file = files->items[index];
    files->count--;
    memmove(files->items + index, files->items + index + 1, (files->count - index) * sizeof file);
    return file;
}

uint64_t log_files_size(const struct log_files *files)
{
    uint64_t size = 0;
    for (size_t i = 0; i < files->count; i++)
        size += files->items[i].size;
    return size;
}

void log_files_free(struct log_files *files)
{
    memory_free(files->items);
    *files = (struct log_files){0};
}

struct finding {
    uint64_t file_set;
    struct log_files *segments;
    struct log_files *spares;
};

static void note_name(void *context, const char *name)
{
    const struct finding *finding = context;
    uint64_t segment = name_parse_segment(name, finding->file_set);
    uint64_t spare = name_parse_spare(name);
    if (segment)
        log_files_add(finding->segments, (struct log_file){.number = segment});
    if (spare)
        log_files_add(finding->spares, (struct log_file){.number = spare});
}

static int by_number(const void *left, const void *right)
{
    const struct log_file *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static void sort_files(struct log_files *files)
{
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, by_number);
}

enum status log_files_find(const struct folder *folder, uint64_t file_set, struct log_files *segments,
                           struct log_files *spares, struct error *error)
{
    struct finding finding = {file_set, segments, spares};
    enum status status = folder_list(folder, note_name, &finding, error);
    sort_files(segments);
    sort_files(spares);
    return status;
}

uint64_t log_files_first_unbroken(const struct log_files *segments)
{
    if (segments->count == 0)
        return 0;
    size_t first = segments->count - 1;
    while (first > 0 && segments->items[first - 1].number + 1 == segments->items[first].number)
        first--;
    return segments->items[first].number;
}

static enum status write_zeros(const struct folder *folder, const char *name, uint64_t size,
                               const atomic_bool *stop, struct error *error)
{
    struct file file;
    uint8_t *zeros = memset(memory_aligned(DISK_BLOCK_SIZE, ZEROING_STEP), 0, ZEROING_STEP);
    enum status status = file_open(&file, folder, name, DISK_DIRECT, error);
    for (uint64_t offset = 0; offset < size && status == STATUS_OK; offset += ZEROING_STEP) {
        if (stop && atomic_load(stop))
            status = error_set(error, STATUS_BUSY, "the store is closing");
        else
            status = file_write(&file, offset, slice_of(zeros, MIN(ZEROING_STEP, size - offset)), error);
    }
    /* This only spares the log the wait: the header's sync is the one that counts. */
    if (status == STATUS_OK && stop)
        status = file_sync(&file, error);
    file_close(&file);
    memory_free(zeros);
    return status;
}

enum status log_files_make_spare(const struct folder *folder, struct log_file spare, const atomic_bool *stop,
                                 struct error *error)
{
    struct name name = name_of_spare(spare.number);
    struct file file;
    enum status status = file_open(&file, folder, name.text, DISK_CREATE, error);
    if (status != STATUS_OK)
        return status;
    status = file_allocate(&file, spare.size, error);
    file_close(&file);
    if (status == STATUS_OK && spare.zeroed)
        status = write_zeros(folder, name.text, spare.size, stop, error);
    if (status != STATUS_OK)
        folder_remove(folder, name.text);
    return status;
}
