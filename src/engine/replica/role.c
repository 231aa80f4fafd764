#include "engine/replica/role.h"

#include "storage/common/control.h"
#include "storage/common/names.h"
#include "storage/io/codec.h"

#define NEW_ROLE ((struct role){.confirmed_lsn = UINT64_MAX})

enum {
    FLAG_REPLICATED = 1,
    FLAG_JOINED = 2,
};

void role_encode(const struct role *role, struct buffer *note)
{
    append_u32(note, FORMAT_VERSION);
    append_u64(note, role->configured);
    append_u64(note, role->confirmed_lsn);
    buffer_append_byte(note, (role->replicated ? FLAG_REPLICATED : 0) | (role->joined ? FLAG_JOINED : 0));
    append_u16(note, (uint16_t)role->primary.port);
    append_sized(note, slice_of_text(role->primary.host));
    timeline_history_append(note, &role->timeline_history);
}

enum status role_decode(struct slice note, struct role *role, struct error *error)
{
    *role = NEW_ROLE;
    if (note.size == 0)
        return STATUS_OK;
    struct reader reader = reader_of(note);
    enum status status = version_check(read_u32(&reader), error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "the role in the control file");
    role->configured = read_u64(&reader);
    role->confirmed_lsn = read_u64(&reader);
    uint8_t flags = read_u8(&reader);
    role->replicated = flags & FLAG_REPLICATED;
    role->joined = flags & FLAG_JOINED;
    role->primary.port = read_u16(&reader);
    struct slice host = read_sized(&reader);
    if (host.size >= sizeof role->primary.host || !timeline_history_read(&reader, &role->timeline_history) ||
        !reader_finished(&reader))
        return error_set(error, STATUS_DAMAGED, "the role in the control file is malformed");
    slice_copy(role->primary.host, host);
    return STATUS_OK;
}

void role_peek(struct disk *disk, const char *directory, struct role *role)
{
    struct folder folder = folder_at(disk, directory);
    struct file file;
    struct control control;
    struct error ignored;
    if (file_open(&file, &folder, NAME_CONTROL, DISK_READ, &ignored) != STATUS_OK ||
        control_read(&file, &control, &ignored) != STATUS_OK ||
        role_decode(slice_of(control.note, control.note_size), role, &ignored) != STATUS_OK)
        *role = NEW_ROLE;
    file_close(&file);
}

void role_configure(struct role *role, const struct endpoint *setting)
{
    uint64_t digest = checksum_of(slice_of_text(setting->host), (uint64_t)setting->port);
    if (setting->host[0] && digest != role->configured)
        role->primary = *setting;
    role->configured = digest;
}
