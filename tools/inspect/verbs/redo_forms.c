/* The commands for each op that has a key. One whose fields do not fit the data gets none, and fails when it
 * is applied. */
#include "base/require.h"
#include "engine/keyspace/member_deadlines.h"
#include "tools/inspect/log/changes.h"
#include "tools/inspect/log/effects.h"
#include "tools/inspect/verbs/redo_internal.h"
#include "types/list/list.h"
#include "types/set/set.h"
#include "types/string/bitmap.h"
#include "types/string/hyperloglog.h"
#include "types/zset/zset.h"

bool redo_withholds(struct redo *redo, struct slice key, int64_t deadline_ms)
{
    if (redo->inquiry->drop_deadlines)
        return true;
    if (!deadline_has_passed(deadline_ms, redo->now_ms + NEAR_DEADLINE_MS))
        return false;
    set_add(&redo->withheld[redo->resp.database], key);
    return true;
}

static void send_fields(struct redo *redo, const char *command)
{
    struct arguments arguments = {0};
    struct fields fields = fields_of(&redo->change);
    for (struct field field; fields_next(&fields, &field);)
        arguments_add(&arguments, field.letter == 'i' ? INTEGER_TEXT(field.integer) : field.bytes);
    SEND_WITH(&redo->resp, &arguments, command, redo->key.name);
    arguments_free(&arguments);
}

static void send_items(struct redo *redo, const char *command)
{
    size_t width = strlen(redo->change.kind->repeated), index = 0;
    struct arguments *item = NULL;
    struct fields fields = fields_of(&redo->change);
    for (struct field field; fields_next(&fields, &field); index++) {
        if (index % width == 0)
            item = commands_next_item(&redo->commands, command);
        arguments_add(item, field.letter == 'd' ? SCORE_TEXT(field.score) : field.bytes);
    }
}

static void send_outcome(struct redo *redo, const char *command)
{
    (void)command;
    redo->needs_outcome = true;
}

static void send_deadline(struct redo *redo, const char *command)
{
    (void)command;
    int64_t deadline_ms = change_has_more(&redo->change) ? change_integer(&redo->change) : NO_DEADLINE;
    if (!redo->inquiry->drop_deadlines)
        commands_set_deadline(&redo->resp, redo->key.name,
                              redo_withholds(redo, redo->key.name, deadline_ms) ? NO_DEADLINE : deadline_ms);
}

/* Its deadlines are as much withheld as those of its source were. */
static struct slice take_source(struct redo *redo)
{
    struct slice source;
    unsigned database;
    if (!change_source(&redo->change, &database, &source))
        return source;
    redo->resp.database = database;
    if (set_contains(&redo->withheld[database], source))
        set_add(&redo->withheld[redo->key.database], redo->key.name);
    return source;
}

static void send_rename(struct redo *redo, const char *command)
{
    struct slice source = take_source(redo);
    if (redo->resp.database == redo->key.database)
        SEND(&redo->resp, command, source, redo->key.name);
    else
        SEND(&redo->resp, "MOVE", source, INTEGER_TEXT(redo->key.database));
}

static void send_copy(struct redo *redo, const char *command)
{
    struct slice source = take_source(redo);
    SEND(&redo->resp, command, source, redo->key.name, SLICE("DB"), INTEGER_TEXT(redo->key.database),
         SLICE("REPLACE"));
}

static void send_string(struct redo *redo, const char *command)
{
    struct slice key = redo->key.name, bytes = change_bytes(&redo->change);
    int64_t deadline_ms = change_has_more(&redo->change) ? change_integer(&redo->change) : NO_DEADLINE;
    if (deadline_ms == NO_DEADLINE || redo_withholds(redo, key, deadline_ms))
        SEND(&redo->resp, command, key, bytes);
    else
        SEND(&redo->resp, command, key, bytes, SLICE("PXAT"), INTEGER_TEXT(deadline_ms));
}

static void send_patches(struct redo *redo, const char *command)
{
    while (change_has_more(&redo->change)) {
        int64_t offset = change_integer(&redo->change);
        struct slice bytes = change_bytes(&redo->change);
        SEND(&redo->resp, command, redo->key.name, INTEGER_TEXT(offset), bytes);
    }
}

static size_t gather_keys(struct change *change, struct arguments *keys, struct arguments *weights)
{
    while (change_has_more(change)) {
        arguments_add(keys, change_bytes(change));
        if (weights)
            arguments_add(weights, SCORE_TEXT(change_double(change)));
    }
    return keys->count;
}

