#include "tools/bench/data/data.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/time_units.h"

#include <inttypes.h>
#include <math.h>

enum {
    SHUFFLE_ROUNDS = 3,
    FLOW_BYTES = 128 * KIB,
    FIRST_DUE_TIME = 1767225600,
    DUE_SECONDS = 30 * 24 * 3600,
    LONGEST_TAIL = 20000,
};

/* Of the Pareto distribution that long-tailed sizes have. */
static const double TAIL_START = 5.5, TAIL_SHAPE = 1.25;
static const uint64_t ODD_MULTIPLIER = 0x9e3779b97f4a7c15;

uint64_t data_shuffle(uint64_t number, uint64_t bound, uint64_t seed)
{
    /* Each round permutes the numbers of so many bits. Going on until the result is below the bound
     * keeps it a permutation. */
    int bits = 64 - __builtin_clzll(bound);
    uint64_t mask = UINT64_MAX >> (64 - bits);
    do {
        uint64_t key = seed;
        for (int round = 0; round < SHUFFLE_ROUNDS; round++) {
            key = (key + 1) * ODD_MULTIPLIER;
            number = ((number + (key >> 20)) * ODD_MULTIPLIER) & mask;
            number ^= number >> (bits / 2 + 1);
        }
    } while (number >= bound);
    return number;
}

uint64_t data_range(const struct trial *trial, const struct collection *collection)
{
    return collection->range ? trial_scaled(trial, collection->range)
                             : members_usual_range(collection->members);
}

static uint64_t number_of(const struct trial *trial, const struct collection *collection, uint64_t index)
{
    uint64_t number = index + (collection->first ? trial_scaled(trial, collection->first) : 0);
    return collection->is_ascending ? number
                                    : data_shuffle(number, data_range(trial, collection), collection->seed);
}

void data_add_member(const struct trial *trial, const struct collection *collection, uint64_t index,
                     struct phrase *request)
{
    members_add(collection->members, number_of(trial, collection, index), request);
}

void data_add_key(const struct collection *collection, uint64_t index, struct phrase *request)
{
    phrase_add_format(request, "%s%" PRIu64, collection->key, index);
}

void data_begin_addition(const struct collection *collection, uint64_t key, struct phrase *request)
{
    phrase_clear(request);
    phrase_add(request, slice_of_text(collection->is_list ? "RPUSH" : collection->scores ? "ZADD" : "SADD"));
    if (collection->each)
        data_add_key(collection, key, request);
    else
        phrase_add(request, slice_of_text(collection->key));
}

void data_keep_flowing(struct trial *trial)
{
    if (trial->client->output.size >= FLOW_BYTES)
        trial_drain(trial);
}

/* A collection on its way to the server. */
struct filling {
    struct trial *trial;
    const struct collection *collection;
    bool is_flowing;
    struct random random; /* for scores */
    struct phrase request;
};

/* Appends the member of that number, after its score if it has one. `position` counts those before it. */
static void add_entry(struct filling *filling, uint64_t number, uint64_t position)
{
    struct phrase *request = &filling->request;
    switch (filling->collection->scores) {
    case NO_SCORES:
        break;
    case RANDOM_SCORES:
        phrase_add_integer(request, (int64_t)random_below(&filling->random, SCORE_RANGE));
        break;
    case EQUAL_SCORES:
        phrase_add_integer(request, 0);
        break;
    case RISING_SCORES:
        phrase_add_integer(request, (int64_t)position);
        break;
    case DUE_TIMES: {
        uint64_t due_ms = random_below(&filling->random, (uint64_t)DUE_SECONDS * MS_PER_SECOND);
        phrase_add_format(request, "%.3f", FIRST_DUE_TIME + (double)due_ms / MS_PER_SECOND);
        break;
    }
    case POSTED_TIMES:
        phrase_add_integer(request, members_snowflake_time_ms(number) / MS_PER_SECOND);
        break;
    }
    members_add(filling->collection->members, number, request);
}

static void queue_request(struct filling *filling)
{
    trial_queue(filling->trial, &filling->request);
    if (filling->is_flowing)
        data_keep_flowing(filling->trial);
}

static uint64_t fill_one_key(struct filling *filling)
{
    const struct collection *collection = filling->collection;
    uint64_t count = trial_scaled(filling->trial, collection->count);
    for (uint64_t done = 0; done < count;) {
        data_begin_addition(collection, 0, &filling->request);
        for (uint64_t end = MIN(count, done + MEMBERS_A_COMMAND); done < end; done++) {
            /* Overlapping runs must not meet their shared members in the same order. */
            uint64_t index = collection->is_ascending ? done : data_shuffle(done, count, collection->first);
            add_entry(filling, number_of(filling->trial, collection, index), done);
        }
        queue_request(filling);
    }
    return count;
}

static uint64_t size_of_key(const struct collection *collection, uint64_t key)
{
    if (collection->each != LONG_TAILED)
        return (uint64_t)collection->each;
    struct random random = random_seeded(key);
    double share = (double)(1 + random_below(&random, UINT32_MAX)) / UINT32_MAX;
    return (uint64_t)fmin(TAIL_START / pow(share, 1 / TAIL_SHAPE), LONGEST_TAIL);
}

/* The keys grow side by side: each pass gives one more command to every key that is not yet full. */
static uint64_t fill_many_keys(struct filling *filling)
{
    const struct collection *collection = filling->collection;
    uint64_t keys = trial_scaled(filling->trial, collection->count),
             range = data_range(filling->trial, collection);
    uint64_t count = 0, largest = 1;
    for (uint64_t done = 0; done < largest; done += MEMBERS_A_COMMAND) {
        for (uint64_t i = 0; i < keys; i++) {
            uint64_t key = data_shuffle(i, keys, done), size = MIN(range, size_of_key(collection, key));
            largest = MAX(largest, size);
            if (size <= done)
                continue;
            data_begin_addition(collection, key, &filling->request);
            for (uint64_t j = done; j < MIN(size, done + MEMBERS_A_COMMAND); j++, count++)
                add_entry(filling, data_shuffle(j, range, key), j);
            queue_request(filling);
        }
    }
    return count;
}

static uint64_t fill(struct trial *trial, const struct collection *collection, bool is_flowing)
{
    struct filling filling = {trial, collection, is_flowing,
                              random_seeded(collection->seed + collection->first)};
    uint64_t count = collection->each ? fill_many_keys(&filling) : fill_one_key(&filling);
    phrase_free(&filling.request);
    return count;
}

void data_queue(struct trial *trial, const struct collection *collection)
{
    fill(trial, collection, false);
}

uint64_t data_load(struct trial *trial, const struct collection *collection)
{
    uint64_t count = fill(trial, collection, true);
    trial_drain(trial);
    return count;
}

uint64_t data_load_numbered(struct trial *trial, const struct collection *collection, unsigned count)
{
    struct collection each = *collection;
    uint64_t members = 0;
    for (unsigned i = 1; i <= count; i++, each.seed++) {
        char *key = text_format("%s%u", collection->key, i);
        each.key = key;
        members += data_load(trial, &each);
        memory_free(key);
    }
    return members;
}
