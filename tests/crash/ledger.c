#include "tests/crash/ledger.h"

#include "tests/support/expect.h"

#include <stdlib.h>

enum {
    FEW = 4,
    MANY = 600,
    LARGEST_VALUE = 1000000,
};

struct write {
    struct ledger *ledger;
    struct remote *client;
    struct phrase request;
    int replies;
};

static int32_t draw(struct write *write, uint64_t bound)
{
    return (int32_t)random_below(&write->ledger->random, bound);
}

static void add_key(struct write *write, const char *name)
{
    phrase_add_format(&write->request, "%s:%d", name, write->ledger->writer);
}

static void begin(struct write *write, const char *command, const char *key)
{
    phrase_clear(&write->request);
    phrase_split(&write->request, command);
    if (key)
        add_key(write, key);
}

static void finish(struct write *write)
{
    if (write->client)
        remote_queue(write->client, write->request.items, write->request.count);
    write->replies++;
}

/* Half of the members are integers, which sets keep apart from the others. */
static void add_member(struct write *write, int32_t member)
{
    phrase_add_format(&write->request, member % 2 ? "%d" : "%d-with-a-name", member);
}

enum layout {
    REMOVED,
    ADDED,
    VALUE_FIRST,
    VALUE_LAST,
};

static void change_members(struct write *write, const char *command, const char *key, int32_t *entries,
                           enum layout layout)
{
    begin(write, command, key);
    for (int32_t count = 1 + draw(write, draw(write, 20) ? FEW : MANY); count > 0; count--) {
        int32_t member = draw(write, LEDGER_MEMBERS);
        entries[member] = layout == REMOVED ? 0 : layout == ADDED ? 1 : 1 + draw(write, LARGEST_VALUE);
        if (layout == VALUE_FIRST)
            phrase_add_integer(&write->request, entries[member]);
        add_member(write, member);
        if (layout == VALUE_LAST)
            phrase_add_integer(&write->request, entries[member]);
    }
    finish(write);
}

static void move_member(struct write *write, struct holdings *holdings)
{
    int32_t member = draw(write, LEDGER_MEMBERS);
    begin(write, "SMOVE", "set");
    add_key(write, "other");
    add_member(write, member);
    finish(write);
    holdings->other[member] |= holdings->set[member];
    holdings->set[member] = 0;
}

static void move_score(struct holdings *holdings, int32_t member)
{
    holdings->moved[member] = holdings->scores[member];
    holdings->scores[member] = 0;
}

static void move_scores(struct write *write, struct holdings *holdings)
{
    int32_t low = 1 + draw(write, LARGEST_VALUE), high = low + draw(write, LARGEST_VALUE / FEW);
    begin(write, "ZMOVE", "scores");
    add_key(write, "moved");
    phrase_split(&write->request, "BYSCORE");
    phrase_add_integer(&write->request, low);
    phrase_add_integer(&write->request, high);
    finish(write);
    for (int32_t member = 0; member < LEDGER_MEMBERS; member++)
        if (holdings->scores[member] >= low && holdings->scores[member] <= high)
            move_score(holdings, member);
}

static void move_named_score(struct write *write, struct holdings *holdings)
{
    int32_t member = draw(write, LEDGER_MEMBERS);
    begin(write, "ZMOVEMEMBER", "scores");
    add_key(write, "moved");
    phrase_split(&write->request, "MEMBERS 1");
    add_member(write, member);
    finish(write);
    if (holdings->scores[member])
        move_score(holdings, member);
}

static void store_difference(struct write *write, struct holdings *holdings)
{
    begin(write, "SDIFFSTORE", "other");
    add_key(write, "set");
    add_key(write, "other");
    finish(write);
    for (size_t i = 0; i < LEDGER_MEMBERS; i++)
        holdings->other[i] = holdings->set[i] && !holdings->other[i];
}

static void turn_queue(struct write *write, struct holdings *holdings)
{
    bool pops = draw(write, 3) == 0 && holdings->queue_start < holdings->queue_end;
    begin(write, pops ? "LPOP" : "RPUSH", "queue");
    if (pops)
        holdings->queue_start++;
    else
        phrase_add_integer(&write->request, holdings->queue_end++);
    finish(write);
    if (holdings->queue_start == holdings->queue_end)
        holdings->queue_start = holdings->queue_end = 0;
}

static void run_command(struct write *write)
{
    struct holdings *holdings = &write->ledger->holdings;
    int32_t pick = draw(write, 100);
    if (pick < 25)
        change_members(write, "SADD", "set", holdings->set, ADDED);
    else if (pick < 35)
        change_members(write, "SREM", "set", holdings->set, REMOVED);
    else if (pick < 36)
        move_scores(write, holdings);
    else if (pick < 39)
        move_named_score(write, holdings);
    else if (pick < 55)
        change_members(write, "ZADD", "scores", holdings->scores, VALUE_FIRST);
    else if (pick < 62)
        change_members(write, "ZREM", "scores", holdings->scores, REMOVED);
    else if (pick < 72)
        change_members(write, "HSET", "fields", holdings->fields, VALUE_LAST);
    else if (pick < 77)
        change_members(write, "HDEL", "fields", holdings->fields, REMOVED);
    else if (pick < 85)
        move_member(write, holdings);
    else if (pick < 87)
        store_difference(write, holdings);
    else
        turn_queue(write, holdings);
}

static void run_transaction(struct write *write)
{
    begin(write, "MULTI", NULL);
    finish(write);
    for (int32_t count = 1 + draw(write, FEW); count > 0; count--)
        run_command(write);
    begin(write, "INCR", "transactions");
    finish(write);
    write->ledger->holdings.transactions++;
    begin(write, "EXEC", NULL);
    finish(write);
}

int ledger_advance(struct ledger *ledger, struct remote *client)
{
    struct write write = {.ledger = ledger, .client = client};
    if (draw(&write, 4) == 0)
        run_transaction(&write);
    else
        run_command(&write);
    phrase_free(&write.request);
    return write.replies;
}

static int32_t number_in(const struct response *response)
{
    return (int32_t)strtol(response_text(response), NULL, 10);
}

static void read_members(const struct response *response, size_t width, int32_t *entries)
{
    assert_int_equal(response->kind, RESPONSE_ARRAY);
    for (size_t i = 0; i < response->count; i += width) {
        int32_t member = number_in(&response->items[i]);
        assert_in_range(member, 0, LEDGER_MEMBERS - 1);
        assert_int_equal(entries[member], 0);
        entries[member] = width == 1 ? 1 : number_in(&response->items[i + 1]);
    }
}

void ledger_read_back(int writer, struct remote *client, struct holdings *holdings)
{
    memset(holdings, 0, sizeof *holdings);
    read_members(ask(client, "SMEMBERS set:%d", writer), 1, holdings->set);
    read_members(ask(client, "SMEMBERS other:%d", writer), 1, holdings->other);
    read_members(ask(client, "ZRANGE scores:%d 0 -1 WITHSCORES", writer), 2, holdings->scores);
    read_members(ask(client, "ZRANGE moved:%d 0 -1 WITHSCORES", writer), 2, holdings->moved);
    read_members(ask(client, "HGETALL fields:%d", writer), 2, holdings->fields);
    const struct response *queue = ask(client, "LRANGE queue:%d 0 -1", writer);
    holdings->queue_start = holdings->queue_end = queue->count ? number_in(&queue->items[0]) : 0;
    for (size_t i = 0; i < queue->count; i++)
        assert_int_equal(number_in(&queue->items[i]), holdings->queue_end++);
    holdings->transactions = number_in(ask(client, "GET transactions:%d", writer));
}
