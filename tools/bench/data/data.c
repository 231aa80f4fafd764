#include "tools/bench/data/data.h"

#include "base/memory.h"
#include "base/random.h"

#include <inttypes.h>

enum {
    SHUFFLE_ROUNDS = 3,
    FLOW_BYTES = 128 * KIB,
    LONG_NAME_SIZE = 1000,
    LETTERS = 26,
};

static const uint64_t NAME_RANGE = 100000000000;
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

static void add_long_name(uint64_t number, struct phrase *request)
{
    uint8_t name[LONG_NAME_SIZE];
    struct random random = random_seeded(number);
    random_fill(&random, name, sizeof name);
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = (uint8_t)('a' + name[i] % LETTERS);
    phrase_add(request, slice_of(name, sizeof name));
}

static void add_uuid(uint64_t number, struct phrase *request)
{
    uint16_t parts[8];
    struct random random = random_seeded(number);
    random_fill(&random, parts, sizeof parts);
    phrase_add_format(request, "%04x%04x-%04x-4%03x-8%03x-%04x%04x%04x", parts[0], parts[1], parts[2],
                      parts[3] >> 4, parts[4] >> 4, parts[5], parts[6], parts[7]);
}

void data_add_member(const struct trial *trial, const struct collection *collection, uint64_t index,
                     struct phrase *request)
{
    uint64_t range = collection->range                 ? trial_scaled(trial, collection->range)
                     : collection->members == WIDE_IDS ? INT64_MAX
                                                       : NAME_RANGE;
    uint64_t number = index + (collection->first ? trial_scaled(trial, collection->first) : 0);
    if (!collection->is_ascending)
        number = data_shuffle(number, range, collection->seed);
    if (collection->members == LONG_NAMES)
        add_long_name(number, request);
    else if (collection->members == UUIDS)
        add_uuid(number, request);
    else if (collection->members == NAMES || collection->members == NUMBERED)
        phrase_add_format(request, "user:%0*" PRIu64, collection->members == NAMES ? 11 : 12, number);
    else
        phrase_add_integer(request, (int64_t)number);
}

void data_keep_flowing(struct trial *trial)
{
    if (trial->client->output.size >= FLOW_BYTES)
        trial_drain(trial);
}

static uint64_t fill(struct trial *trial, const struct collection *collection, bool is_flowing)
{
    uint64_t count = trial_scaled(trial, collection->count);
    struct random random = random_seeded(collection->seed + collection->first);
    struct phrase request = {0};
    for (uint64_t done = 0; done < count;) {
        phrase_clear(&request);
        phrase_add(&request, collection->scores ? SLICE("ZADD") : SLICE("SADD"));
        phrase_add(&request, slice_of_text(collection->key));
        for (uint64_t end = MIN(count, done + MEMBERS_A_COMMAND); done < end; done++) {
            if (collection->scores == RANDOM_SCORES)
                phrase_add_integer(&request, (int64_t)random_below(&random, SCORE_RANGE));
            else if (collection->scores)
                phrase_add_integer(&request, collection->scores == RISING_SCORES ? (int64_t)done : 0);
            /* Overlapping runs must not meet their shared members in the same order. */
            uint64_t index = collection->is_ascending ? done : data_shuffle(done, count, collection->first);
            data_add_member(trial, collection, index, &request);
        }
        trial_queue(trial, &request);
        if (is_flowing)
            data_keep_flowing(trial);
    }
    phrase_free(&request);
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

void data_load_numbered(struct trial *trial, const struct collection *collection, unsigned count)
{
    struct collection each = *collection;
    for (unsigned i = 1; i <= count; i++, each.seed++) {
        char *key = text_format("%s%u", collection->key, i);
        each.key = key;
        data_load(trial, &each);
        memory_free(key);
    }
}
