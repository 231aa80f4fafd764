#include "server/script/script.h"

#include "base/memory.h"
#include "server/clients/handover.h"
#include "server/replication/replication.h"
#include "server/script/cache_internal.h"
#include "server/script/conversion_internal.h"
#include "server/script/json_internal.h"
#include "server/script/sandbox_internal.h"
#include "server/session/execute.h"

enum {
    INSTRUCTIONS_PER_CHECK = 100, /* few, as one of them may copy a hundred megabytes */
    KEY_COUNT_AT = 1,             /* among EVAL's arguments */
};

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct scripting *scripting = context;
    if (size > old_size &&
        (size > scripting->memory_limit || scripting->memory - old_size > scripting->memory_limit - size))
        return NULL;
    scripting->memory += size - old_size;
    if (size)
        return memory_resize(block, size);
    memory_free(block);
    return NULL;
}

void scripting_flush(struct scripting *scripting)
{
    if (scripting->lua)
        lua_close(scripting->lua);
    scripting->lua = lua_newstate(allocate, scripting);
    sandbox_open(scripting->lua);
    cache_open(scripting);
    scripting->collected_memory = scripting->memory;
}

struct scripting *scripting_create(struct server *server, struct busy_server busy_server)
{
    struct scripting *scripting = memory_allocate(sizeof *scripting);
    *scripting = (struct scripting){.server = server, .busy_server = busy_server, .memory_limit = SIZE_MAX};
    random_from_system(&scripting->random, sizeof scripting->random);
    scripting_flush(scripting);
    return scripting;
}

void scripting_destroy(struct scripting *scripting)
{
    lua_close(scripting->lua);
    buffer_free(&scripting->scratch);
    memory_free(scripting->words);
    memory_free(scripting);
}

struct scripting_stats scripting_stats(const struct scripting *scripting)
{
    struct scripting_stats stats = {.memory = scripting->memory, .evicted = scripting->evicted};
    for (size_t i = 0; i < CACHE_TIER_COUNT; i++)
        stats.script_count += scripting->tiers[i].count;
    return stats;
}

/* The error handler: gives the text of the reply, with the place in the script. */
static int describe_error(lua_State *lua)
{
    if (lua_istable(lua, 1) && push_field(lua, 1, "err") == LUA_TSTRING)
        lua_pushstring(lua, lua_tostring(lua, -1));
    else if (lua_isstring(lua, 1) || lua_isnil(lua, 1))
        lua_pushfstring(lua, "ERR %s", lua_isnil(lua, 1) ? "nil" : lua_tostring(lua, 1));
    else
        lua_pushliteral(lua, "ERR unknown error");
    lua_Debug frame;
    for (int level = 1; lua_getstack(lua, level, &frame) && lua_getinfo(lua, "Sl", &frame); level++) {
        if (frame.currentline > 0) {
            lua_pushfstring(lua, "%s script: %s, on %s:%d.", lua_tostring(lua, -1),
                            scripting_of(lua)->run.digest, frame.source, frame.currentline);
            break;
        }
    }
    return 1;
}

