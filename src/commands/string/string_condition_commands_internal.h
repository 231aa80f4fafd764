/* Conditions on what a string holds, which SET takes too, and the commands that are built on them. */
#pragma once

#include "commands/call.h"

#define STRING_CONDITION_USAGE "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"

/* Judges the call's first key. `words` are IFEQ, IFNE, IFDEQ or IFDNE, and its operand. False if the
 * command was refused or deferred. */
MUST_USE bool call_string_condition(struct call *call, const struct slice words[2], bool *holds);

void digest_command(struct call *call);
void delex_command(struct call *call);
void delifeq_command(struct call *call);
