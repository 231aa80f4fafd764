#include "tests/damage/contents.h"

#include "storage/codec.h"

void contents_change(struct remote *client, struct workload *workload, size_t writes)
{
    struct phrase request = {0};
    for (size_t i = 0; i < writes; i++) {
        remote_queue_line(client,
                          random_below(&workload->random, WORKLOAD_DATABASES) ? "SELECT 1" : "SELECT 0");
        workload_write(workload, &request);
        remote_queue(client, request.items, request.count);
    }
    for (size_t i = 0; i < 2 * writes; i++)
        next_response(client);
    phrase_free(&request);
}

struct response *contents_set_noise(struct remote *client, const char *key, size_t size,
                                    struct random *random)
{
    struct buffer noise = {0};
    random_fill(random, buffer_extend(&noise, size), size);
    remote_queue(client, (struct slice[]){SLICE("SET"), slice_of_text(key), buffer_slice(&noise)}, 3);
    buffer_free(&noise);
    return next_response(client);
}

static uint64_t mix(uint64_t digest, const struct response *response)
{
    digest = checksum_of(response->text, digest + (uint64_t)response->integer);
    for (size_t i = 0; i < response->count; i++)
        digest = mix(digest, &response->items[i]);
    return digest;
}

static const struct reading {
    const char *type, *values;
    size_t width;          /* of a member in the reply, if that has to be sorted */
    const char *deadlines; /* of members */
} readings[] = {
    {"string", "GET %s", 0, NULL},
    {"list", "LRANGE %s 0 -1", 0, NULL},
    {"set", "SMEMBERS %s", 1, "SPEXPIRETIME %s MEMBERS"},
    {"zset", "ZRANGE %s 0 -1 WITHSCORES", 2, "ZPEXPIRETIME %s MEMBERS"},
    {"hash", "HGETALL %s", 2, "HPEXPIRETIME %s FIELDS"},
};

static uint64_t digest_of_key(struct remote *client, const char *key, uint64_t digest)
{
    const char *type = response_text(ask(client, "TYPE %s", key));
    const struct reading *reading = readings;
    while (strcmp(reading->type, type) != 0)
        assert_true(++reading < readings + COUNT_OF(readings));
    digest = mix(checksum_of(slice_of_text(key), digest), ask(client, "PEXPIRETIME %s", key));
    struct response *values = ask(client, reading->values, key);
    if (!reading->deadlines)
        return mix(digest, values);
    response_sort(values, reading->width);
    digest = mix(digest, values);
    struct phrase request = {0};
    phrase_split(&request, test_format(reading->deadlines, key));
    phrase_add_integer(&request, (int64_t)(values->count / reading->width));
    for (size_t i = 0; i < values->count; i += reading->width)
        phrase_add(&request, values->items[i].text);
    remote_queue(client, request.items, request.count);
    phrase_free(&request);
    const struct response *deadlines = next_response(client);
    assert_int_equal(deadlines->kind, RESPONSE_ARRAY);
    return mix(digest, deadlines);
}

uint64_t contents_digest(struct remote *client)
{
    uint64_t sum = 0;
    for (unsigned database = WORKLOAD_DATABASES; database-- > 0;) {
        ask(client, "SELECT %u", database);
        const struct response *found = ask(client, "KEYS *");
        struct phrase keys = {0};
        for (size_t i = 0; i < found->count; i++)
            phrase_add(&keys, slice_of(found->items[i].text.data, found->items[i].text.size + 1));
        for (size_t i = 0; i < keys.count; i++)
            sum += digest_of_key(client, (const char *)keys.items[i].data, database);
        phrase_free(&keys);
    }
    return sum;
}
