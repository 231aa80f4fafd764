/* Jobs, views, locks, snapshots and a replica, interleaved by a seed.
 *
 * Actors send seeded commands, blocks and scripts to a primary, and reads to its replica. Any may be a job,
 * and the seed decides where each job pauses. Every reply must be the one that a plain engine gives, which
 * runs the same work one piece at a time. What the disks hold, at any moment, must be what the log gives when
 * it is replayed straight. */
#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/persistence/loading.h"
#include "engine/replica/replication.h"
#include "storage/recovery/source.h"
#include "storage/store.h"
#include "tests/support/actor.h"
#include "tests/support/in_process.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    ACTORS = 12, /* on each server */
    STEPS = 2500,
    MOST_ITEMS = 400,
    TICK_MS = 1000,
    MOST_REQUESTS = 4,
    AIMED_WORDS = 5,
    SHOWN_SIZE = 200,
    SHOWN_WORDS = 6,
};

struct player {
    struct actor actor;
    struct buffer expected;
    bool is_expected; /* the model has run it */
    bool is_compared;
};

struct node {
    const char *directory;
    struct engine *engine;
    struct engine *model;
    struct engine *replayed; /* the log, as far as it was last compared */
    uint64_t snapshots_compared;
    struct player players[ACTORS];
};

struct world {
    struct clock clock;
    int64_t now_ms;
    struct workload workload;
    struct command_table *commands;
    struct engine_options options;
    struct node primary, replica;
    struct buffer *records; /* the primary's, by LSN from 1 */
    size_t record_count, record_capacity;
};

/* So that a run is known to have met what it is for. */
static struct {
    uint64_t jobs, waits, placed, placed_deadlines, overtaken, early_cuts, compared;
} met;
static struct world *current;

/* The linker sends the engine's calls here. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
uint64_t __real_store_append(struct store *store, struct slice record);
uint64_t __wrap_store_append(struct store *store, struct slice record);
uint64_t __wrap_store_append_buffer(struct store *store, struct buffer *record);

uint64_t __wrap_store_append(struct store *store, struct slice record)
{
    struct world *world = current;
    if (store == engine_store(world->primary.engine)) {
        world->records = memory_grow(world->records, &world->record_capacity, world->record_count + 1,
                                     sizeof *world->records);
        world->records[world->record_count] = (struct buffer){0};
        buffer_append(&world->records[world->record_count++], record);
    }
    return __real_store_append(store, record);
}

uint64_t __wrap_store_append_buffer(struct store *store, struct buffer *record)
{
    uint64_t lsn = __wrap_store_append(store, buffer_slice(record));
    record->size = 0;
    return lsn;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int64_t read_clock(const struct clock *clock)
{
    return CONTAINER_OF(clock, const struct world, clock)->now_ms * 1000;
}

static uint64_t below(struct world *world, uint64_t bound)
{
    return random_below(&world->workload.random, bound);
}

static void check(enum status status, const struct error *error)
{
    if (status != STATUS_OK)
        FAIL("%s", error->text);
}

/* Making work. */

