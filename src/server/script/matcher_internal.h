/* Lua 5.1's patterns. The runtime's own matcher runs no hook, so a pattern that backtracks would keep the
 * server from ever answering again, and it lets a long pattern overflow the C stack. This one gives the same
 * results and errors, but heeds SCRIPT KILL and limits its depth. */
#pragma once

#include "server/script/interpreter_internal.h"

enum {
    CAPTURE_LIMIT = 32
};

struct capture {
    enum {
        CAPTURE_OPEN,
        CAPTURE_TEXT,
        CAPTURE_POSITION,
    } kind;
    size_t start;
    size_t end;
};

/* Set the first two fields, and zero the others. */
struct matcher {
    lua_State *lua;
    struct slice subject;
    size_t start; /* of the last match */
    size_t end;
    int capture_count;
    struct capture captures[CAPTURE_LIMIT];
    int depth;
};

/* Whether the pattern matches from exactly `start`. A leading '^' is the caller's concern. Raises an error
 * for a malformed pattern or a killed script. */
bool matcher_try(struct matcher *matcher, const char *pattern, size_t start);

/* Pushes a capture of the last match. If there are none, the whole match counts as the first. */
void matcher_push_capture(const struct matcher *matcher, int index);
/* Pushes them all, and returns how many. */
int matcher_push_captures(const struct matcher *matcher);
