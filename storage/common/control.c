#include "storage/common/control.h"

#include "storage/common/names.h"
#include "storage/io/codec.h"

#define SLOT_MAGIC "VENNCTRL"
#define HINT_MAGIC "VENNHINT"

enum {
    SLOT_SIZE = DISK_BLOCK_SIZE,
    SLOT_COUNT = 2,
    HINT_OFFSET = SLOT_COUNT * SLOT_SIZE,
    HINT_SIZE = 64,
    FILE_SIZE = HINT_OFFSET + DISK_BLOCK_SIZE,
};

bool store_id_equal(struct store_id a, struct store_id b)
{
    return memcmp(a.bytes, b.bytes, STORE_ID_SIZE) == 0;
}

struct store_id store_id_read(struct reader *reader)
{
    struct store_id id = {0};
    slice_copy(id.bytes, read_bytes(reader, STORE_ID_SIZE));
    return id;
}

void store_id_append(struct buffer *buffer, const struct store_id *id)
{
    buffer_append(buffer, slice_of(id->bytes, STORE_ID_SIZE));
}

struct identity identity_read(struct reader *reader)
{
    struct identity identity = {.id = store_id_read(reader)};
    identity.file_set = read_u64(reader);
    identity.timeline = read_u64(reader);
    return identity;
}

void identity_append(struct buffer *buffer, const struct identity *identity)
{
    store_id_append(buffer, &identity->id);
    append_u64(buffer, identity->file_set);
    append_u64(buffer, identity->timeline);
}

static void encode_slot(const struct control *control, struct buffer *slot)
{
    seal_begin(slot, SLOT_MAGIC, control->features);
    identity_append(slot, &control->identity);
    append_u64(slot, control->sequence);
    append_u64(slot, control->snapshot);
    append_u64(slot, control->durable_lsn);
    append_i64(slot, control->created_us);
    append_sized(slot, slice_of(control->root, control->root_size));
    append_sized(slot, slice_of(control->note, control->note_size));
    append_u64(slot, control->rewinds);
    seal_end(slot, SLOT_SIZE);
}

static enum status decode_slot(const uint8_t *slot, struct control *control, struct error *error)
{
    struct reader fields;
    enum status status = seal_open(slice_of(slot, SLOT_SIZE), SLOT_MAGIC, &fields, &control->features, error);
    if (status != STATUS_OK)
        return status;
    control->identity = identity_read(&fields);
    control->sequence = read_u64(&fields);
    control->snapshot = read_u64(&fields);
    control->durable_lsn = read_u64(&fields);
    control->created_us = (int64_t)read_u64(&fields);
    struct slice root = read_sized(&fields);
    struct slice note = read_sized(&fields);
    control->rewinds = read_u64(&fields);
    if (fields.failed || root.size > STORE_FIRST_ROOT_LIMIT || note.size > CONTROL_NOTE_LIMIT)
        return error_set(error, STATUS_DAMAGED, "the slot is malformed");
    slice_copy(control->root, root);
    control->root_size = root.size;
    slice_copy(control->note, note);
    control->note_size = note.size;
    return STATUS_OK;
}

enum status control_create(const struct folder *folder, const struct control *control, struct error *error)
{
    struct buffer slot = {0};
    encode_slot(control, &slot);
    uint8_t bytes[FILE_SIZE] = {0};
    for (size_t i = 0; i < SLOT_COUNT; i++)
        slice_copy(bytes + i * SLOT_SIZE, buffer_slice(&slot));
    buffer_free(&slot);
    return folder_publish(folder, NAME_NEW_CONTROL, NAME_CONTROL, slice_of(bytes, sizeof bytes), error);
}

/* A power cut may garble the hint, so a bad one says nothing. */
static uint64_t hinted_lsn(const uint8_t *hint, const struct control *control)
{
    const struct identity *identity = &control->identity;
    struct reader fields;
    struct error ignored;
    if (seal_open(slice_of(hint, HINT_SIZE), HINT_MAGIC, &fields, NULL, &ignored) != STATUS_OK ||
        !store_id_equal(store_id_read(&fields), identity->id) || read_u64(&fields) != identity->file_set)
        return 0;
    uint64_t lsn = read_u64(&fields);
    return read_u64(&fields) == control->rewinds ? lsn : 0;
}

enum status control_read(const struct file *file, struct control *control, struct error *error)
{
    uint8_t bytes[FILE_SIZE];
    enum status status = file_read(file, 0, bytes, sizeof bytes, error);
    if (status != STATUS_OK)
        return status;
    bool found = false;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        struct control slot = {0};
        status = decode_slot(bytes + i * SLOT_SIZE, &slot, error);
        if (status == STATUS_TOO_NEW)
            return file_blame(file, i * SLOT_SIZE, status, error);
        if (status == STATUS_OK && (!found || slot.sequence > control->sequence)) {
            *control = slot;
            found = true;
        }
    }
    if (!found)
        return file_damaged(file, 0, error, "neither slot is valid");
    uint64_t hinted = hinted_lsn(bytes + HINT_OFFSET, control);
    control->durable_lsn = MAX(control->durable_lsn, hinted);
    return STATUS_OK;
}