/* The commands that the common workload leaves out, so that these too meet locks and views. */
static const char *const further_writes[] = {
    "BITFIELD $k INCRBY u8 $o $n SET u4 $n 1",
    "BLMOVE $l $l LEFT LEFT 0",
    "BLMPOP 0 2 $l $l LEFT COUNT $n",
    "BLPOP $l $l 0",
    "BRPOPLPUSH $l $l 0",
    "BZMPOP 0 2 $z $z MAX COUNT $n",
    "BZMOVE $z $z MIN 0 COUNT $n",
    "BZPOPDUE $z 0 $n",
    "BZPOPDUE $z 0 LEASE $n",
    "BZPOPMAX $z $z 0",
    "COPY $* $* DB 1 REPLACE",
    "COPY $s $s DB 0",
    "DELEX $k IFNE $n",
    "GETDEL $k",
    "GETEX $k PX $t",
    "GETSET $k $v",
    "HGETEX $h PX $t FIELDS 2 $m $m",
    "HPERSIST $h FIELDS 2 $m $m",
    "HSETNX $h $m $v",
    "LMPOP 2 $l $l RIGHT",
    "MSET $k $v $* $n",
    "MSETNX $k $v $k $n",
    "RENAMENX $* $*",
    "RPUSHX $l {$m}",
    "SET $* $v GET KEEPTTL",
    "SORT $z BY k* GET h*->1 GET # ALPHA STORE $l",
    "SQUERYSTORE $s 3 $s $s $z atleast(2,$1..$3) EX $t",
    "SQUERYSTORE $s 2 $s $z $1|$2 RANDOM $n EX $t",
    "UNLINK $* $*",
    "ZMOVEMEMBER $z $z NX MEMBERS 2 $m $m",
    "ZMPOP 2 $z $z MIN",
    "ZPOPDUE $z $n",
    "ZREMRANGEBYSCORE $z $n 12",
};
static const char *const further_reads[] = {
    "BITFIELD_RO $k GET u8 $o",
    "BITPOS $k 1",
    "GET $k",
    "HKEYS $h",
    "HPTTL $h FIELDS 2 $m $m",
    "LCS $k $k LEN",
    "MGET $k $* $k",
    "PTTL $*",
    "SDIFFCARD 2 $s $s",
    "SORT_RO $z BY k* GET k* ALPHA",
    "SQUERYCARD 2 $s $z $1-$2",
    "SQUERYFACETS 3 $s $z $s $1|$2 FACETS $1..$3",
    "SUNIONCARD 2 $s $s",
    "TOUCH $* $*",
    "TYPE $*",
    "ZCOUNT $z $n +inf",
    "ZDIFF 2 $z $s",
    "ZINTERCARD 2 $z $s",
    "ZPTTL $z MEMBERS 2 $m $m",
    "ZQUERY 2 $s $z $1 BY $2 REV LIMIT $n 5 WITHSCORES",
    "ZQUERY 3 $s $z $s $1^$2 BY $2..$3",
};

static void draw_request(struct world *world, bool writes, struct phrase *request)
{
    if (below(world, 4) > 0)
        (writes ? workload_write : workload_read)(&world->workload, request);
    else if (writes)
        workload_expand(&world->workload, further_writes[below(world, COUNT_OF(further_writes))], request);
    else
        workload_expand(&world->workload, further_reads[below(world, COUNT_OF(further_reads))], request);
}

static bool leaves_a_choice(const struct phrase *request)
{
    static const char *const parts[] = {"SPOP", "RAND", "SCAN", "DUMP"};
    for (size_t word = 0; word < request->count; word++)
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (memmem(request->items[word].data, request->items[word].size, parts[i], strlen(parts[i])))
                return true;
    return false;
}

/* Names a key of another player's work, so that the two meet. False if there is none. */
static bool aim(struct world *world, bool writes, struct phrase *request)
{
    static const char *const forms[][4] = {{"SCARD", "ZCARD", "SUNION", "EXISTS"},
                                           {"SADD", "SADD", "DEL", "PEXPIRE"}};
    const struct block *block = &world->primary.players[below(world, ACTORS)].actor.block;
    const struct request *other = block->count ? block->requests[below(world, block->count)] : NULL;
    struct slice key = other ? other->words[below(world, MIN(other->count, AIMED_WORDS))] : SLICE("");
    if (key.size != strlen("s0") || !islower(key.data[0]))
        return false;
    const char *name = forms[writes][below(world, COUNT_OF(forms[0]))];
    phrase_add(request, slice_of_text(name));
    phrase_add(request, key);
    if (writes && strcmp(name, "DEL") != 0)
        phrase_add_integer(request, 1 + (int64_t)below(world, TICK_MS));
    return true;
}

static bool stores(const struct world *world, const struct phrase *request)
{
    return command_table_find(world->commands, request->items, request->count)->command->flags & STORES_FIRST;
}

static void add_request(struct world *world, struct actor *actor, bool writes)
{
    struct phrase request = {0};
    bool must_store = writes && below(world, 3) == 0;
    if (must_store || below(world, 2) || !aim(world, writes, &request)) {
        do
            draw_request(world, writes, &request);
        while (leaves_a_choice(&request) || (must_store && !stores(world, &request)));
    }
    actor_add(actor, world->commands, &request);
    phrase_free(&request);
}

/* Deletes what an earlier request wrote first, which may make that a temporary key, or gives it a deadline,
 * which may be logged ahead. */
static void add_ending(struct world *world, struct actor *actor)
{
    const struct request *earlier = actor->block.requests[below(world, actor->block.count)];
    struct phrase request = {0};
    bool deletes = below(world, 2);
    phrase_add(&request, deletes ? SLICE("DEL") : SLICE("PEXPIRE"));
    phrase_add(&request, earlier->words[earlier->count > 1]);
    if (!deletes)
        phrase_add_integer(&request, (int64_t)below(world, 10) * TICK_MS);
    actor_add(actor, world->commands, &request);
    phrase_free(&request);
}

