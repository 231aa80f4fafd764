/* A doubly linked list whose links lie inside the things listed. All zeros is an empty list, and a
 * link that is in no list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next;
    struct link *previous;
    struct linked_list *linked_list; /* that it is in, or NULL */
};

struct linked_list {
    struct link *first;
    struct link *last;
    size_t count;
};

/* Does nothing if the link is in a list already. */
static inline void linked_list_append(struct linked_list *list, struct link *link)
{
    if (link->linked_list)
        return;
    *link = (struct link){.previous = list->last, .linked_list = list};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

/* Does nothing if the link is in no list. */
static inline void linked_list_remove(struct link *link)
{
    struct linked_list *list = link->linked_list;
    if (!list)
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    list->count--;
    *link = (struct link){0};
}

/* Removes and returns the first link, or NULL. */
static inline struct link *linked_list_pop(struct linked_list *list)
{
    struct link *link = list->first;
    if (link)
        linked_list_remove(link);
    return link;
}
