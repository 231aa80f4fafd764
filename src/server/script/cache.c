#include "server/script/cache_internal.h"

#include "server/script/sandbox_internal.h"
#include "server/state/server_state.h"

enum {
    TIER_LIMIT = 1000,
    TIER_SHARE = 32, /* a tier's sources take at most this fraction of script-max-memory */
    SHOWN_LIMIT = 128,
};

/* Each tier is a table in Lua's registry, from digests to arrays of these. */
enum entry_slot {
    SLOT_FUNCTION = 1,
    SLOT_FLAGS,
    SLOT_SOURCE_SIZE,
};

static const char *const tier_names[CACHE_TIER_COUNT] = {"venn.loaded", "venn.recent", "venn.older"};

static void empty_tier(struct scripting *scripting, enum cache_tier tier)
{
    lua_newtable(scripting->lua);
    lua_setfield(scripting->lua, LUA_REGISTRYINDEX, tier_names[tier]);
    scripting->tiers[tier] = (struct tier_size){0};
}

void cache_open(struct scripting *scripting)
{
    for (enum cache_tier tier = 0; tier < CACHE_TIER_COUNT; tier++)
        empty_tier(scripting, tier);
}

/* Of the entry on top of the stack. */
static size_t slot_number(lua_State *lua, enum entry_slot slot)
{
    lua_rawgeti(lua, -1, (int)slot);
    size_t number = (size_t)lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return number;
}

/* Returns the tier and pushes the entry, or returns CACHE_TIER_COUNT. */
static enum cache_tier push_entry(lua_State *lua, const char *digest)
{
    enum cache_tier tier = 0;
    for (; tier < CACHE_TIER_COUNT; tier++) {
        lua_getfield(lua, LUA_REGISTRYINDEX, tier_names[tier]);
        lua_getfield(lua, -1, digest);
        lua_remove(lua, -2);
        if (lua_istable(lua, -1))
            break;
        lua_pop(lua, 1);
    }
    return tier;
}

/* Puts the entry on top of the stack in a tier, and leaves it on the stack. */
static void put_in_tier(struct scripting *scripting, const char *digest, enum cache_tier tier)
{
    lua_State *lua = scripting->lua;
    struct tier_size *tier_size = &scripting->tiers[tier];
    if (tier == CACHE_RECENT &&
        (tier_size->count == TIER_LIMIT ||
         tier_size->source_size > scripting->server->settings.script_max_memory / TIER_SHARE)) {
        scripting->evicted += scripting->tiers[CACHE_OLDER].count;
        scripting->tiers[CACHE_OLDER] = *tier_size;
        lua_getfield(lua, LUA_REGISTRYINDEX, tier_names[CACHE_RECENT]);
        lua_setfield(lua, LUA_REGISTRYINDEX, tier_names[CACHE_OLDER]);
        empty_tier(scripting, CACHE_RECENT);
    }
    tier_size->count++;
    tier_size->source_size += slot_number(lua, SLOT_SOURCE_SIZE);
    lua_getfield(lua, LUA_REGISTRYINDEX, tier_names[tier]);
    lua_pushvalue(lua, -2);
    lua_setfield(lua, -2, digest);
    lua_pop(lua, 1);
}

/* Pushes the entry, having moved it up to `wanted` if it was further down. */
static bool push_promoted(struct scripting *scripting, const char *digest, enum cache_tier wanted)
{
    lua_State *lua = scripting->lua;
    enum cache_tier tier = push_entry(lua, digest);
    if (tier == CACHE_TIER_COUNT)
        return false;
    if (tier > wanted) {
        scripting->tiers[tier].count--;
        scripting->tiers[tier].source_size -= slot_number(lua, SLOT_SOURCE_SIZE);
        lua_getfield(lua, LUA_REGISTRYINDEX, tier_names[tier]);
        lua_pushnil(lua);
        lua_setfield(lua, -2, digest);
        lua_pop(lua, 1);
        put_in_tier(scripting, digest, wanted);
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

unsigned cache_flags_of(struct slice source)
{
    struct buffer complaint = {0};
    unsigned flags = 0;
    bool is_valid = parse_shebang(&source, &flags, &(struct reply){.out = &complaint, .limit = SIZE_MAX});
    buffer_free(&complaint);
    return is_valid ? flags : 0;
}

static int compile(lua_State *lua)
{
    const struct slice *source = lua_touserdata(lua, 1);
    return sandbox_compile(lua, *source, "@user_script") ? 1 : lua_error(lua);
}

bool cache_add(struct scripting *scripting, struct slice source, const char *digest, enum cache_tier tier,
               struct reply *reply)
{
    lua_State *lua = scripting->lua;
    if (push_promoted(scripting, digest, tier)) {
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
        put_in_tier(scripting, digest, tier);
    } else {
        reply_error(reply, "ERR Error compiling script (new function): %s", lua_tostring(lua, -1));
    }
    lua_settop(lua, base);
    interpreter_tidy(scripting);
    return compiled;
}
