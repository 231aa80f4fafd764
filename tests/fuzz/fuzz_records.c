/* The changes in log records, behind their checksums, replayed on an empty engine. */
#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/record.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

/* A few valid bytes may ask for a string of 512 MB, and the next few for copies of it. */
#define GROWTH_LIMIT (4 * MIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct engine *engine = exercise_create_engine();
    size_t memory_limit = memory_used() + GROWTH_LIMIT;
    struct reader input = reader_of(slice_of(data, size));
    struct error error;
    bool going = true;
    for (uint64_t lsn = 1; going && input.rest.size > 0; lsn++) {
        struct slice record = input.rest;
        struct change change;
        if (change_next(&input, &change))
            record.size -= input.rest.size;
        going = engine_replay(engine, lsn, record, &error) == STATUS_OK && memory_used() < memory_limit;
    }
    if (going) {
        REQUIRE(engine_check(engine, &error) == STATUS_OK);
        exercise(engine, size);
    }
    engine_destroy(engine);
    return 0;
}
