#include "tools/inspect/repair/repair.h"

#include "base/require.h"
#include "base/time_units.h"
#include "engine/keyspace/member_deadlines.h"
#include "tools/inspect/log/effects.h"
#include "tools/inspect/repair/list_repair_internal.h"
#include "types/zset/zset.h"

/* One look at a repair and its live key. */
struct visit {
    struct repair *repair;
    const struct stored_key *live;
    const struct reporter *reporter;
    uint64_t lsn; /* of the later write; 0 for none */
    int64_t time_ms;
};

struct ruling {
    const struct visit *visit;
    enum verdict verdict;
};

static void report(void *context, const struct difference *difference)
{
    const struct ruling *ruling = context;
    const struct visit *visit = ruling->visit;
    visit->reporter->report(visit->reporter->context, visit->live, ruling->verdict,
                            ruling->verdict == VERDICT_TOUCHED ? visit->lsn : 0, difference);
}

/* A visitor that reports differences with this verdict. It lasts to the end of the block. */
#define RULING(visit, verdict) ((struct difference_visitor){report, &(struct ruling){visit, verdict}})

static void ignore(void *context, const struct difference *difference)
{
    (void)context, (void)difference;
}

static const struct difference_visitor silence = {.visit = ignore};

static void set_value(struct repair *repair, struct value value)
{
    value_destroy(&repair->wanted.info.value, NULL);
    repair->wanted.info.value = value;
    list_repair_destroy(repair->list);
    repair->list = NULL;
}

static void copy_key(struct repair *repair, const struct stored_key *key)
{
    struct stored_key *wanted = &repair->wanted;
    value_destroy(&wanted->info.value, NULL);
    value_destroy(&wanted->member_deadlines, NULL);
    wanted->info = key->info;
    if (key_exists(key))
        wanted->info.value = value_copy(&key->info.value, NULL);
    if (key->info.has_member_deadlines)
        wanted->member_deadlines = value_copy(&key->member_deadlines, NULL);
}

static void forget_key(struct repair *repair)
{
    set_value(repair, value_empty(repair->wanted.info.value.space, VALUE_NONE));
    value_destroy(&repair->wanted.member_deadlines, NULL);
    repair->wanted.info.deadline_ms = NO_DEADLINE;
}

void repair_open(struct repair *repair, const struct stored_key *live)
{
    *repair = (struct repair){key_missing(live->info.value.space, live->database, live->name), .open = true};
    copy_key(repair, live);
}

void repair_close(struct repair *repair)
{
    forget_key(repair);
    repair->open = false;
}

static enum value_type wanted_type(const struct repair *repair)
{
    return repair->wanted.info.value.type;
}

static struct value live_list(const struct stored_key *live)
{
    return key_exists(live) ? live->info.value : value_empty(live->info.value.space, VALUE_LIST);
}

static struct list_repair *follow_list(struct repair *repair, const struct value *live)
{
    if (!repair->list)
        repair->list = list_repair_create(live, &repair->wanted.info.value);
    return repair->list;
}

void repair_take_unwanted(struct repair *repair, const struct stored_key *live, const struct change *change)
{
    const struct op_effect *op = effect_of(change);
    repair->expired_meanwhile |= op->effect == EFFECT_EXPIRES_KEY;
    if (repair->replaced || op->effect == EFFECT_SETS_DEADLINE)
        return;
    struct value list = live_list(live);
    if (op->type == VALUE_LIST && list.type == VALUE_LIST && wanted_type(repair) == VALUE_LIST) {
        list_repair_take_unwanted(follow_list(repair, &list), change, &list);
    } else {
        repair_note_replaced(repair);
    }
}

void repair_note_replaced(struct repair *repair)
{
    list_repair_destroy(repair->list);
    repair->list = NULL;
    repair->replaced = true;
}

void repair_invert(struct repair *repair, const struct stored_key *live)
{
    repair->expires_early = repair->expired_meanwhile && repair->wanted.info.deadline_ms != NO_DEADLINE;
    copy_key(repair, live);
    if (repair->list)
        list_repair_invert(repair->list);
    if (repair->list && !key_exists(live))
        repair->wanted.info.value.type = VALUE_LIST;
}

