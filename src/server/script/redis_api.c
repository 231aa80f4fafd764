#include "server/script/redis_api_internal.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/score.h"
#include "server/clients/handover.h"
#include "server/clients/push_queue.h"
#include "server/replication/replication.h"
#include "server/script/conversion_internal.h"
#include "server/session/execute.h"
#include "server/state/server_state.h"

#include <math.h>

enum log_level {
    LEVEL_DEBUG,
    LEVEL_VERBOSE,
    LEVEL_NOTICE,
    LEVEL_WARNING,
};

enum replication_mode {
    REPLICATE_NONE,
    REPLICATE_LOG,
    REPLICATE_REPLICAS,
    REPLICATE_ALL,
};

enum {
    LOGGED_SIZE_LIMIT = 1024,
    REDIS_VERSION_NUMBER = 0x070200, /* REDIS_VERSION, a byte for each part */
};

/* Lua's own conversion keeps 14 digits, which would round ids and scores. */
static void spell_number(lua_State *lua, int index)
{
    double number = lua_tonumber(lua, index);
    uint8_t room[MAX((int)SCORE_TEXT_SIZE, (int)INTEGER_TEXT_SIZE)];
    if (isnan(number))
        lua_pushliteral(lua, "nan");
    else if (fabs(number) < 0x1p63 && number == trunc(number))
        push_slice(lua, integer_format((int64_t)number, room));
    else
        push_slice(lua, score_format(number, room));
    lua_replace(lua, index);
}

/* Makes a request of the arguments, whose words point into them. Returns what is wrong, or NULL. */
static const char *read_request(lua_State *lua, struct request *request)
{
    struct scripting *scripting = scripting_of(lua);
    size_t count = (size_t)lua_gettop(lua);
    if (count == 0)
        return "Please specify at least one argument for this redis lib call";
    scripting->words = memory_grow(scripting->words, &scripting->word_capacity, count, sizeof(struct slice));
    *request = (struct request){.words = scripting->words, .count = count};
    for (int index = 1; index <= (int)count; index++) {
        int type = lua_type(lua, index);
        if (type == LUA_TNUMBER)
            spell_number(lua, index);
        else if (type != LUA_TSTRING)
            return "Lua redis lib command arguments must be strings or integers";
        scripting->words[index - 1] = slice_at(lua, index);
        if (scripting->words[index - 1].size > scripting->server->settings.max_argument_size)
            return "argument is larger than proto-max-bulk-len";
        request->size += scripting->words[index - 1].size;
    }
    /* Lua keeps a string once however often it is passed, and a command copies it each time. */
    if (request->size > scripting->memory_limit)
        return "the arguments are larger than script-max-memory";
    request->entry = command_table_find(scripting->server->commands, request->words, count);
    return request->entry ? NULL : "Unknown Redis command called from script";
}

static const char *refusal_for(const struct script_run *run, const struct request *request)
{
    const struct command *command = request->entry->command;
    if (!command_arity_fits(command, request_arg_count(request)))
        return "Wrong number of args calling Redis command from script";
    if (command->flags & NO_SCRIPT)
        return "This Redis command is not allowed from script";
    if (!runs_while_stale(command->flags) && replication_read_refusal(run->call->client->server->replication))
        return "Can not execute the command on a stale replica";
    bool publishes = command->flags & PUBLISHES;
    if (run->read_only && (publishes || (command->flags & WRITES)))
        return "Write commands are not allowed from read-only scripts.";
    if (publishes && push_queue_is_full(run->call->client->server))
        return "the script has published more than script-max-memory";
    return NULL;
}

/* In Lua's registry: the reply that accept_reply has converted. */
static const char accepted_reply[] = "venn.accepted-reply";

static int keep_converted(lua_State *lua)
{
    push_reply(lua, buffer_slice(&scripting_of(lua)->scratch));
    lua_setfield(lua, LUA_REGISTRYINDEX, accepted_reply);
    return 0;
}

/* Lua may lack the memory for a reply, so it is converted before the command removes what it returns. */
static bool accept_reply(struct reply *reply)
{
    lua_State *lua = reply->context;
    struct script_run *run = &scripting_of(lua)->run;
    if (!handover_is_open(run->call->client) || lua_cpcall(lua, keep_converted, NULL) != 0)
        return false;
    reply->context = NULL; /* which tells run_command */
    return true;
}

static void push_accepted(lua_State *lua)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, accepted_reply);
    lua_pushboolean(lua, false);
    lua_setfield(lua, LUA_REGISTRYINDEX, accepted_reply);
}

/* Pushes the command's reply, and returns false if that is an error. */
static bool run_command(lua_State *lua)
{
    struct scripting *scripting = scripting_of(lua);
    struct script_run *run = &scripting->run;
    interpreter_check_time(lua);
    struct request request;
    const char *refusal = read_request(lua, &request);
    if (!refusal)
        refusal = refusal_for(run, &request);
    if (refusal) {
        push_error(lua, refusal);
        return false;
    }

    scripting->scratch.size = 0;
    struct reply reply = {.out = &scripting->scratch,
                          .limit =
                              MIN(scripting->memory_limit, memory_guard_buffer_room(scripting->server) / 2),
                          .resp3 = run->resp3,
                          .accept = accept_reply,
                          .context = lua};
    execute_from_script(run->call, &request, &reply);
    interpreter_limit_memory(scripting);
    lua_settop(lua, 0); /* the arguments may have filled the stack */
    if (request.entry->command->flags & WRITES)
        run->has_written = transaction_has_written(run->call->transaction);
    if (reply.overflowed) {
        push_error(lua, handover_is_open(run->call->client) ? "the reply is larger than script-max-memory"
                                                            : "the client can be sent no more replies");
        return false;
    }
    if (reply.context)
        push_reply(lua, buffer_slice(reply.out));
    else
        push_accepted(lua);
    return reply.out->data[0] != '-';
}

