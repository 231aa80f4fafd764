#include "tests/types/set_universe.h"

#include "base/arena.h"
#include "base/number.h"

enum {
    INDEX_SLOTS = 4 * UNIVERSE_SIZE
};

static struct {
    struct arena arena;
    struct slice members[UNIVERSE_SIZE];
    uint32_t index[INDEX_SLOTS]; /* numbers plus one */
} universe;

static int64_t integer_of(uint32_t number)
{
    if (number < HUGE_RUNS)
        return (int64_t)number - 4000;
    if (number < SPARSE_IDS) {
        static const int64_t starts[] = {INT64_MIN, INT64_MAX - 799, (1LL << 62) + 9000,
                                         (1LL << 62) + (1LL << 35) + 9400};
        return starts[(number - HUGE_RUNS) / 800] + (number - HUGE_RUNS) % 800;
    }
    uint32_t step = (number - SPARSE_IDS) % 400;
    uint32_t group = (number - SPARSE_IDS) / 400;
    int64_t magnitude = (int64_t)(512 + step) << (7 + 5 * group) | 1;
    return group % 2 ? -magnitude : magnitude;
}

static struct slice text_of(uint32_t number, struct shaped_text *room)
{
    static const char *const near_integers[] = {"", "01", "+1", "-0", "1.0", " 1", "9223372036854775808"};
    if (number < NAMES)
        return integer_format(integer_of(number), room->bytes);
    if (number < ODD_STRINGS)
        return shaped_text(SHAPE_NAMES, number, room);
    if (number - ODD_STRINGS < COUNT_OF(near_integers))
        return slice_of_text(near_integers[number - ODD_STRINGS]);
    return shaped_text(SHAPE_MIXED, number, room);
}

static uint32_t *slot_of(struct slice member)
{
    size_t slot = hash_bytes(&(struct hash_key){{0}}, member) % INDEX_SLOTS;
    while (universe.index[slot] && !slice_equal(universe.members[universe.index[slot] - 1], member))
        slot = (slot + 1) % INDEX_SLOTS;
    return &universe.index[slot];
}

struct slice universe_member(uint32_t number)
{
    for (uint32_t i = 0; i < UNIVERSE_SIZE && !universe.members[UNIVERSE_SIZE - 1].data; i++) {
        struct shaped_text room;
        universe.members[i] = arena_copy(&universe.arena, text_of(i, &room));
        uint32_t *slot = slot_of(universe.members[i]);
        assert_int_equal(*slot, 0);
        *slot = i + 1;
    }
    return universe.members[number];
}

uint32_t universe_number(struct slice member)
{
    uint32_t slot = *slot_of(member);
    if (!slot)
        FAIL("a member that was never added: %.*s", (int)member.size, (const char *)member.data);
    return slot - 1;
}

void set_model_note(void *model, struct slice member)
{
    bool *flag = &((struct set_model *)model)->has[universe_number(member)];
    assert_false(*flag);
    *flag = true;
}

uint64_t set_model_count(const struct set_model *model)
{
    uint64_t count = 0;
    for (size_t i = 0; i < UNIVERSE_SIZE; i++)
        count += model->has[i];
    return count;
}

void assert_set_matches(const struct value *set, const struct set_model *model)
{
    assert_sound(set_class.check(set));
    assert_int_equal(set_count(set), set_model_count(model));
    struct set_model met = {0};
    struct set_iterator iterator;
    struct set_entry entry;
    for (set_iterate(&iterator, set); set_next(&iterator, &entry);)
        set_model_note(&met, entry.member);
    assert_true(memcmp(&met, model, sizeof met) == 0);
}

struct member_visit {
    set_visitor *visit;
    void *context;
};

static void visit_each(void *context, struct text_batch *batch)
{
    const struct member_visit *each = context;
    for (size_t i = 0; i < batch->count; i++)
        each->visit(each->context, batch->texts[i]);
}

uint64_t scan_members(const struct value *set, uint64_t cursor, size_t count, set_visitor *visit,
                      void *context)
{
    return set_scan(set, SLICE("key"), cursor, count, visit_each, &(struct member_visit){visit, context});
}
