#include "commands/table.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"

#include <stdio.h>

enum {
    SLOT_BITS = 11,
    SLOT_COUNT = 1 << SLOT_BITS, /* several times the number of commands, so that probes are short */
};

struct command_table {
    struct command_entry *entries;
    size_t count;
    uint16_t slots[SLOT_COUNT]; /* an index into `entries` plus one, or 0 */
};

static const struct command_family *const data_families[] = {
    &set_commands,        &set_algebra_commands,  &set_query_commands,     &set_facet_commands,
    &zset_query_commands, &set_deadline_commands, &zset_commands,          &zset_range_commands,
    &zset_pop_commands,   &zset_move_commands,    &zset_algebra_commands,  &zset_deadline_commands,
    &string_commands,     &bitmap_commands,       &hyperloglog_commands,   &list_commands,
    &list_pop_commands,   &hash_commands,         &hash_deadline_commands, &key_commands,
    &expiry_commands,     &sort_commands,         &dump_commands,
};

/* The first eight bytes of a name, with its capitals made small. */
static inline uint64_t lowered_head(struct slice name)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX, tops = ones * 0x80;
    uint64_t head = short_load(slice_of(name.data, MIN(name.size, sizeof head))), low = head & ~tops;
    uint64_t capitals = (low + ones * (0x80 - 'A')) & ~(low + ones * (0x7f - 'Z')) & ~head & tops;
    return head | capitals >> 2;
}

static inline size_t first_slot(uint64_t head)
{
    return hash_word(head) >> (32 - SLOT_BITS);
}

/* An entry's name is padded with zeros, so it compares a word at a time. */
static inline bool has_name(const struct command_entry *entry, struct slice name, uint64_t head)
{
    if (load_u64(entry->full_name) != head || entry->name_size != name.size)
        return false;
    for (size_t at = sizeof head; at < name.size; at += sizeof head)
        if (load_u64(entry->full_name + at) != lowered_head(slice_of(name.data + at, name.size - at)))
            return false;
    return true;
}

static inline const struct command_entry *find_command(const struct command_table *table, struct slice name)
{
    if (name.size == 0)
        return NULL;
    uint64_t head = lowered_head(name);
    for (size_t slot = first_slot(head); table->slots[slot]; slot = (slot + 1) % SLOT_COUNT) {
        const struct command_entry *entry = &table->entries[table->slots[slot] - 1];
        if (has_name(entry, name, head))
            return entry;
    }
    return NULL;
}

static size_t count_rows(const struct command *rows)
{
    size_t count = 0;
    for (; rows && rows->name; rows++)
        count += 1 + count_rows(rows->subcommands);
    return count;
}

static const struct command_entry *add_entry(struct command_table *table, const struct command *command,
                                             const struct command_entry *parent, const char *group)
{
    struct command_entry *entry = &table->entries[table->count];
    *entry = (struct command_entry){command, parent, group, table->count++, parent ? 2 : 1, 0, ""};
    int size = snprintf(entry->full_name, sizeof entry->full_name, "%s%s%s",
                        parent ? parent->command->name : "", parent ? "|" : "", command->name);
    REQUIRE(size < COMMAND_NAME_SIZE);
    entry->name_size = (size_t)size;
    return entry;
}

static void add_family(struct command_table *table, const struct command_family *family)
{
    for (const struct command *row = family->commands; row->name; row++) {
        struct slice name = slice_of_text(row->name);
        REQUIRE(!find_command(table, name));
        const struct command_entry *entry = add_entry(table, row, NULL, family->group);
        size_t slot = first_slot(lowered_head(name));
        while (table->slots[slot])
            slot = (slot + 1) % SLOT_COUNT;
        table->slots[slot] = (uint16_t)table->count;
        for (const struct command *child = row->subcommands; child && child->name; child++)
            add_entry(table, child, entry, family->group);
    }
}

static const struct command_family *family_at(const struct command_family *const *extra, size_t index)
{
    return index < COUNT_OF(data_families) ? data_families[index] : extra[index - COUNT_OF(data_families)];
}

struct command_table *command_table_create(const struct command_family *const *extra, size_t extra_count)
{
    size_t family_count = COUNT_OF(data_families) + extra_count;
    size_t rows = 0;
    for (size_t i = 0; i < family_count; i++)
        rows += count_rows(family_at(extra, i)->commands);
    REQUIRE(rows < SLOT_COUNT / 2);

    struct command_table *table = memory_zeroed(1, sizeof *table);
    table->entries = memory_zeroed(rows, sizeof *table->entries);
    for (size_t i = 0; i < family_count; i++)
        add_family(table, family_at(extra, i));
    return table;
}

void command_table_destroy(struct command_table *table)
{
    memory_free(table->entries);
    memory_free(table);
}

size_t command_table_count(const struct command_table *table)
{
    return table->count;
}

const struct command_entry *command_table_entry(const struct command_table *table, size_t index)
{
    return &table->entries[index];
}

inline const struct command_entry *command_table_find(const struct command_table *table,
                                                      const struct slice *words, size_t count)
{
    const struct command_entry *entry = find_command(table, words[0]);
    if (!entry || !entry->command->subcommands || count == 1)
        return entry;
    const struct command *rows = entry->command->subcommands;
    for (size_t i = 0; rows[i].name; i++)
        if (slice_is(words[1], rows[i].name))
            return entry + 1 + i;
    return NULL;
}

bool command_visit_keys(const struct command *command, const struct slice *args, size_t count,
                        command_key_visitor *visit, void *context)
{
    const struct key_spec *spec = &command->keys;
    bool written = (command->flags & (WRITES | READS_FIRST)) == WRITES;
    bool rest_written = (command->flags & (WRITES | STORES_FIRST)) == WRITES;
    if (spec->step) {
        ptrdiff_t last = spec->last < 0 ? (ptrdiff_t)count + spec->last : spec->last;
        for (ptrdiff_t i = (uint8_t)spec->first; i <= last && i < (ptrdiff_t)count; i += spec->step) {
            visit(context, (size_t)i, written);
            written = rest_written;
        }
    }
    if (spec->counted) {
        size_t first = (size_t)spec->count_at + 1, step = 1 + spec->paired;
        int64_t keys;
        if (first > count || !integer_parse(args[first - 1], &keys) ||
            (uint64_t)keys > (count - first) >> spec->paired)
            return false;
        for (size_t i = first; i < first + (size_t)keys * step; i += step) {
            visit(context, i, written);
            written = rest_written;
        }
    }
    ptrdiff_t found = spec->find ? spec->find(args, count) : -1;
    if (found >= 0)
        visit(context, (size_t)found, true);
    return true;
}
