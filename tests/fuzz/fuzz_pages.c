/* The pages of a snapshot, behind their checksums: loaded, adopted, and then used. The input is the chunks of
 * a snapshot one after another, with every page live. */
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct engine *engine = exercise_create_engine();
    if (exercise_load_pages(engine, slice_of(data, size)) == STATUS_OK)
        exercise(engine, size);
    engine_destroy(engine);
    return 0;
}
