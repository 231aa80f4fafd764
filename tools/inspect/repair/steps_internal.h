/* Commands with conditions: the steps of the script in steps.lua, which lists the arguments of each. */
#pragma once

#include "tools/inspect/repair/commands.h"

/* The words are the step's keys, `key_count` of them, and then its arguments. `rest` is as for resp_send. */
void step_send(struct resp *resp, const char *step, size_t key_count, const struct slice *words, size_t count,
               struct arguments *rest);

#define DEADLINE_TEXT(deadline_ms) INTEGER_TEXT((deadline_ms) == NO_DEADLINE ? -1 : (deadline_ms))

/* A digest as the script computes it, and the step that bounds the script's memory meanwhile. */
struct digest {
    char text[41];
    uint64_t step;
};

struct digest digest_of_string(const struct value *string);
struct digest digest_of_run(const struct value *list, uint64_t first, uint64_t count);

/* Whether one command can carry all that the key holds. That of a missing key is nothing. */
bool key_is_small(const struct stored_key *key);

enum staging_use {
    STAGING_IF_LARGE,
    STAGING_IF_MISSING, /* the same, but a target that has the key skips the work */
    STAGING_AS_SCRATCH, /* the step gets a staging key's name even for a small value */
};

/* Sends a step on a key, and gives it the key's value and member deadlines: a small value after the
 * arguments, and any other in a staging key, which is filled first. */
void step_send_with_value(struct resp *resp, const char *step, const struct stored_key *key,
                          enum staging_use use, const struct slice *arguments, size_t count);
