#include "server/script/script.h"

#include "base/memory.h"
#include "server/clients/handover.h"
#include "server/replication/replication.h"
#include "server/script/cache_internal.h"
#include "server/script/conversion_internal.h"
#include "server/script/json_internal.h"
#include "server/script/lua_memory_internal.h"
#include "server/script/sandbox_internal.h"
#include "server/session/execute.h"

enum {
    INSTRUCTIONS_PER_CHECK = 100, /* few, as one of them may copy a hundred megabytes */
    KEY_COUNT_AT = 1,             /* among EVAL's arguments */
};

/* Of the closure that runs a script. */
enum runner_upvalue {
    UPVALUE_GLOBALS = 1,
    UPVALUE_KEYS_NAME,
    UPVALUE_ARGV_NAME,
};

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

static void publish_words(lua_State *lua, enum runner_upvalue name, const struct slice *words, size_t count)
{
    lua_pushvalue(lua, lua_upvalueindex((int)name));
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        push_slice(lua, words[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    lua_rawset(lua, lua_upvalueindex(UPVALUE_GLOBALS));
}

/* Takes the script's function. */
static int run_protected(lua_State *lua)
{
    const struct script_run *run = &scripting_of(lua)->run;
    const struct slice *keys = run->call->args + KEY_COUNT_AT + 1;
    size_t word_count = run->call->count - KEY_COUNT_AT - 1;
    publish_words(lua, UPVALUE_KEYS_NAME, keys, run->key_count);
    publish_words(lua, UPVALUE_ARGV_NAME, keys + run->key_count, word_count - run->key_count);
    lua_call(lua, 0, 1);
    return 1;
}

/* The last script's KEYS and ARGV are garbage too. */
static void collect_garbage(struct scripting *scripting)
{
    lua_State *lua = scripting->lua;
    lua_getupvalue(lua, SLOT_RUNNER, UPVALUE_GLOBALS);
    for (int name = UPVALUE_KEYS_NAME; name <= UPVALUE_ARGV_NAME; name++) {
        lua_getupvalue(lua, SLOT_RUNNER, name);
        lua_pushboolean(lua, false);
        lua_rawset(lua, -3);
    }
    lua_pop(lua, 1);
    interpreter_collect(scripting);
}

static void tidy(struct scripting *scripting)
{
    if (interpreter_is_littered(scripting))
        collect_garbage(scripting);
}

/* No script can change the state, so there is no need for a new one. */
void scripting_flush(struct scripting *scripting)
{
    cache_clear(scripting);
    /* A collection only halves the stacks and the table of strings. */
    size_t before;
    do {
        before = scripting->memory;
        collect_garbage(scripting);
    } while (scripting->memory + SCRATCH_KEPT < before);
}

static void push_fixed_slots(lua_State *lua)
{
    lua_newtable(lua);
    lua_pushcfunction(lua, describe_error);
    sandbox_open(lua);
    lua_pushliteral(lua, "KEYS");
    lua_pushliteral(lua, "ARGV");
    lua_pushcclosure(lua, run_protected, UPVALUE_ARGV_NAME);
    conversion_open(lua);
}

struct scripting *scripting_create(struct server *server, struct busy_server busy_server)
{
    struct scripting *scripting = memory_allocate(sizeof *scripting);
    *scripting = (struct scripting){.server = server, .busy_server = busy_server, .memory_limit = SIZE_MAX};
    random_from_system(&scripting->random, sizeof scripting->random);
    random_from_system(&scripting->cache.multiplier, sizeof scripting->cache.multiplier);
    scripting->cache.multiplier |= 1;
    lua_memory_open(scripting);
    push_fixed_slots(scripting->lua);
    collect_garbage(scripting);
    return scripting;
}

void scripting_destroy(struct scripting *scripting)
{
    cache_clear(scripting);
    lua_memory_close(scripting);
    buffer_free(&scripting->scratch);
    memory_free(scripting->words);
    memory_free(scripting);
}

struct scripting_stats scripting_stats(const struct scripting *scripting)
{
    const struct script_cache *cache = &scripting->cache;
    return (struct scripting_stats){.memory = scripting->memory,
                                    .script_count = cache->loaded.count + cache->evictable.count,
                                    .evicted = cache->evicted};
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

/* Runs the function with KEYS and ARGV from the run's call, and replies. */
static void run_function(struct scripting *scripting, int function)
{
    lua_State *lua = scripting->lua;
    struct script_run *run = &scripting->run;
    struct call *call = run->call;
    unsigned database = call->transaction->database;
    int64_t busy_ms = scripting->server->settings.script_busy_ms;
    run->serve_at_ns = busy_ms ? server_time_after(scripting->server, busy_ms) : INT64_MAX;

    int base = lua_gettop(lua);
    lua_pushvalue(lua, SLOT_RUNNER);
    lua_rawgeti(lua, SLOT_FUNCTIONS, function);
    lua_sethook(lua, interpreter_hook, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
    reply_result(scripting, interpreter_call(scripting, 1, SLOT_ERROR_HANDLER));

    lua_settop(lua, base);
    if (run->json_configured)
        json_restore_settings(lua);
    tidy(scripting);
    buffer_reset(&scripting->scratch, SCRATCH_KEPT);
    call->transaction->database = call->client->database = database;
    run->call = NULL;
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

void scripting_run(struct call *call, const struct script *script, size_t key_count)
{
    struct scripting *scripting = call->client->server->scripting;
    const char *refusal = refusal_for(call, script->flags);
    if (refusal) {
        reply_error(call->reply, "%s", refusal);
        return;
    }
    call->ignores_maxmemory = script->flags & SCRIPT_DECLARES;
    bool read_only = (script->flags & SCRIPT_NO_WRITES) || !(call->command->flags & MAY_WRITE);
    scripting->run = (struct script_run){
        .call = call, .digest = script->digest, .key_count = key_count, .read_only = read_only};
    run_function(scripting, script->function);
}

const struct script *scripting_add(struct scripting *scripting, struct slice source, bool until_flushed,
                                   struct reply *reply)
{
    const struct script *script = cache_add(scripting, source, until_flushed, reply);
    tidy(scripting);
    return script;
}

const struct script *scripting_find(struct scripting *scripting, struct slice digest)
{
    if (digest.size != DIGEST_SIZE)
        return NULL;
    char lowered[DIGEST_SIZE];
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        lowered[i] = (char)ascii_lower(digest.data[i]);
    return cache_find(&scripting->cache, lowered);
}

const char *script_digest_of(const struct script *script)
{
    return script->digest;
}

bool scripting_source_only_reads(struct slice source)
{
    return cache_flags_of(source) & SCRIPT_NO_WRITES;
}

bool scripting_digest_only_reads(struct scripting *scripting, struct slice digest)
{
    const struct script *script = scripting_find(scripting, digest);
    return script && (script->flags & SCRIPT_NO_WRITES);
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
