#include "storage/recovery/rewind_finish.h"

#include "base/log.h"
#include "base/memory.h"
#include "storage/common/set_aside.h"
#include "storage/log/log_files.h"
#include "storage/log/tail_file.h"

#define CLEARING_STEP (256 * KIB)

static enum status read_control(const struct folder *folder, struct control *control, struct error *error)
{
    struct file file;
    enum status status = file_open(&file, folder, NAME_CONTROL, DISK_READ, error);
    if (status == STATUS_OK)
        status = control_read(&file, control, error);
    file_close(&file);
    return status;
}

static enum status discard(const struct folder *folder, const char *name, struct error *error)
{
    return folder_remove(folder, name)
               ? STATUS_OK
               : error_set(error, STATUS_IO, "cannot remove %s/%s", folder->path, name);
}

/* The log. */

static enum status read_prepared_header(const struct folder *folder, struct segment_header *header,
                                        struct error *error)
{
    struct file file;
    enum status status = file_open(&file, folder, NAME_REWOUND_SEGMENT, DISK_READ, error);
    if (status == STATUS_OK)
        status = segment_read_header(&file, header, error);
    file_close(&file);
    return status;
}

static bool is_counted(const struct segment_header *prepared, const struct control *control)
{
    return prepared->identity.file_set == control->identity.file_set && prepared->rewinds == control->rewinds;
}

bool rewind_is_unfinished(const struct folder *folder, const struct control *control)
{
    struct segment_header prepared;
    struct error ignored;
    return control->rewinds > 0 && read_prepared_header(folder, &prepared, &ignored) == STATUS_OK &&
           is_counted(&prepared, control);
}

static enum status remove_segments_after(const struct folder *folder, const struct segment_header *last,
                                         struct error *error)
{
    struct log_files segments = {0}, spares = {0};
    uint64_t file_set = last->identity.file_set;
    enum status status = log_files_find(folder, file_set, &segments, &spares, error);
    for (size_t i = segments.count;
         status == STATUS_OK && i-- > 0 && segments.items[i].number > last->number;)
        status = discard(folder, name_of_segment(file_set, segments.items[i].number).text, error);
    log_files_free(&segments);
    log_files_free(&spares);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}

/* The next header says that these batches are not log. Only salvage, having lost that header, could take them
 * for it, so a failure here stops nothing. */
static void clear_behind_cut(const struct folder *folder, const struct segment_header *next)
{
    struct error ignored;
    struct file file;
    uint64_t size = 0;
    uint8_t *bytes = memory_allocate(CLEARING_STEP), *zeros = memory_zeroed(1, CLEARING_STEP);
    enum status status = file_open(
        &file, folder, name_of_segment(next->identity.file_set, next->number - 1).text, DISK_WRITE, &ignored);
    if (status == STATUS_OK)
        status = file_size(&file, &size, &ignored);
    for (uint64_t offset = next->previous_end; offset < size && status == STATUS_OK;
         offset += CLEARING_STEP) {
        size_t step = MIN(CLEARING_STEP, size - offset);
        status = file_read(&file, offset, bytes, step, &ignored);
        if (status == STATUS_OK && memcmp(bytes, zeros, step) != 0)
            status = file_write(&file, offset, slice_of(zeros, step), &ignored);
    }
    if (status == STATUS_OK)
        status = file_sync(&file, &ignored);
    if (status != STATUS_OK)
        log_warning("the records that were set aside also stay behind the end of a segment: %s",
                    ignored.text);
    file_close(&file);
    memory_free(bytes);
    memory_free(zeros);
}

enum status rewind_finish_log(const struct folder *folder, struct error *error)
{
    struct segment_header prepared;
    struct control control;
    enum status status = read_prepared_header(folder, &prepared, error);
    if (status == STATUS_OK)
        status = read_control(folder, &control, error);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    if (!is_counted(&prepared, &control))
        return discard(folder, NAME_REWOUND_SEGMENT, error);
    /* Either slot must be able to stand in for the other. */
    status = control_replace(folder, &control, error);
    if (status == STATUS_OK)
        status = remove_segments_after(folder, &prepared, error);
    if (status != STATUS_OK)
        return status;
    clear_behind_cut(folder, &prepared);
    status = folder_rename(folder, NAME_REWOUND_SEGMENT,
                           name_of_segment(control.identity.file_set, prepared.number).text, error);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}

/* The tail. */

/* The newest directory if an earlier try has put the tail there, and otherwise the next. */
static enum status choose_aside(const struct folder *folder, const struct tail_header *tail, uint64_t *number,
                                struct error *error)
{
    struct set_aside found;
    struct tail_header newest;
    struct error ignored;
    enum status status = set_aside_list(folder, &found, error);
    bool is_there = found.count > 0 &&
                    tail_read_header(folder, name_in_aside(found.newest_number, NAME_TAIL).text, &newest,
                                     &ignored) == STATUS_OK &&
                    newest.salt == tail->salt;
    *number = found.newest_number + !is_there;
    return status;
}

enum status rewind_finish_tail(const struct folder *folder, struct name *aside, struct error *error)
{
    *aside = (struct name){0};
    struct tail_header tail;
    struct control control;
    enum status status = tail_read_header(folder, NAME_NEW_TAIL, &tail, error);
    if (status == STATUS_DAMAGED)
        return discard(folder, NAME_NEW_TAIL, error);
    if (status == STATUS_OK)
        status = read_control(folder, &control, error);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    /* One that has waited until a full copy came is set aside too. */
    if (tail.identity.file_set == control.identity.file_set && tail.rewinds > control.rewinds)
        return discard(folder, NAME_NEW_TAIL, error);
    uint64_t number;
    status = choose_aside(folder, &tail, &number, error);
    if (status == STATUS_OK)
        status = set_aside_link(folder, NAME_NEW_TAIL, number, NAME_TAIL, error);
    if (status != STATUS_OK)
        return status;
    *aside = name_of_aside(number);
    return discard(folder, NAME_NEW_TAIL, error);
}
