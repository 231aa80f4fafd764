/* Frees the dictionary's texts that nobody holds, by mark and sweep, in small steps between other work.
 *
 * Counts of users would cost a step for each member of every stored result. Marking costs a step for each
 * page of a set, and only now and then.
 *
 * Whatever keeps text keys across a job_spend is a *holder*: a set, a view of one, or found keys. A holder
 * may take keys from dictionary_add at any time. One that takes them from other holders is registered once it
 * has them all, and before those others are released. All calls are for the data thread. */
#pragma once

#include "base/linked_list.h"
#include "structures/dictionary/dictionary.h"
#include "structures/integers/integers.h"

struct key_holder {
    struct link link;
    const struct integers *keys; /* NULL in found keys */
};

/* Keys that a job has found in the dictionary. All zeros is none. */
struct found_keys {
    struct key_holder holder;
    struct buffer ids;
};

/* Both `holder` and `keys` stay in place until the release. `original` is the holder of which it is an exact
 * copy, or NULL. */
void collector_hold(struct dictionary *dictionary, struct key_holder *holder, const struct integers *keys,
                    const struct key_holder *original);
/* Does nothing if it is not registered. */
void collector_release(struct dictionary *dictionary, struct key_holder *holder);

void collector_hold_found(struct dictionary *dictionary, struct found_keys *found, uint64_t key);
void collector_release_found(struct dictionary *dictionary, struct found_keys *found);

/* A live set has gained or lost those texts. */
void collector_note_held(struct dictionary *dictionary, struct text_total texts);
void collector_note_dropped(struct dictionary *dictionary, struct text_total texts);

/* How much garbage there may be, beyond what a running pass will find. */
enum garbage_level {
    GARBAGE_NONE,
    GARBAGE_SUSPECTED, /* no set has lost a text, but a view has ended or some garbage was left */
    GARBAGE_LITTLE,
    GARBAGE_MUCH,
    GARBAGE_OVERDUE, /* and so many texts were added since the last pass that they pay for another */
};

enum garbage_level collector_level(const struct dictionary *dictionary);
bool collector_is_running(const struct dictionary *dictionary);
/* Whether it is running, or has much to find. */
bool collector_is_pending(const struct dictionary *dictionary);
/* Whether the last pass left garbage for lack of allowance. */
bool collector_ran_short(const struct dictionary *dictionary);
/* Of the running pass or else the last, in job_spend's units. */
uint64_t collector_work(const struct dictionary *dictionary);

/* None may be running. It makes at most about `dirty_allowance` bytes of pages dirty, and leaves the garbage
 * that would take more. */
void collector_begin(struct dictionary *dictionary, size_t dirty_allowance);
/* Does about that much work. Returns whether the pass goes on. */
bool collector_step(struct dictionary *dictionary, uint64_t work);

/* After all sets were adopted: whether every key that they hold has a text. It frees nothing. */
MUST_USE bool collector_verify(struct dictionary *dictionary);
