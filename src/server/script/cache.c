#include "server/script/cache.h"

#include "server/script/sandbox.h"
#include "server/server.h"

enum {
    GENERATION_LIMIT = 1000,
    GENERATION_SHARE = 32, /* a generation's sources take at most this fraction of script-max-memory */
    SHOWN_LIMIT = 128,
};

/* Each shelf is a table in Lua's registry, from digests to arrays of these. */
enum entry_slot {
    SLOT_FUNCTION = 1,
    SLOT_FLAGS,
    SLOT_SOURCE_SIZE,
};

static const char *const shelf_names[CACHE_SHELF_COUNT] = {"venn.loaded", "venn.recent", "venn.older"};

static void empty_shelf(struct scripting *scripting, enum cache_shelf shelf)
{
    lua_newtable(scripting->lua);
    lua_setfield(scripting->lua, LUA_REGISTRYINDEX, shelf_names[shelf]);
    scripting->shelves[shelf] = (struct cache_generation){0};
}

void cache_open(struct scripting *scripting)
{
    for (enum cache_shelf shelf = 0; shelf < CACHE_SHELF_COUNT; shelf++)
        empty_shelf(scripting, shelf);
}

/* Of the entry on top of the stack. */
static size_t slot_number(lua_State *lua, enum entry_slot slot)
{
    lua_rawgeti(lua, -1, (int)slot);
    size_t number = (size_t)lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return number;
}

/* Returns the shelf and pushes the entry, or returns CACHE_SHELF_COUNT. */
static enum cache_shelf push_entry(lua_State *lua, const char *digest)
{
    enum cache_shelf shelf = 0;
    for (; shelf < CACHE_SHELF_COUNT; shelf++) {
        lua_getfield(lua, LUA_REGISTRYINDEX, shelf_names[shelf]);
        lua_getfield(lua, -1, digest);
        lua_remove(lua, -2);
        if (lua_istable(lua, -1))
            break;
        lua_pop(lua, 1);
    }
    return shelf;
}

/* Puts the entry on top of the stack on a shelf, and leaves it on the stack. */
static void shelve(struct scripting *scripting, const char *digest, enum cache_shelf shelf)
{
    lua_State *lua = scripting->lua;
    struct cache_generation *generation = &scripting->shelves[shelf];
    if (shelf == CACHE_RECENT &&
        (generation->count == GENERATION_LIMIT ||
         generation->source_size > scripting->server->settings.script_max_memory / GENERATION_SHARE)) {
        scripting->evicted += scripting->shelves[CACHE_OLDER].count;
        scripting->shelves[CACHE_OLDER] = *generation;
        lua_getfield(lua, LUA_REGISTRYINDEX, shelf_names[CACHE_RECENT]);
        lua_setfield(lua, LUA_REGISTRYINDEX, shelf_names[CACHE_OLDER]);
        empty_shelf(scripting, CACHE_RECENT);
    }
    generation->count++;
    generation->source_size += slot_number(lua, SLOT_SOURCE_SIZE);
    lua_getfield(lua, LUA_REGISTRYINDEX, shelf_names[shelf]);
    lua_pushvalue(lua, -2);
    lua_setfield(lua, -2, digest);
    lua_pop(lua, 1);
}

/* Pushes the entry, having moved it up to `wanted` if it was further down. */
static bool push_promoted(struct scripting *scripting, const char *digest, enum cache_shelf wanted)
{
    lua_State *lua = scripting->lua;
    enum cache_shelf shelf = push_entry(lua, digest);
    if (shelf == CACHE_SHELF_COUNT)
        return false;
    if (shelf > wanted) {
        scripting->shelves[shelf].count--;
        scripting->shelves[shelf].source_size -= slot_number(lua, SLOT_SOURCE_SIZE);
        lua_getfield(lua, LUA_REGISTRYINDEX, shelf_names[shelf]);
        lua_pushnil(lua);
        lua_setfield(lua, -2, digest);
        lua_pop(lua, 1);
        shelve(scripting, digest, wanted);
    }
    return true;
}

