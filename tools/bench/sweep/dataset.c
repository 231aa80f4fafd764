#include "tools/bench/sweep/dataset.h"

#include "base/hash.h"
#include "base/random.h"
#include "base/require.h"
#include "tools/bench/data/data.h"
#include "tools/bench/data/people.h"
#include "tools/bench/run/bench.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    FIRST_ID = 1000000,
    LARGE = 10000, /* from this size on, a scale changes the keys' size and not their count */
    FEWEST_KEYS = 16,
    FIRST_SECOND = 1704067200,
    HOUR = 3600,
    MONTH = 30 * 24 * HOUR,
    CALENDAR_BYTES = 46, /* a bit for each day of a year */
    BITMAP_BYTES = MIB,
};

/* Below this, large keys would have the encodings of small ones. */
static const double SMALLEST_SCALE = 0.02;

static uint64_t draw(uint64_t number, uint64_t bound)
{
    struct random random = random_seeded(number);
    return random_below(&random, bound);
}

static void add_zero(uint64_t number, struct phrase *request)
{
    (void)number;
    phrase_add_integer(request, 0);
}

static void add_digit(uint64_t number, struct phrase *request)
{
    phrase_add_integer(request, 1 + (int64_t)draw(number, 9));
}

static void add_number(uint64_t number, struct phrase *request)
{
    phrase_add_integer(request, 2 + (int64_t)draw(number, SCORE_RANGE));
}

static void add_position(uint64_t number, struct phrase *request)
{
    phrase_add_integer(request, (int64_t)draw(number, 1000));
}

static void add_bit_offset(uint64_t number, struct phrase *request)
{
    phrase_add_integer(request, (int64_t)draw(number, (BITMAP_BYTES - sizeof(uint64_t)) * 8));
}

static void add_lifetime(uint64_t number, struct phrase *request)
{
    phrase_add_integer(request, HOUR + (int64_t)draw(number, 24 * HOUR));
}

static void add_second(uint64_t number, struct phrase *request)
{
    phrase_add_integer(request, FIRST_SECOND + (int64_t)draw(number, MONTH));
}

static void add_moment(uint64_t number, struct phrase *request)
{
    phrase_add_format(request, "%" PRIu64 ".%03" PRIu64, FIRST_SECOND + draw(number, MONTH), number % 1000);
}

static void add_uuid(uint64_t number, struct phrase *request)
{
    members_add(UUIDS, number, request);
}

static void add_order(uint64_t number, struct phrase *request)
{
    phrase_add_format(
        request,
        "{\"id\":%" PRIu64 ",\"status\":\"paid\",\"currency\":\"EUR\",\"express\":false,\"visits\":3,"
        "\"items\":[{\"sku\":\"A-%" PRIu64 "\",\"quantity\":2,\"price\":19.5},{\"sku\":\"K-%" PRIu64
        "\",\"quantity\":1,\"price\":240}],\"address\":{\"street\":\"%" PRIu64
        " Mill Lane\",\"city\":\"Leeds\",\"country\":\"GB\"}}",
        draw(number, UINT32_MAX), draw(number + 1, SCORE_RANGE), draw(number + 2, SCORE_RANGE),
        draw(number + 3, 200));
}

static void add_text(uint64_t number, size_t size, struct phrase *request)
{
    struct random random = random_seeded(number);
    struct phrase word = {0};
    struct buffer text = {0};
    while (text.size < size) {
        phrase_clear(&word);
        members_add(WORDS, random_below(&random, members_usual_range(WORDS)), &word);
        buffer_append(&text, word.items[0]);
        buffer_append_byte(&text, ' ');
    }
    phrase_add(request, slice_of(text.data, size));
    buffer_free(&text);
    phrase_free(&word);
}

static void add_page(uint64_t number, struct phrase *request)
{
    add_text(number, 4 * KIB, request);
}

static void add_file(uint64_t number, struct phrase *request)
{
    add_text(number, 256 * KIB, request);
}

/* A quarter of the bits are set, from the byte `first` on. */
static void add_bits(uint64_t number, size_t first, size_t size, struct phrase *request)
{
    struct random random = random_seeded(number);
    struct buffer bits = {0};
    memset(buffer_extend(&bits, first), 0, first);
    while (bits.size < size) {
        uint64_t word = random_next(&random);
        word &= random_next(&random);
        buffer_append(&bits, slice_of(&word, sizeof word));
    }
    phrase_add(request, slice_of(bits.data, size));
    buffer_free(&bits);
}

