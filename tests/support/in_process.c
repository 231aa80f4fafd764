#include "tests/support/in_process.h"

#include "base/bytes.h"
#include "base/require.h"
#include "commands/call.h"
#include "engine/member_deadlines.h"
#include "storage/codec.h"
#include "types/elements.h"
#include "types/zset.h"

enum {
    LOG_SIZE_PER_WORD = 32,
    SCAN_BATCH = 1000,
};

bool in_process_run(const struct command_table *table, struct transaction *transaction,
                    const struct phrase *request, struct buffer *reply)
{
    const struct command_entry *entry = command_table_find(table, request->items, request->count);
    REQUIRE(entry && command_arity_fits(entry->command, request->count - 1));
    size_t size = 0;
    for (size_t i = 0; i < request->count; i++)
        size += request->items[i].size + LOG_SIZE_PER_WORD;
    unsigned flags = entry->command->flags;
    if (flags & WRITES && transaction_reserve(transaction, size, flags & ONLY_REMOVES) != STATUS_OK)
        return false;
    reply->size = 0;
    entry->command->run(&(struct call){.command = entry->command,
                                       .args = request->items + 1,
                                       .count = request->count - 1,
                                       .transaction = transaction,
                                       .reply = &(struct reply){.out = reply, .limit = GIB}});
    transaction_next_command(transaction);
    return true;
}

struct digest {
    struct transaction *transaction;
    int64_t now_ms;
    uint64_t sum;

    /* Of the key in hand. */
    enum value_type type;
    struct value deadlines;
    struct buffer string;
    uint64_t elements;
    uint64_t element_sum;
};

static void add_element(void *context, const struct element *element)
{
    struct digest *digest = context;
    if (digest->type == VALUE_STRING) {
        buffer_append(&digest->string, element->bytes);
        return;
    }
    double numbers[] = {digest->type == VALUE_ZSET ? element->score : 0, NO_DEADLINE};
    if (zset_score(&digest->deadlines, element->bytes, &numbers[1]) && numbers[1] <= (double)digest->now_ms)
        return;
    bool ordered = digest->type == VALUE_LIST || digest->type == VALUE_ZSET;
    uint64_t sum = checksum_of(slice_of(numbers, sizeof numbers), ordered ? digest->elements : 0);
    if (digest->type == VALUE_HASH)
        sum = checksum_of(element->value, sum);
    digest->element_sum += checksum_of(element->bytes, sum);
    digest->elements++;
}

static void add_key(void *context, struct slice key, const struct key_view *view)
{
    struct digest *digest = context;
    if (view->deadline_ms != NO_DEADLINE && view->deadline_ms <= digest->now_ms)
        return;
    digest->type = view->value.type;
    digest->deadlines = transaction_member_deadlines(digest->transaction, key);
    digest->string.size = digest->elements = digest->element_sum = 0;
    elements_visit(&view->value, add_element, digest, NULL);
    if (digest->type != VALUE_STRING && digest->elements == 0)
        return;
    uint64_t facts[] = {digest->transaction->database, digest->type, (uint64_t)view->deadline_ms,
                        checksum_of(buffer_slice(&digest->string), digest->element_sum)};
    digest->sum += checksum_of(key, checksum_of(slice_of(facts, sizeof facts), 0));
}

uint64_t in_process_digest(struct engine *engine, int64_t now_ms)
{
    struct digest digest = {.transaction = transaction_create(engine), .now_ms = now_ms};
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        transaction_begin(digest.transaction, database, 0);
        uint64_t cursor = 0;
        do
            cursor = transaction_scan(digest.transaction, cursor, SCAN_BATCH, add_key, &digest);
        while (cursor != 0);
        transaction_commit(digest.transaction);
    }
    transaction_destroy(digest.transaction);
    buffer_free(&digest.string);
    return digest.sum;
}
