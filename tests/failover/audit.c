#include "tests/failover/audit.h"

#include "base/require.h"
#include "engine/persistence/store_access.h"
#include "server/replication/state/own_log.h"

#include <stdio.h>

enum {
    MOST_RESTLESS_TURNS = 50
};

static void find(struct world *world, size_t machine, const char *what)
{
    if (!world->finding.text[0])
        snprintf(world->finding.text, sizeof world->finding.text, "at %.3f, port %zu %s",
                 (double)world->network.now_ns / NS_PER_SECOND, FIRST_PORT + machine, what);
}

/* Of all that others may act on. */
static uint64_t digest_of(const struct role *role)
{
    const struct timeline_history *history = &role->timeline_history;
    const struct group *group = &role->group;
    uint64_t facts[] = {role->member_id, role->promise.timeline,
                        group->id,       group->timeline,
                        group->version,  history->count ? history->timelines[history->count - 1].id : 0};
    return group->id ? checksum_of(slice_of(facts, sizeof facts), 0) : 0;
}

static bool breaks_promise(const struct role *role, const struct role *before)
{
    const struct promise *promise = &role->promise, *earlier = &before->promise;
    if (!role->group.id || role->group.id != before->group.id)
        return false;
    return promise->timeline < earlier->timeline ||
           (promise->timeline == earlier->timeline && promise->candidate_id &&
            promise->candidate_id != earlier->candidate_id);
}

static bool shows_more(const struct role *stored, const struct replication *replication)
{
    return replication->strict && stored->confirmed_lsn > replication->confirmed_lsn;
}

/* It reads the disk again only if what it read last would not do. */
void audit_stored_role(struct machine *machine)
{
    const struct replication *replication = machine->server->replication;
    const struct role *role = &replication->role;
    struct role *stored = &machine->stored_role;
    if (breaks_promise(role, stored))
        find(machine->world, machine->index, "has gone back on a promise");
    /* The end of a limit is stored in the background. */
    if (!replication->strict)
        stored->confirmed_lsn = UINT64_MAX;
    if (digest_of(role) != digest_of(stored) || shows_more(stored, replication))
        role_peek(&machine->frail.disk->disk, machine->frail.directory.text, stored);
    if (digest_of(role) != digest_of(stored))
        find(machine->world, machine->index, "tells of a role that it has not stored");
    if (shows_more(stored, replication))
        find(machine->world, machine->index, "would show more after a restart than it may");
}

void audit_opened_store(struct machine *machine)
{
    struct engine *engine = machine->server->engine;
    struct role role;
    struct error error;
    REQUIRE(engine_first_role(engine, &role, &error) == STATUS_OK);
    if (role.confirmed_lsn != UINT64_MAX && role.confirmed_lsn > engine_last_lsn(engine))
        find(machine->world, machine->index, "has stored that it may show records which it has yet to get");
}

/* What a server would greet with after a power cut. */
struct witness {
    size_t index;
    const struct role *role;
    struct log_identity log;
};

static bool has_record(const struct log_identity *log, struct origin origin)
{
    const struct timeline_history *history = &log->timeline_history;
    for (size_t i = 0; i < history->count; i++)
        if (history->timelines[i].id == origin.timeline_id)
            return origin.lsn <= log->last_lsn &&
                   (i + 1 == history->count || origin.lsn <= history->timelines[i + 1].after_lsn);
    return false;
}

/* Whether some majority has no log that is ahead of the first one's, and no group that is newer than the
 * second one's. */
static bool could_lead(const struct witness *donor, const struct witness *informant,
                       const struct witness *witnesses, size_t count)
{
    const struct group *group = &informant->role->group;
    struct tally tally = {0};
    for (const struct witness *at = witnesses; at < witnesses + count; at++) {
        if (at->role->group.id == group->id && !group_is_newer(&at->role->group, group) &&
            !log_is_ahead(&at->log, &donor->log))
            group_count(group, &tally, at->role->member_id, true);
        else if (at == donor || at == informant)
            return false;
    }
    return group_majority(group, &tally) > 0;
}

void audit_promotions(struct world *world)
{
    const struct ledger *ledger = &world->ledger;
    if (ledger->count == 0 || world->is_overruled)
        return;
    struct witness witnesses[MACHINE_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < world->count; i++) {
        const struct server *server = world->machines[i].server;
        if (!server || !server->engine || !server->replication->role.group.id)
            continue;
        struct witness *witness = &witnesses[count++];
        witness->index = i;
        witness->role = &server->replication->role;
        own_log_describe(server->replication, &witness->log);
        witness->log.last_lsn = engine_synced_lsn(server->engine);
    }
    struct origin latest = ledger->origins[ledger->seen[ledger->count - 1].number - 1];
    for (const struct witness *donor = witnesses; donor < witnesses + count; donor++)
        for (size_t i = 0; i < count && !has_record(&donor->log, latest); i++)
            if (could_lead(donor, &witnesses[i], witnesses, count))
                find(world, donor->index, "could be promoted without a write that was seen");
}

void audit_rest(struct machine *machine, bool was_idle)
{
    bool is_restless = was_idle && replication_is_busy(machine->server->replication);
    machine->restless_turns = is_restless ? machine->restless_turns + 1 : 0;
    if (machine->restless_turns > MOST_RESTLESS_TURNS)
        find(machine->world, machine->index, "spins");
}
