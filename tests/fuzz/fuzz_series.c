/* A flat list or sorted set, whose bytes are those of a list's page or a skiplist's leaf too. Whatever is
 * accepted is read and changed, and must then be accepted again. The first byte picks the type. */
#include "base/require.h"
#include "tests/fuzz/fuzz.h"
#include "types/elements.h"
#include "types/list/list.h"
#include "types/zset/zset.h"

enum {
    STEPS = 40,
    LONG_TEXT = 2100,
};

static struct slice pick_text(const struct value *value, struct random *random, struct buffer *text)
{
    static const uint8_t zeros[LONG_TEXT];
    static const char *const ids[] = {"7", "-90000", "user:123456", "123e4567-e89b-12d3-a456-426614174000"};
    uint64_t choice = random_below(random, 16), count = value_count(value);
    if (choice < COUNT_OF(ids))
        return slice_of_text(ids[choice]);
    if (choice == COUNT_OF(ids) || count == 0)
        return slice_of(zeros, LONG_TEXT >> random_below(random, 6));
    /* One of its own, or nearly. */
    struct text_room room;
    uint64_t index = random_below(random, count);
    text->size = 0;
    buffer_append(text, value->type == VALUE_LIST ? list_get(value, index, &room)
                                                  : zset_at(value, index, &room).member);
    if (choice % 2 && text->size)
        text->data[text->size - 1] ^= 1;
    return buffer_slice(text);
}

static void change_list(struct value *list, struct slice text, struct random *random)
{
    uint64_t count = list_count(list), searched;
    uint64_t choice = random_below(random, 4);
    if (choice == 0 && count > 0)
        list_remove_range(list, random_below(random, count), 1, NULL);
    else if (choice == 1)
        list_remove_equal(list, count % 2 ? LIST_HEAD : LIST_TAIL, text, 2, &searched, NULL);
    else
        list_insert(list, random_below(random, count + 1), text);
}

static void change_zset(struct value *zset, struct slice text, struct random *random)
{
    uint64_t count = zset_count(zset);
    uint64_t choice = random_below(random, 5);
    double score = count ? zset_score_at(zset, random_below(random, count)) : 0;
    REQUIRE(zset_count_below(zset, score, true) <= count && zset_count_before(zset, text, true) <= count);
    if (choice == 0 && count > 0)
        zset_remove_ranks(zset, random_below(random, count), 1, NULL);
    else if (choice == 1)
        zset_remove(zset, text);
    else
        zset_set(zset, text, choice == 2 ? score + 0.125 : score);
}

static void add_to_hash(void *hash, const struct element *element)
{
    struct hash_key *key = hash;
    key->words[0] = hash_bytes(key, element->bytes);
}

static void exercise_value(struct value *value, uint64_t seed)
{
    const struct value_class *class = value_class_of(value->type);
    bool was_sound = !class->check(value);
    struct random random = random_seeded(seed);
    struct buffer text = {0};
    elements_visit(value, add_to_hash, &(struct hash_key){0}, NULL);
    for (size_t step = 0; step < STEPS; step++) {
        (value->type == VALUE_LIST ? change_list : change_zset)(value, pick_text(value, &random, &text),
                                                                &random);
        REQUIRE(value->object || value_count(value) == 0 || class->flat_valid(value->encoding, value->flat));
    }
    elements_visit(value, add_to_hash, &(struct hash_key){0}, NULL);
    REQUIRE(!class->check(value) || !was_sound);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct value_space space = {.heap = heap_create((struct hash_key){{1, 2}}),
                                .limits = DEFAULT_ENCODING_LIMITS};
    struct value value = value_empty(&space, data[0] % 2 ? VALUE_LIST : VALUE_ZSET);
    value.flat = slice_of(data + 1, size - 1);
    if (value_class_of(value.type)->flat_valid(value.encoding, value.flat))
        exercise_value(&value, data[0]);
    value_destroy(&value, NULL);
    heap_destroy(space.heap);
    return 0;
}
