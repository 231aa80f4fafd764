/* A snapshot in format 1, behind its checksums. The input is its chunks one after another, with every page
 * live. Whatever is converted or salvaged must be sound. */
#include "base/bytes.h"
#include "base/require.h"
#include "engine/format1/format1.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

enum {
    HASH_KEY_SIZE = 16,
    TABLE_COUNT = 48,
};

static struct format1_reader *create_reader(void)
{
    struct buffer root = {0};
    struct format1_reader *reader;
    struct error error;
    append_u32(&root, 1);
    memset(buffer_extend(&root, HASH_KEY_SIZE), 0, HASH_KEY_SIZE);
    append_u32(&root, UINT32_MAX);
    for (uint32_t owner = 1; owner <= TABLE_COUNT; owner++)
        append_u32(&root, owner);
    REQUIRE(format1_create(buffer_slice(&root), &reader, &error) == STATUS_OK);
    buffer_free(&root);
    return reader;
}

static void ignore_harm(void *context, struct slice key, enum format1_harm harm)
{
    (void)context, (void)key, (void)harm;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct format1_reader *reader = create_reader();
    for (struct reader input = reader_of(slice_of(data, size)); !input.failed && input.rest.size > 0;) {
        uint64_t live_mask;
        struct slice chunk = exercise_take_chunk(&input, &live_mask);
        if (!format1_add_chunk(reader, live_mask, chunk))
            break;
    }
    struct engine *engine = exercise_create_engine();
    struct transaction *transaction = transaction_create(engine);
    struct format1_observer observer = {.harmed = size % 2 ? ignore_harm : NULL};
    struct error error;
    REQUIRE(format1_convert(reader, transaction, observer, &error) == STATUS_OK || !observer.harmed);
    if (engine_check(engine, &error) != STATUS_OK)
        require_failed(error.text, __FILE__, __LINE__);
    transaction_destroy(transaction);
    engine_destroy(engine);
    format1_destroy(reader);
    return 0;
}