static bool wants_nothing(const struct repair *repair)
{
    enum value_type type = wanted_type(repair);
    if (repair->list)
        return list_repair_is_empty(repair->list);
    return type == VALUE_NONE || (type != VALUE_STRING && value_count(&repair->wanted.info.value) == 0);
}

static struct stored_key wanted_key(const struct visit *visit)
{
    struct stored_key key = visit->repair->wanted;
    if (wants_nothing(visit->repair))
        return key_missing(key.info.value.space, key.database, key.name);
    if (visit->repair->follows_value)
        key.info.value = visit->live->info.value;
    key.info.has_member_deadlines = value_count(&key.member_deadlines) > 0;
    return key;
}

static void finish_list(const struct visit *visit, struct difference_visitor needed)
{
    struct repair *repair = visit->repair;
    struct value live = live_list(visit->live);
    struct visit unknown_write = {repair, visit->live, .reporter = visit->reporter};
    set_value(repair, list_repair_finish(follow_list(repair, &live), &live, &repair->wanted.info.value,
                                         needed, RULING(&unknown_write, VERDICT_TOUCHED)));
}

/* Gives one verdict on all the differences that are left. */
static struct stored_key judge(const struct visit *visit, enum verdict verdict)
{
    struct repair *repair = visit->repair;
    const struct stored_key *live = visit->live;
    bool by_element = wanted_type(repair) == VALUE_LIST && live->info.value.type == VALUE_LIST;
    if (by_element || repair->list)
        finish_list(visit, by_element ? RULING(visit, verdict) : silence);
    struct stored_key wanted = wanted_key(visit);
    if (!by_element)
        compare_keys(live, &wanted, RULING(visit, verdict));
    else if (key_exists(&wanted))
        compare_deadlines(live->info.deadline_ms, wanted.info.deadline_ms, RULING(visit, verdict));
    return wanted;
}

static void give_up(const struct visit *visit, enum verdict verdict)
{
    judge(visit, verdict);
    repair_close(visit->repair);
}

/* Members. */

static void store_member_deadline(struct repair *repair, const struct member *member)
{
    if (member->deadline_ms == NO_DEADLINE)
        zset_remove(&repair->wanted.member_deadlines, member->element.bytes);
    else
        zset_set(&repair->wanted.member_deadlines, member->element.bytes, (double)member->deadline_ms);
}

static void store_member(struct repair *repair, const struct member *member)
{
    collection_remove(&repair->wanted.info.value, member->element.bytes);
    if (member->present)
        REQUIRE(elements_add(&repair->wanted.info.value, &member->element, NULL));
    store_member_deadline(repair, member);
}

/* `written` has the score, the value or the deadline that the change gives it. */
static void touch_member(const struct visit *visit, enum effect effect, struct member written)
{
    struct repair *repair = visit->repair;
    struct text_room rooms[2];
    struct member live = member_in(visit->live, written.element.bytes, &rooms[0]);
    struct member wanted = member_in(&repair->wanted, written.element.bytes, &rooms[1]);
    bool both = live.present && wanted.present;
    struct member overruled = wanted;
    if (effect == EFFECT_SETS_MEMBER_DEADLINES) {
        written.element = live.element;
        overruled.element = both ? live.element : wanted.element;
    } else if (effect == EFFECT_UPDATES_MEMBERS) {
        /* A deadline that has passed would take the new score or value with it. */
        bool spares_deadline = both && !deadline_has_passed(wanted.deadline_ms, visit->reporter->now_ms);
        written.deadline_ms = spares_deadline ? wanted.deadline_ms : live.deadline_ms;
        overruled.deadline_ms = spares_deadline ? live.deadline_ms : wanted.deadline_ms;
    }
    compare_members(wanted_type(repair), &live, &overruled, RULING(visit, VERDICT_TOUCHED));
    if (effect == EFFECT_SETS_MEMBER_DEADLINES && both)
        store_member_deadline(repair, &written);
    else
        store_member(repair, &written);
}

