/* A row of the command table, as COMMAND INFO and COMMAND DOCS present it. */
#pragma once

#include "commands/reply.h"
#include "commands/table.h"

/* Whether it is in one of Redis's ACL categories, named without the "@". */
bool command_in_category(const struct command_entry *entry, struct slice category);

void command_reply_info(struct reply *reply, const struct command_table *table,
                        const struct command_entry *entry);
/* The name, then a map. */
void command_reply_docs(struct reply *reply, const struct command_table *table,
                        const struct command_entry *entry);
/* The flags of a key, as key specifications have them. */
void command_reply_key_flags(struct reply *reply, bool written);