static void publish_words(lua_State *lua, const char *name, const struct slice *words, size_t count)
{
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        push_slice(lua, words[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    sandbox_publish(lua, name);
}

/* Takes the script and the number of its keys. */
static int run_protected(lua_State *lua)
{
    const struct call *call = scripting_of(lua)->run.call;
    const struct slice *keys = call->args + KEY_COUNT_AT + 1;
    size_t key_count = (size_t)lua_tointeger(lua, 2);
    publish_words(lua, "KEYS", keys, key_count);
    publish_words(lua, "ARGV", keys + key_count, call->count - KEY_COUNT_AT - 1 - key_count);
    lua_settop(lua, 1);
    lua_call(lua, 0, 1);
    return 1;
}

static void reply_result(struct scripting *scripting, int outcome)
{
    struct reply *reply = scripting->run.call->reply;
    scripting->scratch.size = 0;
    struct reply result = {.out = &scripting->scratch,
                           .limit = MIN(scripting->server->settings.script_max_memory,
                                        memory_guard_buffer_room(scripting->server)),
                           .resp3 = reply->resp3};
    if (outcome == 0)
        reply_from_lua(&result, scripting->lua, scripting->run.resp3);
    else if (outcome == LUA_ERRRUN)
        reply_error(&result, "%s", lua_tostring(scripting->lua, -1));
    else if (outcome == LUA_ERRERR)
        reply_error(&result, "ERR error in error handling script: %s", scripting->run.digest);

    if (outcome == LUA_ERRMEM || result.overflowed)
        reply_error(reply, "ERR not enough memory: the script needs more than script-max-memory script: %s",
                    scripting->run.digest);
    else if (outcome == 0 && scripting->run.killed)
        reply_error(reply, "ERR %s script: %s", KILLED_MESSAGE, scripting->run.digest);
    else if (scripting->run.has_written)
        handover_force(scripting->run.call->client, buffer_slice(&scripting->scratch));
    else
        reply_raw(reply, buffer_slice(&scripting->scratch));
}

/* Runs the function on top of the stack with KEYS and ARGV from the call, and replies. Pops it. */
static void run_function(struct scripting *scripting, struct script_run run, size_t key_count)
{
    lua_State *lua = scripting->lua;
    struct call *call = run.call;
    unsigned database = call->transaction->database;
    int64_t busy_ms = scripting->server->settings.script_busy_ms;
    run.serve_at_ns = busy_ms ? clock_steady_ns() + busy_ms * NS_PER_MS : INT64_MAX;
    scripting->run = run;

    int script = lua_gettop(lua);
    lua_pushcfunction(lua, describe_error);
    lua_pushcfunction(lua, run_protected);
    lua_pushvalue(lua, script);
    lua_pushinteger(lua, (lua_Integer)key_count);
    lua_sethook(lua, interpreter_hook, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
    reply_result(scripting, interpreter_call(scripting, 2, script + 1));

    lua_settop(lua, script - 1);
    publish_words(lua, "KEYS", NULL, 0);
    publish_words(lua, "ARGV", NULL, 0);
    if (scripting->run.json_configured)
        json_restore_settings(lua);
    interpreter_tidy(scripting);
    buffer_reset(&scripting->scratch, SCRATCH_KEPT);
    call->transaction->database = call->client->database = database;
    scripting->run = (struct script_run){0};
}

/* A script that declares that it writes is refused at the start, not at its first write. */
static const char *refusal_for(const struct call *call, unsigned flags)
{
    if (!(flags & SCRIPT_DECLARES) || (flags & SCRIPT_NO_WRITES))
        return flags & SCRIPT_ALLOW_STALE ? NULL
                                          : replication_read_refusal(call->client->server->replication);
    if (!(call->command->flags & MAY_WRITE))
        return "ERR Can not execute a script with write flag using *_ro command.";
    return execute_refuse_write(
        call->client->server,
        &(struct cost){.intent = flags & SCRIPT_ALLOW_OOM ? INTENT_REMOVE : INTENT_ADD});
}

void scripting_run(struct call *call, const char *digest, int64_t key_count)
{
    struct scripting *scripting = call->client->server->scripting;
    unsigned flags;
    if (!cache_find(scripting, digest, &flags)) {
        reply_error(call->reply, "NOSCRIPT No matching script. Please use EVAL.");
        return;
    }
    const char *refusal = refusal_for(call, flags);
    if (refusal) {
        lua_pop(scripting->lua, 1);
        reply_error(call->reply, "%s", refusal);
        return;
    }
    call->ignores_maxmemory = flags & SCRIPT_DECLARES;
    bool read_only = (flags & SCRIPT_NO_WRITES) || !(call->command->flags & MAY_WRITE);
    run_function(scripting, (struct script_run){.call = call, .digest = digest, .read_only = read_only},
                 (size_t)key_count);
}

bool scripting_add(struct scripting *scripting, struct slice source, bool until_flushed,
                   char digest[DIGEST_SIZE + 1], struct reply *reply)
{
    script_digest(source, digest);
    return cache_add(scripting, source, digest, until_flushed ? CACHE_LOADED : CACHE_RECENT, reply);
}

static bool find_flags(struct scripting *scripting, const char *digest, unsigned *flags)
{
    bool found = cache_find(scripting, digest, flags);
    if (found)
        lua_pop(scripting->lua, 1);
    return found;
}

bool scripting_has(struct scripting *scripting, const char *digest)
{
    unsigned flags;
    return find_flags(scripting, digest, &flags);
}

bool scripting_source_only_reads(struct slice source)
{
    return cache_flags_of(source) & SCRIPT_NO_WRITES;
}

bool scripting_digest_only_reads(struct scripting *scripting, const char *digest)
{
    unsigned flags;
    return find_flags(scripting, digest, &flags) && (flags & SCRIPT_NO_WRITES);
}

enum status scripting_kill(struct scripting *scripting)
{
    if (!scripting->run.call)
        return STATUS_NOT_FOUND;
    if (scripting->run.has_written)
        return STATUS_BUSY;
    scripting->run.killed = true;
    return STATUS_OK;
}
