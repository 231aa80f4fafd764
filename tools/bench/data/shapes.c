#include "tools/bench/data/shapes.h"

#include "base/random.h"

enum {
    ID_RANGE = 50000000,
    INPUT_SIZE = 1000000,
    INPUT_ID_RANGE = 20000000,
    ZSET_INPUT_SIZE = 300000,
    SAMPLED_SETS = 100,
};

const struct collection shapes[SHAPE_COUNT] = {
    [IDS_SHAPE] = {"ids", IDS, 4000000, ID_RANGE, .seed = 1},
    [WIDE_IDS_SHAPE] = {"wide-ids", WIDE_IDS, 2000000, .seed = 2},
    [NAMES_SHAPE] = {"names", NAMES, 2000000, .seed = 3},
    [BOARD_SHAPE] = {"board", NAMES, 1000000, .seed = 4, .scores = RANDOM_SCORES},
    [TAGS_SHAPE] = {"user:tag:", WORDS, 500000, .each = 6},
    [FRIENDS_SHAPE] = {"friends:", IDS, 3000, ID_RANGE, .each = 1000},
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

const struct collection uuid_inputs[] = {
    {"a", UUIDS, INPUT_SIZE, .seed = 12},
    {"b", UUIDS, INPUT_SIZE, .seed = 12, .first = INPUT_SIZE / 2},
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
    data_load_numbered(trial, &(struct collection){"m", WIDE_IDS, 50000, .range = 500000}, 30);
}

void shapes_load_all(struct trial *trial)
{
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        data_load(trial, &shapes[i]);
    trial_settle(trial);
    trial_ask(trial, "SAVE");
}

void shapes_scatter_writes(struct trial *trial, uint64_t count, uint64_t seed)
{
    struct random random = random_seeded(seed);
    struct phrase request = {0};
    for (uint64_t i = 0; i < count; i++) {
        const struct collection *shape = &shapes[i % SHAPE_COUNT];
        uint64_t size = trial_scaled(trial, shape->count);
        data_begin_addition(shape, shape->each ? random_below(&random, size) : 0, &request);
        if (shape->scores)
            phrase_add_integer(&request, (int64_t)random_below(&random, SCORE_RANGE));
        if (shape->each)
            members_add(shape->members, random_below(&random, data_range(trial, shape)), &request);
        else
            data_add_member(trial, shape, size + random_below(&random, size), &request);
        trial_queue(trial, &request);
    }
    trial_drain(trial);
    phrase_free(&request);
}

void shapes_note(struct trial *trial)
{
    trial_queue_line(trial, "DBSIZE");
    for (const struct collection *shape = shapes; shape < shapes + SHAPE_COUNT; shape++) {
        const char *key = shape->key;
        for (int i = 0; shape->each && i < SAMPLED_SETS; i++)
            trial_queue_line(trial, "SMEMBERS %s%d", key, i);
        if (shape->scores)
            trial_queue_line(trial, "ZRANGE %s -1000 -1 WITHSCORES", key);
        else if (!shape->each)
            trial_queue_line(trial, "SCARD %s", key);
    }
    trial_drain(trial);
}
