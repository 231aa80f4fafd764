/* Batches of the log, behind their checksums: each is sealed again before it is parsed. */
#include "base/require.h"
#include "storage/log/batch.h"
#include "tests/fuzz/fuzz.h"

enum {
    SALT = 1
};

static void unpack(struct unpacker *unpacker, struct batch batch, struct buffer *envelope)
{
    envelope->size = 0;
    buffer_extend(envelope, BATCH_HEADER_SIZE);
    buffer_append(envelope, batch.stored);
    batch_seal(&batch, SALT, envelope->data);
    if (!batch_parse(buffer_slice(envelope), SALT, batch.place, &batch) || !unpacker_feed(unpacker, &batch))
        return;
    uint64_t lsn = batch.first_lsn;
    for (struct log_record record; unpacker_next(unpacker, &record); lsn++) {
        REQUIRE(record.lsn == lsn);
        checksum_of(record.bytes, 0);
    }
    REQUIRE(lsn == batch_next_lsn(&batch));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(slice_of(data, size));
    struct unpacker unpacker = {0};
    struct buffer envelope = {0};
    while (!input.failed && input.rest.size > 0) {
        struct batch batch = {0};
        batch.flags = read_u8(&input);
        batch.record_count = read_u8(&input);
        batch.first_lsn = read_u8(&input);
        batch.raw_size = (uint32_t)read_varint(&input);
        batch.stored = read_sized(&input);
        unpack(&unpacker, batch, &envelope);
    }
    unpacker_free(&unpacker);
    buffer_free(&envelope);
    return 0;
}
