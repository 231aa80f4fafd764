/* Gathers the members of inputs, and combines their scores in the order of the inputs.
 *
 * With workers that goes in rounds, each over the next stretch of the inputs, so that only so much is under
 * way however large they are. First each part reads a range of the stretch and deals its members out by hash.
 * Then each part takes in all that was dealt to one of the hash tables, in the order in which it was read. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "types/zset/zset_algebra_internal.h"

enum {
    NEAR_SLOTS = 8,       /* from its home, where nearly every member lies */
    CLAIMED_ENTRIES = 64, /* at a time */
    POPULATED_ENTRIES = 64 * CLAIMED_ENTRIES,
    TABLES_A_WORKER = 2, /* so that what a round deals stays in the caches */
    REHASH_LOOKAHEAD = 16,
    DEALING_LOOKAHEAD = 12,
    LEAST_EXPECTED = 2048, /* members, if the inputs have so many */
    MOST_TABLES = 64,
    UNUSED_SIZE = DRAFT_INLINE_ITEM + 1, /* no entry has it */
    TAKING_WORK = 3,                     /* for each member, besides reading it */
};

/* By linear probing. A slot is 0, or the index of its entry plus one, below as many low bits of the hash as
 * fit. */
struct slot_table {
    uint32_t *slots;
    size_t slot_count;
    size_t count;
    size_t capacity;              /* before it has slots, the one that it is to get */
    size_t next_entry, end_entry; /* claimed, and not yet used */
    struct zset_draft copies;     /* has only texts */
    uint8_t padding[CACHE_LINE];
};

static struct slot_table *table_of(const struct gathering *gathering, uint32_t hash)
{
    return &gathering->tables[hash * (uint64_t)gathering->table_count >> 32];
}

/* Among a table's slots. It goes by the bits of the hash that are left once the table is chosen. */
static size_t home_of(size_t table_count, size_t slot_count, uint32_t hash)
{
    return (uint32_t)(hash * table_count) * (uint64_t)(slot_count - NEAR_SLOTS) >> 32;
}

static uint32_t *home_slot(const struct gathering *gathering, uint32_t hash)
{
    const struct slot_table *table = table_of(gathering, hash);
    return &table->slots[home_of(gathering->table_count, table->slot_count, hash)];
}

static uint32_t index_mask(const struct gathering *gathering)
{
    return (uint32_t)(((uint64_t)1 << gathering->index_bits) - 1);
}

/* What the slot of a member has beside the index. */
static uint32_t fingerprint_of(const struct gathering *gathering, uint32_t hash)
{
    return (uint32_t)((uint64_t)hash << gathering->index_bits);
}

static struct draft_entry *entry_in(const struct gathering *gathering, uint32_t slot)
{
    return &gathering->draft.entries[(slot & index_mask(gathering)) - 1];
}

/* The member's slot, or the empty one where it would go. */
static inline uint32_t *find_slot(const struct gathering *gathering, const struct slot_table *table,
                                  uint32_t *slot, const struct draft_entry *entry)
{
    while (*slot) {
        if ((*slot & ~index_mask(gathering)) == fingerprint_of(gathering, entry->hash) &&
            draft_same_member(entry_in(gathering, *slot), entry))
            break;
        if (++slot == table->slots + table->slot_count)
            slot = table->slots;
    }
    return slot;
}

static void make_room(const struct gathering *gathering, struct slot_table *table, size_t more,
                      struct job *job)
{
    if (table->slots && table->count + more <= table->capacity)
        return;
    table->capacity = table->slots ? 2 * table->capacity + more : MAX(table->capacity, more);
    size_t count = 2 * table->capacity + NEAR_SLOTS;
    REQUIRE(count < UINT32_MAX);
    uint32_t *slots = memory_allocate(count * sizeof *slots);
    job_populate(job, slots, count * sizeof *slots);
    job_zero(job, slots, count * sizeof *slots);
    for (size_t i = 0; i < table->slot_count; i++, job_spend(job, 1)) {
        if (i + REHASH_LOOKAHEAD < table->slot_count && table->slots[i + REHASH_LOOKAHEAD])
            prefetch_line(&entry_in(gathering, table->slots[i + REHASH_LOOKAHEAD])->hash);
        if (!table->slots[i])
            continue;
        size_t at = home_of(gathering->table_count, count, entry_in(gathering, table->slots[i])->hash);
        while (slots[at])
            at = at + 1 < count ? at + 1 : 0;
        slots[at] = table->slots[i];
    }
    memory_free(table->slots);
    table->slots = slots;
    table->slot_count = count;
}

/* Where the searches for some members go on, once they have passed the slots of other hashes near their
 * homes. Those that have met an entry are marked, so that no branch has to guess it. */
