/* Random damage to the files of a real server. It must then serve exactly what it acknowledged, and go on
 * safely, or refuse to start with the file, the place and the way out. `make damage` runs for longer. */
#include "tests/damage/contents.h"
#include "tests/damage/image.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    DEFAULT_TRIALS = 56,
    TRIALS_A_SET_OF_STORES = 400,
    STORES = 4,
    EXIT_WAIT_MS = 500,
    MOST_ITEMS = 1500,
    DAY_MS = 24 * 60 * 60 * 1000,
    WRITES_A_STAGE = 150,
    LATER_WRITES = 20,
    NOISE_SIZE = 300 * 1024, /* a stage, so that the log has several segments */
};

/* A store that has taken some snapshots, as it was when its server ended. */
struct specimen {
    struct instance *node;
    bool has_history, was_killed;
    struct image older, image;
    uint64_t digest;
};

struct campaign {
    struct workload workload;
    struct specimen specimens[STORES];
    uint64_t served[HARM_LIMIT], refused[HARM_LIMIT];
    const char *trial;
};

static void write_stage(struct campaign *campaign, struct remote *client, bool save)
{
    contents_change(client, &campaign->workload, WRITES_A_STAGE);
    contents_set_noise(client, "noise", NOISE_SIZE, &campaign->workload.random);
    if (save)
        expect(client, "SAVE", "OK");
}

static void make_specimen(struct campaign *campaign, struct specimen *specimen, bool has_history,
                          bool was_killed)
{
    struct instance *node = venn_start(has_history ? "" : "--history 0");
    *specimen = (struct specimen){.node = node, .has_history = has_history, .was_killed = was_killed};
    struct remote *client = node_connect(node);
    uint64_t older_stage = random_below(&campaign->workload.random, 4);
    for (uint64_t stage = 0; stage < 4; stage++) {
        write_stage(campaign, client, stage < 3);
        if (stage == older_stage) {
            node_crash(node);
            image_read(&specimen->older, node->directory);
            node_start(node);
            remote_close(client);
            client = node_connect(node);
        }
    }
    contents_change(client, &campaign->workload, LATER_WRITES);
    specimen->digest = contents_digest(client);
    (was_killed ? node_crash : node_stop)(node);
    remote_close(client);
    image_read(&specimen->image, node->directory);
}

static void make_specimens(struct campaign *campaign)
{
    for (unsigned i = 0; i < STORES; i++)
        make_specimen(campaign, &campaign->specimens[i], i & 1, i & 2);
}

static void free_specimens(struct campaign *campaign)
{
    for (struct specimen *specimen = campaign->specimens; specimen < campaign->specimens + STORES;
         specimen++) {
        image_free(&specimen->older);
        image_free(&specimen->image);
        node_finish(specimen->node);
        specimen->node = NULL;
    }
}

static void demand(const struct campaign *campaign, const struct specimen *specimen, bool holds,
                   const char *what)
{
    if (!holds)
        FAIL("%s\n%s: %s", node_log(specimen->node), campaign->trial, what);
}

static void check_refusal(const struct campaign *campaign, const struct specimen *specimen,
                          const struct image *before)
{
    const struct instance *node = specimen->node;
    const char *log = node_log(node);
    program_check_sanitizers(log);
    demand(campaign, specimen, node->status > 0 && node->status < CHILD_NOT_FOUND,
           "it did not exit with an error");
    demand(campaign, specimen, strstr(log, test_format("%s/", node->directory)), "no file is named");
    demand(campaign, specimen, strstr(log, "at offset") || strstr(log, "is missing"), "no place is named");
    demand(campaign, specimen, strstr(log, "venn-backup salvage"), "no way out is named");
    struct image after;
    image_read(&after, node->directory);
    demand(campaign, specimen, image_equal(before, &after), "it changed a file");
    image_free(&after);
}

static void expect_digest_after_restart(const struct campaign *campaign, const struct specimen *specimen,
                                        uint64_t digest)
{
    instance_launch(specimen->node);
    demand(campaign, specimen, instance_await(specimen->node), "it did not start again");
    struct remote *client = node_connect(specimen->node);
    demand(campaign, specimen, contents_digest(client) == digest, "later writes were lost");
    remote_close(client);
    node_crash(specimen->node);
}

static void check_service(struct campaign *campaign, const struct specimen *specimen)
{
    struct remote *client = node_connect(specimen->node);
    demand(campaign, specimen, contents_digest(client) == specimen->digest, "it serves other data");
    for (uint64_t saves = random_below(&campaign->workload.random, 4); saves > 0; saves--) {
        contents_change(client, &campaign->workload, LATER_WRITES);
        demand(campaign, specimen, answers(client, "SAVE", "OK"), "a later snapshot failed");
    }
    contents_change(client, &campaign->workload, LATER_WRITES);
    uint64_t digest = contents_digest(client);
    remote_close(client);
    node_crash(specimen->node);
    expect_digest_after_restart(campaign, specimen, digest);
}

