/* A row of the command table, as COMMAND INFO and COMMAND DOCS present it. */
#pragma once

#include "commands/reply.h"
#include "commands/table.h"

/* Whether it is in one of Redis's ACL categories, named without the "@". */
bool command_in_category(const struct command_entry *entry, struct slice category);

enum description_kind {
    DESCRIPTION_INFO,
    DESCRIPTION_DOCS, /* the name, then a map */
    DESCRIPTION_KINDS,
};

/* Clients ask for all descriptions when they connect, so each is kept once it has been written. The table
 * must outlast this. */
struct command_descriptions *command_descriptions_create(const struct command_table *table);
void command_descriptions_destroy(struct command_descriptions *descriptions);
/* Of the commands that are no subcommands. */
size_t command_descriptions_count(const struct command_descriptions *descriptions);
void command_describe(struct command_descriptions *descriptions, const struct command_entry *entry,
                      enum description_kind kind, struct reply *reply);

/* The flags of a key, as key specifications have them. */
void command_reply_key_flags(struct reply *reply, bool written);
