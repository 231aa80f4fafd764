#include "tools/inspect/repair/patch.h"

#include "tools/inspect/keys/comparison.h"
#include "tools/inspect/repair/steps_internal.h"
#include "types/string/string.h"

static enum value_type type_of(const struct stored_key *key)
{
    return key->info.value.type;
}

static struct stored_key missing_like(const struct stored_key *key)
{
    return key_missing(key->info.value.space, key->database, key->name);
}

static void install(struct resp *resp, const struct stored_key *key, const char *expected,
                    enum staging_use use)
{
    step_send_with_value(resp, "install", key, use,
                         SLICES(slice_of_text(expected), SLICE(""), SLICE(""), SLICE(""),
                                DEADLINE_TEXT(key->info.deadline_ms)));
}

void patch_create(struct resp *resp, const struct stored_key *key)
{
    resp->database = key->database;
    if (type_of(key) == VALUE_STRING && key->info.deadline_ms == NO_DEADLINE && key_is_small(key)) {
        struct arena arena = {0};
        SEND(resp, "SETNX", key->name, string_bytes(&key->info.value, &arena, NULL));
        arena_free(&arena);
    } else {
        install(resp, key, "none", STAGING_IF_MISSING);
    }
}

void patch_replace(struct resp *resp, const struct stored_key *key)
{
    resp->database = key->database;
    if (!key_is_small(key)) {
        install(resp, key, "any", STAGING_IF_LARGE);
        return;
    }
    resp_open_group(resp);
    commands_replace_value(resp, key->name, &key->info.value);
    if (key->info.deadline_ms != NO_DEADLINE)
        commands_set_deadline(resp, key->name, key->info.deadline_ms);
    resp_close_group(resp);
}

/* Plain changes. */

static void write_member(void *commands, const struct member *old, const struct member *new)
{
    (void)old;
    commands_add(commands, &new->element);
}

/* HSET has taken a field's deadline away, so even one that stays is set again. */
static void write_member_deadline(void *context, const struct member *old, const struct member *new)
{
    struct commands *commands = context;
    if (new->deadline_ms != NO_DEADLINE || (old->deadline_ms != NO_DEADLINE && commands->type != VALUE_HASH))
        commands_set_member_deadline(commands, new->element.bytes, new->deadline_ms);
}

static void remove_member(void *commands, const struct member *old, const struct member *new)
{
    (void)new;
    commands_remove(commands, old->element.bytes);
}

/* Adding comes first, since a key that is emptied on the way loses its deadline. */
static void change_members(struct commands *commands, const struct stored_key *old,
                           const struct stored_key *new)
{
    visit_written_members(old, new, write_member, commands);
    if (old->info.has_member_deadlines || new->info.has_member_deadlines)
        visit_written_members(old, new, write_member_deadline, commands);
    visit_removed_members(old, new, remove_member, commands);
}

static void change_list(struct commands *commands, const struct value *list, struct list_edit edit)
{
    bool at_head = edit.end == LIST_HEAD;
    if (edit.removed)
        commands_shorten_list(commands->resp, commands->key, at_head, edit.removed);
    struct list_iterator iterator;
    list_iterate(list, at_head ? edit.added - 1 : list_count(list) - edit.added, edit.end, &iterator);
    for (struct slice element; list_next(&iterator, &element);)
        arguments_add(commands_next_item(commands, at_head ? "LPUSH" : "RPUSH"), element);
}

void patch_change(struct resp *resp, const struct stored_key *old, const struct stored_key *new,
                  int64_t now_ms)
{
    enum value_type type = type_of(new);
    bool whole =
        type != type_of(old) || type == VALUE_STRING || deadline_has_passed(old->info.deadline_ms, now_ms);
    struct list_edit edit = {0};
    if (!whole && type == VALUE_LIST) {
        edit = list_edit_between(&old->info.value, &new->info.value, LIST_TAIL);
        whole = edit.removed == list_count(&old->info.value);
    }
    if (whole) {
        patch_replace(resp, new);
        return;
    }
    resp->database = new->database;
    struct commands commands = {resp, new->name, .type = type};
    if (type == VALUE_LIST)
        change_list(&commands, &new->info.value, edit);
    else
        change_members(&commands, old, new);
    commands_end(&commands);
    /* The target loses a key whose members have all expired, and the key's deadline with it. */
    if (old->info.deadline_ms != new->info.deadline_ms ||
        (old->info.has_member_deadlines && new->info.deadline_ms != NO_DEADLINE))
        commands_set_deadline(resp, new->name, new->info.deadline_ms);
}

