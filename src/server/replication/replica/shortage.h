/* A replica that has run out of disk or memory.
 *
 * It cannot go on through its primary's log, even if the primary has deleted most of the data since. So it
 * asks for a copy, if one would fit. If that fits only in the place of the replica's own data, and the
 * primary has all of that, the replica drops its own first. */
#pragma once

#include "server/replication/stream/protocol.h"
#include "server/state/server_state.h"

/* All zeros is none. */
struct shortage {
    size_t record_size; /* of the record that did not fit */
    bool copy_failed;
    uint64_t free_size; /* of the disk, when that copy was gone again */
    bool has_asked;     /* on this connection, for a copy within a capacity */
    bool may_drop;      /* and that counted the space of its own data */
    bool must_drop;
};

/* STATUS_TOO_BIG if a record of that size would not fit in memory. */
MUST_USE enum status shortage_check_memory(struct server *server, size_t record_size, struct error *error);

/* Whether the replica still lacks the room that it lacked. If not, the shortage is over. */
bool shortage_lasts(struct shortage *shortage, struct server *server);
/* The request for a copy. `is_prefix` says that the primary has every write of this store. */
struct stream_frame shortage_ask(struct shortage *shortage, struct server *server, bool is_prefix);
/* Call when a copy has failed for lack of room. */
void shortage_note_failed_copy(struct shortage *shortage, enum status status);
