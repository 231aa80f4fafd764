#include "storage/backup/pack_writer_internal.h"

enum status pack_writer_add(struct pack_writer *writer, const struct blob *blob, struct packed_blob *packed,
                            struct error *error)
{
    enum status status = STATUS_OK;
    if (!writer->file.disk) {
        struct name name = name_of_pack(writer->number);
        /* The catalog has not given this number out, so such a file is left from a run that was cut short. */
        folder_remove(&writer->backup->folder, name.text);
        status = file_open(&writer->file, &writer->backup->folder, name.text, DISK_CREATE, error);
    }
    *packed =
        (struct packed_blob){blob->key.id, blob->checksum, writer->number, writer->size, blob->whole.size};
    writer->size += blob->whole.size;
    return status == STATUS_OK ? file_write(&writer->file, packed->offset, blob->whole, error) : status;
}

enum status pack_writer_finish(struct pack_writer *writer, enum status status, struct error *error)
{
    const struct folder *folder = &writer->backup->folder;
    if (!writer->file.disk)
        return status;
    if (status == STATUS_OK)
        status = file_sync(&writer->file, error);
    if (status == STATUS_OK)
        status = folder_sync(folder, error);
    file_close(&writer->file);
    if (status != STATUS_OK)
        pack_writer_withdraw(writer);
    return status;
}

void pack_writer_withdraw(const struct pack_writer *writer)
{
    if (writer->size > 0)
        folder_remove(&writer->backup->folder, name_of_pack(writer->number).text);
}