bool cache_find(struct scripting *scripting, const char *digest, unsigned *flags)
{
    if (!push_promoted(scripting, digest, CACHE_RECENT))
        return false;
    *flags = (unsigned)slot_number(scripting->lua, SLOT_FLAGS);
    lua_rawgeti(scripting->lua, -1, SLOT_FUNCTION);
    lua_remove(scripting->lua, -2);
    return true;
}

static struct slice take_until(struct slice *rest, uint8_t separator)
{
    const uint8_t *end = memchr(rest->data, separator, rest->size);
    struct slice taken = slice_of(rest->data, end ? (size_t)(end - rest->data) : rest->size);
    size_t passed = taken.size + (end != NULL);
    *rest = slice_of(rest->data + passed, rest->size - passed);
    return taken;
}

static bool refuse_word(struct reply *reply, const char *message, struct slice word)
{
    reply_error(reply, "ERR %s: %.*s", message, (int)MIN(word.size, SHOWN_LIMIT), word.data);
    return false;
}

static bool parse_flags(struct slice list, unsigned *flags, struct reply *reply)
{
    while (list.size) {
        struct slice flag = take_until(&list, ',');
        if (slice_is(flag, "no-writes"))
            *flags |= SCRIPT_NO_WRITES;
        else if (slice_is(flag, "allow-oom"))
            *flags |= SCRIPT_ALLOW_OOM;
        else if (slice_is(flag, "allow-stale"))
            *flags |= SCRIPT_ALLOW_STALE;
        else if (!slice_is(flag, "no-cluster") && !slice_is(flag, "allow-cross-slot-keys"))
            return refuse_word(reply, "Unexpected flag in script shebang", flag);
    }
    return true;
}

/* Takes a first line such as "#!lua flags=no-writes" off the source, but for its line break. */
static bool parse_shebang(struct slice *source, unsigned *flags, struct reply *reply)
{
    if (source->size < 2 || memcmp(source->data, "#!", 2) != 0)
        return true;
    const uint8_t *end = memchr(source->data, '\n', source->size);
    if (!end) {
        reply_error(reply, "ERR Invalid script shebang");
        return false;
    }
    struct slice line = slice_of(source->data, (size_t)(end - source->data) - (end[-1] == '\r'));
    *source = slice_of(source->data + line.size, source->size - line.size);
    *flags = SCRIPT_DECLARES;

    struct slice engine = take_until(&line, ' ');
    if (!slice_equal(engine, SLICE("#!lua")))
        return refuse_word(reply, "Unexpected engine in script shebang", engine);
    while (line.size) {
        struct slice option = take_until(&line, ' '), list = option;
        if (option.size && !slice_is(take_until(&list, '='), "flags"))
            return refuse_word(reply, "Unknown lua shebang option", option);
        if (!parse_flags(list, flags, reply))
            return false;
    }
    return true;
}

static int compile(lua_State *lua)
{
    const struct slice *source = lua_touserdata(lua, 1);
    return sandbox_compile(lua, *source, "@user_script") ? 1 : lua_error(lua);
}

bool cache_add(struct scripting *scripting, struct slice source, const char *digest, enum cache_shelf shelf,
               struct reply *reply)
{
    lua_State *lua = scripting->lua;
    if (push_promoted(scripting, digest, shelf)) {
        lua_pop(lua, 1);
        return true;
    }
    unsigned flags = 0;
    if (!parse_shebang(&source, &flags, reply))
        return false;

    int base = lua_gettop(lua);
    lua_createtable(lua, SLOT_SOURCE_SIZE, 0);
    lua_pushcfunction(lua, compile);
    lua_pushlightuserdata(lua, &source);
    bool compiled = interpreter_call(scripting, 1, 0) == 0;
    if (compiled) {
        lua_rawseti(lua, -2, SLOT_FUNCTION);
        lua_pushinteger(lua, flags);
        lua_rawseti(lua, -2, SLOT_FLAGS);
        lua_pushinteger(lua, (lua_Integer)source.size);
        lua_rawseti(lua, -2, SLOT_SOURCE_SIZE);
        shelve(scripting, digest, shelf);
    } else {
        reply_error(reply, "ERR Error compiling script (new function): %s", lua_tostring(lua, -1));
    }
    lua_settop(lua, base);
    interpreter_tidy(scripting);
    return compiled;
}
