#include "types/elements.h"

#include "base/require.h"
#include "types/hash/hash.h"
#include "types/list/list.h"
#include "types/set/set.h"
#include "types/string/string.h"
#include "types/zset/zset.h"

enum {
    VISIT_WORK = 4,
    ADD_WORK = 30
};

struct walk {
    element_visitor *visit;
    void *context;
    struct job *job;
    uint64_t left;
};

static void deliver(struct walk *walk, struct element element)
{
    walk->visit(walk->context, &element);
    walk->left--;
    job_spend(walk->job, VISIT_WORK * string_work(element.bytes.size + element.value.size));
}

static void walk_list(struct walk *walk, const struct value *list, uint64_t first)
{
    struct list_iterator iterator;
    list_iterate(list, first, LIST_TAIL, &iterator);
    for (struct slice bytes; walk->left > 0 && list_next(&iterator, &bytes);)
        deliver(walk, (struct element){.bytes = bytes});
}

static void walk_set(struct walk *walk, const struct value *set, uint64_t first)
{
    struct set_iterator iterator;
    set_iterate(&iterator, set);
    struct set_entry entry;
    for (uint64_t rank = 0; walk->left > 0 && set_next(&iterator, &entry); rank++, job_spend(walk->job, 1))
        if (rank >= first)
            deliver(walk, (struct element){.bytes = entry.member});
}

static void walk_zset(struct walk *walk, const struct value *zset, uint64_t first)
{
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, first, ZSET_ASCENDING);
    for (struct zset_entry entry; walk->left > 0 && zset_next(&iterator, &entry);)
        deliver(walk, (struct element){.bytes = entry.member, .score = entry.score});
}

static void walk_hash(struct walk *walk, const struct value *hash)
{
    struct hash_iterator iterator;
    hash_iterate(hash, &iterator);
    for (struct hashtable_entry entry; hash_next(&iterator, &entry);)
        deliver(walk, (struct element){.bytes = entry.key, .value = entry.value});
}

static void walk_string(struct walk *walk, const struct value *string)
{
    for (size_t offset = 0, end = string_size(string); offset < end;) {
        struct slice piece = string_piece(string, offset, end);
        deliver(walk, (struct element){.bytes = piece});
        offset += piece.size;
    }
}

void elements_visit_run(const struct value *value, uint64_t first, uint64_t count, element_visitor *visit,
                        void *context, struct job *job)
{
    struct walk walk = {visit, context, job, count};
    if (value->type == VALUE_LIST)
        walk_list(&walk, value, first);
    else if (value->type == VALUE_SET)
        walk_set(&walk, value, first);
    else if (value->type == VALUE_ZSET)
        walk_zset(&walk, value, first);
    else
        UNREACHABLE();
}

void elements_visit(const struct value *value, element_visitor *visit, void *context, struct job *job)
{
    struct walk walk = {visit, context, job, UINT64_MAX};
    if (value->type == VALUE_STRING)
        walk_string(&walk, value);
    else if (value->type == VALUE_HASH)
        walk_hash(&walk, value);
    else
        elements_visit_run(value, 0, UINT64_MAX, visit, context, job);
}

static bool extend_string(struct value *string, struct slice bytes, struct job *job)
{
    size_t size = string_size(string);
    if (bytes.size > STRING_MAX_SIZE - size)
        return false;
    if (size == 0)
        string_assign(string, bytes, job);
    else
        string_write(string, size, bytes, job);
    return true;
}

bool elements_add(struct value *value, const struct element *element, struct job *job)
{
    job_spend(job, ADD_WORK + string_work(element->bytes.size + element->value.size));
    switch (value->type) {
    case VALUE_STRING:
        return extend_string(value, element->bytes, job);
    case VALUE_LIST:
        list_push(value, LIST_TAIL, element->bytes);
        return true;
    case VALUE_SET:
        return set_add(value, element->bytes);
    case VALUE_ZSET:
        return zset_set(value, element->bytes, element->score);
    case VALUE_HASH:
        return hash_set(value, element->bytes, element->value);
    default:
        UNREACHABLE();
    }
}
