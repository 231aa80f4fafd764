#include "server/replication/replica/rewinding_internal.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"

#include <inttypes.h>

bool rewinding_is_possible(const struct primary_link *link)
{
    struct store_stats stats;
    engine_store_stats(link->replication->server->engine, &stats);
    return !link->rewinding.has_failed && stats.history_lsn <= link->shared_lsn;
}

static void cut_log(void *context)
{
    struct rewinding *rewinding = context;
    rewinding->status = store_rewind(&rewinding->rewind, &rewinding->error);
}

void rewinding_begin(struct primary_link *link, struct role *role)
{
    struct replication *replication = link->replication;
    struct rewinding *rewinding = &link->rewinding;
    uint64_t shown_lsn = MIN(link->shared_lsn, engine_durable_lsn(replication->server->engine));
    role->confirmed_lsn = replication->strict ? shown_lsn : UINT64_MAX;
    rewinding->note.size = 0;
    role_encode(role, &rewinding->note);
    rewinding->rewind = (struct rewind){replication->disk, replication->directory, link->shared_lsn,
                                        .note = buffer_slice(&rewinding->note)};
    wire_close(&link->wire);
    link->stage = PRIMARY_LINK_LOADING;
    replication->replacement = (struct replacement){cut_log, rewinding};
}

void rewinding_conclude(struct primary_link *link)
{
    struct rewinding *rewinding = &link->rewinding;
    const struct rewind *rewind = &rewinding->rewind;
    rewinding->has_failed = rewinding->status != STATUS_OK;
    if (rewinding->has_failed) {
        log_warning("The log cannot be rewound to LSN %" PRIu64 ", so it takes a full copy: %s", rewind->lsn,
                    rewinding->error.text);
        return;
    }
    link->diverged = false;
    log_warning("The writes after LSN %" PRIu64 " are not on the primary. They end at LSN %" PRIu64
                ", and are set aside in %s/%s: see `venn-inspect log %s/%s`, and remove it when it is no "
                "longer needed",
                rewind->lsn, rewind->last_lsn, rewind->directory, rewind->aside.text, rewind->directory,
                rewind->aside.text);
}
