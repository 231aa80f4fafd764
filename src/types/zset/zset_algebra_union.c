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
    NEAR_SLOTS = 4,       /* from its home, where nearly every member lies */
    CLAIMED_ENTRIES = 64, /* at a time */
    POPULATED_ENTRIES = 64 * CLAIMED_ENTRIES,
    TABLES_A_WORKER = 8,
    MOST_TABLES = 64,
    UNUSED_SIZE = DRAFT_INLINE_ITEM + 1, /* no entry has it */
    TAKING_WORK = 3,                     /* for each member, besides reading it */
};

/* By linear probing. A slot is 0, or a hash above the index of its entry plus one. */
struct slot_table {
    uint64_t *slots;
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

static uint64_t *home_slot(const struct gathering *gathering, uint32_t hash)
{
    const struct slot_table *table = table_of(gathering, hash);
    return &table->slots[home_of(gathering->table_count, table->slot_count, hash)];
}

static struct draft_entry *entry_in(const struct gathering *gathering, uint64_t slot)
{
    return &gathering->draft.entries[(uint32_t)slot - 1];
}

/* The member's slot, or the empty one where it would go. */
static inline uint64_t *find_slot(const struct gathering *gathering, const struct slot_table *table,
                                  uint64_t *slot, const struct draft_entry *entry)
{
    while (*slot) {
        if (*slot >> 32 == entry->hash && draft_same_member(entry_in(gathering, *slot), entry))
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
    size_t count = table->capacity + table->capacity / 3 + NEAR_SLOTS;
    REQUIRE(count < UINT32_MAX);
    uint64_t *slots = memory_allocate(count * sizeof *slots);
    job_populate(job, slots, count * sizeof *slots);
    job_zero(job, slots, count * sizeof *slots);
    for (size_t i = 0; i < table->slot_count; i++, job_spend(job, 1)) {
        if (!table->slots[i])
            continue;
        size_t at = home_of(gathering->table_count, count, (uint32_t)(table->slots[i] >> 32));
        while (slots[at])
            at = at + 1 < count ? at + 1 : 0;
        slots[at] = table->slots[i];
    }
    memory_free(table->slots);
    table->slots = slots;
    table->slot_count = count;
}

/* Finds the members' homes, and starts loading what searching from there will touch. */
static void find_homes(const struct gathering *gathering, const struct draft_entry *entries, size_t count,
                       uint64_t **homes)
{
    for (size_t i = 0; i < count; i++) {
        homes[i] = home_slot(gathering, entries[i].hash);
        prefetch_line(homes[i]);
        prefetch_line(homes[i] + NEAR_SLOTS - 1);
        draft_prefetch_member(&entries[i]);
    }
    uint64_t likely[ZSET_BATCH];
    bool any_outside = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t match = 0;
        for (size_t near = 0; near < NEAR_SLOTS; near++)
            match ^= (match ^ homes[i][near]) & -(uint64_t)(homes[i][near] >> 32 == entries[i].hash);
        likely[i] = match;
        any_outside |= draft_is_outside(&entries[i]);
    }
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t match = likely[found] = likely[i];
        found += match != 0;
    }
    for (size_t i = 0; i < found; i++)
        draft_prefetch_entry(entry_in(gathering, likely[i]));
    for (size_t i = 0; any_outside && i < found; i++)
        draft_prefetch_member(entry_in(gathering, likely[i]));
}

void gathering_sift(const struct gathering *gathering, struct member_batch *batch)
{
    uint64_t *homes[ZSET_BATCH];
    struct draft_entry *entries = batch->entries;
    find_homes(gathering, entries, batch->count, homes);
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!*find_slot(gathering, table_of(gathering, entries[i].hash), homes[i], &entries[i]))
            entries[kept++] = entries[i];
    batch->count = kept;
}

/* While no part runs. */
static void reserve_entries(struct gathering *gathering, size_t more)
{
    gathering->draft.count = gathering->claimed;
    zset_draft_make_room(&gathering->draft, more + gathering->table_count * CLAIMED_ENTRIES);
    REQUIRE(gathering->draft.capacity < UINT32_MAX);
}

static size_t claim_entry(struct gathering *gathering, struct slot_table *table)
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

/* At most ZSET_BATCH members. All belong to the table, and entries were reserved for them. */
static void take_in(struct gathering *gathering, struct slot_table *table, const struct draft_entry *entries,
                    size_t count, struct job *job)
{
    make_room(gathering, table, count, job);
    uint64_t *homes[ZSET_BATCH];
    find_homes(gathering, entries, count, homes);
    size_t compared = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *slot = find_slot(gathering, table, homes[i], &entries[i]);
        if (*slot) {
            struct draft_entry *entry = entry_in(gathering, *slot);
            entry->score = combine(gathering->aggregate, entry->score, entries[i].score);
            compared += draft_bytes(entry).size;
        } else {
            *slot = (uint64_t)entries[i].hash << 32 | (claim_entry(gathering, table) + 1);
            struct draft_entry *entry = entry_in(gathering, *slot);
            *entry = entries[i];
            if (draft_needs_copy(&entries[i]))
                zset_draft_keep(&table->copies, entry);
        }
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
        reader_start(&reader, &round->algebra->inputs[hand->next.input->value], hand->next.rank,
                     MIN(hand->next.rank + hand->left, hand->next.input->key), job);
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
        for (size_t from = 0; from < dealt.count; from += ZSET_BATCH)
            take_in(gathering, table, dealt.entries + from, MIN(dealt.count - from, ZSET_BATCH), job);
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
    for (reader_start(&reader, input, 0, size, gathering->draft.job); reader_next(&reader);) {
        reader_weigh(&reader, gathering->aggregate);
        reserve_entries(gathering, reader.batch.count);
        take_in(gathering, gathering->tables, reader.batch.entries, reader.batch.count, reader.job);
    }
}

void gathering_fill(struct gathering *gathering, const struct zset_algebra *algebra,
                    const struct sort_item *order, size_t count, struct job *job)
{
    uint64_t total = 0, work = 0;
    for (size_t i = 0; i < count; i++, job_spend(job, 1)) {
        total += order[i].key;
        work += job ? reading_work(&algebra->inputs[order[i].value]) + order[i].key * TAKING_WORK : 0;
    }
    size_t parts = job_part_count(job, work);
    size_t most_tables = (size_t)job_width(job) * TABLES_A_WORKER;
    size_t tables = MAX(MIN(parts, MIN(most_tables, MOST_TABLES)), 1);
    *gathering = (struct gathering){{.job = job},
                                    algebra->aggregate,
                                    memory_allocate(tables * sizeof *gathering->tables),
                                    .table_count = tables};
    size_t expected = MIN(total, 2 * order[count - 1].key);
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
