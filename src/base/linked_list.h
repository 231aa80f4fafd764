/* A doubly linked list whose links lie inside the things listed. All zeros is an empty chain, and a
 * link that is in no chain. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next;
    struct link *previous;
    struct chain *chain; /* that it is in, or NULL */
};

struct chain {
    struct link *first;
    struct link *last;
    size_t count;
};

/* Does nothing if the link is in a chain already. */
static inline void chain_append(struct chain *chain, struct link *link)
{
    if (link->chain)
        return;
    *link = (struct link){.previous = chain->last, .chain = chain};
    *(chain->last ? &chain->last->next : &chain->first) = link;
    chain->last = link;
    chain->count++;
}

/* Does nothing if the link is in no chain. */
static inline void chain_remove(struct link *link)
{
    struct chain *chain = link->chain;
    if (!chain)
        return;
    *(link->previous ? &link->previous->next : &chain->first) = link->next;
    *(link->next ? &link->next->previous : &chain->last) = link->previous;
    chain->count--;
    *link = (struct link){0};
}

/* Removes and returns the first link, or NULL. */
static inline struct link *chain_pop(struct chain *chain)
{
    struct link *link = chain->first;
    if (link)
        chain_remove(link);
    return link;
}