static void make_work(struct world *world, struct actor *actor, bool may_write)
{
    static const enum act acts[] = {ACT_COMMAND, ACT_COMMAND, ACT_COMMAND, ACT_COMMAND,
                                    ACT_BLOCK,   ACT_BLOCK,   ACT_BLOCK,   ACT_SCRIPT};
    bool writes = may_write && below(world, 3) > 0;
    actor->act = acts[below(world, COUNT_OF(acts))];
    actor->database = below(world, 4) == 0;
    actor->is_heavy = actor->act != ACT_SCRIPT && below(world, 2);
    actor->straight_count = below(world, MOST_REQUESTS);
    for (uint64_t count = actor->act == ACT_COMMAND ? 1 : 1 + below(world, MOST_REQUESTS); count > 0; count--)
        add_request(world, actor, writes && below(world, 4) > 0);
    if (writes && actor->act == ACT_BLOCK && below(world, 2))
        add_ending(world, actor);
}

/* The model. A job that writes takes its place there once no reader can come before it any more. */

static void run_in_model(struct node *node, struct player *player)
{
    player->is_expected = true;
    actor_repeat(&player->actor, node->model, &player->expected);
}

static bool may_be_passed(const struct work *work)
{
    return work->claim.linked_list && !work->transaction->internal->changing && !work->claims.is_overtaken;
}

static void replay_up_to(struct world *world, struct engine *engine, uint64_t last_lsn)
{
    struct error error;
    for (uint64_t lsn; (lsn = engine_last_lsn(engine) + 1) <= last_lsn;)
        check(engine_replay(engine, lsn, buffer_slice(&world->records[lsn - 1]), &error), &error);
}

static void catch_up(struct world *world, struct node *node, bool with_all)
{
    for (struct player *player = node->players; player < node->players + ACTORS; player++) {
        const struct work *work = &player->actor.work;
        if (work->job && !player->is_expected && (with_all || !may_be_passed(work)))
            run_in_model(node, player);
    }
    if (node == &world->replica)
        replay_up_to(world, node->model, engine_last_lsn(node->engine));
}

/* Whether it has run a job that a reader may still come before. */
static bool model_is_ahead(const struct node *node)
{
    for (const struct player *player = node->players; player < node->players + ACTORS; player++)
        if (player->is_expected && player->actor.work.job && player->actor.work.cost.intent != INTENT_READ &&
            may_be_passed(&player->actor.work))
            return true;
    return false;
}

/* The order of members may differ with their encoding, so this is the same for any order of the lines. */
static uint64_t digest_of_lines(struct slice text)
{
    uint64_t digest = 0;
    for (size_t start = 0, end = 0; end < text.size; end++) {
        if (text.data[end] != '\n')
            continue;
        digest += hash_bytes(&(struct hash_key){0}, slice_of(text.data + start, end - start));
        start = end + 1;
    }
    return digest;
}

static void describe(const struct actor *actor)
{
    print_message("On the %s at %" PRId64 " ms, in database %u, %s of kind %d:\n",
                  actor->work.engine->following ? "replica" : "primary", actor->now_ms, actor->database,
                  actor->work.transaction ? "a job" : "light work", actor->act);
    for (size_t i = 0; i < actor->block.count; i++) {
        const struct request *request = actor->block.requests[i];
        for (size_t word = 0; word < MIN(request->count, SHOWN_WORDS); word++)
            print_message(" %.*s", (int)MIN(request->words[word].size, SHOWN_SIZE),
                          request->words[word].data);
        print_message("\n");
    }
}

static void conclude(struct player *player)
{
    struct slice got = buffer_slice(&player->actor.replies), expected = buffer_slice(&player->expected);
    if (player->is_compared && digest_of_lines(got) != digest_of_lines(expected)) {
        describe(&player->actor);
        FAIL("it got\n%.*s\nand not\n%.*s", (int)MIN(got.size, SHOWN_SIZE), got.data,
             (int)MIN(expected.size, SHOWN_SIZE), expected.data);
    }
    met.compared += player->is_compared;
    actor_reset(&player->actor);
    buffer_free(&player->expected);
    *player = (struct player){0};
}

