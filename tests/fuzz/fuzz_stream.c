/* The replication stream, as it arrives and again behind its checksums: frames, greetings, roles and the
 * records inside. */
#include "base/require.h"
#include "engine/replica/role.h"
#include "server/replication/stream/protocol.h"
#include "tests/fuzz/fuzz.h"

enum {
    AT_KIND = 4,
    AT_CHECKSUM = 8,
    CHECKED_SIZE = 4096,
    RUN_HEADER_SIZE = 24,
};

struct replica {
    struct unpacker unpacker;
    struct log_identity log_identity;
};

static void take_greeting(struct replica *replica, const struct stream_frame *frame)
{
    struct greeting greeting;
    struct error error;
    if (frame_read_greeting(frame, &greeting, &error) != STATUS_OK)
        return;
    if (greeting.group.id)
        group_promote(&greeting.group, 1, greeting.member_id);
    struct log_identity primary = greeting.log;
    uint64_t shared_lsn;
    enum log_relation log_relation = timeline_history_compare(&replica->log_identity, &primary, &shared_lsn);
    REQUIRE(shared_lsn <= MIN(replica->log_identity.last_lsn, primary.last_lsn));
    REQUIRE(log_relation != LOG_BEHIND || shared_lsn == replica->log_identity.last_lsn);
    replica->log_identity = primary;
    timeline_history_begin(&replica->log_identity.timeline_history, 0, primary.last_lsn, true);
}

static void parse(struct slice input, bool from_primary)
{
    struct replica replica = {0};
    struct stream_frame frame;
    struct error error;
    while (frame_take(&input, from_primary, &frame, &error) == STATUS_OK) {
        if (frame.kind == FRAME_GREETING)
            take_greeting(&replica, &frame);
        struct log_record record;
        while (frame.kind == FRAME_LOG &&
               stream_next_record(&replica.unpacker, &frame.run, replica.log_identity.last_lsn, &record,
                                  &error) == STATUS_OK) {
            checksum_of(record.bytes, 0);
            replica.log_identity.last_lsn++;
        }
    }
    unpacker_free(&replica.unpacker);
}

static void reseal_batches(uint8_t *body, size_t size)
{
    uint64_t salt = load_u64(body), offset = load_u64(body + 2 * sizeof salt);
    for (size_t at = RUN_HEADER_SIZE; size - at >= BATCH_HEADER_SIZE;) {
        store_u32(body + at + BATCH_TAG_OFFSET, batch_tag(salt));
        size_t length = batch_measure(body + at, salt);
        if (length == 0 || length > size - at)
            return;
        struct slice covered = slice_of(body + at + BATCH_TAG_OFFSET, length - BATCH_TAG_OFFSET);
        store_u64(body + at, checksum_of(covered, salt + offset + at - RUN_HEADER_SIZE));
        at += length;
    }
}

static void reseal(struct buffer *stream)
{
    for (size_t at = 0; stream->size - at >= FRAME_HEADER_SIZE;) {
        uint8_t *header = stream->data + at, *body = header + FRAME_HEADER_SIZE;
        size_t size = MIN(load_u32(header), stream->size - at - FRAME_HEADER_SIZE);
        store_u32(header, (uint32_t)size);
        if (load_u32(header + AT_KIND) == FRAME_LOG && size >= RUN_HEADER_SIZE)
            reseal_batches(body, size);
        store_u64(header + AT_CHECKSUM,
                  checksum_of(slice_of(body, MIN(size, CHECKED_SIZE)), load_u64(header)));
        at += FRAME_HEADER_SIZE + size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer stream = {0};
    buffer_append(&stream, slice_of(data, size));
    parse(slice_of(data, size), true);
    reseal(&stream);
    parse(buffer_slice(&stream), true);
    parse(buffer_slice(&stream), false);
    buffer_free(&stream);
    struct role role;
    struct error error;
    if (role_decode(slice_of(data, size), &role, &error) == STATUS_OK)
        REQUIRE(strlen(role.primary.host) < sizeof role.primary.host);
    return 0;
}