static void touch_removed_member(void *visit, const struct element *element)
{
    touch_member(visit, EFFECT_REMOVES_MEMBERS, (struct member){.element = {.bytes = element->bytes}});
}

static void touch_members(struct visit *visit, const struct op_effect *op, struct change change)
{
    if (op->effect == EFFECT_REMOVES_RANKS) {
        uint64_t first = (uint64_t)change_integer(&change);
        if (key_exists(visit->live))
            elements_visit_run(&visit->live->info.value, first, (uint64_t)change_integer(&change),
                               touch_removed_member, visit, NULL);
        return;
    }
    struct member written = {.present = !op->only_removes};
    if (*change.kind->head == 't')
        written.deadline_ms = change_integer(&change);
    while (change_has_more(&change)) {
        if (written.present && op->type == VALUE_ZSET)
            written.element.score = change_double(&change);
        written.element.bytes = change_bytes(&change);
        if (written.present && op->type == VALUE_HASH)
            written.element.value = change_bytes(&change);
        touch_member(visit, op->effect, written);
    }
}

/* Expiry. */

static void drop_expired_members(const struct visit *visit)
{
    struct repair *repair = visit->repair;
    const struct value *deadlines = &repair->wanted.member_deadlines;
    struct buffer name = {0};
    while (zset_count(deadlines) > 0 && zset_score_at(deadlines, 0) <= (double)visit->time_ms) {
        struct text_room room;
        name.size = 0;
        buffer_append(&name, zset_at(deadlines, 0, &room).member);
        struct text_room rooms[2];
        struct member wanted = member_in(&repair->wanted, buffer_slice(&name), &rooms[0]);
        struct member absent = {.element = {.bytes = wanted.element.bytes}};
        if (!member_in(visit->live, wanted.element.bytes, &rooms[1]).present)
            compare_members(wanted_type(repair), &absent, &wanted, RULING(visit, VERDICT_EXPIRED));
        store_member(repair, &absent);
    }
    buffer_free(&name);
}

static bool wanted_key_has_expired(const struct visit *visit)
{
    return deadline_has_passed(visit->repair->wanted.info.deadline_ms, visit->time_ms);
}

/* Unless its own deadline has passed too, the wanted key takes over what only the live one held. */
static void outlive(const struct visit *visit)
{
    struct repair *repair = visit->repair;
    if (wanted_key_has_expired(visit))
        give_up(visit, VERDICT_EXPIRED);
    else if (repair->list)
        finish_list(visit, silence);
    else if (repair->follows_value)
        set_value(repair, value_copy(&visit->live->info.value, NULL));
    repair->follows_value = repair->expires_early = false;
}

/* Later writes. */

static void touch_deadline(const struct visit *visit, struct change change)
{
    struct stored_key *wanted = &visit->repair->wanted;
    if (wants_nothing(visit->repair)) {
        give_up(visit, VERDICT_TOUCHED);
        return;
    }
    compare_deadlines(visit->live->info.deadline_ms, wanted->info.deadline_ms,
                      RULING(visit, VERDICT_TOUCHED));
    wanted->info.deadline_ms = change_has_more(&change) ? change_integer(&change) : NO_DEADLINE;
}

/* An increment is logged as a `set` with the deadline that the key had. */
static bool keeps_deadline(const struct stored_key *live, struct change change)
{
    change_bytes(&change);
    return change_has_more(&change) && change_integer(&change) == live->info.deadline_ms;
}

static void touch_string(const struct visit *visit, const struct op_effect *op, const struct change *change)
{
    struct repair *repair = visit->repair;
    const struct stored_key *live = visit->live;
    if (wanted_type(repair) != VALUE_STRING || live->info.value.type != VALUE_STRING ||
        (op->effect == EFFECT_SETS_STRING && !keeps_deadline(live, *change))) {
        give_up(visit, VERDICT_TOUCHED);
    } else if (!repair->follows_value) {
        struct stored_key overruled = repair->wanted;
        overruled.info.deadline_ms = live->info.deadline_ms;
        compare_keys(live, &overruled, RULING(visit, VERDICT_TOUCHED));
        set_value(repair, value_empty(live->info.value.space, VALUE_STRING));
        repair->follows_value = true;
    }
}

