/* The pages of a snapshot, behind their checksums: loaded, adopted, and then used. The input is the chunks of
 * a snapshot one after another, with every page live. */
#include "base/bytes.h"
#include "engine/keyspace/root.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

enum {
    ID_LIMIT = 512
};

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
        struct slice chunk = exercise_take_chunk(&input, &use.live_mask);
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
