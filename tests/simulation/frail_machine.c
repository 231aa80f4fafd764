#include "tests/simulation/frail_machine.h"

#include "base/require.h"

#include <stdio.h>

enum {
    SEGMENT_SIZE = 4 * DISK_BLOCK_SIZE,
};

static int count_call(struct disk_watcher *watcher, struct disk_call call)
{
    struct frail_machine *machine = CONTAINER_OF(watcher, struct frail_machine, watcher);
    if (call.kind != CALL_LOOKS && --machine->calls_left == 0)
        frail_machine_cut_power(machine, 0);
    return RULING_GO_ON;
}

void frail_machine_open(struct frail_machine *machine, const char *name, uint64_t seed)
{
    struct name root;
    *machine = (struct frail_machine){.random = random_seeded(seed), .watcher = {count_call}};
    snprintf(root.text, sizeof root.text, FRAIL_PREFIX "%s", name);
    snprintf(machine->directory.text, sizeof root.text, FRAIL_PREFIX "%s/" FRAIL_DATA, name);
    machine->disk = frail_disk_create_at(root.text, random_next(&machine->random));
    lmdb_calls_enter(&machine->calls, machine->disk);
}

static void drop_disk(struct frail_machine *machine)
{
    for (size_t i = 0; i < machine->disk->handle_count; i++)
        REQUIRE(machine->disk->handles[i].node == NO_NODE);
    lmdb_calls_leave(&machine->calls);
    frail_disk_destroy(machine->disk);
}

void frail_machine_close(struct frail_machine *machine)
{
    drop_disk(machine);
    if (machine->remains)
        frail_disk_destroy(machine->remains);
}

struct engine_options frail_options(struct frail_disk *disk, const char *directory, const struct clock *clock,
                                    struct random *random)
{
    return (struct engine_options){.directory = directory,
                                   .settings = engine_default_settings(),
                                   .clock = clock,
                                   .disk = &disk->disk,
                                   .seed = random_next(random) | 1,
                                   .without_threads = true,
                                   .segment_size = SEGMENT_SIZE};
}

struct engine_options frail_machine_options(struct frail_machine *machine, const struct clock *clock)
{
    return frail_options(machine->disk, machine->directory.text, clock, &machine->random);
}

static void cut_power_after(struct frail_machine *machine, uint64_t calls)
{
    machine->calls_left = calls;
    machine->disk->watcher = calls > 0 ? &machine->watcher : NULL;
}

void frail_machine_cut_power(struct frail_machine *machine, uint64_t calls)
{
    if (machine->remains)
        return;
    cut_power_after(machine, calls);
    if (calls == 0)
        machine->remains = frail_disk_after_power_cut(machine->disk, random_next(&machine->random));
}

void frail_machine_kill(struct frail_machine *machine)
{
    cut_power_after(machine, 0);
    if (!machine->remains)
        machine->remains = frail_disk_after_kill(machine->disk, random_next(&machine->random));
}

bool frail_machine_is_down(const struct frail_machine *machine)
{
    return machine->remains != NULL;
}

void frail_machine_restart(struct frail_machine *machine)
{
    REQUIRE(machine->remains);
    drop_disk(machine);
    machine->disk = machine->remains;
    machine->remains = NULL;
    lmdb_calls_enter(&machine->calls, machine->disk);
}