/* Changes with conditions. */

struct member_swaps {
    struct resp *resp;
    const struct stored_key *old;
    enum value_type type;
    int64_t old_deadline_ms, new_deadline_ms;
    struct arguments arguments;
    struct buffer state;
};

static void send_swaps(struct member_swaps *swaps)
{
    step_send(swaps->resp, "members", 1,
              SLICES(swaps->old->name, slice_of_text(type_name(swaps->type)),
                     INTEGER_TEXT(key_exists(swaps->old)), DEADLINE_TEXT(swaps->old_deadline_ms),
                     DEADLINE_TEXT(swaps->new_deadline_ms)),
              &swaps->arguments);
}

static void add_state(struct member_swaps *swaps, const struct member *member)
{
    swaps->state.size = 0;
    if (member->present) {
        buffer_append_byte(&swaps->state, '=');
        buffer_append(&swaps->state,
                      swaps->type == VALUE_ZSET ? SCORE_TEXT(member->element.score) : member->element.value);
    }
    arguments_add(&swaps->arguments, buffer_slice(&swaps->state));
    arguments_add(&swaps->arguments, DEADLINE_TEXT(member->deadline_ms));
}

static void add_swap(void *context, const struct member *old, const struct member *new)
{
    struct member_swaps *swaps = context;
    if (arguments_are_full(&swaps->arguments))
        send_swaps(swaps);
    arguments_add(&swaps->arguments, old->element.bytes);
    add_state(swaps, old);
    add_state(swaps, new);
    swaps->arguments.items++;
}

/* For a key of another type than a collection, this changes only the deadline. */
static void swap_members(struct resp *resp, const struct stored_key *old, const struct stored_key *new,
                         int64_t old_deadline_ms)
{
    struct member_swaps swaps = {resp, old, type_of(key_exists(new) ? new : old), old_deadline_ms,
                                 .new_deadline_ms =
                                     key_exists(new) ? new->info.deadline_ms : old_deadline_ms};
    if (type_is_collection(swaps.type)) {
        visit_written_members(old, new, add_swap, &swaps);
        visit_removed_members(old, new, add_swap, &swaps);
    }
    if (swaps.arguments.items > 0 || swaps.old_deadline_ms != swaps.new_deadline_ms)
        send_swaps(&swaps);
    arguments_free(&swaps.arguments);
    buffer_free(&swaps.state);
}

void patch_merge(struct resp *resp, const struct stored_key *key)
{
    struct stored_key missing = missing_like(key);
    resp->database = key->database;
    if (type_is_collection(type_of(key)))
        swap_members(resp, &missing, key, key->info.deadline_ms);
    else
        patch_create(resp, key);
}

struct copies {
    uint64_t count;
    uint64_t outside; /* the elements between an end and the copy that is nearest to it */
};

static struct copies find_copies(const struct value *list, struct slice wanted, enum list_end end)
{
    struct copies copies = {0};
    struct list_iterator iterator;
    list_iterate_from(list, end, &iterator);
    for (struct slice element; list_next(&iterator, &element);) {
        copies.count += slice_equal(element, wanted);
        copies.outside += copies.count == 0;
    }
    return copies;
}

static struct digest digest_at_end(const struct value *list, enum list_end end, uint64_t outside,
                                   uint64_t count)
{
    return digest_of_run(list, end == LIST_HEAD ? outside : list_count(list) - outside - count, count);
}

static void push_element(void *list, const struct element *element)
{
    list_push(list, LIST_TAIL, element->bytes);
}

/* What a list must be like for an edit to be made. */
struct list_condition {
    struct digest run;     /* of the elements that are replaced */
    struct slice landmark; /* the outermost of them, by which they are found */
    uint64_t copies;       /* of the landmark */
    bool holds_afterwards; /* so that only its length tells the old list from the new */
};

