/* A binary heap whose items lie inside the things queued, least priority first. All zeros is an empty queue,
 * and an item that is in none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct queue_item {
    int64_t priority;
    size_t place; /* from 1 */
};

struct priority_queue {
    struct queue_item **items;
    size_t count;
    size_t capacity;
};

/* Adds the item, or moves it. A priority of INT64_MAX removes it. */
void priority_queue_put(struct priority_queue *queue, struct queue_item *item, int64_t priority);
/* Does nothing if the item is not queued. */
void priority_queue_remove(struct priority_queue *queue, struct queue_item *item);
/* Removes and returns the first item if its priority is `most` or less, and otherwise returns NULL. */
struct queue_item *priority_queue_take(struct priority_queue *queue, int64_t most);
void priority_queue_free(struct priority_queue *queue);

/* INT64_MAX if it is empty. */
static inline int64_t priority_queue_least(const struct priority_queue *queue)
{
    return queue->count > 0 ? queue->items[0]->priority : INT64_MAX;
}
