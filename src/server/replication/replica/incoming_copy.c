#include "server/replication/replica/incoming_copy.h"

#include "base/memory.h"
#include "engine/persistence/loading.h"

#define GATHERED_LIMIT (4 * MIB)
/* Each background task ends with a sync, so it waits for this much unless no more will come. */
#define WORTH_A_TASK MIB

struct copy *copy_create(struct replication *replication, struct identity identity)
{
    struct copy *copy = memory_zeroed(1, sizeof *copy);
    copy->wakeup = &replication->wakeup;
    copy->seed = replication_new_id(replication);
    full_copy_begin(&copy->writer, replication->disk, replication->directory, identity,
                    replication_new_id(replication));
    return copy;
}

void copy_destroy(struct copy *copy)
{
    background_task_await(&copy->task);
    full_copy_close(&copy->writer);
    buffer_free(&copy->gathered);
    buffer_free(&copy->in_hand);
    buffer_free(&copy->note);
    memory_free(copy);
}

bool copy_has_room(const struct copy *copy)
{
    return !copy->ended && copy->gathered.size < GATHERED_LIMIT;
}

void copy_add(struct copy *copy, struct slice blob)
{
    append_sized(&copy->gathered, blob);
    copy->received_bytes += blob.size;
}

static enum status write_blobs(void *context, struct error *error)
{
    struct copy *copy = context;
    struct full_copy_writer *writer = &copy->writer;
    enum status status = STATUS_OK;
    for (struct reader blobs = reader_of(buffer_slice(&copy->in_hand));
         blobs.rest.size && status == STATUS_OK;)
        status = full_copy_take(writer, read_sized(&blobs), error);
    buffer_reset(&copy->in_hand, 4 * GATHERED_LIMIT);
    if (status == STATUS_OK && writer->has_manifest)
        status = engine_check_root(writer->snapshot.root, error);
    if (status == STATUS_OK)
        status = copy->finishing ? full_copy_finish(writer, error) : full_copy_rest(writer, error);
    /* A transaction ends on the thread that began it. */
    if (status != STATUS_OK)
        full_copy_close(writer);
    return status;
}

enum status copy_work(struct copy *copy, struct error *error)
{
    if (background_task_collect(&copy->task)) {
        if (copy->task.status != STATUS_OK)
            return error_set(error, copy->task.status == STATUS_NO_SPACE ? STATUS_NO_SPACE : STATUS_IO,
                             "its copy cannot be stored: %s", copy->task.error.text);
        copy->whole = copy->finishing;
    }
    if (copy->task.out || copy->whole || (!copy->ended && copy->gathered.size < WORTH_A_TASK))
        return STATUS_OK;
    struct buffer empty = copy->in_hand;
    copy->in_hand = copy->gathered;
    copy->gathered = empty;
    copy->finishing = copy->ended;
    background_task_start(&copy->task, copy->wakeup, write_blobs, copy);
    return STATUS_OK;
}

static enum status remove_files(void *context, struct error *error)
{
    (void)error;
    struct full_copy_writer *writer = &((struct copy *)context)->writer;
    full_copy_close(writer);
    full_copy_tidy(writer->builder.folder.disk, writer->builder.folder.path,
                   writer->builder.identity.file_set - 1);
    return STATUS_OK;
}

bool copy_abandon(struct copy *copy)
{
    background_task_collect(&copy->task);
    if (copy->task.out)
        return false;
    if (copy->task.body == remove_files)
        return true;
    background_task_start(&copy->task, copy->wakeup, remove_files, copy);
    return false;
}

static void put_in_force(void *context)
{
    struct copy *copy = context;
    struct slice note = buffer_slice(&copy->note);
    struct buffer root = {0};
    if (copy->is_empty)
        engine_encode_empty_root(copy->seed, &root);
    copy->task.status =
        copy->is_empty
            ? full_copy_put_empty_in_force(&copy->writer, buffer_slice(&root), note, &copy->task.error)
            : full_copy_put_in_force(&copy->writer, note, copy->set_aside, &copy->task.error);
    buffer_free(&root);
}

struct replacement copy_replacement(struct copy *copy)
{
    return (struct replacement){.put_in_force = put_in_force, .context = copy};
}
