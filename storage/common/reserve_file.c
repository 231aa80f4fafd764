#include "storage/common/reserve_file.h"

#include "storage/common/names.h"

void reserve_file_lend(const struct folder *folder)
{
    uint64_t available;
    struct error ignored;
    if (folder_space(folder, &available, &ignored) == STATUS_OK && available < RESERVE_FILE_SIZE)
        folder_remove(folder, NAME_RESERVE_FILE);
}

void reserve_file_keep(const struct folder *folder)
{
    struct file file;
    struct error ignored;
    enum status status = file_open(&file, folder, NAME_RESERVE_FILE, DISK_WRITE, &ignored);
    if (status == STATUS_NOT_FOUND)
        status = file_open(&file, folder, NAME_RESERVE_FILE, DISK_CREATE, &ignored);
    /* Part of it is better than none. */
    for (uint64_t size = RESERVE_FILE_SIZE; status == STATUS_OK && size >= DISK_BLOCK_SIZE; size -= size / 4)
        if (file_allocate(&file, size, &ignored) != STATUS_NO_SPACE)
            break;
    file_close(&file);
}