static void submit(struct world *world, struct node *node, struct player *player)
{
    bool reads = player->actor.block.cost.intent == INTENT_READ;
    enum verdict verdict = actor_submit(&player->actor, node->engine, world->now_ms);
    assert_int_not_equal(verdict, VERDICT_REFUSED);
    met.waits += verdict == VERDICT_WAIT;
    met.jobs += verdict == VERDICT_JOB;
    if (verdict == VERDICT_WAIT)
        return;
    /* It comes after the jobs that it has overtaken or made to run, wherever they are among the players. */
    player->is_expected = true;
    catch_up(world, node, false);
    player->is_expected = false;
    player->is_compared = !reads || !model_is_ahead(node);
    if (reads || verdict == VERDICT_RUN || !may_be_passed(&player->actor.work))
        run_in_model(node, player);
    if (verdict == VERDICT_RUN)
        conclude(player);
}

/* The servers. */

static void take_turn(struct world *world, struct node *node)
{
    struct error error;
    int64_t sleep_ms;
    engine_flush_log(node->engine);
    for (enum store_thread thread = STORE_THREAD_LOG; thread <= STORE_THREAD_UPKEEP; thread++)
        if (below(world, 3) == 0)
            store_step(engine_store(node->engine), thread);
    check(engine_work(node->engine, 0, &sleep_ms, &error), &error);
    catch_up(world, node, false);
    for (struct work *work; (work = scheduler_take(node->engine));) {
        struct player *player = CONTAINER_OF(actor_of(work), struct player, actor);
        if (work->transaction && !player->is_expected)
            run_in_model(node, player);
        if (work->transaction)
            conclude(player);
        else
            submit(world, node, player);
    }
    for (const struct link *link = node->engine->locks.holders.first; link; link = link->next) {
        const struct work *work = CONTAINER_OF(link, const struct work, claim);
        met.placed += work->transaction->internal->placed_lsn != 0;
        met.placed_deadlines +=
            work->transaction->internal->placed_lsn && work->transaction->result_deadline_ms != NO_DEADLINE;
        met.overtaken += work->transaction->internal->placed_lsn && work->claims.is_overtaken;
    }
    met.early_cuts += node->engine->snapshots.cut_lsn != 0;
}

static void replicate(struct world *world, uint64_t most)
{
    struct engine *replica = world->replica.engine;
    struct error error;
    for (; most > 0 && engine_received_lsn(replica) < world->record_count && engine_can_receive(replica);
         most--)
        check(engine_receive(replica, buffer_slice(&world->records[engine_received_lsn(replica)]),
                             world->now_ms * 1000, &error),
              &error);
    check(engine_apply_work(replica, &error), &error);
}

/* As a restart after a kill would find it. */
static void compare_disk(struct world *world, struct node *node)
{
    struct error error;
    struct source source;
    struct replay replay;
    struct disk disk = disk_of_system();
    struct engine *recovered = engine_create(&world->options);
    struct store_consumer consumer = engine_consumer(recovered);
    engine_flush_log(node->engine);
    store_step(engine_store(node->engine), STORE_THREAD_LOG);
    check(source_open(&source, &disk, node->directory, &error), &error);
    check(source_replay(&source, MOMENT_LATEST, &consumer, 1, &replay, &error), &error);
    memory_free(replay.facts);
    source_close(&source);
    assert_int_equal(engine_last_lsn(recovered), engine_received_lsn(node->engine));
    replay_up_to(world, node->replayed, engine_last_lsn(recovered));
    assert_int_equal(in_process_digest(recovered, 0), in_process_digest(node->replayed, 0));
    engine_destroy(recovered);
}

/* A record that replays to something else would soon be overwritten. */
static void compare_log(struct world *world, struct node *node)
{
    key_locks_clear_all(node->engine);
    catch_up(world, node, true);
    uint64_t digest = in_process_digest(node->engine, world->now_ms);
    replay_up_to(world, node->replayed, engine_last_lsn(node->engine));
    assert_int_equal(in_process_digest(node->replayed, world->now_ms), digest);
}

static void step(struct world *world, struct node *node)
{
    struct player *player = &node->players[below(world, ACTORS)];
    catch_up(world, node, false);
    if (player->actor.block.count == 0) {
        make_work(world, &player->actor, node == &world->primary);
        submit(world, node, player);
    }
    if (below(world, 3) > 0)
        take_turn(world, node);
    if (below(world, 30) == 0)
        engine_request_snapshot(node->engine);
    if (node->engine->snapshots.ended > node->snapshots_compared) {
        node->snapshots_compared = node->engine->snapshots.ended;
        compare_disk(world, node);
    }
}

static bool is_playing(const struct node *node)
{
    for (const struct player *player = node->players; player < node->players + ACTORS; player++)
        if (player->actor.block.count > 0)
            return true;
    return engine_last_lsn(node->engine) < current->record_count;
}

