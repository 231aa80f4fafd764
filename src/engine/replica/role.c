#include "engine/replica/role.h"

#include "storage/common/control.h"
#include "storage/common/names.h"
#include "storage/io/codec.h"

#define NEW_ROLE ((struct role){.confirmed_lsn = UINT64_MAX})

enum {
    FLAG_REPLICATED = 1,
    FLAG_JOINED = 2,
    VERSION_WITHOUT_GROUP = 1,
    VERSION_WITH_GROUP = 2,
};

static void append_role(struct buffer *note, const struct role *role, const struct timeline_history *history)
{
    append_u32(note, role->group.id ? VERSION_WITH_GROUP : VERSION_WITHOUT_GROUP);
    append_u64(note, role->configured);
    append_u64(note, role->confirmed_lsn);
    buffer_append_byte(note, (role->replicated ? FLAG_REPLICATED : 0) | (role->joined ? FLAG_JOINED : 0));
    endpoint_append(note, &role->primary);
    timeline_history_append(note, history);
    if (!role->group.id)
        return;
    append_u64(note, role->member_id);
    append_u64(note, role->directory_id);
    append_u32(note, role->promise.timeline);
    append_u64(note, role->promise.candidate_id);
    group_append(note, &role->group);
}

/* A group with many long names leaves room for fewer timelines. */
void role_encode(const struct role *role, struct buffer *note)
{
    struct timeline_history history = role->timeline_history;
    for (size_t start = note->size;; timeline_history_forget_oldest(&history)) {
        append_role(note, role, &history);
        if (note->size - start <= CONTROL_NOTE_LIMIT)
            return;
        note->size = start;
    }
}

static bool read_group(struct reader *reader, struct role *role)
{
    role->member_id = read_u64(reader);
    role->directory_id = read_u64(reader);
    role->promise.timeline = read_u32(reader);
    role->promise.candidate_id = read_u64(reader);
    return group_read(reader, &role->group);
}

enum status role_decode(struct slice note, struct role *role, struct error *error)
{
    *role = NEW_ROLE;
    if (note.size == 0)
        return STATUS_OK;
    struct reader reader = reader_of(note);
    uint32_t version = read_u32(&reader);
    enum status status = version_check(version, VERSION_WITH_GROUP, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "the role in the control file");
    role->configured = read_u64(&reader);
    role->confirmed_lsn = read_u64(&reader);
    uint8_t flags = read_u8(&reader);
    role->replicated = flags & FLAG_REPLICATED;
    role->joined = flags & FLAG_JOINED;
    if (!endpoint_read(&reader, &role->primary) || !timeline_history_read(&reader, &role->timeline_history) ||
        (version == VERSION_WITH_GROUP && !read_group(&reader, role)) || !reader_finished(&reader))
        return error_set(error, STATUS_DAMAGED, "the role in the control file is malformed");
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

uint64_t role_setting_digest(const struct endpoint *setting)
{
    return checksum_of(slice_of_text(setting->host), (uint64_t)setting->port);
}

void role_configure(struct role *role, const struct endpoint *setting)
{
    uint64_t digest = role_setting_digest(setting);
    if (setting->host[0] && digest != role->configured)
        role->primary = *setting;
    role->configured = digest;
}
