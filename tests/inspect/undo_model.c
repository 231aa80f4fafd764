#include "tests/inspect/undo_model.h"

#include <stdlib.h>

static const char READ_ALL[] =
    "local all = {} "
    "for db = 0, 1 do redis.call('SELECT', db) "
    "  for _, key in ipairs(redis.call('KEYS', '*')) do "
    "    local kind = redis.call('TYPE', key).ok "
    "    local entry = {type = kind, deadline = redis.call('PEXPIRETIME', key), values = {}, deadlines = {}} "
    "    if kind == 'string' then entry.values.string = redis.sha1hex(redis.call('GET', key)) "
    "    elseif kind == 'list' then entry.elements = redis.call('LRANGE', key, 0, -1) "
    "    else "
    "      local items = kind == 'set' and redis.call('SMEMBERS', key) or kind == 'hash' and "
    "        redis.call('HGETALL', key) or redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') "
    "      for i = 1, #items, kind == 'set' and 1 or 2 do "
    "        entry.values[items[i]] = kind == 'set' or items[i + 1] "
    "        entry.deadlines[items[i]] = redis.call(kind:sub(1, 1) .. 'PEXPIRETIME', key, "
    "          kind == 'hash' and 'FIELDS' or 'MEMBERS', 1, items[i])[1] "
    "      end "
    "    end "
    "    all[db .. ':' .. key] = entry "
    "  end "
    "end "
    "return cjson.encode(all)";

json_t *model_read(struct remote *client)
{
    const struct response *reply = ask(client, "EVAL \"%s\" 0", READ_ALL);
    json_t *data = json_loads(response_text(reply), 0, NULL);
    if (!json_is_object(data))
        FAIL("%s", response_text(reply));
    return data;
}

#define get json_object_get

static bool has_type(const json_t *key, const char *type)
{
    return key && strcmp(json_string_value(get(key, "type")), type) == 0;
}

static void copy_field(json_t *to, const json_t *from, const char *name)
{
    if (get(from, name))
        json_object_set_new(to, name, json_deep_copy(get(from, name)));
    else
        json_object_del(to, name);
}

/* A list is modelled as `slots`, in which an element is wanted, live or both. */

static json_t *slot_of(json_t *wanted, json_t *live)
{
    return json_pack("{s:O*, s:O*}", "wanted", wanted, "live", live);
}

static json_t *slots_between(const json_t *wanted, const json_t *live)
{
    size_t olds = json_array_size(wanted), news = json_array_size(live), head = 0, tail = 0;
    while (head < MIN(olds, news) && json_equal(json_array_get(wanted, head), json_array_get(live, head)))
        head++;
    while (head + tail < MIN(olds, news) &&
           json_equal(json_array_get(wanted, olds - 1 - tail), json_array_get(live, news - 1 - tail)))
        tail++;
    json_t *slots = json_array();
    for (size_t i = 0; i < news - tail; i++)
        json_array_append_new(slots,
                              slot_of(i < head ? json_array_get(live, i) : NULL, json_array_get(live, i)));
    for (size_t i = head; i < olds; i++)
        json_array_append_new(
            slots, slot_of(json_array_get(wanted, i), i < olds - tail ? NULL : json_array_get(wanted, i)));
    return slots;
}

static json_t *slots_of(json_t *key, const json_t *live)
{
    if (!get(key, "slots")) {
        json_object_set_new(key, "slots", slots_between(get(key, "elements"), get(live, "elements")));
        json_object_set_new(key, "pushed", json_array());
    }
    return get(key, "slots");
}

/* The slot of the live element with that index. */
static size_t find_slot(const json_t *slots, int64_t index)
{
    size_t at = 0;
    while (!get(json_array_get(slots, at), "live") || index-- > 0)
        assert_true(++at < json_array_size(slots));
    return at;
}

static void add_slot(json_t *key, size_t at, json_t *element, bool later)
{
    json_array_insert_new(get(key, "slots"), at, slot_of(later ? element : NULL, element));
    if (later)
        json_array_append(get(key, "pushed"), element);
}

static void remove_live(json_t *slots, int64_t index, bool later)
{
    json_t *slot = json_array_get(slots, find_slot(slots, index));
    json_object_del(slot, "live");
    if (later)
        json_object_del(slot, "wanted");
}

