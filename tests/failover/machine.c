#include "tests/failover/machine.h"

#include "base/memory.h"
#include "server/replication/replica/primary_link.h"
#include "server/replication/stream/handshake.h"
#include "server/store_opener.h"
#include "storage/store.h"
#include "tests/failover/audit.h"
#include "tests/simulation/steady_clock.h"
#include "tests/support/test.h"

#include <stdio.h>

#define TICK_NS (100 * NS_PER_MS)
#define LONGEST_STEP_NS (20 * NS_PER_MS)

static struct world *the_world;
static struct machine *in_turn;

#define CHECK(call) ((call) == STATUS_OK ? (void)0 : FAIL("machine %zu: %s", machine->index, error.text))

struct endpoint machine_address(const struct machine *machine)
{
    return (struct endpoint){"host", (int64_t)(FIRST_PORT + machine->index)};
}

static bool is_alive(const struct machine *machine)
{
    return machine->server && !frail_machine_is_down(&machine->frail);
}

struct replication *machine_reach(struct machine *machine)
{
    if (!is_alive(machine) || machine->is_frozen || machine->is_stopping || !machine->server->engine)
        return NULL;
    machine->server->now_ns = machine->world->network.now_ns;
    machine->world->network.has_news[machine->index] = true;
    return machine->server->replication;
}

/* Nothing that it says counts from the moment that its power has gone, which may be within a call. */
static bool is_mute(size_t index)
{
    const struct machine *machine = &the_world->machines[index];
    return frail_machine_is_down(&machine->frail) && !machine->was_killed;
}

