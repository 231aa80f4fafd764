#include "tests/released/contents.h"

#include "base/number.h"
#include "engine/transaction.h"

#include <sha1.h>

struct collection {
    const char *type;
    size_t width;               /* words an element */
    const char *count, *lookup; /* commands; the second gives what goes with a member */
    size_t member;              /* which of the words that is */
    const char *deadline, *keyword;
};

static const struct collection collections[] = {
    {"set", 1, "SCARD", "SISMEMBER", 0, "SPEXPIRETIME", "MEMBERS"},
    {"zset", 2, "ZCARD", "ZSCORE", 1, "ZPEXPIRETIME", "MEMBERS"},
    {"hash", 2, "HLEN", "HGET", 0, "HPEXPIRETIME", "FIELDS"},
};

/* A line, read from left to right. */
struct listing {
    struct remote *client;
    const char *line;
    struct slice key;
    const struct slice *next, *end;
};

#define CHECK(listing, condition)                                                                            \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            FAIL("not as stored: %s", (listing)->line);                                                      \
    } while (0)

#define CALL(listing, command, ...)                                                                          \
    call(listing, (struct slice[]){slice_of_text(command), __VA_ARGS__},                                     \
         1 + sizeof((struct slice[]){__VA_ARGS__}) / sizeof(struct slice))

static const struct response *call(struct listing *listing, const struct slice *words, size_t count)
{
    remote_queue(listing->client, words, count);
    const struct response *reply = next_response(listing->client);
    CHECK(listing, reply->kind != RESPONSE_ERROR && reply->kind != RESPONSE_NIL);
    return reply;
}

/* -1 if none comes next, as the server answers. */
static int64_t take_deadline(struct listing *listing)
{
    int64_t deadline_ms = -1;
    const struct slice *word = listing->next;
    if (word < listing->end && word->size > 0 && word->data[0] == '@') {
        assert_true(integer_parse(slice_of(word->data + 1, word->size - 1), &deadline_ms));
        listing->next++;
    }
    return deadline_ms;
}

static void check_string(struct listing *listing)
{
    struct buffer wanted = {0};
    while (listing->next < listing->end)
        buffer_append(&wanted, *listing->next++);
    bool same = slice_equal(CALL(listing, "GET", listing->key)->text, buffer_slice(&wanted));
    buffer_free(&wanted);
    CHECK(listing, same);
}

static void check_digest(struct listing *listing)
{
    char digest[SHA1_DIGEST_STRING_LENGTH];
    struct slice string = CALL(listing, "GET", listing->key)->text;
    CHECK(listing, slice_is(*listing->next, SHA1Data(string.data, string.size, digest)));
}

static void check_list(struct listing *listing)
{
    const struct response *list = CALL(listing, "LRANGE", listing->key, SLICE("0"), SLICE("-1"));
    CHECK(listing, list->count == (size_t)(listing->end - listing->next));
    for (size_t i = 0; i < list->count; i++)
        CHECK(listing, slice_equal(list->items[i].text, listing->next[i]));
}

static void check_collection(struct listing *listing, const struct collection *kind)
{
    int64_t count = 0;
    for (; listing->next < listing->end; count++) {
        const struct slice *words = listing->next;
        struct slice member = words[kind->member];
        listing->next += kind->width;
        const struct response *found = CALL(listing, kind->lookup, listing->key, member);
        CHECK(listing,
              kind->width == 1 ? found->integer == 1 : slice_equal(found->text, words[!kind->member]));
        found = CALL(listing, kind->deadline, listing->key, slice_of_text(kind->keyword), SLICE("1"), member);
        CHECK(listing, found->items[0].integer == take_deadline(listing));
    }
    CHECK(listing, CALL(listing, kind->count, listing->key)->integer == count);
}

static void check_key(struct remote *client, const char *line)
{
    struct phrase words = {0};
    phrase_split(&words, line);
    struct listing listing = {client, line, words.items[1], words.items + 2, words.items + words.count};
    CALL(&listing, "SELECT", words.items[0]);
    CHECK(&listing, CALL(&listing, "PEXPIRETIME", listing.key)->integer == take_deadline(&listing));
    struct slice type = *listing.next++;
    if (slice_is(type, "string")) {
        check_string(&listing);
    } else if (slice_is(type, "sha1")) {
        check_digest(&listing);
    } else if (slice_is(type, "list")) {
        check_list(&listing);
    } else {
        const struct collection *kind = collections;
        while (!slice_is(type, kind->type))
            CHECK(&listing, ++kind < collections + COUNT_OF(collections));
        check_collection(&listing, kind);
    }
    phrase_free(&words);
}

void expect_contents(struct remote *client, const char *path)
{
    int64_t listed = 0, held = 0;
    const char *text = (const char *)test_read(path).data;
    for (const char *line; (line = test_next_line(&text)); listed++)
        check_key(client, line);
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        expect(client, test_format("SELECT %u", database), "OK");
        held += ask_integer(client, "DBSIZE");
    }
    assert_int_equal(held, listed);
}
