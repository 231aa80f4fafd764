/* Keys as the commands that make them again, in RESP. */
#pragma once

#include "tools/inspect/catalog.h"
#include "tools/inspect/rows.h"

/* Set the first two fields of one that is otherwise zeros. */
struct commands {
    struct sink *sink;
    bool drop_deadlines;

    bool selected;
    unsigned database;
    const struct stored_key *key;
    struct buffer text;
    struct buffer items; /* the arguments of the command being gathered */
    size_t item_count;
    size_t argument_count;
    bool begun;          /* some of the key's value was written */
    int64_t deadline_ms; /* of the members being gathered */
};

/* They replace whatever has the key's name. No command is much larger than the key and one element. */
void commands_add_key(struct commands *commands, const struct stored_key *key);
void commands_end(struct commands *commands);