static void add_calendar(uint64_t number, struct phrase *request)
{
    add_bits(number, 0, CALENDAR_BYTES, request);
}

static void add_bitmap(uint64_t number, struct phrase *request)
{
    add_bits(number, 0, BITMAP_BYTES, request);
}

static void add_late_bitmap(uint64_t number, struct phrase *request)
{
    add_bits(number, BITMAP_BYTES - KIB, BITMAP_BYTES, request);
}

static const struct {
    const char *name;
    value_maker *make;
} values[] = {
    {"digit", add_digit},                                          /* 1 to 9 */
    {"position", add_position},                                    /* below 1,000 */
    {"number", add_number},                                        /* up to a million */
    {"offset", add_bit_offset},                                    /* within a large bitmap */
    {"ttl", add_lifetime},                                         /* 1 to 25 hours, in seconds */
    {"second", add_second},                                        /* a Unix time in the past */
    {"uuid", add_uuid},                                            /* that no key has */
    {"json", people_add_session}, {"profile", people_add_profile}, /* five fields with their values */
};

static const struct key_group groups[] = {
    {"new", NULL, UINT32_MAX, .value = people_add_session, .ids = UUIDS},

    {"tags", "SADD", 15000, 8, WORDS, 100},
    {"friends", "SADD", 10000, 50, IDS, 20000}, /* the ids of `user` */
    {"contacts", "SADD", 6000, 30, UUIDS, 20000},
    {"circle", "SADD", 300, 200, UUIDS, 600000},
    {"club", "SADD", 100, 1000, IDS, 2000000},
    {"feed", "ZADD", 10000, 30, SNOWFLAKES, 2000, add_second},
    {"rated", "ZADD", 4000, 10, WORDS, 100, add_number},
    {"league", "ZADD", 100, 500, PREFIXED_IDS, 200000, add_number},
    {"user", "HSET", 20000, .value = people_add_profile},
    {"cart", "HSET", 5000, 6, IDS, 100000, add_digit},
    {"queue", "RPUSH", 8000, 10, UUIDS, 1000000},
    {"session", "SET", 25000, .value = people_add_session, .ids = UUIDS, .has_deadline = true},
    {"counter", "SET", 12000, .value = add_number, .ids = ADDRESSES},
    {"order", "SET", 2000, .value = add_order},
    {"page", "SET", 500, .value = add_page, .ids = DIGESTS},
    {"calendar", "SET", 2000, .value = add_calendar},
    {"readers", "PFADD", 1000, 30, IDS, 1000000},

    {"visitors", "SADD", 1, 300000, UUIDS, 600000},
    {"pool", "SADD", 1, 50000, UUIDS, 600000}, /* for SPOP, which changes its members for good */
    {"mailing", "SADD", 3, 30000, EMAILS, 60000},
    {"segment", "SADD", 4, 50000, IDS, 2000000},
    {"board", "ZADD", 1, 100000, PREFIXED_IDS, 200000, add_number},
    {"season", "ZADD", 2, 20000, PREFIXED_IDS, 40000, add_number},
    {"schedule", "ZADD", 1, 50000, UUIDS, 600000, add_moment},
    {"lexicon", "ZADD", 1, 30000, EMAILS, 60000, add_zero},
    {"index", "HSET", 1, 100000, EMAILS, 200000, add_number},
    {"events", "RPUSH", 1, 100000, SNOWFLAKES, 1000000},
    {"file", "SET", 8, .value = add_file},
    {"active", "SET", 7, .value = add_bitmap},
    {"late", "SET", 1, .value = add_late_bitmap},
    {"uniques", "PFADD", 7, 20000, IDS, 100000},
};

_Static_assert(COUNT_OF(groups) <= MOST_KEY_GROUPS, "a dataset has room for every group");

struct dataset dataset_at_scale(double scale)
{
    struct dataset dataset = {.group_count = COUNT_OF(groups)};
    scale = MAX(scale, SMALLEST_SCALE);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        struct key_group group = groups[i];
        if (group.size >= LARGE)
            group.size = (uint64_t)((double)group.size * scale);
        else if (group.command && group.count > FEWEST_KEYS)
            group.count = (uint64_t)MAX(FEWEST_KEYS, (double)group.count * scale);
        if (group.range >= LARGE)
            group.range = (uint64_t)((double)group.range * scale);
        dataset.groups[i] = group;
    }
    return dataset;
}