/* Returns the file that it harmed in `image`. */
static struct image_file *harm_some_file(struct campaign *campaign, struct specimen *specimen,
                                         struct image *image, enum harm harm, const char *prefix)
{
    static const char *const prefixes[] = {"log", "log", "snapshots", "snapshots", "control", ""};
    struct random *random = &campaign->workload.random;
    struct specimen *other = &campaign->specimens[(size_t)(specimen - campaign->specimens + 1) % STORES];
    struct image_file *file;
    for (;;) {
        file =
            image_pick(image, prefix ? prefix : prefixes[random_below(random, COUNT_OF(prefixes))], random);
        if (image_harm(image, file, harm, (struct donors){&other->image, &specimen->older}, random))
            break;
        /* The one file that was asked for may not have changed since its older copy. */
        if (prefix)
            harm = HARM_FOREIGN;
    }
    campaign->trial = test_format("%s in %s, %s history, after %s", harm_name(harm), file->name.text,
                                  specimen->has_history ? "with" : "without",
                                  specimen->was_killed ? "a kill" : "a clean stop");
    return file;
}

static void harm_at_rest(struct campaign *campaign, struct specimen *specimen, enum harm harm)
{
    struct image image;
    image_copy(&image, &specimen->image);
    const char *name = harm_some_file(campaign, specimen, &image, harm, NULL)->name.text;
    bool must_heal =
        harm != HARM_SWAP && (name_parse_spare(name) || (specimen->has_history && strstr(name, "snapshots")));
    image_write(&image, specimen->node->directory);
    image_free(&image);
    image_read(&image, specimen->node->directory);
    instance_launch(specimen->node);
    if (instance_await(specimen->node)) {
        campaign->served[harm]++;
        check_service(campaign, specimen);
    } else {
        campaign->refused[harm]++;
        demand(campaign, specimen, !must_heal, "it did not heal");
        check_refusal(campaign, specimen, &image);
    }
    image_free(&image);
}

/* Memory still has everything, so nothing may be lost, even with no history. */
static void harm_while_running(struct campaign *campaign, struct specimen *specimen, enum harm harm)
{
    struct instance *node = specimen->node;
    struct image image;
    image_copy(&image, &specimen->image);
    image_write(&image, node->directory);
    /* LMDB trusts a file while it has it mapped. So wait out the collection that follows a start, which ends
     * by making the margin. */
    const char *margin = test_format("%s/" NAME_RESERVE_FILE, node->directory);
    unlink(margin);
    node_start(node);
    struct remote *client = node_connect(node);
    WAIT_UNTIL(access(margin, F_OK) == 0);
    image_write_file(harm_some_file(campaign, specimen, &image, harm, "snapshots"), node->directory);
    image_free(&image);
    for (uint64_t saves = random_below(&campaign->workload.random, 3); saves > 0; saves--) {
        contents_change(client, &campaign->workload, LATER_WRITES);
        ask(client, "SAVE");
    }
    uint64_t digest = contents_digest(client);
    remote_close(client);
    node_stop(node);
    expect_digest_after_restart(campaign, specimen, digest);
}

static void damage_is_never_served(void **state)
{
    static struct campaign campaign;
    *state = &campaign;
    campaign = (struct campaign){.workload = {random_seeded(test_seed()), MOST_ITEMS, DAY_MS}};
    uint64_t trials = (uint64_t)test_setting("VENN_TRIALS", DEFAULT_TRIALS), while_running = 0;
    for (uint64_t done = 0; done < trials;) {
        make_specimens(&campaign);
        for (uint64_t end = MIN(trials, done + TRIALS_A_SET_OF_STORES); done < end; done++) {
            struct specimen *specimen = &campaign.specimens[done % STORES];
            harm_at_rest(&campaign, specimen, (enum harm)(done % HARM_LIMIT));
            if (done % 5 == 0)
                harm_while_running(&campaign, specimen, (enum harm)(while_running++ % HARM_SWAP));
        }
        free_specimens(&campaign);
    }
    for (enum harm harm = 0; harm < HARM_LIMIT; harm++)
        print_message("%s: %" PRIu64 " served exactly, %" PRIu64 " refused\n", harm_name(harm),
                      campaign.served[harm], campaign.refused[harm]);
    print_message("the snapshot file of a running server: %" PRIu64 " survived\n", while_running);
}

/* After a failure, tells of any server that has died. */
static int report_deaths(void **state)
{
    struct campaign *campaign = *state;
    for (size_t i = 0; i < STORES; i++) {
        struct instance *node = campaign->specimens[i].node;
        if (node && node->pid && instance_wait(node, EXIT_WAIT_MS) != CHILD_RUNNING)
            print_error("%s: status %d\n%s", campaign->trial, node->status, node_log(node));
    }
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_teardown(damage_is_never_served, report_deaths)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
