#include "engine/replica/group.h"

#include "base/require.h"

enum {
    FLAG_VOTES = 1,
    FLAG_VOTED = 2,
    HEADER_SIZE = 25,
    MEMBER_SIZE = 13, /* at most, without its host */
};

const struct member *group_find(const struct group *group, uint64_t id)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i].id == id)
            return &group->members[i];
    return NULL;
}

static size_t index_of(const struct group *group, uint64_t id)
{
    const struct member *member = group_find(group, id);
    REQUIRE(member);
    return (size_t)(member - group->members);
}

/* Only the primary stays without a vote. */
static void remove_former_members(struct group *group)
{
    size_t kept = 0;
    for (const struct member *member = group->members; member < group->members + group->count; member++)
        if (member->votes || member->voted || member->id == group->primary_id)
            group->members[kept++] = *member;
    group->count = kept;
}

struct group group_found(uint64_t id, uint32_t timeline, uint64_t primary_id)
{
    return (struct group){id, timeline, 0, primary_id, {{primary_id, .votes = true, .voted = true}}, 1};
}

void group_promote(struct group *group, uint32_t timeline, uint64_t primary_id)
{
    group->timeline = timeline;
    group->version = 0;
    group->primary_id = primary_id;
    remove_former_members(group);
    if (group_find(group, primary_id))
        return;
    REQUIRE(group->count < MEMBER_LIMIT);
    group->members[group->count++] = (struct member){.id = primary_id};
}

void group_count(const struct group *group, struct tally *tally, uint64_t id, uint64_t value)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i].id == id)
            tally->values[i] = MAX(tally->values[i], value);
}

static uint64_t majority_of_voters(const struct group *group, const struct tally *tally, bool are_old)
{
    uint64_t sorted[MEMBER_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (!(are_old ? group->members[i].voted : group->members[i].votes))
            continue;
        size_t at = count++;
        for (; at > 0 && sorted[at - 1] < tally->values[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = tally->values[i];
    }
    return count ? sorted[count / 2] : 0;
}

uint64_t group_majority(const struct group *group, const struct tally *tally)
{
    uint64_t of_old = majority_of_voters(group, tally, true),
             of_new = majority_of_voters(group, tally, false);
    return MIN(of_old, of_new);
}

bool group_is_newer(const struct group *group, const struct group *other)
{
    return group->timeline != other->timeline ? group->timeline > other->timeline
                                              : group->version > other->version;
}

bool group_has_voter(const struct group *group, uint64_t id)
{
    const struct member *member = group_find(group, id);
    return member && (member->votes || member->voted);
}

bool group_has_replicas(const struct group *group)
{
    return group->count > 1;
}

bool group_is_changing(const struct group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i].votes != group->members[i].voted)
            return true;
    return false;
}

/* Room is always left for a primary that was no member. */
static bool has_room(const struct group *group, size_t more_size)
{
    size_t size = HEADER_SIZE + MEMBER_SIZE + more_size;
    for (size_t i = 0; i < group->count; i++)
        size += MEMBER_SIZE + strlen(group->members[i].address.host);
    return size <= GROUP_SIZE_LIMIT;
}

bool group_add(struct group *group, uint64_t id, const struct endpoint *address)
{
    if (group->count >= MEMBER_LIMIT - 1 || !has_room(group, MEMBER_SIZE + strlen(address->host)))
        return false;
    group->members[group->count++] = (struct member){id, *address, false, false};
    return true;
}

bool group_set_address(struct group *group, uint64_t id, const struct endpoint *address)
{
    struct endpoint *known = &group->members[index_of(group, id)].address;
    size_t size = strlen(address->host), known_size = strlen(known->host);
    if (size > known_size && !has_room(group, size - known_size))
        return false;
    *known = *address;
    return true;
}

void group_set_primarys_vote(struct group *group)
{
    size_t replicas = 0;
    for (size_t i = 0; i < group->count; i++)
        replicas += group->members[i].votes && group->members[i].id != group->primary_id;
    group->members[index_of(group, group->primary_id)].votes = replicas % 2 == 0;
}

void group_end_change(struct group *group, bool keeps)
{
    for (struct member *member = group->members; member < group->members + group->count; member++)
        member->votes = member->voted = keeps ? member->votes : member->voted;
    remove_former_members(group);
}

void group_append(struct buffer *out, const struct group *group)
{
    append_u64(out, group->id);
    append_u32(out, group->timeline);
    append_u32(out, group->version);
    append_u64(out, group->primary_id);
    buffer_append_byte(out, (uint8_t)group->count);
    for (const struct member *member = group->members; member < group->members + group->count; member++) {
        append_u64(out, member->id);
        buffer_append_byte(out, (member->votes ? FLAG_VOTES : 0) | (member->voted ? FLAG_VOTED : 0));
        endpoint_append(out, &member->address);
    }
}

static bool read_member(struct reader *reader, struct group *group)
{
    struct member member = {.id = read_u64(reader)};
    uint8_t flags = read_u8(reader);
    member.votes = flags & FLAG_VOTES;
    member.voted = flags & FLAG_VOTED;
    if (!endpoint_read(reader, &member.address) || !host_is_plain(slice_of_text(member.address.host)) ||
        group->count == MEMBER_LIMIT || group_find(group, member.id))
        return false;
    group->members[group->count++] = member;
    return true;
}

bool group_read(struct reader *reader, struct group *group)
{
    size_t size_before = reader->rest.size;
    *group = (struct group){.id = read_u64(reader)};
    group->timeline = read_u32(reader);
    group->version = read_u32(reader);
    group->primary_id = read_u64(reader);
    for (size_t left = read_u8(reader); left > 0; left--)
        if (!read_member(reader, group))
            return false;
    if (reader->failed || size_before - reader->rest.size > GROUP_SIZE_LIMIT)
        return false;
    if (group->id == 0)
        return group->count == 0;
    /* A promotion must find a place for its primary. */
    return group_find(group, group->primary_id) &&
           (group->count < MEMBER_LIMIT || !group_has_voter(group, group->primary_id));
}