static int api_call(lua_State *lua)
{
    return run_command(lua) ? 1 : lua_error(lua);
}

static int api_pcall(lua_State *lua)
{
    run_command(lua);
    return 1;
}

static bool has_one_string(lua_State *lua)
{
    return lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING;
}

static int api_status_reply(lua_State *lua)
{
    if (!has_one_string(lua))
        return push_error(lua, "wrong number or type of arguments");
    push_tagged_text(lua, "ok", slice_at(lua, 1));
    return 1;
}

/* The first word is the error's code. A lone word gets the usual one. */
static int api_error_reply(lua_State *lua)
{
    if (!has_one_string(lua))
        return push_error(lua, "wrong number or type of arguments");
    const char *text = lua_tostring(lua, 1);
    text += *text == '-';
    if (!strchr(text, ' '))
        text = lua_pushfstring(lua, "ERR %s", text);
    size_t size = strlen(text);
    while (text[size - 1] == '\r' || text[size - 1] == '\n')
        size--;
    push_tagged_text(lua, "err", slice_of(text, size));
    return 1;
}

static int api_sha1hex(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "wrong number of arguments");
    char digest[DIGEST_SIZE + 1];
    script_digest(slice_at(lua, 1), digest);
    lua_pushstring(lua, digest);
    return 1;
}

static int api_log(lua_State *lua)
{
    if (lua_gettop(lua) < 2)
        return raise_error(lua, "redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1))
        return raise_error(lua, "First argument must be a number (log level).");
    double level = lua_tonumber(lua, 1);
    if (!(level >= LEVEL_DEBUG && level <= LEVEL_WARNING))
        return raise_error(lua, "Invalid debug level.");
    struct buffer *line = &scripting_of(lua)->scratch;
    line->size = 0;
    for (int index = 2; index <= lua_gettop(lua) && line->size < LOGGED_SIZE_LIMIT; index++) {
        struct slice piece = slice_at(lua, index);
        buffer_append_byte(line, ' ');
        buffer_append(line, slice_of(piece.data, MIN(piece.size, LOGGED_SIZE_LIMIT)));
    }
    if (level >= LEVEL_NOTICE)
        (level >= LEVEL_WARNING ? log_warning : log_notice)("Script:%.*s", (int)line->size, line->data);
    return 0;
}

static int api_setresp(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "redis.setresp() requires one argument.");
    double version = lua_tonumber(lua, 1);
    if (version != 2 && version != 3)
        return raise_error(lua, "RESP version must be 2 or 3.");
    scripting_of(lua)->run.resp3 = version == 3;
    return 0;
}

static int api_set_repl(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "redis.set_repl() requires one argument.");
    if (lua_tonumber(lua, 1) != REPLICATE_ALL)
        return raise_error(lua, "Invalid replication flags. Venn logs every write: use REPL_ALL.");
    return 0;
}

/* Asks that a script's effects be logged rather than its text, which they always are. */
static int api_replicate_commands(lua_State *lua)
{
    lua_pushboolean(lua, true);
    return 1;
}

/* The one user may run every command that exists. */
static int api_acl_check_cmd(lua_State *lua)
{
    struct request request;
    const char *problem = read_request(lua, &request);
    if (problem)
        return raise_error(lua,
                           lua_gettop(lua) ? "Invalid command passed to redis.acl_check_cmd()" : problem);
    lua_pushboolean(lua, true);
    return 1;
}

int redis_api_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"call", api_call},
        {"pcall", api_pcall},
        {"status_reply", api_status_reply},
        {"error_reply", api_error_reply},
        {"sha1hex", api_sha1hex},
        {"log", api_log},
        {"setresp", api_setresp},
        {"set_repl", api_set_repl},
        {"replicate_commands", api_replicate_commands},
        {"acl_check_cmd", api_acl_check_cmd},
        {0},
    };
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        {"LOG_DEBUG", LEVEL_DEBUG},         {"LOG_VERBOSE", LEVEL_VERBOSE},
        {"LOG_NOTICE", LEVEL_NOTICE},       {"LOG_WARNING", LEVEL_WARNING},
        {"REPL_NONE", REPLICATE_NONE},      {"REPL_AOF", REPLICATE_LOG},
        {"REPL_SLAVE", REPLICATE_REPLICAS}, {"REPL_REPLICA", REPLICATE_REPLICAS},
        {"REPL_ALL", REPLICATE_ALL},        {"REDIS_VERSION_NUM", REDIS_VERSION_NUMBER},
    };
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        lua_pushinteger(lua, constants[i].value);
        lua_setfield(lua, -2, constants[i].name);
    }
    lua_pushliteral(lua, REDIS_VERSION);
    lua_setfield(lua, -2, "REDIS_VERSION");
    return 1;
}