static int64_t number_in(const struct phrase *request, size_t index)
{
    return strtoll(test_format("%.*s", (int)request->items[index].size, request->items[index].data), NULL,
                   10);
}

static bool element_is(const json_t *elements, int64_t index, struct slice word)
{
    return slice_equal(slice_of_text(json_string_value(json_array_get(elements, (size_t)index))), word);
}

static void remove_from_list(json_t *slots, const struct phrase *request, const json_t *live, bool later)
{
    struct slice name = request->items[0];
    int64_t count = (int64_t)json_array_size(live), number = number_in(request, 2), seen = 0, copies = 0;
    for (int64_t i = 0; slice_is(name, "LREM") && i < count; i++)
        copies += element_is(live, i, request->items[3]);
    for (int64_t i = count; i-- > 0;) {
        bool goes;
        if (slice_is(name, "LREM")) {
            goes = element_is(live, i, request->items[3]);
            seen += goes;
            goes &= number < 0 ? seen <= -number : number == 0 || copies - seen < number;
        } else if (slice_is(name, "LTRIM")) {
            goes = i < number || i > number_in(request, 3);
        } else {
            goes = slice_is(name, "LPOP") ? i < number : i >= count - number;
        }
        if (goes)
            remove_live(slots, i, later);
    }
}

static bool removes_elements(const struct phrase *request)
{
    struct slice name = request->items[0];
    return slice_is(name, "LPOP") || slice_is(name, "RPOP") || slice_is(name, "LREM") ||
           slice_is(name, "LTRIM");
}

static void change_list(json_t *key, const struct phrase *request, const json_t *live_key, bool later)
{
    json_t *slots = slots_of(key, live_key);
    const json_t *live = get(live_key, "elements");
    struct slice name = request->items[0], last = request->items[request->count - 1];
    json_t *element = json_stringn((const char *)last.data, last.size);
    if (removes_elements(request)) {
        remove_from_list(slots, request, live, later);
    } else if (slice_is(name, "LINSERT")) {
        int64_t index = 0;
        while (!element_is(live, index, request->items[3]))
            index++;
        index += slice_is(request->items[2], "AFTER");
        add_slot(key, index ? find_slot(slots, index - 1) + 1 : 0, element, later);
    } else if (slice_is(name, "LSET")) {
        json_t *slot = json_array_get(slots, find_slot(slots, number_in(request, 2)));
        if (later && !get(slot, "wanted"))
            json_array_append(get(key, "pushed"), element);
        json_object_set(slot, "live", element);
        if (later)
            json_object_set(slot, "wanted", element);
    } else {
        add_slot(key, slice_is(name, "LPUSH") ? 0 : json_array_size(slots), element, later);
    }
    json_decref(element);
}

static bool take_one(json_t *array, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return json_array_remove(array, i) == 0;
    return false;
}

static void finish_list(json_t *key)
{
    const json_t *slots = get(key, "slots");
    json_t *elements = json_array();
    for (size_t i = 0; i < json_array_size(slots); i++) {
        json_t *slot = json_array_get(slots, i), *wanted = get(slot, "wanted");
        if (wanted && (get(slot, "live") || !take_one(get(key, "pushed"), wanted)))
            json_array_append(elements, wanted);
    }
    json_object_set_new(key, "elements", elements);
    json_object_del(key, "slots");
    json_object_del(key, "pushed");
}

static bool is_empty(const json_t *key)
{
    const json_t *slots = get(key, "slots");
    for (size_t i = 0; i < json_array_size(slots); i++)
        if (get(json_array_get(slots, i), "wanted"))
            return false;
    return slots || json_object_size(get(key, "values")) + json_array_size(get(key, "elements")) == 0;
}

static bool is_written(const struct model_write *write, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(write->keys) && write->keys[i]; i++)
        if (write->kind == ON_DATABASES ? *name == *write->keys[i] : strcmp(name, write->keys[i]) == 0)
            return true;
    return false;
}

void model_take_mistake(json_t *wanted, const struct model_write *write)
{
    const char *name;
    json_t *key;
    json_object_foreach(wanted, name, key)
    {
        if (!is_written(write, name) || write->kind == ON_DEADLINE || !has_type(key, "list"))
            continue;
        if (write->kind == ON_LIST && !get(key, "replaced")) {
            change_list(key, write->request, get(write->before, name), false);
        } else {
            json_object_set_new(key, "replaced", json_true());
            json_object_del(key, "slots");
            json_object_del(key, "pushed");
        }
    }
}

