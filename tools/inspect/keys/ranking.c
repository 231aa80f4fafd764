#include "tools/inspect/keys/ranking.h"

#include "base/memory.h"

#include <stdlib.h>

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static uint64_t due_ms(const struct ranked *item)
{
    return item->deadline_ms == NO_DEADLINE ? UINT64_MAX : (uint64_t)item->deadline_ms;
}

static int compare_by(enum order_by by, const struct ranked *a, const struct ranked *b)
{
    switch (by) {
    case ORDER_BY_BYTES:
        return compare_numbers(b->stats.bytes, a->stats.bytes);
    case ORDER_BY_MEMBERS:
        return compare_numbers(b->stats.members, a->stats.members);
    case ORDER_BY_KEYS:
        return compare_numbers(b->stats.keys, a->stats.keys);
    case ORDER_BY_DEADLINE:
        return compare_numbers(due_ms(a), due_ms(b));
    case ORDER_BY_TYPE:
        return strcmp(type_name(a->type), type_name(b->type));
    default:
        return 0;
    }
}

static int compare(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct ranked *a = order->reversed ? right : left;
    const struct ranked *b = order->reversed ? left : right;
    int result = compare_by(order->by, a, b);
    if (result == 0)
        result = compare_numbers(a->database, b->database);
    return result ? result : slice_compare(a->name, b->name);
}

static void keep_first(struct ranking *ranking, size_t count)
{
    while (ranking->count > count)
        memory_free((void *)ranking->items[--ranking->count].name.data);
}

void ranking_settle(struct ranking *ranking)
{
    if (ranking->count)
        qsort_r(ranking->items, ranking->count, sizeof *ranking->items, compare, &ranking->order);
    ranking->trimmed = ranking->order.top && ranking->count >= ranking->order.top;
    if (ranking->trimmed)
        keep_first(ranking, ranking->order.top);
}

void ranking_offer(struct ranking *ranking, struct ranked item)
{
    uint64_t top = ranking->order.top;
    if (ranking->trimmed && compare(&item, &ranking->items[top - 1], &ranking->order) > 0)
        return;
    uint8_t *name = memory_allocate(item.name.size + 1);
    slice_copy(name, item.name);
    item.name.data = name;
    ranking->items = memory_grow(ranking->items, &ranking->capacity, ranking->count + 1, sizeof item);
    ranking->items[ranking->count++] = item;
    if (top && ranking->count / 2 >= top)
        ranking_settle(ranking);
}

void ranking_offer_key(void *ranking, const struct stored_key *key)
{
    ranking_offer(ranking, (struct ranked){
                               .name = key->name,
                               .stats = key_stats_of(key),
                               .encoding = encoding_name(&key->info.value),
                               .deadline_ms = key->info.deadline_ms,
                               .database = (uint8_t)key->database,
                               .type = key->info.value.type,
                           });
}

void ranking_free(struct ranking *ranking)
{
    keep_first(ranking, 0);
    memory_free(ranking->items);
    *ranking = (struct ranking){.order = ranking->order};
}
