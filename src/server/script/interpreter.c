#include "server/script/interpreter.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/script/cache.h"
#include "server/script/conversion.h"
#include "server/script/json.h"
#include "server/script/redis_api.h"
#include "server/script/sandbox.h"
#include "server/server.h"

#include <inttypes.h>
#include <sha1.h>

enum {
    INSTRUCTIONS_PER_CHECK = 100, /* few, as one of them may copy a hundred megabytes */
    GARBAGE_ALLOWANCE = MIB,
    SCRATCH_KEPT = 64 * KIB,
    KEY_COUNT_AT = 1, /* among EVAL's arguments */
};

static const char killed_message[] = "Script killed by user with SCRIPT KILL...";

void script_digest(struct slice source, char digest[DIGEST_SIZE + 1])
{
    SHA1Data(source.size ? source.data : SLICE("").data, source.size, digest);
}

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

void interpreter_restart(struct scripting *scripting)
{
    if (scripting->lua)
        lua_close(scripting->lua);
    scripting->lua = lua_newstate(allocate, scripting);
    sandbox_open(scripting->lua);
    cache_open(scripting);
    scripting->collected_memory = scripting->memory;
}

struct scripting *scripting_create(struct server *server)
{
    struct scripting *scripting = memory_allocate(sizeof *scripting);
    *scripting = (struct scripting){.server = server, .memory_limit = SIZE_MAX};
    random_from_system(&scripting->random, sizeof scripting->random);
    interpreter_restart(scripting);
    return scripting;
}

void scripting_destroy(struct scripting *scripting)
{
    lua_close(scripting->lua);
    buffer_free(&scripting->scratch);
    memory_free(scripting->words);
    memory_free(scripting);
}

void interpreter_limit_memory(struct scripting *scripting)
{
    /* A reply or an encoding is built outside Lua, and then copied in. */
    size_t room = memory_guard_buffer_room(scripting->server) / 2;
    scripting->memory_limit = MIN(scripting->server->settings.script_max_memory, scripting->memory + room);
}

bool scripting_push_queue_is_full(struct server *server)
{
    /* A delivery is a client and the two ends of its message. */
    size_t size = server->push_queue.bytes.size + server->push_queue.count * 3 * sizeof(size_t);
    return size > MIN(server->settings.script_max_memory, memory_guard_buffer_room(server));
}

struct scripting_stats scripting_stats(const struct scripting *scripting)
{
    struct scripting_stats stats = {.memory = scripting->memory, .evicted = scripting->evicted};
    for (size_t i = 0; i < CACHE_SHELF_COUNT; i++)
        stats.script_count += scripting->shelves[i].count;
    return stats;
}

int interpreter_call(struct scripting *scripting, int argument_count, int handler)
{
    interpreter_limit_memory(scripting);
    int outcome = lua_pcall(scripting->lua, argument_count, 1, handler);
    scripting->memory_limit = SIZE_MAX;
    return outcome;
}

/* Lua 5.1 does not collect when an allocation fails, so one script's garbage could fail the next. */
void interpreter_tidy(struct scripting *scripting)
{
    size_t allowance = MIN(scripting->collected_memory + GARBAGE_ALLOWANCE,
                           scripting->server->settings.script_max_memory / 4);
    if (scripting->memory > scripting->collected_memory + allowance) {
        lua_gc(scripting->lua, LUA_GCCOLLECT, 0);
        scripting->collected_memory = scripting->memory;
    }
}

bool interpreter_has_room(lua_State *lua, size_t size)
{
    const struct scripting *scripting = scripting_of(lua);
    if (scripting->memory + size > scripting->memory_limit && size <= scripting->memory_limit)
        lua_gc(lua, LUA_GCCOLLECT, 0);
    return scripting->memory + size <= scripting->memory_limit;
}

void interpreter_check_scratch(lua_State *lua, size_t size)
{
    struct buffer *scratch = &scripting_of(lua)->scratch;
    if (interpreter_has_room(lua, 2 * (scratch->size + size)))
        return;
    buffer_reset(scratch, SCRATCH_KEPT);
    luaL_error(lua, "Cannot serialise, larger than script-max-memory");
}

void interpreter_push_scratch(lua_State *lua)
{
    struct buffer *scratch = &scripting_of(lua)->scratch;
    push_slice(lua, buffer_slice(scratch));
    buffer_reset(scratch, SCRATCH_KEPT);
}

static void on_instructions(lua_State *lua, lua_Debug *event)
{
    (void)event;
    interpreter_check_time(lua);
}

bool interpreter_poll(struct scripting *scripting)
{
    struct script_run *run = &scripting->run;
    run->work = 0;
    if (!run->killed && clock_steady_ns() >= run->serve_at_ns) {
        if (!run->overran)
            log_warning("Script %s has run for more than %" PRId64
                        " ms; other clients get BUSY until it ends",
                        run->digest, scripting->server->settings.script_busy_ms);
        run->overran = true;
        server_serve_while_busy(scripting->server);
        run->serve_at_ns = clock_steady_ns() + NS_PER_MS;
    }
    return run->killed;
}

void interpreter_check_time(lua_State *lua)
{
    struct scripting *scripting = scripting_of(lua);
    if (interpreter_poll(scripting)) {
        /* Raise at every instruction from now on, so that catching the error does not help. */
        lua_sethook(lua, on_instructions, LUA_MASKCOUNT, 1);
        lua_sethook(scripting->lua, on_instructions, LUA_MASKCOUNT, 1);
        redis_api_raise(lua, killed_message);
    }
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
        reply_error(reply, "ERR %s script: %s", killed_message, scripting->run.digest);
    else if (scripting->run.has_written)
        handover_force(scripting->run.call->client, buffer_slice(&scripting->scratch));
    else
        reply_raw(reply, buffer_slice(&scripting->scratch));
}

void interpreter_run(struct scripting *scripting, struct script_run run, size_t key_count)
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
    lua_sethook(lua, on_instructions, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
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
