#include "tools/inspect/commands.h"

#include "base/number.h"
#include "base/score.h"
#include "types/elements.h"

enum {
    BATCH_SIZE = 64 * 1024,
    BATCH_ITEMS = 1000,
};

static const struct {
    const char *add;
    const char *expire_members;
    const char *members_word;
} spellings[VALUE_TYPE_LIMIT] = {
    [VALUE_STRING] = {.add = "APPEND"},
    [VALUE_LIST] = {.add = "RPUSH"},
    [VALUE_SET] = {"SADD", "SPEXPIREAT", "MEMBERS"},
    [VALUE_ZSET] = {"ZADD", "ZPEXPIREAT", "MEMBERS"},
    [VALUE_HASH] = {"HSET", "HPEXPIREAT", "FIELDS"},
};

static void append_header(struct buffer *out, uint8_t kind, size_t count)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    buffer_append_byte(out, kind);
    buffer_append(out, integer_format((int64_t)count, room));
    buffer_append(out, SLICE("\r\n"));
}

static void append_argument(struct buffer *out, struct slice bytes)
{
    append_header(out, '$', bytes.size);
    buffer_append(out, bytes);
    buffer_append(out, SLICE("\r\n"));
}

static void append_number(struct buffer *out, int64_t number)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    append_argument(out, integer_format(number, room));
}

/* The name and the key; `further` arguments must follow. */
static void begin_command(struct commands *commands, const char *name, size_t further)
{
    if (commands->text.size >= BATCH_SIZE)
        sink_write(commands->sink, &commands->text);
    append_header(&commands->text, '*', 2 + further);
    append_argument(&commands->text, slice_of_text(name));
    append_argument(&commands->text, commands->key->name);
}

static void drop_items(struct commands *commands)
{
    commands->items.size = 0;
    commands->item_count = 0;
    commands->argument_count = 0;
}

/* A long key gets batches to match, or repeating it would outweigh the value. */
static bool batch_is_full(const struct commands *commands)
{
    return commands->items.size >= commands->key->name.size &&
           (commands->items.size >= BATCH_SIZE || commands->item_count >= BATCH_ITEMS);
}

static void send_elements(struct commands *commands)
{
    enum value_type type = commands->key->view.value.type;
    if (type == VALUE_STRING) {
        begin_command(commands, commands->begun ? spellings[type].add : "SET", 1);
        append_argument(&commands->text, buffer_slice(&commands->items));
    } else {
        begin_command(commands, spellings[type].add, commands->argument_count);
        buffer_append(&commands->text, buffer_slice(&commands->items));
    }
    commands->begun = true;
    drop_items(commands);
}

static void gather(struct commands *commands, struct slice argument)
{
    append_argument(&commands->items, argument);
    commands->argument_count++;
}

static void gather_element(void *context, const struct element *element)
{
    struct commands *commands = context;
    enum value_type type = commands->key->view.value.type;
    uint8_t room[SCORE_TEXT_SIZE];
    if (batch_is_full(commands))
        send_elements(commands);
    commands->item_count++;
    if (type == VALUE_STRING) {
        buffer_append(&commands->items, element->bytes);
        return;
    }
    if (type == VALUE_ZSET)
        gather(commands, score_format(element->score, room));
    gather(commands, element->bytes);
    if (type == VALUE_HASH)
        gather(commands, element->value);
}

static void send_member_deadlines(struct commands *commands)
{
    enum value_type type = commands->key->view.value.type;
    if (commands->item_count == 0)
        return;
    begin_command(commands, spellings[type].expire_members, 3 + commands->item_count);
    append_number(&commands->text, commands->deadline_ms);
    append_argument(&commands->text, slice_of_text(spellings[type].members_word));
    append_number(&commands->text, (int64_t)commands->item_count);
    buffer_append(&commands->text, buffer_slice(&commands->items));
    drop_items(commands);
}

/* They come by deadline, so members that share one share a command. */
static void gather_member_deadline(void *context, const struct element *element)
{
    struct commands *commands = context;
    if (batch_is_full(commands) || commands->deadline_ms != (int64_t)element->score)
        send_member_deadlines(commands);
    commands->deadline_ms = (int64_t)element->score;
    commands->item_count++;
    gather(commands, element->bytes);
}

static void select_database(struct commands *commands, unsigned database)
{
    if (commands->selected && commands->database == database)
        return;
    append_header(&commands->text, '*', 2);
    append_argument(&commands->text, SLICE("SELECT"));
    append_number(&commands->text, database);
    commands->selected = true;
    commands->database = database;
}

void commands_add_key(struct commands *commands, const struct stored_key *key)
{
    select_database(commands, key->database);
    commands->key = key;
    commands->begun = false;
    if (key->view.value.type != VALUE_STRING)
        begin_command(commands, "DEL", 0);
    elements_visit(&key->view.value, gather_element, commands, NULL);
    send_elements(commands);
    if (!commands->drop_deadlines) {
        elements_visit(&key->member_deadlines, gather_member_deadline, commands, NULL);
        send_member_deadlines(commands);
        if (key->view.deadline_ms != NO_DEADLINE) {
            begin_command(commands, "PEXPIREAT", 1);
            append_number(&commands->text, key->view.deadline_ms);
        }
    }
    commands->key = NULL;
}

void commands_end(struct commands *commands)
{
    sink_write(commands->sink, &commands->text);
    buffer_free(&commands->text);
    buffer_free(&commands->items);
}