struct stops {
    uint32_t *slots[ZSET_BATCH];
    member_mask at_entry;
};

/* The first of the near slots that is empty or has the fingerprint, or else the last. */
static inline uint32_t *first_stop(uint32_t *home, uint32_t fingerprint, uint32_t mask)
{
    typedef uint32_t slots __attribute__((vector_size(NEAR_SLOTS / 2 * sizeof *home)));
    typedef uint16_t halves __attribute__((vector_size(sizeof(slots))));
    typedef uint8_t flags __attribute__((vector_size(NEAR_SLOTS)));
    slots front, back;
    memcpy(&front, home, sizeof front);
    memcpy(&back, home + NEAR_SLOTS / 2, sizeof back);
    halves stops = __builtin_shufflevector((halves)((front == 0) | ((front & mask) == fingerprint)),
                                           (halves)((back == 0) | ((back & mask) == fingerprint)), 0, 2, 4, 6,
                                           8, 10, 12, 14);
    return home + __builtin_ctzll((uint64_t) __builtin_convertvector(stops, flags) | (uint64_t)1 << 63) / 8;
}

/* Also starts loading what the searches will touch. */
static void find_stops(const struct gathering *gathering, const struct draft_entry *entries, size_t count,
                       struct stops *stops)
{
    bool any_outside = false;
    for (size_t i = 0; i < count; i++) {
        uint32_t *home = stops->slots[i] = home_slot(gathering, entries[i].hash);
        prefetch_line(home);
        prefetch_line(home + NEAR_SLOTS - 1);
        any_outside |= draft_is_outside(&entries[i]);
    }
    member_mask at_entry = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t *stop = stops->slots[i] =
            first_stop(stops->slots[i], fingerprint_of(gathering, entries[i].hash), ~index_mask(gathering));
        at_entry |= (member_mask)(*stop != 0) << i;
    }
    stops->at_entry = at_entry;
    for (member_mask left = at_entry; left;)
        prefetch_line(entry_in(gathering, *stops->slots[take_first(&left)]));
    for (size_t i = 0; any_outside && i < count; i++)
        draft_prefetch_member(&entries[i]);
    for (member_mask left = at_entry; any_outside && left;)
        draft_prefetch_member(entry_in(gathering, *stops->slots[take_first(&left)]));
}

member_mask gathering_find(const struct gathering *gathering, const struct member_batch *batch,
                           double *scores)
{
    struct stops stops;
    find_stops(gathering, batch->entries, batch->count, &stops);
    member_mask found = 0;
    for (member_mask left = stops.at_entry; left;) {
        size_t i = take_first(&left);
        const struct draft_entry *entry = &batch->entries[i];
        uint32_t slot = *find_slot(gathering, table_of(gathering, entry->hash), stops.slots[i], entry);
        if (slot) {
            scores[i] = entry_in(gathering, slot)->score;
            found |= (member_mask)1 << i;
        }
    }
    return found;
}

/* While no part runs. */
static void reserve_entries(struct gathering *gathering, size_t more)
{
    gathering->draft.count = atomic_load_explicit(&gathering->claimed, memory_order_relaxed);
    zset_draft_make_room(&gathering->draft, more + gathering->table_count * CLAIMED_ENTRIES);
    REQUIRE(gathering->draft.capacity < UINT32_MAX);
}

static inline size_t claim_entry(struct gathering *gathering, struct slot_table *table)
{
    if (table->next_entry == table->end_entry) {
        table->next_entry =
            atomic_fetch_add_explicit(&gathering->claimed, CLAIMED_ENTRIES, memory_order_relaxed);
        table->end_entry = table->next_entry + CLAIMED_ENTRIES;
        /* Whoever reaches a piece prepares the next. */
        size_t next_piece = table->next_entry + POPULATED_ENTRIES;
        if (next_piece % POPULATED_ENTRIES == 0 &&
            next_piece + POPULATED_ENTRIES <= gathering->draft.capacity)
            memory_populate(gathering->draft.entries + next_piece,
                            POPULATED_ENTRIES * sizeof(struct draft_entry));
    }
    table->count++;
    return table->next_entry++;
}

/* Searches from `start`. Returns about how many bytes it has compared. */
ALWAYS_INLINED static inline size_t take_member(struct gathering *gathering, struct slot_table *table,
                                                uint32_t *start, const struct draft_entry *member)
{
    uint32_t *slot = find_slot(gathering, table, start, member);
    if (*slot) {
        struct draft_entry *entry = entry_in(gathering, *slot);
        entry->score = combine(gathering->aggregate, entry->score, member->score);
        return draft_bytes(member).size;
    }
    size_t index = claim_entry(gathering, table);
    *slot = fingerprint_of(gathering, member->hash) | (uint32_t)(index + 1);
    struct draft_entry *entry = &gathering->draft.entries[index];
    *entry = *member;
    if (draft_needs_copy(member))
        zset_draft_keep(&table->copies, entry);
    return 0;
}

