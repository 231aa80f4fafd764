#include "tools/inspect/repair/commands.h"

#include "base/require.h"
#include "types/zset/zset.h"

const struct spelling *spelling_of(enum value_type type)
{
    static const struct spelling spellings[VALUE_TYPE_LIMIT] = {
        [VALUE_STRING] = {.add = "APPEND", .count = "STRLEN"},
        [VALUE_LIST] = {.add = "RPUSH", .count = "LLEN"},
        [VALUE_SET] = {"SADD", "SCARD", "SREM", "SPEXPIREAT", "SPERSIST", "MEMBERS"},
        [VALUE_ZSET] = {"ZADD", "ZCARD", "ZREM", "ZPEXPIREAT", "ZPERSIST", "MEMBERS"},
        [VALUE_HASH] = {"HSET", "HLEN", "HDEL", "HPEXPIREAT", "HPERSIST", "FIELDS"},
    };
    return &spellings[type];
}

static void add_arguments(struct arguments *arguments, enum value_type type, const struct element *element)
{
    if (type == VALUE_ZSET)
        arguments_add(arguments, SCORE_TEXT(element->score));
    arguments_add(arguments, element->bytes);
    if (type == VALUE_HASH)
        arguments_add(arguments, element->value);
}

struct batching {
    enum value_type type;
    batch_visitor *visit;
    void *context;
    struct arguments batch;
    struct buffer piece; /* of a string */
};

static void end_batch(struct batching *batching)
{
    if (batching->type == VALUE_STRING) {
        arguments_add(&batching->batch, buffer_slice(&batching->piece));
        batching->batch.items = batching->piece.size;
        batching->piece.size = 0;
    }
    batching->visit(batching->context, &batching->batch);
    arguments_clear(&batching->batch);
}

static void batch_element(void *context, const struct element *element)
{
    struct batching *batching = context;
    if (arguments_are_full(&batching->batch) || batching->piece.size >= BATCH_SIZE)
        end_batch(batching);
    if (batching->type == VALUE_STRING) {
        buffer_append(&batching->piece, element->bytes);
    } else {
        add_arguments(&batching->batch, batching->type, element);
        batching->batch.items++;
    }
}

void value_visit_batches(const struct value *value, batch_visitor *visit, void *context)
{
    struct batching batching = {value->type, visit, .context = context};
    elements_visit(value, batch_element, &batching, NULL);
    end_batch(&batching);
    arguments_free(&batching.batch);
    buffer_free(&batching.piece);
}

static void send_gathered(struct commands *commands)
{
    struct arguments *items = &commands->arguments;
    if (items->items == 0)
        return;
    struct slice words[5] = {slice_of_text(commands->name), commands->key};
    size_t count = 2;
    uint8_t rooms[2][INTEGER_TEXT_SIZE];
    if (commands->members_word) {
        if (commands->deadline_ms != NO_DEADLINE)
            words[count++] = integer_format(commands->deadline_ms, rooms[0]);
        words[count++] = slice_of_text(commands->members_word);
        words[count++] = integer_format((int64_t)items->items, rooms[1]);
    }
    resp_send(commands->resp, words, count, items);
}

/* A long key gets batches to match, or repeating it would outweigh the value. */
struct arguments *commands_next_item(struct commands *commands, const char *name)
{
    REQUIRE(name);
    struct arguments *items = &commands->arguments;
    if (commands->name != name || (arguments_are_full(items) && items->text.size >= commands->key.size))
        send_gathered(commands);
    commands->name = name;
    commands->members_word = NULL;
    items->items++;
    return items;
}

void commands_add(struct commands *commands, const struct element *element)
{
    add_arguments(commands_next_item(commands, spelling_of(commands->type)->add), commands->type, element);
}

void commands_remove(struct commands *commands, struct slice member)
{
    arguments_add(commands_next_item(commands, spelling_of(commands->type)->remove), member);
}

void commands_set_member_deadline(struct commands *commands, struct slice member, int64_t deadline_ms)
{
    const struct spelling *spelling = spelling_of(commands->type);
    if (commands->deadline_ms != deadline_ms)
        send_gathered(commands);
    const char *name = deadline_ms == NO_DEADLINE ? spelling->persist_members : spelling->expire_members;
    arguments_add(commands_next_item(commands, name), member);
    commands->members_word = spelling->members_word;
    commands->deadline_ms = deadline_ms;
}

void commands_end(struct commands *commands)
{
    send_gathered(commands);
    arguments_free(&commands->arguments);
}

static void gather_member_deadline(void *commands, const struct element *element)
{
    commands_set_member_deadline(commands, element->bytes, (int64_t)element->score);
}

/* They come by deadline, so members that share one share a command. */
void commands_set_member_deadlines(struct resp *resp, struct slice name, const struct stored_key *key,
                                   int64_t until_ms)
{
    struct commands commands = {resp, name, .type = key->info.value.type};
    uint64_t count = zset_count_below(&key->member_deadlines, (double)until_ms, true);
    elements_visit_run(&key->member_deadlines, 0, count, gather_member_deadline, &commands, NULL);
    commands_end(&commands);
}

void commands_set_deadline(struct resp *resp, struct slice key, int64_t deadline_ms)
{
    if (deadline_ms == NO_DEADLINE)
        SEND(resp, "PERSIST", key);
    else
        SEND(resp, "PEXPIREAT", key, INTEGER_TEXT(deadline_ms));
}

static void gather_element(void *commands, const struct element *element)
{
    commands_add(commands, element);
}

static void send_piece(void *context, struct arguments *piece)
{
    struct commands *commands = context;
    SEND_WITH(commands->resp, piece, commands->name, commands->key);
    commands->name = spelling_of(VALUE_STRING)->add;
}

void commands_replace_value(struct resp *resp, struct slice key, const struct value *value)
{
    struct commands commands = {resp, key, value->type, .name = "SET"};
    if (value->type == VALUE_STRING) {
        value_visit_batches(value, send_piece, &commands);
        return;
    }
    SEND(resp, "DEL", key);
    if (value->type != VALUE_NONE)
        elements_visit(value, gather_element, &commands, NULL);
    commands_end(&commands);
}

/* Unlike a pop, this does not send the elements back. */
void commands_shorten_list(struct resp *resp, struct slice key, bool at_head, uint64_t count)
{
    SEND(resp, "LTRIM", key, INTEGER_TEXT(at_head ? count : 0),
         INTEGER_TEXT(at_head ? -1 : -1 - (int64_t)count));
}
