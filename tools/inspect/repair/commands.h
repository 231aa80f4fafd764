/* Plain commands that change one key, whatever it holds. None is much larger than a batch and one element. */
#pragma once

#include "tools/inspect/keys/catalog.h"
#include "tools/inspect/output/resp.h"
#include "types/elements.h"

/* The commands of one type. */
struct spelling {
    const char *add;
    const char *count;
    const char *remove;
    const char *expire_members;
    const char *persist_members;
    const char *members_word;
};

const struct spelling *spelling_of(enum value_type type);

/* Takes the arguments that add the next part of a value. Of a string, each byte is an item. */
typedef void batch_visitor(void *context, struct arguments *batch);
/* There is at least one batch, even of an empty string. */
void value_visit_batches(const struct value *value, batch_visitor *visit, void *context);

/* Gathers items for a key into as few commands as it can, in their order. Set the first three fields of one
 * that is otherwise zeros. */
struct commands {
    struct resp *resp;
    struct slice key;
    enum value_type type;

    const char *name;         /* of the command being gathered */
    const char *members_word; /* NULL unless that command counts its members */
    int64_t deadline_ms;
    struct arguments arguments;
};

/* Begins an item of the command `name`, and returns where its arguments go. */
struct arguments *commands_next_item(struct commands *commands, const char *name);
/* These take a member or a field. The first takes an element of a list too. */
void commands_add(struct commands *commands, const struct element *element);
void commands_remove(struct commands *commands, struct slice member);
void commands_set_member_deadline(struct commands *commands, struct slice member, int64_t deadline_ms);
/* Sends what was gathered, and frees all. It may be used again. */
void commands_end(struct commands *commands);

/* Each member whose deadline in `key` is no later than `until_ms` gets it in the key `name`. */
void commands_set_member_deadlines(struct resp *resp, struct slice name, const struct stored_key *key,
                                   int64_t until_ms);
/* NO_DEADLINE takes it away. */
void commands_set_deadline(struct resp *resp, struct slice key, int64_t deadline_ms);
/* Puts a value without deadlines in the place of whatever has that name. One of no type deletes it. */
void commands_replace_value(struct resp *resp, struct slice key, const struct value *value);
/* Takes `count` elements from that end of a list. */
void commands_shorten_list(struct resp *resp, struct slice key, bool at_head, uint64_t count);