/* The landmark may lie in `room`. */
static struct list_condition condition_for(const struct value *from, const struct value *to,
                                           struct list_edit edit, struct text_room *room)
{
    bool at_head = edit.end == LIST_HEAD;
    struct list_condition condition = {.run = digest_at_end(from, edit.end, 0, edit.removed)};
    /* With none to replace it is the innermost new element, which is the last that clients pop from that end.
     */
    condition.landmark = edit.removed
                             ? list_get(from, at_head ? 0 : list_count(from) - 1, room)
                             : list_get(to, at_head ? edit.added - 1 : list_count(to) - edit.added, room);
    condition.copies = find_copies(from, condition.landmark, edit.end).count;
    struct copies after = find_copies(to, condition.landmark, edit.end);
    condition.holds_afterwards =
        after.count == condition.copies && after.outside + edit.removed <= list_count(to) &&
        strcmp(condition.run.text, digest_at_end(to, edit.end, after.outside, edit.removed).text) == 0;
    return condition;
}

static void splice(struct resp *resp, const struct stored_key *old, const struct stored_key *new,
                   struct list_traffic traffic)
{
    struct value empty = value_empty(new->info.value.space, VALUE_LIST);
    const struct value *from = key_exists(old) ? &old->info.value : &empty;
    const struct value *to = key_exists(new) ? &new->info.value : &empty;
    struct list_edit edit = list_edit_between(from, to, traffic.old_end);
    if (!edit.removed && !edit.added) {
        swap_members(resp, old, new, old->info.deadline_ms);
        return;
    }
    /* Elements at the end where clients pop will be gone when the step arrives. */
    if (edit.removed && traffic.pops && edit.end == traffic.old_end)
        edit = list_edit_at(from, to, list_other_end(edit.end));
    struct text_room room;
    struct list_condition condition = condition_for(from, to, edit, &room);
    /* Inserting leaves the run as it was, but parts it from its neighbour. */
    if (condition.holds_afterwards && edit.removed < list_count(from) && edit.added < list_count(to)) {
        edit = (struct list_edit){edit.end, edit.removed + 1, edit.added + 1};
        condition = condition_for(from, to, edit, &room);
    }

    bool at_head = edit.end == LIST_HEAD;
    struct stored_key added = missing_like(new);
    if (edit.added) {
        added.info.value = empty;
        elements_visit_run(to, at_head ? 0 : list_count(to) - edit.added, edit.added, push_element,
                           &added.info.value, NULL);
    }
    step_send_with_value(resp, "splice", &added, STAGING_AS_SCRATCH,
                         SLICES(slice_of_text(at_head ? "head" : "tail"), INTEGER_TEXT(edit.removed),
                                slice_of_text(condition.run.text), INTEGER_TEXT(condition.run.step),
                                condition.landmark, INTEGER_TEXT(condition.copies),
                                condition.holds_afterwards ? INTEGER_TEXT(list_count(from)) : SLICE(""),
                                DEADLINE_TEXT(old->info.deadline_ms),
                                DEADLINE_TEXT((key_exists(new) ? new : old)->info.deadline_ms)));
    value_destroy(&added.info.value, NULL);
}

static void swap_string(struct resp *resp, const struct stored_key *old, const struct stored_key *new)
{
    struct stored_key redated = *old;
    redated.info.deadline_ms = new->info.deadline_ms;
    if (!keys_differ(&redated, new)) {
        swap_members(resp, old, new, old->info.deadline_ms);
        return;
    }
    struct digest digest = digest_of_string(&old->info.value);
    step_send_with_value(resp, "install", new, STAGING_AS_SCRATCH,
                         SLICES(SLICE("string"), slice_of_text(digest.text), INTEGER_TEXT(digest.step),
                                DEADLINE_TEXT(old->info.deadline_ms), DEADLINE_TEXT(new->info.deadline_ms)));
}

/* For states of one type, or of which one is missing. */
static void swap_alike(struct resp *resp, const struct stored_key *old, const struct stored_key *new,
                       struct list_traffic traffic)
{
    enum value_type type = type_of(key_exists(new) ? new : old);
    if (type == VALUE_LIST)
        splice(resp, old, new, traffic);
    else if (type == VALUE_STRING)
        patch_create(resp, new);
    else if (type != VALUE_NONE)
        swap_members(resp, old, new, old->info.deadline_ms);
}

void patch_change_unless_touched(struct resp *resp, const struct stored_key *old,
                                 const struct stored_key *new, struct list_traffic traffic)
{
    struct stored_key missing = missing_like(new);
    resp->database = new->database;
    if (type_of(old) == VALUE_STRING) {
        swap_string(resp, old, new);
    } else if (type_of(old) == type_of(new)) {
        swap_alike(resp, old, new, traffic);
    } else {
        swap_alike(resp, old, &missing, traffic);
        swap_alike(resp, &missing, new, traffic);
    }
}
