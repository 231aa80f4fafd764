#include "tests/race/racer.h"

#include "base/clock.h"
#include "base/require.h"
#include "tests/race/wire.h"
#include "tests/server/storm.h"

#include <sys/socket.h>

enum {
    ONE_IN_OTHER_DATABASE = 8,
    SLOW_READ_MS = 20,
    SLOW_BUFFER_SIZE = 32 * KIB,
};

static void begin_step(const struct racer *racer, struct step *step)
{
    step->may_be_early = clock_wall_ms(&system_clock) < racer->heat->deadline_ms + CLOCK_MARGIN_MS;
    step->sent_ns = clock_steady_ns();
    step->may_be_late = true;
}

static bool finish_step(struct racer *racer, struct step *step, struct remote *client)
{
    enum step_outcome outcome = step_receive(step, client, &racer->refusal);
    if (outcome == STEP_ANSWERED) {
        step->is_answered = true;
        step->ended_ns = clock_steady_ns();
        step->may_be_late = clock_wall_ms(&system_clock) > racer->heat->deadline_ms - CLOCK_MARGIN_MS;
    } else if (outcome == STEP_REFUSED) {
        buffer_printf(&racer->refusal, " to ");
        step_describe(step, step->sent_ns, &racer->refusal);
    }
    /* Around the deadline a replica has two clocks: its own, and its primary's in the records. */
    bool has_two_clocks = step->is_on_replica && step->may_be_early && step->may_be_late;
    if (outcome == STEP_ANSWERED ? !has_two_clocks : outcome == STEP_LOST && step_writes(step))
        history_add(&racer->history, step);
    return outcome == STEP_ANSWERED || outcome == STEP_ABORTED;
}

bool racer_run_step(struct racer *racer, struct step step, struct remote *client)
{
    step_queue(&step, racer->heat->deadline_ms, client);
    begin_step(racer, &step);
    return finish_step(racer, &step, client);
}

static struct step draw_step(struct racer *racer)
{
    struct step step = {.database = random_below(&racer->random, ONE_IN_OTHER_DATABASE) == 0,
                        .is_on_replica = racer->role->is_on_replica};
    racer->role->draw(&racer->random, &step);
    return step;
}

/* A replica may lag. So a step there begins by asking the primary to wait until it shows all earlier writes.
 */
static bool read_on_replica(struct racer *racer, struct remote *primary, struct remote *replica)
{
    struct step step = draw_step(racer);
    begin_step(racer, &step);
    const struct response *shown = remote_call_line(primary, "WAIT 1 200");
    if (!shown || shown->integer != 1)
        return shown;
    step_queue(&step, racer->heat->deadline_ms, replica);
    return finish_step(racer, &step, replica);
}

static bool read_slowly(struct racer *racer, struct remote *client)
{
    struct step step = draw_step(racer);
    step_queue(&step, racer->heat->deadline_ms, client);
    begin_step(racer, &step);
    remote_flush(client);
    sleep_ms((int64_t)random_below(&racer->random, SLOW_READ_MS));
    return finish_step(racer, &step, client);
}

static bool hang_up(struct racer *racer, struct remote **client)
{
    struct step step = draw_step(racer);
    step_queue(&step, racer->heat->deadline_ms, *client);
    begin_step(racer, &step);
    remote_flush(*client);
    sleep_ms((int64_t)random_below(&racer->random, 3));
    remote_close(*client);
    if (step_writes(&step))
        history_add(&racer->history, &step);
    return (*client = remote_connect(racer->heat->primary_port));
}

static bool fire_volley(struct racer *racer, struct remote *client)
{
    struct buffer text = {0};
    size_t replies;
    storm_queue(&racer->random, client, &text, &replies);
    buffer_free(&text);
    while (replies > 0 && remote_receive(client))
        replies--;
    return replies == 0;
}

static void *run(void *argument)
{
    struct racer *racer = argument;
    const struct role *role = racer->role;
    struct remote *primary = remote_connect(racer->heat->primary_port),
                  *replica = role->is_on_replica ? remote_connect(racer->heat->replica_port) : NULL;
    bool goes_on = primary && (replica || !role->is_on_replica);
    if (goes_on && role->reads_slowly)
        setsockopt(primary->socket, SOL_SOCKET, SO_RCVBUF, &(int){SLOW_BUFFER_SIZE}, sizeof(int));
    uint64_t hang_up_at = role->hangs_up ? random_below(&racer->random, role->steps) : UINT64_MAX;
    for (unsigned i = 0; i < role->steps && goes_on; i++) {
        /* From a stream of its own, so that timing changes none of the steps. */
        struct random pause = random_seeded(random_next(&racer->random));
        if (role->pauses)
            sleep_ms((int64_t)random_below(&pause, 1 + (uint64_t)racer->heat->length_ms / role->steps));
        if (i == hang_up_at)
            goes_on = hang_up(racer, &primary);
        else if (!role->draw)
            goes_on = fire_volley(racer, primary);
        else if (replica)
            goes_on = read_on_replica(racer, primary, replica);
        else if (role->reads_slowly)
            goes_on = read_slowly(racer, primary);
        else
            goes_on = racer_run_step(racer, draw_step(racer), primary);
    }
    racer->lost_its_server = !goes_on;
    racer->ended_ns = clock_steady_ns();
    remote_close(primary);
    remote_close(replica);
    return NULL;
}

void racer_start(struct racer *racer)
{
    REQUIRE(pthread_create(&racer->thread, NULL, run, racer) == 0);
}

void racer_join(struct racer *racer)
{
    REQUIRE(pthread_join(racer->thread, NULL) == 0);
}
