#include "server/script/interpreter_internal.h"

#include "base/log.h"
#include "server/state/server_state.h"

#include <inttypes.h>
#include <sha1.h>

enum {
    GARBAGE_ALLOWANCE = MIB
};

void script_digest(struct slice source, char digest[DIGEST_SIZE + 1])
{
    SHA1Data(source.size ? source.data : SLICE("").data, source.size, digest);
}

void tag_value(lua_State *lua, const char *name)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, name);
}

void push_tagged_text(lua_State *lua, const char *name, struct slice text)
{
    push_slice(lua, text);
    tag_value(lua, name);
}

int push_error(lua_State *lua, const char *message)
{
    lua_pushfstring(lua, "ERR %s", message);
    push_tagged_text(lua, "err", slice_at(lua, -1));
    return 1;
}

int raise_error(lua_State *lua, const char *message)
{
    push_error(lua, message);
    return lua_error(lua);
}

void interpreter_limit_memory(struct scripting *scripting)
{
    /* A reply or an encoding is built outside Lua, and then copied in. */
    size_t room = memory_guard_buffer_room(scripting->server) / 2;
    scripting->memory_limit = MIN(scripting->server->settings.script_max_memory, scripting->memory + room);
}

int interpreter_call(struct scripting *scripting, int argument_count, int handler)
{
    interpreter_limit_memory(scripting);
    /* The next collection may have been put off when there was more room. */
    if (scripting->memory_limit < scripting->memory + 2 * EXTRA_GARBAGE)
        lua_gc(scripting->lua, LUA_GCRESTART, 0);
    int outcome = lua_pcall(scripting->lua, argument_count, 1, handler);
    scripting->memory_limit = SIZE_MAX;
    return outcome;
}

/* Lua 5.1 does not collect when an allocation fails, so one script's garbage could fail the next. */
bool interpreter_is_littered(const struct scripting *scripting)
{
    size_t allowance = MIN(scripting->collected_memory + GARBAGE_ALLOWANCE,
                           scripting->server->settings.script_max_memory / 4);
    return scripting->memory > scripting->collected_memory + allowance;
}

void interpreter_collect(struct scripting *scripting)
{
    lua_gc(scripting->lua, LUA_GCCOLLECT, 0);
    scripting->collected_memory = scripting->memory;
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

void interpreter_hook(lua_State *lua, lua_Debug *event)
{
    (void)event;
    interpreter_check_time(lua);
}

bool interpreter_poll(struct scripting *scripting)
{
    struct script_run *run = &scripting->run;
    run->work = 0;
    if (!run->killed && clock_has_reached(run->serve_at_ns)) {
        if (!run->overran)
            log_warning("Script %s has run for more than %" PRId64
                        " ms; other clients get BUSY until it ends",
                        run->digest, scripting->server->settings.script_busy_ms);
        run->overran = true;
        scripting->busy_server.serve(scripting->busy_server.context);
        run->serve_at_ns = clock_steady_ns() + NS_PER_MS;
    }
    return run->killed;
}

void interpreter_check_time(lua_State *lua)
{
    struct scripting *scripting = scripting_of(lua);
    if (interpreter_poll(scripting)) {
        /* Raise at every instruction from now on, so that catching the error does not help. */
        lua_sethook(lua, interpreter_hook, LUA_MASKCOUNT, 1);
        lua_sethook(scripting->lua, interpreter_hook, LUA_MASKCOUNT, 1);
        raise_error(lua, KILLED_MESSAGE);
    }
}