static enum status write_next_slot(const struct file *file, struct control *control, struct error *error)
{
    struct buffer slot = {0};
    control->sequence++;
    encode_slot(control, &slot);
    enum status status =
        file_write(file, control->sequence % SLOT_COUNT * SLOT_SIZE, buffer_slice(&slot), error);
    buffer_free(&slot);
    return status == STATUS_OK ? file_sync(file, error) : status;
}

/* The slot that was read may never have been synced, and must be before the other is overwritten. */
static enum status settle_slots(const struct file *file, struct error *error)
{
    return file_settle(file, 0, HINT_OFFSET, error);
}

enum status control_replace(const struct folder *folder, struct control *control, struct error *error)
{
    struct file file;
    enum status status = file_open(&file, folder, NAME_CONTROL, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = settle_slots(&file, error);
    if (status == STATUS_OK)
        status = write_next_slot(&file, control, error);
    file_close(&file);
    return status;
}

enum status control_writer_open(struct control_writer *writer, const struct folder *folder,
                                const struct control *state, struct error *error)
{
    *writer = (struct control_writer){.identity = state->identity,
                                      .note_mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .state = *state};
    enum status status = file_open(&writer->file, folder, NAME_CONTROL, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = file_allocate(&writer->file, FILE_SIZE, error);
    /* A file that is whole has its space already, though some full file systems refuse to say so. */
    if (status == STATUS_NO_SPACE && writer->file.disk)
        status = STATUS_OK;
    if (status == STATUS_OK)
        status = settle_slots(&writer->file, error);
    /* The slots may be far behind the hint, so the first advance must write one. */
    writer->state.durable_lsn = 0;
    return status == STATUS_OK ? control_hint(writer, state->durable_lsn, error) : status;
}

void control_writer_close(struct control_writer *writer)
{
    file_close(&writer->file);
    buffer_free(&writer->hint);
    buffer_free(&writer->next_note);
}

void control_set_note(struct control_writer *writer, struct slice note, uint64_t timeline)
{
    pthread_mutex_lock(&writer->note_mutex);
    writer->next_note.size = 0;
    buffer_append(&writer->next_note, note);
    writer->next_timeline = timeline;
    writer->note_changed = true;
    pthread_mutex_unlock(&writer->note_mutex);
}

/* Returns whether there was a new one. */
static bool take_note(struct control_writer *writer)
{
    pthread_mutex_lock(&writer->note_mutex);
    bool changed = atomic_exchange(&writer->note_changed, false);
    if (changed) {
        slice_copy(writer->state.note, buffer_slice(&writer->next_note));
        writer->state.note_size = writer->next_note.size;
        writer->state.identity.timeline = writer->next_timeline;
    }
    pthread_mutex_unlock(&writer->note_mutex);
    return changed;
}

static enum status report_failure(const struct control_writer *writer, struct error *error)
{
    return error_set(error, STATUS_IO, "an earlier write of %s failed", writer->file.path);
}

/* Called with the mutex. */
static enum status write_own_slot(struct control_writer *writer, struct error *error)
{
    if (writer->failed)
        return report_failure(writer, error);
    enum status status = write_next_slot(&writer->file, &writer->state, error);
    writer->failed = status != STATUS_OK;
    return status;
}

enum status control_advance(struct control_writer *writer, uint64_t durable_lsn, uint64_t snapshot,
                            struct error *error)
{
    enum status status = STATUS_OK;
    pthread_mutex_lock(&writer->mutex);
    struct control *state = &writer->state;
    if (writer->failed) {
        status = report_failure(writer, error);
    } else if (take_note(writer) || durable_lsn > state->durable_lsn || snapshot > state->snapshot) {
        state->durable_lsn = MAX(state->durable_lsn, durable_lsn);
        state->snapshot = MAX(state->snapshot, snapshot);
        status = write_own_slot(writer, error);
    }
    pthread_mutex_unlock(&writer->mutex);
    return status;
}

enum status control_add_features(struct control_writer *writer, uint64_t features, struct error *error)
{
    enum status status = STATUS_OK;
    pthread_mutex_lock(&writer->mutex);
    writer->state.features |= features;
    for (size_t i = 0; i < SLOT_COUNT && status == STATUS_OK; i++)
        status = write_own_slot(writer, error);
    pthread_mutex_unlock(&writer->mutex);
    return status;
}

uint64_t control_durable_lsn(struct control_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    uint64_t lsn = writer->state.durable_lsn;
    pthread_mutex_unlock(&writer->mutex);
    return lsn;
}

enum status control_hint(struct control_writer *writer, uint64_t durable_lsn, struct error *error)
{
    struct buffer *hint = &writer->hint;
    hint->size = 0;
    seal_begin(hint, HINT_MAGIC, 0);
    store_id_append(hint, &writer->identity.id);
    append_u64(hint, writer->identity.file_set);
    append_u64(hint, durable_lsn);
    append_u64(hint, writer->state.rewinds);
    seal_end(hint, HINT_SIZE);
    return file_write(&writer->file, HINT_OFFSET, buffer_slice(hint), error);
}
