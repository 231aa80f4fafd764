/* Lua scripts. A script runs inside its caller's transaction, so its changes are
 * one log record. */
#pragma once

#include "commands/call.h"

struct script;
struct server;

enum {
    DIGEST_SIZE = 40 /* a SHA-1 in hexadecimal */
};

/* The server's only call upwards. A script cannot be paused, so one that has overrun calls this every
 * millisecond, for a turn of the event loop in which other clients hear BUSY or stop it. */
struct busy_server {
    void (*serve)(void *context);
    void *context;
};

struct scripting *scripting_create(struct server *server, struct busy_server busy_server);
void scripting_destroy(struct scripting *scripting);

/* Compiles the script and keeps it. NULL after replying with the error. A script lasts until the next call of
 * this or of scripting_flush. */
const struct script *scripting_add(struct scripting *scripting, struct slice source, bool until_flushed,
                                   struct reply *reply);
/* Takes a digest in any letter case. NULL if no script has it. */
const struct script *scripting_find(struct scripting *scripting, struct slice digest);
const char *script_digest_of(const struct script *script);
/* Whether the script has the flag `no-writes`. False for a digest that is not kept. */
bool scripting_source_only_reads(struct slice source);
bool scripting_digest_only_reads(struct scripting *scripting, struct slice digest);
/* Forgets all scripts, and frees their memory. */
void scripting_flush(struct scripting *scripting);

/* Runs a kept script with the keys and arguments of an EVAL, and replies. */
void scripting_run(struct call *call, const struct script *script, size_t key_count);
/* STATUS_NOT_FOUND if no script is running, and STATUS_BUSY if it has written. */
MUST_USE enum status scripting_kill(struct scripting *scripting);

struct scripting_stats {
    size_t memory; /* all that Lua holds */
    size_t script_count;
    uint64_t evicted;
};

struct scripting_stats scripting_stats(const struct scripting *scripting);
