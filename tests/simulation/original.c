#include "tests/simulation/original.h"

#include "engine/persistence/loading.h"
#include "tests/support/test.h"

#include <inttypes.h>

enum {
    STEPS = 12,
};

void original_open(struct original *original, struct random *random)
{
    struct error error;
    original->commands = command_table_create(NULL, 0);
    frail_machine_open(&original->machine, ORIGINAL_MACHINE, random_next(random));
    life_begin(&original->life, NULL, original->machine.disk, original->commands, random_next(random));
    if (life_recover(&original->life, &error) != STATUS_OK)
        FAIL("%s", error.text);
}

void original_close(struct original *original)
{
    life_end(&original->life);
    frail_machine_close(&original->machine);
    command_table_destroy(original->commands);
}

struct state work_and_settle(struct life *life, bool with_snapshot)
{
    struct error error;
    uint64_t lsn = engine_last_lsn(life->engine);
    enum status status = STATUS_OK;
    for (unsigned step = 0; status == STATUS_OK && (step < STEPS || engine_last_lsn(life->engine) == lsn);
         step++)
        status = life_step(life, &error);
    if (status != STATUS_OK || life_settle(life, with_snapshot, &error) != STATUS_OK)
        FAIL("%s", error.text);
    return life->states[life->state_count - 1];
}

enum status expect_state(struct engine *engine, struct state state, struct error *error)
{
    if (in_process_digest(engine, state.now_ms) != state.digest)
        return error_set(error, STATUS_INVALID, "the data is not what it was at LSN %" PRIu64, state.lsn);
    return engine_check(engine, error);
}
