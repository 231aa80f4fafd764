/* The pages of a snapshot, behind their checksums: loaded, adopted, and then used. The input is the chunks of
 * a snapshot one after another, with every page live. */
#include "base/bytes.h"
#include "engine/keyspace/root.h"
#include "heap/heap_snapshot.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

enum {
    ID_LIMIT = 512
};

static struct slice take_chunk(struct reader *input, uint64_t *live_mask)
{
    struct slice chunk = input->rest;
    *live_mask = 0;
    for (unsigned page = 0; page < CHUNK_PAGES && !input->failed && input->rest.size > 0; page++) {
        read_u32(input);
        uint32_t size = read_u32(input);
        read_u8(input);
        read_bytes(input, size);
        *live_mask |= UINT64_C(1) << page;
    }
    return input->failed ? chunk : slice_of(chunk.data, chunk.size - input->rest.size);
}

static enum status load(struct engine *engine, struct reader input)
{
    struct store_consumer consumer = engine_consumer(engine);
    struct root root = root_of(engine);
    struct buffer root_bytes = {0};
    struct error error;
    root.id_limit = ID_LIMIT;
    root_encode(&root, &root_bytes);
    enum status status =
        consumer.begin(engine, &(struct snapshot){.root = buffer_slice(&root_bytes)}, 1, &error);
    buffer_free(&root_bytes);
    for (size_t index = 0; status == STATUS_OK && input.rest.size > 0; index++) {
        struct chunk_use use = {.id = index + 1};
        struct slice chunk = take_chunk(&input, &use.live_mask);
        status = consumer.chunk(engine, 0, index, use, chunk, &error);
    }
    return status == STATUS_OK ? consumer.loaded(engine, &error) : status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct engine *engine = exercise_create_engine();
    if (load(engine, reader_of(slice_of(data, size))) == STATUS_OK)
        exercise(engine, size);
    engine_destroy(engine);
    return 0;
}
