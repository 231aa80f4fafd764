/* Power cuts at every point, and a failure of each call in turn. `make simulation` runs them for longer. */
#include "tests/simulation/simulation.h"
#include "tests/support/test.h"

#include <inttypes.h>

enum {
    DEFAULT_CUTS = 2000,
    PRELUDE_SYNCS = 37,
    SHORT_LIFE = 40,
    LONG_LIFE = 300,
    /* By default one call in so many is failed, and one point in so many after it gets a cut. */
    DEFAULT_STRIDE = 7,
    CUT_ODDS_AFTER_FAILURE = 24,
};

static void run(struct plan plan, struct run_totals *totals)
{
    if (!simulate(&plan, totals))
        FAIL("%s (seed %" PRIu64 ", mishap %d at call %" PRIu64 ")", totals->violation.text, plan.seed,
             plan.mishap, plan.mishap_number);
}

static void power_is_cut_at_every_point(void **state)
{
    (void)state;
    struct run_totals totals = {0};
    uint64_t wanted = (uint64_t)test_setting("VENN_CUTS", DEFAULT_CUTS);
    for (uint64_t round = 0; totals.cuts < wanted || totals.cuts_in_snapshot == 0; round++)
        run((struct plan){.seed = test_seed() + round, .steps = round % 8 == 7 ? LONG_LIFE : SHORT_LIFE},
            &totals);
    print_message("%" PRIu64 " power cuts: %" PRIu64 " in a recovery, %" PRIu64 " in a snapshot; %" PRIu64
                  " kills\n",
                  totals.cuts, totals.cuts_in_recovery, totals.cuts_in_snapshot, totals.kills);
    assert_true(totals.cuts_in_recovery > 0);
}

static void power_is_cut_while_damage_heals(void **state)
{
    (void)state;
    struct run_totals totals = {0};
    uint64_t wanted = (uint64_t)test_setting("VENN_CUTS", DEFAULT_CUTS) / 4;
    for (uint64_t round = 0; totals.cuts < wanted; round++)
        run((struct plan){.seed = test_seed() + round,
                          .steps = LONG_LIFE,
                          .mishap = MISHAP_ROT,
                          .mishap_name = "sync LMDB's meta page",
                          .mishap_number = 1 + round % 8},
            &totals);
    print_message("%" PRIu64 " power cuts after %" PRIu64 " bad sectors\n", totals.cuts, totals.mishaps);
}

static void fail_calls_in_turn(struct plan plan, uint64_t stride, struct run_totals *totals)
{
    uint64_t before;
    plan.mishap_number = plan.seed % stride;
    do {
        before = totals->mishaps;
        run(plan, totals);
        plan.mishap_number += stride;
    } while (totals->mishaps > before);
}

static void any_call_may_fail(void **state)
{
    (void)state;
    struct run_totals totals = {0};
    uint64_t rounds = (uint64_t)test_setting("VENN_FAILURE_ROUNDS", 0);
    for (uint64_t round = 0; round < MAX(rounds, 1); round++)
        for (enum mishap mishap = MISHAP_IO_ERROR; mishap <= MISHAP_SHORT_WRITE; mishap++)
            fail_calls_in_turn(
                (struct plan){.seed = test_seed() + round,
                              .steps = SHORT_LIFE,
                              .prelude_syncs = (unsigned)((test_seed() + round) % 4 * PRELUDE_SYNCS),
                              .mishap = mishap,
                              .cut_odds = CUT_ODDS_AFTER_FAILURE},
                rounds ? 1 : DEFAULT_STRIDE, &totals);
    print_message("%" PRIu64 " failed calls: %" PRIu64 " ended the process; %" PRIu64
                  " power cuts after them\n",
                  totals.mishaps, totals.exits, totals.cuts);
    assert_true(totals.mishaps > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_is_cut_at_every_point),
        cmocka_unit_test(power_is_cut_while_damage_heals),
        cmocka_unit_test(any_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
