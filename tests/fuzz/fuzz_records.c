/* The changes in log records, behind their checksums, replayed on an empty engine. */
#include "base/require.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct engine *engine = exercise_create_engine();
    struct error error;
    if (exercise_replay(engine, slice_of(data, size))) {
        REQUIRE(engine_check(engine, &error) == STATUS_OK);
        exercise(engine, size);
    }
    engine_destroy(engine);
    return 0;
}
