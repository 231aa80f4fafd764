/* Turns a command's usage into the tree of arguments that COMMAND DOCS gives and redis-cli shows as hints.
 *
 * "[x]" is optional, "<x>" or "(x)" is a group, "a|b" is a choice, "x [x ...]" repeats, and a word with no
 * lower-case letter is literal. */
#pragma once

#include "commands/reply.h"

/* Writes an array of arguments. */
void usage_reply(struct reply *reply, const char *usage);
