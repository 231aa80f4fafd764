/* Finds commands by name, and their keys among their arguments. */
#pragma once

#include "commands/command.h"

enum {
    COMMAND_NAME_SIZE = 48
};

/* A command or subcommand in a table. */
struct command_entry {
    const struct command *command;
    const struct command_entry *parent; /* NULL unless it is a subcommand */
    const char *group;
    size_t index;                      /* for command_table_entry */
    size_t name_words;                 /* 2 for a subcommand, else 1 */
    size_t name_size;                  /* of the full name */
    char full_name[COMMAND_NAME_SIZE]; /* "get", "config|get" */
};

struct command_table;

/* The families of command.h, and `extra` ones. */
struct command_table *command_table_create(const struct command_family *const *extra, size_t extra_count);
void command_table_destroy(struct command_table *table);

/* Entries are numbered from 0; a command's subcommands follow it directly, in the order of its rows. */
size_t command_table_count(const struct command_table *table);
const struct command_entry *command_table_entry(const struct command_table *table, size_t index);

/* What a request's words (at least one) name, in any letter case; NULL for an unknown command or
 * subcommand. A command that has subcommands is returned itself only when `count` is 1. */
const struct command_entry *command_table_find(const struct command_table *table, const struct slice *words,
                                               size_t count);

/* `count` is of the arguments after the name. */
static inline bool command_arity_fits(const struct command *command, size_t count)
{
    return count == command->arity.count || (command->arity.or_more && count > command->arity.count);
}

/* `index` is into the arguments. `written` goes by WRITES, STORES_FIRST and the key_spec's `find`. */
typedef void command_key_visitor(void *context, size_t index, bool written);

/* Visits the keys of a call whose arity fits. False if its count of keys is no number or out of range;
 * the counted keys are then left out. */
bool command_visit_keys(const struct command *command, const struct slice *args, size_t count,
                        command_key_visitor *visit, void *context);