static void note_traffic(struct list_traffic *traffic, enum effect effect)
{
    if (effect == EFFECT_POPS_HEAD || effect == EFFECT_POPS_TAIL)
        *traffic = (struct list_traffic){effect == EFFECT_POPS_HEAD ? LIST_HEAD : LIST_TAIL, .pops = true};
    else if (!traffic->pops && (effect == EFFECT_PUSHES_HEAD || effect == EFFECT_PUSHES_TAIL))
        traffic->old_end = effect == EFFECT_PUSHES_HEAD ? LIST_TAIL : LIST_HEAD;
}

static void touch_part(struct visit *visit, const struct op_effect *op, const struct change *change)
{
    struct repair *repair = visit->repair;
    enum value_type live_type = visit->live->info.value.type, type = op->type ? op->type : live_type;
    if ((live_type != type && live_type != VALUE_NONE) || (type != VALUE_LIST && !type_is_collection(type)) ||
        (type == VALUE_LIST && op->type != VALUE_LIST))
        return; /* it does not fit, and fails when it is applied */
    if (wanted_type(repair) != type && wants_nothing(repair))
        set_value(repair, value_empty(visit->live->info.value.space, type));
    if (wanted_type(repair) != type) {
        if (!op->only_removes)
            give_up(visit, VERDICT_TOUCHED);
    } else if (type == VALUE_LIST) {
        struct value live = live_list(visit->live);
        list_repair_take_later(follow_list(repair, &live), change, &live, &repair->wanted.info.value,
                               RULING(visit, VERDICT_TOUCHED));
        note_traffic(&repair->traffic, op->effect);
    } else {
        touch_members(visit, op, *change);
    }
}

static void touch(struct visit *visit, const struct op_effect *op, const struct change *change)
{
    struct repair *repair = visit->repair;
    repair->written_later = true;
    /* With equal deadlines, the write shows that the key was still there. */
    if (wanted_key_has_expired(visit) && repair->wanted.info.deadline_ms != visit->live->info.deadline_ms)
        give_up(visit, VERDICT_EXPIRED);
    else if (effect_is_on_whole_keys(op->effect) || repair->expires_early)
        give_up(visit, VERDICT_TOUCHED);
    else if (op->effect == EFFECT_SETS_DEADLINE)
        touch_deadline(visit, *change);
    else if (op->type == VALUE_STRING)
        touch_string(visit, op, change);
    else
        touch_part(visit, op, change);
}

void repair_take_later(struct repair *repair, const struct stored_key *live,
                       const struct logged_change *logged, const struct reporter *reporter)
{
    const struct op_effect *op = effect_of(&logged->change);
    struct visit visit = {repair, live, reporter, logged->record->lsn, logged->record->time_us / US_PER_MS};
    drop_expired_members(&visit);
    if (!key_exists(live) && wants_nothing(repair))
        repair_close(repair);
    else if (op->effect == EFFECT_EXPIRES_KEY)
        outlive(&visit);
    else if (op->effect != EFFECT_EXPIRES_MEMBERS)
        touch(&visit, op, &logged->change);
}

void repair_catch_up(struct repair *repair, const struct stored_key *live, const struct reporter *reporter)
{
    struct visit visit = {repair, live, reporter, .time_ms = reporter->now_ms};
    drop_expired_members(&visit);
    if (deadline_has_passed(live->info.deadline_ms, visit.time_ms))
        outlive(&visit);
    else if (wanted_key_has_expired(&visit) && (repair->written_later || !key_exists(live)))
        give_up(&visit, VERDICT_EXPIRED);
    else if (wanted_key_has_expired(&visit))
        forget_key(repair);
}

struct stored_key repair_finish(struct repair *repair, const struct stored_key *live,
                                const struct reporter *reporter)
{
    return judge(&(struct visit){repair, live, .reporter = reporter}, VERDICT_REPAIR);
}
