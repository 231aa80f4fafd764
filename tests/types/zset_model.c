#include "tests/types/zset_model.h"

#include "base/memory.h"
#include "base/number.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>

size_t zset_model_find(const struct zset_model *model, struct slice member)
{
    size_t rank = 0;
    while (rank < model->count && !slice_equal(model->entries[rank].member, member))
        rank++;
    return rank;
}

void zset_model_remove(struct zset_model *model, size_t first, size_t count)
{
    model->count -= count;
    if (count > 0)
        memmove(model->entries + first, model->entries + first + count,
                (model->count - first) * sizeof *model->entries);
}

bool zset_model_set(struct zset_model *model, struct slice member, double score)
{
    size_t old = zset_model_find(model, member);
    bool is_new = old == model->count;
    member = is_new ? arena_copy(&model->members, member) : model->entries[old].member;
    zset_model_remove(model, old, !is_new);
    model->entries = memory_grow(model->entries, &model->capacity, model->count + 1, sizeof *model->entries);
    size_t rank = model->count++;
    for (; rank > 0; rank--) {
        struct zset_entry before = model->entries[rank - 1];
        if (before.score < score || (before.score == score && slice_compare(before.member, member) < 0))
            break;
        model->entries[rank] = before;
    }
    model->entries[rank] = (struct zset_entry){member, score};
    return is_new;
}

void zset_model_free(struct zset_model *model)
{
    memory_free(model->entries);
    arena_free(&model->members);
    *model = (struct zset_model){0};
}

static void assert_next_is(struct zset_iterator *iterator, struct zset_entry wanted)
{
    struct zset_entry entry;
    assert_true(zset_next(iterator, &entry));
    assert_true(slice_equal(entry.member, wanted.member));
    assert_true(entry.score == wanted.score);
}

/* At ranks that lie far apart. Every other member that is sought has lost its last byte, if it has one. */
static void assert_batch_matches(const struct value *zset, const struct zset_model *model)
{
    uint64_t ranks[ZSET_BATCH];
    for (size_t i = 0; i < ZSET_BATCH; i++)
        ranks[i] = i * 7919 % model->count;
    struct text_batch texts;
    double scores[ZSET_BATCH];
    for (size_t done = 0; done < ZSET_BATCH; done += texts.count) {
        zset_read_at(zset, ranks + done, ZSET_BATCH - done, &texts, scores);
        for (size_t i = 0; i < texts.count; i++) {
            assert_true(slice_equal(texts.texts[i], model->entries[ranks[done + i]].member));
            assert_true(scores[i] == model->entries[ranks[done + i]].score);
        }
    }
    struct zset_member members[ZSET_BATCH];
    uint32_t hashes[ZSET_BATCH];
    for (size_t i = 0; i < ZSET_BATCH; i++) {
        members[i] = (struct zset_member){.text = model->entries[ranks[i]].member};
        members[i].text.size -= i % 2 && members[i].text.size;
        hashes[i] = member_hash(zset->space->heap, members[i].text);
    }
    zset_scores(zset, members, hashes, ZSET_BATCH, scores);
    for (size_t i = 0; i < ZSET_BATCH; i++) {
        double score;
        assert_true(zset_score(zset, members[i].text, &score) ? scores[i] == score : isnan(scores[i]));
    }
}

void assert_zset_matches(const struct value *zset, const struct zset_model *model)
{
    const char *broken = zset_class.check(zset);
    if (broken)
        FAIL("%s", broken);
    assert_int_equal(zset_count(zset), model->count);
    struct zset_iterator up, down;
    zset_iterate(&up, zset, 0, ZSET_ASCENDING);
    zset_iterate(&down, zset, model->count - 1, ZSET_DESCENDING);
    for (size_t i = 0; i < model->count; i++) {
        assert_next_is(&up, model->entries[i]);
        assert_next_is(&down, model->entries[model->count - 1 - i]);
        uint64_t rank;
        double score;
        assert_true(zset_rank(zset, model->entries[i].member, &rank, &score));
        assert_int_equal(rank, i);
        assert_true(score == model->entries[i].score);
    }
    struct zset_entry entry;
    assert_false(zset_next(&up, &entry));
    assert_false(zset_next(&down, &entry));
    if (model->count > 0)
        assert_batch_matches(zset, model);
}

struct slice zset_shape_member(const struct zset_shape *shape, struct random *random,
                               uint8_t room[ZSET_MEMBER_ROOM])
{
    uint64_t number = random_below(random, shape->population);
    if (!shape->longest) {
        struct shaped_text id;
        return slice_of(room, (size_t)(slice_copy(room, id_text(shape->ids, (uint32_t)number, &id)) - room));
    }
    if (number == 0)
        return SLICE("");
    uint8_t digits_room[INTEGER_TEXT_SIZE];
    struct slice digits = integer_format((int64_t)number, digits_room);
    size_t padding = number % 2 ? number * 7919 % (shape->longest - digits.size + 1) : 0;
    memset(room, number % 4 == 1 ? 0 : UINT8_MAX, padding);
    slice_copy(room + padding, digits);
    return slice_of(room, padding + digits.size);
}

double zset_shape_score(const struct zset_shape *shape, struct random *random)
{
    static const double extremes[] = {0.0, -0.0, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, 0.1};
    uint64_t bits = random_next(random);
    if (shape->scores == SCORES_EQUAL)
        return 7;
    if (shape->scores == SCORES_FEW)
        return (double)(bits % 5) - 2;
    if (shape->scores == SCORES_WHOLE)
        return (double)(bits % 1000000);
    if (shape->scores == SCORES_DECIMAL) {
        int64_t count = (int64_t)(bits >> 8) % 2000 - 1000;
        if (bits % 32 == 0)
            count = (count < 0 ? -1 : 1) * (((int64_t)1 << 50) + count % 3);
        return (double)count / pow(10, (double)(bits % 16 ? 2 : random_below(random, 8)));
    }
    if (bits % 3 == 0 || isnan(load_double(&bits)))
        return extremes[random_below(random, COUNT_OF(extremes))];
    return bits % 3 == 1 ? load_double(&bits) : (double)(bits >> 40) / 1000;
}
