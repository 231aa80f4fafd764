/* Requests with placeholders, which each repetition fills differently. Semicolons separate requests, and
 * phrase_split reads their words. dataset.c names the groups of keys and the kinds of value.
 *
 *   @tags         a key of that group                  @tags.in     a member that this key has
 *   @tags+1       another key, and +2 a third          @tags.out    one that it lacks
 *   @tags*20      twenty keys, from that first one     @feed.value  the score or value of .in, or the string
 *   @uuid         a value of that kind                 @feed.old    .in with that score or value
 *   -@number      the same after some text             @feed.put    .in with a new one
 *   @tags.dump    Venn's DUMP of the key               @feed.add    .out with a score or value
 *   @page.other   a new value of the group's kind
 *
 * Members and values take + and * too. For a string, .old and .put are the key and a value. A placeholder
 * means the same in all the templates of one repetition.
 *
 * The word after EVALSHA or EVALSHA_RO is the script's text, and is sent as its SHA-1. */
#pragma once

#include "tools/bench/sweep/dataset.h"

/* What the templates of one workload share. Set the first two fields, and parse them all before filling any.
 */
struct scope {
    const struct dataset *dataset;
    struct trial *venn;
    /* For each group, how many keys and how many members a repetition takes. */
    uint64_t keys[MOST_KEY_GROUPS], members[MOST_KEY_GROUPS];
    struct batch scripts; /* loads those that the templates name */
};

/* All zeros has no request. */
struct template
{
    struct template_word *words;
    size_t count, capacity;
    struct arena texts;
};

/* Appends the requests of `lines`, which may be NULL. A mistake in them ends the benchmark. */
void template_parse(struct template *template, const char *lines, struct scope *scope);
void template_free(struct template *template);

void template_fill(const struct template *template, const struct scope *scope, uint64_t repetition,
                   struct batch *batch);

/* Adds the requests that delete the repetition's @new keys, and with `reloads` that make its other keys anew.
 */
void scope_clean_up(const struct scope *scope, uint64_t repetition, bool reloads, struct batch *batch);

/* How many repetitions in a row share no small key and no member of a large one. */
uint64_t scope_distinct_repetitions(const struct scope *scope);