static void open_node(struct world *world, struct node *node, bool follows)
{
    struct error error;
    world->options.directory = node->directory = test_directory();
    check(engine_open(&world->options, &node->engine, &error), &error);
    node->model = engine_create(&world->options);
    node->replayed = engine_create(&world->options);
    check(engine_set_following(node->engine, follows, &error), &error);
    check(engine_set_following(node->model, follows, &error), &error);
    /* So that looking at it removes nothing. */
    check(engine_set_following(node->replayed, true, &error), &error);
}

static void finish_node(struct world *world, struct node *node)
{
    struct error error;
    for (unsigned turns = 0; is_playing(node); turns++) {
        assert_in_range(turns, 0, 100 * STEPS);
        replicate(world, UINT64_MAX);
        take_turn(world, node);
    }
    compare_disk(world, node);
    uint64_t digest = in_process_digest(world->primary.model, world->now_ms);
    assert_int_equal(in_process_digest(node->engine, world->now_ms), digest);
    assert_int_equal(in_process_digest(node->replayed, world->now_ms), digest);
    check(engine_check(node->engine, &error), &error);
}

static void close_node(struct node *node)
{
    struct error error;
    check(engine_stop(node->engine, false, &error), &error);
    assert_int_equal(scheduler_stats(node->engine).viewed_size, 0);
    engine_destroy(node->engine);
    engine_destroy(node->model);
    engine_destroy(node->replayed);
}

/* Large enough that algebra on them pauses. */
static void fill(struct world *world)
{
    struct player *player = &world->primary.players[ACTORS - 1];
    if (player->actor.block.count > 0)
        return;
    struct phrase request = {0};
    int key = (int)below(world, WORKLOAD_KEYS_A_TYPE);
    phrase_split(&request, below(world, 2) ? test_format("SADD s%d <names 1500>", key)
                                           : test_format("ZADD z%d <pairs 700>", key));
    actor_add(&player->actor, world->commands, &request);
    phrase_free(&request);
    submit(world, &world->primary, player);
}

static void play(uint64_t seed)
{
    struct world *world = current = memory_zeroed(1, sizeof *world);
    *world = (struct world){{read_clock},
                            TICK_MS,
                            {random_seeded(seed), MOST_ITEMS, TICK_MS},
                            .commands = command_table_create(NULL, 0)};
    world->options = (struct engine_options){.settings = engine_default_settings(),
                                             .clock = &world->clock,
                                             .seed = seed | 1,
                                             .without_threads = true,
                                             .segment_size = 256 * KIB};
    world->options.settings.limits.set_intset_entries >>= below(world, 6);
    world->options.settings.limits.zset_ziplist_entries >>= below(world, 6);
    open_node(world, &world->primary, false);
    open_node(world, &world->replica, true);
    for (unsigned i = 0; i < STEPS; i++) {
        step(world, &world->primary);
        if (below(world, 20) == 0)
            fill(world);
        if (below(world, 60) == 0)
            compare_log(world, &world->primary);
        if (below(world, 2))
            replicate(world, below(world, 6));
        step(world, &world->replica);
        if (below(world, 15) == 0) {
            /* The model could not go back to their moment. */
            catch_up(world, &world->primary, true);
            world->now_ms += TICK_MS;
        }
    }
    finish_node(world, &world->primary);
    finish_node(world, &world->replica);
    close_node(&world->replica);
    close_node(&world->primary);
    for (size_t i = 0; i < world->record_count; i++)
        buffer_free(&world->records[i]);
    memory_free(world->records);
    command_table_destroy(world->commands);
    memory_free(world);
}

static void any_interleaving_is_some_serial_order(void **state)
{
    (void)state;
    uint64_t seed = test_seed();
    for (uint64_t round = 0; round < (uint64_t)test_setting("VENN_ROUNDS", 3); round++)
        play(seed + round);
    print_message("%" PRIu64 " replies compared, %" PRIu64 " jobs, %" PRIu64
                  " waits; turns with a STORE logged ahead %" PRIu64 ", with its deadline %" PRIu64
                  ", overtaken %" PRIu64 ", with a replica's log cut ahead %" PRIu64 "\n",
                  met.compared, met.jobs, met.waits, met.placed, met.placed_deadlines, met.overtaken,
                  met.early_cuts);
    assert_true(met.compared && met.jobs && met.waits && met.placed && met.overtaken && met.early_cuts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_interleaving_is_some_serial_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
