/* A backup's point and runs of its log, behind their checksums, and a time as it is typed. */
#include "base/memory.h"
#include "base/require.h"
#include "storage/backup/backup_point.h"
#include "tests/fuzz/fuzz.h"
#include "tools/common/time_text.h"

static void read_point(struct slice input)
{
    struct backup_point point, again;
    struct error error;
    if (backup_point_decode(input, &point, &error) == STATUS_OK) {
        struct buffer raw = {0};
        backup_point_narrow(&point, point.snapshots.count - 1);
        backup_point_encode(&point, &raw);
        REQUIRE(backup_point_decode(buffer_slice(&raw), &again, &error) == STATUS_OK);
        backup_point_free(&again);
        buffer_free(&raw);
    }
    backup_point_free(&point);
}

static void read_run(struct slice input)
{
    struct unpacker unpacker = {0};
    struct batch batch;
    for (struct reader run = reader_of(input);
         log_run_next(&run, &batch) && unpacker_feed(&unpacker, &batch);)
        for (struct log_record record; unpacker_next(&unpacker, &record);)
            checksum_of(record.bytes, 0);
    unpacker_free(&unpacker);
}

static void read_time(struct slice input)
{
    const int64_t now_us = 1772373900000000;
    char *text = memory_zeroed(input.size + 1, 1);
    struct parsed_time parsed, again;
    struct error error;
    slice_copy(text, input);
    if (time_parse(text, now_us, &parsed, &error) == STATUS_OK && parsed.time_us >= 0 &&
        parsed.time_us <= now_us)
        REQUIRE(time_parse(time_format(parsed.time_us).text, now_us, &again, &error) == STATUS_OK &&
                again.time_us == parsed.time_us);
    memory_free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_point(slice_of(data, size));
    read_run(slice_of(data, size));
    read_time(slice_of(data, size));
    return 0;
}
