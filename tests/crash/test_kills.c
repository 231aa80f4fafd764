/* Kills the server again and again, among writes, transactions and snapshots, and also while it
 * recovers. Each writer must then find every write that was acknowledged, followed by some prefix of
 * the others, each whole. VENN_KILLS=N runs longer. */
#include "base/memory.h"
#include "tests/crash/ledger.h"
#include "tests/support/servers.h"
#include "tests/support/slow_disk.h"

enum {
    WRITERS = 4,
    WINDOW = 24, /* writes in flight on a connection */
    MOST_TURNS = 250,
    DEFAULT_KILLS = 18,
    SLOW_SYNC_US = 2000,
};

struct writer {
    struct remote *client;
    struct ledger acknowledged, sent;
    int in_flight;
};

struct trial {
    struct instance *node;
    struct slow_disk disk;
    struct random random;
    struct writer writers[WRITERS];
    struct holdings found;
    int64_t acknowledged, cut_snapshots;
};

static void take_acknowledgement(struct trial *trial, struct writer *writer)
{
    for (int replies = ledger_advance(&writer->acknowledged, NULL); replies > 0; replies--) {
        const struct response *response = next_response(writer->client);
        if (response->kind == RESPONSE_ERROR)
            FAIL("a write was refused: %s", response_text(response));
    }
    writer->in_flight--;
    trial->acknowledged++;
}

static void write_for_a_while(struct trial *trial, uint64_t turns)
{
    while (turns-- > 0) {
        for (struct writer *writer = trial->writers; writer < trial->writers + WRITERS; writer++) {
            if (writer->in_flight == WINDOW)
                take_acknowledgement(trial, writer);
            ledger_advance(&writer->sent, writer->client);
            writer->in_flight++;
            assert_true(remote_flush(writer->client));
        }
    }
}

static void write_and_crash(struct trial *trial, bool in_snapshot)
{
    struct remote *control = node_connect(trial->node);
    write_for_a_while(trial, WINDOW + random_below(&trial->random, MOST_TURNS));
    if (in_snapshot) {
        ask(control, "BGSAVE");
        write_for_a_while(trial, random_below(&trial->random, 2 * WINDOW));
        trial->cut_snapshots += info_integer(control, "rdb_bgsave_in_progress");
    } else if (random_below(&trial->random, 2)) {
        post(control, "SAVE");
        write_for_a_while(trial, MOST_TURNS);
    }
    node_crash(trial->node);
    remote_close(control);
}

static void check_writer(struct trial *trial, struct writer *writer)
{
    struct ledger *ledger = &writer->acknowledged;
    remote_close(writer->client);
    writer->client = node_connect(trial->node);
    ledger_read_back(ledger->writer, writer->client, &trial->found);
    while (memcmp(&ledger->holdings, &trial->found, sizeof trial->found) != 0) {
        if (writer->in_flight-- == 0)
            FAIL("the keys of writer %d match no point from its last acknowledged write on", ledger->writer);
        ledger_advance(ledger, NULL);
    }
    writer->sent = *ledger;
    writer->in_flight = 0;
}

static void restart(struct trial *trial, bool is_slow)
{
    slow_disk_attach(&trial->disk, trial->node, is_slow ? SLOW_SYNC_US : 0);
    if (random_below(&trial->random, 3) == 0) {
        instance_launch(trial->node);
        sleep_ms((int64_t)random_below(&trial->random, 20));
        node_crash(trial->node);
    }
    node_start(trial->node);
    for (int i = 0; i < WRITERS; i++)
        check_writer(trial, &trial->writers[i]);
}

static void acknowledged_writes_survive(void **state)
{
    (void)state;
    struct trial *trial = memory_zeroed(1, sizeof *trial);
    trial->random = random_seeded(test_seed());
    trial->node = venn_prepare("");
    for (int i = 0; i < WRITERS; i++) {
        trial->writers[i].acknowledged.writer = i;
        trial->writers[i].acknowledged.random = random_seeded(random_next(&trial->random));
    }
    int64_t least = test_setting("VENN_KILLS", DEFAULT_KILLS), kills = 0;
    for (; kills < least || trial->cut_snapshots == 0; kills++) {
        assert_true(kills < least + 10 * DEFAULT_KILLS);
        /* Slow syncs keep a snapshot going for long enough to be hit. */
        restart(trial, kills % 3 == 1);
        write_and_crash(trial, kills % 3 != 0);
    }
    restart(trial, false);
    print_message("%d kills, %d of them in a snapshot, after %d acknowledged writes\n", (int)kills,
                  (int)trial->cut_snapshots, (int)trial->acknowledged);
    for (int i = 0; i < WRITERS; i++)
        remote_close(trial->writers[i].client);
    node_finish(trial->node);
    memory_free(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(acknowledged_writes_survive)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
