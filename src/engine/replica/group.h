/* A primary and the replicas that may take its place, and what counts as a majority of them. No I/O.
 * docs/promotion.md has the rules that it serves. */
#pragma once

#include "engine/replica/endpoint.h"

enum {
    MEMBER_LIMIT = 20,
    GROUP_SIZE_LIMIT = 1600, /* encoded */
};

/* Every replica of a group votes, and the primary does if that makes the number odd. While the members are
 * being changed there are two sets of voters, and a majority is one of each. */
struct member {
    uint64_t id;
    struct endpoint address; /* a server's own may be empty */
    bool votes;
    bool voted; /* before the change; the same as `votes` if there is none */
};

/* All zeros is none. */
struct group {
    uint64_t id;       /* random. Timelines and promises of different groups say nothing of each other */
    uint32_t timeline; /* the number of its primary's */
    uint32_t version;  /* 0 at a promotion, and higher with each change since */
    uint64_t primary_id;
    struct member members[MEMBER_LIMIT];
    size_t count;
};

/* A number for each member, in their order. */
struct tally {
    uint64_t values[MEMBER_LIMIT];
};

struct group group_found(uint64_t id, uint32_t timeline, uint64_t primary_id);
/* Makes `primary_id` the primary, and leaves the voters as they are. */
void group_promote(struct group *group, uint32_t timeline, uint64_t primary_id);

/* NULL if there is none. */
const struct member *group_find(const struct group *group, uint64_t id);
/* Sets that member's value, unless it is higher already or there is no such member. */
void group_count(const struct group *group, struct tally *tally, uint64_t id, uint64_t value);
/* The highest value that a majority has reached. */
uint64_t group_majority(const struct group *group, const struct tally *tally);

/* Of two states of one group. */
bool group_is_newer(const struct group *group, const struct group *other);
/* Whether that member votes, before or after the change. */
bool group_has_voter(const struct group *group, uint64_t id);
/* Whether the primary needs anybody else. */
bool group_has_replicas(const struct group *group);

/* Changes. None of these raises the version. */

bool group_is_changing(const struct group *group);
/* Both return false, and change nothing, if there is no room. A new member does not vote yet. */
bool group_add(struct group *group, uint64_t id, const struct endpoint *address);
bool group_set_address(struct group *group, uint64_t id, const struct endpoint *address);
/* Call after changing the replicas' votes. */
void group_set_primarys_vote(struct group *group);
/* Keeps the new voters, or else goes back to the old ones. */
void group_end_change(struct group *group, bool keeps);

void group_append(struct buffer *out, const struct group *group);
MUST_USE bool group_read(struct reader *reader, struct group *group);
