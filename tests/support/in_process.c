#include "tests/support/in_process.h"

#include "base/require.h"
#include "commands/call.h"
#include "tools/common/digest.h"

enum {
    LOG_SIZE_PER_WORD = 32,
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

uint64_t in_process_digest(struct engine *engine, int64_t now_ms)
{
    return digest_of_data(engine, now_ms, DIGEST_BYTES);
}
