#include "tests/engine/follower.h"

#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"
#include "server/replication/stream/protocol.h"

static void finish_applying(struct follower *follower)
{
    assert_int_equal(engine_set_following(follower->bench.engine, true, &(struct error){0}), STATUS_OK);
}

void follower_open(struct follower *follower, struct workbench *primary)
{
    *follower = (struct follower){.primary = primary};
    workbench_open(&follower->bench);
    finish_applying(follower);
    follower_reconnect(follower);
}

void follower_reconnect(struct follower *follower)
{
    struct log_tail *tail = engine_log_tail(follower->primary->engine);
    log_tail_keep(tail, true);
    follower->cursor = log_tail_end(tail);
}

struct transfer {
    struct follower *follower;
    struct unpacker unpacker;
};

static void apply_run(void *context, struct log_run run)
{
    struct transfer *transfer = context;
    struct follower *follower = transfer->follower;
    struct engine *engine = follower->bench.engine;
    struct log_record record;
    struct error error;
    while (stream_next_record(&transfer->unpacker, &run, engine_received_lsn(engine), &record, &error) ==
           STATUS_OK) {
        assert_int_equal(engine_receive(engine, record.bytes, record.time_us, &error), STATUS_OK);
        finish_applying(follower);
        if (follower->applied)
            follower->applied(follower);
    }
}

void follower_catch_up(struct follower *follower)
{
    struct engine *primary = follower->primary->engine;
    workbench_commit(follower->primary);
    workbench_commit(&follower->bench);
    assert_int_equal(engine_sync(primary, &(struct error){0}), STATUS_OK);
    struct transfer transfer = {.follower = follower};
    while (log_tail_read(engine_log_tail(primary), &follower->cursor, apply_run, &transfer) == STATUS_OK)
        continue;
    unpacker_free(&transfer.unpacker);
    assert_int_equal(engine_last_lsn(follower->bench.engine), engine_last_lsn(primary));
}
