#include "tools/bench/data/shapes.h"

#include "base/random.h"

#include <inttypes.h>

enum {
    WORDS = 2000,
    SHORTEST_WORD = 5,
    LONGEST_WORD = 9,
    LETTERS = 26,
    TAGS_A_SET = 6,
    FRIENDS_A_SET = 1000,
    ID_RANGE = 50000000,
    INPUT_SIZE = 1000000,
    INPUT_ID_RANGE = 20000000,
    ZSET_INPUT_SIZE = 300000,
    SAMPLED_SETS = 100,
};

static void add_word(uint64_t number, struct phrase *request)
{
    struct random random = random_seeded(number);
    uint8_t word[LONGEST_WORD];
    size_t size = SHORTEST_WORD + random_below(&random, LONGEST_WORD - SHORTEST_WORD + 1);
    for (size_t i = 0; i < size; i++)
        word[i] = (uint8_t)('a' + random_below(&random, LETTERS));
    phrase_add(request, slice_of(word, size));
}

static void begin_addition(struct phrase *request, const struct collection *sets, uint64_t number)
{
    phrase_clear(request);
    phrase_add(request, SLICE("SADD"));
    phrase_add_format(request, "%s%" PRIu64, sets->key, number);
}

static uint64_t load_many(struct trial *trial, const struct collection *sets, uint64_t size)
{
    uint64_t count = trial_scaled(trial, sets->count);
    struct phrase request = {0};
    for (uint64_t done = 0; done < size; done += MEMBERS_A_COMMAND) {
        for (uint64_t i = 0; i < count; i++) {
            uint64_t set = data_shuffle(i, count, done);
            begin_addition(&request, sets, set);
            for (uint64_t j = done; j < MIN(size, done + MEMBERS_A_COMMAND); j++)
                if (sets->members == IDS)
                    phrase_add_integer(&request, (int64_t)data_shuffle(j, ID_RANGE, set));
                else
                    add_word(data_shuffle(j, WORDS, set), &request);
            trial_queue(trial, &request);
            data_keep_flowing(trial);
        }
    }
    trial_drain(trial);
    phrase_free(&request);
    return count * size;
}

static uint64_t load_tags(struct trial *trial, const struct collection *sets)
{
    return load_many(trial, sets, TAGS_A_SET);
}

static uint64_t load_friends(struct trial *trial, const struct collection *sets)
{
    return load_many(trial, sets, FRIENDS_A_SET);
}

const struct shape shapes[SHAPE_COUNT] = {
    [IDS_SHAPE] = {data_load, {"ids", IDS, 4000000, ID_RANGE, .seed = 1}},
    [WIDE_IDS_SHAPE] = {data_load, {"wide-ids", WIDE_IDS, 2000000, .seed = 2}},
    [NAMES_SHAPE] = {data_load, {"names", NAMES, 2000000, .seed = 3}},
    [BOARD_SHAPE] = {data_load, {"board", NAMES, 1000000, .seed = 4, .scores = RANDOM_SCORES}},
    [TAGS_SHAPE] = {load_tags, {"user:tag:", NAMES, .count = 500000}},
    [FRIENDS_SHAPE] = {load_friends, {"friends:", IDS, .count = 3000}},
};

const struct collection id_inputs[] = {
    {"a", IDS, INPUT_SIZE, INPUT_ID_RANGE, .seed = 5},
    {"b", IDS, INPUT_SIZE, INPUT_ID_RANGE, .seed = 6},
    {"c", IDS, INPUT_SIZE, INPUT_ID_RANGE, .seed = 7},
    {"d", IDS, INPUT_SIZE, INPUT_ID_RANGE, .seed = 8},
};

const struct collection name_inputs[] = {
    {"a", NAMES, INPUT_SIZE, .seed = 9},
    {"b", NAMES, INPUT_SIZE, .seed = 9, .first = INPUT_SIZE / 2},
    {"c", NAMES, INPUT_SIZE, .seed = 9, .first = INPUT_SIZE / 4},
    {"d", NAMES, INPUT_SIZE, .seed = 9, .first = INPUT_SIZE * 3 / 4},
};

const struct collection zset_inputs[] = {
    {"y", NAMES, ZSET_INPUT_SIZE, .seed = 10, .scores = RANDOM_SCORES},
    {"z", NAMES, ZSET_INPUT_SIZE, .seed = 10, .first = ZSET_INPUT_SIZE / 2, .scores = RANDOM_SCORES},
};

static const struct collection large_zset_inputs[] = {
    {"y", NAMES, INPUT_SIZE, .seed = 11, .scores = RANDOM_SCORES},
    {"z", NAMES, INPUT_SIZE, .seed = 11, .first = INPUT_SIZE / 2, .scores = RANDOM_SCORES},
};

void shapes_load_pair(struct trial *trial, const struct collection *pair)
{
    data_load(trial, &pair[0]);
    data_load(trial, &pair[1]);
}

void shapes_load_large_zsets(struct trial *trial)
{
    shapes_load_pair(trial, large_zset_inputs);
}

void shapes_load_visitors(struct trial *trial)
{
    data_load_numbered(trial, &(struct collection){"m", UUIDS, 50000, .range = 500000}, 30);
}

void shapes_load_all(struct trial *trial)
{
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        shapes[i].load(trial, &shapes[i].collection);
    trial_settle(trial);
    trial_ask(trial, "SAVE");
}

static bool is_many_sets(const struct shape *shape)
{
    return shape->load != data_load;
}

void shapes_scatter_writes(struct trial *trial, uint64_t count, uint64_t seed)
{
    struct random random = random_seeded(seed);
    struct phrase request = {0};
    for (uint64_t i = 0; i < count; i++) {
        const struct shape *shape = &shapes[i % SHAPE_COUNT];
        const struct collection *collection = &shape->collection;
        uint64_t size = trial_scaled(trial, collection->count);
        phrase_clear(&request);
        if (is_many_sets(shape)) {
            begin_addition(&request, collection, random_below(&random, size));
        } else {
            phrase_add(&request, collection->scores ? SLICE("ZADD") : SLICE("SADD"));
            phrase_add(&request, slice_of_text(collection->key));
        }
        if (collection->scores)
            phrase_add_integer(&request, (int64_t)random_below(&random, SCORE_RANGE));
        if (shape == &shapes[TAGS_SHAPE])
            add_word(random_below(&random, WORDS), &request);
        else if (shape == &shapes[FRIENDS_SHAPE])
            phrase_add_integer(&request, (int64_t)random_below(&random, ID_RANGE));
        else
            data_add_member(trial, collection, size + random_below(&random, size), &request);
        trial_queue(trial, &request);
    }
    trial_drain(trial);
    phrase_free(&request);
}

void shapes_note(struct trial *trial)
{
    trial_queue_line(trial, "DBSIZE");
    for (const struct shape *shape = shapes; shape < shapes + SHAPE_COUNT; shape++) {
        const char *key = shape->collection.key;
        for (int i = 0; is_many_sets(shape) && i < SAMPLED_SETS; i++)
            trial_queue_line(trial, "SMEMBERS %s%d", key, i);
        if (shape->collection.scores)
            trial_queue_line(trial, "ZRANGE %s -1000 -1 WITHSCORES", key);
        else if (!is_many_sets(shape))
            trial_queue_line(trial, "SCARD %s", key);
    }
    trial_drain(trial);
}