static void send_bitop(struct redo *redo, const char *command)
{
    uint64_t how = (uint64_t)change_integer(&redo->change);
    struct arguments keys = {0};
    gather_keys(&redo->change, &keys, NULL);
    /* The later operators came with Redis 8.2. */
    if (how > BITMAP_NOT)
        send_outcome(redo, command);
    else
        SEND_WITH(&redo->resp, &keys, command, slice_of_text(bitmap_operator_name((enum bitmap_operator)how)),
                  redo->key.name);
    arguments_free(&keys);
}

static void send_marks(struct redo *redo, const char *command)
{
    if (!change_has_more(&redo->change))
        SEND(&redo->resp, command, redo->key.name);
    while (change_has_more(&redo->change)) {
        uint8_t room[sizeof(uint64_t)];
        int64_t index = change_integer(&redo->change);
        int64_t rank = change_integer(&redo->change);
        if (rank >= 1 && rank <= HYPERLOGLOG_MAX_RANK)
            arguments_add(
                commands_next_item(&redo->commands, command),
                hyperloglog_element_for((struct hyperloglog_mark){(uint16_t)index, (uint8_t)rank}, room));
    }
}

static void send_pop(struct redo *redo, const char *command)
{
    (void)command;
    commands_shorten_list(&redo->resp, redo->key.name, effect_of(&redo->change)->effect == EFFECT_POPS_HEAD,
                          (uint64_t)change_integer(&redo->change));
}

/* LINSERT finds the first copy of a neighbour, so one of the two is the first of its kind. */
static void send_insert(struct redo *redo, const char *command)
{
    const struct value *list = &redo->key.info.value;
    uint64_t index = (uint64_t)change_integer(&redo->change);
    struct slice element = change_bytes(&redo->change);
    if (list->type != VALUE_LIST || index > list_count(list))
        return;
    bool before = index < list_count(list);
    struct list_iterator iterator;
    list_iterate(list, index - 1, LIST_HEAD, &iterator);
    struct text_room room;
    struct slice next = before ? list_get(list, index, &room) : SLICE("");
    for (struct slice earlier; before && list_next(&iterator, &earlier);)
        before = !slice_equal(earlier, next);
    SEND(&redo->resp, command, redo->key.name, slice_of_text(before ? "BEFORE" : "AFTER"),
         before ? next : list_get(list, index - 1, &room), element);
}

/* The fields end with a first position and a count, and may begin with a source. */
static void send_range(struct redo *redo, const char *command)
{
    struct arguments arguments = {0};
    if (*redo->change.kind->head == 'k')
        arguments_add(&arguments, change_bytes(&redo->change));
    uint64_t first = (uint64_t)change_integer(&redo->change);
    uint64_t count = (uint64_t)change_integer(&redo->change);
    arguments_add(&arguments, INTEGER_TEXT(count ? first : 1));
    arguments_add(&arguments, INTEGER_TEXT(count ? first + count - 1 : 0));
    SEND_WITH(&redo->resp, &arguments, command, redo->key.name);
    arguments_free(&arguments);
}

static void send_algebra(struct redo *redo, const char *command)
{
    static const char *const aggregates[] = {"SUM", "MIN", "MAX"};
    bool weighted = *redo->change.kind->head;
    uint64_t aggregate = weighted ? (uint64_t)change_integer(&redo->change) : 0;
    /* Most versions of Redis lack COUNT. */
    redo->needs_outcome = aggregate >= COUNT_OF(aggregates);
    if (redo->needs_outcome)
        return;
    struct arguments keys = {0}, weights = {0};
    size_t count = gather_keys(&redo->change, &keys, weighted ? &weights : NULL);
    if (weighted) {
        arguments_add(&keys, SLICE("AGGREGATE"));
        arguments_add(&keys, slice_of_text(aggregates[aggregate]));
        arguments_add(&keys, SLICE("WEIGHTS"));
        arguments_add_all(&keys, &weights);
    }
    SEND_WITH(&redo->resp, &keys, command, redo->key.name, INTEGER_TEXT(count));
    arguments_free(&keys);
    arguments_free(&weights);
}

static void send_field_update(struct redo *redo, const char *command)
{
    send_fields(redo, command);
    struct slice field = change_bytes(&redo->change);
    int64_t deadline_ms = member_deadline_in(&redo->key.member_deadlines, field);
    if (deadline_ms != NO_DEADLINE && !redo_withholds(redo, redo->key.name, deadline_ms))
        commands_set_member_deadline(&redo->commands, field, deadline_ms);
}

