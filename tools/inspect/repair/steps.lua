-- The steps that steps.h sends, each as one EVALSHA. A pipe cannot read replies, so a step tests its own
-- condition, and does nothing where that fails. ARGV[1] names the step, and its own arguments follow. A deadline
-- is Unix milliseconds, or -1 for none.
--
-- A server that is short of disk or memory may refuse any write that adds data, and keeps a script's earlier
-- writes. So no step takes anything from a key before all that it adds has been accepted.
local call = redis.call

local SPELLINGS = {
    set = {add = 'SADD', remove = 'SREM', prefix = 'S', word = 'MEMBERS'},
    zset = {add = 'ZADD', remove = 'ZREM', prefix = 'Z', word = 'MEMBERS'},
    hash = {add = 'HSET', remove = 'HDEL', prefix = 'H', word = 'FIELDS'},
}

local function exists(key)
    return call('EXISTS', key) == 1
end

local function has_passed(deadline)
    if deadline == '-1' then return false end
    local time = call('TIME')
    return tonumber(deadline) <= time[1] * 1000 + time[2] / 1000
end

-- The new deadline, unless someone has changed the old one meanwhile.
local function next_deadline(key, old, new)
    local found = call('PEXPIRETIME', key)
    return (found == -2 or found == tonumber(old)) and new or string.format('%.0f', found)
end

local function set_deadline(key, deadline)
    if deadline == '-1' then call('PERSIST', key) else call('PEXPIREAT', key, deadline) end
end

-- Puts a value that was built aside in the key's place. One that is empty or has expired deletes the key.
local function move_into_place(built, key, deadline)
    set_deadline(built, deadline)
    if exists(built) then call('RENAME', built, key) else call('DEL', key) end
end

-- Ends a step that was given a staging key and its seal, and cannot use them.
local function give_up(failed)
    if KEYS[3] then call('DEL', KEYS[2], KEYS[3]) end
    if failed then return redis.error_reply('ERR a large key arrived incomplete and was left out: run this again') end
    return 0
end

local function string_digest(key, step)
    local digest = ''
    for first = 0, call('STRLEN', key) - 1, step do
        digest = redis.sha1hex(digest .. call('GETRANGE', key, first, first + step - 1))
    end
    return digest
end

local function list_digest(key, first, count, step)
    local digest, last = redis.sha1hex(''), first + count - 1
    for at = first, last, step do
        local elements = call('LRANGE', key, at, math.min(at + step - 1, last))
        digest = redis.sha1hex(table.concat(elements, digest) .. digest)
    end
    return digest
end

-- '' for an absent member, and otherwise '=' and its score or value, which is read only if it is wanted.
local function member_state(key, kind, member, with_value)
    if kind == 'zset' then
        local score = call('ZSCORE', key, member)
        return score and '=' .. score or ''
    end
    if call(kind == 'set' and 'SISMEMBER' or 'HEXISTS', key, member) == 0 then return '' end
    return kind == 'hash' and with_value and '=' .. call('HGET', key, member) or '='
end

local steps = {}

-- A value too large for one command is built in a staging key, which expires if the pipe breaks.
-- KEYS: the staging key, and optionally a key that makes it needless by existing.
-- ARGV: its lifetime; a command that counts, and what that must answer; a command that adds, with its arguments.
function steps.stage()
    if (KEYS[2] and exists(KEYS[2])) or call(ARGV[3], KEYS[1]) ~= tonumber(ARGV[4]) then return 0 end
    call(ARGV[5], KEYS[1], unpack(ARGV, 6))
    return call('PEXPIRE', KEYS[1], ARGV[2])
end

-- A second key, the seal, says that all of the value has arrived. A count would not do later, when members may
-- have expired. KEYS: the staging key and its seal. ARGV: as the first three above.
function steps.seal()
    if call(ARGV[3], KEYS[1]) ~= tonumber(ARGV[4]) then return 0 end
    call('SET', KEYS[2], 1, 'PX', ARGV[2])
    return call('PEXPIRE', KEYS[1], ARGV[2])
end

-- KEYS: the key; a staging key, unless the key must be missing and the value is small; its seal if the value is there.
-- ARGV: 'any', 'none' or 'string' for what the key must hold; of a string, its digest and the digest's step; the
-- old and the new deadline; and for a small value a command that adds, with its arguments.
function steps.install()
    local key, expected, deadline = KEYS[1], ARGV[2], ARGV[6]
    local found = call('TYPE', key).ok
    if expected ~= 'any' and found ~= expected then return give_up() end
    if expected == 'string' then
        if string_digest(key, tonumber(ARGV[4])) ~= ARGV[3] then return give_up() end
        deadline = next_deadline(key, ARGV[5], deadline)
    end
    if KEYS[3] and call('DEL', KEYS[3]) == 0 then return give_up(true) end
    if ARGV[7] then call(ARGV[7], KEYS[2] or key, unpack(ARGV, 8)) end
    if KEYS[2] then
        move_into_place(KEYS[2], key, deadline)
    elseif deadline ~= '-1' then
        set_deadline(key, deadline)
    end
    return 1
end