/* At most ZSET_BATCH members. All belong to the table, and entries were reserved for them. */
static void take_in(struct gathering *gathering, struct slot_table *table, const struct draft_entry *entries,
                    size_t count, struct job *job)
{
    make_room(gathering, table, count, job);
    struct stops stops;
    find_stops(gathering, entries, count, &stops);
    size_t compared = 0;
    /* Equal members have equal stops, so their scores are still combined in order. */
    for (member_mask left = first_members(count) & ~stops.at_entry; left;) {
        size_t i = take_first(&left);
        compared += take_member(gathering, table, stops.slots[i], &entries[i]);
    }
    for (member_mask left = stops.at_entry; left;) {
        size_t i = take_first(&left);
        compared += take_member(gathering, table, stops.slots[i], &entries[i]);
    }
    job_spend(job, count + work_of_bytes(compared));
}

/* A member among all those of the ordered inputs. */
struct input_place {
    const struct sort_item *input;
    uint64_t rank;
};

static void move_on(struct input_place *place, uint64_t count, struct job *job)
{
    for (place->rank += count; place->rank > place->input->key; job_spend(job, 1))
        place->rank -= place->input++->key;
}

/* What one part of a round reads. */
struct hand {
    struct input_place next;
    uint64_t left;
    struct arena copies;
    struct zset_draft dealt[MOST_TABLES];
};

struct round {
    struct gathering *gathering;
    const struct zset_algebra *algebra;
    struct hand *hands; /* as many as there are tables */
};

static void deal_batch(const struct gathering *gathering, struct hand *hand, const struct member_batch *batch)
{
    for (const struct draft_entry *entry = batch->entries; entry < batch->entries + batch->count; entry++) {
        struct draft_entry *dealt =
            zset_draft_append(&hand->dealt[table_of(gathering, entry->hash) - gathering->tables], entry);
        prefetch_line(dealt + DEALING_LOOKAHEAD);
        if (draft_needs_copy(entry))
            draft_point_at(dealt, entry->size, arena_copy(&hand->copies, draft_bytes(entry)));
    }
}

static void deal_part(void *context, size_t part, struct job *job)
{
    const struct round *round = context;
    struct hand *hand = &round->hands[part];
    /* Chance gives some tables a little more than their share. */
    size_t tables = round->gathering->table_count, share = hand->left / tables;
    for (size_t table = 0; table < tables; table++)
        zset_draft_reserve(&hand->dealt[table], share + share / 8);
    while (hand->left) {
        while (hand->next.rank == hand->next.input->key)
            hand->next = (struct input_place){hand->next.input + 1, 0};
        struct input_reader reader;
        reader_start(&reader, &round->algebra->inputs[hand->next.input->value], round->gathering->hashing,
                     hand->next.rank, MIN(hand->next.rank + hand->left, hand->next.input->key), job);
        while (reader_next(&reader)) {
            reader_weigh(&reader, round->gathering->aggregate);
            deal_batch(round->gathering, hand, &reader.batch);
            hand->next.rank += reader.batch.count;
            hand->left -= reader.batch.count;
            if (hand->left && job_part_breaks_off(job))
                return;
        }
    }
}

static void take_in_part(void *context, size_t part, struct job *job)
{
    const struct round *round = context;
    struct gathering *gathering = round->gathering;
    struct slot_table *table = &gathering->tables[part];
    make_room(gathering, table, 0, job);
    for (struct hand *hand = round->hands; hand < round->hands + gathering->table_count; hand++) {
        const struct zset_draft dealt = hand->dealt[part];
        for (size_t from = 0; from < dealt.count; from += ZSET_BATCH) {
            /* The slots of the next batch load meanwhile. */
            for (size_t i = from + ZSET_BATCH; i < MIN(from + 2 * ZSET_BATCH, dealt.count); i++)
                prefetch_line(home_slot(gathering, dealt.entries[i].hash));
            take_in(gathering, table, dealt.entries + from, MIN(dealt.count - from, ZSET_BATCH), job);
        }
        hand->dealt[part].count = 0;
    }
}

