#include "server/state/priority_queue.h"

#include "base/memory.h"

static void place(struct priority_queue *queue, size_t index, struct queue_item *item)
{
    queue->items[index] = item;
    item->place = index + 1;
}

/* Puts the item in the vacant place `index`, or as far up or down from it as its priority requires. */
static void settle(struct priority_queue *queue, size_t index, struct queue_item *item)
{
    struct queue_item **items = queue->items;
    for (; index > 0 && items[(index - 1) / 2]->priority > item->priority; index = (index - 1) / 2)
        place(queue, index, items[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < queue->count; index = child) {
        if (child + 1 < queue->count && items[child + 1]->priority < items[child]->priority)
            child++;
        if (items[child]->priority >= item->priority)
            break;
        place(queue, index, items[child]);
    }
    place(queue, index, item);
}

void priority_queue_remove(struct priority_queue *queue, struct queue_item *item)
{
    if (!item->place)
        return;
    struct queue_item *last = queue->items[--queue->count];
    if (last != item)
        settle(queue, item->place - 1, last);
    item->place = 0;
}

void priority_queue_put(struct priority_queue *queue, struct queue_item *item, int64_t priority)
{
    priority_queue_remove(queue, item);
    item->priority = priority;
    if (priority == INT64_MAX)
        return;
    queue->items = memory_grow(queue->items, &queue->capacity, queue->count + 1, sizeof *queue->items);
    settle(queue, queue->count++, item);
}

struct queue_item *priority_queue_take(struct priority_queue *queue, int64_t most)
{
    if (queue->count == 0 || queue->items[0]->priority > most)
        return NULL;
    struct queue_item *item = queue->items[0];
    priority_queue_remove(queue, item);
    return item;
}

void priority_queue_free(struct priority_queue *queue)
{
    memory_free(queue->items);
}
