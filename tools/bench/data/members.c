#include "tools/bench/data/members.h"

#include "base/random.h"
#include "tools/bench/data/people.h"

#include <inttypes.h>
#include <sha1.h>

enum {
    LETTERS = 26,
    VOCABULARY = 2000,
    SHORTEST_WORD = 5,
    LONGEST_WORD = 9,
    LONG_NAME_SIZE = 1000,
    SNOWFLAKE_SLOT_MS = 200,
    SNOWFLAKE_MACHINE_BITS = 10,
    SNOWFLAKE_COUNTER_BITS = 12,
    SNOWFLAKE_BURST = 16,
};

static const uint64_t NAME_RANGE = 100000000000;
/* Snowflakes count from November 2010, and ours begin in January 2024. */
static const int64_t SNOWFLAKE_EPOCH_MS = 1288834974657, FIRST_SNOWFLAKE_MS = 1704067200000;

uint64_t members_usual_range(enum member_kind kind)
{
    switch (kind) {
    case WIDE_IDS:
        return INT64_MAX;
    case ADDRESSES:
        return UINT32_MAX;
    case WORDS:
        return VOCABULARY;
    default:
        return NAME_RANGE;
    }
}

int64_t members_snowflake_time_ms(uint64_t number)
{
    struct random random = random_seeded(~number);
    return FIRST_SNOWFLAKE_MS +
           (int64_t)(number * SNOWFLAKE_SLOT_MS + random_below(&random, SNOWFLAKE_SLOT_MS));
}

static int64_t snowflake(uint64_t number, struct random *random)
{
    uint64_t id = (uint64_t)(members_snowflake_time_ms(number) - SNOWFLAKE_EPOCH_MS);
    id = id << SNOWFLAKE_MACHINE_BITS | random_below(random, 1 << SNOWFLAKE_MACHINE_BITS);
    return (int64_t)(id << SNOWFLAKE_COUNTER_BITS | random_below(random, SNOWFLAKE_BURST));
}

static void add_letters(struct random *random, size_t size, struct phrase *request)
{
    uint8_t letters[LONG_NAME_SIZE];
    for (size_t i = 0; i < size; i++)
        letters[i] = (uint8_t)('a' + random_below(random, LETTERS));
    phrase_add(request, slice_of(letters, size));
}

static void add_uuid(struct random *random, struct phrase *request)
{
    uint16_t parts[8];
    random_fill(random, parts, sizeof parts);
    phrase_add_format(request, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", parts[0], parts[1], parts[2],
                      parts[3] >> 4, 0x8000 | parts[4] >> 2, parts[5], parts[6], parts[7]);
}

static void add_digest(uint64_t number, struct phrase *request)
{
    char hex[SHA1_DIGEST_STRING_LENGTH];
    phrase_add(request, slice_of_text(SHA1Data((const uint8_t *)&number, sizeof number, hex)));
}

static void add_address(uint32_t address, struct phrase *request)
{
    phrase_add_format(request, "%u.%u.%u.%u", address >> 24, (uint8_t)(address >> 16),
                      (uint8_t)(address >> 8), (uint8_t)address);
}

void members_add(enum member_kind kind, uint64_t number, struct phrase *request)
{
    struct random random = random_seeded(number);
    switch (kind) {
    case IDS:
    case WIDE_IDS:
        phrase_add_integer(request, (int64_t)number);
        break;
    case SNOWFLAKES:
        phrase_add_integer(request, snowflake(number, &random));
        break;
    case NAMES:
        phrase_add_format(request, "user:%011" PRIu64, number);
        break;
    case NUMBERED:
        phrase_add_format(request, "user:%012" PRIu64, number);
        break;
    case PREFIXED_IDS:
        phrase_add_format(request, "user:%" PRIu64, number);
        break;
    case UUIDS:
        add_uuid(&random, request);
        break;
    case DIGESTS:
        add_digest(number, request);
        break;
    case EMAILS:
        people_add_email(number, request);
        break;
    case ADDRESSES:
        add_address((uint32_t)number, request);
        break;
    case WORDS:
        add_letters(&random, SHORTEST_WORD + random_below(&random, LONGEST_WORD - SHORTEST_WORD + 1),
                    request);
        break;
    case LONG_NAMES:
        add_letters(&random, LONG_NAME_SIZE, request);
        break;
    }
}
