/* What a server remembers of replication across a restart. It is the note in the control file. */
#pragma once

#include "engine/replica/group.h"
#include "engine/replica/timeline_history.h"
#include "storage/io/disk.h"

/* A server's word that it takes no more records from a timeline with a lower number. */
struct promise {
    uint32_t timeline;
    uint64_t candidate_id; /* who may begin that timeline, or 0 if it had begun already */
};

struct role {
    struct endpoint primary; /* no host: this is a primary */
    uint64_t configured;     /* a digest of the `replicaof` setting, as last read or rewritten */
    uint64_t confirmed_lsn;  /* later ones may be on too few machines to be shown; UINT64_MAX if none is */
    bool replicated;         /* it has had a replica or a primary, so others may depend on its data */
    bool joined;             /* its log is a prefix of a primary's that it has met */
    struct timeline_history timeline_history;

    /* The rest is stored only with a group. */
    struct group group;
    /* Random. A server that may have lost what it had promised or acknowledged takes a new one. */
    uint64_t member_id;
    uint64_t directory_id; /* of the data directory that the member id was chosen in */
    struct promise promise;
};

void role_encode(const struct role *role, struct buffer *note);
/* An empty note is the role of a new store. STATUS_DAMAGED or STATUS_TOO_NEW. */
MUST_USE enum status role_decode(struct slice note, struct role *role, struct error *error);

/* Reads it from a data directory whose store is not open yet. If that fails it gives the role of a new store,
 * and leaves the complaint to the opening. A NULL disk is the system's. */
void role_peek(struct disk *disk, const char *directory, struct role *role);

uint64_t role_setting_digest(const struct endpoint *setting);
/* At a start: a setting that is new overrides the role, but an unchanged or absent one does not. */
void role_configure(struct role *role, const struct endpoint *setting);

static inline bool role_is_replica(const struct role *role)
{
    return role->primary.host[0];
}