void model_end_mistake(json_t *wanted, const json_t *live)
{
    const char *name;
    json_t *key;
    json_object_foreach(wanted, name, key)
    {
        json_object_del(key, "replaced");
        if (json_equal(get(key, "elements"), get(get(live, name), "elements")) &&
            json_equal(get(key, "deadline"), get(get(live, name), "deadline"))) {
            json_object_del(key, "slots");
            json_object_del(key, "pushed");
        }
    }
}

static void change_member(json_t *key, const struct model_write *write, const json_t *before,
                          const json_t *after, const char *member)
{
    const json_t *old = get(get(before, "values"), member), *new = get(get(after, "values"), member);
    bool named = write->request->count > 2 && slice_equal(write->request->items[2], slice_of_text(member));
    bool in_both = old && get(get(key, "values"), member);
    bool value_written = ((old || new) && !json_equal(old, new)) || (named && write->kind == SETS_FIELD);
    bool deadline_written =
        old && !json_equal(get(get(before, "deadlines"), member), get(get(after, "deadlines"), member));
    if (value_written || (deadline_written && !in_both))
        copy_field(get(key, "values"), get(after, "values"), member);
    if (deadline_written || (value_written && !(write->kind == UPDATES_MEMBER && in_both)))
        copy_field(get(key, "deadlines"), get(after, "deadlines"), member);
}

static void change_members(json_t *key, const struct model_write *write, const json_t *before,
                           const json_t *after)
{
    for (int side = 0; side < 2; side++) {
        const char *member;
        json_t *value;
        json_object_foreach(get(side ? after : before, "values"), member,
                            value) if (!side || !get(get(before, "values"), member))
            change_member(key, write, before, after, member);
    }
}

/* False if the write touches all of the key. */
static bool change_part(json_t *wanted, const char *name, const struct model_write *write)
{
    const json_t *before = get(write->before, name), *after = get(write->after, name);
    json_t *key = get(wanted, name);
    if (is_empty(key) && (!before || write->kind == ON_DEADLINE || write->kind == ON_STRING))
        return false;
    if (write->kind == ON_DEADLINE) {
        copy_field(key, after, "deadline");
        return true;
    }
    if (write->kind == ON_STRING) {
        bool sets_deadline =
            slice_is(write->request->items[0], "SET") || slice_is(write->request->items[0], "INCR");
        bool keeps_deadline = json_integer_value(get(after, "deadline")) > 0 &&
                              json_equal(get(before, "deadline"), get(after, "deadline"));
        copy_field(key, after, "values");
        return has_type(key, "string") && has_type(before, "string") && (!sets_deadline || keeps_deadline);
    }
    const char *type = json_string_value(get(before ? before : after, "type"));
    if (is_empty(key) && !has_type(key, type)) {
        key = json_pack("{s:s, s:I, s:{}, s:{}}", "type", type, "deadline",
                        key ? json_integer_value(get(key, "deadline")) : -1, "values", "deadlines");
        json_object_set_new(wanted, name, key);
    }
    if (!has_type(key, type))
        return write->kind == REMOVES_MEMBERS || (write->kind == ON_LIST && removes_elements(write->request));
    if (write->kind == ON_LIST)
        change_list(key, write->request, before, true);
    else
        change_members(key, write, before, after);
    return true;
}

void model_take_later(json_t *wanted, const struct model_write *write)
{
    json_t *names = json_copy(wanted), *key;
    json_object_update(names, (json_t *)write->after);
    json_object_update(names, (json_t *)write->before);
    const char *name;
    json_object_foreach(names, name, key) if (is_written(write, name) &&
                                              (write->kind == ON_WHOLE_KEYS || write->kind == ON_DATABASES ||
                                               !change_part(wanted, name, write)))
        copy_field(wanted, write->after, name);
    json_decref(names);
}

void model_finish(json_t *wanted)
{
    const char *name;
    json_t *key;
    void *next;
    json_object_foreach_safe(wanted, next, name, key)
    {
        if (get(key, "slots"))
            finish_list(key);
        if (is_empty(key))
            json_object_del(wanted, name);
    }
}
