/* The Lua state that all scripts share, and the script that is running in it.
 *
 * Lua reports errors by longjmp, so C code that it calls owns no memory of its own: scratch buffers live
 * here. Memory is limited only inside interpreter_call, so Lua's calls cannot fail outside it. */
#pragma once

#include "base/linked_list.h"
#include "base/random.h"
#include "commands/call.h"
#include "server/script/script.h"

#include <lauxlib.h>
#include <lua.h>

#define KILLED_MESSAGE "Script killed by user with SCRIPT KILL..."
#define SCRATCH_KEPT (64 * KIB)
/* The most garbage that may gather beyond Lua's own measure, and its greatest share of the room. */
#define EXTRA_GARBAGE (512 * KIB)
#define ROOM_PER_EXTRA_GARBAGE 32

/* For interpreter_spend. A unit is about one byte looked at. */
enum {
    WORK_PER_CHECK = 10000,
    CALL_WORK = 100, /* of calling a function, or visiting a table's entry */
};

struct script_run {
    struct call *call; /* NULL between scripts */
    const char *digest;
    size_t key_count;
    bool read_only;
    bool resp3; /* what redis.setresp chose */
    bool has_written;
    bool overran;
    bool killed;
    bool json_configured; /* cjson's settings must be put back */
    bool seeded;          /* `random` is in use: the script called math.randomseed */
    struct random random;
    int64_t serve_at_ns; /* when other clients are next answered */
    size_t work;         /* since the clock was last read */
};

/* Values that every run needs lie at the bottom of the state's stack. A C function that Lua calls has a stack
 * of its own, and cannot reach them. */
enum fixed_slot {
    SLOT_FUNCTIONS = 1, /* a table of the kept scripts */
    SLOT_ERROR_HANDLER,
    SLOT_RUNNER,
    SLOT_REPLY_TAGS, /* conversion_open pushes the rest */
};

/* lua_memory_internal.h */
enum {
    BLOCK_CLASSES = 40
};

struct spare_blocks {
    void *first[BLOCK_CLASSES]; /* chains, through each block's first word */
    size_t size;
};

/* cache_internal.h */
enum {
    SOURCE_SLOTS = 1024
};

struct script_cache {
    struct script **by_digest; /* chains; their number is a power of two */
    size_t chain_count;
    uint64_t multiplier;                    /* random and odd, so that nobody can choose a script's chain */
    struct script *by_source[SOURCE_SLOTS]; /* the last script with that hash, to spare EVAL the SHA-1 */
    struct linked_list loaded;
    struct linked_list evictable; /* the least recently used first */
    size_t evictable_size;        /* of their sources */
    uint64_t evicted;
};

struct scripting {
    struct server *server;
    struct busy_server busy_server;
    lua_State *lua;
    size_t memory;
    size_t memory_limit;     /* SIZE_MAX outside interpreter_call */
    size_t collected_memory; /* after the last full collection */
    struct script_run run;
    struct random random;

    struct spare_blocks spare;
    struct script_cache cache;

    struct buffer scratch; /* a reply on its way into or out of Lua, or text being put together */
    struct slice *words;
    size_t word_capacity;
};

static inline struct scripting *scripting_of(lua_State *lua)
{
    void *scripting;
    lua_getallocf(lua, &scripting);
    return scripting;
}

/* lua_pcall for one result, under the memory limit. */
int interpreter_call(struct scripting *scripting, int argument_count, int handler);
/* For the time between scripts: whether Lua holds so much more than after interpreter_collect that it should
 * be called again. */
bool interpreter_is_littered(const struct scripting *scripting);
void interpreter_collect(struct scripting *scripting);

/* Lets other clients hear BUSY once the script has overrun, and returns whether it was killed. */
bool interpreter_poll(struct scripting *scripting);
/* The same, but raises an error if it was killed. */
void interpreter_check_time(lua_State *lua);
/* That, as a hook for Lua. */
void interpreter_hook(lua_State *lua, lua_Debug *event);

/* No hook runs inside a C function, so one that can take long calls this as it goes. */
static inline void interpreter_spend(lua_State *lua, size_t work)
{
    struct script_run *run = &scripting_of(lua)->run;
    run->work += work;
    if (run->work >= WORK_PER_CHECK)
        interpreter_check_time(lua);
}

/* Whether the script may use `size` more bytes. If need be, it collects garbage first. */
bool interpreter_has_room(lua_State *lua, size_t size);

/* For text that is put together in the scratch buffer: call before adding `size` bytes. Raises an error
 * unless the memory limit has room for both the text and the string that it is to become. */
void interpreter_check_scratch(lua_State *lua, size_t size);
/* Pushes that string. */
void interpreter_push_scratch(lua_State *lua);

/* Replaces the value on top of the stack with {name = value}. */
void tag_value(lua_State *lua, const char *name);
/* Pushes {name = text}: a status or an error. */
void push_tagged_text(lua_State *lua, const char *name, struct slice text);

/* Pushes {err = "ERR message"} and returns 1, or raises it. */
int push_error(lua_State *lua, const char *message);
int raise_error(lua_State *lua, const char *message);

/* Writes a NUL too. */
void script_digest(struct slice source, char digest[DIGEST_SIZE + 1]);

static inline void push_slice(lua_State *lua, struct slice bytes)
{
    lua_pushlstring(lua, bytes.size ? (const char *)bytes.data : "", bytes.size);
}

/* The string or number at `index`, for as long as it stays there. Empty for any other type. */
static inline struct slice slice_at(lua_State *lua, int index)
{
    size_t size;
    const char *text = lua_tolstring(lua, index, &size);
    return slice_of(text, size);
}

/* Pushes the table's field without consulting a metatable, and returns its type. */
static inline int push_field(lua_State *lua, int table, const char *name)
{
    lua_pushstring(lua, name);
    lua_rawget(lua, table < 0 ? table - 1 : table);
    return lua_type(lua, -1);
}

/* Sets `memory_limit` to script-max-memory, or less if the process is short of memory. */
void interpreter_limit_memory(struct scripting *scripting);
