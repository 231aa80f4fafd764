#include "server/script/cache_internal.h"

#include "base/memory.h"
#include "server/script/sandbox_internal.h"
#include "server/state/server_state.h"

#include <xxhash.h>

enum {
    EVICTABLE_LIMIT = 1000,
    EVICTABLE_SHARE = 32, /* their sources take at most this fraction of script-max-memory, and one more */
    KEPT_SOURCE_LIMIT = 32 * KIB,
    FEWEST_CHAINS = 16,
    SHOWN_LIMIT = 128,
};

static struct slice kept_source(struct slice source)
{
    return source.size <= KEPT_SOURCE_LIMIT ? source : SLICE("");
}

/* What counts as Lua's memory, beside the function. */
static size_t script_size(const struct script *script)
{
    return sizeof *script + kept_source(slice_of(script->source, script->source_size)).size;
}

static struct script **chain_of(const struct script_cache *cache, const char *digest)
{
    uint64_t mixed = (load_u64(digest) ^ load_u64(digest + sizeof mixed) << 4) * cache->multiplier;
    return &cache->by_digest[mixed >> (__builtin_clzll(cache->chain_count) + 1)];
}

static void add_to_chain(struct script_cache *cache, struct script *script)
{
    struct script **chain = chain_of(cache, script->digest);
    script->next_by_digest = *chain;
    *chain = script;
}

static void double_chains(struct script_cache *cache)
{
    struct script **old = cache->by_digest;
    size_t old_count = cache->chain_count;
    cache->chain_count = MAX(2 * old_count, FEWEST_CHAINS);
    cache->by_digest = memory_zeroed(cache->chain_count, sizeof(struct script *));
    for (size_t i = 0; i < old_count; i++) {
        for (struct script *script = old[i], *next; script; script = next) {
            next = script->next_by_digest;
            add_to_chain(cache, script);
        }
    }
    memory_free(old);
}

static void unlist(struct script_cache *cache, struct script *script)
{
    if (script->link.linked_list == &cache->evictable)
        cache->evictable_size -= script->source_size;
    linked_list_remove(&script->link);
}

/* A script that was loaded stays so. */
static void note_use(struct script_cache *cache, struct script *script, bool until_flushed)
{
    if (script->link.linked_list == &cache->loaded)
        return;
    unlist(cache, script);
    linked_list_append(until_flushed ? &cache->loaded : &cache->evictable, &script->link);
    cache->evictable_size += until_flushed ? 0 : script->source_size;
}

static void drop_first(struct scripting *scripting, struct linked_list *list)
{
    struct script_cache *cache = &scripting->cache;
    struct script *script = CONTAINER_OF(list->first, struct script, link);
    struct script **place = chain_of(cache, script->digest);
    while (*place != script)
        place = &(*place)->next_by_digest;
    *place = script->next_by_digest;
    if (cache->by_source[script->source_slot] == script)
        cache->by_source[script->source_slot] = NULL;
    unlist(cache, script);
    luaL_unref(scripting->lua, SLOT_FUNCTIONS, script->function);
    scripting->memory -= script_size(script);
    memory_free(script);
}

void cache_clear(struct scripting *scripting)
{
    struct script_cache *cache = &scripting->cache;
    while (cache->loaded.count || cache->evictable.count)
        drop_first(scripting, cache->loaded.count ? &cache->loaded : &cache->evictable);
    memory_free(cache->by_digest);
    cache->by_digest = NULL;
    cache->chain_count = 0;
    lua_newtable(scripting->lua);
    lua_replace(scripting->lua, SLOT_FUNCTIONS);
}

struct script *cache_find(struct script_cache *cache, const char digest[DIGEST_SIZE])
{
    struct script *script = cache->chain_count ? *chain_of(cache, digest) : NULL;
    while (script && memcmp(script->digest, digest, DIGEST_SIZE) != 0)
        script = script->next_by_digest;
    if (script)
        note_use(cache, script, false);
    return script;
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

/* Pushes the function. False after replying with the error. */
static bool push_compiled(struct scripting *scripting, struct slice source, unsigned *flags,
                          struct reply *reply)
{
    lua_State *lua = scripting->lua;
    if (!parse_shebang(&source, flags, reply))
        return false;
    lua_pushcfunction(lua, compile);
    lua_pushlightuserdata(lua, &source);
    if (interpreter_call(scripting, 1, 0) == 0)
        return true;
    reply_error(reply, "ERR Error compiling script (new function): %s", lua_tostring(lua, -1));
    lua_pop(lua, 1);
    return false;
}

static void make_room(struct scripting *scripting)
{
    struct script_cache *cache = &scripting->cache;
    for (; cache->evictable.count >= EVICTABLE_LIMIT ||
           cache->evictable_size > scripting->server->settings.script_max_memory / EVICTABLE_SHARE;
         cache->evicted++)
        drop_first(scripting, &cache->evictable);
}

static struct script *find_or_compile(struct scripting *scripting, struct slice source, bool until_flushed,
                                      struct reply *reply)
{
    struct script_cache *cache = &scripting->cache;
    struct script head = {.source_size = source.size};
    script_digest(source, head.digest);
    struct script *script = cache_find(cache, head.digest);
    if (script || !push_compiled(scripting, source, &head.flags, reply))
        return script;
    if (!until_flushed)
        make_room(scripting);
    if (cache->loaded.count + cache->evictable.count >= cache->chain_count)
        double_chains(cache);
    head.function = luaL_ref(scripting->lua, SLOT_FUNCTIONS);
    script = memory_allocate(script_size(&head));
    scripting->memory += script_size(&head);
    *script = head;
    slice_copy(script->source, kept_source(source));
    add_to_chain(cache, script);
    return script;
}

struct script *cache_add(struct scripting *scripting, struct slice source, bool until_flushed,
                         struct reply *reply)
{
    struct script_cache *cache = &scripting->cache;
    struct slice kept = kept_source(source);
    size_t slot = XXH3_64bits(kept.data, kept.size) % SOURCE_SLOTS;
    struct script *script = cache->by_source[slot];
    if (!script || kept.size < source.size ||
        !slice_equal(slice_of(script->source, script->source_size), source))
        script = find_or_compile(scripting, source, until_flushed, reply);
    if (!script)
        return NULL;
    /* Only a digest that two sources share could have had another slot. */
    if (cache->by_source[script->source_slot] == script)
        cache->by_source[script->source_slot] = NULL;
    cache->by_source[script->source_slot = slot] = script;
    note_use(cache, script, until_flushed);
    return script;
}