static void write_line(const char *format, va_list values)
{
    if (!the_world->is_logged)
        return;
    fprintf(stderr, "%7.3f %zu  ", (double)the_world->network.now_ns / NS_PER_SECOND,
            FIRST_PORT + in_turn->index);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
PRINTF_LIKE(1) void __wrap_log_notice(const char *format, ...);
PRINTF_LIKE(1) void __wrap_log_warning(const char *format, ...) __attribute__((alias("__wrap_log_notice")));
void __wrap_background_task_start(struct background_task *task, const struct notifier *notifier,
                                  background_task_body *body, void *context);
bool __wrap_background_task_collect(struct background_task *task);
enum status __wrap_handshake_run(void *context, struct error *error);
bool __wrap_poller_add(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag);
bool __wrap_poller_change(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag);

int __wrap_madvise(void *start, size_t size, int advice);

/* Filling each new store's memory ahead, and giving it back, would take most of a history's time. */
int __wrap_madvise(void *start, size_t size, int advice)
{
    (void)start, (void)size, (void)advice;
    return 0;
}

void __wrap_log_notice(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    write_line(format, values);
    va_end(values);
}

void __wrap_background_task_start(struct background_task *task, const struct notifier *notifier,
                                  background_task_body *body, void *context)
{
    *task = (struct background_task){.out = true, .body = body, .context = context, .notifier = notifier};
    task->status = body(context, &task->error);
    the_world->network.has_news[in_turn->index] = true;
}

/* A task has done its work at once, and is slow only to say so. */
bool __wrap_background_task_collect(struct background_task *task)
{
    if (!task->out)
        return false;
    task->out = world_below(the_world, 4) == 0;
    the_world->network.has_news[in_turn->index] |= task->out;
    return !task->out;
}

enum status __wrap_handshake_run(void *context, struct error *error)
{
    struct handshake *handshake = context;
    struct network *network = &the_world->network;
    struct machine *target = &the_world->machines[handshake->target.port - FIRST_PORT];
    size_t from = in_turn->index, to = target->index;
    struct replication *replication = machine_reach(target);
    if (!replication || !is_alive(in_turn) || network->is_cut[from][to] || network->is_cut[to][from])
        return error_set(error, STATUS_IO, "it does not answer");
    struct introduction introduction = handshake->introduction;
    memcpy(introduction.source, machine_address(in_turn).host, sizeof introduction.source);
    bool is_peer = handshake->form == INTRODUCE_PEER;
    const char *refusal = replication_admit(replication, &introduction, is_peer);
    if (refusal)
        return error_set(error, STATUS_INVALID, "it answered: %s", refusal);
    struct transport ends[2];
    network_connect(network, from, to, strlen("+OK\r\n"), ends);
    handshake->transport = ends[0];
    replication_accept(replication, ends[1], &introduction, is_peer);
    return STATUS_OK;
}

bool __wrap_poller_add(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag)
{
    (void)poller, (void)fd, (void)events, (void)tag;
    return true;
}

bool __wrap_poller_change(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag)
{
    return __wrap_poller_add(poller, fd, events, tag);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void load(struct machine *machine)
{
    struct server *server = machine->server;
    struct engine_options options = frail_machine_options(&machine->frail, &machine->world->clock);
    options.settings = server->settings.engine;

    struct error error;
    CHECK(
        store_replace_and_open(&options, machine->old_engine, machine->replacement, &server->engine, &error));
    audit_opened_store(machine);
    if (machine->dies_loading)
        frail_machine_kill(&machine->frail);
    machine->old_engine = NULL;
    CHECK(replication_take_engine(server->replication, &error));
    replication_apply_settings(server->replication);
    machine->world->network.has_news[machine->index] = true;
}

void machine_start(struct machine *machine)
{
    if (machine->server)
        return;
    in_turn = machine;
    struct server *server = machine->server = memory_zeroed(1, sizeof *server);
    server->settings = machine->settings;
    server->now_ns = machine->world->network.now_ns;
    server->memory.end = INT64_MAX / 2;
    struct replication_options options = {&machine->frail.disk->disk,
                                          random_next(&machine->world->random) | 1, machine->directory_id};
    server->replication = replication_create(server, options);
    machine->is_frozen = machine->is_stopping = machine->was_killed = machine->dies_loading = false;
    machine->stored_role = server->replication->role;
    load(machine);
}

static void end_process(struct machine *machine)
{
    struct server *server = machine->server;
    in_turn = machine;
    replication_destroy(server->replication);
    engine_destroy(server->engine ? server->engine : machine->old_engine);
    memory_free(server);
    machine->server = NULL;
    machine->old_engine = NULL;
    machine->held_count = 0;
    frail_machine_restart(&machine->frail);
}

/* The kernel outlives the process, and closes its connections. */
void machine_kill(struct machine *machine)
{
    if (!machine->server)
        return;
    machine->was_killed = is_alive(machine);
    frail_machine_kill(&machine->frail);
    end_process(machine);
}

static void open_disk(struct machine *machine)
{
    char name[] = {(char)('a' + machine->index), '\0'};
    frail_machine_open(&machine->frail, name, random_next(&machine->world->random));
}

/* The directory is the same one, emptied. */
void machine_replace_disk(struct machine *machine)
{
    if (machine->server)
        return;
    frail_machine_close(&machine->frail);
    open_disk(machine);
}

void machine_end_command(struct machine *machine)
{
    struct replication *replication = machine->server->replication;
    in_turn = machine;
    if (replication->role_is_due)
        replication_change_role(replication);
    engine_set_paused(machine->server->engine, replication->pauses_writes);
}

static int64_t wall_ms(const struct world *world)
{
    return world->clock.wall_us(&world->clock) / US_PER_MS;
}

static void hold(struct machine *machine, struct sighting sighting)
{
    machine->held =
        memory_grow(machine->held, &machine->held_capacity, machine->held_count + 1, sizeof sighting);
    machine->held[machine->held_count++] = sighting;
}

static void serve_clients(struct machine *machine)
{
    /* For records of expiry, and for records that take several batches and segments. */
    static const char *const extras[] = {"SET brief 1 PX 50", "SET brief 1 PX 300", "SADD bulk <names 300>",
                                         "DEL bulk", "SET long <bytes 20000>"};
    struct world *world = machine->world;
    const struct replication *replication = machine->server->replication;
    struct engine *engine = machine->server->engine;
    struct sighting sighting;
    if (!replication->pauses_writes && !replication_write_refusal(replication) && world_below(world, 2)) {
        size_t extra = world_below(world, 8 * COUNT_OF(extras));
        const struct timeline_history *history = &replication->role.timeline_history;
        ledger_write(&world->ledger, world->commands, engine, history->timelines[history->count - 1].id,
                     wall_ms(world), extra < COUNT_OF(extras) ? extras[extra] : NULL, &sighting);
        hold(machine, sighting);
    }
    if (!replication_read_refusal(replication) && world_below(world, 2) &&
        ledger_read(world->commands, engine, wall_ms(world), &sighting))
        hold(machine, sighting);
}

static void send_replies(struct machine *machine)
{
    uint64_t lsn = engine_durable_lsn(machine->server->engine);
    size_t kept = 0;
    for (size_t i = 0; i < machine->held_count; i++) {
        if (machine->held[i].lsn > lsn)
            machine->held[kept++] = machine->held[i];
        else if (is_alive(machine))
            ledger_note(&machine->world->ledger, machine->held[i]);
    }
    machine->held_count = kept;
}

/* A server's threads take their turns in any order, so each is left out now and then. */
static void work(struct machine *machine)
{
    struct world *world = machine->world;
    struct engine *engine = machine->server->engine;
    if (world_below(world, 200) == 0)
        engine_request_snapshot(engine);
    engine_flush_log(engine);
    bool has_more = false;
    for (enum store_thread thread = STORE_THREAD_LOG; thread <= STORE_THREAD_UPKEEP; thread++)
        has_more |= world_below(world, 4) != 0 && store_step(engine_store(engine), thread);
    int64_t sleep_ms;
    struct error error;
    CHECK(engine_work(engine, 0, &sleep_ms, &error));
    if (has_more || engine_is_busy(engine) ||
        store_durable_lsn(engine_store(engine)) < store_last_lsn(engine_store(engine)))
        machine->turn_at_ns = 0;
}

/* Clients whose replies are still held are disconnected. */
static void give_up_engine(struct machine *machine)
{
    struct server *server = machine->server;
    send_replies(machine);
    machine->held_count = 0;
    machine->old_engine = server->engine;
    machine->replacement = server->replication->replacement;
    server->replication->replacement = (struct replacement){0};
    server->engine = NULL;
    machine->world->in_transition = machine;
    machine->loaded_at_ns = server->now_ns + machine->load_ns;
    ++*(server->replication->primary_link->copy ? &machine->world->full_copies : &machine->world->rewinds);
}

static void stop(struct machine *machine)
{
    struct error error;
    replication_stop(machine->server->replication);
    CHECK(engine_stop(machine->server->engine, true, &error));
    send_replies(machine);
    machine_kill(machine);
}

static void take_turn(struct machine *machine)
{
    struct world *world = machine->world;
    struct server *server = machine->server;
    struct replication *replication = server->replication;
    server->now_ns = world->network.now_ns;
    bool is_idle = !world->network.has_news[machine->index];
    replication->stirred |= !is_idle;
    world->network.has_news[machine->index] = false;
    machine->turn_at_ns =
        server->now_ns + (server->engine || server->now_ns < machine->loaded_at_ns ? TICK_NS : 0);
    if (!server->engine && server->now_ns >= machine->loaded_at_ns && world_below(world, 4) == 0)
        load(machine);
    if (machine->is_stopping && server->engine && replication_may_stop(replication)) {
        stop(machine);
        return;
    }
    bool has_served = replication->serves;
    uint32_t version = replication->role.group.version;
    struct error error;
    /* As in a turn of the standby thread. */
    server->syncing = server->engine && world_below(world, 8) == 0;
    CHECK(replication_receive(replication, &error));
    world->promotions += replication->serves && !has_served;
    if (replication->serves && (!has_served || replication->role.group.version != version))
        world->in_transition = machine;
    if (replication->replacement.put_in_force) {
        give_up_engine(machine);
    } else if (server->engine) {
        machine_end_command(machine);
        if (world->has_clients && !machine->is_stopping)
            serve_clients(machine);
        work(machine);
    }
    if (server->engine)
        audit_stored_role(machine);
    replication_send(replication);
    if (server->engine)
        send_replies(machine);
    audit_rest(machine, is_idle);
    if (replication_is_busy(replication) ||
        (world->has_clients && replication->serves && world_below(world, 8)))
        machine->turn_at_ns = 0;
}

void world_step(struct world *world)
{
    int64_t duration_ns = 1 + (int64_t)world_below(world, LONGEST_STEP_NS);
    network_advance(&world->network, duration_ns);
    size_t first = world_below(world, world->count);
    for (size_t i = 0; i < world->count; i++) {
        struct machine *machine = in_turn = &world->machines[(first + i) % world->count];
        bool is_due = world->network.has_news[machine->index] || world->network.now_ns >= machine->turn_at_ns;
        steady_clock_set(world->network.now_ns);
        if (is_alive(machine) && !machine->is_frozen && is_due && world_below(world, 8) != 0)
            take_turn(machine);
        if (machine->server && !is_alive(machine))
            machine_kill(machine);
    }
    audit_promotions(world);
}

static int64_t read_clock(const struct clock *clock)
{
    return US_PER_SECOND + CONTAINER_OF(clock, const struct world, clock)->network.now_ns / NS_PER_US;
}

void world_open(struct world *world, size_t count, const struct command_table *commands, uint64_t seed)
{
    *world = (struct world){random_seeded(seed), .clock = {read_clock}, .commands = commands,
                            .is_logged = test_setting("VENN_HISTORY", 0), .count = count};
    the_world = world;
    in_turn = world->machines;
    steady_clock_set(0);
    network_open(&world->network, random_next(&world->random), is_mute);
    for (size_t i = 0; i < count; i++) {
        struct machine *machine = &world->machines[i];
        *machine = (struct machine){world, i, .directory_id = (int64_t)i + 1};
        open_disk(machine);
        settings_set_defaults(&machine->settings);
        machine->settings.port = machine_address(machine).port;
        snprintf(machine->settings.dir, sizeof machine->settings.dir, "%s", machine->frail.directory.text);
    }
}

void world_close(struct world *world)
{
    for (struct machine *machine = world->machines; machine < world->machines + world->count; machine++) {
        machine_kill(machine);
        frail_machine_close(&machine->frail);
        memory_free(machine->held);
    }
    network_close(&world->network);
    ledger_free(&world->ledger);
    the_world = NULL;
}