static void send_member_deadlines(struct redo *redo, const char *command)
{
    (void)command;
    int64_t deadline_ms = *redo->change.kind->head ? change_integer(&redo->change) : NO_DEADLINE;
    if (redo->inquiry->drop_deadlines || !type_is_collection(redo->commands.type))
        return;
    if (redo_withholds(redo, redo->key.name, deadline_ms))
        deadline_ms = NO_DEADLINE;
    while (change_has_more(&redo->change))
        commands_set_member_deadline(&redo->commands, change_bytes(&redo->change), deadline_ms);
}

static void send_removals(struct redo *redo, const char *command)
{
    (void)command;
    while (type_is_collection(redo->commands.type) && change_has_more(&redo->change))
        commands_remove(&redo->commands, change_bytes(&redo->change));
}

static void remove_member(void *commands, const struct element *element)
{
    commands_remove(commands, element->bytes);
}

static void send_removals_until(struct redo *redo, const char *command)
{
    (void)command;
    const struct value *deadlines = &redo->key.member_deadlines;
    uint64_t count = zset_count_below(deadlines, (double)change_integer(&redo->change), true);
    elements_visit_run(deadlines, 0, count, remove_member, &redo->commands, NULL);
}

static const struct op_form {
    void (*send)(struct redo *redo, const char *command);
    const char *command;
} forms[OP_LIMIT] = {
    [OP_SADD] = {send_items, "SADD"},
    [OP_SREM] = {send_items, "SREM"},
    [OP_SINTERSTORE] = {send_fields, "SINTERSTORE"},
    [OP_SUNIONSTORE] = {send_fields, "SUNIONSTORE"},
    [OP_SDIFFSTORE] = {send_fields, "SDIFFSTORE"},
    [OP_SQUERYSTORE] = {.send = send_outcome},
    [OP_ZADD] = {send_items, "ZADD"},
    [OP_ZREM] = {send_items, "ZREM"},
    [OP_ZREMRANGE] = {send_range, "ZREMRANGEBYRANK"},
    [OP_ZRANGESTORE] = {send_range, "ZRANGESTORE"},
    [OP_ZUNIONSTORE] = {send_algebra, "ZUNIONSTORE"},
    [OP_ZINTERSTORE] = {send_algebra, "ZINTERSTORE"},
    [OP_ZDIFFSTORE] = {send_algebra, "ZDIFFSTORE"},
    [OP_HSET] = {send_items, "HSET"},
    [OP_HUPDATE] = {send_field_update, "HSET"},
    [OP_HDEL] = {send_items, "HDEL"},
    [OP_SET] = {send_string, "SET"},
    [OP_SETRANGE] = {send_patches, "SETRANGE"},
    [OP_BITOP] = {send_bitop, "BITOP"},
    [OP_PFADD] = {send_marks, "PFADD"},
    [OP_PFMERGE] = {send_fields, "PFMERGE"},
    [OP_LPUSH] = {send_items, "LPUSH"},
    [OP_RPUSH] = {send_items, "RPUSH"},
    [OP_LPOP] = {.send = send_pop},
    [OP_RPOP] = {.send = send_pop},
    [OP_LINSERT] = {send_insert, "LINSERT"},
    [OP_LSET] = {send_fields, "LSET"},
    [OP_LTRIM] = {send_range, "LTRIM"},
    [OP_LREM] = {send_fields, "LREM"},
    [OP_DEL] = {send_fields, "DEL"},
    [OP_EXPIRED] = {send_fields, "DEL"},
    [OP_EXPIRE] = {.send = send_deadline},
    [OP_PERSIST] = {.send = send_deadline},
    [OP_RENAME] = {send_rename, "RENAME"},
    [OP_COPY] = {send_copy, "COPY"},
    [OP_EXPIRE_MEMBERS] = {.send = send_member_deadlines},
    [OP_PERSIST_MEMBERS] = {.send = send_member_deadlines},
    [OP_REMOVE_MEMBERS] = {.send = send_removals},
    [OP_EXPIRED_MEMBERS] = {.send = send_removals},
    [OP_EXPIRED_UNTIL] = {.send = send_removals_until},
    [OP_STORE_STRING] = {.send = send_outcome},
    [OP_STORE_LIST] = {.send = send_outcome},
    [OP_STORE_SET] = {.send = send_outcome},
    [OP_STORE_ZSET] = {.send = send_outcome},
    [OP_STORE_HASH] = {.send = send_outcome},
};

void redo_send_change(struct redo *redo)
{
    const struct op_form *form = &forms[redo->change.op];
    REQUIRE(form->send);
    redo->resp.database = redo->key.database;
    redo->commands = (struct commands){&redo->resp, redo->key.name, .type = redo->key.info.value.type};
    form->send(redo, form->command);
    commands_end(&redo->commands);
}