const struct key_group *dataset_group(const struct dataset *dataset, struct slice name)
{
    for (size_t i = 0; i < dataset->group_count; i++)
        if (slice_is(name, dataset->groups[i].name))
            return &dataset->groups[i];
    return NULL;
}

value_maker *dataset_value(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (slice_is(name, values[i].name))
            return values[i].make;
    return NULL;
}

static uint64_t seed_of(const struct key_group *group, uint64_t key, uint64_t version)
{
    return hash_bytes(&(struct hash_key){{key, version}}, slice_of_text(group->name));
}

static void add_id(enum member_kind kind, uint64_t number, struct phrase *request)
{
    members_add(kind, kind == IDS ? FIRST_ID + number : number, request);
}

void dataset_add_key(const struct key_group *group, uint64_t key, struct phrase *request)
{
    add_id(group->ids, group->ids == ADDRESSES ? data_shuffle(key, UINT32_MAX, 0) : key, request);
    phrase_prefix_last(request, SLICE(":"));
    phrase_prefix_last(request, slice_of_text(group->name));
}

void dataset_add_member(const struct key_group *group, uint64_t key, uint64_t member, struct phrase *request)
{
    add_id(group->members, data_shuffle(member, group->range, seed_of(group, key, 0)), request);
}

void dataset_add_value(const struct key_group *group, uint64_t key, uint64_t member, uint64_t version,
                       struct phrase *request)
{
    group->value(seed_of(group, key, version) + member, request);
}

void dataset_add_pair(const struct key_group *group, uint64_t key, uint64_t member, uint64_t version,
                      struct phrase *request)
{
    bool has_score = group->size > 0 && strcmp(group->command, "ZADD") == 0;
    if (has_score)
        dataset_add_value(group, key, member, version, request);
    if (group->size > 0)
        dataset_add_member(group, key, member, request);
    else
        dataset_add_key(group, key, request);
    if (group->value && !has_score)
        dataset_add_value(group, key, member, version, request);
}

void dataset_fill_key(const struct key_group *group, uint64_t key, struct batch *batch)
{
    struct phrase *request = &batch->request;
    uint64_t member = 0;
    do {
        phrase_add(request, slice_of_text(group->command));
        dataset_add_key(group, key, request);
        if (group->size == 0)
            dataset_add_value(group, key, 0, 0, request);
        for (uint64_t end = MIN(group->size, member + MEMBERS_A_COMMAND); member < end; member++)
            dataset_add_pair(group, key, member, 0, request);
        if (group->has_deadline) {
            phrase_add(request, SLICE("EX"));
            add_lifetime(key, request);
        }
        batch_end_request(batch);
    } while (member < group->size);
}

void dataset_want(struct dataset *dataset, const char *lines)
{
    for (const char *at = lines; at && (at = strchr(at, '@')); at++) {
        const struct key_group *group = dataset_group(dataset, slice_of(at + 1, strcspn(at + 1, ".+*; ")));
        if (group)
            dataset->is_wanted[group - dataset->groups] = true;
    }
}

struct loading {
    struct trial *trial;
    const struct batch *batch;
    struct tally tally;
    pthread_t thread;
};

static void *load_server(void *argument)
{
    struct loading *loading = argument;
    pipeline_pour(loading->trial->client, loading->batch, &loading->tally);
    return NULL;
}

void dataset_load(const struct dataset *dataset, struct trial *trials)
{
    struct batch batch = {0};
    for (size_t i = 0; i < dataset->group_count; i++) {
        const struct key_group *group = &dataset->groups[i];
        bool is_wanted = dataset->wants_all || dataset->is_wanted[i] || groups[i].count > FEWEST_KEYS;
        for (uint64_t key = 0; is_wanted && group->command && key < group->count; key++)
            dataset_fill_key(group, key, &batch);
    }
    size_t count = trials->bench->contender_count;
    struct loading loadings[MOST_CONTENDERS];
    for (size_t i = 0; i < count; i++) {
        loadings[i] = (struct loading){&trials[i], &batch};
        REQUIRE(pthread_create(&loadings[i].thread, NULL, load_server, &loadings[i]) == 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(loadings[i].thread, NULL);
        if (loadings[i].tally.error[0])
            trial_fail(&trials[i], "while loading the sweep's data: %s", loadings[i].tally.error);
    }
    batch_free(&batch);
}
