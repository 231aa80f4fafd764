/* The simulation can fail: with any one sync taken out, it does. */
#include "tests/simulation/simulation.h"
#include "tests/support/test.h"

#include <inttypes.h>

enum {
    STEPS = 40,
    MOST_ROUNDS = 3000,
};

/* Some syncs matter only after an earlier mishap, so the search is told which. */
static const struct site {
    const char *sync;
    enum mishap mishap;
    const char *mishap_name;
} sites[] = {
    {"sync parent", MISHAP_NONE, NULL},
    {"sync control.new", MISHAP_NONE, NULL},
    {"sync directory after rename control.new", MISHAP_NONE, NULL},
    {"sync spare header", MISHAP_NONE, NULL},
    {"sync directory after rename spare", MISHAP_NONE, NULL},
    {"sync log", MISHAP_NONE, NULL},
    {"sync control", MISHAP_NONE, NULL},
    {"sync LMDB's pages", MISHAP_NONE, NULL},
    {"sync LMDB's meta page", MISHAP_NONE, NULL},
    {"sync directory after rename snapshots.new", MISHAP_NONE, NULL},
    {"sync directory", MISHAP_KILL, "sync directory after rename spare"},
    {"sync log on opening", MISHAP_KILL, "sync log"},
    {"sync control on opening", MISHAP_KILL, "sync control"},
    {"sync snapshots", MISHAP_KILL, "sync LMDB's meta page"},
    {"sync directory after sync snapshots", MISHAP_IO_ERROR, "sync directory after rename snapshots.new"},
    {"sync torn.new", MISHAP_POWER_CUT, "sync log"},
};

/* The first is there for speed alone: without it the log's next sync would wait for the zeros. The second
 * is the one after control.new, reached by another caller. */
static const char *const others[] = {"sync spare zeros", "sync directory after rename torn.new"};

static struct plan plan_for(const struct site *site, uint64_t round)
{
    return (struct plan){.seed = test_seed() + round,
                         .steps = STEPS,
                         .mishap = site->mishap,
                         .mishap_name = site->mishap_name,
                         .mishap_number = round % 4};
}

static bool is_listed(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        if (strcmp(sites[i].sync, name) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(others[i], name) == 0)
            return true;
    return false;
}

static void no_sync_can_be_spared(void **state)
{
    (void)state;
    struct run_totals totals = {0};
    for (const struct site *site = sites; site < sites + COUNT_OF(sites); site++) {
        struct plan plan;
        uint64_t round = 0, cuts = totals.cuts;
        do {
            if (round == MOST_ROUNDS)
                FAIL("nothing was lost without \"%s\"", site->sync);
            plan = plan_for(site, round++);
            plan.skipped_sync = site->sync;
        } while (simulate(&plan, &totals));
        print_message("without \"%s\", after %" PRIu64 " cuts: %s\n", site->sync, totals.cuts - cuts,
                      totals.violation.text);
        totals.violation = (struct error){0};
    }
    for (size_t i = 0; i < totals.sync_count; i++)
        if (!is_listed(totals.syncs[i].text))
            FAIL("nothing shows that \"%s\" is needed", totals.syncs[i].text);
}

static void with_every_sync_the_same_mishaps_lose_nothing(void **state)
{
    (void)state;
    struct run_totals totals = {0};
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        struct plan plan = plan_for(&sites[i], 0);
        if (plan.mishap != MISHAP_NONE && !simulate(&plan, &totals))
            FAIL("%s", totals.violation.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_sync_can_be_spared),
        cmocka_unit_test(with_every_sync_the_same_mishaps_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