static void gather_in_rounds(struct gathering *gathering, const struct zset_algebra *algebra,
                             const struct sort_item *order, uint64_t total, uint64_t rounds)
{
    struct job *job = gathering->draft.job;
    size_t parts = gathering->table_count;
    struct round round = {gathering, algebra, memory_zeroed(parts, sizeof *round.hands)};
    struct input_place place = {order, 0};
    for (size_t number = 0; number < rounds; number++) {
        uint64_t size = part_start(total, rounds, number + 1) - part_start(total, rounds, number);
        for (size_t part = 0; part < parts; part++) {
            struct hand *hand = &round.hands[part];
            hand->next = place;
            hand->left = part_start(size, parts, part + 1) - part_start(size, parts, part);
            arena_reset(&hand->copies);
            move_on(&place, hand->left, job);
        }
        job_split(job, parts, deal_part, NULL, &round);
        reserve_entries(gathering, size);
        job_split(job, parts, take_in_part, NULL, &round);
    }
    for (size_t part = 0; part < parts; part++) {
        arena_free(&round.hands[part].copies);
        for (size_t table = 0; table < parts; table++, job_spend(job, SET_LOOKUP_WORK))
            zset_draft_free(&round.hands[part].dealt[table]);
    }
    memory_free(round.hands);
}

static void gather_input(struct gathering *gathering, const struct zset_input *input, uint64_t size)
{
    struct input_reader reader;
    for (reader_start(&reader, input, gathering->hashing, 0, size, gathering->draft.job);
         reader_next(&reader);) {
        reader_weigh(&reader, gathering->aggregate);
        reserve_entries(gathering, reader.batch.count);
        take_in(gathering, gathering->tables, reader.batch.entries, reader.batch.count, reader.job);
    }
}

void gathering_fill(struct gathering *gathering, const struct zset_algebra *algebra,
                    const struct sort_item *order, size_t count, enum hashing hashing, struct job *job)
{
    uint64_t total = 0, work = 0;
    for (size_t i = 0; i < count; i++, job_spend(job, 1)) {
        total += order[i].key;
        work += job ? reading_work(&algebra->inputs[order[i].value]) + order[i].key * TAKING_WORK : 0;
    }
    size_t parts = draft_part_count(job, work);
    size_t most_tables = (size_t)job_width(job) * TABLES_A_WORKER;
    size_t tables = MAX(MIN(parts, MIN(most_tables, MOST_TABLES)), 1);
    *gathering = (struct gathering){{.job = job, .has_only_tags = hashing == ITEM_HASHES},
                                    algebra->aggregate,
                                    hashing,
                                    memory_allocate(tables * sizeof *gathering->tables),
                                    .table_count = tables};
    gathering->index_bits = MIN(64 - (size_t)__builtin_clzll(total + tables * CLAIMED_ENTRIES), 32);
    size_t expected = MIN(total, MAX(2 * order[count - 1].key, LEAST_EXPECTED));
    zset_draft_reserve(&gathering->draft, expected + 2 * tables * CLAIMED_ENTRIES);
    /* Chance gives some tables a little more than their share. */
    for (size_t i = 0; i < tables; i++)
        gathering->tables[i] =
            (struct slot_table){.capacity = expected / tables + (parts ? expected / tables / 32 : 0)};
    if (parts) {
        gather_in_rounds(gathering, algebra, order, total, howmany(parts, tables));
        return;
    }
    make_room(gathering, gathering->tables, 0, job);
    for (size_t i = 0; i < count; i++)
        gather_input(gathering, &algebra->inputs[order[i].value], order[i].key);
}

/* Moves the last entries into those that were claimed and not used. */
static void close_gaps(struct gathering *gathering)
{
    struct draft_entry *entries = gathering->draft.entries;
    const struct slot_table *end = gathering->tables + gathering->table_count;
    if (gathering->table_count == 1) {
        gathering->draft.count = gathering->tables->count;
        return;
    }
    for (const struct slot_table *table = gathering->tables; table < end; table++)
        for (size_t i = table->next_entry; i < table->end_entry; i++)
            entries[i].size = UNUSED_SIZE;
    size_t count = gathering->claimed;
    for (const struct slot_table *table = gathering->tables; table < end; table++) {
        for (size_t i = table->next_entry; i < MIN(table->end_entry, count); i++) {
            while (count > i && entries[count - 1].size == UNUSED_SIZE)
                count--;
            if (count > i)
                entries[i] = entries[--count];
        }
    }
    gathering->draft.count = count;
}

struct zset_draft gathering_finish(struct gathering *gathering)
{
    close_gaps(gathering);
    for (size_t i = 0; i < gathering->table_count; i++) {
        struct slot_table *table = &gathering->tables[i];
        zset_draft_absorb(&gathering->draft, &table->copies);
        memory_free(table->slots);
        job_spend(gathering->draft.job, table->slot_count / 8);
    }
    memory_free(gathering->tables);
    return gathering->draft;
}
