#include "server/script/lua_patterns_internal.h"

#include "server/script/matcher_internal.h"

#include <ctype.h>

enum argument {
    SUBJECT = 1,
    PATTERN,
    START,
    PLAIN,
    REPLACEMENT = START,
    REPLACEMENT_LIMIT,
};

static struct matcher read_arguments(lua_State *lua, const char **pattern)
{
    luaL_checkstring(lua, SUBJECT);
    *pattern = luaL_checkstring(lua, PATTERN);
    return (struct matcher){.lua = lua, .subject = slice_at(lua, SUBJECT)};
}

/* Lua counts from 1, or backwards from -1. */
static size_t read_start(const struct matcher *matcher)
{
    lua_Integer start = luaL_optinteger(matcher->lua, START, 1), size = (lua_Integer)matcher->subject.size;
    start = start < 0 ? size + start : start - 1;
    return (size_t)MIN(MAX(start, 0), size);
}

static bool search(struct matcher *matcher, const char *pattern, size_t start)
{
    for (; start <= matcher->subject.size; start++)
        if (matcher_try(matcher, pattern, start))
            return true;
    return false;
}

static bool search_from_start(struct matcher *matcher, const char *pattern)
{
    size_t start = read_start(matcher);
    return *pattern == '^' ? matcher_try(matcher, pattern + 1, start) : search(matcher, pattern, start);
}

static bool search_plainly(struct matcher *matcher)
{
    struct slice subject = matcher->subject, wanted = slice_at(matcher->lua, PATTERN);
    size_t start = read_start(matcher);
    const uint8_t *found = memmem(subject.data + start, subject.size - start, wanted.data, wanted.size);
    matcher->start = found ? (size_t)(found - subject.data) : subject.size;
    matcher->end = matcher->start + wanted.size;
    interpreter_spend(matcher->lua, matcher->end - start);
    return found != NULL;
}

static int push_nil(lua_State *lua)
{
    lua_pushnil(lua);
    return 1;
}

static int string_find(lua_State *lua)
{
    const char *pattern;
    struct matcher matcher = read_arguments(lua, &pattern);
    bool plain = lua_toboolean(lua, PLAIN) || !strpbrk(pattern, "^$*+?.([%-");
    if (!(plain ? search_plainly(&matcher) : search_from_start(&matcher, pattern)))
        return push_nil(lua);
    lua_pushinteger(lua, (lua_Integer)matcher.start + 1);
    lua_pushinteger(lua, (lua_Integer)matcher.end);
    return 2 + (matcher.capture_count ? matcher_push_captures(&matcher) : 0);
}

static int string_match(lua_State *lua)
{
    const char *pattern;
    struct matcher matcher = read_arguments(lua, &pattern);
    return search_from_start(&matcher, pattern) ? matcher_push_captures(&matcher) : push_nil(lua);
}

/* Its upvalues are the subject, the pattern and the offset at which to go on. */
static int next_match(lua_State *lua)
{
    struct matcher matcher = {.lua = lua, .subject = slice_at(lua, lua_upvalueindex(SUBJECT))};
    if (!search(&matcher, lua_tostring(lua, lua_upvalueindex(PATTERN)),
                (size_t)lua_tointeger(lua, lua_upvalueindex(START))))
        return 0;
    lua_pushinteger(lua, (lua_Integer)MAX(matcher.end, matcher.start + 1));
    lua_replace(lua, lua_upvalueindex(START));
    return matcher_push_captures(&matcher);
}

static int string_gmatch(lua_State *lua)
{
    luaL_checkstring(lua, SUBJECT);
    luaL_checkstring(lua, PATTERN);
    lua_settop(lua, PATTERN);
    lua_pushinteger(lua, 0);
    lua_pushcclosure(lua, next_match, START);
    return 1;
}

static void add_subject(luaL_Buffer *out, const struct matcher *matcher, size_t start, size_t end)
{
    luaL_addlstring(out, (const char *)matcher->subject.data + start, end - start);
}

/* A '%' at the end escapes the NUL that follows every Lua string, as in Lua 5.1. */
static void add_template(luaL_Buffer *out, const struct matcher *matcher)
{
    struct slice text = slice_at(matcher->lua, REPLACEMENT);
    interpreter_spend(matcher->lua, text.size);
    for (size_t i = 0; i < text.size; i++) {
        bool escaped = text.data[i] == '%';
        i += escaped;
        if (!escaped || !isdigit(text.data[i])) {
            luaL_addlstring(out, (const char *)text.data + i, 1);
        } else if (text.data[i] == '0') {
            add_subject(out, matcher, matcher->start, matcher->end);
        } else {
            matcher_push_capture(matcher, text.data[i] - '1');
            luaL_addvalue(out);
        }
    }
}

/* What a function or a table gives for the match. Nil and false keep the match. */
static void add_looked_up(luaL_Buffer *out, const struct matcher *matcher)
{
    lua_State *lua = matcher->lua;
    interpreter_spend(lua, CALL_WORK);
    if (lua_istable(lua, REPLACEMENT)) {
        matcher_push_capture(matcher, 0);
        lua_gettable(lua, REPLACEMENT);
    } else {
        lua_pushvalue(lua, REPLACEMENT);
        lua_call(lua, matcher_push_captures(matcher), 1);
    }
    if (lua_isstring(lua, -1)) {
        luaL_addvalue(out);
    } else if (lua_toboolean(lua, -1)) {
        luaL_error(lua, "invalid replacement value (a %s)", luaL_typename(lua, -1));
    } else {
        lua_pop(lua, 1);
        add_subject(out, matcher, matcher->start, matcher->end);
    }
}

static int string_gsub(lua_State *lua)
{
    const char *pattern;
    struct matcher matcher = read_arguments(lua, &pattern);
    size_t size = matcher.subject.size, copied = 0;
    lua_Integer limit = luaL_optinteger(lua, REPLACEMENT_LIMIT, (lua_Integer)size + 1), count = 0;
    bool is_template = lua_isstring(lua, REPLACEMENT), anchored = *pattern == '^';
    luaL_argcheck(lua, is_template || lua_istable(lua, REPLACEMENT) || lua_isfunction(lua, REPLACEMENT),
                  REPLACEMENT, "string/function/table expected");
    luaL_Buffer out;
    luaL_buffinit(lua, &out);
    for (size_t at = 0; count < limit; at = MAX(matcher.end, matcher.start + 1)) {
        if (!(anchored ? count == 0 && matcher_try(&matcher, pattern + 1, 0) : search(&matcher, pattern, at)))
            break;
        add_subject(&out, &matcher, copied, matcher.start);
        (is_template ? add_template : add_looked_up)(&out, &matcher);
        copied = matcher.end;
        count++;
    }
    add_subject(&out, &matcher, copied, size);
    luaL_pushresult(&out);
    lua_pushinteger(lua, count);
    return 2;
}

void lua_patterns_install(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"find", string_find},    {"match", string_match}, {"gmatch", string_gmatch},
        {"gfind", string_gmatch}, {"gsub", string_gsub},   {0},
    };
    lua_getglobal(lua, "string");
    luaL_register(lua, NULL, functions);
    lua_pop(lua, 1);
}