-- KEYS: the key. ARGV: its type; 1 if it must exist; its old and new deadline; then for each member its name,
-- its old state and deadline, and its new state and deadline.
function steps.members()
    local key, kind, old_deadline, new_deadline = KEYS[1], ARGV[2], ARGV[4], ARGV[5]
    local found, spelling = call('TYPE', key).ok, SPELLINGS[kind]
    if (found ~= kind and (found ~= 'none' or ARGV[3] == '1')) or has_passed(new_deadline) then return 0 end

    local added, timed, removed = {}, {}, {}
    for at = 6, #ARGV, 5 do
        local member, old, old_due, new, new_due = unpack(ARGV, at, at + 4)
        if member_state(key, kind, member, old ~= '') == old and (old == '' or
            call(spelling.prefix .. 'PEXPIRETIME', key, spelling.word, 1, member)[1] == tonumber(old_due)) then
            if new == '' then
                removed[#removed + 1] = member
            else
                if kind == 'zset' then added[#added + 1] = new:sub(2) end
                added[#added + 1] = member
                if kind == 'hash' then added[#added + 1] = new:sub(2) end
                if old_due ~= '-1' or new_due ~= '-1' then timed[#timed + 1] = at end
            end
        end
    end

    if #added > 0 then call(spelling.add, key, unpack(added)) end
    if found == 'none' then
        set_deadline(key, new_deadline)
    elseif old_deadline ~= new_deadline then
        set_deadline(key, next_deadline(key, old_deadline, new_deadline))
    end
    if #removed > 0 then call(spelling.remove, key, unpack(removed)) end
    -- Last, since a Redis may lack these commands.
    for _, at in ipairs(timed) do
        if ARGV[at + 4] == '-1' then
            call(spelling.prefix .. 'PERSIST', key, spelling.word, 1, ARGV[at])
        else
            call(spelling.prefix .. 'PEXPIREAT', key, ARGV[at + 4], spelling.word, 1, ARGV[at])
        end
    end
    return 1
end

-- How many elements were pushed outside the run that a splice replaces, or nil if the list no longer fits.
local function find_run(key, at_head, count)
    local length, places = call('LLEN', key), call('LPOS', key, ARGV[6], 'COUNT', 0)
    if #places ~= tonumber(ARGV[7]) then return nil end
    local outside = count == 0 and 0 or at_head and places[1] or length - 1 - places[#places]
    if outside + count > length or (ARGV[8] ~= '' and (outside > 0 or length ~= tonumber(ARGV[8]))) then
        return nil
    end
    local first = at_head and outside or length - outside - count
    return list_digest(key, first, count, tonumber(ARGV[5])) == ARGV[4] and outside or nil
end

local function shorten(list, at_head, count)
    call('LTRIM', list, at_head and count or 0, at_head and -1 or -1 - count)
end

-- Makes the spliced list out of a copy of the key and the new elements, and returns which of the two holds it.
local function build_list(key, copy, staging, at_head, outside, count)
    if ARGV[11] then call(ARGV[11], staging, unpack(ARGV, 12)) end
    call('COPY', key, copy, 'REPLACE')
    local outer, inner = at_head and 'LEFT' or 'RIGHT', at_head and 'RIGHT' or 'LEFT'
    for i = outside - 1, 0, -1 do
        call(at_head and 'LPUSH' or 'RPUSH', staging, call('LINDEX', key, at_head and i or -1 - i))
    end
    shorten(copy, at_head, outside + count)

    -- The shorter part moves.
    local staged, kept = call('LLEN', staging), call('LLEN', copy)
    if kept <= staged then
        for _ = 1, kept do call('LMOVE', copy, staging, outer, inner) end
        return staging
    end
    for _ = 1, staged do call('LMOVE', staging, copy, inner, outer) end
    return copy
end

-- Replaces a run of elements at one end of a list, around which clients may go on pushing and popping.
-- KEYS: the key, a staging key, and its seal if the new elements are there.
-- ARGV: 'head' or 'tail'; the run's length, its digest and the digest's step; the run's outermost element, or a
-- new one if the run is empty; how many copies of that the list must have; '' or the length that the list must
-- have; the old and the new deadline; and for a few new elements RPUSH, with them.
function steps.splice()
    local key, staging, at_head, count = KEYS[1], KEYS[2], ARGV[2] == 'head', tonumber(ARGV[3])
    local found = call('TYPE', key).ok
    local outside = (found == 'list' or found == 'none') and not has_passed(ARGV[10]) and
        find_run(key, at_head, count)
    if not outside then return give_up() end
    if KEYS[3] and call('DEL', KEYS[3]) == 0 then return give_up(true) end

    -- Either way the list ends up renamed into place, which tells a second undo to leave it alone.
    local deadline = next_deadline(key, ARGV[9], ARGV[10])
    if KEYS[3] or ARGV[11] or outside > 0 then
        local copy = staging .. ':copy'
        local is_built, result = pcall(build_list, key, copy, staging, at_head, outside, count)
        if not is_built then
            call('DEL', copy, staging)
            error(result)
        end
        move_into_place(result, key, deadline)
    else
        -- This needs no room, so it works on a server that the unwanted elements have filled.
        shorten(key, at_head, count)
        if exists(key) then call('RENAME', key, staging) end
        move_into_place(staging, key, deadline)
    end
    return 1
end

return steps[ARGV[1]]()
