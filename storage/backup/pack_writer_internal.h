/* Writes one pack of a backup: blobs, end to end. */
#pragma once

#include "storage/backup/backup.h"

/* It starts with the first two fields set and the rest zeros. The file is made for the first blob. */
struct pack_writer {
    const struct backup *backup;
    uint64_t number;
    struct file file;
    uint64_t size;
};

MUST_USE enum status pack_writer_add(struct pack_writer *writer, const struct blob *blob,
                                     struct packed_blob *packed, struct error *error);
/* Closes it. The pack is then durable if `status` was STATUS_OK and so is the result, and gone otherwise. */
MUST_USE enum status pack_writer_finish(struct pack_writer *writer, enum status status, struct error *error);
/* Removes a finished pack that nothing has come to refer to. */
void pack_writer_withdraw(const struct pack_writer *writer);
