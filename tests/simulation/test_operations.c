/* Power cuts at every point of a full copy, a backup, a prune, a restore and a conversion. `make simulation`
 * runs them for longer. With any one of their syncs taken out, they fail. */
#include "tests/simulation/backup_operations.h"
#include "tests/simulation/conversion_operation.h"
#include "tests/simulation/full_copy_operations.h"
#include "tests/support/test.h"

#include <inttypes.h>

enum {
    DEFAULT_CUTS = 400, /* of each operation */
    RETRY_ODDS = 8,
    MOST_ROUNDS = 1000,
};

static const struct operation *const operations[] = {
    &full_copy_that_removes,
    &full_copy_that_sets_aside,
    &empty_replacement,
    &first_point,
    &first_point_in_place,
    &later_point,
    &prune,
    &restore,
    &restore_in_place,
    &conversion,
};

/* Some syncs matter only after a kill, so the search is told where. */
static const struct site {
    const struct operation *operation;
    const char *sync;
    const char *killed_at;
} sites[] = {
    {&full_copy_that_removes, "sync LMDB's pages", NULL},
    {&full_copy_that_removes, "sync LMDB's meta page", NULL},
    {&full_copy_that_removes, "sync segment.new", NULL},
    {&full_copy_that_removes, "sync data after rename log", NULL},
    {&full_copy_that_removes, "sync control.new", NULL},
    {&full_copy_that_removes, "sync data after rename control", NULL},
    {&full_copy_that_removes, "a server: sync data *", "sync data after rename control"},
    {&full_copy_that_sets_aside, "sync diverged after link control", NULL},
    {&full_copy_that_sets_aside, "sync data after sync diverged", NULL},
    {&full_copy_that_sets_aside, "sync diverged after link log", NULL},
    {&full_copy_that_sets_aside, "sync diverged after link snapshots", NULL},
    {&full_copy_that_sets_aside, "sync diverged after sync data", "sync control.new"},
    {&empty_replacement, "sync segment.new", NULL},
    {&empty_replacement, "sync data after rename control", NULL},
    /* Nothing in a staging directory counts until it is committed, so only all its syncs together are needed.
     */
    {&first_point, "sync staging *", NULL},
    {&first_point, "sync parent after rename backup", NULL},
    {&first_point, "sync parent after create writer.lock", "sync parent after rename backup"},
    {&first_point_in_place, "sync backup after rename p*", NULL},
    {&first_point_in_place, "sync backup after rename catalog", NULL},
    {&first_point_in_place, "sync parent after sync backup", NULL},
    {&later_point, "sync pack", NULL},
    {&later_point, "sync unfinished.new", NULL},
    {&later_point, "sync backup after rename point", NULL},
    {&later_point, "sync backup after rename catalog", NULL},
    {&prune, "sync pack", NULL},
    {&prune, "sync backup after sync pack", NULL},
    {&prune, "sync backup after rename point", NULL},
    {&prune, "sync backup after remove *", NULL},
    {&restore, "sync LMDB's pages", NULL},
    {&restore, "sync LMDB's meta page", NULL},
    {&restore, "sync segment.new", NULL},
    {&restore, "sync control.new", NULL},
    {&restore, "sync staging *", NULL},
    {&restore, "sync parent after rename data", NULL},
    {&restore, "a server: sync parent*", "sync parent after rename data"},
    {&restore_in_place, "sync data after rename [ls]*", NULL},
    {&restore_in_place, "sync data after rename control", NULL},
    {&restore_in_place, "sync parent after sync data", NULL},
    {&conversion, "a server: sync LMDB's pages", NULL},
    {&conversion, "a server: sync control", NULL},
};

/* test_syncs.c has the first. The second is the one after writer.lock where that file was there already, and
 * the third the one after a prune's removals where there were none. */
static const char *const others[] = {"a server: *", "sync parent", "sync backup after sync backup"};

static void expect_listed(const struct cut_totals *totals)
{
    for (const struct name *name = totals->syncs; name < totals->syncs + totals->sync_count; name++) {
        bool is_listed = false;
        for (size_t i = 0; i < COUNT_OF(sites); i++)
            is_listed |= call_is_named(name->text, sites[i].sync);
        for (size_t i = 0; i < COUNT_OF(others); i++)
            is_listed |= call_is_named(name->text, others[i]);
        if (!is_listed)
            FAIL("nothing shows that \"%s\" is needed", name->text);
    }
}

static void run(const struct operation *operation, struct cutting cutting, struct cut_totals *totals)
{
    if (!operation_cut(operation, &cutting, totals))
        FAIL("%s (seed %" PRIu64 ")", totals->violation.text, cutting.seed);
}

static void power_is_cut_at_every_point(void **state)
{
    (void)state;
    uint64_t wanted = (uint64_t)test_setting("VENN_OPERATION_CUTS", DEFAULT_CUTS);
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        struct cut_totals totals = {0};
        for (uint64_t round = 0; totals.cuts < wanted; round++)
            run(operations[i], (struct cutting){test_seed() + round, .retry_odds = RETRY_ODDS}, &totals);
        print_message("%s: %" PRIu64 " power cuts; %" PRIu64 " second attempts\n", operations[i]->name,
                      totals.cuts, totals.retries);
        expect_listed(&totals);
    }
}

static void no_sync_can_be_spared(void **state)
{
    (void)state;
    for (const struct site *site = sites; site < sites + COUNT_OF(sites); site++) {
        struct cut_totals totals = {0};
        struct cutting cutting = {test_seed(), .killed_at = site->killed_at, .skipped_sync = site->sync};
        while (operation_cut(site->operation, &cutting, &totals))
            if (++cutting.seed - test_seed() == MOST_ROUNDS)
                FAIL("%s loses nothing without \"%s\"", site->operation->name, site->sync);
        print_message("without \"%s\", in round %" PRIu64 ": %s\n", site->sync,
                      cutting.seed - test_seed() + 1, totals.violation.text);
        /* So it was the sync, and not the kill. */
        cutting.skipped_sync = NULL;
        if (site->killed_at)
            run(site->operation, cutting, &(struct cut_totals){0});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_is_cut_at_every_point),
        cmocka_unit_test(no_sync_can_be_spared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
